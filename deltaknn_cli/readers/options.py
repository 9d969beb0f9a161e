"""What the user can tell the readers, and what the readers report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from deltaknn_cli.core.errors import some
from deltaknn_cli.core.transcripts import Document


@dataclass(frozen=True)
class ReadOptions:
    label: str | None = None
    labels_file: Path | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    speaker: str | None = None
    gem: str | None = None
    id_column: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    participant_column: str | None = None
    with_labels: bool = True
    """`classify` reads no labels, so none can make it refuse a file."""


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class Guess:
    """A choice made for the user, such as the speaker, and the documents it was made for."""

    subject: str
    choice: str
    ids: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"{self.subject.capitalize()}: {self.choice} ({some(self.ids, 3)})"


@dataclass(frozen=True)
class Reading:
    documents: tuple[Document, ...]
    skipped: tuple[Skipped, ...] = ()
    guesses: tuple[Guess, ...] = ()
    warnings: tuple[str, ...] = ()
    other_labels: frozenset[str] = frozenset()
    """The ids whose source gives neither label, as with MCI, rather than saying nothing."""
