"""All that `evaluate` does: the evaluation, and the answers to a reviewer's questions."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.catalogue import METHODS
from deltaknn_cli.methods.folds import groups
from deltaknn_cli.methods.runnable import runnable
from deltaknn_cli.studies.evaluation.design import Design, Questions
from deltaknn_cli.studies.evaluation.external import ExternalTest
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.evaluation.run import cost_on, evaluate_on, resources_of
from deltaknn_cli.studies.review import cautions, demographics, luck
from deltaknn_cli.studies.review.cohort import Cohort, describe
from deltaknn_cli.studies.splits import Split, split, untrained
from deltaknn_cli.studies.statistics import clinical
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import StoredResources
from deltaknn_cli.workflows.stored_model import Usage


@dataclass(frozen=True)
class Findings:
    """Each table is by method, and is empty where its question was not asked or has no meaning."""

    evaluation: Evaluation
    questions: Questions
    seed: int
    cohort: Cohort
    training_cohort: Cohort | None
    """Where other people than the evaluated were trained on."""
    speech_added: demographics.SpeechAdded | None
    subgroups: dict[str, demographics.Subgroup]
    repeats: dict[str, dict[str, luck.Spread]]
    permuted: dict[str, luck.Permuted]
    calibration: dict[str, dict[str, Estimate]]
    predictive_values: dict[str, dict[str, Estimate]]


def evaluate(dataset: OpenDataset, design: Design, questions: Questions) -> Findings:
    dataset, design, made, external = _plan(dataset, design, questions)
    # The screener goes first, so that its model and the methods' are never in memory together.
    screened = external.run(made.targets, design.choices) if external else None
    with resources_of(dataset, design) as resources:
        design, notes = _with_methods(resources, design, questions, made)
        evaluation = evaluate_on(resources, design, made)
        draws = questions.repeats or 1
        repeats = luck.repeat(resources, evaluation, draws) if draws > 1 else {}
        evaluation = replace(
            evaluation,
            warnings=(*evaluation.warnings, *notes),
            usage=resources.usage,
            against=questions.against,
        )
        evaluation = screened.joining(evaluation) if screened else evaluation
        return _review(resources, evaluation, design, questions, repeats)


def cost(dataset: OpenDataset, design: Design, questions: Questions) -> Usage:
    if questions.screener:
        raise UsageError("--dry-run cannot count a screener's calls.", "Leave it out.")
    dataset, design, made, _ = _plan(dataset, design, questions)
    with resources_of(dataset, design) as resources:
        design, _ = _with_methods(resources, design, questions, made)
        return cost_on(resources, design, [made, *luck.redrawn(made, questions.repeats or 1)])


def _plan(
    dataset: OpenDataset, design: Design, questions: Questions
) -> tuple[OpenDataset, Design, Split, ExternalTest | None]:
    if not questions.screener:
        design = design.spelt_as_in(dataset.documents)
        questions.require_fit_for(design)
        return dataset, design, split(dataset, design), None
    external = ExternalTest.of(dataset, os.fspath(questions.screener), design)
    target = external.screener.method.target
    design = replace(design, settings=replace(design.settings, target=target))
    questions.require_fit_for(design)
    if not questions.rivals(design):
        dataset, design = external.dataset, replace(design, test=None)
        # A number has a floor beside it, and that is cross-validated.
        if not target:
            return dataset, design, untrained(dataset, external.seen), external
    return dataset, design, split(dataset, design, external.seen), external


def _with_methods(
    resources: StoredResources, design: Design, questions: Questions, made: Split
) -> tuple[Design, list[str]]:
    notes: list[str] = []
    if not (design.methods or questions.screener):
        cheap = [name for name, method in METHODS.items() if method.default]
        trainings = [fold.training for fold in made.folds]
        names, left_out = runnable(cheap, resources, design.settings, trainings)
        notes = [f"Not run: {', '.join(unable)}. {why}" for why, unable in left_out.items()]
        design = replace(design, methods=names)
    return replace(design, methods=questions.rivals(design)), notes


def _review(
    resources: StoredResources,
    evaluation: Evaluation,
    design: Design,
    questions: Questions,
    repeats: dict[str, dict[str, luck.Spread]],
) -> Findings:
    dataset, methods = resources.dataset, evaluation.methods
    shuffles, prevalence = questions.permutations, questions.prevalence
    added = demographics.speech_added(resources, evaluation)
    warnings = (*evaluation.warnings, *cautions.of_results(evaluation, added))
    trained = evaluation.split.only_training
    return Findings(
        replace(evaluation, warnings=warnings),
        questions,
        design.seed,
        _cohort(replace(dataset, name=design.test or dataset.name), evaluation.targets),
        _cohort(dataset, trained) if trained else None,
        added,
        demographics.subgroups(evaluation),
        repeats,
        {
            n: luck.permute(resources, evaluation, n, shuffles, design.seed)
            for n in methods
            if shuffles
        },
        {name: _calibration(evaluation, name) for name in methods if not design.settings.target},
        {
            name: clinical.predictive_values(
                result.metrics["sensitivity"], result.metrics["specificity"], prevalence
            )
            for name, result in methods.items()
            if prevalence
        },
    )


def _cohort(dataset: OpenDataset, examples: Sequence[Example]) -> Cohort:
    """From the documents, since an example for a number has lost its label and that number."""
    ids = {each.transcript.id for each in examples}
    return describe([d for d in dataset.documents if d.transcript.id in ids], dataset.task)


def _calibration(evaluation: Evaluation, method: str) -> dict[str, Estimate]:
    positive = evaluation.task.order.index(evaluation.task.positive)
    probability = evaluation.in_this_cohort(method)[:, positive]
    return clinical.calibration(
        evaluation.truth == positive, probability, groups(evaluation.targets)
    )
