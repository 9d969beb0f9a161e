"""What the user can tell the readers, and what the readers report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self, get_args

from deltaknn_cli.core.batteries import MOST_TASKS
from deltaknn_cli.core.errors import Choice, Doubt, UsageError, some
from deltaknn_cli.core.flags import Flag, as_names, comma_separated, flags_of
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.core.recognition import AudioOptions
from deltaknn_cli.core.task import fold
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.contents import RecognisedTranscript
from deltaknn_cli.readers.dialogue.roles import names_nobody
from deltaknn_cli.readers.questions import KINDS

READING, LABELS, PEOPLE = "Reading", "Labels and facts", "People"
DateOrder = Literal["dmy", "mdy"]
SamePersonSign = Literal["names", "folders", "spellings", "texts"]
"""What may show that transcripts are one person's."""
Answers = Mapping[str, tuple[str, ...]]
"""What the user has settled for a dataset: the values of reading flags, by the flag's name."""


class ConsentFilter(Protocol):
    """A filter that keeps out the documents of those who have withdrawn."""

    def left_out(self, documents: Sequence[Document]) -> set[str]: ...

    def doubts(self, documents: Sequence[Document]) -> Iterable[Doubt]: ...


@dataclass(frozen=True)
class StoredDataset:
    """What the store already holds of the dataset that files are read into."""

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


def _one_gem(typed: list[str]) -> str:
    if len(gems := list(dict.fromkeys(typed))) > 1:
        raise UsageError(
            f"--gem is given {len(gems)} times ({some(gems)}), and names one task.",
            f"To keep them all, give --battery {','.join(gems)}.",
        )
    return gems[0]


def _mapping(typed: list[str]) -> dict[str, str]:
    pairs = {pair: [side.strip() for side in pair.rpartition("=")[::2]] for pair in typed}
    if wrong := [pair for pair, sides in pairs.items() if not all(sides)]:
        raise UsageError(
            f"--map {wrong[0]} is not of the form OLD=NEW.", "For example: --map MCI=P"
        )
    return dict(pairs.values())


@dataclass(frozen=True, kw_only=True)
class ReadingFlags(AudioOptions):
    """How to find the participant's words. `ingest` and `classify` share these."""

    speaker: Annotated[
        Sequence[str],
        Flag(
            "The speaker whose words to keep. Repeatable; ID=NAME is for one transcript.",
            READING,
            "NAME",
        ),
    ] = ()
    examiner: Annotated[
        Sequence[str], Flag("A speaker who is never the participant. Repeatable.", READING, "NAME")
    ] = ()
    keep: Annotated[
        Sequence[str],
        Flag(
            "Keep doubtful lines or files of the kind that a refusal names. Repeatable.",
            READING,
            "KIND",
        ),
    ] = ()
    leave_out: Annotated[
        Sequence[str], Flag("Leave them out instead. Repeatable.", READING, "KIND")
    ] = ()
    gem: Annotated[
        str | None,
        Flag(
            "The task to read, where files hold several.",
            READING,
            "NAME",
            read=_one_gem,
            repeated=True,
        ),
    ] = None
    battery: Annotated[
        Sequence[str],
        Flag(
            "Keep these tasks of each visit, as your folders, names, gems or columns call them.",
            READING,
            "TASK,TASK",
            read=comma_separated,
        ),
    ] = ()
    name_pattern: Annotated[
        str | None,
        Flag(
            "Take the participant, visit, date or label from file names, as with "
            "'{participant}_{visit}_*'.",
            READING,
            "PATTERN",
        ),
    ] = None
    id_column: Annotated[str | None, Flag("A table's column of ids.", READING)] = None
    text_column: Annotated[str | None, Flag("A table's column of texts.", READING)] = None
    participant_column: Annotated[
        str | None, Flag("A table's column of participants.", READING)
    ] = None
    visit_column: Annotated[str | None, Flag("A table's column of visits.", READING)] = None
    date_order: Annotated[
        DateOrder | None, Flag("Whether 01/02/2024 has the day or the month first.", READING)
    ] = None


@dataclass(frozen=True, kw_only=True)
class CohortFlags(ReadingFlags):
    """Who the speakers are, and their labels and facts."""

    label: Annotated[str | None, Flag("The label of every text read.", LABELS)] = None
    mapping: Annotated[
        Mapping[str, str],
        Flag(
            "Read a label as another. Repeatable.",
            LABELS,
            "OLD=NEW",
            name="--map",
            read=_mapping,
            repeated=True,
        ),
    ] = field(default_factory=dict)
    label_column: Annotated[str | None, Flag("A table's column of labels.", LABELS)] = None
    facts: Annotated[
        Sequence[str], Flag("Also keep this column. Repeatable.", LABELS, "COLUMN", name="--fact")
    ] = ()
    same_person: Annotated[
        Sequence[str],
        Flag(
            "Transcripts with alike names, folders, spellings or texts are one person's.",
            PEOPLE,
            "SIGN",
        ),
    ] = ()
    different_people: Annotated[
        Sequence[str], Flag("They are different people's.", PEOPLE, "SIGN")
    ] = ()
    withdrawn: Annotated[
        Sequence[str],
        Flag("This participant is the one who was forgotten under a like code.", PEOPLE, "CODE"),
    ] = ()
    namesake: Annotated[
        Sequence[str], Flag("This participant is someone else.", PEOPLE, "CODE")
    ] = ()


@dataclass(frozen=True, kw_only=True)
class ReadOptions(CohortFlags):
    """The user's flags, and all else that bears on how files are read."""

    labels_file: Path | None = None
    with_labels: bool = True
    """`classify` reads no labels, so none can make it refuse a file."""
    may_be_a_battery: bool = False
    """Files with several tasks, none of them the dataset's, are read as a battery."""
    correcting: bool = False
    """`--label` and tables overrule what a file or its folder says."""
    known: StoredDataset = field(default_factory=StoredDataset)
    admission: ConsentFilter | None = None
    transcribed: Mapping[Path, RecognisedTranscript] = field(default_factory=dict)
    """The transcript to read in the place of each recording."""

    def __post_init__(self) -> None:
        for flagged, _ in flags_of(self):
            if get_args(flagged.type)[0] == Sequence[str]:
                object.__setattr__(self, flagged.name, as_names(getattr(self, flagged.name)))
        if unknown := [kind for kind in (*self.keep, *self.leave_out) if kind not in KINDS]:
            raise UsageError(
                f"--keep and --leave-out know no kind {unknown[0]!r}.",
                f"Give the one that a refusal named: {', '.join(KINDS)}.",
            )
        if self.battery and self.gem:
            raise UsageError("--battery and --gem both choose the tasks.", "Leave out --gem.")
        if (
            len(set(map(fold, self.battery))) < len(self.battery)
            or len(self.battery) > MOST_TASKS
            or any("/" in name for name in self.battery)
        ):
            raise UsageError(f"--battery takes up to {MOST_TASKS} different names, without a /.")
        if both := set(self.keep) & set(self.leave_out):
            raise UsageError(f"--keep and --leave-out both name {min(both)}.", "Give one of them.")
        signs = (*set(self.same_person), *set(self.different_people))
        if wrong := [
            sign for sign in signs if sign not in get_args(SamePersonSign) or signs.count(sign) > 1
        ]:
            raise UsageError(
                f"--same-person and --different-people cannot take {wrong[0]!r}.",
                f"Give each of {', '.join(get_args(SamePersonSign))} to at most one of them.",
            )

    def answered(self, choice: Choice) -> Self:
        """These options as if the choice's flag had been given too."""
        name = "mapping" if choice.flag == "map" else choice.flag.replace("-", "_")
        value: Any = True if choice.value is None else choice.value
        if isinstance(before := getattr(self, name), Mapping):
            old, _, new = value.rpartition("=")
            value = {**before, old: new}
        elif isinstance(before, tuple | list):
            value = (*before, value)
        return replace(self, **{name: value})

    def with_known_answers(self) -> Self:
        """These options with the dataset's earlier answers for the flags that were not given."""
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
            affirmed, denied = (getattr(self, name.replace("-", "_")) for name in (flag, opposite))
            earlier = (sign for sign in known.get(flag, ()) if sign not in denied)
            settled[flag.replace("-", "_")] = dict.fromkeys((*earlier, *affirmed))
        for flag in ("gem", "date-order"):
            if getattr(self, name := flag.replace("-", "_")) is None and known.get(flag):
                settled[name] = known[flag][0]
        settled |= {"gem": None} if self.battery else {}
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
class SkippedInput:
    """A file, sheet or row that was not read, and why."""

    path: str
    reason: str


@dataclass(frozen=True)
class Assumption:
    """A choice made for the user, such as the speaker, and the documents it was made for."""

    subject: str
    choice: str
    ids: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"{self.subject[:1].upper()}{self.subject[1:]}: {self.choice} ({some(self.ids, 3)})"


@dataclass(frozen=True)
class ReadResult:
    """The documents that were read, with what was skipped, assumed or warned of."""

    documents: tuple[Document, ...]
    skipped: tuple[SkippedInput, ...] = ()
    guesses: tuple[Assumption, ...] = ()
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
    transcribed: Mapping[Path, RecognisedTranscript] = field(default_factory=dict)
    """What was heard in each recording, so that a second reading need not listen again."""
    battery: tuple[str, ...] = ()
    """The tasks that were looked for, if the files were read as a battery."""
    other_tasks: tuple[str, ...] = ()
    """Those that the files also hold."""
