"""The one way in for a user's files, whether to store them or to classify them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.errors import Choice, some
from deltaknn_cli.core.protocols import Progress
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.timing import text_with_pauses, timing_measures
from deltaknn_cli.core.transcript_sources import PAUSES
from deltaknn_cli.readers.options import Assumption, ReadOptions, ReadResult
from deltaknn_cli.readers.reading import read_documents
from deltaknn_cli.workflows.transcribing.audio_reading import RecordingReader
from deltaknn_cli.workflows.transcribing.transcribe import Transcriber, recordings_under

log = logging.getLogger(__name__)


def take_in(
    paths: Sequence[Path],
    task: Task,
    options: ReadOptions,
    progress: Progress,
    threads: int | None = None,
) -> ReadResult:
    flagged, options = options, options.with_known_answers()
    if recordings := _recordings(paths, options):
        transcriber = Transcriber(options, progress, threads)
        reading = RecordingReader(paths, task, options).with_recordings(recordings, transcriber)
    else:
        reading = read_documents(paths, task, options)
    guesses = (*reading.guesses, *_remembered(flagged, reading))
    reading = replace(reading, answers=options.answers, guesses=guesses)
    return with_pauses(reading) if options.pauses else reading


def read_unstored(
    paths: Sequence[Path], task: Task, options: ReadOptions, progress: Progress, threads: int | None
) -> ReadResult:
    """Reads texts that need no label and will not be stored, and says what was passed over."""
    reading = take_in(paths, task, replace(options, with_labels=False), progress, threads)
    for warning in reading.warnings:
        log.warning(warning)
    if reading.skipped:
        log.info("Skipped %s", some([f"{file.path} ({file.reason})" for file in reading.skipped]))
    return reading


def _remembered(flagged: ReadOptions, reading: ReadResult) -> list[Assumption]:
    """Reports the earlier answers that were used, so that none shapes a text unseen."""
    flags = [
        str(Choice("", flag, value))
        for flag in ("gem", "examiner", "keep", "leave-out")
        if getattr(flagged, flag.replace("-", "_")) in (None, ())
        for value in flagged.known.answers.get(flag, ())
    ]
    ids = tuple(document.transcript.id for document in reading.documents)
    return [Assumption("as given earlier", " ".join(flags), ids)] if flags else []


def with_pauses(reading: ReadResult) -> ReadResult:
    documents, untimed = [], []
    for document in reading.documents:
        transcript = document.transcript
        if "pause_count" in timing_measures(transcript):
            metadata = {**transcript.metadata, PAUSES: "yes"}
            transcript = replace(transcript, text=text_with_pauses(transcript), metadata=metadata)
        else:
            untimed.append(transcript.id)
        documents.append(replace(document, transcript=transcript))
    warning = f"--pauses marks nothing in {some(untimed)}, whose files tell of no pauses."
    warnings = (*reading.warnings, warning) if untimed else reading.warnings
    return replace(reading, documents=tuple(documents), warnings=warnings)


def _recordings(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    """The recordings to transcribe.

    `classify` needs no flag for one that is named, unless its transcript is named too.
    """
    if options.audio:
        return recordings_under(paths)
    stems = Counter(path.with_suffix("") for path in set(paths) if path.is_file())
    named = [path for path in paths if path.is_file() and stems[path.with_suffix("")] == 1]
    return [] if options.with_labels else recordings_under(named)
