"""A person's visits, as plain data and as a table."""

from collections.abc import Iterator

from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.reports.formats import amount, interval, number
from deltaknn_cli.reports.records import Record
from deltaknn_cli.reports.studies.summaries import Summary
from deltaknn_cli.studies.history import FEWEST_STABLE, History, Visit
from deltaknn_cli.studies.review.cohort import FACT_TITLES
from deltaknn_cli.studies.statistics.metrics import TITLES
from deltaknn_cli.workflows.classification import DISCLAIMER

FACTS = ("age", "mmse", "moca")


def history_record(history: History) -> Record:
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
            _row(history, each)
            | {"probabilities": _probabilities(history, each), "measures": each.measures}
            for each in history.visits
        ],
        "warnings": history.warnings,
    }


def history_rows(history: History) -> list[dict[str, Cell]]:
    return [_row(history, visit) | visit.measures for visit in history.visits]


def visit_names(history: History) -> list[str]:
    transcripts = [visit.document.transcript for visit in history.visits]
    return [str(t.metadata.get("visit") or t.metadata.get("date") or t.id) for t in transcripts]


def visits_table(history: History) -> Summary:
    rows, target = history_rows(history), history.outcome.target
    lines = {
        "Date": [row["date"] for row in rows],
        "Diagnosis": [row["diagnosis"] or row["label"] for row in rows],
        **{FACT_TITLES.get(n, n): [row.get(n) for row in rows] for n in _facts(history)},
    }
    if target:
        lines[f"Predicted {target}"] = [number(visit.score, 1) for visit in history.visits]
    said = [_probabilities(history, visit) for visit in history.visits]
    for label in list(said[0])[: 1 if len(said[0]) == 2 else None]:
        lines[f"Probability of {label}"] = [number(each[label]) for each in said]
    if history.variation and len(rows) > 1:
        lines["Change since the first"] = [None, *(_judged(history, v) for v in history.visits[1:])]
    lines |= {title: [row.get(n) for row in rows] for n, title in history.measure_titles.items()}
    return Summary(
        f"{history.participant}, scored by {history.method}",
        ["Visit", *visit_names(history)],
        [[name, *map(_shown, own)] for name, own in lines.items() if set(own) != {None}],
    )


def history_notes(history: History) -> Iterator[str]:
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


def _row(history: History, visit: Visit) -> dict[str, Cell]:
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


def _facts(history: History) -> list[str]:
    return list(dict.fromkeys(filter(None, (*FACTS, history.outcome.target))))


def _probabilities(history: History, visit: Visit) -> dict[str, float]:
    return dict(zip(history.outcome.task.order, visit.prediction.probabilities, strict=False))


def _judged(history: History, visit: Visit) -> str:
    if not (is_reliable := history.is_reliable(visit)):
        return "not judged" if is_reliable is None else "within noise"
    return "rise beyond noise" if history.change(visit) > 0 else "fall beyond noise"


def _shown(cell: Cell) -> str:
    return amount(cell) if isinstance(cell, int | float) else cell or ""
