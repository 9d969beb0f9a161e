"""What `history` gives: one person's visits, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.methods.combining.tasks import of_tasks
from deltaknn_cli.reports.blocks import Block, Paragraph, Plot, Table
from deltaknn_cli.reports.formatting import amount, interval, number
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.studies.study_report import CsvRows
from deltaknn_cli.studies.history import FEWEST_STABLE, ParticipantHistory, ScoredVisit
from deltaknn_cli.studies.review.cohort import FACT_TITLES
from deltaknn_cli.studies.statistics.metrics import TITLES
from deltaknn_cli.workflows.classifying.classification import DISCLAIMER

if TYPE_CHECKING:
    from deltaknn_cli.reports.charts.canvas import Chart

FACTS = ("age", "mmse", "moca")


@dataclass(frozen=True)
class HistoryReport:
    history: ParticipantHistory

    @property
    def title(self) -> str:
        return f"History: {self.history.participant}"

    @property
    def warnings(self) -> Sequence[str]:
        return self.history.warnings

    def record(self) -> Record:
        return _record(self.history)

    def rows(self) -> CsvRows:
        return _rows(self.history)

    def screen(self) -> list[Block]:
        return [*self._visits(), Paragraph(DISCLAIMER, "quiet")]

    def page(self) -> list[Block]:
        return [*self._visits(), Plot(self.figures()["history"])]

    def figures(self) -> dict[str, "Chart"]:
        from deltaknn_cli.reports.charts.series import history_chart

        return {"history": history_chart(self.history, self.rows(), _visit_names(self.history))}

    def _visits(self) -> list[Block]:
        return [_table(self.history), *map(Paragraph, _notes(self.history))]


def _record(history: ParticipantHistory) -> Record:
    return {
        "participant": history.participant,
        "method": history.method,
        "target": history.outcome.target,
        "note": DISCLAIMER,
        "people_learnt_from": history.people_learnt_from,
        "record": history.record,
        "variation": history.variation,
        "stable_range": history.band,
        "visits": [
            _row(history, visit)
            | {"probabilities": _probabilities(history, visit), "measures": _values(visit)}
            | {
                "percentiles": {
                    n: rank.percentile for n, (_, rank) in visit.measures.items() if rank
                }
            }
            | {"tasks": _task_scores(history, visit)}
            for visit in history.visits
        ],
        "warnings": history.warnings,
    }


def _rows(history: ParticipantHistory) -> list[dict[str, Cell]]:
    return [_row(history, visit) | _values(visit) for visit in history.visits]


def _visit_names(history: ParticipantHistory) -> list[str]:
    transcripts = [visit.document.transcript for visit in history.visits]
    return [str(t.metadata.get("visit") or t.metadata.get("date") or t.id) for t in transcripts]


def _table(history: ParticipantHistory) -> Table:
    rows, target = _rows(history), history.outcome.target
    lines = {
        "Date": [row["date"] for row in rows],
        "Diagnosis": [row["diagnosis"] or row["label"] for row in rows],
        **{FACT_TITLES.get(n, n): [row.get(n) for row in rows] for n in _facts(history)},
    }
    if target:
        lines[f"Predicted {target}"] = [number(visit.score, 1) for visit in history.visits]
    by_visit = [_probabilities(history, visit) for visit in history.visits]
    for label in list(by_visit[0])[: 1 if len(by_visit[0]) == 2 else None]:
        lines[f"Probability of {label}"] = [number(given[label]) for given in by_visit]
    for task in history.outcome.task.battery:
        scores = (_task_scores(history, visit).get(task) for visit in history.visits)
        lines[f"By {task} alone"] = [None if score is None else number(score) for score in scores]
    if history.variation and len(rows) > 1:
        lines["Change since the first"] = [None, *(_judged(history, v) for v in history.visits[1:])]
    for name, title in history.measure_titles.items():
        lines[title] = [_measured(visit, name) for visit in history.visits]
    return Table(
        f"{history.participant}, scored by {history.method}",
        ["Visit", *_visit_names(history)],
        [[name, *map(_shown, cells)] for name, cells in lines.items() if set(cells) != {None}],
        "High and low are outside the range of nine in ten controls of that age, education and "
        "sex, as far as those are known."
        * any(p.norms for visit in history.visits for p in visit.profiles.values()),
    )


def _notes(history: ParticipantHistory) -> Iterator[str]:
    metric, variation = history.outcome.metric, history.variation
    record = history.record[metric]
    yield (
        f"Learnt from {history.people_learnt_from} other people. Among them its {TITLES[metric]} "
        f"is {number(record.value)} ({interval(record.low, record.high)}), cross-validated."
    )
    if variation and history.band:
        yield (
            f"Stable people vary too: going by {variation.people} whose label never changed, a "
            f"score that starts at {number(history.shown(history.visits[0].score))} stays within "
            f"{interval(*history.band)}, 19 times in 20."
        )
    else:
        yield (
            f"A change cannot be judged: that takes {FEWEST_STABLE} other people with repeat "
            "visits and an unchanged label."
        )


def _row(history: ParticipantHistory, visit: ScoredVisit) -> dict[str, Cell]:
    document, facts = visit.document, visit.document.transcript.metadata
    return {
        "id": document.transcript.id,
        "visit": facts.get("visit"),
        "date": facts.get("date"),
        "diagnosis": document.diagnosis,
        "label": document.label,
        "score": history.shown(visit.score),
        "beyond_variation": history.is_reliable(visit),
        **{name: facts[name] for name in _facts(history) if name in facts},
    }


def _facts(history: ParticipantHistory) -> list[str]:
    return list(dict.fromkeys(filter(None, (*FACTS, history.outcome.target))))


def _probabilities(history: ParticipantHistory, visit: ScoredVisit) -> dict[str, float]:
    return dict(zip(history.outcome.task.order, visit.prediction.probabilities, strict=False))


def _measured(visit: ScoredVisit, name: str) -> str | None:
    if name not in visit.measures:
        return None
    value, rank = visit.measures[name]
    side = (" high" if rank.z > 0 else " low") if rank and rank.is_unusual else ""
    return amount(value) + side


def _values(visit: ScoredVisit) -> dict[str, float]:
    return {name: value for name, (value, _) in visit.measures.items()}


def _task_scores(history: ParticipantHistory, visit: ScoredVisit) -> dict[str, float | None]:
    """In a battery: the number, or the positive label's probability, by each task alone."""
    task = history.outcome.task
    alone = {name: of_tasks(visit.prediction, [name]) for name in visit.profiles if name}
    place = task.order.index(task.positive)
    return {n: p.probabilities[place] if p.value is None else p.value for n, p in alone.items()}


def _judged(history: ParticipantHistory, visit: ScoredVisit) -> str:
    if not (is_reliable := history.is_reliable(visit)):
        return "not judged" if is_reliable is None else "within noise"
    return "rise beyond noise" if history.change(visit) > 0 else "fall beyond noise"


def _shown(cell: Cell) -> str:
    return amount(cell) if isinstance(cell, int | float) else cell or ""
