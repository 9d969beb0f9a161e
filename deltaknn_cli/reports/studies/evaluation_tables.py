"""The tables of an evaluation."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from deltaknn_cli.core.errors import listed
from deltaknn_cli.reports.blocks import Block, Heading, Table, Verbatim, WithInterval
from deltaknn_cli.reports.formatting import interval, number, p_value
from deltaknn_cli.studies.evaluation.design import SCREENER
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.review.cohort import FACT_TITLES, CohortDescription, FactComparison
from deltaknn_cli.studies.review.review import EvaluationWithChecks
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.studies.statistics.metrics import TITLES

TableRows = list[list[str | WithInterval]]


def with_interval(estimate: Estimate) -> WithInterval:
    spread = f" ± {number(estimate.sd)}" if estimate.sd > 0.0005 else ""
    return WithInterval(f"{number(estimate.value)}{spread}", interval(estimate.low, estimate.high))


def signed(estimate: Estimate) -> WithInterval:
    figure = number(estimate.value, signed=True) + "*" * estimate.excludes_zero
    return WithInterval(figure, interval(estimate.low, estimate.high, signed=True))


def by_method(
    title: str, found: Mapping[str, Mapping[str, Estimate]], metrics: Iterable[str], note: str = ""
) -> Table:
    metrics = list(metrics)
    rows: TableRows = [
        [name, *(with_interval(figures[metric]) for metric in metrics)]
        for name, figures in found.items()
    ]
    return Table(title, ["Method", *(TITLES[metric] for metric in metrics)], rows, note)


def comparison(evaluation: Evaluation, metrics: Sequence[str] = ()) -> Iterator[Table]:
    methods = evaluation.methods
    metrics = metrics or list(methods[evaluation.lead].metrics)
    varying = {
        n: result.of_predictions.estimates for n, result in methods.items() if result.runs_differ
    }
    runs = f"the mean ± SD of {evaluation.settings.runs} runs; " if varying else ""
    title = f"{len(evaluation.targets)} texts, {evaluation.split.description}; {runs}95% intervals"
    task = evaluation.task
    note = f"Sensitivity and specificity are for {task.positive}. The AUC is the labels' mean."
    note *= len(task.labels) > 2 and "sensitivity" in metrics
    yield by_method(
        title, {name: result.metrics for name, result in methods.items()}, metrics, note
    )
    if varying:
        title = "With each text's runs averaged first, as in the predictions"
        yield by_method(title, varying, metrics)
    if shares := {name: share for name in methods if (share := evaluation.abstention(name))}:
        rows = [[n, number(a.coverage), number(a.error_when_answered)] for n, a in shares.items()]
        yield Table("Abstention", ["Method", "Answered", "Error when answered"], rows)


def at_home(evaluation: Evaluation) -> Iterator[Table]:
    """A screener's own record, beside how it did here."""
    if screener := evaluation.screener:
        here = evaluation.methods[SCREENER].metrics
        at_home = {
            name: Estimate(f.value, 0, f.low, f.high) for name, f in screener.record.figures.items()
        }
        metrics = evaluation.outcome.within_groups
        rows: TableRows = [
            [where, *(with_interval(found[metric]) for metric in metrics)]
            for where, found in (
                (f"Its own {screener.record.people} people", at_home),
                ("Here", here),
            )
        ]
        yield Table(
            f"How {screener.name} travels",
            ["Cohort", *map(TITLES.__getitem__, metrics)],
            rows,
        )


def confusion(evaluation: Evaluation, method: str) -> Table:
    sensitivities = evaluation.methods[method].of_predictions.sensitivities
    rows: TableRows = [
        [label, *map(str, counts.values()), with_interval(sensitivities[label])]
        for label, counts in evaluation.confusion(method).items()
    ]
    headers = ["True label", *evaluation.task.order, "Sensitivity"]
    return Table(f"What {method} called each label's texts", headers, rows)


def differences(evaluation: Evaluation) -> Iterator[Table]:
    metrics = evaluation.outcome.headline
    if found := evaluation.differences:
        yield Table(
            f"Difference from {evaluation.reference}",
            ["Method", *(TITLES[metric] for metric in metrics)],
            [
                [name, *(signed(figures[metric]) for metric in metrics)]
                for name, figures in found.items()
            ],
            f"Only * is beyond the noise. {comparisons_made(evaluation)}",
        )


def comparisons_made(evaluation: Evaluation) -> str:
    count = len(evaluation.differences)
    return f"{count} comparison{'s' * (count > 1)} on each metric, with no correction."


def tasks(evaluation: Evaluation) -> Iterator[Table]:
    title = TITLES[evaluation.outcome.metric]
    if by_task := evaluation.by_task(evaluation.lead):
        yield Table(
            f"What each task adds, for {evaluation.lead}",
            ["Task", ">Visits", f"{title} alone", f"{title} added to the others"],
            [
                [n, str(r.visits), with_interval(r.alone), signed(r.added)]
                for n, r in by_task.items()
            ],
        )


def cohorts(reviewed: EvaluationWithChecks) -> Iterator[Table]:
    if reviewed.training_cohort:
        yield _cohort("Who was trained on", reviewed.training_cohort)
    yield _cohort(f"Who was {'tested' if reviewed.training_cohort else 'studied'}", reviewed.cohort)


def _cohort(title: str, cohort: CohortDescription) -> Table:
    rows = [
        ["People", *map(str, cohort.people.values()), ""],
        ["Visits", *map(str, cohort.visits.values()), ""],
    ]
    for name, fact in cohort.facts.items():
        rows += _fact_rows(FACT_TITLES.get(name, name), fact)
    tests = sorted({fact.test for fact in cohort.facts.values() if fact.test})
    note = "Mean (SD), or people (%). A person's visits are averaged first."
    note += f" * differs between the groups ({' or '.join(tests)} test)." * bool(tests)
    return Table(title, ["Fact", *cohort.people, "p"], rows, note)


def _fact_rows(title: str, fact: FactComparison) -> Iterator[list[str]]:
    groups = list(fact.by_label.values())
    p = p_value(fact.p_value) + "*" * fact.differs if fact.test else ""
    for value in groups[0].counts or ():
        counts = [(tally[value], sum(tally.values()) or 1) for g in groups if (tally := g.counts)]
        yield [f"{title}: {value}", *(f"{n} ({n / known:.0%})" for n, known in counts), p]
        p = ""
    if any(summary.mean is not None for summary in groups):
        yield [
            title,
            *(f"{number(summary.mean, 1)} ({number(summary.sd, 1)})" for summary in groups),
            p,
        ]
    if any(summary.missing for summary in groups):
        yield [f"{title} missing", *(str(summary.missing) for summary in groups), ""]


def speech_added(reviewed: EvaluationWithChecks) -> Iterator[Table]:
    metric = reviewed.evaluation.outcome.metric
    if added := reviewed.speech_added:
        rows: TableRows = [["demographics", with_interval(added.alone.estimates[metric]), ""]]
        rows += [
            [f"+ {name}", with_interval(scores.estimates[metric]), signed(added.gain(name)[metric])]
            for name, scores in added.together.items()
        ]
        yield Table(
            f"What speech adds to {listed(added.facts)}",
            ["Model", TITLES[metric], "Change"],
            rows,
            "A regression on these facts, alone and then with a method's held-out score. "
            "Only * is beyond the noise.",
        )


def subgroups(reviewed: EvaluationWithChecks, only: str = "") -> Iterator[Table]:
    """`only` keeps the groups of one fact."""
    evaluation = reviewed.evaluation
    metrics = evaluation.outcome.within_groups
    groups = {
        n: group for n, group in reviewed.subgroups.items() if n.startswith(only.capitalize())
    }
    if groups:
        labels = next(iter(groups.values())).labels
        rows: TableRows = [
            [name, *map(str, (group.people, *(group.labels.values() or [group.texts])))]
            + [with_interval(group.methods[evaluation.lead][metric]) for metric in metrics]
            for name, group in groups.items()
        ]
        yield Table(
            f"{evaluation.lead} within each group",
            ["Group", "People", *(labels or ["Texts"]), *(TITLES[metric] for metric in metrics)],
            rows,
            f"Texts of each label. Sensitivity and specificity are for {evaluation.task.positive}."
            * bool(labels),
        )


def against_chance(reviewed: EvaluationWithChecks) -> Iterator[Table]:
    outcome, review_options = reviewed.evaluation.outcome, reviewed.review_options
    if reviewed.repeats:
        yield Table(
            f"{review_options.repeats} draws of the folds: the mean ± SD, and the range",
            ["Method", *(TITLES[metric] for metric in outcome.headline)],
            [
                [name, *(with_interval(Estimate(s.mean, s.sd, s.min, s.max)) for s in spreads)]
                for name, by_metric in reviewed.repeats.items()
                for spreads in [[by_metric[metric] for metric in outcome.headline]]
            ],
        )
    if reviewed.permuted:
        yield Table(
            f"{review_options.permutations:,} shuffles: is the {TITLES[outcome.metric]} luck?",
            ["Method", "p", "Test"],
            [[name, p_value(test.p_value), test.test] for name, test in reviewed.permuted.items()],
            f"One-sided, and not corrected for the {len(reviewed.permuted)} methods tested."
            * (len(reviewed.permuted) > 1),
        )


def predictive_values(reviewed: EvaluationWithChecks) -> Iterator[Table]:
    if found := reviewed.predictive_values:
        positive, prevalence = reviewed.evaluation.task.positive, reviewed.review_options.prevalence
        yield Table(
            f"In a clinic where {100 * (prevalence or 0):g}% are {positive}",
            ["Method", "PPV", "NPV"],
            [[name, *map(with_interval, figures.values())] for name, figures in found.items()],
            "PPV is how often a positive result is right, and NPV a negative one."
            + " The other labels are taken to mix as they do here."
            * (len(reviewed.evaluation.task.labels) > 2),
        )


def calibration(reviewed: EvaluationWithChecks) -> Iterator[Table]:
    if found := reviewed.calibration:
        yield Table(
            f"Calibration for {reviewed.evaluation.task.positive}",
            ["Method", "Expected share", "Observed share", "Slope"],
            [[name, *map(with_interval, figures.values())] for name, figures in found.items()],
            "Of the probabilities given this cohort's mix of labels. A slope below 1 means too "
            "sure, and above 1 too timid.",
        )


def anchors(evaluation: Evaluation) -> Iterator[Table]:
    rows = [
        [name, number(check.concordance), f"{check.beats_chance:.0%}"]
        for name, result in evaluation.methods.items()
        if (check := result.anchor_check)
    ]
    if rows:
        headers = ["Method", "Pairs in the right order", "Verdicts where it beat chance"]
        yield Table("How the language model did on its anchors", headers, rows)


def provenance(evaluation: Evaluation) -> Iterator[Block]:
    rows = list(evaluation.provenance.by_title().items())
    yield Table("", ["What", "In this run"], rows, has_prose=True)
    if evaluation.prompt:
        yield from (Heading("Prompt"), Verbatim(evaluation.prompt))
