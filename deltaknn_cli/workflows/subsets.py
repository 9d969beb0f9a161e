"""Choosing whom a study is about: some groups, some values of a fact, or matched people."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, listed, some
from deltaknn_cli.core.flags import Flag, as_names, comma_separated
from deltaknn_cli.core.task import Task, fold
from deltaknn_cli.core.transcripts import (
    Document,
    Transcript,
    as_written,
    one_for_each_person,
    spelt_among,
)
from deltaknn_cli.methods.matching import Balance, balance_of, matched

COHORT = "Whom to study"
CONDITION = re.compile(r"\s*(.+?)\s*(<=|>=|!=|==?|<|>)\s*(.+?)\s*")
ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SEXES = {"f": "female", "m": "male"}


@dataclass(frozen=True, kw_only=True)
class SubsetFlags:
    """The flags that choose a part of a dataset."""

    groups: Annotated[
        Sequence[str], Flag("Only these labels or diagnoses.", COHORT, "A,B", read=comma_separated)
    ] = ()
    where: Annotated[
        Sequence[str],
        Flag(
            "Only texts with this fact, as in site=A or 'age>=60'. Repeatable.",
            COHORT,
            "FACT=VALUE",
        ),
    ] = ()
    match: Annotated[
        Sequence[str],
        Flag("Only people who pair up on these facts.", COHORT, "FACT,FACT", read=comma_separated),
    ] = ()

    @property
    def as_typed(self) -> tuple[str, ...]:
        given = [("--groups", ",".join(self.groups))]
        given += [("--where", condition) for condition in as_names(self.where)]
        given += [("--match", ",".join(self.match))]
        return tuple(word for flag in given if flag[1] for word in flag)


@dataclass(frozen=True)
class Subset:
    """The documents that were chosen, with the task that has only their labels."""

    documents: list[Document]
    task: Task
    left_out: dict[str, list[str]] = field(default_factory=dict)
    """The ids, by the reason."""
    balance: dict[str, Balance] = field(default_factory=dict)
    matched_on: tuple[str, ...] = ()


def subset_of(documents: Sequence[Document], task: Task, flags: SubsetFlags) -> Subset:
    kept, left_out = list(documents), dict[str, list[str]]()
    if not flags.as_typed:
        return Subset(kept, task)

    def keep(wanted: Callable[[Document], bool], reason: str) -> None:
        if ids := [document.transcript.id for document in kept if not wanted(document)]:
            left_out[reason] = ids
        kept[:] = filter(wanted, kept)

    if flags.groups:
        chosen = {
            d.transcript.id: d.label for name in flags.groups for d in _group(name, kept, task)
        }
        task = _narrowed(task, set(chosen.values()), flags.groups)
        keep(lambda document: document.transcript.id in chosen, "of another group")
    for condition in as_names(flags.where):
        keep(_condition(condition, documents), f"not {condition}")
    facts = tuple(dict.fromkeys(fact_named(fact, documents, "--match") for fact in flags.match))
    before = _people(kept, task, left_out)
    if facts:
        keep(lambda d: d.transcript.metadata.keys() >= set(facts), f"no {' or '.join(facts)} known")
        paired = matched(_people(kept, task, left_out), facts)
        keep(lambda d: paired.get(d.transcript.participant, "") == d.label, "no match")
    balance = balance_of(before, _people(kept, task, left_out), facts)
    return Subset(kept, task, left_out, balance, facts)


def fact_named(typed: str, documents: Sequence[Document], flag: str) -> str:
    facts = {name for document in documents for name in document.transcript.metadata}
    if (fact := spelt_among(facts, typed)) not in facts:
        raise DeltaKnnError(
            f"No text has the fact {typed!r}, which {flag} names. They have: "
            f"{some(sorted(facts), 12) or 'none'}.",
            "Ingest a table that has it, naming the column with --fact.",
        )
    return fact


def _group(name: str, documents: Sequence[Document], task: Task) -> list[Document]:
    """A label's texts, or those of one diagnosis among several that share a label."""
    labelled = [document for document in documents if document.label]
    diagnosed = [document for document in labelled if fold(document.diagnosis or "") == fold(name)]
    if name in task.labels or not diagnosed:
        diagnosed = [document for document in labelled if document.label == task.label_spelt(name)]
    if not diagnosed:
        known = sorted({*task.labels, *filter(None, (d.diagnosis for d in labelled))})
        raise DeltaKnnError(f"No text is in the group {name!r}.", f"Choose from {some(known, 12)}.")
    return diagnosed


def _narrowed(task: Task, labels: set[str | None], typed: Sequence[str]) -> Task:
    kept = {name: label for name, label in task.labels.items() if name in labels}
    if len(kept) < 2:
        raise UsageError(
            f"--groups {','.join(typed)} leaves only the label {listed(kept)}.",
            "Name two groups with different labels. `ingest --from-dataset` labels texts anew.",
        )
    positive = (
        task.positive if task.positive in kept else [n for n in kept if n != task.control][-1]
    )
    return task.with_labels(kept, positive)


def _condition(typed: str, documents: Sequence[Document]) -> Callable[[Document], bool]:
    wrong = UsageError(f"--where {typed} is not a condition.", "Write it like site=A or 'age>=60'.")
    if not (match := CONDITION.fullmatch(typed)):
        raise wrong
    fact, sign, wanted = fact_named(match[1], documents, "--where"), match[2], match[3]
    values = [SEXES.get(v.lower(), v) if fact == "sex" else v for v in comma_separated(wanted)]
    spellings = set(map(_comparable, (wanted, *values)))

    def holds(document: Document) -> bool:
        if fact not in document.transcript.metadata:
            return False
        value, bound = (
            _comparable(as_written(document.transcript.metadata[fact])),
            _comparable(wanted),
        )
        if sign not in ORDERINGS:
            return (value in spellings) != (sign == "!=")
        return type(value) is type(bound) and ORDERINGS[sign](value, bound)

    return holds


def _comparable(written: str) -> str | float:
    try:
        return float(written)
    except ValueError:
        return written.casefold()


def people_by_label(documents: Sequence[Document]) -> Iterator[tuple[str, list[Document]]]:
    """Each person's first label, with those of their texts that have it."""
    labelled = {document.transcript: document for document in documents if document.label}
    by_person = defaultdict(list)
    for transcript, document in labelled.items():
        by_person[transcript.participant, document.label].append(document)
    for first in one_for_each_person(labelled):
        label = str(labelled[first].label)
        yield label, by_person[first.participant, label]


def _people(
    documents: Sequence[Document], task: Task, left_out: Mapping[str, list[str]]
) -> dict[str, list[Transcript]]:
    """A text for each person, by label, with the controls first. No label may be empty."""
    people: dict[str, list[Transcript]] = {label: [] for label in (task.control, *task.labels)}
    for label, theirs in people_by_label(documents):
        people[label] += one_for_each_person(document.transcript for document in theirs)
    if empty := [label for label, texts in people.items() if not texts]:
        counts = listed(f"{len(ids)} ({reason})" for reason, ids in left_out.items())
        raise DeltaKnnError(
            f"Nobody labelled {' or '.join(empty)} is left. Left out: {counts or 'nobody'}.",
            "Loosen --where or --match, or name the other labels with --groups.",
        )
    return people
