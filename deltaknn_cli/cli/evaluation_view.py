"""Evaluations, studies and histories, drawn in the terminal."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from deltaknn_cli.cli.terminal import out, print_json, say, table, text
from deltaknn_cli.core.prose import listed
from deltaknn_cli.reports.formats import number
from deltaknn_cli.reports.studies import summaries
from deltaknn_cli.reports.studies.history import history_notes, visits_table
from deltaknn_cli.reports.studies.records import cost_record
from deltaknn_cli.reports.studies.summaries import Ranged, Summary
from deltaknn_cli.studies.evaluation.provenance import CHOSEN_K, CHOSEN_SPACE
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.history import History
from deltaknn_cli.studies.review.cohort import FACT_TITLES
from deltaknn_cli.studies.review.findings import Findings
from deltaknn_cli.studies.statistics.metrics import TITLES
from deltaknn_cli.studies.sweeps.study import Study
from deltaknn_cli.workflows.classification import DISCLAIMER
from deltaknn_cli.workflows.stored_model import Usage

BAR_WIDTH = 12
GAP = 2
ROOM_FOR_METHODS = 8
OF_TWO_LABELS = ("accuracy", "auc", "sensitivity", "specificity")
OF_MORE_LABELS = ("balanced_accuracy", "macro_f1", "auc", "accuracy")


def show_findings(findings: Findings, full: bool) -> None:
    """Unless it is `full`, one screen, and a table for each question that was asked."""
    evaluation = findings.evaluation
    _show(_every_table(findings) if full else _tables_asked_for(findings))
    for line in () if full else _in_brief(findings):
        say(line)
    for title in (CHOSEN_K, CHOSEN_SPACE)[: 1 + full]:
        if chosen := evaluation.provenance.get(title):
            say(f"{title}: {chosen}.")
    more = "" if full else " --full or --report shows more."
    say(f"Calls: {evaluation.usage.computed:,} computed, {evaluation.usage.reused:,} reused.{more}")


def _tables_asked_for(findings: Findings) -> Iterator[Summary]:
    evaluation = findings.evaluation
    yield from summaries.comparison(evaluation, _main_metrics(evaluation))
    # Of two labels, the table above already has each one's sensitivity.
    crowded = len(evaluation.task.labels) == 2 and len(evaluation.methods) > ROOM_FOR_METHODS
    if not (evaluation.settings.target or crowded):
        yield summaries.confusion(evaluation, evaluation.lead)
    if evaluation.screener:
        yield from summaries.at_home(evaluation)
        yield from summaries.calibration(findings)
    if evaluation.against:
        yield from summaries.differences(evaluation)
    if evaluation.split.fact:
        yield from summaries.subgroups(findings, evaluation.split.fact)
    yield from summaries.luck(findings)
    yield from summaries.predictive_values(findings)


def _every_table(findings: Findings) -> Iterator[Summary]:
    evaluation = findings.evaluation
    yield from summaries.cohorts(findings)
    yield from summaries.comparison(evaluation)
    yield from summaries.at_home(evaluation)
    yield from summaries.differences(evaluation)
    if not evaluation.settings.target:
        yield from (summaries.confusion(evaluation, name) for name in evaluation.methods)
    yield from summaries.speech_added(findings)
    yield from summaries.subgroups(findings)
    yield from summaries.luck(findings)
    yield from summaries.predictive_values(findings)
    yield from summaries.calibration(findings)
    yield from summaries.anchors(evaluation)


def _main_metrics(evaluation: Evaluation) -> tuple[str, ...]:
    if evaluation.settings.target:
        return evaluation.outcome.headline
    return OF_TWO_LABELS if len(evaluation.task.labels) == 2 else OF_MORE_LABELS


def _in_brief(findings: Findings) -> Iterator[str]:
    evaluation, outcome = findings.evaluation, findings.evaluation.outcome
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
            f"{worse or 'none'}. {summaries.comparisons_made(evaluation)}"
        )
    if differing := findings.cohort.differing:
        yield f"The groups differ in {listed(FACT_TITLES.get(name, name) for name in differing)}."
    if (added := findings.speech_added) and lead in added.together:
        gain = summaries.signed(added.gain(lead)[outcome.metric])
        yield (
            f"Demographics alone: {title} {number(added.alone.estimates[outcome.metric].value)}. "
            f"Adding {lead}: {gain.figure.rstrip('*')} ({gain.interval})."
        )
    if check := evaluation.methods[lead].anchor_check:
        yield f"The model beat chance on the anchors of {check.beats_chance:.0%} of {lead}'s texts."


def show_cost(cost: Usage, as_json: bool) -> None:
    if as_json:
        print_json(cost_record(cost))
    else:
        say(f"About {cost.computed:,} calls to come; {cost.reused:,} reused.")


def show_study(study: Study) -> None:
    first = study.first
    metric = study.summarised if study.ablation.in_paper else first.outcome.metric
    made = summaries.study_table(study, metric)
    values = [each.methods[first.lead].metrics[metric].value for each in study.evaluations.values()]
    bars = (_bar(value / max(1, *values)) for value in values)
    rows = [[*row, next(bars, "")] for row in made.rows]
    _show([Summary(made.title, [*made.headers, ""], rows), *summaries.growth(study)])
    for value, reason in study.skipped.items():
        say(f"Skipped {value}: {reason}", "dim")


def show_history(history: History) -> None:
    _show([visits_table(history)])
    for note in history_notes(history):
        say(note)
    say(DISCLAIMER, "dim")


def _bar(share: float) -> str:
    return "█" * round(share * BAR_WIDTH) if share > 0 else ""


def _show(tables: Iterable[Summary]) -> None:
    for summary in tables:
        say(summary.title, "bold")
        rows = [list(map(_cell, row)) for row in (summary.headers, *summary.rows)]
        for columns in _fitting([max(map(len, column)) for column in zip(*rows, strict=True)]):
            headers, *shown = ([row[n] for n in columns] for row in rows)
            out.print(table([each.plain for each in headers], shown))
        if summary.note:
            say(summary.note, "dim")
        say()


def _fitting(widths: list[int]) -> list[list[int]]:
    """A narrow terminal gets several tables, rather than numbers folded over lines."""
    parts = [[0]]
    for column, width in enumerate(widths[1:], 1):
        if len(parts[-1]) > 1 and sum(widths[n] + GAP for n in parts[-1]) + width > out.width:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _cell(cell: str | Ranged) -> Text:
    if isinstance(cell, str):
        return text(cell)
    plain = not cell.interval.startswith(("+", "-"))
    return Text.assemble(f"{cell.figure} ", (cell.interval.replace(" to ", "-", plain), "dim"))
