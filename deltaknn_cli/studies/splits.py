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
    description: str
    folds: list[Fold]
    warnings: list[str] = field(default_factory=list)
    seed: int | None = None
    """Of the folds, where they were drawn at random."""
    fact: str | None = None
    """The fact whose values are the folds."""
    left_out: int = 0
    """Texts that lack the label or fact that is needed."""

    @cached_property
    def fold_of(self) -> dict[Example, int]:
        """The fold, from 1, in which each text is held out."""
        return {each: n for n, fold in enumerate(self.folds, 1) for each in fold.held_out}

    @cached_property
    def targets(self) -> list[Example]:
        return in_content_order(self.fold_of)

    @cached_property
    def only_training(self) -> list[Example]:
        trained = (each for fold in self.folds for each in fold.training)
        return in_content_order(dict.fromkeys(e for e in trained if e not in self.fold_of))

    def without(self, texts: int, lacking: str, kind: str = "Texts") -> Self:
        note = f"{kind} left out for want of {lacking}: {texts}."
        return replace(self, warnings=[*self.warnings, note], left_out=self.left_out + texts)

    def redrawn(self, seed: int) -> Self:
        return replace(self, folds=_drawn(self.targets, len(self.folds), seed), seed=seed)

    def relabelled(self, new: Mapping[Example, Example]) -> Self:
        """The split that this design would have made of the same texts with other labels."""
        if self.seed is None:
            folds = [Fold(*([new[each] for each in side] for side in fold)) for fold in self.folds]
        else:
            folds = stratified_folds(in_content_order(new.values()), len(self.folds), self.seed)
        return replace(self, folds=folds)


def split(dataset: OpenDataset, design: EvaluationDesign, untested: Collection[str] = ()) -> Split:
    """`untested` are participants who must not be held out."""
    target = design.settings.target
    everyone = with_target(dataset, target) if target else dataset.examples
    if design.test:
        made = _test_split(dataset, everyone, design.test, target, untested)
    elif design.hold_out:
        made = _by_fact(_but(everyone, untested), design.hold_out)
    else:
        made = cross_validation(_but(everyone, untested), design.folds, design.seed)
    if target and (lacking := len(dataset.documents) - len(everyone)):
        made = made.without(lacking, target)
    return _without_near_copies(made)


def untrained(dataset: OpenDataset, untested: Collection[str]) -> Split:
    """For a screener alone, which learns nothing here."""
    everyone = to_test_on(dataset, None)
    description = f"tested on the dataset {dataset.name!r}"
    made = Split(description, [Fold([], _but(everyone, untested))])
    lacking = len(dataset.documents) - len(everyone)
    return made.without(lacking, "a label") if lacking else made


def _but(examples: Sequence[Example], people: Collection[str]) -> list[Example]:
    return [each for each in examples if each.transcript.participant not in people]


def with_target(dataset: OpenDataset, target: str) -> list[Example]:
    if not (examples := with_numbers(dataset.documents, target)):
        facts = (each.transcript.metadata.items() for each in dataset.documents)
        known = sorted({name for own in facts for name, value in own if not isinstance(value, str)})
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
    if not (examples := [each for each in everyone if fact in each.transcript.metadata]):
        known = sorted({name for each in everyone for name in each.transcript.metadata})
        raise DeltaKnnError(
            f"No text has the fact {fact!r} to hold out. They have: {some(known, 12) or 'none'}.",
            INGEST_A_FACT,
        )
    values = sorted({value_of(each, fact) for each in examples})
    if not 2 <= len(values) <= MOST_VALUES_HELD_OUT:
        raise DeltaKnnError(
            f"--hold-out takes a fact with 2 to {MOST_VALUES_HELD_OUT} values, and {fact} has "
            f"{len(values)}: {some(values)}.",
            "Name a fact such as site, or leave it out to cross-validate.",
        )
    folds, shared = [], set()
    for value in values:
        held_out = [each for each in examples if value_of(each, fact) == value]
        others = [each for each in examples if value_of(each, fact) != value]
        folds.append(fold := Fold(_apart_from(held_out, others), held_out))
        shared |= {each.transcript.participant for each in set(others) - set(fold.training)}
        if _cannot_learn(fold):
            absent = {each.label for each in held_out} - {each.label for each in fold.training}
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
    made = Split(description, folds, warnings, fact=fact)
    return made.without(lacking, fact) if (lacking := len(everyone) - len(examples)) else made


def _test_set(dataset: OpenDataset, test: str) -> OpenDataset:
    other = replace(dataset, name=test)
    if test == dataset.name:
        raise UsageError(f"--test {test} is the training set.", "Leave it out to cross-validate.")
    if (other.task.name, other.task.order) != (dataset.task.name, dataset.task.order):
        raise DeltaKnnError(
            f"The dataset {test!r} has the task {other.task.name}, and {dataset.name!r} has "
            f"another, {dataset.task.name}.",
            "Ingest both with the same --task.",
        )
    return other


def to_test_on(dataset: OpenDataset, target: str | None) -> list[Example]:
    if target:
        return with_target(dataset, target)
    if not (examples := labelled(dataset.documents)):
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
    held_out = _but(everyone := to_test_on(other, target), untested)
    kept = _apart_from(held_out, training)
    warnings = []
    if overlap := sorted(each.transcript.id for each in set(training) - set(kept)):
        warnings.append(
            f"Left out of training, because the test set repeats their text or has their "
            f"participant: {some(overlap)}."
        )
    if {each.label for each in kept} != {each.label for each in training}:
        raise DeltaKnnError(
            f"The test set {test!r} repeats the texts or participants of the training set, which "
            "leaves too little to train on.",
            "If different people share ids, rename one set's files or give --participant-column.",
        )
    made = Split(f"tested on the dataset {test!r}", [Fold(kept, held_out)], warnings)
    lacking = len(other.documents) - len(everyone)
    return made.without(lacking, target or "a label", "Test texts") if lacking else made


def _apart_from(held_out: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    group = groups([*others, *held_out]).tolist()
    tested = set(group[len(others) :])
    return [each for each, own in zip(others, group, strict=False) if own not in tested]


def _without_near_copies(made: Split) -> Split:
    """Ingest makes them one participant's, but cannot see across datasets."""
    examples = [*made.targets, *made.only_training]
    pairs = near_copies([example.transcript.text for example in examples])
    copies = [(examples[i], examples[j]) for pair in pairs for i, j in (pair, pair[::-1])]
    folds, named = [], set()
    for training, held_out in made.folds:
        tested, trained = set(held_out), set(training)
        leaks = {copy: text for text, copy in copies if text in tested and copy in trained}
        named |= {f"{c.transcript.id} (like {text.transcript.id})" for c, text in leaks.items()}
        folds.append(Fold(unrelated(training, transcripts_of(leaks)), held_out))
    if not named:
        return made
    if any(map(_cannot_learn, folds)):
        raise DeltaKnnError(
            "The held-out texts nearly repeat the training texts, which leaves too little to train "
            f"on: {some(sorted(named))}.",
            "Test on texts of other people.",
        )
    note = f"Left out of training, for nearly repeating a held-out text: {some(sorted(named))}."
    return replace(made, folds=folds, warnings=[*made.warnings, note])
