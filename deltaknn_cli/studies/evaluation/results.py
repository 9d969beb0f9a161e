"""What an evaluation found. The terminal, JSON, CSV and HTML all render these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Self

import numpy as np

from deltaknn_cli.core.matrix import DeltaMatrix, Floats, Indices
from deltaknn_cli.core.predictions import Prediction, Trial
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.catalogue import method_named
from deltaknn_cli.methods.combining.tasks import of_tasks, task_of
from deltaknn_cli.methods.folds import groups, true_values
from deltaknn_cli.methods.priors import at_prevalence, reweighted
from deltaknn_cli.studies.evaluation.design import SCREENER
from deltaknn_cli.studies.evaluation.provenance import Provenance
from deltaknn_cli.studies.splits import Split
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.studies.statistics.metrics import (
    TITLES,
    LabelScorer,
    NumberScorer,
    Scores,
    ranking,
)
from deltaknn_cli.workflows.resources.caching_model import CallCounts
from deltaknn_cli.workflows.screeners.screener import Screener

PAPERS_METHOD, FLOOR = "delta-knn", "mean"


@dataclass(frozen=True)
class OutcomeVariable:
    """What is predicted: the task's labels or, given a `target`, that fact."""

    task: Task
    target: str | None = None

    @property
    def metric(self) -> str:
        """The metric that tests and cautions go by."""
        return "rmse" if self.target else "auc"

    @property
    def headline(self) -> tuple[str, str]:
        """The two metrics that are shown where there is no room for all."""
        if self.target:
            return "rmse", "mae"
        return "accuracy" if len(self.task.labels) == 2 else "balanced_accuracy", "auc"

    @property
    def within_groups(self) -> tuple[str, ...]:
        """The metrics that do not move with a group's share of patients."""
        return self.headline if self.target else ("auc", "sensitivity", "specificity")

    def title(self, metric: str) -> str:
        """A metric's title. Among three labels or more, it says whose sensitivity is meant."""
        is_of_one = len(self.task.labels) > 2 and metric in ("sensitivity", "specificity")
        return TITLES[metric] + f" for {self.task.positive}" * is_of_one

    def scorer(
        self, examples: Sequence[Example], inflation: float = 1
    ) -> LabelScorer | NumberScorer:
        if self.target:
            return NumberScorer(true_values(examples), groups(examples), inflation)
        return LabelScorer(self.task, self.task.indices(examples), groups(examples), inflation)

    def advantage(self, difference: Estimate) -> int:
        """Judges a difference in `metric`: 1 if clearly better, -1 if clearly worse, else 0."""
        higher = (difference.low > 0) - (difference.high < 0)
        return -higher if self.target else higher


@dataclass(frozen=True)
class AbstentionRates:
    """The share of texts that a method answered, and its error rate on them."""

    coverage: float
    error_when_answered: float | None


@dataclass(frozen=True)
class AnchorRankingSummary:
    """How the language model ranked labelled texts, over all the verdicts."""

    concordance: float
    beats_chance: float


@dataclass(frozen=True)
class TaskResult:
    """One task of a battery, by the AUC or, for a number, the RMSE."""

    visits: int
    alone: Estimate
    """Among the visits that have it."""
    added: Estimate
    """With every task, less without this one."""


@dataclass(frozen=True)
class MethodResult:
    """One method's held-out predictions, and their metrics."""

    predictions: tuple[Prediction, ...]
    """One for each of the evaluation's targets."""
    scores: Scores
    """The mean over runs, as in the paper."""
    of_predictions: Scores
    """The metrics of each text's mean probabilities over runs, which are what is printed."""

    @classmethod
    def of(cls, scorer: LabelScorer | NumberScorer, predictions: Sequence[Prediction]) -> Self:
        scores = scorer.of(predictions)
        if len(predictions[0].trials) == 1:
            return cls(tuple(predictions), scores, scores)
        means = [
            replace(prediction, trials=(Trial(prediction.probabilities),))
            for prediction in predictions
        ]
        return cls(tuple(predictions), scores, scorer.of(means))

    @property
    def metrics(self) -> dict[str, Estimate]:
        return self.scores.estimates

    @property
    def runs_differ(self) -> bool:
        return any(estimate.sd > 1e-9 for estimate in self.metrics.values())

    @cached_property
    def probabilities(self) -> Floats:
        return np.array([prediction.probabilities for prediction in self.predictions])

    @cached_property
    def ranking(self) -> Floats:
        return ranking(self.probabilities, [prediction.baseline for prediction in self.predictions])

    @property
    def values(self) -> Floats:
        return np.array([prediction.value for prediction in self.predictions])

    @property
    def anchor_check(self) -> AnchorRankingSummary | None:
        checks = [
            trial.anchoring
            for prediction in self.predictions
            for trial in prediction.trials
            if trial.anchoring
        ]
        if not (
            concordances := [check.concordance for check in checks if check.concordance is not None]
        ):
            return None
        return AnchorRankingSummary(
            fmean(concordances), fmean(bool(check.beats_chance) for check in checks)
        )

    @property
    def replies_repaired(self) -> int:
        return sum(
            reply.repaired for prediction in self.predictions for reply in prediction.replies
        )


@dataclass(frozen=True)
class Evaluation:
    """The results of several methods on the same held-out texts, and how they were obtained."""

    task: Task
    settings: MethodSettings
    split: Split
    methods: dict[str, MethodResult]
    warnings: tuple[str, ...]
    call_counts: CallCounts
    provenance: Provenance
    prompt: str | None = None
    matrix: DeltaMatrix | None = None
    against: str | None = None
    screener: Screener | None = None

    @property
    def outcome(self) -> OutcomeVariable:
        return OutcomeVariable(self.task, self.settings.target)

    @property
    def targets(self) -> list[Example]:
        return self.split.targets

    @cached_property
    def truth(self) -> Indices:
        return self.task.indices(self.targets)

    @property
    def of_speech(self) -> list[str]:
        """The methods that look at what was said."""
        return [n for n in self.methods if n == SCREENER or not method_named(n).confounder]

    @property
    def lead(self) -> str:
        """The method that the report looks at most closely. Never chosen by its score."""
        preferred = (SCREENER, PAPERS_METHOD, *self.of_speech, *self.methods)
        return next(name for name in preferred if name in self.methods)

    @property
    def reference(self) -> str | None:
        """The method that the others are compared with, if there is one."""
        usual = (FLOOR,) if self.settings.target else (SCREENER, PAPERS_METHOD)
        return self.against or next((name for name in usual if name in self.methods), None)

    @cached_property
    def differences(self) -> dict[str, dict[str, Estimate]]:
        """Each other method less the reference."""
        return {
            name: result.scores.less(self.methods[self.reference].scores)
            for name, result in self.methods.items()
            if self.reference and name != self.reference
        }

    def by_task(self, method: str) -> dict[str, TaskResult]:
        """In a battery: how well each task does alone, and what it adds to the others."""
        result, tasks = self.methods[method], list(self.task.battery)
        used = {task_of(member) for member in result.predictions[0].member_predictions}
        results = {}
        for task in (task for task in tasks if task in used):
            have = [n for n, target in enumerate(self.targets) if task in target.transcript.by_task]
            if not have:
                continue
            scorer = self.outcome.scorer([self.targets[n] for n in have])
            alone = scorer.of([of_tasks(result.predictions[n], [task]) for n in have])
            others = [of_tasks(p, [t for t in tasks if t != task]) for p in result.predictions]
            without = MethodResult.of(self.outcome.scorer(self.targets), others).of_predictions
            metric = self.outcome.metric
            results[task] = TaskResult(
                len(have), alone.estimates[metric], result.of_predictions.less(without)[metric]
            )
        return results

    def in_this_cohort(self, method: str) -> Floats:
        """Each text's probabilities, given how common each label is among the evaluated texts."""
        counts = np.bincount(self.truth, minlength=len(self.task.labels)).clip(0.5)
        return reweighted(self.methods[method].probabilities, counts / self._priors(method))

    def in_a_clinic(self, method: str, prevalence: float) -> Floats:
        """Each text's probabilities, where this share of people has the positive label."""
        probabilities = self.methods[method].probabilities
        return at_prevalence(probabilities, self.task, prevalence, self._priors(method))

    def _priors(self, method: str) -> tuple[float, ...]:
        screener = self.screener if method == SCREENER else None
        return screener.priors if screener else (1,) * len(self.task.labels)

    def predicted_labels(self, method: str) -> Indices:
        """Each text's label, whether or not the method was sure enough to give it."""
        labels = map(self.task.label_of, self.methods[method].predictions)
        return np.array(list(map(self.task.order.index, labels)))

    def confusion(self, method: str) -> dict[str, dict[str, int]]:
        """Texts by their true label, and then by the label that they were given."""
        order, predicted = self.task.order, self.predicted_labels(method)
        return {
            true: {
                called: int(np.sum((self.truth == row) & (predicted == column)))
                for column, called in enumerate(order)
            }
            for row, true in enumerate(order)
        }

    def abstention(self, method: str) -> AbstentionRates | None:
        if not self.settings.abstain:
            return None
        answered = np.array(
            [not prediction.uncertain for prediction in self.methods[method].predictions]
        )
        wrong = (self.predicted_labels(method) != self.truth)[answered]
        return AbstentionRates(float(answered.mean()), float(wrong.mean()) if len(wrong) else None)
