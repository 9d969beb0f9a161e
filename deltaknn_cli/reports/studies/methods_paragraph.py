"""A methods paragraph for a paper. Each sentence is there only if this run did what it says."""

from collections.abc import Iterator

from deltaknn_cli.core.errors import listed
from deltaknn_cli.reports.subset_reports import subset_sentence
from deltaknn_cli.studies.evaluation.design import SCREENER
from deltaknn_cli.studies.evaluation.method_descriptions import decision_rule
from deltaknn_cli.studies.evaluation.provenance import ERROR_INTERVALS, INTERVALS
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.review.chance import FIXED, REFITTED, WIDENED
from deltaknn_cli.studies.review.cohort import CohortDescription
from deltaknn_cli.studies.review.review import EvaluationWithChecks
from deltaknn_cli.studies.statistics.metrics import TITLES

PERMUTATIONS = {
    REFITTED: "with the whole design fitted again each time",
    FIXED: "against the fixed held-out predictions",
    WIDENED: "against the fixed held-out predictions; as folds learn from each other's labels, the "
    "variance of that null distribution was doubled, which makes the test approximate",
}


def methods_paragraph(reviewed: EvaluationWithChecks) -> str:
    evaluation = reviewed.evaluation
    parts = (_design(reviewed), _methods(evaluation), _metrics(evaluation), _review(reviewed))
    software = f"The software was {evaluation.provenance.versions}."
    return " ".join([*(sentence for part in parts for sentence in part), software])


def _design(reviewed: EvaluationWithChecks) -> Iterator[str]:
    evaluation, split = reviewed.evaluation, reviewed.evaluation.split
    people = len({target.transcript.participant for target in split.targets})
    yield (
        f"We predicted {evaluation.settings.target or 'the label'} from {len(split.targets)} "
        f"transcripts of {people} people ({_visits(reviewed.cohort)})."
    )
    yield from subset_sentence(reviewed.subset)
    if split.left_out:
        yield (
            f"Another {split.left_out} lacked a label or fact that was needed, and were left out."
        )
    if evaluation.screener:
        yield (
            "The screener was applied unchanged, and only the other methods were trained."
            if len(evaluation.methods) > 1
            else "Nothing was fitted to them."
        )
    if split.seed is not None:
        stratified = "" if evaluation.settings.target else "stratified "
        yield (
            f"We used {stratified}{len(split.folds)}-fold cross-validation (seed {split.seed}), "
            "kept each person in one fold, and pooled the held-out predictions."
        )
    elif split.fact:
        yield (
            f"We held out each of {len(split.folds)} values of {split.fact} in turn, trained on "
            "other people only, and pooled the held-out predictions."
        )
    elif reviewed.training_cohort:
        yield f"Training used other people's transcripts ({_visits(reviewed.training_cohort)})."


def _visits(cohort: CohortDescription) -> str:
    return ", ".join(f"{label}: {count}" for label, count in cohort.visits.items() if count)


def _methods(evaluation: Evaluation) -> Iterator[str]:
    record, settings = evaluation.provenance, evaluation.settings
    for name in evaluation.methods:
        yield f"The method \u201c{name}\u201d was {record.methods[name]}."
    if record.model:
        yield f"The language model was {record.model}{f' ({record.recipe})' * bool(record.recipe)}."
    if settings.calibrate:
        yield "Probabilities were calibrated by Platt scaling, within the training texts."
    if settings.abstain:
        yield (
            f"Methods could abstain, at a conformal error rate of {settings.abstain:g}; the "
            "metrics count every text, by its likeliest label."
        )


def _metrics(evaluation: Evaluation) -> Iterator[str]:
    task, results = evaluation.task, evaluation.methods.values()
    intervals = ERROR_INTERVALS if evaluation.settings.target else INTERVALS
    if not evaluation.settings.target:
        if evaluation.methods.keys() - {SCREENER}:
            yield f"{decision_rule(task)}{', except by the screener' * bool(evaluation.screener)}."
        if len(task.labels) > 2:
            yield (
                "The AUC is the mean of each label against the rest, and sensitivity and "
                f"specificity are for {task.positive}."
            )
        if any(result.ranking is not result.probabilities for result in results):
            yield "For the AUC, each fold's intercept was set to the folds' mean before pooling."
    if any(result.runs_differ for result in results):
        yield f"Metrics are means over {evaluation.settings.runs} runs."
    yield f"The 95% intervals count each person once, and are {intervals}."


def _review(reviewed: EvaluationWithChecks) -> Iterator[str]:
    evaluation, options = reviewed.evaluation, reviewed.review_options
    if count := len(evaluation.differences):
        yield (
            f"We made {count} paired comparison{'s' * (count > 1)} with {evaluation.reference} on "
            "each metric (Newcombe's interval), with no correction for multiplicity."
        )
    if (added := reviewed.speech_added) and added.together:
        yield (
            f"To see what speech adds, we cross-validated a regression on {listed(added.facts)}, "
            "with and without each method's held-out score; a missing fact counted as the mean."
        )
    if reviewed.repeats:
        yield f"The folds were drawn {options.repeats} times; the main results are the first's."
    for test in dict.fromkeys(permuted.test for permuted in reviewed.permuted.values()):
        tested = listed(
            name for name, permuted in reviewed.permuted.items() if permuted.test == test
        )
        yield (
            f"For {tested}, one-sided and uncorrected p-values of the "
            f"{TITLES[evaluation.outcome.metric]} come from {options.permutations} permutations "
            f"between people (seed {reviewed.seed}), {PERMUTATIONS[test]}."
        )
    if options.prevalence:
        yield f"Predictive values assume a prevalence of {100 * options.prevalence:g}%."
