"""A screener as plain data, for JSON."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from deltaknn_cli.workflows.screening.screener import Figure, Screener

if TYPE_CHECKING:
    from deltaknn_cli.studies.screeners.building import Built


def screener_record(screener: Screener, prevalence: float | None = None) -> dict[str, Any]:
    record = screener.record
    figures = record.figures | worth(screener, prevalence)
    return {
        "name": screener.name,
        "fingerprint": screener.fingerprint,
        "members": screener.method.members,
        "weights": screener.blend.says,
        "threshold": screener.threshold or (0.5 if len(record.confusion) == 2 else None),
        "target": screener.method.target,
        "shareable": screener.shareable,
        "memory": screener.memory,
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


def build_record(built: "Built") -> dict[str, Any]:
    return asdict(built.matrix) | {
        "screener": built.screener and screener_record(built.screener),
        "screener_calls": built.screener_calls,
        "why_no_screener": built.why_no_screener,
    }


def worth(screener: Screener | None, prevalence: float | None) -> dict[str, Figure | None]:
    """How often a positive and a negative result would be right. None if it never gave one."""
    if screener is None or prevalence is None or screener.method.target:
        return {}
    from deltaknn_cli.studies.statistics.clinical import predictive_values
    from deltaknn_cli.studies.statistics.intervals import Estimate

    figures = (screener.record.figures[name] for name in ("sensitivity", "specificity"))
    sensitivity, specificity = (Estimate(value, 0, low, high) for value, low, high in figures)
    return {
        name: None if math.isnan(each.value) else Figure(each.value, each.low, each.high)
        for name, each in predictive_values(sensitivity, specificity, prevalence).items()
    }
