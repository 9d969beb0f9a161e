"""A screener's record: an ordinary evaluation of its held-out judgements of its training texts."""

from dataclasses import replace
from statistics import fmean

from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.catalogue import METHODS
from deltaknn_cli.methods.combining.stacked import StackedClassifier
from deltaknn_cli.methods.folds import fewest_people, groups, inner_folds
from deltaknn_cli.methods.runnable import runnable
from deltaknn_cli.studies.evaluation.design import SCREENER, EvaluationDesign
from deltaknn_cli.studies.evaluation.results import FLOOR, Evaluation, MethodResult
from deltaknn_cli.studies.evaluation.run import evaluate_on
from deltaknn_cli.studies.review.result_warnings import against_chance
from deltaknn_cli.studies.splits import Split
from deltaknn_cli.studies.statistics.intervals import newcombe
from deltaknn_cli.studies.statistics.metrics import CHANCE
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.screeners.screener import MemberRecord, MetricEstimate, TrackRecord

INFLATION = 1.5
"""The folds learn from each other's texts, and the screener from them all, so its result on new
people strays further from the record than the count of people suggests (Bates et al., 2024)."""


def record_of(
    stack: StackedClassifier,
    resources: StoredResources,
    method: MethodSettings,
    examples: list[Example],
) -> TrackRecord:
    """The record of a stack that was fitted to `examples`. Nothing here asks the model."""
    evaluation = _evaluation(stack, resources, method, examples)
    outcome, result = evaluation.outcome, evaluation.methods[SCREENER]
    scorer, metric = outcome.scorer(examples), outcome.metric

    def figure(predictions: list[Prediction]) -> float:
        return scorer.of(predictions).estimates[metric].value

    def member(name: str) -> MemberRecord:
        others = [other for other in method.members if other != name]
        alone = figure([prediction.member_predictions[name] for prediction in stack.out_of_fold])
        return MemberRecord(alone, figure(stack.cross_blended(others)) if others else None)

    rivals = {name: rival for name, rival in evaluation.methods.items() if name != SCREENER}
    floor = rivals.pop(FLOOR, None)
    return TrackRecord(
        texts=len(examples),
        people=len(set(groups(examples))),
        folds=len(evaluation.split.folds),
        figures={
            name: MetricEstimate(e.value, e.low, e.high) for name, e in result.metrics.items()
        },
        beats_chance=against_chance(evaluation, SCREENER) > 0,
        members={name: member(name) for name in method.members},
        confusion={} if method.target else evaluation.confusion(SCREENER),
        floor=floor.metrics[metric].value if floor else None,
        confounders={
            name: rival.metrics[metric].value
            for name, rival in rivals.items()
            if against_chance(evaluation, name) > 0
            and outcome.advantage(result.scores.less(rival.scores)[metric]) <= 0
        },
        model_discriminates=_model_discriminates(result, examples),
    )


def _evaluation(
    stack: StackedClassifier,
    resources: StoredResources,
    method: MethodSettings,
    examples: list[Example],
) -> Evaluation:
    """The stack's evaluation, beside the methods that see nothing of what was said."""
    folds, settings = inner_folds(examples, method.seed), MethodSettings(target=method.target)
    blind = [name for name, entry in METHODS.items() if entry.confounder and entry.default]
    blind = [name for name in blind if name not in method.members]
    # A fold whose people all lack a fact could not learn from it.
    names = set(blind).intersection(
        *(runnable(blind, resources, settings, [fold.training])[0] for fold in folds)
    )
    split = Split(f"{len(folds)}-fold cross-validation, grouped by participant", folds)
    rivals = evaluate_on(
        resources, EvaluationDesign(methods=sorted(names), settings=settings), split
    )
    held_out = MethodResult.of(rivals.outcome.scorer(examples, INFLATION), stack.out_of_fold)
    means = replace(held_out, scores=held_out.of_predictions)
    return replace(rivals, methods={SCREENER: means} | rivals.methods)


def _model_discriminates(result: MethodResult, examples: list[Example]) -> bool:
    """Whether the model ranked the anchors above chance, with no help from neighbours' labels."""
    checks = (prediction.anchoring for prediction in result.predictions)
    if not (
        concordances := [
            check.concordance for check in checks if check and check.concordance is not None
        ]
    ):
        return False
    people = fewest_people(examples)
    low, _ = newcombe(fmean(concordances), [(people, people)] * 2)
    return low > CHANCE
