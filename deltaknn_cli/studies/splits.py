"""Which texts train and which are held out. No participant is ever on both sides."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.transcripts import (
    Example,
    in_content_order,
    labelled,
    transcripts_of,
    unrelated,
    with_numbers,
)
from deltaknn_cli.methods.folds import SEED, Fold, groups, stratified_folds
from deltaknn_cli.readers.people.near_copies import near_copies
from deltaknn_cli.studies.evaluation.design import EvaluationDesign
from deltaknn_cli.workflows.dataset import OpenDataset

DEFAULT_FOLDS = 10
MOST_VALUES_HELD_OUT = 100
INGEST_A_FACT = "Ingest a table that has it, naming the column with --fact."


@dataclass(frozen=True)
class Split:
    """The folds of an evaluation, and how they were made."""

    description: str
    folds: list[Fold]
    warnings: list[str] = field(default_factory=list)
    seed: int | None = None
    """The seed that drew the folds, if they are random."""
    fact: str | None = None
    """The fact whose values are the folds."""
    left_out: int = 0
    """Texts that lack the label or fact that is needed."""

    @cached_property
    def fold_of(self) -> dict[Example, int]:
        """The fold, from 1, in which each text is held out."""
        return {example: n for n, fold in enumerate(self.folds, 1) for example in fold.held_out}

    @cached_property
    def targets(self) -> list[Example]:
        return in_content_order(self.fold_of)

    @cached_property
    def only_training(self) -> list[Example]:
        trained = (example for fold in self.folds for example in fold.training)
        return in_content_order(
            dict.fromkeys(example for example in trained if example not in self.fold_of)
        )

    def without(self, texts: int, lacking: str, kind: str = "Texts") -> Self:
        note = f"{kind} left out for want of {lacking}: {texts}."
        return replace(self, warnings=[*self.warnings, note], left_out=self.left_out + texts)

    def redrawn(self, seed: int) -> Self:
        return replace(self, folds=_drawn(self.targets, len(self.folds), seed), seed=seed)

    def relabelled(self, new: Mapping[Example, Example]) -> Self:
        """The split that this design would have made of the same texts with other labels."""
        if self.seed is None:
            folds = [
                Fold(*([new[example] for example in side] for side in fold)) for fold in self.folds
            ]
        else:
            folds = stratified_folds(in_content_order(new.values()), len(self.folds), self.seed)
        return replace(self, folds=folds)


def make_split(
    dataset: OpenDataset, design: EvaluationDesign, untested: Collection[str] = ()
) -> Split:
    """The split that the design asks for. The participants in `untested` are never held out."""
    target = design.settings.target
    everyone = with_target(dataset, target) if target else dataset.examples
    if design.test:
        split = _test_split(dataset, everyone, design.test, target, untested)
    elif design.hold_out:
        split = _by_fact(_without_people(everyone, untested), design.hold_out)
    else:
        split = cross_validation(_without_people(everyone, untested), design.folds, design.seed)
    if target and (lacking := len(dataset.visits) - len(everyone)):
        split = split.without(lacking, target)
    return _without_near_copies(split)


def untrained(dataset: OpenDataset, untested: Collection[str]) -> Split:
    """A split with no training texts, for a screener alone, which learns nothing here."""
    everyone = to_test_on(dataset, None)
    description = f"tested on the dataset {dataset.name!r}"
    split = Split(description, [Fold([], _without_people(everyone, untested))])
    lacking = len(dataset.visits) - len(everyone)
    return split.without(lacking, "a label") if lacking else split


def _without_people(examples: Sequence[Example], people: Collection[str]) -> list[Example]:
    return [example for example in examples if example.transcript.participant not in people]


def with_target(dataset: OpenDataset, target: str) -> list[Example]:
    if not (examples := with_numbers(dataset.visits, target)):
        facts = (document.transcript.metadata.items() for document in dataset.documents)
        known = sorted(
            {name for items in facts for name, value in items if not isinstance(value, str)}
        )
        raise DeltaKnnError(
            f"No text of the dataset {dataset.name!r} has {target!r} as a number. "
            f"Its numbers are: {some(known, 12) or 'none'}.",
            INGEST_A_FACT,
        )
    return examples


def cross_validation(examples: Sequence[Example], asked: int | None, seed: int = SEED) -> Split:
    participants = len(set(groups(examples)))
    if (asked or 2) > participants:
        raise DeltaKnnError(
            f"{asked or 2} folds need as many participants, and there are {participants}.",
            "Lower --folds, or ingest more participants.",
        )
    folds = _drawn(examples, asked or DEFAULT_FOLDS, seed)
    warnings = []
    if len(folds) < (asked or DEFAULT_FOLDS):
        warnings.append(f"There are too few participants to stratify more than {len(folds)} folds.")
    description = f"{len(folds)}-fold cross-validation, grouped by participant"
    return Split(description, folds, warnings, seed)


def _drawn(examples: Sequence[Example], count: int, seed: int) -> list[Fold]:
    folds = stratified_folds(examples, count, seed)
    if not folds or any(map(_cannot_learn, folds)):
        raise DeltaKnnError(
            "Cross-validation needs at least two participants of each label.", "Ingest more."
        )
    return folds


def _cannot_learn(fold: Fold) -> bool:
    return not fold.training or fold.lacks_a_label


def value_of(example: Example, fact: str) -> str:
    value = example.transcript.metadata[fact]
    return value if isinstance(value, str) else f"{value:.15g}"


def _by_fact(everyone: Sequence[Example], fact: str) -> Split:
    if not (examples := [example for example in everyone if fact in example.transcript.metadata]):
        known = sorted({name for example in everyone for name in example.transcript.metadata})
        raise DeltaKnnError(
            f"No text has the fact {fact!r} to hold out. They have: {some(known, 12) or 'none'}.",
            INGEST_A_FACT,
        )
    values = sorted({value_of(example, fact) for example in examples})
    if not 2 <= len(values) <= MOST_VALUES_HELD_OUT:
        raise DeltaKnnError(
            f"--hold-out takes a fact with 2 to {MOST_VALUES_HELD_OUT} values, and {fact} has "
            f"{len(values)}: {some(values)}.",
            "Name a fact such as site, or leave it out to cross-validate.",
        )
    folds, shared = [], set()
    for value in values:
        held_out = [example for example in examples if value_of(example, fact) == value]
        others = [example for example in examples if value_of(example, fact) != value]
        folds.append(fold := Fold(_apart_from(held_out, others), held_out))
        shared |= {example.transcript.participant for example in set(others) - set(fold.training)}
        if _cannot_learn(fold):
            absent = {example.label for example in held_out} - {
                example.label for example in fold.training
            }
            raise DeltaKnnError(
                f"Without the people of {fact} {value}, no text is left to learn "
                f"{' or '.join(sorted(absent)) or 'the number'} from.",
                f"Each label needs different people at two values of {fact} or more.",
            )
    warnings = [
        f"These people have texts at several values of {fact}, and never train a fold that tests "
        f"them: {some(sorted(shared))}."
    ] * bool(shared)
    description = f"each of {len(values)} values of {fact} held out in turn"
    split = Split(description, folds, warnings, fact=fact)
    return split.without(lacking, fact) if (lacking := len(everyone) - len(examples)) else split


def _test_set(dataset: OpenDataset, test: str) -> OpenDataset:
    other = replace(dataset, name=test)
    if test == dataset.name:
        raise UsageError(f"--test {test} is the training set.", "Leave it out to cross-validate.")
    if (other.task.name, other.task.order, bool(other.task.battery)) != (
        dataset.task.name,
        dataset.task.order,
        bool(dataset.task.battery),
    ):
        raise DeltaKnnError(
            f"The dataset {test!r} has the task {other.task.name}, and {dataset.name!r} has "
            f"another, {dataset.task.name}.",
            "Ingest both with the same --task and --battery.",
        )
    return other


def to_test_on(dataset: OpenDataset, target: str | None) -> list[Example]:
    if target:
        return with_target(dataset, target)
    if not (examples := labelled(dataset.visits)):
        raise DeltaKnnError(
            f"The test set {dataset.name!r} has no labels, so nothing can be scored.",
            "Ingest it again with --labels, or use `deltaknn classify` for predictions alone.",
        )
    return examples


def _test_split(
    dataset: OpenDataset,
    training: list[Example],
    test: str,
    target: str | None,
    untested: Collection[str],
) -> Split:
    other = _test_set(dataset, test)
    held_out = _without_people(everyone := to_test_on(other, target), untested)
    kept = _apart_from(held_out, training)
    warnings = []
    if overlap := sorted(example.transcript.id for example in set(training) - set(kept)):
        warnings.append(
            f"Left out of training, because the test set repeats their text or has their "
            f"participant: {some(overlap)}."
        )
    if {example.label for example in kept} != {example.label for example in training}:
        raise DeltaKnnError(
            f"The test set {test!r} repeats the texts or participants of the training set, which "
            "leaves too little to train on.",
            "If different people share ids, rename one set's files or give --participant-column.",
        )
    split = Split(f"tested on the dataset {test!r}", [Fold(kept, held_out)], warnings)
    lacking = len(other.visits) - len(everyone)
    return split.without(lacking, target or "a label", "Test texts") if lacking else split


def _apart_from(held_out: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    """Those of `others` who share no participant or text with the held-out ones."""
    group = groups([*others, *held_out]).tolist()
    tested = set(group[len(others) :])
    return [example for example, person in zip(others, group, strict=False) if person not in tested]


def _without_near_copies(split: Split) -> Split:
    """The split with no near copy of a held-out text in training: ingest sees only one dataset."""
    examples = [*split.targets, *split.only_training]
    pairs = near_copies([example.transcript.text for example in examples])
    copies = [(examples[i], examples[j]) for pair in pairs for i, j in (pair, pair[::-1])]
    folds, named = [], set()
    for training, held_out in split.folds:
        tested, trained = set(held_out), set(training)
        leaks = {copy: text for text, copy in copies if text in tested and copy in trained}
        named |= {f"{c.transcript.id} (like {text.transcript.id})" for c, text in leaks.items()}
        folds.append(Fold(unrelated(training, transcripts_of(leaks)), held_out))
    if not named:
        return split
    if any(map(_cannot_learn, folds)):
        raise DeltaKnnError(
            "The held-out texts nearly repeat the training texts, which leaves too little to train "
            f"on: {some(sorted(named))}.",
            "Test on texts of other people.",
        )
    note = f"Left out of training, for nearly repeating a held-out text: {some(sorted(named))}."
    return replace(split, folds=folds, warnings=[*split.warnings, note])
