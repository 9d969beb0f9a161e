"""Recordings to CHAT files. A run can be repeated: it redoes nothing, and undoes no correction."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from deltaknn_cli.core.codes import read_name
from deltaknn_cli.core.errors import DeltaKnnError, plain_file_errors, raise_all, some
from deltaknn_cli.core.files import require_writable, write_file
from deltaknn_cli.core.protocols import Progress
from deltaknn_cli.core.recognition import RecognitionOptions, UnusableRecordingError
from deltaknn_cli.core.times import TimedSpan
from deltaknn_cli.core.transcript_sources import RECOGNISER, RECORDING
from deltaknn_cli.engines.model_files import sha256
from deltaknn_cli.engines.speech import setup
from deltaknn_cli.readers.contents import RecognisedTranscript, Turn
from deltaknn_cli.readers.file_search import AUDIO, InputFile, absolute, find_files, unreadable
from deltaknn_cli.readers.formats import chat, text_of
from deltaknn_cli.readers.options import SkippedInput
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows.ingesting.admission import RecordingConsent, WithdrawnError
from deltaknn_cli.workflows.transcribing.chat_writing import (
    SETTINGS,
    ChatComments,
    chat_text,
    is_as_written,
)
from deltaknn_cli.workflows.transcribing.recognised_turns import transcript_of

if TYPE_CHECKING:
    from deltaknn_cli.engines.speech.recogniser import Recogniser

log = logging.getLogger(__name__)

State = Literal["written", "unchanged", "corrected"]


class Transcriber:
    """Turns recordings into transcripts. The models load when the first one needs them."""

    def __init__(
        self, options: RecognitionOptions, progress: Progress, threads: int | None
    ) -> None:
        self._options, self._progress, self._threads = options, progress, threads
        self._flags = {
            "language": options.language,
            "speakers": options.speakers,
            "participant-voice": options.participant_voice,
        }

    @cached_property
    def _model(self) -> setup.SpeechModel:
        setup.require_extra()
        return setup.speech_model(self._options.asr_model)

    @cached_property
    def _recogniser(self) -> "Recogniser":
        model = self._model
        from deltaknn_cli.engines.speech.recogniser import Recogniser

        return Recogniser(model, self._options, self._threads)

    def transcript(
        self, audio: Path, audio_hash: str, place: tuple[int, int]
    ) -> RecognisedTranscript:
        """What is said in a recording. `place` is its number, and how many there are."""
        description = "{} ({} of {}), part".format(audio.name, *place)
        speech = self._recogniser.hear(audio, self._progress, description)
        return transcript_of(speech, audio, audio_hash, self._options.participant_voice)

    @property
    def settings(self) -> str:
        return ", ".join(f"{name} {value or 'auto'}" for name, value in self._flags.items())

    def would_write_the_same(self, notes: ChatComments) -> bool:
        """Whether a file was made with this model and these flags.

        Only a flag that is given counts, so a folder's run keeps what one file's put right.
        """
        flags = {f"{name} {value}" for name, value in self._flags.items() if value}
        return notes[RECOGNISER] == self._model.name and flags <= set(notes[SETTINGS].split(", "))


@dataclass(frozen=True)
class Transcription:
    """One recording's CHAT file and what it says, whether it was written now or earlier."""

    audio: Path
    path: Path
    state: State
    notes: ChatComments
    turns: Sequence[Turn]

    @property
    def words(self) -> list[tuple[TimedSpan, str]]:
        """The words with their speakers, in order of time. Speech not made out has no text."""
        spoken = ((word, turn.speaker) for turn in self.turns for word in turn.words)
        return sorted(spoken, key=lambda pair: pair[0].start)

    @property
    def silences(self) -> list[TimedSpan]:
        words = [word for word, _ in self.words]
        ends = accumulate((word.end for word in words), max)
        gaps = (TimedSpan(end, word.start) for end, word in zip(ends, words[1:], strict=False))
        return [gap for gap in gaps if gap.end > gap.start]


@dataclass(frozen=True)
class FailedRecording:
    """A recording that could not be used, and why."""

    audio: Path
    error: DeltaKnnError


@dataclass(frozen=True)
class TranscribeResult:
    """What became of each recording in one run of `transcribe`."""

    done: list[Transcription]
    failed: list[FailedRecording]
    withdrawn: dict[Path, str]
    """The recordings that were left out, each with the code in its name, if that was why."""


def transcribe(
    db: Path,
    paths: Sequence[Path],
    output: Path,
    transcriber: Transcriber,
    namesakes: Collection[str] = (),
) -> TranscribeResult:
    """Writes a CHAT file for each recording.

    A recording that cannot be used is reported, and the others go on.
    """
    places = dict(_output_paths(paths, output))
    if not places:
        raise DeltaKnnError(
            f"No recording was found in {some(list(map(str, paths)))}.",
            "Give wav, mp3, m4a, flac or mp4 files, or folders of them.",
        )
    if output.exists() and not output.is_dir():
        raise DeltaKnnError(f"{output} is a file.", "Give --output a folder.")
    result, consent = TranscribeResult([], [], {}), RecordingConsent(db, namesakes)
    for number, (audio, path) in enumerate(places.items(), 1):
        try:
            result.done.append(
                _transcribe_one(db, audio, path, transcriber, consent, (number, len(places)))
            )
        except WithdrawnError as found:
            result.withdrawn[audio] = found.code
        except UnusableRecordingError as error:
            result.failed.append(FailedRecording(audio, error))
    return result


def recordings_under(paths: Sequence[Path]) -> list[Path]:
    skipped = (item for item in find_files(paths) if isinstance(item, SkippedInput))
    return [Path(item.path) for item in skipped if item.reason == AUDIO]


def recording_hash(audio: Path) -> str:
    try:
        if audio.stat() and not audio.is_file():
            raise UnusableRecordingError(f"{audio} is not a regular file.", "Save it as one.")
        return sha256(audio)
    except OSError as error:
        cause = unreadable(error)
        raise UnusableRecordingError(cause.problem, cause.fix) from error


def _output_paths(paths: Sequence[Path], output: Path) -> Iterator[tuple[Path, Path]]:
    """Each recording with its CHAT file's path. Folders are mirrored, as they may be the labels."""
    folders = [path for path in paths if path.is_dir()]
    raise_all([e for e in find_files(folders) if not isinstance(e, InputFile | SkippedInput)])
    for path in paths:
        if path not in folders:
            yield path, output / f"{path.stem}.cha"
            continue
        top = output / absolute(path).name if len(folders) > 1 else output
        for audio in recordings_under([path]):
            yield audio, top / audio.relative_to(path).with_suffix(".cha")


def _transcribe_one(
    db: Path,
    audio: Path,
    path: Path,
    transcriber: Transcriber,
    consent: RecordingConsent,
    place: tuple[int, int],
) -> Transcription:
    audio_hash = recording_hash(audio)
    consent.require(audio, audio_hash)
    state = _state(audio, audio_hash, path, transcriber)
    if state == "written":
        path.parent.mkdir(parents=True, exist_ok=True)
        require_writable(path)
        text = chat_text(
            transcriber.transcript(audio, audio_hash, place), audio, transcriber.settings
        )
        # Somebody may have withdrawn or saved a correction in the meantime.
        consent.require(audio, audio_hash)
        state = _state(audio, audio_hash, path, transcriber)
    _log_for_forget(db, path, audio_hash)
    if state == "written":
        write_file(path, text.encode())
    try:
        text = text_of(path)
        return Transcription(audio, path, state, ChatComments(text), chat.parse(text, path).turns)
    except DeltaKnnError as error:
        raise UnusableRecordingError(
            f"{error.problem} It was left as it is.", f"Mend it, or delete it to redo {audio}."
        ) from error


def _log_for_forget(db: Path, path: Path, audio_hash: str) -> None:
    """Notes the file in the store, so that `forget` can name it.

    Under its id as well, as it may never be ingested.
    """
    try:
        with plain_file_errors(), open_store(db, create=True) as store:
            store.database.require_writable()
            store.written.note_transcription(
                path, audio_hash, path.stem, read_name(path.stem).code or path.stem
            )
    except DeltaKnnError as error:
        log.warning("%s Until %s is ingested, `forget` cannot name it.", error.problem, path)


def _state(audio: Path, audio_hash: str, path: Path, transcriber: Transcriber) -> State:
    if not path.exists():
        return "written"
    text = path.read_text(encoding="utf-8", errors="replace")
    notes = ChatComments(text)
    if notes[RECORDING] not in (audio_hash, ""):
        raise UnusableRecordingError(
            f"{audio} was not transcribed, as {path} is the transcript of another recording.",
            "Rename one of them, or choose another --output.",
        )
    if not is_as_written(text):
        return "corrected"
    return "unchanged" if transcriber.would_write_the_same(notes) else "written"
