"""All that `evaluate` does: the evaluation, and the answers to a reviewer's questions."""

import os
from dataclasses import replace

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.methods.catalogue import METHODS
from deltaknn_cli.methods.runnable import runnable
from deltaknn_cli.studies.evaluation.design import EvaluationDesign, ReviewOptions
from deltaknn_cli.studies.evaluation.external import ExternalTest
from deltaknn_cli.studies.evaluation.run import cost_on, evaluate_on, resources_of
from deltaknn_cli.studies.review import chance
from deltaknn_cli.studies.review.review import EvaluationWithChecks, review
from deltaknn_cli.studies.splits import Split, make_split, untrained
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.caching_model import CallCounts
from deltaknn_cli.workflows.resources.stored_resources import StoredResources


def evaluate(
    dataset: OpenDataset, design: EvaluationDesign, review_options: ReviewOptions
) -> EvaluationWithChecks:
    dataset, design, split, external = _plan(dataset, design, review_options)
    # The screener goes first, so that its model and the methods' are never in memory together.
    screened = external.run(split.targets, design.build_options) if external else None
    with resources_of(dataset, design) as resources:
        design, notes = _with_methods(resources, design, review_options, split)
        evaluation = evaluate_on(resources, design, split)
        draws = review_options.repeats or 1
        repeats = chance.repeat(resources, evaluation, draws) if draws > 1 else {}
        evaluation = replace(
            evaluation,
            warnings=(*evaluation.warnings, *notes),
            call_counts=resources.call_counts,
            against=review_options.against,
        )
        evaluation = screened.joining(evaluation) if screened else evaluation
        return review(resources, evaluation, design, review_options, repeats)


def cost(
    dataset: OpenDataset, design: EvaluationDesign, review_options: ReviewOptions
) -> CallCounts:
    """The model calls that `evaluate` would make."""
    if review_options.screener:
        raise UsageError("--dry-run cannot count a screener's calls.", "Leave it out.")
    dataset, design, split, _ = _plan(dataset, design, review_options)
    with resources_of(dataset, design) as resources:
        design, _ = _with_methods(resources, design, review_options, split)
        return cost_on(
            resources, design, [split, *chance.redrawn(split, review_options.repeats or 1)]
        )


def _plan(
    dataset: OpenDataset, design: EvaluationDesign, review_options: ReviewOptions
) -> tuple[OpenDataset, EvaluationDesign, Split, ExternalTest | None]:
    if not review_options.screener:
        design = design.spelt_as_in(dataset.documents)
        review_options.require_fit_for(design)
        return dataset, design, make_split(dataset, design), None
    external = ExternalTest.of(dataset, os.fspath(review_options.screener), design)
    target = external.screener.method.target
    design = replace(design, settings=replace(design.settings, target=target))
    review_options.require_fit_for(design)
    if not review_options.rivals(design):
        dataset, design = external.dataset, replace(design, test=None)
        # A number has a floor beside it, and that is cross-validated.
        if not target:
            return dataset, design, untrained(dataset, external.seen), external
    return dataset, design, make_split(dataset, design, external.seen), external


def _with_methods(
    resources: StoredResources,
    design: EvaluationDesign,
    review_options: ReviewOptions,
    split: Split,
) -> tuple[EvaluationDesign, list[str]]:
    """The design with its methods named, and a note for those that cannot run."""
    notes: list[str] = []
    if not (design.methods or review_options.screener):
        cheap = [name for name, method in METHODS.items() if method.default]
        trainings = [fold.training for fold in split.folds]
        names, left_out = runnable(cheap, resources, design.settings, trainings)
        notes = [f"Not run: {', '.join(unable)}. {why}" for why, unable in left_out.items()]
        design = replace(design, methods=names)
    return replace(design, methods=review_options.rivals(design)), notes
