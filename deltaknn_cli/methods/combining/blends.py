"""Blends several methods' predictions for one text.

No weight is negative, and the weights are equal unless the data object. A blend is plain numbers,
so that a screener can keep it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np
import scipy

from deltaknn_cli.core.batteries import task_and_name
from deltaknn_cli.core.matrix import Floats, Indices
from deltaknn_cli.core.predictions import Prediction, Trial
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.combining.calibration import (
    PlattScaling,
    by_trial,
    rescored,
    shrunk_logistic,
)
from deltaknn_cli.methods.folds import true_labels, true_values

WEIGHT_SPREAD = 0.5
LABEL_WEIGHT_SPREAD = 0.2
"""The prior SD of a weight. It is smaller for labels, whose members are calibrated already."""
BASELINE = "baseline"

MemberPredictions = Mapping[str, Prediction]
"""Each member's prediction for one text."""


@dataclass(frozen=True)
class LabelBlend:
    """A weighted sum of the members' calibrated log-odds.

    Calibration all but silences a member that knows nothing, so the average is a safe prior.
    """

    platts: dict[str, PlattScaling]
    weights: dict[str, float]
    intercept: tuple[float, ...]

    @classmethod
    def fitted(cls, by_text: Sequence[MemberPredictions], truth: Indices) -> Self:
        probabilities = {
            name: np.array([members[name].probabilities for members in by_text])
            for name in by_text[0]
        }
        present = {
            name: np.array([not text[name].absent for text in by_text]) for name in probabilities
        }
        # Each member is centred among the visits that have its task, so lacking one says nothing.
        platts = {
            name: PlattScaling.fitted(table[rows], truth[rows])
            if rows.any()
            else PlattScaling.fitted(table, truth)
            for (name, table), rows in zip(probabilities.items(), present.values(), strict=True)
        }
        evidence = np.array(
            [
                platts[name].evidence(table) * present[name][:, None]
                for name, table in probabilities.items()
            ]
        )
        # A further task is further evidence, which a further method on the same text is not.
        equal = sqrt(len({task_and_name(name)[0] for name in probabilities})) / len(probabilities)
        weights, intercept = shrunk_logistic(evidence, truth, equal, LABEL_WEIGHT_SPREAD, least=0)
        return cls(
            platts,
            dict(zip(probabilities, weights.tolist(), strict=True)),
            tuple(intercept.tolist()),
        )

    def __call__(self, members: MemberPredictions) -> Prediction:
        added = {
            name: weight
            * self.platts[name].evidence(by_trial(members[name]))
            * (not members[name].absent)
            for name, weight in self.weights.items()
        }
        scores = sum(added.values(), np.array(self.intercept))
        contributions = {
            name: tuple(scores.mean(axis=0).tolist()) for name, scores in added.items()
        }
        return Prediction(
            rescored(fullest(members), scores),
            contributions | {BASELINE: self.intercept},
            self.intercept,
            member_predictions=members,
        )

    def gain(self, member: str) -> float:
        return self.weights[member] * self.platts[member].gain

    @property
    def influence(self) -> dict[str, float]:
        """Each member's share in moving the verdict. One at chance has next to none."""
        return _shares({name: w * self.platts[name].slope for name, w in self.weights.items()})


@dataclass(frozen=True)
class NumberBlend:
    """A weighted sum of how far each member's number lies from the training mean."""

    weights: dict[str, float]
    mean: float
    lowest: float
    highest: float
    """It gives nothing beyond the training values, such as an MMSE of 34."""

    @classmethod
    def fitted(cls, by_text: Sequence[MemberPredictions], values: Floats) -> Self:
        names, mean = list(by_text[0]), values.mean()
        deviations = np.array(
            [[_deviation(members[name], mean) for name in names] for members in by_text]
        )
        # The prior is one more row for each weight, which pulls it toward an equal share.
        prior = np.eye(len(names)) * values.std() / WEIGHT_SPREAD
        weights, _ = scipy.optimize.nnls(
            np.vstack([deviations, prior]), np.append(values - mean, prior.diagonal() / len(names))
        )
        extent = float(values.min()), float(values.max())
        return cls(dict(zip(names, weights.tolist(), strict=True)), float(mean), *extent)

    def __call__(self, members: MemberPredictions) -> Prediction:
        added = {
            name: (weight * _deviation(members[name], self.mean),)
            for name, weight in self.weights.items()
        }
        value = self.mean + sum(part for (part,) in added.values())
        possible = min(max(value, self.lowest), self.highest)
        contributions = added | {BASELINE: (self.mean + possible - value,)}
        return Prediction(
            fullest(members), contributions, value=possible, member_predictions=members
        )

    def gain(self, member: str) -> float:
        return self.weights[member]

    @property
    def influence(self) -> dict[str, float]:
        return _shares(self.weights)


Blend = LabelBlend | NumberBlend


def fitted_blend(
    by_text: Sequence[MemberPredictions], examples: Sequence[Example], task: Task
) -> Blend:
    if examples[0].value is None:
        return LabelBlend.fitted(by_text, true_labels(examples, task))
    return NumberBlend.fitted(by_text, true_values(examples))


def _deviation(prediction: Prediction, mean: float) -> float:
    return 0 if prediction.absent else (prediction.value or 0) - mean


def _shares(amounts: Mapping[str, float]) -> dict[str, float]:
    total = sum(amounts.values()) or 1
    return {name: amount / total for name, amount in amounts.items()}


def fullest(members: MemberPredictions) -> tuple[Trial, ...]:
    """The trials with the most to show, which are those of the member that asked the model."""
    return max(
        (prediction.trials for prediction in members.values()),
        key=lambda trials: (
            len(trials),
            bool(trials[0].reply),
            len(trials[0].selection.neighbours),
        ),
    )
