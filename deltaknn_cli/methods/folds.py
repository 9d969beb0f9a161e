"""Holding texts out: folds that keep each participant whole, and ignore ids and file order."""

import warnings
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Floats, Indices
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Classifier, word_contributions_of
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of

SEED = 0
INNER_FOLDS = 5
FEWEST_TO_TEST = 5
"""People of each label. With fewer, even a perfect result could be luck."""


class Fold(NamedTuple):
    """The texts to fit on, and the texts to predict."""

    training: list[Example]
    held_out: list[Example]

    @property
    def lacks_a_label(self) -> bool:
        return not {example.label for example in self.held_out} <= {
            example.label for example in self.training
        }


def groups(examples: Sequence[Example]) -> Indices:
    """A number for each participant, by first appearance. Two who share a text count as one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first: dict[tuple[str, str], int] = {}
    links = [
        (index, first.setdefault(key, index))
        for index, example in enumerate(examples)
        for text in example.transcript.texts
        for key in (("text", text.digest), ("who", text.participant))
    ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), (len(examples),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def stratified_folds(
    examples: Sequence[Example], count: int = INNER_FOLDS, seed: int = SEED
) -> list[Fold]:
    """At most `count` folds, fewer if participants are few. Give examples in content order."""
    group, labels = tuple(groups(examples).tolist()), tuple(example.label for example in examples)
    count = min(count, len(set(group)), max(map(labels.count, set(labels))))
    if count < 2:
        return []
    return [
        Fold([examples[i] for i in training], [examples[i] for i in held_out])
        for training, held_out in _splits(group, labels, count, seed)
        if len(held_out)
    ]


@lru_cache(maxsize=64)
def _splits(
    group: tuple[int, ...], labels: tuple[str, ...], count: int, seed: int
) -> list[tuple[Indices, Indices]]:
    """Each member of a screener asks for the same folds, which are slow to find."""
    from sklearn.model_selection import StratifiedGroupKFold

    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(splitter.split(group, labels, group))


def true_labels(examples: Sequence[Example], task: Task) -> Indices:
    """Each example's label, by its place. Nothing can be learnt unless every label occurs."""
    if missing := task.labels.keys() - {example.label for example in examples}:
        raise DeltaKnnError(
            f"No training text is labelled {' or '.join(sorted(missing))} once the target's own "
            "are set aside, and this method learns from every label.",
            "Ingest more labelled texts.",
        )
    return task.indices(examples)


def true_values(examples: Sequence[Example]) -> Floats:
    return np.array([example.value for example in examples], float)


@runtime_checkable
class CrossFitted(Classifier, Protocol):
    """A classifier that also predicts each of its training texts, held out."""

    out_of_fold: list[Prediction]
    """After `fit`, a prediction for each example, in the examples' order."""


def cross_fitted(classifier: Classifier) -> CrossFitted:
    """The classifier with held-out predictions. One that makes them already is not run twice."""
    return classifier if isinstance(classifier, CrossFitted) else InnerCrossValidation(classifier)


def can_hold_out(examples: Sequence[Example], seed: int = SEED) -> bool:
    folds = stratified_folds(examples, seed=seed) if examples else []
    return bool(folds) and not any(fold.lacks_a_label for fold in folds)


def inner_folds(examples: Sequence[Example], seed: int = SEED) -> list[Fold]:
    if not can_hold_out(examples, seed):
        raise DeltaKnnError(
            "Screeners, stacking, calibration and abstention hold training texts out in turn, and "
            "there are too few participants of one label for that.",
            "Ingest more labelled texts: five participants of each label are enough.",
        )
    return stratified_folds(examples, seed=seed)


def fewest_people(examples: Sequence[Example]) -> int:
    """The number of people in the label that has fewest."""
    pairs = set(zip((example.label for example in examples), groups(examples), strict=True))
    return min(Counter(label for label, _ in pairs).values())


def too_few_for_a_task(
    examples: Sequence[Example], task: Task, fewest: int = FEWEST_TO_TEST
) -> str | None:
    """Why a task of a battery cannot be learnt from these texts of it, if it cannot."""
    people = Counter(label for label, _ in {(e.label, e.transcript.participant) for e in examples})
    rarest = min(people if "" in people else task.labels, key=people.__getitem__)
    if people[rarest] >= fewest:
        return None
    who = f"people labelled {rarest}" if rarest else "people"
    return f"It takes {fewest} {who}, and {people[rarest]} did that task."


class InnerCrossValidation:
    """Predicts each training text once, held out, and then fits the classifier to them all."""

    def __init__(self, classifier: Classifier, seed: int = SEED) -> None:
        self.classifier = classifier
        self.out_of_fold: list[Prediction] = []
        self._seed = seed

    def fit(self, examples: Sequence[Example]) -> None:
        predictions: dict[Example, Prediction] = {}
        for training, held_out in inner_folds(examples, self._seed):
            self.classifier.fit(training)
            predictions.update(zip(held_out, self.predict(transcripts_of(held_out)), strict=True))
        self.out_of_fold = [predictions[example] for example in examples]
        self.classifier.fit(examples)

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return self.classifier.predict(transcripts)

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        return word_contributions_of(self.classifier, transcript)
