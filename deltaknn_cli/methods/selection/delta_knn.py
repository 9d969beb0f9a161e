"""Delta-KNN: equations 3 and 4 of the paper."""

from collections.abc import Sequence

import numpy as np

from deltaknn_cli.core.matrix import DeltaMatrix, Floats, Indices, ReadableDeltaMatrix
from deltaknn_cli.core.predictions import Demonstration, Selection
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.folds import stratified_folds
from deltaknn_cli.methods.neighbours import K_CHOICES, best_few, best_first
from deltaknn_cli.methods.selection.completion import completed
from deltaknn_cli.methods.selection.in_context import InContextClassifier, balanced


def mean_delta(matrix: ReadableDeltaMatrix, neighbours: Indices) -> Floats:
    """Equation 3: each row's mean over the neighbours' columns, skipping cells with no value."""
    columns = matrix.at(np.arange(len(matrix.examples))[:, None], neighbours)
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(columns, axis=1) / np.isfinite(columns).sum(axis=1)
    return means


def choose(
    matrix: ReadableDeltaMatrix, neighbours: Indices, shots: int, labels: int
) -> dict[int, float]:
    """Equation 4: the rows of highest mean delta, with that mean. Rows with none come last."""
    means = mean_delta(matrix, neighbours)
    return {i: float(means[i]) for i in balanced(best_first(means), matrix.examples, shots, labels)}


class DeltaKnn(InContextClassifier):
    """Shows a new text the examples that helped its nearest neighbours most."""

    anchor_by = "neighbours"

    def fit(self, examples: Sequence[Example]) -> None:
        measured = self.resources.matrix(examples)
        super().fit(measured.examples)
        self._matrix = completed(measured)
        k = self.settings.neighbours
        self._k = self._best_k(measured) if k == "auto" else k

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        return [self._selection(row) for row in self.index.similarities(transcripts)]

    def _selection(self, similarity: Floats) -> Selection:
        chosen = choose(self._matrix, best_few(similarity, self._k), self.shots, self.labels)
        demonstrations = tuple(
            Demonstration(self.examples[i], None if np.isnan(mean) else mean)
            for i, mean in chosen.items()
        )
        return Selection(demonstrations, self.index.neighbours(similarity, self._k))

    def _best_k(self, measured: DeltaMatrix) -> int:
        """The k whose picks help inner held-out texts most, by the matrix: no model call."""
        position = {example: i for i, example in enumerate(self.examples)}
        gains = np.zeros(len(K_CHOICES))
        for training, held_out in stratified_folds(self.examples):
            rows = np.array([position[example] for example in training])
            inner = completed(measured.restricted_to(training))
            similarities = self.index.among(training).similarities(transcripts_of(held_out))
            for example, similarity in zip(held_out, similarities, strict=True):
                true_delta = self._matrix.at(rows, np.array(position[example]))
                nearest = best_first(similarity)
                picks = (choose(inner, nearest[:k], self.shots, self.labels) for k in K_CHOICES)
                gains += [np.nansum(true_delta[list(chosen)]) for chosen in picks]
        return K_CHOICES[int(best_first(gains)[0])]
