"""What the user can tell the readers, and what the readers report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path
from typing import Any, Literal, Protocol, Self, get_args

from deltaknn_cli.core.errors import Choice, Doubt, UsageError, some
from deltaknn_cli.core.hearing import AudioOptions
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.dialogue.roles import names_nobody
from deltaknn_cli.readers.questions import KINDS

DateOrder = Literal["dmy", "mdy"]
Sign = Literal["names", "folders", "spellings", "texts"]
"""What may show that transcripts are one person's."""
Answers = Mapping[str, tuple[str, ...]]
"""What the user has settled for a dataset: the values of reading flags, by the flag's name."""


class Admits(Protocol):
    """Keeps out those who have withdrawn."""

    def left_out(self, documents: Sequence[Document]) -> set[str]: ...

    def doubts(self, documents: Sequence[Document]) -> Iterable[Doubt]: ...


@dataclass(frozen=True)
class Known:
    """What a dataset holds already."""

    documents: Mapping[str, Document] = field(default_factory=dict)
    corrected: frozenset[str] = frozenset()
    """The ids whose diagnosis was corrected, and no longer follows their files."""
    layouts: Sequence[TableLayout] = ()
    name_pattern: str = ""
    mapping: Mapping[str, str | None] = field(default_factory=dict)
    """The label that an earlier `--map` gave each diagnosis."""
    answers: Answers = field(default_factory=dict)
    overwritten: frozenset[tuple[str, str, str]] = frozenset()
    """The id, the fact and the value of each that was replaced."""


@dataclass(frozen=True)
class ReadOptions(AudioOptions):
    label: str | None = None
    labels_file: Path | None = None
    mapping: Mapping[str, str] = field(default_factory=dict)
    speaker: Sequence[str] = ()
    examiner: Sequence[str] = ()
    keep: Sequence[str] = ()
    leave_out: Sequence[str] = ()
    same_person: Sequence[str] = ()
    different_people: Sequence[str] = ()
    withdrawn: Sequence[str] = ()
    namesake: Sequence[str] = ()
    gem: str | None = None
    name_pattern: str | None = None
    id_column: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    participant_column: str | None = None
    visit_column: str | None = None
    date_order: DateOrder | None = None
    facts: Sequence[str] = ()
    with_labels: bool = True
    """`classify` reads no labels, so none can make it refuse a file."""
    correcting: bool = False
    """`--label` and tables overrule what a file or its folder says."""
    known: Known = field(default_factory=Known)
    admission: Admits | None = None
    transcribed: Mapping[Path, str] = field(default_factory=dict)
    """The CHAT to read in the place of each recording."""

    def __post_init__(self) -> None:
        for name in (
            "speaker",
            "examiner",
            "keep",
            "leave_out",
            "same_person",
            "different_people",
            "withdrawn",
            "namesake",
        ):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
        if unknown := [kind for kind in (*self.keep, *self.leave_out) if kind not in KINDS]:
            raise UsageError(
                f"--keep and --leave-out know no kind {unknown[0]!r}.",
                f"Give the one that a refusal named: {', '.join(KINDS)}.",
            )
        if both := set(self.keep) & set(self.leave_out):
            raise UsageError(f"--keep and --leave-out both name {min(both)}.", "Give one of them.")
        signs = (*set(self.same_person), *set(self.different_people))
        if wrong := [sign for sign in signs if sign not in get_args(Sign) or signs.count(sign) > 1]:
            raise UsageError(
                f"--same-person and --different-people cannot take {wrong[0]!r}.",
                f"Give each of {', '.join(get_args(Sign))} to at most one of them.",
            )

    def answered(self, choice: Choice) -> Self:
        """As if the choice's flag had been given too."""
        name = "mapping" if choice.flag == "map" else choice.flag.replace("-", "_")
        value: Any = True if choice.value is None else choice.value
        if isinstance(before := getattr(self, name), Mapping):
            old, _, new = value.rpartition("=")
            value = {**before, old: new}
        elif isinstance(before, tuple | list):
            value = (*before, value)
        return replace(self, **{name: value})

    def with_known_answers(self) -> Self:
        """The dataset's answers, in the place of the flags that were not given."""
        known = self.known.answers
        kept = (kind for kind in known.get("keep", ()) if kind not in self.leave_out)
        left_out = (kind for kind in known.get("leave-out", ()) if kind not in self.keep)
        examiners = (name for name in known.get("examiner", ()) if name not in self.speaker)
        settled: dict[str, Any] = {
            "keep": dict.fromkeys((*kept, *self.keep)),
            "leave_out": dict.fromkeys((*left_out, *self.leave_out)),
            "examiner": dict.fromkeys((*examiners, *self.examiner)),
        }
        for flag, opposite in permutations(("same-person", "different-people")):
            given, denied = (getattr(self, name.replace("-", "_")) for name in (flag, opposite))
            earlier = (sign for sign in known.get(flag, ()) if sign not in denied)
            settled[flag.replace("-", "_")] = dict.fromkeys((*earlier, *given))
        for flag in ("gem", "date-order"):
            if getattr(self, name := flag.replace("-", "_")) is None and known.get(flag):
                settled[name] = known[flag][0]
        return replace(self, **settled)

    @property
    def answers(self) -> Answers:
        """What the dataset is to remember. It holds no participant's own name or code."""
        answers = dict(self.known.answers) | {
            "gem": () if self.gem is None else (self.gem,),
            "date-order": (self.date_order,) if self.date_order else (),
            "keep": tuple(self.keep),
            "leave-out": tuple(self.leave_out),
            "examiner": tuple(self.examiner),
            "same-person": tuple(self.same_person),
            "different-people": tuple(self.different_people),
        }
        if self.speaker:
            answers["speaker"] = tuple(filter(names_nobody, self.speaker))
        return {flag: values for flag, values in answers.items() if values}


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
        return f"{self.subject[:1].upper()}{self.subject[1:]}: {self.choice} ({some(self.ids, 3)})"


@dataclass(frozen=True)
class Reading:
    documents: tuple[Document, ...]
    skipped: tuple[Skipped, ...] = ()
    guesses: tuple[Guess, ...] = ()
    warnings: tuple[str, ...] = ()
    layouts: tuple[TableLayout, ...] = ()
    corrections: Mapping[str, str] = field(default_factory=dict)
    """By id, the diagnosis that was overruled."""
    answers: Answers = field(default_factory=dict)
    """The dataset's earlier answers, with those that were given now."""
    overruled_facts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By id, the facts of a file that a named table overruled."""
    regrouped: tuple[Document, ...] = ()
    """Stored documents that were not read, and turned out to have another participant."""
    transcribed: Mapping[Path, str] = field(default_factory=dict)
    """The CHAT that was made of each recording, so that a second reading need not listen again."""
