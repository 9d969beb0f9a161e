"""When things were said, for a transcript whose file or recording tells."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TimedSpan:
    """A word or a turn, in seconds from the start of the recording."""

    start: float
    end: float
    text: str = ""


@dataclass(frozen=True)
class Pause:
    """A silence in the participant's speech."""

    after: int
    """How many of the transcript's space-separated words come before it."""
    seconds: float


@dataclass(frozen=True)
class Times:
    """The times of a transcript's words, turns and pauses, as far as its source has them."""

    words: tuple[TimedSpan, ...] = ()
    turns: tuple[TimedSpan, ...] = ()
    """The participant's, with their words as the transcript has them."""
    others: tuple[TimedSpan, ...] = ()
    """The other speakers' turns, without their words."""
    pauses: tuple[Pause, ...] = ()
    """Those that the source marks as such."""
