"""Platt scaling, made safe for a few dozen texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from deltaknn_cli.core.matrix import Floats, Indices
from deltaknn_cli.core.predictions import Prediction, Trial, normalised
from deltaknn_cli.core.protocols import Classifier, word_contributions_of
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.folds import cross_fitted, true_labels
from deltaknn_cli.methods.priors import balancing_weights

EXPECTED_SLOPE = 1.0
SLOPE_SPREAD = 2.0
LEAST_SLOPE = 0.05
"""Above zero, so that calibration never reverses or erases a method's ranking."""
LEAST_SPREAD = 0.01
"""Scores that barely vary in training must not be magnified without limit."""


def shrunk_logistic(
    columns: Floats, truth: Indices, expected: float, spread: float, least: float
) -> tuple[Floats, Floats]:
    """The weights and intercepts of a logistic regression with a normal prior on each weight.

    `columns` has a table for each weight, with a row for each text and a score for each label.
    The last label's scores and intercept are zero, so that the others' are log-odds against it.
    Each label weighs the same, however many texts it has.
    """
    count, _, labels = columns.shape
    weights = balancing_weights(truth)[:, None]
    # Platt's targets: few texts, however well separated, do not justify certainty.
    alike = weights.sum() / labels
    targets = (np.eye(labels)[truth] * alike + 1) / (alike + labels)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        scores = np.tensordot(parameters[:count], columns, 1) + np.append(parameters[count:], 0)
        logs = scipy.special.log_softmax(scores, axis=1)
        errors = weights * (np.exp(logs) - targets)
        surprise = (parameters[:count] - expected) / spread
        slopes = np.tensordot(columns, errors) + surprise / spread
        loss = surprise @ surprise / 2 - np.sum(weights * targets * logs)
        return loss, np.append(slopes, errors.sum(axis=0)[:-1])

    start = [expected] * count + [0] * (labels - 1)
    bounds = [(least, None)] * count + [(None, None)] * (labels - 1)
    best = scipy.optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds).x
    return best[:count], np.append(best[count:], 0)


@dataclass(frozen=True)
class PlattScaling:
    """An increasing map from one method's probabilities to log-odds against the last label."""

    padding: float
    centre: tuple[float, ...]
    spread: float
    slope: float
    intercept: tuple[float, ...]

    @classmethod
    def fitted(cls, probabilities: Floats, truth: Indices) -> Self:
        # A unanimous vote has infinite log-odds; half the smallest share seen makes them finite.
        padding = probabilities.min(where=probabilities > 1e-12, initial=0.5) / 2
        scores = _log_odds(probabilities, padding)
        centre = np.average(scores, 0, weights := balancing_weights(truth))
        variances = np.average((scores - centre)[:, :-1] ** 2, 0, weights)
        spread = max(np.sqrt(variances.mean()), LEAST_SPREAD)
        (slope,), intercept = shrunk_logistic(
            (scores - centre)[None] / spread, truth, EXPECTED_SLOPE, SLOPE_SPREAD, LEAST_SLOPE
        )
        return cls(
            float(padding),
            tuple(centre.tolist()),
            float(spread),
            float(slope),
            tuple(intercept.tolist()),
        )

    @property
    def gain(self) -> float:
        """The evidence for each unit of the method's own log-odds, over the usual range."""
        return self.slope / self.spread

    def evidence(self, probabilities: ArrayLike) -> Floats:
        """The log-odds, less those of a text midway between the labels."""
        standard = (_log_odds(probabilities, self.padding) - self.centre) / self.spread
        # Beyond three standard deviations the training texts say nothing, so growth slows.
        usual = standard.clip(-3, 3)
        return np.asarray(self.slope * (usual + np.tanh(standard - usual)))


def _log_odds(probabilities: ArrayLike, padding: float) -> Floats:
    logs = np.log(np.asarray(probabilities, np.float64) + padding)
    return np.asarray(logs - logs[..., -1:])


def by_trial(prediction: Prediction) -> Floats:
    """A row of probabilities for each of the prediction's trials."""
    return np.array([trial.probabilities for trial in prediction.trials])


def rescored(trials: Sequence[Trial], scores: Floats) -> tuple[Trial, ...]:
    """The same trials, with the probabilities that a row of scores for each gives."""
    return tuple(
        replace(trial, probabilities=normalised(scipy.special.softmax(row).tolist()))
        for trial, row in zip(trials, scores, strict=True)
    )


class CalibratedClassifier:
    """A classifier whose probabilities are corrected by Platt scaling, fitted out of fold."""

    def __init__(self, classifier: Classifier, task: Task) -> None:
        self._classifier = cross_fitted(classifier)
        self._task = task
        self.out_of_fold: list[Prediction] = []

    def fit(self, examples: Sequence[Example]) -> None:
        truth = true_labels(examples, self._task)
        self._classifier.fit(examples)
        raw = self._classifier.out_of_fold
        self._platt = PlattScaling.fitted(
            np.array([prediction.probabilities for prediction in raw]), truth
        )
        self.out_of_fold = list(map(self._calibrated, raw))

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return list(map(self._calibrated, self._classifier.predict(transcripts)))

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        raw = word_contributions_of(self._classifier, transcript)
        return raw if raw is None else self._platt.gain * raw

    def _calibrated(self, raw: Prediction) -> Prediction:
        scores = self._platt.evidence(by_trial(raw)) + self._platt.intercept
        if contributions := dict(raw.contributions):
            added = scores.mean(axis=0) - np.sum(list(contributions.values()), axis=0)
            contributions["calibration"] = tuple(added.tolist())
        return Prediction(
            rescored(raw.trials, scores),
            contributions,
            self._platt.intercept,
            member_predictions=raw.member_predictions,
        )
