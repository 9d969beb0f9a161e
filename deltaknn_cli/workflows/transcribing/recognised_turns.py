"""A recogniser's timed words, made into the same turns that a file's reader gives."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from deltaknn_cli.core.recognition import (
    MOST_SPEAKERS,
    RecognisedSpeech,
    RecognisedWord,
    Sentence,
    UnusableRecordingError,
    is_filler,
    is_prompt,
    sentences,
)
from deltaknn_cli.core.times import Pause, TimedSpan
from deltaknn_cli.core.timing import SHORTEST_PAUSE
from deltaknn_cli.core.transcript_sources import RECOGNISER, RECORDING
from deltaknn_cli.core.transcripts import Disfluency
from deltaknn_cli.readers.cleaning import STRAIGHT_APOSTROPHES, one_line, without_symbols
from deltaknn_cli.readers.contents import RecognisedTranscript, Turn

PARTICIPANT = "PAR"
ROLES = {
    PARTICIPANT: "Participant",
    "INV": "Investigator",
    **{f"OT{number}": "Other" for number in range(1, MOST_SPEAKERS - 1)},
}
"""The speakers' codes, in the order in which voices get them."""
CLEAR_MAJORITY = 1.5

_WORD = re.compile(r"[^\W_][^\s_.,%:'-]*(?:['-][^\W_][^\s_.,%:'-]*)*")
# Transcribers write these for what was not understood or not said.
_NO_WORD = re.compile(r"0.*|xxx?|yyy?|www")
_COMMAS = (",", ";", ":", "\uff0c", "\u3001")


def transcript_of(
    speech: RecognisedSpeech, audio: Path, audio_hash: str, participant_voice: int | None
) -> RecognisedTranscript:
    """A turn for each sentence. `participant_voice` is the user's choice, if there is one."""
    spoken = sentences(speech.words)
    participant, reason, doubts = _participant(spoken, speech, audio, participant_voice)
    voices = sorted({word.voice for word in speech.words}, key=lambda n: (n != participant, n))
    codes = dict(zip(voices, ROLES, strict=False))
    names = {word.text.strip(",.?!") for sentence in spoken for word in sentence[1:]}
    return RecognisedTranscript(
        [_turn(sentence, codes[sentence[0].voice], names, speech.language) for sentence in spoken],
        headers={
            code: {"language": speech.language, "corpus": "deltaknn", "role": ROLES[code]}
            for code in codes.values()
        },
        facts={RECOGNISER: speech.recogniser, RECORDING: audio_hash},
        is_clean=True,
        participant_reason=reason,
        warnings=(*speech.warnings, *doubts),
    )


def pause_before(words: Sequence[TimedSpan], index: int) -> float:
    """The seconds of silence before a word, or zero if that is too short to be a pause."""
    gap = words[index].start - words[index - 1].end if index else 0
    return round(gap, 2) if gap >= SHORTEST_PAUSE else 0


def _participant(
    spoken: Sequence[Sentence], speech: RecognisedSpeech, audio: Path, chosen: int | None
) -> tuple[int, str, list[str]]:
    """The participant's voice, the reason and any doubt. An examiner mostly speaks in prompts."""
    counts = Counter(dict.fromkeys(sorted({word.voice for word in speech.words}), 0))
    answers = (sentence for sentence in spoken if not is_prompt(sentence))
    counts.update(word.voice for sentence in answers for word in sentence if word.text)
    kind = "channel" if speech.by_channel else "voice"
    if chosen is not None:
        if chosen not in counts:
            raise UnusableRecordingError(
                f"{audio} has no {kind} {chosen}, as only {len(counts)} could be heard.",
                "Leave out --participant-voice, or give a lower number.",
            )
        return chosen, f"{kind} {chosen} of {len(counts)}, as --participant-voice says", []
    if len(counts) == 1:
        if 2 * counts.total() < sum(bool(word.text) for word in speech.words):
            raise UnusableRecordingError(
                f"{audio} has one voice, and it mostly asks and instructs, as an examiner does.",
                "Listen to it. If two people speak, give --speakers 2; if this is the "
                "participant, give --participant-voice 1.",
            )
        return next(iter(counts)), "the only voice", []
    (voice, most), (_, next_most) = counts.most_common(2)
    reason = (
        f"{kind} {voice} of {len(counts)}, with the most words outside questions and instructions "
        f"({most} against {next_most})"
    )
    doubt = "It is not clear who the participant is. If it is not PAR, give --participant-voice."
    return voice, reason, [doubt] * (most <= CLEAR_MAJORITY * next_most)


def _turn(sentence: Sentence, speaker: str, names: set[str], language: str) -> Turn:
    words = tuple(
        TimedSpan(round(word.start, 3), round(word.end, 3), _spelt(word, n == 0, names, language))
        for n, word in enumerate(sentence)
    )
    tokens: list[str] = []
    pauses, fillers = [], []
    for index, (word, recognised) in enumerate(zip(words, sentence, strict=True)):
        if seconds := pause_before(words, index):
            pauses.append(Pause(len(tokens), seconds))
        if is_filler(word.text, language):
            fillers.append(Disfluency("filler", len(tokens), len(tokens) + 1))
        tokens += word.text.split()
        mark = _punctuation(recognised, is_last=index == len(words) - 1)
        # In CHAT a filler is no word, and a comma must follow one.
        opens = mark == "," and all(is_filler(token, language) for token in tokens)
        if tokens and mark and not opens:
            tokens[-1] = tokens[-1].removesuffix(",") + mark
    start, end = words[0].start, words[-1].end
    return Turn(
        " ".join(tokens),
        speaker,
        start,
        end,
        words=words,
        pauses=tuple(pauses),
        marks=tuple(fillers),
    )


def _spelt(word: RecognisedWord, is_first: bool, names: set[str], language: str) -> str:
    """The word without punctuation, and with a capital only if it is a name. Empty if unclear."""
    letters = without_symbols(word.text.translate(STRAIGHT_APOSTROPHES), " ")
    text = " ".join(_WORD.findall(letters))
    lower = text.lower()
    if _NO_WORD.fullmatch(lower):
        return ""
    is_name = text in names or text[1:] != lower[1:] or re.fullmatch(r"I(?:'\w+)?", text)
    return one_line(lower if is_filler(lower, language) or (is_first and not is_name) else text)


def _punctuation(word: RecognisedWord, is_last: bool) -> str:
    if not is_last:
        return "," if word.text.endswith(_COMMAS) else ""
    if word.ends_question:
        return "?"
    return "..." if word.text.endswith(("...", "\u2026")) else "."
