"""How many of each label a study recruited is an accident, and must not decide a verdict.

Every method gives its probabilities as if the labels were equally likely beforehand.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import scipy
from numpy.typing import ArrayLike

from deltaknn_cli.core.matrix import Floats, Indices
from deltaknn_cli.core.predictions import Prediction, Trial, normalised
from deltaknn_cli.core.protocols import Classifier, word_contributions_of
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.folds import InnerCrossValidation, can_hold_out

UNBALANCED = 1.25
"""The commonest label's count over the rarest's. Less is what folds do to a balanced cohort."""


def is_unbalanced(examples: Sequence[Example]) -> bool:
    counts = Counter(example.label for example in examples).values()
    return max(counts) > UNBALANCED * min(counts)


def balancing_weights(truth: Indices) -> Floats:
    """A weight for each text, so that each label's add up to the harmonic mean of the counts."""
    counts = np.bincount(truth)
    return np.asarray(1 / np.mean(1 / counts[counts > 0]) / counts[truth])


def oversampled(examples: Sequence[Example]) -> list[Example]:
    """The examples with the rarer labels' texts repeated, until each label has as many."""
    counts, repeats = Counter(example.label for example in examples), list[Example]()
    for label in sorted(counts) if is_unbalanced(examples) else ():
        labelled = cycle(example for example in examples if example.label == label)
        repeats += islice(labelled, max(counts.values()) - counts[label])
    return [*examples, *repeats]


def offsets(scores: Floats, wanted: Floats, weights: Floats | None = None) -> Floats:
    """What to add to each label's score, so that the rows' mean probabilities are as wanted."""

    def loss_and_gradient(offset: Floats) -> tuple[float, Floats]:
        totals = scipy.special.logsumexp(scores + offset, axis=1)
        means = np.average(scipy.special.softmax(scores + offset, axis=1), 0, weights)
        return float(np.average(totals, 0, weights) - wanted @ offset), means - wanted

    start = np.log(wanted) - np.average(scores, 0, weights)
    best = scipy.optimize.minimize(loss_and_gradient, start, jac=True, method="BFGS", tol=1e-7)
    return np.asarray(best.x)


def at_prevalence(
    probabilities: ArrayLike, task: Task, prevalence: float, priors: Sequence[float] = ()
) -> Floats:
    """Bayes' rule: the probabilities where this share of people has the positive label.

    `priors` are those that the probabilities assume, if not equal ones. The other labels keep
    their proportions.
    """
    place, assumed = task.order.index(task.positive), np.array(priors or [1.0] * len(task.labels))
    factors = np.full(len(assumed), (1 - prevalence) / (assumed.sum() - assumed[place]))
    factors[place] = prevalence / assumed[place]
    return reweighted(probabilities, factors)


def reweighted(probabilities: ArrayLike, factors: Floats) -> Floats:
    weighted = np.asarray(probabilities) * factors
    return np.asarray(weighted / weighted.sum(axis=-1, keepdims=True))


class RebalancedClassifier:
    """Removes a flexible method's lean toward the commoner label.

    A method that fits its training texts exactly ignores their weights, and so expects the commoner
    label of any new text. Held-out texts show by how much.
    """

    def __init__(self, classifier: Classifier, task: Task) -> None:
        self._classifier = classifier
        self._task = task

    def fit(self, examples: Sequence[Example]) -> None:
        labels = len(self._task.labels)
        self._offset: Floats = np.zeros(labels)
        if not (examples and is_unbalanced(examples) and can_hold_out(examples)):
            self._classifier.fit(examples)
            return
        (inner := InnerCrossValidation(self._classifier)).fit(examples)
        scores = np.array([_logs(prediction) for prediction in inner.out_of_fold])
        weights = balancing_weights(self._task.indices(examples))
        offset = offsets(scores, np.full(labels, 1 / labels), weights)
        self._offset = offset - offset[-1]

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return list(map(self._shifted, self._classifier.predict(transcripts)))

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        return word_contributions_of(self._classifier, transcript)

    def _shifted(self, prediction: Prediction) -> Prediction:
        shifted = normalised(scipy.special.softmax(_logs(prediction) + self._offset).tolist())
        return replace(prediction, trials=(Trial(shifted),), baseline=tuple(self._offset.tolist()))


def _logs(prediction: Prediction) -> Floats:
    return np.asarray(np.log(np.clip(prediction.probabilities, 1e-300, 1)))
