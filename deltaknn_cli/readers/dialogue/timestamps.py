"""Times within a recording: how they are written, and what they tell of the participant."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from statistics import median
from unicodedata import normalize

from deltaknn_cli.core.times import Pause, TimedSpan, Times
from deltaknn_cli.readers.contents import Turn

SLOWEST_SECONDS_A_WORD = 20
TICKS_A_SECOND = (1, 1000, 10_000_000)
"""Seconds, milliseconds, and the unit of Azure and HTK."""

# Video editors end a time with a frame, and f4 with a tenth.
CLOCK = r"\d{1,3}:(?:\d\d?:\d\d?|\d\d)(?:[.,]\d{1,7}|[:;]\d\d|-\d(?![\d:]))?(?!\d)"
_SPELT = (
    r"(?:\d\d? ?h(?:ours?)? ?)?\d\d? ?(?i:m(?:in(?:ut[a-z]{1,2})?)?)"
    r" ?\d\d? ?(?i:s(?:ec|e[ckg][ou]nd[a-z]{0,2})?)\b"
)
_DECIMAL = r"\d{1,5}\.\d{1,7}(?: ?s\b)?"
_WHOLE = r"\d{1,7}(?: ?m?s\b)?"
_TO = r" ?(?:-{1,2}>?|\u2013|\u2192|~|to(?= \d+:\d\d:)|,(?=\d+:)) ?"
_DAY = r"\d{4}-\d\d-\d\d[ T]"
_TIME = rf"(?:(?:{_DAY})?{CLOCK}(?: ?[AP]M)?|{_SPELT})"
_SPAN = rf"(?:{_TIME}(?:{_TO}{_TIME})?|{_DECIMAL}(?:{_TO}|[:,] ?| ){_DECIMAL})"
# In round brackets a lone number is a pause.
_DOTTED = r"\d\d?\.\d\d\.\d\d"
_SQUARE = rf"\[(?:{_DOTTED}|{_DECIMAL}|\d{{1,5}}s|{_WHOLE}{_TO}{_WHOLE})\]"
ENCLOSED_STAMP = rf"(?:[\[(<{{#] ?{_SPAN} ?[\])>}}#]|{_SQUARE})"
STAMP = rf"(?:{ENCLOSED_STAMP}|{_SPAN}|\d{{1,5}}\.\d{{1,7}}s\b|\d{{1,7}}ms\b)"

_ANY_TIME = re.compile(rf"{_SPELT}|{_DECIMAL}|{CLOCK}|{_WHOLE}")
_TIME_OF_DAY = re.compile(r"[1-9]\d?:\d\d(?: ?[AP]M)?")
_NUMBER = re.compile(r"(\d{1,15}(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?) ?s?")
_WITH_UNITS = re.compile(r"(?:PT)?(?:\d{1,5}(?:\.\d+)? ?[hms][a-z]* ?){1,3}", re.IGNORECASE)
# Stress, length, diacritics, and the place in the word as Kaldi gives it.
_BESIDE_A_SOUND = re.compile(r"[012:\u02b0-\u036f]|_[BEIS]$")
_UNITS = {"h": 3600, "m": 60, "s": 1}


def seconds(written: str) -> float | None:
    if number := _NUMBER.fullmatch(normalize("NFKC", written)):
        return float(number[1].replace(",", "."))
    if milliseconds := re.fullmatch(r"(\d{1,9}) ?ms", written):
        return int(milliseconds[1]) / 1000
    if re.fullmatch(CLOCK, written):
        parts = re.split("[:;]", written.replace(",", "."))[:3]
        return round(sum(float(part) * 60.0**n for n, part in enumerate(reversed(parts))), 3)
    if _WITH_UNITS.fullmatch(written):
        parts = re.findall(r"([\d.]+) ?([hms])", written.lower())
        return sum(float(number) * _UNITS[unit] for number, unit in parts)
    return None


def span(stamp: str) -> tuple[float | None, float | None]:
    stamp = re.sub(_DOTTED, lambda dotted: dotted[0].replace(".", ":"), re.sub(_DAY, "", stamp))
    times = _ANY_TIME.findall(re.sub(r"(?<=:\d\d)-(\d)(?![\d:])", r".\1", stamp))
    start, end, *_ = *(seconds(time.strip()) for time in times), None, None
    return start, end


def may_be_said(stamp: str) -> bool:
    """Whether a stamp may be spoken words.

    `10:30` may be the time of day in someone's story; `0:30` and `[10:30]` are not.
    """
    return bool(_TIME_OF_DAY.fullmatch(stamp))


def in_seconds(turns: list[Turn]) -> list[Turn]:
    """The turns with their times in seconds.

    Bare numbers are in a smaller unit if nobody could speak that slowly.
    """
    paces = [
        (turn.end - turn.start) / len(turn.text.split())
        for turn in turns
        if turn.start is not None and turn.end is not None and turn.text.strip()
    ]
    pace = median(paces or [0])
    ticks = next((unit for unit in TICKS_A_SECOND if pace / unit < SLOWEST_SECONDS_A_WORD), 1)
    if ticks == 1:
        return turns
    return [
        turn._replace(
            start=turn.start and turn.start / ticks,
            end=turn.end and turn.end / ticks,
            words=tuple(TimedSpan(w.start / ticks, w.end / ticks, w.text) for w in turn.words),
        )
        for turn in turns
    ]


def _containing_spans(spans: Sequence[Turn], parts: Sequence[Turn]) -> Iterator[int | None]:
    """For each part, the index of the span in which its middle lies."""
    starts = sorted((span.start, n) for n, span in enumerate(spans) if span.start is not None)
    for part in parts:
        middle = ((part.start or 0) + (part.end or part.start or 0)) / 2
        before = bisect_right(starts, (middle, len(spans))) if part.start is not None else 0
        index = starts[before - 1][1] if before else None
        yield index if index is not None and middle <= (spans[index].end or middle) else None


def with_speakers(turns: Sequence[Turn], spans: Sequence[Turn]) -> list[Turn]:
    """Gives each turn the speaker of its span, for files that list speakers apart from words."""
    return [
        turn if index is None else turn._replace(speaker=spans[index].speaker)
        for turn, index in zip(turns, _containing_spans(spans, turns), strict=True)
    ]


def with_words(turns: Sequence[Turn], words: Sequence[Turn]) -> list[Turn]:
    within: list[list[Turn]] = [[] for _ in turns]
    for word, index in zip(words, _containing_spans(turns, words), strict=True):
        if index is not None:
            within[index].append(word)
    return [
        turn._replace(words=timed_spans(its_words))
        for turn, its_words in zip(turns, within, strict=True)
    ]


def letters(turns: Sequence[Turn]) -> int:
    """The number of letters and digits, which is the same however the speech is cut up."""
    return sum(sum(map(str.isalnum, turn.text)) for turn in turns)


def are_words(turns: Sequence[Turn]) -> bool:
    return len(turns) > 2 and sum(" " in turn.text.strip() for turn in turns) < len(turns) / 20


def are_sounds(turns: Sequence[Turn]) -> bool:
    """Whether the turns are phones.

    Phones are a symbol or two of the Latin or phonetic alphabet; Chinese words are as short.
    """
    symbols = [_BESIDE_A_SOUND.sub("", turn.text) for turn in turns if turn.text]
    short = sum(len(symbol) <= 2 and symbol < "\u0400" for symbol in symbols)
    return len(symbols) > 4 and short > 0.9 * len(symbols)


def timed_spans(turns: Sequence[Turn]) -> tuple[TimedSpan, ...]:
    return tuple(
        TimedSpan(turn.start, turn.end, turn.text)
        for turn in turns
        if turn.start is not None and turn.end is not None and turn.start <= turn.end
    )


def times_of(turns: Sequence[Turn], participant: str) -> Times | None:
    participant_turns = [turn for turn in turns if turn.speaker == participant]
    pauses, before = [], 0
    for turn in participant_turns:
        pauses += [Pause(before + pause.after, pause.seconds) for pause in turn.pauses]
        before += len(turn.text.split())
    timed = _timed_turns(turns)
    others = [turn._replace(text="") for turn in timed if turn.speaker != participant]
    times = Times(
        words=tuple(word for turn in timed if turn.speaker == participant for word in turn.words),
        turns=timed_spans([turn for turn in timed if turn.speaker == participant]),
        others=tuple(sorted((*timed_spans(others), *_unaccounted(turns)), key=attrgetter("start"))),
        pauses=tuple(pauses),
    )
    return times if times != Times() else None


def _unaccounted(turns: Sequence[Turn]) -> Iterator[TimedSpan]:
    """The gaps in which something untimed was said, which are no silences."""
    end, has_speech = None, False
    for turn in turns:
        if turn.start is not None and has_speech and end is not None and end < turn.start:
            yield TimedSpan(end, turn.start)
        end, has_speech = (end, True) if turn.start is None else (turn.end, False)


def _timed_turns(turns: Sequence[Turn]) -> list[Turn]:
    """The timed turns, in which lines that share a time are joined, as is a run of timed words."""
    timed = [turn for turn in turns if turn.start is not None]
    if are_words(spoken := [turn for turn in timed if turn.text]) and timed_spans(spoken):
        timed = [turn._replace(words=timed_spans([turn])) for turn in spoken]
        runs = groupby(timed, lambda turn: (turn.speaker, 0.0))
    else:
        runs = groupby(timed, lambda turn: (turn.speaker, turn.start or 0.0))
    joined = [_joined(list(run)) for _, run in runs]
    # Where only starts are given, a turn lasts until the next.
    ends = [turn.start for turn in joined[1:]]
    return [
        turn if turn.end is not None else turn._replace(end=end)
        for turn, end in zip(joined, [*ends, None], strict=False)
    ]


def _joined(run: list[Turn]) -> Turn:
    if len(run) == 1:
        return run[0]
    text = " ".join(turn.text for turn in run if turn.text)
    words = tuple(word for turn in run for word in turn.words)
    return run[0]._replace(text=text, end=run[-1].end, words=words)
