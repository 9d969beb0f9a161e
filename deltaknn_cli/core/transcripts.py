"""Transcripts, labelled examples and stored documents."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from deltaknn_cli.core.hashing import digest, text_digest
from deltaknn_cli.core.times import Times

Metadata = Mapping[str, str | float]
"""Known keys: `age`, `education`, `mmse`, `moca` (numbers), `sex` (female or male), `visit`,
and `date` (as 2024-03-31, unless it could not be read). `ingest --fact` adds others."""
TASK = "task"
"""The key of a text's task, in a battery."""


def spelt_among(facts: Collection[str], typed: str) -> str:
    """The fact that a name means, whatever its case."""
    alike = sorted(name for name in facts if name.casefold() == typed.casefold())
    return typed if typed in alike or not alike else alike[0]


def as_written(fact: str | float) -> str:
    return fact if isinstance(fact, str) else str(fact).removesuffix(".0")


DisfluencyKind = Literal["filler", "fragment", "repetition", "revision"]


class Disfluency(NamedTuple):
    """The words from `first` up to `stop`, which a fluent speaker would have left out."""

    kind: DisfluencyKind
    first: int
    stop: int


@dataclass(frozen=True)
class Transcript:
    """One text and its speaker. It has no label, so a method cannot see the answer by accident."""

    id: str
    text: str
    participant: str
    metadata: Metadata = field(default_factory=dict, hash=False)
    times: Times | None = field(default=None, hash=False)
    marks: tuple[Disfluency, ...] = field(default=(), hash=False)
    """What the transcriber marked, by its place among the text's space-separated words."""
    parts: tuple["Transcript", ...] = field(default=(), hash=False)
    """Where this stands for a whole visit of a battery: its texts, one for each task."""

    @property
    def texts(self) -> tuple["Transcript", ...]:
        return self.parts or (self,)

    @property
    def by_task(self) -> dict[str, "Transcript"]:
        return {str(text.metadata.get(TASK, "")): text for text in self.texts}

    @cached_property
    def digest(self) -> str:
        return text_digest(self.text)

    @cached_property
    def digests(self) -> frozenset[str]:
        """Those of its `texts`."""
        return frozenset(text.digest for text in self.texts)

    @property
    def has_demographics(self) -> bool:
        return bool(self.metadata.keys() & {"age", "sex", "education"})

    @property
    def seed(self) -> int:
        return int(self.digest[:7], 16)


@dataclass(frozen=True)
class Example:
    """A transcript with its label, for a method to learn from."""

    transcript: Transcript
    label: str
    value: float | None = None
    """Where a number is to be learnt. The label is then empty."""

    @property
    def key(self) -> tuple[str, str]:
        """All that a model sees of an example."""
        return self.transcript.digest, self.label


@dataclass(frozen=True)
class Document:
    """A transcript as it was read or stored, which may lack a label."""

    transcript: Transcript
    label: str | None
    source: str
    """A file and, for a table, the place in it."""
    diagnosis: str | None = None
    """As it was written, before any `--map`."""
    file: str = ""
    """Absolute, unless it was stored in the first format."""
    given_participant: str | None = None
    """As a table, a pattern or a corpus gave it. Otherwise names, folders and texts decide."""

    @property
    def person(self) -> str:
        """Whose it is. Two who share a text are tested together, but stay two people."""
        return self.given_participant or self.transcript.participant

    @property
    def is_a_file(self) -> bool:
        """Whether it is a whole file, and not a row of a table."""
        return self.source.endswith(os.path.basename(self.file))  # noqa: PTH119


CORRECTION = "correction"
"""The field of a change after which a diagnosis no longer follows the document's file."""


@dataclass(frozen=True)
class Change:
    """A line in the log of what was overwritten. It never holds a transcript's words."""

    changed: str
    document: str
    participant: str
    field: str
    old: str | None
    new: str | None


Context = tuple[Example, ...]
"""The demonstrations before a target: none for zero-shot, one for a row of the matrix."""


def context_digest(context: Context) -> str:
    return digest(*(example.key for example in context))


def in_content_order(examples: Iterable[Example]) -> list[Example]:
    """The examples, sorted by their texts' hashes.

    Ids and file order often encode the label, so no result may depend on them.
    """
    return sorted(examples, key=lambda example: example.key)


def labelled(documents: Iterable[Document]) -> list[Example]:
    return in_content_order(
        Example(document.transcript, document.label)
        for document in documents
        if document.label is not None
    )


def with_numbers(documents: Iterable[Document], fact: str) -> list[Example]:
    """The documents that have this fact as a number, which is taken out of their transcripts."""
    examples = []
    for transcript in (document.transcript for document in documents):
        others = dict(transcript.metadata)
        if isinstance(value := others.pop(fact, None), int | float):
            examples.append(Example(replace(transcript, metadata=others), "", float(value)))
    return in_content_order(examples)


def transcripts_of(examples: Iterable[Example]) -> list[Transcript]:
    return [example.transcript for example in examples]


def each_text(examples: Iterable[Example], task: str | None = None) -> list[Example]:
    """The examples, with each visit of a battery as its texts: all, or those of one task."""
    return in_content_order(
        replace(example, transcript=text) if example.transcript.parts else example
        for example in examples
        for name, text in example.transcript.by_task.items()
        if task in (None, name)
    )


def unrelated(examples: Iterable[Example], targets: Iterable[Transcript]) -> list[Example]:
    """The examples that share neither a text nor a participant with any target."""
    targets = list(targets)
    texts = {digest for target in targets for digest in target.digests}
    participants = {target.participant for target in targets}
    return [
        example
        for example in examples
        if example.transcript.participant not in participants
        and texts.isdisjoint(example.transcript.digests)
    ]


def one_for_each_person(transcripts: Iterable[Transcript]) -> list[Transcript]:
    """Each participant's earliest, as far as dates, ages and the visits' numbers tell."""

    def when(transcript: Transcript) -> tuple[object, ...]:
        date, age, visit = (
            as_written(transcript.metadata.get(n, "")) for n in ("date", "age", "visit")
        )
        numbers = [float(n) for n in re.findall(r"\d+(?:\.\d+)?", f"{age} {visit}")]
        return date, numbers, visit, transcript.digest

    earliest: dict[str, Transcript] = {}
    for transcript in sorted(transcripts, key=when):
        earliest.setdefault(transcript.participant, transcript)
    return sorted(earliest.values(), key=lambda transcript: transcript.digest)
