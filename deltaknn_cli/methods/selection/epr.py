"""EPR (Rubin et al. 2022): a dual encoder that learns which demonstrations help a text."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import cross_entropy, normalize

from deltaknn_cli.core.matrix import ReadableDeltaMatrix, RelatedTexts
from deltaknn_cli.core.predictions import Selection
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.folds import SEED
from deltaknn_cli.methods.neighbours import best_first
from deltaknn_cli.methods.selection.completion import completed
from deltaknn_cli.methods.selection.in_context import InContextClassifier
from deltaknn_cli.methods.selection.projection import (
    descend,
    fingerprint,
    identity,
    loaded,
    project,
    saved,
)

EXTREMES = 5
BATCH = 32
STEPS = 200
TEMPERATURE = 0.2


class Epr(InContextClassifier):
    """Chooses demonstrations by a retriever that is trained on the delta matrix."""

    def fit(self, examples: Sequence[Example]) -> None:
        measured = self.resources.matrix(examples)
        super().fit(measured.examples)
        embedded = self.resources.embed(transcripts_of(self.examples))
        self._centre = embedded.mean(axis=0)
        self.vectors = self.embed(transcripts_of(self.examples))
        everyone = np.arange(len(self.examples))
        rows = (np.nan_to_num(measured.at(row, everyone)) for row in everyone.tolist())
        self.origin = ("epr", fingerprint([embedded]), fingerprint(rows))
        weights = self.resources.fitted(
            self.origin, self.examples, lambda: _train(self.vectors, completed(measured))
        )
        self.query = loaded(weights, "query")
        self.keys = project(self.vectors, loaded(weights, "key"))

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        scores = project(self.embed(transcripts), self.query) @ self.keys.T
        return [Selection(self.best(best_first(row))[::-1]) for row in scores.double().numpy()]

    def embed(self, transcripts: Sequence[Transcript]) -> torch.Tensor:
        """Unit vectors, centred since descriptions of one picture have most of theirs in common."""
        return normalize(torch.from_numpy(self.resources.embed(transcripts) - self._centre))


def _extremes(matrix: ReadableDeltaMatrix) -> dict[int, tuple[list[int], list[int]]]:
    """For each target, its most and its least helpful demonstrations."""
    extremes, everyone = {}, np.arange(len(matrix.examples))
    for target in range(len(everyone)):
        column = matrix.at(everyone, np.array(target))
        ranking = best_first(column)[: np.isfinite(column).sum()].tolist()
        count = min(EXTREMES, len(ranking) // 2)
        # A tie says nothing, and learning from one would be learning the order of the hashes.
        if helpful := [i for i in ranking[:count] if column[i] > column[ranking[-1]]]:
            unhelpful = [i for i in ranking[-count:] if column[i] < column[helpful[-1]]]
            extremes[target] = helpful, unhelpful
    return extremes


def _train(vectors: torch.Tensor, matrix: ReadableDeltaMatrix) -> bytes:
    query, key = identity(vectors.shape[1]), identity(vectors.shape[1])
    extremes = _extremes(matrix)
    random = np.random.default_rng(SEED)
    related = RelatedTexts(matrix.examples)

    def loss() -> torch.Tensor:
        targets = random.permutation(list(extremes))[:BATCH]
        positives, negatives = (
            [random.choice(extremes[target][side]) for target in targets] for side in (0, 1)
        )
        shown = np.array(positives + negatives)
        # Neither a text's own participant nor another of its positives may count against it.
        counted = related.strangers(targets[:, None], shown)
        counted &= [~np.isin(shown, extremes[target][0]) for target in targets]
        np.fill_diagonal(counted, True)
        scores = project(vectors[targets], query) @ project(vectors[shown], key).T
        scores = scores.masked_fill(torch.from_numpy(~counted), -torch.inf)
        return cross_entropy(scores / TEMPERATURE, torch.arange(len(targets)))

    descend([query, key], loss, STEPS if extremes else 0)
    return saved({"query": query, "key": key})
