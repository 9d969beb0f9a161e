"""What `evaluate` gives: one screen by default, and every table with `--full` or on the page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from deltaknn_cli.core.errors import listed
from deltaknn_cli.core.matrix import DeltaMatrix
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.folds import true_values
from deltaknn_cli.methods.selection.completion import completed
from deltaknn_cli.reports.blocks import Block, Heading, Paragraph, Plot, Table
from deltaknn_cli.reports.formatting import amount, number
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.studies import evaluation_data, evaluation_tables
from deltaknn_cli.reports.studies.comparison_report import ComparisonReport
from deltaknn_cli.reports.studies.methods_paragraph import methods_paragraph
from deltaknn_cli.reports.studies.study_report import CsvRows
from deltaknn_cli.reports.subset_reports import subset_blocks
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.review.cohort import FACT_TITLES
from deltaknn_cli.studies.review.review import EvaluationWithChecks
from deltaknn_cli.studies.statistics.metrics import TITLES

if TYPE_CHECKING:
    from deltaknn_cli.reports.charts.canvas import Chart

ROOM_FOR_METHODS = 8
OF_TWO_LABELS = ("accuracy", "auc", "sensitivity", "specificity")
OF_MORE_LABELS = ("balanced_accuracy", "macro_f1", "auc", "accuracy")
DEMONSTRATIONS_SHOWN = 5
MISTAKES_SHOWN = 100
ERRORS_SHOWN = 10
HOW_WELL, WORTH, MODEL = "How well each method did", "What is a result worth?", "The language model"
CHARTS = {"roc": HOW_WELL, "predicted": HOW_WELL, "calibration": WORTH, "decision": WORTH}
"""The section of the page in which each stands."""


@dataclass(frozen=True)
class EvaluationReport:
    reviewed: EvaluationWithChecks
    full: bool
    include_text: bool

    @property
    def title(self) -> str:
        evaluation = self.reviewed.evaluation
        target = evaluation.settings.target
        return f"Evaluation: {evaluation.task.name}" + f", predicting {target}" * bool(target)

    @property
    def warnings(self) -> Sequence[str]:
        return self.reviewed.evaluation.warnings

    def record(self) -> Record:
        return evaluation_data.evaluation_record(self.reviewed)

    def rows(self) -> CsvRows:
        return evaluation_data.prediction_rows(self.reviewed.evaluation)

    def screen(self) -> Iterator[Block]:
        reviewed, evaluation = self.reviewed, self.reviewed.evaluation
        if self.full:
            yield from chain.from_iterable(_sections(reviewed).values())
        else:
            yield from (*_subsets(reviewed), *_tables_asked_for(reviewed))
            yield from map(Paragraph, _in_brief(reviewed))
        if chosen := evaluation.provenance.the_k_chosen_in_each_fold:
            yield Paragraph(f"The k chosen in each fold: {chosen}.")
        if self.full and (space := evaluation.provenance.what_found_the_neighbours):
            yield Paragraph(f"What found the neighbours: {space}.")
        call_counts, more = (
            evaluation.call_counts,
            "" if self.full else " --full or --report shows more.",
        )
        yield Paragraph(
            f"Calls: {call_counts.computed:,} computed, {call_counts.reused:,} reused.{more}"
        )

    def page(self) -> Iterator[Block]:
        from deltaknn_cli.reports.charts.heat_map import heat_map

        evaluation, sections = self.reviewed.evaluation, _sections(self.reviewed)
        for name, chart in self._charts().items():
            if name in CHARTS:
                sections[CHARTS[name]].append(Plot(chart))
        if matrix := evaluation.matrix:
            sections[MODEL] += [Plot(heat_map(matrix)), *_demonstrations(matrix, self.include_text)]
        sections["Where it went wrong"] = [_mistakes(evaluation, self.include_text)]
        paragraph = Paragraph(methods_paragraph(self.reviewed))
        sections["Methods"] = [paragraph, *evaluation_tables.provenance(evaluation)]
        for heading, blocks in sections.items():
            yield from [Heading(heading), *blocks] if blocks else ()

    def figures(self) -> dict[str, "Chart | CsvRows"]:
        *_, cohort = evaluation_tables.cohorts(self.reviewed)
        facts: CsvRows = [
            dict(zip(cohort.headers, map(str, row), strict=True)) for row in cohort.rows
        ]
        metrics = evaluation_data.metric_rows(self.reviewed.evaluation)
        return {**self._charts(), "table-of-metrics": metrics, "table-of-cohort": facts}

    def _charts(self) -> dict[str, "Chart"]:
        from deltaknn_cli.reports.charts.performance import charts_of

        return charts_of(self.reviewed.evaluation, self.reviewed.review_options.prevalence)


def _sections(reviewed: EvaluationWithChecks) -> dict[str, list[Block]]:
    evaluation = reviewed.evaluation
    labelled = [] if evaluation.settings.target else evaluation.methods
    return {
        "The cohort": [*_subsets(reviewed), *evaluation_tables.cohorts(reviewed)],
        HOW_WELL: [
            *evaluation_tables.comparison(evaluation),
            *evaluation_tables.tasks(evaluation),
            *evaluation_tables.at_home(evaluation),
            *evaluation_tables.differences(evaluation),
        ],
        "Confusion matrices": [evaluation_tables.confusion(evaluation, name) for name in labelled],
        "Is it speech, or age and schooling?": [
            *evaluation_tables.speech_added(reviewed),
            *evaluation_tables.subgroups(reviewed),
        ],
        "Which measures differ?": [*ComparisonReport(reviewed.comparison).tables()]
        if labelled and reviewed.comparison.contrasts
        else [],
        "Is it luck?": [*evaluation_tables.against_chance(reviewed)],
        WORTH: [
            *evaluation_tables.predictive_values(reviewed),
            *evaluation_tables.calibration(reviewed),
        ],
        MODEL: [*evaluation_tables.anchors(evaluation)],
    }


def _subsets(reviewed: EvaluationWithChecks) -> Iterator[Block]:
    training = list(subset_blocks(reviewed.training_subset)) if reviewed.training_subset else []
    tested = list(subset_blocks(reviewed.subset))
    yield from [Paragraph("In training", "strong"), *training] if training else ()
    yield from [Paragraph("In the test", "strong")] * bool(reviewed.training_subset and tested)
    yield from tested


def _tables_asked_for(reviewed: EvaluationWithChecks) -> Iterator[Table]:
    evaluation = reviewed.evaluation
    yield from evaluation_tables.comparison(evaluation, _main_metrics(evaluation))
    yield from evaluation_tables.tasks(evaluation)
    # Of two labels, the table above already has each one's sensitivity.
    crowded = len(evaluation.task.labels) == 2 and len(evaluation.methods) > ROOM_FOR_METHODS
    if not (evaluation.settings.target or crowded):
        yield evaluation_tables.confusion(evaluation, evaluation.lead)
    if evaluation.screener:
        yield from evaluation_tables.at_home(evaluation)
        yield from evaluation_tables.calibration(reviewed)
    if evaluation.against:
        yield from evaluation_tables.differences(evaluation)
    if evaluation.split.fact:
        yield from evaluation_tables.subgroups(reviewed, evaluation.split.fact)
    yield from evaluation_tables.against_chance(reviewed)
    yield from evaluation_tables.predictive_values(reviewed)


def _main_metrics(evaluation: Evaluation) -> tuple[str, ...]:
    if evaluation.settings.target:
        return evaluation.outcome.headline
    return OF_TWO_LABELS if len(evaluation.task.labels) == 2 else OF_MORE_LABELS


def _in_brief(reviewed: EvaluationWithChecks) -> Iterator[str]:
    evaluation, outcome = reviewed.evaluation, reviewed.evaluation.outcome
    lead, title = evaluation.lead, TITLES[outcome.metric]
    found = evaluation.methods[lead].metrics
    if _main_metrics(evaluation) == OF_TWO_LABELS:
        rest = (f"{TITLES[n]} {number(found[n].value)}" for n in found if n not in OF_TWO_LABELS)
        yield f"{lead}: {', '.join(rest)}."
    if evaluation.differences and not evaluation.against:
        leads = {n: outcome.advantage(d[outcome.metric]) for n, d in evaluation.differences.items()}
        better, worse = (listed(n for n in leads if leads[n] == side) for side in (1, -1))
        yield (
            f"{title} clearly better than {evaluation.reference}: {better or 'none'}; worse: "
            f"{worse or 'none'}. {evaluation_tables.comparisons_made(evaluation)}"
        )
    if differing := reviewed.cohort.differing:
        yield f"The groups differ in {listed(FACT_TITLES.get(name, name) for name in differing)}."
    if (added := reviewed.speech_added) and lead in added.together:
        gain = evaluation_tables.signed(added.gain(lead)[outcome.metric])
        yield (
            f"Demographics alone: {title} {number(added.alone.estimates[outcome.metric].value)}. "
            f"Adding {lead}: {gain.figure.rstrip('*')} ({gain.interval})."
        )
    if check := evaluation.methods[lead].anchor_check:
        yield f"The model beat chance on the anchors of {check.beats_chance:.0%} of {lead}'s texts."


def _mistakes(evaluation: Evaluation, include_text: bool) -> Table:
    lead, targets = evaluation.methods[evaluation.lead], evaluation.targets
    if fact := evaluation.settings.target:
        truth = true_values(targets)
        worst = np.argsort(-np.abs(lead.values - truth), kind="stable")[:ERRORS_SHOWN]
        rows = [(targets[i], amount(truth[i]), number(lead.values[i], 1)) for i in worst]
        title = f"The largest errors of {evaluation.lead}"
        return _of_texts(title, [f"True {fact}", "Predicted"], rows, include_text)
    predicted, order = evaluation.predicted_labels(evaluation.lead), evaluation.task.order
    sure = lead.probabilities[np.arange(len(predicted)), predicted]
    wrong = sorted(np.flatnonzero(predicted != evaluation.truth), key=lambda i: -sure[i])
    cut = f", of which the {MISTAKES_SHOWN} surest" * (len(wrong) > MISTAKES_SHOWN)
    return _of_texts(
        f"Misclassified by {evaluation.lead}: {len(wrong)}{cut}",
        ["True label", "Called", "With probability"],
        [
            (targets[i], targets[i].label, order[predicted[i]], number(sure[i]))
            for i in wrong[:MISTAKES_SHOWN]
        ],
        include_text,
    )


def _demonstrations(matrix: DeltaMatrix, include_text: bool) -> Iterator[Table]:
    whole, everyone = completed(matrix), np.arange(len(matrix.examples))
    cells = (whole.at(row, everyone) for row in everyone.tolist())
    means = [float(np.nansum(row) / max(np.isfinite(row).sum(), 1)) for row in cells]
    ranked = sorted(zip(matrix.examples, means, strict=True), key=lambda pair: -pair[1])
    shown = min(DEMONSTRATIONS_SHOWN, len(ranked) // 2)
    for kind, order in (("helpful", ranked), ("harmful", ranked[::-1])):
        rows = [
            (example, example.label, number(mean, 3, signed=True))
            for example, mean in order[:shown]
        ]
        yield _of_texts(f"Most {kind} demonstrations", ["Label", "Mean delta"], rows, include_text)


def _of_texts(
    title: str,
    headers: list[str],
    rows: Sequence[tuple[Example, *tuple[str, ...]]],
    include_text: bool,
) -> Table:
    return Table(
        title,
        ["Id", *headers, *["Text"] * include_text],
        [[e.transcript.id, *cells, *[e.transcript.text] * include_text] for e, *cells in rows],
        has_prose=include_text,
    )
