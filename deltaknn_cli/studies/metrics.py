"""The paper's metrics and the Brier score, with intervals from resampling participants."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import multinomial
from sklearn import metrics

from deltaknn_cli.core.matrix import Floats, Mask

METRICS = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
}
RESAMPLES = 2000
SEED = 0


@dataclass(frozen=True)
class Estimate:
    """The mean over runs, with a 95% interval. NaN where the texts cannot show it."""

    value: float
    sd: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


@dataclass(frozen=True)
class Scores:
    by_run: Floats
    """A row for each run, a column for each metric."""
    resampled: Floats
    """A row for each resample: the mean over runs."""

    def __sub__(self, other: "Scores") -> "Scores":
        """Paired, because every method is scored on the same resamples."""
        return Scores(self.by_run - other.by_run, self.resampled - other.resampled)

    def estimates(self) -> dict[str, Estimate]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "All-NaN slice")
            lows, highs = np.nanpercentile(self.resampled, [2.5, 97.5], axis=0)
        spread = self.by_run.std(axis=0, ddof=min(1, len(self.by_run) - 1))
        rows = np.column_stack([self.by_run.mean(axis=0), spread, lows, highs]).tolist()
        return {name: Estimate(*row) for name, row in zip(METRICS, rows, strict=True)}


class Scorer:
    def __init__(self, truth: Mask, participants: NDArray[np.intp]) -> None:
        self._truth = truth
        count = int(participants.max()) + 1
        draws = multinomial.rvs(count, np.full(count, 1 / count), RESAMPLES, random_state=SEED)
        # A resample is a weight for each text: how often its participant was drawn.
        self._weights = draws[:, participants].astype(np.float64)

    def __call__(self, runs: Floats) -> Scores:
        """`runs` has a row of the positive label's probabilities for each run."""
        return Scores(
            np.array([point_metrics(self._truth, run) for run in runs]),
            np.mean([weighted_metrics(self._truth, run, self._weights) for run in runs], axis=0),
        )


def point_metrics(truth: Mask, probability: Floats) -> list[float]:
    said = probability >= 0.5
    both_labels = truth.any() and not truth.all()
    return [
        metrics.accuracy_score(truth, said),
        metrics.roc_auc_score(truth, probability) if both_labels else math.nan,
        metrics.recall_score(truth, said, zero_division=np.nan),
        metrics.recall_score(~truth, ~said, zero_division=np.nan),
        metrics.mean_squared_error(truth.astype(float), probability),
    ]


def weighted_metrics(truth: Mask, probability: Floats, weights: Floats) -> Floats:
    """`point_metrics` for every row of weights at once, as 2,000 calls of it would take minutes."""
    right = (probability >= 0.5) == truth
    positives, negatives = weights[:, truth], weights[:, ~truth]
    wins = (1 + np.sign(np.subtract.outer(probability[truth], probability[~truth]))) / 2
    with np.errstate(invalid="ignore"):
        return np.column_stack(
            [
                weights @ right / weights.sum(1),
                (positives @ wins * negatives).sum(1) / (positives.sum(1) * negatives.sum(1)),
                positives @ right[truth] / positives.sum(1),
                negatives @ right[~truth] / negatives.sum(1),
                weights @ (probability - truth) ** 2 / weights.sum(1),
            ]
        )
