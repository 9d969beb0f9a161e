"""Recordings read among other files, each as the turns that the recogniser hears in it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, raise_all
from deltaknn_cli.core.recognition import UnusableRecordingError
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.timing import without_pause_marks
from deltaknn_cli.core.transcript_sources import RECOGNISER, RECORDING
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.readers.contents import RecognisedTranscript, Turn
from deltaknn_cli.readers.file_search import absolute
from deltaknn_cli.readers.options import Assumption, ReadOptions, ReadResult, SkippedInput
from deltaknn_cli.readers.reading import read_documents
from deltaknn_cli.workflows.transcribing.recognised_turns import ROLES
from deltaknn_cli.workflows.transcribing.transcribe import Transcriber, recording_hash

STORED = "stored already, so not transcribed again, which --replace would do"
UNUSABLE = "a recording that could not be used"


class RecordingReader:
    """Reads files and recordings together, and transcribes only the recordings that are needed."""

    def __init__(self, paths: Sequence[Path], task: Task, options: ReadOptions) -> None:
        self._paths, self._task, self._options = paths, task, options
        self._transcripts: dict[Path, RecognisedTranscript] = {}
        self._failures: dict[str, DeltaKnnError] = {}

    def with_recordings(self, recordings: Sequence[Path], transcriber: Transcriber) -> ReadResult:
        """All the documents. A recording that cannot be used is left out with a warning.

        It is an error only if nothing else is left.
        """
        hashes = {}
        for audio in recordings:
            with self._going_on_without(audio):
                hashes[audio] = recording_hash(audio)
        ids = self._rehearse(hashes)
        stored = self._stored({id_: hashes[audio] for audio, id_ in ids.items()})
        due = [audio for audio, id_ in ids.items() if id_ not in stored]
        guesses, warnings = [Assumption("recording", STORED, tuple(stored))] * bool(stored), []
        for number, audio in enumerate(due, 1):
            with self._going_on_without(audio):
                heard = self._options.transcribed.get(audio) or transcriber.transcript(
                    audio, hashes[audio], (number, len(due))
                )
                self._transcripts[audio] = heard
                guesses.append(Assumption("participant", heard.participant_reason, (ids[audio],)))
                warnings += [f"{audio}: {warning}" for warning in heard.warnings]
        reading = self._read()
        return replace(
            reading,
            documents=tuple(_as_stored(document, stored) for document in reading.documents),
            skipped=tuple(
                SkippedInput(skipped.path, UNUSABLE) if skipped.path in self._failures else skipped
                for skipped in reading.skipped
            ),
            guesses=(*reading.guesses, *guesses),
            transcribed={
                audio: self._transcripts[audio] for audio in due if audio in self._transcripts
            },
            warnings=(*reading.warnings, *warnings, *map(str, self._failures.values())),
        )

    @contextmanager
    def _going_on_without(self, audio: Path) -> Iterator[None]:
        try:
            yield
        except UnusableRecordingError as error:
            self._failures[str(audio)] = error
            self._transcripts.pop(audio, None)

    def _rehearse(self, hashes: Mapping[Path, str]) -> dict[Path, str]:
        """The ids of the recordings that are needed, as no transcript lies beside them.

        Reading with stand-ins also finds any fault in the labels before hours are spent.
        """
        self._transcripts = {audio: _stand_in(audio_hash) for audio, audio_hash in hashes.items()}
        ids = {document.file: document.transcript.id for document in self._read().documents}
        return {audio: ids[file] for audio in hashes if (file := str(absolute(audio))) in ids}

    def _stored(self, hashes: Mapping[str, str]) -> dict[str, Transcript]:
        known = {} if self._options.correcting else self._options.known.documents
        return {
            id_: known[id_].transcript
            for id_, audio_hash in hashes.items()
            if id_ in known and known[id_].transcript.metadata.get(RECORDING) == audio_hash
        }

    def _read(self) -> ReadResult:
        options = replace(self._options, transcribed=self._transcripts)
        try:
            return read_documents(self._paths, self._task, options)
        except DeltaKnnError:
            raise_all([] if self._transcripts else list(self._failures.values()))
            raise


def _stand_in(audio_hash: str) -> RecognisedTranscript:
    """A transcript with every speaker, which differs from that of any other recording."""
    turns = [Turn(f"recording x{audio_hash}.", code) for code in ROLES]
    return RecognisedTranscript(turns, is_clean=True)


def _as_stored(document: Document, stored: Mapping[str, Transcript]) -> Document:
    """The stored words in the place of a stand-in's. The label and facts are read afresh."""
    new = document.transcript
    if not (old := stored.get(new.id)):
        return document
    origin = {
        fact: value for fact, value in old.metadata.items() if fact in (RECOGNISER, RECORDING)
    }
    text, metadata = without_pause_marks(old.text), {**new.metadata, **origin}
    return replace(document, transcript=replace(new, text=text, metadata=metadata, times=old.times))
