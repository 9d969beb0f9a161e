"""A measure beside the controls' range, as both a profile and a verdict show it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from deltaknn_cli.core.errors import listed
from deltaknn_cli.core.task import Task
from deltaknn_cli.methods.profiling.control_norms import FACTS
from deltaknn_cli.methods.profiling.measures import COUNT, SHARE, Measure
from deltaknn_cli.methods.profiling.profiles import Finding
from deltaknn_cli.methods.profiling.word_lists import Count, Item
from deltaknn_cli.reports.blocks import USUAL_BAND, Block, Gauge, Paragraph, Span, Style
from deltaknn_cli.reports.formatting import group_name

SHOWN_AS: dict[Count, tuple[str, Style]] = {
    "correct": ("{}", "good"),
    "repeat": ("{} [repeat]", "warning"),
    "intrusion": ("{} [intrusion]", "bad"),
    "unlisted": ("{} [nobody else's]", "warning"),
    "aside": ("({})", "quiet"),
}
EDGE = 1.645
"""Of the middle 90%, in standard deviations."""


def controls_name(task: Task) -> str:
    name = group_name(task, task.control)
    return "Most controls" if name.endswith(("control", "healthy")) else name.capitalize()


def figure(measure: Measure, value: float) -> str:
    if measure.unit == SHARE:
        return f"{min(100 * value, 100):.0f}%"
    return f"{round(value, 0 if value > 20 or measure.unit == COUNT else 1 if value > 1 else 2):g}"


def gauges_of(findings: Sequence[Finding]) -> list[Gauge]:
    """Words that show two of the measures are quoted once."""
    examples = [finding.example for finding in findings]
    return [
        _gauge(replace(finding, example="") if finding.example in examples[:place] else finding)
        for place, finding in enumerate(findings)
    ]


def _gauge(finding: Finding) -> Gauge:
    measure, rank, (start, end) = finding.measure, finding.rank, USUAL_BAND
    out_of = f" of {finding.out_of}" if finding.out_of else ""
    measured = f"{figure(measure, finding.value)}{out_of} {measure.phrase}"
    if measure.unit == COUNT:
        measured = re.sub(r"^(1 [a-z]+?)((?<=ch)es|s)\b", r"\1", measured)
    if rank is None:
        return Gauge(measure.heading, measured, "", None, False, finding.example)
    low, high = (figure(measure, min(n, finding.out_of or n)) for n in (rank.low, rank.high))
    # An unusual value is drawn clear of the range, however narrowly it misses.
    reach = min((end - start) / 2 * abs(rank.z) / EDGE + 0.04 * rank.is_unusual, 0.5)
    # Such a norm knows how many controls differ, and not by how much.
    is_unplaced = rank.is_constant and finding.value != rank.high and not rank.is_unusual
    return Gauge(
        measure.heading,
        measured,
        f"mostly {high}"
        if rank.is_constant
        else high
        if low == high
        else f"{low.removesuffix('%')} to {high}",
        None if is_unplaced else 0.5 + (reach if rank.z > 0 else -reach),
        rank.is_unusual,
        finding.example,
    )


def adjustment(findings: Sequence[Finding]) -> Iterator[Block]:
    used = {fact for finding in findings if finding.rank for fact in finding.rank.adjusted_for}
    if facts := [fact for fact in FACTS if fact in used]:
        yield Paragraph(f"The ranges allow for this speaker's {listed(facts)}.", "quiet")


def counted_words(items: Sequence[Item]) -> Iterator[Block]:
    """A fluency task's words in order. One that is not correct says what it is, colour or none."""
    spans = []
    for item in items:
        written, style = SHOWN_AS[item.counted]
        spans += [Span(", ", "quiet"), Span(written.format(item.text), style)]
    if spans:
        yield Paragraph([Span("How the words were counted: ", "quiet"), *spans[1:]])
