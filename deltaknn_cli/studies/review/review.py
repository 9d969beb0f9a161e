"""An evaluation, with the answers to a reviewer's questions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.folds import groups
from deltaknn_cli.studies.comparison import Comparison, comparison_of
from deltaknn_cli.studies.evaluation.design import EvaluationDesign, ReviewOptions
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.review import chance, demographics, result_warnings
from deltaknn_cli.studies.review.cohort import CohortDescription, describe
from deltaknn_cli.studies.statistics import clinical
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.subsets import Subset


@dataclass(frozen=True)
class EvaluationWithChecks:
    """An evaluation with the answers to a reviewer's questions.

    Each table is by method, and is empty where its question was not asked or has no meaning.
    """

    evaluation: Evaluation
    review_options: ReviewOptions
    seed: int
    cohort: CohortDescription
    training_cohort: CohortDescription | None
    """The people who were trained on, if they are not those who were evaluated."""
    speech_added: demographics.GainOverDemographics | None
    subgroups: dict[str, demographics.SubgroupResult]
    repeats: dict[str, dict[str, chance.SpreadAcrossRepeats]]
    permuted: dict[str, chance.PermutationTest]
    calibration: dict[str, dict[str, Estimate]]
    predictive_values: dict[str, dict[str, Estimate]]
    subset: Subset
    """Of the dataset whose people were evaluated."""
    training_subset: Subset | None

    @cached_property
    def comparison(self) -> Comparison:
        """It is made only for a report that shows it, as parsing takes a while."""
        return comparison_of(self.subset)


def review(
    resources: StoredResources,
    evaluation: Evaluation,
    design: EvaluationDesign,
    review_options: ReviewOptions,
    repeats: dict[str, dict[str, chance.SpreadAcrossRepeats]],
) -> EvaluationWithChecks:
    dataset, methods = resources.dataset, evaluation.methods
    shuffles, prevalence = review_options.permutations, review_options.prevalence
    added = demographics.speech_added(resources, evaluation)
    warnings = (*evaluation.warnings, *result_warnings.of_results(evaluation, added))
    trained = evaluation.split.only_training
    tested = replace(dataset, name=design.test) if design.test else dataset
    return EvaluationWithChecks(
        replace(evaluation, warnings=warnings),
        review_options,
        design.seed,
        _cohort(tested, evaluation.targets),
        _cohort(dataset, trained) if trained else None,
        added,
        demographics.subgroups(evaluation),
        repeats,
        {
            n: chance.permute(resources, evaluation, n, shuffles, design.seed)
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
        tested.subset,
        dataset.subset if design.test else None,
    )


def _cohort(dataset: OpenDataset, examples: Sequence[Example]) -> CohortDescription:
    """Describes the examples' documents, as an example for a number has lost its label."""
    ids = {example.transcript.id for example in examples}
    return describe(
        [document for document in dataset.visits if document.transcript.id in ids], dataset.task
    )


def _calibration(evaluation: Evaluation, method: str) -> dict[str, Estimate]:
    positive = evaluation.task.order.index(evaluation.task.positive)
    probability = evaluation.in_this_cohort(method)[:, positive]
    return clinical.calibration(
        evaluation.truth == positive, probability, groups(evaluation.targets)
    )
