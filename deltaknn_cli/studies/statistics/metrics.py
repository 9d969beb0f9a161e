"""How good some predictions are, with intervals that count people and not texts."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from deltaknn_cli.core.matrix import Floats, Indices, Mask
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.task import Task
from deltaknn_cli.studies.statistics import intervals
from deltaknn_cli.studies.statistics.intervals import Estimate, Interval, effective_people

LABEL_METRICS = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "balanced_accuracy": "Balanced accuracy",
    "macro_f1": "Macro-F1",
}
NUMBER_METRICS = {"rmse": "RMSE", "mae": "MAE"}
TITLES = LABEL_METRICS | NUMBER_METRICS
CHANCE = 0.5
"""The AUC of a method that knows nothing."""
RESAMPLES = 1000
SEED = 0

ResampledMetrics = dict[str, Floats]
"""Each metric on the texts themselves, and then on each resample of the people."""


@dataclass(frozen=True)
class Scores:
    """Every metric of some predictions, with the resamples from which differences are judged."""

    estimates: dict[str, Estimate]
    sensitivities: dict[str, Estimate]
    """The sensitivity for each label."""
    runs: Sequence[ResampledMetrics]

    def less(self, other: "Scores") -> dict[str, Estimate]:
        """Each metric less the other's, paired. Both must be of the same texts."""
        return {name: self._difference(other, name) for name in self.estimates}

    def _difference(self, other: "Scores", name: str) -> Estimate:
        ours, theirs = (_by_run(scores.runs, name) for scores in (self, other))
        resampled = np.array([ours.mean(axis=0)[1:], theirs.mean(axis=0)[1:]])
        resampled = resampled[:, np.isfinite(resampled).all(axis=0)]
        varies = resampled.size and (np.ptp(resampled, axis=1) > 1e-12).all()
        correlation = float(np.corrcoef(resampled)[0, 1]) if varies else 0
        one, another = self.estimates[name], other.estimates[name]
        return Estimate(
            one.value - another.value,
            _sd(ours[:, 0] - theirs[:, 0]),
            *intervals.of_difference(one, another, correlation),
        )


class _Scorer:
    """Estimates metrics, with intervals from resampling people.

    Every variance is multiplied by `inflation`, as if there were fewer people.
    """

    def __init__(self, participants: Indices, inflation: float) -> None:
        self._participants = np.unique(participants, return_inverse=True)[1]
        self._inflation = inflation
        self._people = self._count(slice(None))

    def _count(self, among: Mask | slice) -> float:
        return effective_people(self._participants[among]) / self._inflation

    def _estimate(
        self,
        runs: Sequence[ResampledMetrics],
        name: str,
        interval: Callable[[float, float], Interval],
    ) -> Estimate:
        by_run = _by_run(runs, name)
        value, resampled = float(by_run[:, 0].mean()), by_run[:, 1:].mean(axis=0)
        if math.isnan(value):
            return Estimate(value, value, *intervals.UNKNOWN)
        spread = math.sqrt(self._inflation * np.nanvar(resampled))
        return Estimate(value, _sd(by_run[:, 0]), *interval(value, spread))

    @cached_property
    def _weights(self) -> Floats:
        """A weight for each text in each resample: how often its participant was drawn."""
        count = int(self._participants.max()) + 1
        draws = np.random.default_rng(SEED).multinomial(count, [1 / count] * count, RESAMPLES)
        return np.vstack([np.ones(count), draws])[:, self._participants]

    def _mean(self, values: Floats | Mask, among: Mask | slice = slice(None)) -> Floats:
        weights = self._weights[:, among]
        with np.errstate(invalid="ignore"):
            return np.asarray(weights @ values[among] / weights.sum(axis=1))


class LabelScorer(_Scorer):
    """Scores predicted labels against the true ones, which are places in `task.order`.

    Sensitivity and specificity are the positive label's.
    """

    def __init__(
        self, task: Task, truth: Indices, participants: Indices, inflation: float = 1
    ) -> None:
        super().__init__(participants, inflation)
        self._task, self._truth = task, truth
        self._positive = task.order.index(task.positive)
        self._present: list[int] = np.unique(truth).tolist()

    def __call__(
        self, probabilities: ArrayLike, predicted: Indices | None = None, baselines: ArrayLike = ()
    ) -> Scores:
        """Takes a row of probabilities for each text, or such a table for each run.

        `predicted` is the likeliest label unless given. `baselines` are as for `ranking`.
        """
        runs = [
            self._measure(run, run.argmax(axis=1) if predicted is None else predicted, baselines)
            for run in np.array(probabilities, np.float64, ndmin=3)
        ]
        sensitivities = {
            label: self._share(runs, f"label {index}", self._truth == index)
            for index, label in enumerate(self._task.order)
        }
        accuracy = self._share(runs, "accuracy", slice(None))
        sides = [
            (self._count(self._truth == i), self._count(self._truth != i)) for i in self._present
        ]
        # A mean over labels is as sure as if each label had the harmonic mean of their people.
        evenly = len(sides) ** 2 / sum(1 / cases for cases, _ in sides)

        def brier(value: float, sd: float) -> Interval:
            low, high = intervals.of_error(value, self._people, sd)
            # Each mistake costs at least a quarter, so those yet unseen could cost this much.
            return low, min(max(high, (1 - accuracy.low) / 4), 1)

        estimates = {
            "accuracy": accuracy,
            "auc": self._estimate(runs, "auc", lambda auc, sd: intervals.newcombe(auc, sides, sd)),
            "sensitivity": sensitivities[self._task.positive],
            "specificity": self._share(runs, "specificity", self._truth != self._positive),
            "brier": self._estimate(runs, "brier", brier),
        } | {
            name: self._estimate(runs, name, lambda value, sd: intervals.wilson(value, evenly, sd))
            for name in ("balanced_accuracy", "macro_f1")
        }
        return Scores(estimates, sensitivities, runs)

    def of(self, predictions: Sequence[Prediction]) -> Scores:
        """The mean over the predictions' runs."""
        by_text = [
            [trial.probabilities for trial in prediction.trials] for prediction in predictions
        ]
        predicted = None
        if predictions[0].threshold is not None:
            predicted = np.array(
                [self._task.order.index(self._task.label_of(p)) for p in predictions]
            )
        return self(
            np.swapaxes(by_text, 0, 1),
            predicted,
            [prediction.baseline for prediction in predictions],
        )

    def _share(self, runs: Sequence[ResampledMetrics], name: str, among: Mask | slice) -> Estimate:
        return self._estimate(
            runs, name, lambda share, _: intervals.wilson(share, self._count(among))
        )

    def _measure(
        self, probabilities: Floats, predicted: Indices, baselines: ArrayLike
    ) -> ResampledMetrics:
        truth, labels = self._truth, range(probabilities.shape[1])
        right = predicted == truth
        recalls = [self._mean(right, truth == label) for label in labels]
        is_true, is_predicted = np.eye(len(labels))[truth], np.eye(len(labels))[predicted]
        with np.errstate(invalid="ignore"):
            f1 = (
                2
                * self._weights
                @ (is_true * is_predicted)
                / (self._weights @ (is_true + is_predicted))
            )
        # Halved, so that of two labels it is the usual Brier score.
        squared = ((probabilities - is_true) ** 2).sum(axis=1) / 2
        return {
            "accuracy": self._mean(right),
            "auc": auc(truth, ranking(probabilities, baselines), self._weights),
            "sensitivity": recalls[self._positive],
            "specificity": self._mean(predicted != self._positive, truth != self._positive),
            "brier": self._mean(squared),
            "balanced_accuracy": _mean_of_known(recalls),
            "macro_f1": _mean_of_known(list(f1.T)),
        } | {f"label {label}": recalls[label] for label in labels}


class NumberScorer(_Scorer):
    """Scores predicted numbers against the true ones."""

    def __init__(self, truth: Floats, participants: Indices, inflation: float = 1) -> None:
        super().__init__(participants, inflation)
        self._truth = truth

    def __call__(self, values: ArrayLike) -> Scores:
        errors = np.asarray(values, np.float64) - self._truth
        runs = [{"rmse": np.sqrt(self._mean(errors**2)), "mae": self._mean(np.abs(errors))}]
        estimates = {
            name: self._estimate(
                runs, name, lambda error, sd: intervals.of_error(error, self._people, sd)
            )
            for name in NUMBER_METRICS
        }
        return Scores(estimates, {}, runs)

    def of(self, predictions: Sequence[Prediction]) -> Scores:
        return self(np.array([prediction.value for prediction in predictions]))


def ranking(probabilities: Floats, baselines: ArrayLike = ()) -> Floats:
    """The probabilities if every fold had the same intercept, which is `Prediction.baseline`.

    A fold that holds out more patients trains on fewer, and so expects fewer. Left in, that would
    put a method that knows nothing below chance. The mean intercept stays, since with three labels
    or more it bears on how one label ranks against the rest.
    """
    intercepts = np.asarray(baselines, np.float64)
    if not intercepts.size or (intercepts == intercepts[0]).all():
        return probabilities
    evidence = np.log(probabilities.clip(1e-300)) - (intercepts - intercepts.mean(axis=0))
    return np.asarray(softmax(evidence, axis=1).round(10))


def auc(truth: Indices, scores: Floats, weights: Floats | None = None) -> Floats:
    """The mean AUC of each label against the rest, for each row of weights."""
    weights = np.ones((1, len(truth))) if weights is None else weights
    # Of two, the second's scores are the first's reversed, but for rounding.
    labels = [0] if scores.shape[1] == 2 else range(scores.shape[1])
    return _mean_of_known([_area(truth == label, scores[:, label], weights) for label in labels])


def _area(cases: Mask, scores: Floats, weights: Floats) -> Floats:
    others = np.flatnonzero(~cases)[np.argsort(scores[~cases])]
    beneath = np.pad(weights[:, others], ((0, 0), (1, 0))).cumsum(axis=1)
    below = np.searchsorted(scores[others], scores[cases], "left")
    not_above = np.searchsorted(scores[others], scores[cases], "right")
    wins = (weights[:, cases] * (beneath[:, below] + beneath[:, not_above])).sum(axis=1) / 2
    with np.errstate(invalid="ignore"):
        return np.asarray(wins / (weights[:, cases].sum(axis=1) * beneath[:, -1]))


def _mean_of_known(rows: Sequence[Floats]) -> Floats:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanmean(rows, axis=0))


def _by_run(runs: Sequence[ResampledMetrics], name: str) -> Floats:
    return np.array([run[name] for run in runs])


def _sd(values: Floats) -> float:
    return float(values.std(ddof=min(1, len(values) - 1)))
