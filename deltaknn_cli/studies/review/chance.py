"""Is it luck? The folds are drawn again, and the labels are shuffled between people."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from types import SimpleNamespace
from typing import cast

import numpy as np
from joblib import Parallel, cpu_count, delayed
from sklearn import config_context

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.catalogue import method_named, needs_of
from deltaknn_cli.methods.folds import groups, true_values
from deltaknn_cli.studies.evaluation.design import SCREENER
from deltaknn_cli.studies.evaluation.results import Evaluation, OutcomeVariable
from deltaknn_cli.studies.held_out import cross_predict, predict_fold
from deltaknn_cli.studies.splits import Split
from deltaknn_cli.studies.statistics.metrics import auc, ranking
from deltaknn_cli.workflows.resources.stored_resources import StoredResources

REFITTED = "labels shuffled, method fitted again"
FIXED = "labels shuffled, predictions fixed"
WIDENED = f"{FIXED}, variance doubled"
SECONDS_WORTH_MORE_CORES = 15
SHUFFLES_AT_ONCE = 5
IN_THE_TEXTS = {"demographics", "times"}


@dataclass(frozen=True)
class SpreadAcrossRepeats:
    """One metric in each draw of the folds."""

    values: list[float]
    mean: float
    sd: float
    min: float
    max: float


@dataclass(frozen=True)
class PermutationTest:
    """The p-value from shuffling the labels, and which kind of test gave it."""

    p_value: float
    """One-sided, and not corrected for the number of methods."""
    test: str


def redrawn(split: Split, repeats: int) -> Iterator[Split]:
    """The splits for each draw of the folds after the first."""
    return (split.redrawn((split.seed or 0) + step) for step in range(1, repeats))


def repeat(
    resources: StoredResources, evaluation: Evaluation, repeats: int
) -> dict[str, dict[str, SpreadAcrossRepeats]]:
    """The spread of each method's metrics over several draws of the folds."""
    scorer = evaluation.outcome.scorer(evaluation.targets)
    by_method = {name: [result.metrics] for name, result in evaluation.methods.items()}
    for split in redrawn(evaluation.split, repeats):
        predicted = cross_predict(resources, list(by_method), evaluation.settings, split.folds)
        for name, by_text in predicted.items():
            by_method[name].append(
                scorer.of([by_text[target] for target in evaluation.targets]).estimates
            )
    return {
        name: {metric: _spread([draw[metric].value for draw in draws]) for metric in draws[0]}
        for name, draws in by_method.items()
    }


def _spread(values: list[float]) -> SpreadAcrossRepeats:
    return SpreadAcrossRepeats(values, fmean(values), stdev(values), min(values), max(values))


def permute(
    resources: StoredResources, evaluation: Evaluation, name: str, count: int, seed: int
) -> PermutationTest:
    """Tests one method against `count` shuffles of the labels between people."""
    outcome, split = evaluation.outcome, evaluation.split
    predictions = evaluation.methods[name].predictions
    observed = _merit(outcome, split.targets, predictions)
    progress = resources.dataset.progress
    progress.start(f"{name}, shuffles", count)
    if refit := _is_cheap_to_refit(name, evaluation.settings):
        settings = replace(evaluation.settings, abstain=None)
        by_chance = _ShuffledRefit(resources, name, settings, split, seed).spread_over(
            resources, count
        )
    else:
        shuffles = (shuffled(split.targets, np.random.default_rng([seed, n])) for n in range(count))
        by_chance = ([_merit(outcome, examples, predictions)] for examples in shuffles)
    merits: list[float] = []
    for batch in by_chance:
        merits += batch
        progress.advance(steps=len(batch))
    chance, test = np.array(merits), REFITTED if refit else FIXED
    if not refit and len(split.folds) > 1 and _learns(name, evaluation):
        # Two folds each learn from the other's labels, so a fluke in the pair is counted twice.
        chance, test = chance.mean() + math.sqrt(2) * (chance - chance.mean()), WIDENED
    as_good = int(np.sum(~(chance < observed - 1e-9)))
    return PermutationTest(math.nan if math.isnan(observed) else (as_good + 1) / (count + 1), test)


def _learns(name: str, evaluation: Evaluation) -> bool:
    if name != "zero-shot":
        return name != SCREENER
    anchored = any(prediction.anchoring for prediction in evaluation.methods[name].predictions)
    return anchored or evaluation.settings.calibrate


def _is_cheap_to_refit(name: str, settings: MethodSettings) -> bool:
    """Whether a method can be fitted to other labels without the model: a prompt shows them."""
    if name == SCREENER:
        return False
    return not (method_named(name).checkpoint or "llm" in needs_of(name, settings))


@dataclass(frozen=True)
class _ShuffledRefit:
    """Fits a method again to shuffled labels, and gives its merit under each shuffle."""

    resources: Resources
    name: str
    settings: MethodSettings
    split: Split
    seed: int

    def spread_over(self, resources: StoredResources, count: int) -> Iterator[list[float]]:
        """The merits in batches, on several cores if slow. Each shuffle has its own seed."""
        started = time.monotonic()
        yield self(range(1))
        slow = (time.monotonic() - started) * count > SECONDS_WORTH_MORE_CORES
        batches = [
            range(count)[n : n + SHUFFLES_AT_ONCE] for n in range(1, count, SHUFFLES_AT_ONCE)
        ]
        cores = resources.dataset.runtime.threads or cpu_count()
        if not slow or cores == 1 or set(method_named(self.name).needs) - IN_THE_TEXTS:
            yield from map(self, batches)
            return
        # An open store cannot go to another process, and this method needs only the task.
        portable = replace(self, resources=cast(Resources, SimpleNamespace(task=resources.task)))
        pool = Parallel(cores, return_as="generator", max_nbytes=None)
        yield from pool(map(delayed(portable), batches))

    def __call__(self, shuffles: range) -> list[float]:
        # The evaluation itself has checked these tables and settings.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            return [self._once(np.random.default_rng([self.seed, n])) for n in shuffles]

    def _once(self, random: np.random.Generator) -> float:
        sides = [side for side in (self.split.targets, self.split.only_training) if side]
        new = {a: b for side in sides for a, b in zip(side, shuffled(side, random), strict=True)}
        folds = self.split.relabelled(new).folds
        try:
            by_fold = [
                predict_fold(self.resources, self.name, self.settings, fold) for fold in folds
            ]
        except DeltaKnnError:
            # A shuffle that leaves a fold without a label counts against the method.
            return math.nan
        return _merit(
            OutcomeVariable(self.resources.task, self.settings.target),
            [example for fold in folds for example in fold.held_out],
            [prediction for predictions in by_fold for prediction in predictions],
        )


def _merit(
    outcome: OutcomeVariable, examples: Sequence[Example], predictions: Sequence[Prediction]
) -> float:
    """The AUC, or the RMSE made negative."""
    if outcome.target:
        errors = np.array([prediction.value for prediction in predictions]) - true_values(examples)
        return -math.sqrt(np.mean(errors**2))
    truth, baselines = (
        outcome.task.indices(examples),
        [prediction.baseline for prediction in predictions],
    )
    runs = np.swapaxes(
        [[trial.probabilities for trial in prediction.trials] for prediction in predictions], 0, 1
    )
    return fmean(auc(truth, ranking(run, baselines))[0] for run in runs)


def shuffled(examples: Sequence[Example], random: np.random.Generator) -> list[Example]:
    """The examples, with each person given another's label or number for all their texts.

    Those whose texts differ in it exchange them with others who have as many, in any order.
    """
    truths = [(example.label, example.value) for example in examples]
    people, pools = defaultdict(list), defaultdict(list)
    for index, person in enumerate(groups(examples).tolist()):
        people[person].append(index)
    for texts in people.values():
        pools[len(texts) if len({truths[i] for i in texts}) > 1 else 1].append(texts)
    source = np.arange(len(examples))
    for pool in pools.values():
        for texts, donor in zip(pool, random.permutation(len(pool)), strict=True):
            source[texts] = np.resize(random.permutation(pool[donor]), len(texts))
    return [
        Example(example.transcript, *truths[i]) for example, i in zip(examples, source, strict=True)
    ]
