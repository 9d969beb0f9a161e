"""Verdicts as plain data, for JSON and CSV."""

from collections import defaultdict

from deltaknn_cli.core.predictions import AnchorCorrection, Prediction, Reply
from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.core.transcripts import TASK
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.screener_reports import screener_record
from deltaknn_cli.workflows.classifying.classification import (
    DISCLAIMER,
    Classification,
    Verdict,
    VisitVerdict,
)


def warnings_of(result: Classification) -> list[str]:
    """Each warning once, with the texts that it is about."""
    ids = defaultdict(list)
    for verdict in result.verdicts:
        for warning in verdict.warnings:
            ids[warning].append(verdict.transcript.id)
    return [f"{', '.join(texts)}: {warning}" for warning, texts in ids.items()]


def classification_record(result: Classification) -> Record:
    return {
        "method": result.method,
        "model": result.model,
        "note": DISCLAIMER,
        "screener": result.screener and screener_record(result.screener, result.prevalence),
        "results": [_verdict_record(result, verdict) for verdict in result.verdicts],
        "pooled": [_visit_record(result, visit) for visit in result.pooled],
        "visits": [
            _visit_record(result, visit) | {"tasks": _tasks_record(result, visit)}
            for visit in result.visits
        ],
    }


def _tasks_record(result: Classification, visit: VisitVerdict) -> Record:
    if not result.task.battery:
        return {result.task.name: _answer(result, visit)}
    verdicts = result.by_task(visit).items()
    return {name: {"id": v.transcript.id, **_answer(result, v)} for name, v in verdicts}


def _visit_record(result: Classification, visit: VisitVerdict) -> Record:
    whose = {"participant": visit.participant, "visit": visit.visit, "ids": visit.ids}
    return whose | _answer(result, visit)


def _answer(result: Classification, judged: Verdict | VisitVerdict) -> Record:
    return {
        "label": result.label(judged),
        "probabilities": result.probabilities(judged.prediction),
        "value": result.value(judged),
        "withheld": judged.withheld,
    }


def _opinion(result: Classification, prediction: Prediction) -> Record:
    return {
        "label": None if result.target else result.task.verdict(prediction),
        "probabilities": dict(zip(result.task.order, prediction.probabilities, strict=False)),
        "value": prediction.value,
    }


def _verdict_record(result: Classification, verdict: Verdict) -> Record:
    selection, rationale, shares = verdict.selection, verdict.rationale, verdict.attribution
    opinions, likeness = verdict.prediction.member_predictions, selection.neighbour_space
    return {
        "id": verdict.transcript.id,
        "task": verdict.transcript.metadata[TASK] if result.task.battery else result.task.name,
        **_answer(result, verdict),
        "rationale": rationale and rationale.text,
        "rationale_after_verdict": rationale and rationale.after_verdict,
        "rationale_origin": rationale and rationale.origin,
        "rationale_faults": rationale.faults if rationale else [],
        "invented_quotes": rationale.invented_quotes if rationale else [],
        "demonstrations": [
            {"id": d.example.transcript.id, "label": d.example.label, "mean_delta": d.mean_delta}
            for d in selection.demonstrations
        ],
        "neighbours": [
            {"id": n.example.transcript.id, "label": n.example.label, "similarity": n.similarity}
            for n in selection.neighbours
        ],
        "neighbours_by": likeness and {"space": likeness.space, "votes": dict(likeness.votes)},
        "anchors": [
            _anchors_record(result, trial.reply, trial.anchoring)
            for trial in verdict.prediction.trials
            if trial.reply and trial.anchoring
        ],
        "members": {name: _opinion(result, opinion) for name, opinion in opinions.items()},
        "contributions": shares.members,
        "score": {"total": shares.total, "toward": shares.toward, "against": shares.against},
        "words": [word._asdict() for word in shares.words],
        "remainder": shares.remainder,
        "evidence": {
            "units_found": [unit.name for unit in verdict.evidence.found],
            "units_missed": verdict.evidence.missed,
            "measures": verdict.evidence.measures,
            "counted": [item.as_data() for item in verdict.evidence.counted],
        },
        "warnings": verdict.warnings,
    }


def _anchors_record(result: Classification, reply: Reply, anchoring: AnchorCorrection) -> Record:
    return {
        "by": anchoring.by,
        "ids": [anchor.transcript.id for anchor in anchoring.anchors],
        "said": dict(zip(result.task.order, reply.probabilities, strict=True)),
        "corrected": dict(zip(result.task.order, anchoring.corrected, strict=True)),
        "concordance": anchoring.concordance,
        "beats_chance": anchoring.beats_chance,
        "say": anchoring.say,
    }


def classification_rows(result: Classification) -> list[dict[str, Cell]]:
    """A row for each text or, in a battery, for each visit."""
    if result.task.battery:
        return [_visit_row(result, visit) for visit in result.visits]
    return [_row(result, verdict) for verdict in result.verdicts]


def _visit_row(result: Classification, visit: VisitVerdict) -> dict[str, Cell]:
    rows = {name: _row(result, verdict) for name, verdict in result.by_task(visit).items()}
    first, answer = next(iter(rows.values())), _answer(result, visit)
    joint = answer | {f"probability_{label}": p for label, p in answer["probabilities"].items()}
    joined = {
        column: " ".join(f"{name}: {row[column]}" for name, row in rows.items() if row[column])
        for column in ("demonstrations", "rationale", "rationale_origin", "warnings")
    }
    part = "value" if result.target else f"probability_{result.task.positive}"
    return (
        {"id": visit.participant, "visit": visit.visit}
        | {column: joint.get(column, cell) for column, cell in first.items() if column != "id"}
        | joined
        | {f"{name}_{part}": None if row["withheld"] else row[part] for name, row in rows.items()}
    )


def _row(result: Classification, verdict: Verdict) -> dict[str, Cell]:
    rationale, screener = verdict.rationale, result.screener
    probabilities = result.probabilities(verdict.prediction)
    doubts = [
        *([f"No verdict: {verdict.withheld}."] if verdict.withheld else ()),
        *verdict.warnings,
    ]
    doubts += [
        f"Doubt the rationale: {doubt}." for doubt in (rationale.doubts if rationale else ())
    ]
    return {
        "id": verdict.transcript.id,
        **({"value": result.value(verdict)} if result.target else {"label": result.label(verdict)}),
        **{f"probability_{label}": p for label, p in probabilities.items()},
        "method": result.method,
        "demonstrations": "; ".join(shown.transcript.id for shown in verdict.selection.context),
        "rationale": rationale.text if rationale else None,
        "rationale_origin": rationale.origin if rationale else None,
        "warnings": " ".join(doubts),
        **({"screener": screener.name, "fingerprint": screener.fingerprint} if screener else {}),
        "withheld": verdict.withheld,
    }
