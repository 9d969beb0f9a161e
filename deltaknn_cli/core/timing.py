"""Speech rate and pauses, from whatever times a transcript has.

A silence in which the turn passes to another speaker and back is nobody's pause.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import chain, pairwise

from deltaknn_cli.core.times import Pause, TimedSpan, Times
from deltaknn_cli.core.transcripts import Transcript

TIMING_MEASURES = (
    *("speech_rate", "silence_share", "pause_count"),
    *("pause_rate", "mean_pause", "longest_pause"),
)
SHORTEST_PAUSE = 0.25
"""Seconds. Shorter silences belong to articulation, as before a `p` or a `t`."""
PAUSE_MARKS = {"(...)": 2.0, "(..)": 0.5, "(.)": 0.0}
"""Each with the seconds from which it is written."""


@dataclass(frozen=True)
class _AlignedSpan:
    """A timed word or turn, which is the text's `words[first:stop]`."""

    first: int
    stop: int
    start: float
    end: float


def timing_measures(transcript: Transcript) -> dict[str, float]:
    """Those of `TIMING_MEASURES` that the transcript's times allow. The others are absent."""
    times, words = transcript.times, _words(transcript.text)
    if times is None or not words:
        return {}
    measures = {}
    spoken, seconds = _time_on_the_floor(words, times)
    if seconds > 0:
        measures["speech_rate"] = 60 * spoken / seconds
    lengths = [pause.seconds for pause in pauses_of(transcript)]
    # Turns that touch, as subtitles do, say nothing of the silences within them.
    if lengths or len(times.words) > 1:
        measures |= {"pause_count": len(lengths), "pause_rate": 100 * len(lengths) / len(words)}
        if sum(lengths) < seconds:
            measures["silence_share"] = sum(lengths) / seconds
    if lengths:
        measures |= {"mean_pause": sum(lengths) / len(lengths), "longest_pause": max(lengths)}
    return {name: round(float(measures[name]), 4) for name in TIMING_MEASURES if name in measures}


def pauses_of(transcript: Transcript) -> list[Pause]:
    """The participant's pauses in order, whether marked or found between timed words or turns."""
    times, words = transcript.times or Times(), _words(transcript.text)
    silences: dict[int, list[float]] = {}
    for stretches in (times.turns, times.words):
        for after, gap in _gaps(_placed(words, stretches), times):
            silences[after] = _silences_in(gap, times)
    marked = defaultdict(list)
    for pause in times.pauses:
        marked[pause.after].append(pause.seconds)
    # A mark and a gap at one place are one pause.
    for after, lengths in marked.items():
        silences[after] = max(lengths, silences.get(after, []), key=sum)
    return [
        Pause(after, round(seconds, 3))
        for after, lengths in sorted(silences.items())
        for seconds in lengths
        if round(seconds, 3) >= SHORTEST_PAUSE or seconds in marked.get(after, ())
    ]


def onsets(transcript: Transcript) -> dict[int, float]:
    """By a word's place, the seconds from the start of the task until it was said.

    The task starts when the examiner stops, or else with the first word. Where only a turn is
    timed, its words are spread evenly over it.
    """
    times, words = transcript.times or Times(), _words(transcript.text)
    moments = {
        place: span.start
        + (span.end - span.start) * (place - span.first) / (span.stop - span.first)
        for span in (*_placed(words, times.turns), *_placed(words, times.words))
        for place in range(span.first, span.stop)
    }
    first = min(moments.values(), default=0)
    start = max((turn.end for turn in times.others if turn.end <= first), default=first)
    return {place: moment - start for place, moment in moments.items()}


def text_with_pauses(transcript: Transcript) -> str:
    marks = defaultdict(list)
    for pause in pauses_of(transcript):
        mark = next(mark for mark, least in PAUSE_MARKS.items() if pause.seconds >= least)
        marks[pause.after].append(mark)
    words = enumerate(_words(transcript.text), 1)
    return " ".join([*marks[0], *(token for n, word in words for token in (word, *marks[n]))])


def without_pause_marks(text: str) -> str:
    return " ".join(_words(text)) if "(." in text else text


def _words(text: str) -> list[str]:
    return [word for word in text.split() if word not in PAUSE_MARKS]


def _time_on_the_floor(words: Sequence[str], times: Times) -> tuple[int, float]:
    """How many words are timed, and the seconds that they and the gaps between them take."""
    placed = _placed(words, times.turns) or _placed(words, times.words)
    seconds = sum(span.end - span.start for span in placed)
    seconds += sum(gap.end - gap.start for _, gap in _gaps(placed, times))
    return sum(span.stop - span.first for span in placed), round(seconds, 3)


def _placed(words: Sequence[str], stretches: Sequence[TimedSpan]) -> list[_AlignedSpan]:
    """Finds each timed word or turn among the text's words.

    Some words may have no time, and a corrected text may lack words that have one.
    """
    timed = [
        (index, word) for index, stretch in enumerate(stretches) for word in stretch.text.split()
    ]
    ours, theirs = [_bare(word) for word in words], [_bare(word) for _, word in timed]
    places = defaultdict(list)
    same = [(0, 0, len(ours))]
    blocks = same if ours == theirs else SequenceMatcher(None, ours, theirs).get_matching_blocks()
    for here, there, size in blocks:
        for step in range(size):
            places[timed[there + step][0]].append(here + step)
    return [
        _AlignedSpan(positions[0], positions[-1] + 1, stretches[index].start, stretches[index].end)
        for index, positions in places.items()
    ]


def _bare(word: str) -> str:
    return re.sub(r"\W", "", word.casefold())


def _gaps(placed: Sequence[_AlignedSpan], times: Times) -> Iterator[tuple[int, TimedSpan]]:
    """The gaps between neighbours that have no untimed word, and no other speaker, between them."""
    for one, next_one in pairwise(placed):
        gap = TimedSpan(one.end, next_one.start)
        if one.stop == next_one.first and gap.end > gap.start and not _within(gap, times.others):
            yield one.stop, gap


def _silences_in(gap: TimedSpan, times: Times) -> list[float]:
    """The lengths of a gap's silences. Speech that nobody could make out is not silence."""
    wordless = _within(gap, [span for span in (*times.turns, *times.words) if not span.text])
    starts, ends = sorted(span.start for span in wordless), sorted(span.end for span in wordless)
    edges = [gap.start, *chain.from_iterable(zip(starts, ends, strict=True)), gap.end]
    return [end - start for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _within(gap: TimedSpan, turns: Sequence[TimedSpan]) -> list[TimedSpan]:
    return [turn for turn in turns if turn.start < gap.end and turn.end > gap.start]
