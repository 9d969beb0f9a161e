"""The command that turns recordings into transcripts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from deltaknn_cli.api.base import AnyPath, Commands
from deltaknn_cli.core.errors import plain_file_errors
from deltaknn_cli.core.hearing import Listening
from deltaknn_cli.core.protocols import Silent
from deltaknn_cli.reports.records import Record, plain
from deltaknn_cli.reports.speech_records import transcriptions_record
from deltaknn_cli.workflows.transcribe import Transcriber, transcribe


class SpeechCommands(Commands):
    def transcribe(
        self,
        *paths: AnyPath,
        output: AnyPath,
        namesake: Sequence[str] = (),
        **listening: Annotated[Any, Listening],
    ) -> Record:
        """A recording that cannot be used is listed under `failed`, and raises nothing."""
        codes = [namesake] if isinstance(namesake, str) else namesake
        with plain_file_errors():
            transcriber = Transcriber(Listening(**listening), Silent(), self.runtime.threads)
            result = transcribe(self.path, list(map(Path, paths)), Path(output), transcriber, codes)
        return plain(transcriptions_record(result))
