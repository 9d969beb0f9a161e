"""Evaluations and studies as plain data. Scripts rely on these keys, so none is ever removed."""

from collections.abc import Mapping
from dataclasses import asdict

from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.screener_reports import screener_record
from deltaknn_cli.reports.studies.methods_paragraph import methods_paragraph
from deltaknn_cli.reports.studies.study_report import CsvRows
from deltaknn_cli.reports.subset_reports import subset_record
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.review.review import EvaluationWithChecks
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.studies.sweeps.sweep import Sweep


def evaluation_record(reviewed: EvaluationWithChecks) -> Record:
    evaluation, added = reviewed.evaluation, reviewed.speech_added
    return {
        "design": evaluation.split.description,
        "target": evaluation.settings.target,
        "methods": {
            name: _method_record(evaluation, name)
            | _answers(reviewed, name)
            | {"tasks": evaluation.by_task(name)}
            for name in evaluation.methods
        },
        "screener": evaluation.screener and screener_record(evaluation.screener),
        "against": evaluation.reference,
        "comparisons": len(evaluation.differences),
        "prevalence": reviewed.review_options.prevalence,
        "permutations": reviewed.review_options.permutations,
        "left_out": evaluation.split.left_out,
        "subset": subset_record(reviewed.subset),
        "training_subset": reviewed.training_subset and subset_record(reviewed.training_subset),
        "cohort": reviewed.cohort,
        "training_cohort": reviewed.training_cohort,
        "demographics": added and {"facts": added.facts, **_with_intervals(added.alone.estimates)},
        "subgroups": {
            group: asdict(subgroup)
            | {"methods": {n: _with_intervals(m) for n, m in subgroup.methods.items()}}
            for group, subgroup in reviewed.subgroups.items()
        },
        "predictions": _predictions(evaluation),
        "warnings": evaluation.warnings,
        "calls_computed": evaluation.call_counts.computed,
        "calls_reused": evaluation.call_counts.reused,
        "provenance": evaluation.provenance.by_title(),
        "methods_paragraph": methods_paragraph(reviewed),
    }


def study_record(study: Sweep) -> Record:
    spreads = {name: study.spread(name) for name in study.first.methods}
    return {
        "study": study.name,
        "design": study.first.split.description,
        "results": [
            {
                "value": value,
                "methods": {name: _method_record(evaluation, name) for name in evaluation.methods},
            }
            for value, evaluation in study.evaluations.items()
        ],
        f"{study.summarised}_across_values": spreads,
        "growth": study.growth,
        "skipped": study.skipped,
        "warnings": study.warnings,
    }


def prediction_rows(evaluation: Evaluation) -> CsvRows:
    """Of two labels, `probability` says all."""
    rows = _predictions(evaluation)
    for row in rows:
        if len(by_label := row.pop("probabilities", {})) > 2:
            row |= {f"probability_{label}": p for label, p in by_label.items()}
        row |= {f"ranking_{label}": p for label, p in row.pop("ranking", {}).items()}
    return rows


def metric_rows(evaluation: Evaluation) -> CsvRows:
    return [
        {"method": name}
        | _columns(result.metrics)
        | _columns({f"sensitivity_{label}": e for label, e in result.scores.sensitivities.items()})
        for name, result in evaluation.methods.items()
    ]


def study_rows(study: Sweep) -> CsvRows:
    return [
        {"value": value, **row}
        for value, evaluation in study.evaluations.items()
        for row in metric_rows(evaluation)
    ]


def _predictions(evaluation: Evaluation) -> list[Record]:
    task, targets = evaluation.task, evaluation.targets
    rows = []
    for name, result in evaluation.methods.items():
        for index in sorted(range(len(targets)), key=lambda i: targets[i].transcript.id):
            target, prediction = targets[index], result.predictions[index]
            row: Record = {
                "method": name,
                "id": target.transcript.id,
                "participant": target.transcript.participant,
                "fold": evaluation.split.fold_of[target],
            }
            if evaluation.settings.target:
                rows.append(row | {"value": target.value, "predicted": prediction.value})
                continue
            probabilities = dict(zip(task.order, prediction.probabilities, strict=True))
            row |= {"label": target.label, "predicted": task.verdict(prediction)}
            row |= {"probability": probabilities[task.positive], "probabilities": probabilities}
            if result.ranking is not result.probabilities:
                row["ranking"] = dict(zip(task.order, result.ranking[index].tolist(), strict=True))
            rows.append(row)
    return rows


def _method_record(evaluation: Evaluation, name: str) -> Record:
    result, abstention = evaluation.methods[name], evaluation.abstention(name)
    record = _with_intervals(result.metrics) | {
        "sd": {metric: estimate.sd for metric, estimate in result.metrics.items()},
        "difference": evaluation.differences.get(name),
        "replies_repaired": result.replies_repaired,
        **(asdict(abstention) if abstention else {}),
    }
    if evaluation.settings.target:
        return record
    return record | {
        "runs": len(result.scores.runs),
        "of_predictions": _with_intervals(result.of_predictions.estimates),
        "confusion": evaluation.confusion(name),
        "sensitivity_by_label": result.of_predictions.sensitivities,
        "anchors": result.anchor_check,
    }


def _answers(reviewed: EvaluationWithChecks, name: str) -> Record:
    answers: Record = {"calibration": reviewed.calibration.get(name)}
    if (added := reviewed.speech_added) and name in added.together:
        answers["with_demographics"] = _with_intervals(added.together[name].estimates)
        answers["gain_over_demographics"] = added.gain(name)
    if permuted := reviewed.permuted.get(name):
        answers |= {"p_value": permuted.p_value, "permutation_test": permuted.test}
    if predictive := reviewed.predictive_values.get(name):
        answers |= _with_intervals(reviewed.evaluation.methods[name].metrics | predictive)
    return answers | ({"repeats": reviewed.repeats[name]} if name in reviewed.repeats else {})


def _with_intervals(estimates: Mapping[str, Estimate]) -> Record:
    intervals = {name: [estimate.low, estimate.high] for name, estimate in estimates.items()}
    return {name: estimate.value for name, estimate in estimates.items()} | {"interval": intervals}


def _columns(estimates: Mapping[str, Estimate]) -> dict[str, Cell]:
    return {
        f"{name}{suffix}": number
        for name, estimate in estimates.items()
        for suffix, number in (
            ("", estimate.value),
            ("_low", estimate.low),
            ("_high", estimate.high),
        )
    }
