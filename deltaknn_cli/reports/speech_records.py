"""What `transcribe` prints as JSON. Scripts rely on these keys, so none is ever removed."""

from deltaknn_cli.core.provenance import RECOGNISER
from deltaknn_cli.reports.records import Record
from deltaknn_cli.workflows.chat_writing import PARTICIPANT, REASON
from deltaknn_cli.workflows.transcribe import Transcription, Transcriptions


def transcriptions_record(result: Transcriptions) -> Record:
    return {
        "recordings": list(map(_recording_record, result.done)),
        "failed": [{"audio": each.audio, "error": str(each.error)} for each in result.failed],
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
        "pauses": [{"start": each.start, "end": each.end} for each in done.silences],
        "warnings": done.notes.warnings,
    }
