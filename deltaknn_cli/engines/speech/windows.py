"""Stretches of speech packed together, as Whisper invents words in a silence."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from deltaknn_cli.core.recognition import RecognisedWord
from deltaknn_cli.core.times import TimedSpan
from deltaknn_cli.engines.speech.tracks import AudioTrack, Floats

WINDOW_SECONDS = 28
MARGIN = 0.2
"""Seconds kept around a stretch, for the soft sounds at its ends."""
SHORTEST_WORD = 0.04


@dataclass(frozen=True)
class AudioWindow:
    """Stretches of speech that fit into one of Whisper's windows, without the silences between."""

    stretches: Sequence[TimedSpan]
    cuts: Sequence[TimedSpan]
    """The stretches with their margins."""

    @property
    def seconds(self) -> float:
        return sum(stretch.end - stretch.start for stretch in self.stretches)

    def sound(self, track: AudioTrack) -> Floats:
        return np.concatenate([track.clip(cut.start, cut.end) for cut in self.cuts])

    def placed(self, words: Sequence[TimedSpan]) -> Iterator[RecognisedWord]:
        """Moves the words' times from the window's clock to the recording's."""
        starts = accumulate((cut.end - cut.start for cut in self.cuts), initial=0.0)
        shifts = [cut.start - start for cut, start in zip(self.cuts, starts, strict=False)]
        packed = [
            TimedSpan(stretch.start - shift, stretch.end - shift)
            for stretch, shift in zip(self.stretches, shifts, strict=True)
        ]
        homes = _homes(words, packed)
        for index, (stretch, shift) in enumerate(zip(self.stretches, shifts, strict=True)):
            its_words = [word for word, home in zip(words, homes, strict=True) if home == index]
            yield from _filling(stretch, its_words, shift)


def windows(stretches: Sequence[TimedSpan]) -> Iterator[AudioWindow]:
    middles = [(one.end + other.start) / 2 for one, other in pairwise(stretches)]
    cuts = [
        TimedSpan(max(stretch.start - MARGIN, earliest), min(stretch.end + MARGIN, latest))
        for stretch, earliest, latest in zip(
            stretches, [0, *middles], [*middles, np.inf], strict=False
        )
    ]
    first, length = 0, 0.0
    for index, cut in enumerate(cuts):
        if index > first and length + cut.end - cut.start > WINDOW_SECONDS:
            yield AudioWindow(stretches[first:index], cuts[first:index])
            first, length = index, 0
        length += cut.end - cut.start
    if cuts:
        yield AudioWindow(stretches[first:], cuts[first:])


def _homes(words: Sequence[TimedSpan], stretches: Sequence[TimedSpan]) -> list[int]:
    """For each word, the stretch in which it ends, as Whisper counts a silence with the next word.

    Word times are rough, so a stretch that gets none takes the nearest word, if that is close.
    """
    joins = [(one.end + other.start) / 2 for one, other in pairwise(stretches)]
    homes = list(accumulate((bisect_left(joins, word.end) for word in words), max))
    overlaps = np.array(
        [[min(w.end, s.end) - max(w.start, s.start) for s in stretches] for w in words]
    )
    for empty in sorted(set(range(len(stretches))) - set(homes)):
        following = sum(home < empty for home in homes)
        spare = [
            index
            for index in (following - 1, following)
            if 0 <= index < len(words)
            and homes.count(homes[index]) > 1
            and overlaps[index, empty] > -MARGIN
        ]
        if spare:
            homes[max(spare, key=lambda index: overlaps[index, empty])] = empty
    return homes


def _filling(
    stretch: TimedSpan, words: Sequence[TimedSpan], shift: float
) -> Iterator[RecognisedWord]:
    """Lays the words end to end, from the stretch's start to its end."""
    texts = [word.text for word in words] or [""]
    least = min(SHORTEST_WORD, (stretch.end - stretch.start) / len(texts))
    edges = [stretch.start]
    for index, word in enumerate(words[1:], 1):
        latest = stretch.end - least * (len(words) - index)
        edges.append(min(max(word.start + shift, edges[-1] + least), latest))
    for (start, end), text in zip(pairwise([*edges, stretch.end]), texts, strict=True):
        yield RecognisedWord(round(start, 3), round(end, 3), text)
