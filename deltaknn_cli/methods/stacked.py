"""Delta-KNN and the cheap methods, combined by a regression on their out-of-fold scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from deltaknn_cli.core.matrix import Mask
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.calibration import Platt, shrunk_logistic
from deltaknn_cli.methods.catalogue import make_classifier
from deltaknn_cli.methods.labels import positives
from deltaknn_cli.methods.out_of_fold import InnerPass, inner_folds

# Delta-KNN is first, so that a missing matrix stops the fit before anything else is computed.
MEMBERS = ("delta-knn", "knn-vote", "ngram", "embedding-svm", "lr")
WEIGHT_SPREAD = 0.5

Opinions = Mapping[str, Prediction]
"""Each member's prediction for one text."""


class Blend:
    """Calibrates each member, then weighs them: never negatively, and equally unless data object.

    Calibration all but silences a member that knows nothing, so the average is a safe prior.
    """

    def __init__(self, opinions: Sequence[Opinions], truth: Mask) -> None:
        scores = {name: np.array([each[name].probability for each in opinions]) for name in MEMBERS}
        self._platts = {name: Platt(own, truth) for name, own in scores.items()}
        evidence = np.column_stack([self._platts[name].evidence(scores[name]) for name in MEMBERS])
        self._weights, self._intercept = shrunk_logistic(
            evidence, truth, expected=1 / len(MEMBERS), spread=WEIGHT_SPREAD, least=0
        )

    def __call__(self, opinions: Opinions) -> Prediction:
        by_run = {
            name: weight * self._platts[name].evidence(opinions[name].runs)
            for name, weight in zip(MEMBERS, self._weights, strict=True)
        }
        log_odds = sum(by_run.values(), start=self._intercept)
        contributions = {name: float(runs.mean()) for name, runs in by_run.items()}
        return replace(
            opinions["delta-knn"],
            runs=tuple(expit(log_odds).tolist()),
            contributions=contributions | {"baseline": self._intercept},
        )


class Stacked:
    def __init__(self, workbench: Workbench, settings: MethodSettings) -> None:
        plain = replace(settings, calibrate=False, abstain=None)
        self._members = [InnerPass(make_classifier(name, workbench, plain)) for name in MEMBERS]
        self._task = workbench.task
        self.out_of_fold: list[Prediction] = []

    def fit(self, examples: Sequence[Example]) -> None:
        truth = positives(examples, self._task)
        for member in self._members:
            member.fit(examples)
        opinions = _by_text([member.out_of_fold for member in self._members])
        self._blend = Blend(opinions, truth)
        self.out_of_fold = self._cross_blended(examples, dict(zip(examples, opinions, strict=True)))

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        opinions = _by_text([member.predict(transcripts) for member in self._members])
        return list(map(self._blend, opinions))

    def _cross_blended(
        self, examples: Sequence[Example], opinions: Mapping[Example, Opinions]
    ) -> list[Prediction]:
        """Only the blend is fitted again for each fold, so this costs no model call."""
        blends: dict[Example, Blend] = {}
        for training, held_out in inner_folds(examples):
            blend = Blend([opinions[each] for each in training], positives(training, self._task))
            blends |= dict.fromkeys(held_out, blend)
        return [blends[example](opinions[example]) for example in examples]


def _by_text(by_member: Sequence[Sequence[Prediction]]) -> list[Opinions]:
    return [dict(zip(MEMBERS, each, strict=True)) for each in zip(*by_member, strict=True)]
