"""A screener and its record, as plain data and in plain words."""

import math
from collections.abc import Iterator
from typing import Any

from deltaknn_cli.core.errors import listed
from deltaknn_cli.reports.blocks import GAP, Block, Line, Paragraph, Table
from deltaknn_cli.reports.formatting import amount, interval, number, people_of
from deltaknn_cli.workflows.screeners.screener import MetricEstimate, Screener

CONFOUNDERS = {"demographics": "Age, sex and education", "length": "The number of words"}


def screener_record(screener: Screener, prevalence: float | None = None) -> dict[str, Any]:
    record = screener.record
    figures = record.figures | worth(screener, prevalence)
    return {
        "name": screener.name,
        "fingerprint": screener.fingerprint,
        "members": screener.method.members,
        "battery": list(screener.task.battery),
        "weights": screener.blend.influence,
        "threshold": screener.threshold or (0.5 if len(record.confusion) == 2 else None),
        "target": screener.method.target,
        "shareable": screener.shareable,
        "memory": screener.membership_auc,
        "models": {part: needed._asdict() for part, needed in screener.models.items()},
        "record": {
            **{name: figure and figure.value for name, figure in figures.items()},
            "interval": {name: figure and figure[1:] for name, figure in figures.items()},
            "beats_chance": record.beats_chance,
            "texts": record.texts,
            "people": record.people,
            "folds": record.folds,
            "confusion": record.confusion,
            "members": record.members,
            "rmse_of_mean": record.floor,
            "confounders": record.confounders,
        },
    }


def worth(screener: Screener | None, prevalence: float | None) -> dict[str, MetricEstimate | None]:
    """How often a positive and a negative result would be right. None if it never gave one."""
    if screener is None or prevalence is None or screener.method.target:
        return {}
    from deltaknn_cli.studies.statistics.clinical import predictive_values
    from deltaknn_cli.studies.statistics.intervals import Estimate

    figures = (screener.record.figures[name] for name in ("sensitivity", "specificity"))
    sensitivity, specificity = (Estimate(value, 0, low, high) for value, low, high in figures)
    return {
        name: None
        if math.isnan(estimate.value)
        else MetricEstimate(estimate.value, estimate.low, estimate.high)
        for name, estimate in predictive_values(sensitivity, specificity, prevalence).items()
    }


def chance_warning(screener: Screener | None) -> str | None:
    if screener is None or screener.record.beats_chance:
        return None
    floor = "always giving the mean" if screener.method.target else "chance"
    return (
        f"This screener's record is no better than {floor}, so it gives no verdicts. More "
        "labelled texts may help."
    )


def record_of(screener: Screener) -> str:
    record, task = screener.record, screener.task
    unit = "visits" if task.battery else "texts"
    texts = "" if record.people == record.texts else f"{record.texts} {unit} by "
    tested = f"Tested on {texts}{record.people} people whom it had not seen, this screener"
    if target := screener.method.target:
        error = record.figures["mae"]
        return (
            f"{tested} missed {target} by {amount(error.value)} on average, and the true figure "
            f"may be as high as {amount(error.high)}."
        )
    rows = sorted(record.confusion.items(), key=lambda item: item[0] != task.positive)
    recognised = listed(
        f"{row[label]} of {sum(row.values())} {people_of(task, label)}" for label, row in rows
    )
    if len(rows) > 2:
        return f"{tested} recognised {recognised}."
    found, cleared = (record.figures[name].low for name in ("sensitivity", "specificity"))
    return (
        f"{tested} recognised {recognised}. Among others like them, it could miss up to "
        f"{1 - found:.0%} and wrongly flag up to {1 - cleared:.0%}."
    )


def confounder_warnings(screener: Screener | None, *only: str) -> Iterator[str]:
    for name in screener.record.confounders if screener else ():
        if name in (only or CONFOUNDERS):
            yield (
                f"{CONFOUNDERS[name]} alone did about as well in its test, so that may be all "
                "that it detects."
            )


def record_blocks(screener: Screener) -> Iterator[Block]:
    if warning := chance_warning(screener):
        yield Paragraph(warning, "bad")
    yield Paragraph(record_of(screener))


def fit_blocks(screener: Screener, classify_command: str) -> Iterator[Block]:
    yield from (*record_blocks(screener), GAP, *_figures(screener))
    if sensitivity := screener.method.sensitivity:
        yield Paragraph(
            f"Aiming to find {sensitivity:.0%}, it gives {screener.task.positive} from a "
            f"probability of {number(screener.threshold)}."
        )
    if screener.shareable:
        yield Paragraph(
            "It can be exported: it tells its own people from strangers with an AUC of "
            f"{number(screener.membership_auc)}, where 0.5 is a guess."
        )
    yield Line(
        f"Fitted {screener.name}, with the fingerprint {screener.fingerprint}. "
        f"`{classify_command}` now applies it.",
        "strong",
    )


def _figures(screener: Screener) -> Iterator[Block]:
    from deltaknn_cli.studies.evaluation.results import OutcomeVariable

    record, outcome = screener.record, OutcomeVariable(screener.task, screener.method.target)
    figures = [(outcome.title(name), record.figures[name]) for name in outcome.within_groups]
    rows = [[title, number(f.value), interval(f.low, f.high)] for title, f in figures]
    yield from (Table("", ["On unseen people", ">Result", "95% interval"], rows), GAP)
    whole, title = record.figures[outcome.metric].value, outcome.title(outcome.metric)
    members = [
        [
            name,
            f"{screener.blend.influence[name]:.0%}",
            number(member.alone),
            "" if member.without is None else number(whole - member.without, signed=True),
        ]
        for name, member in record.members.items()
    ]
    yield from (
        Table("", ["Member", ">Weight", f">{title} alone", f">{title} added"], members),
        GAP,
    )
