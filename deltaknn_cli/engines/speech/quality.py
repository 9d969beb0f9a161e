"""What a person should listen to before trusting a transcript."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np

from deltaknn_cli.core.errors import some
from deltaknn_cli.core.recognition import RecognisedWord, clock, sentences
from deltaknn_cli.engines.speech.audio_files import Samples
from deltaknn_cli.engines.speech.tracks import BLOCK, FRAME_SECONDS, AudioTrack, Floats

CLIPPED_PEAKS_A_SECOND = 5
FEWEST_CLIPPED_PEAKS = 60
NEAR_PEAK = 0.97
FAINT_DECIBELS = -45
LOUD_SECONDS = 1.0
LOUD_MARGIN_DECIBELS = 3
FASTEST_WORDS_A_SECOND = 9
FEWEST_RUSHED_WORDS = 5
LONG_WORDLESS_SECONDS = 1.5

# Whisper learnt from subtitles, and falls back on their credits.
_CREDITS = re.compile(
    r"thank(?:s| you) for watching|(?:please|and|to) subscribe|subtit\w+ (?:by|por|par|de)"
    r"|amara\.org|www\.|\.com\b",
    re.IGNORECASE,
)


def sound_warnings(
    samples: Samples, mix: AudioTrack, words: Sequence[RecognisedWord]
) -> Iterator[str]:
    speaking = np.zeros(len(mix.levels), bool)
    for word in words:
        speaking[_frames(word.start, word.end)] = True
    too_many = max(FEWEST_CLIPPED_PEAKS, CLIPPED_PEAKS_A_SECOND * speaking.sum() * FRAME_SECONDS)
    if any(_peaks_at_the_top(channel) > too_many for channel in samples.T):
        yield "The sound is clipped, so words may be wrong. Record at a lower level."
    if mix.loudness < FAINT_DECIBELS:
        yield "The recording is nearly silent, so words may be missing. Record at a higher level."
    if loud := _loud_pauses(mix.levels, float(np.median(mix.levels[speaking])), words):
        yield f"A pause is as loud as speech, so words may be missing: listen at {_places(loud)}."


def text_warnings(words: Sequence[RecognisedWord]) -> Iterator[str]:
    for sentence in sentences(word for word in words if word.text):
        seconds = sum(word.end - word.start for word in sentence)
        if _CREDITS.search(" ".join(word.text for word in sentence)):
            yield invented(sentence[0].start, sentence[-1].end, "it reads like a video's credits")
        elif len(sentence) >= max(FEWEST_RUSHED_WORDS, FASTEST_WORDS_A_SECOND * seconds):
            yield invented(sentence[0].start, sentence[-1].end, "nobody speaks so fast")
    if wordless := [word.start for word in words if is_long_and_wordless(word)]:
        yield f"No words were made out in some speech, marked xxx: listen at {_places(wordless)}."


def invented(start: float, end: float, reason: str) -> str:
    return f"The text from {clock(start)} to {clock(end + 1)} may be invented: {reason}."


def is_long_and_wordless(word: RecognisedWord) -> bool:
    return not word.text and word.end - word.start >= LONG_WORDLESS_SECONDS


def _peaks_at_the_top(channel: Samples) -> int:
    """How many peaks reach the channel's highest level.

    The top is the channel's own, as a clipped recording may since have been lowered.
    """
    top = NEAR_PEAK * max(float(channel.max()), -float(channel.min()))
    if top < 10 ** (FAINT_DECIBELS / 20):
        return 0
    blocks = (channel[at : at + BLOCK] for at in range(0, len(channel), BLOCK))
    return sum(int(np.diff((block > top) | (block < -top)).sum()) for block in blocks) // 2


def _loud_pauses(
    levels: Floats, speech_level: float, words: Sequence[RecognisedWord]
) -> list[float]:
    starts = accumulate((word.end for word in words), max, initial=0.0)
    ends = [*(word.start for word in words), len(levels) * FRAME_SECONDS]
    loud = levels > speech_level - LOUD_MARGIN_DECIBELS
    return [
        start
        for start, end in zip(starts, ends, strict=True)
        if loud[_frames(start, end)].sum() * FRAME_SECONDS >= LOUD_SECONDS
    ]


def _frames(start: float, end: float) -> slice:
    return slice(round(start / FRAME_SECONDS), round(end / FRAME_SECONDS))


def _places(times: Iterable[float]) -> str:
    return some([clock(seconds) for seconds in times])
