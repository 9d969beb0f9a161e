"""Numbers, labels and marked text, as every report writes them."""

import math
import re
from collections.abc import Iterable
from itertools import groupby

from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Transcript, as_written
from deltaknn_cli.reports.blocks import Span, Style

DISCLAIMER = "For research, not diagnosis."


def number(value: float | None, digits: int = 2, signed: bool = False) -> str:
    if value is None or math.isnan(value):
        return "n/a"
    return f"{value:{'+' if signed else ''}z.{digits}f}"


def interval(low: float, high: float, signed: bool = False) -> str:
    if math.isnan(low):
        return ""
    return f"{number(low, signed=signed)} to {number(high, signed=signed)}"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, digits=3)


def amount(value: float) -> str:
    """Counts in whole numbers, and rates to the digits that matter."""
    if value >= 20 or value == round(value):
        return f"{value:.0f}"
    return number(value, digits=2 if value < 1 else 1)


def recipe_summary(settings: BuildSettings) -> str:
    return (
        f"background {' + '.join(settings.background) or 'none'}; reasoning {settings.reasoning}; "
        f"{settings.scoring} scoring; runs {settings.runs}; layout {settings.layout}; "
        f"anchors {settings.anchors}"
    )


def marked(text: str, places: Iterable[tuple[int, int]], style: Style) -> list[Span]:
    """The text in pieces, with the style on those inside the places, which may overlap."""
    inside = {index for start, end in places for index in range(start, end)}
    runs = groupby(enumerate(text), lambda indexed: indexed[0] in inside)
    return [Span("".join(c for _, c in run), style if styled else "") for styled, run in runs]


def title_of(transcript: Transcript) -> str:
    if (visit := transcript.metadata.get("visit")) is None:
        return transcript.id
    return f"{transcript.participant}, visit {as_written(visit)}"


def group_name(task: Task, label: str) -> str:
    """`dementia patient`, from `dementia patient (P)`."""
    return task.phrase(label).removesuffix(f"({label})").strip() or label


def people_of(task: Task, label: str, count: int = 2) -> str:
    """What follows a number: `dementia patients`, or `in the spam group`."""
    name = group_name(task, label)
    if re.search(r"\b(patient|control|speaker|participant)$", name):
        return name + "s" * (count != 1)
    return f"in the {name} group"


def probability(value: float) -> str:
    """Nothing here is certain, so nothing is rounded to it."""
    return "over 0.99" if value > 0.99 else "under 0.01" if value < 0.01 else number(value)
