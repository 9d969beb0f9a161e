"""What a recogniser is asked, and what it hears in a recording."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.flags import Flag

Device = Literal["auto", "cpu", "cuda", "mps"]
MOST_SPEAKERS = 8
RECORDINGS = "Recordings"

_INSTRUCTION = re.compile(
    r"\b(?:tell (?:me|us)|describe|(?:have|take) a look|like you to|want you to|anything else)\b",
    re.IGNORECASE,
)
_FILLER = re.compile(r"u+[hm]+|e+h+m*|erm+|a+hn?|h+m+|m+m|euh+|\xe4h+m?")
# These are words in other languages: Portuguese for "a", German for "he".
_ENGLISH_ONLY = re.compile(r"um|er")


class UnusableRecordingError(DeltaKnnError):
    """An error about one recording, which need not stop the others."""


@dataclass(frozen=True, kw_only=True)
class RecognitionOptions:
    """The flags that choose the speech model and tell it about the recordings."""

    asr_model: Annotated[
        str | None,
        Flag("The speech model. Default: whisper-small, or else any pulled.", RECORDINGS, "NAME"),
    ] = None
    language: Annotated[
        str | None, Flag("Such as en or pt. Default: found by listening.", RECORDINGS, "CODE")
    ] = None
    speakers: Annotated[
        int | None, Flag("How many people speak. Default: one or two.", RECORDINGS, "N")
    ] = None
    participant_voice: Annotated[
        int | None,
        Flag("Who the participant is: 1 speaks first, or has the left channel.", RECORDINGS, "N"),
    ] = None
    asr_device: Annotated[Device, Flag("Where the speech model runs.", RECORDINGS)] = "auto"

    def __post_init__(self) -> None:
        if self.speakers is not None and not 1 <= self.speakers <= MOST_SPEAKERS:
            raise UsageError(
                f"--speakers {self.speakers} is out of range.", f"Give 1 to {MOST_SPEAKERS}."
            )
        most = self.speakers or 2
        if self.participant_voice is not None and not 1 <= self.participant_voice <= most:
            raise UsageError(
                f"--participant-voice {self.participant_voice} is not one of {most} voices.",
                f"Give a number from 1 to {most}, or raise --speakers.",
            )


@dataclass(frozen=True, kw_only=True)
class AudioOptions(RecognitionOptions):
    """The flags with which `ingest` and `classify` take recordings and mark pauses."""

    audio: Annotated[bool, Flag("Transcribe the recordings in folders too.", RECORDINGS)] = False
    pauses: Annotated[
        bool, Flag("Mark timed pauses in the text: (.), (..) or (...).", RECORDINGS)
    ] = False


@dataclass(frozen=True)
class RecognisedWord:
    """One word as the recogniser heard it, with its time in seconds and its voice."""

    start: float
    end: float
    text: str
    """With its punctuation. Empty for speech in which no word was made out."""
    voice: int = 1
    """Voices are numbered as they first speak, or by their channels."""

    @property
    def ends_sentence(self) -> bool:
        return bool(re.search(r"[.?!\u2026\u3002\uff1f\uff01]\W*$", self.text))

    @property
    def may_be_a_filler(self) -> bool:
        return bool(_FILLER.fullmatch(self.text.lower().strip(" ,.?!")))

    @property
    def ends_question(self) -> bool:
        return bool(re.search(r"[?\uff1f]\W*$", self.text))


@dataclass(frozen=True)
class RecognisedSpeech:
    """All that the recogniser heard in one recording."""

    words: tuple[RecognisedWord, ...]
    """In order of time. Those of one stretch of speech touch, so any gap is a silence."""
    recogniser: str
    language: str
    """As an ISO 639-3 code."""
    by_channel: bool
    warnings: tuple[str, ...]


Sentence = list[RecognisedWord]


def sentences(words: Iterable[RecognisedWord]) -> list[Sentence]:
    """Groups each voice's words into sentences, in the order in which they begin.

    Another voice's words end a sentence, unless they overlap it.
    """
    result: list[Sentence] = []
    unfinished: dict[int, Sentence] = {}
    for word in words:
        sentence = unfinished.pop(word.voice, [])
        if sentence and sentence is not result[-1] and word.start > sentence[-1].end:
            sentence = []
        if not sentence:
            result.append(sentence)
        sentence.append(word)
        if not word.ends_sentence:
            unfinished[word.voice] = sentence
    return result


def is_filler(word: str, language: str) -> bool:
    return language == "eng" if _ENGLISH_ONLY.fullmatch(word) else bool(_FILLER.fullmatch(word))


def is_prompt(sentence: Sentence) -> bool:
    """Whether a sentence is a question or, in English, an examiner's instruction."""
    text = " ".join(word.text for word in sentence)
    return sentence[-1].ends_question or bool(_INSTRUCTION.search(text))


def clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(int(seconds), 60))
