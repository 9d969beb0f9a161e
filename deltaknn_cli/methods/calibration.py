"""Platt scaling, made safe for a few dozen texts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from deltaknn_cli.core.matrix import Floats, Mask
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Classifier
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.labels import positives
from deltaknn_cli.methods.out_of_fold import cross_fitted

EXPECTED_SLOPE = 1.0
SLOPE_SPREAD = 2.0
LEAST_SLOPE = 0.05
"""Above zero, so that calibration never reverses or erases a method's ranking."""
LEAST_SPREAD = 0.01
"""Scores that barely vary in training must not be magnified without limit."""


def shrunk_logistic(
    columns: Floats, truth: Mask, expected: float, spread: float, least: float
) -> tuple[Floats, float]:
    """The weights and intercept of a logistic regression with a normal prior on each weight."""
    # Platt's targets: few texts, however well separated, do not justify certainty.
    targets = np.where(truth, 1 - 1 / (truth.sum() + 2), 1 / ((~truth).sum() + 2))

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        log_odds = columns @ parameters[:-1] + parameters[-1]
        errors = expit(log_odds) - targets
        surprise = (parameters[:-1] - expected) / spread
        loss = np.sum(np.logaddexp(0, log_odds) - targets * log_odds) + surprise @ surprise / 2
        return loss, np.append(errors @ columns + surprise / spread, errors.sum())

    count = columns.shape[1]
    bounds = [(least, None)] * count + [(None, None)]
    best = minimize(loss_and_gradient, [expected] * count + [0], jac=True, bounds=bounds).x
    return best[:-1], float(best[-1])


class Platt:
    """An increasing map from one method's probabilities to log-odds."""

    def __init__(self, probabilities: Floats, truth: Mask) -> None:
        # A unanimous vote has infinite log-odds; half the smallest margin seen makes them finite.
        margins = np.minimum(probabilities, 1 - probabilities)
        self._padding = margins.min(where=margins > 1e-12, initial=0.5) / 2
        scores = self._scores(probabilities)
        self._centre, self._spread = scores.mean(), max(scores.std(), LEAST_SPREAD)
        standard = (scores[:, None] - self._centre) / self._spread
        (self._slope,), self.intercept = shrunk_logistic(
            standard, truth, EXPECTED_SLOPE, SLOPE_SPREAD, LEAST_SLOPE
        )

    def evidence(self, probabilities: ArrayLike) -> Floats:
        """The log-odds, less those of the average training text."""
        standard = (self._scores(probabilities) - self._centre) / self._spread
        return np.asarray(self._slope * _tamed(standard))

    def _scores(self, probabilities: ArrayLike) -> Floats:
        positive = np.asarray(probabilities, dtype=np.float64)
        return np.asarray(np.log((positive + self._padding) / (1 - positive + self._padding)))


def _tamed(standard: Floats) -> Floats:
    """Beyond three standard deviations the training texts say nothing, so growth slows."""
    usual = standard.clip(-3, 3)
    return np.asarray(usual + np.tanh(standard - usual))


class Calibrated:
    def __init__(self, classifier: Classifier, task: Task) -> None:
        self._classifier = cross_fitted(classifier)
        self._task = task
        self.out_of_fold: list[Prediction] = []

    def fit(self, examples: Sequence[Example]) -> None:
        truth = positives(examples, self._task)
        self._classifier.fit(examples)
        raw = self._classifier.out_of_fold
        self._platt = Platt(np.array([each.probability for each in raw]), truth)
        self.out_of_fold = list(map(self._calibrated, raw))

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return list(map(self._calibrated, self._classifier.predict(transcripts)))

    def _calibrated(self, raw: Prediction) -> Prediction:
        log_odds = self._platt.intercept + self._platt.evidence(raw.runs)
        contributions = dict(raw.contributions)
        if contributions:
            contributions["calibration"] = float(log_odds.mean()) - sum(contributions.values())
        return replace(raw, runs=tuple(expit(log_odds).tolist()), contributions=contributions)
