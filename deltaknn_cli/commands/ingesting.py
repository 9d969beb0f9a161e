"""The commands that take in transcripts and recordings."""

import logging
import shlex
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from deltaknn_cli.commands.requests import (
    CommandOutput,
    CommandRequest,
    DatasetRequest,
    Session,
    TaskName,
    UnitFiles,
    command,
    resumable,
)
from deltaknn_cli.core.flags import AnyPath, Flag, Names, Paths, as_names, as_path, as_paths
from deltaknn_cli.core.recognition import RecognitionOptions
from deltaknn_cli.readers.options import LABELS, CohortFlags, ReadOptions
from deltaknn_cli.reports import document_reports, transcription_reports
from deltaknn_cli.workflows.ingesting import ingest as ingesting
from deltaknn_cli.workflows.transcribing import transcribe as transcribing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IngestRequest(DatasetRequest, CohortFlags):
    """Read transcripts and their labels into the store, all or nothing.

    Folders named control and dementia give the labels, or a table does.

    Example: deltaknn ingest my-study/ --labels diagnoses.xlsx
    """

    paths: Annotated[Paths, Flag("Files, or folders of them.", metavar="PATH")] = ()
    _: KW_ONLY
    labels: Annotated[
        AnyPath | None, Flag("A table of ids with labels or facts.", LABELS, "FILE")
    ] = None
    task: TaskName = None
    units: UnitFiles = ()
    from_dataset: Annotated[
        str | None, Flag("Read no files, but label this dataset's texts anew.", metavar="DATASET")
    ] = None
    replace: Annotated[
        bool,
        Flag(
            "Overwrite a stored text, label or task. "
            "--label and a table of labels then correct what the files say."
        ),
    ] = False
    dry_run: Annotated[bool, Flag("Show the text that the model will see; store nothing.")] = False


@command(
    "ingest",
    IngestRequest,
    common=("labels", "mapping", "task", "battery", "audio", "replace", "dry_run"),
)
def ingest(request: IngestRequest, session: Session) -> CommandOutput:
    def attempt(reading: ReadOptions) -> ingesting.IngestResult:
        with session.user.progress() as progress:
            options = ingesting.IngestOptions(
                dataset=request.dataset,
                task_file=as_path(request.task),
                reading=reading,
                replace=request.replace,
                dry_run=request.dry_run,
                from_dataset=request.from_dataset,
                units=as_names(request.units),
                progress=progress,
            )
            return ingesting.ingest(session.db, as_paths(request.paths), options)

    result = session.retry_with_answers(
        attempt, request.settings_for(ReadOptions, labels_file=as_path(request.labels))
    )
    for warning in result.reading.warnings:
        log.warning(warning)
    return CommandOutput(
        lambda: document_reports.ingest_record(result),
        lambda: document_reports.ingest_blocks(result),
    )


@dataclass(frozen=True)
class TranscribeRequest(CommandRequest, RecognitionOptions):
    """Write a CHAT transcript of each recording, with fillers, pauses, times and speakers.

    A transcript that someone has edited is never overwritten. The exit status is 1 if any
    recording could not be used.

    Example: deltaknn transcribe recordings/ --output transcripts/
    """

    paths: Annotated[Paths, Flag("wav, mp3, m4a, flac or mp4 files, or folders.", metavar="AUDIO")]
    _: KW_ONLY
    output: Annotated[AnyPath, Flag("The folder for the transcripts.", metavar="DIR")]
    namesake: Annotated[
        Names, Flag("Someone else than the forgotten one with this code.", metavar="CODE")
    ] = ()


@command(
    "transcribe", TranscribeRequest, common=("output", "language", "speakers"), runtime=("threads",)
)
def transcribe(request: TranscribeRequest, session: Session) -> CommandOutput:
    folder, paths = Path(request.output), as_paths(request.paths)
    advice = "The finished transcripts are kept: run the same command to go on."
    with resumable(advice), session.user.progress() as progress:
        listening, namesakes = request.settings_for(RecognitionOptions), as_names(request.namesake)
        transcriber = transcribing.Transcriber(listening, progress, session.runtime.threads)
        result = transcribing.transcribe(session.db, paths, folder, transcriber, namesakes)
    for done in result.done:
        for warning in done.notes.warnings if done.state != "corrected" else ():
            log.warning(f"{done.audio}: {warning}")
    for audio, code in result.withdrawn.items():
        doubt = f" If {code} is someone else, add --namesake {shlex.quote(code)}." if code else ""
        log.info(f"Left out {audio}, as its participant has withdrawn.{doubt}")
    for failure in result.failed:
        log.error(str(failure.error))
    return CommandOutput(
        lambda: transcription_reports.transcriptions_record(result),
        lambda: transcription_reports.transcriptions_blocks(result, folder),
        failed=lambda: bool(result.failed),
    )
