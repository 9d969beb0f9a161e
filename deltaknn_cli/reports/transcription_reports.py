"""What `transcribe` shows."""

import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from deltaknn_cli.core.transcript_sources import RECOGNISER
from deltaknn_cli.reports.blocks import Block, Line
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.workflows.transcribing.chat_writing import REASON
from deltaknn_cli.workflows.transcribing.recognised_turns import PARTICIPANT
from deltaknn_cli.workflows.transcribing.transcribe import TranscribeResult, Transcription

STATES = {
    "written": "Wrote {}.",
    "unchanged": "{} was done already.",
    "corrected": "{} has been edited, so it is left as it is.",
}


def transcriptions_blocks(result: TranscribeResult, folder: Path) -> Iterator[Block]:
    if not result.done:
        return
    for done in result.done:
        yield Line(STATES[done.state].format(done.path), "strong")
        if done.state != "corrected":
            counts = Counter(speaker for word, speaker in done.words if word.text)
            shares = ", ".join(f"{count} by {speaker}" for speaker, count in counts.items())
            yield Line(f"  Words: {shares}. Language: {done.notes.language}.")
            yield Line(f"  The participant, {PARTICIPANT}, is {done.notes[REASON]}.")
    if failed := len(result.failed):
        yield Line(f"{failed} of {failed + len(result.done)} could not be used.")
    ingest = shlex.join(["deltaknn", "ingest", str(folder)])
    yield Line(f"Check the transcripts against the sound, then run `{ingest}`.")


def transcriptions_record(result: TranscribeResult) -> Record:
    return {
        "recordings": list(map(_recording_record, result.done)),
        "failed": [
            {"audio": failure.audio, "error": str(failure.error)} for failure in result.failed
        ],
        "withdrawn": list(result.withdrawn),
    }


def _recording_record(done: Transcription) -> Record:
    return {
        "id": done.path.stem,
        "audio": done.audio,
        "path": done.path,
        "state": done.state,
        "recogniser": done.notes[RECOGNISER] or None,
        "language": done.notes.language or None,
        "participant": PARTICIPANT,
        "participant_reason": done.notes[REASON] or None,
        "words": [
            {"text": word.text, "start": word.start, "end": word.end, "speaker": speaker}
            for word, speaker in done.words
            if word.text
        ],
        "pauses": [{"start": silence.start, "end": silence.end} for silence in done.silences],
        "warnings": done.notes.warnings,
    }
