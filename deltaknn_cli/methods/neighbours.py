"""The nearest training texts by cosine similarity, their vote, and those that stand for many."""

import warnings
from collections.abc import Iterator, Sequence
from typing import get_args

import numpy as np

from deltaknn_cli.core.matrix import Floats, Indices, RelatedTexts
from deltaknn_cli.core.predictions import Neighbour, NeighbourSpace, Prediction, Selection, Space
from deltaknn_cli.core.protocols import Resources, Vectors
from deltaknn_cli.core.settings import USUAL_K, MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.folds import stratified_folds, true_values

K_CHOICES = range(1, 21)
ENOUGH_TO_COMPARE = 500


def best_first(scores: Floats) -> Indices:
    """Indices by descending score. Ties keep content order, and rounding error breaks none."""
    return np.argsort(-scores.round(10), kind="stable")


def best_few(scores: Floats, count: int) -> Indices:
    """The start of `best_first`, without sorting the rest."""
    if count >= len(scores):
        return best_first(scores)
    rounded = scores.round(10)
    contenders = np.flatnonzero(rounded >= np.partition(rounded, -count)[-count])
    return contenders[best_first(scores[contenders])[:count]]


def concordance(scores: Floats, truth: Floats) -> tuple[float | None, int]:
    """The share of pairs of texts that the scores order rightly, and the number of pairs.

    Only pairs whose truths differ count. Both tables have a column for each label, or one for a
    number. Of two labels this is the AUC.
    """
    truer = truth[:, None] - truth
    agreement = np.sign(np.sum(truer * (scores[:, None] - scores), axis=2).round(10))
    pairs = agreement[truer.any(axis=2)]
    return (float(pairs.mean() + 1) / 2 if len(pairs) else None), len(pairs) // 2


def truth_of(examples: Sequence[Example], resources: Resources) -> Floats:
    """A row for each example: its number, or a 1 under its label."""
    if examples and examples[0].value is not None:
        return true_values(examples)[:, None]
    task = resources.task
    return np.eye(len(task.labels))[task.indices(examples)]


class NeighbourIndex:
    """The training texts as unit vectors, among which a text's nearest neighbours are found."""

    def __init__(self, resources: Resources, examples: Sequence[Example], space: Space) -> None:
        self.examples = examples
        self.neighbour_space = NeighbourSpace(space)
        self._resources = resources
        if space == "states":
            # A few of a model's dimensions are huge, and would drown the others.
            states = resources.states(transcripts_of(examples)).astype(np.float64)
            self._centre, self._spread = states.mean(axis=0), states.std(axis=0).clip(1e-9)
        self.vectors = self._vectors_of(transcripts_of(examples))

    def similarities(self, transcripts: Sequence[Transcript]) -> Iterator[Floats]:
        """A row for each transcript, with a column for each example."""
        return (self.vectors @ vector for vector in self._vectors_of(transcripts))

    def neighbours(self, similarity: Floats, k: int) -> tuple[Neighbour, ...]:
        return tuple(
            Neighbour(self.examples[j], float(similarity[j])) for j in best_few(similarity, k)
        )

    def among(self, examples: Sequence[Example]) -> "NeighbourIndex":
        return NeighbourIndex(self._resources, examples, self.neighbour_space.space)

    def vote_concordance(self) -> float:
        """How well other people's votes rank the examples themselves."""
        truth, related = truth_of(self.examples, self._resources), RelatedTexts(self.examples)
        everyone, votes = np.arange(len(truth)), []
        # On few texts, 13 voters would be most of them in any space.
        k = max(1, min(USUAL_K, len(truth) // 3))
        for i, similarity in enumerate(self.vectors[:ENOUGH_TO_COMPARE] @ self.vectors.T):
            strangers = np.flatnonzero(related.strangers(i, everyone))
            voters = strangers[best_few(similarity[strangers], k)]
            votes.append(truth[voters].sum(axis=0) / k)
        share, _ = concordance(np.array(votes), truth[: len(votes)])
        return 0.5 if share is None else share

    def _vectors_of(self, transcripts: Sequence[Transcript]) -> Floats:
        if not transcripts:
            return np.empty((0, 0))
        if self.neighbour_space.space == "embedder":
            return self._resources.embed(transcripts).astype(np.float64)
        standard = (self._resources.states(transcripts) - self._centre) / self._spread
        return np.asarray(standard / np.linalg.norm(standard, axis=1, keepdims=True).clip(1e-9))


def spaces(resources: Resources) -> list[Space]:
    """Where neighbours may be sought. With neither at hand, the embedder says what is missing."""
    choice = get_args(Space) if resources.settings.neighbours == "auto" else ()
    return list(filter(resources.offers, choice)) or ["embedder"]


def best_index(resources: Resources, examples: Sequence[Example]) -> NeighbourIndex:
    """The index in whichever space's neighbours best predict these examples' labels."""
    indices = [NeighbourIndex(resources, examples, space) for space in spaces(resources)]
    if len(indices) == 1:
        return indices[0]
    votes = {index.neighbour_space.space: index.vote_concordance() for index in indices}
    best = max(indices, key=lambda index: votes[index.neighbour_space.space])
    best.neighbour_space = NeighbourSpace(best.neighbour_space.space, tuple(votes.items()))
    return best


class KnnVote:
    """Predicts by the neighbours' vote, or by their mean number. No prompt takes part.

    A neighbour of a rare label counts for more, as there are fewer of them to be near.
    """

    def __init__(self, resources: Resources, settings: MethodSettings) -> None:
        self._resources = resources
        self._settings = settings

    def fit(self, examples: Sequence[Example]) -> None:
        self._index = best_index(self._resources, examples)
        k = self._settings.neighbours
        self._k = self._best_k(examples) if k == "auto" else k
        self._counts = truth_of(examples, self._resources).sum(axis=0).clip(1)

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return list(map(self._vote, self._index.similarities(transcripts)))

    def _vote(self, similarity: Floats) -> Prediction:
        selection = Selection(
            (), self._index.neighbours(similarity, self._k), self._index.neighbour_space
        )
        voters = [neighbour.example for neighbour in selection.neighbours]
        vote = truth_of(voters, self._resources).mean(axis=0)
        if self._settings.target:
            return Prediction.of_number(vote[0], selection)
        if self._settings.equal_priors:
            vote = vote / self._counts / np.sum(vote / self._counts)
        return Prediction.of(vote, selection)

    def _best_k(self, examples: Sequence[Example]) -> int:
        """The k with the least squared error over inner folds."""
        errors = np.zeros(len(K_CHOICES))
        for training, held_out in stratified_folds(examples):
            known = truth_of(training, self._resources)
            rows = self._index.among(training).similarities(transcripts_of(held_out))
            for truth, row in zip(truth_of(held_out, self._resources), rows, strict=True):
                nearest = known[best_first(row)]
                errors += [np.sum((nearest[:k].mean(axis=0) - truth) ** 2) for k in K_CHOICES]
        return K_CHOICES[int(best_first(-errors)[0])]


def representatives(vectors: Vectors, count: int) -> list[int]:
    """The text nearest each k-means centre. Labels play no part, so none can leak into a fold."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if count >= len(vectors):
        return list(range(len(vectors)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        distances = KMeans(count, n_init=10, random_state=0).fit_transform(vectors)
    return sorted(set(np.argmin(distances.round(6), axis=0).tolist()))
