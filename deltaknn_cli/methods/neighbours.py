"""The nearest training texts by cosine similarity, and their vote."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Neighbour, Prediction, Selection
from deltaknn_cli.core.protocols import Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.folds import stratified_folds

K_CHOICES = range(1, 21)


def best_first(scores: Floats) -> NDArray[np.intp]:
    """Indices by descending score. Ties keep content order, and rounding error breaks none."""
    return np.argsort(-scores.round(10), kind="stable")


class NeighbourIndex:
    def __init__(self, workbench: Workbench, examples: Sequence[Example]) -> None:
        self.examples = examples
        self._workbench = workbench
        self._vectors = workbench.embed(transcripts_of(examples)).astype(np.float64)

    def similarities(self, transcripts: Sequence[Transcript]) -> Floats:
        """A row for each transcript and a column for each example."""
        return self._workbench.embed(transcripts) @ self._vectors.T

    def neighbours(self, similarity: Floats, k: int) -> tuple[Neighbour, ...]:
        return tuple(
            Neighbour(self.examples[j], float(similarity[j])) for j in best_first(similarity)[:k]
        )


class KnnVote:
    """The share of positive labels among the neighbours. No language model takes part."""

    def __init__(self, workbench: Workbench, settings: MethodSettings) -> None:
        self._workbench = workbench
        self._settings = settings

    def fit(self, examples: Sequence[Example]) -> None:
        self._index = NeighbourIndex(self._workbench, examples)
        self._k = self._best_k(examples) if self._settings.k == "auto" else self._settings.k

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        found = (
            self._index.neighbours(row, self._k) for row in self._index.similarities(transcripts)
        )
        return [Prediction((self._vote(each),), Selection(neighbours=each)) for each in found]

    def _vote(self, neighbours: Sequence[Neighbour]) -> float:
        return fmean(each.example.label == self._workbench.task.positive for each in neighbours)

    def _best_k(self, examples: Sequence[Example]) -> int:
        """The k with the lowest Brier score over inner folds."""
        errors = np.zeros(len(K_CHOICES))
        for training, held_out in stratified_folds(examples):
            index = NeighbourIndex(self._workbench, training)
            similarities = index.similarities(transcripts_of(held_out))
            for example, row in zip(held_out, similarities, strict=True):
                nearest = index.neighbours(row, K_CHOICES[-1])
                truth = example.label == self._workbench.task.positive
                errors += [(self._vote(nearest[:k]) - truth) ** 2 for k in K_CHOICES]
        return K_CHOICES[int(best_first(-errors)[0])]
