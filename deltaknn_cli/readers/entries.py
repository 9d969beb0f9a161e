"""A document in the making: what one file or one row says about it."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path


class Origin(Enum):
    FOLDER = auto()
    OPTION = auto()
    FILE = auto()
    LABELS_FILE = auto()


@dataclass(frozen=True)
class Claim:
    """A label as some source spells it."""

    value: str
    where: str
    origin: Origin = Origin.FILE


@dataclass
class Entry:
    id: str
    path: Path
    row: str = ""
    """Where in a table the entry is; empty when it is the whole file."""
    text: str = ""
    participant: str = ""
    has_speakers: bool = False
    claims: list[Claim] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    guesses: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        return f"{self.path}, {self.row}" if self.row else str(self.path)
