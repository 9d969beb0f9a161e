"""What a file holds, before anything is decided about speakers, columns or labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Turn:
    text: str
    speaker: str = ""
    """Empty where the format has no field for it; the text may still start with a name."""
    gems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recording:
    turns: Sequence[Turn]
    transcribed: bool = True
    """False for bare text, which may be writing rather than speech."""
    headers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Per speaker: `role`, `name`, `corpus`, `group`, `age`, `sex` and `education`."""
    guesses: Mapping[str, str] = field(default_factory=dict)
    among_chat: bool = False
    """Its neighbours in a table have CHAT codes, so a fluent one is in that notation too."""


@dataclass(frozen=True)
class Sheet:
    rows: Sequence[Sequence[str]]
    name: str = ""
    is_delimited: bool = False
    """Then a short row is a line that broke, not a row with empty cells at its end."""


Contents = Recording | list[Sheet]


def bare_text(text: str) -> Recording:
    return Recording([Turn(line) for line in text.splitlines() if line], transcribed=False)
