"""What a verdict's screen says. The terminal and the printable page both draw this."""

from collections.abc import Iterator
from dataclasses import dataclass

from deltaknn_cli.core.prose import listed
from deltaknn_cli.core.transcripts import as_written
from deltaknn_cli.methods.catalogue import method_named
from deltaknn_cli.methods.explaining.norms import EVERYONE
from deltaknn_cli.methods.explaining.profile import Finding, profile
from deltaknn_cli.reports import verdict_words as words
from deltaknn_cli.reports.formats import number
from deltaknn_cli.workflows.classification import Classification, Passage, Verdict, Visit

DISCLAIMER = "For research, not diagnosis."
CLOSE = 0.15
"""The likeliest label's lead over the next, below which it is hardly one."""
USUAL_BAND = (0.3, 0.7)
"""Where the usual range lies on a row's gauge, which runs from 0 to 1."""


@dataclass(frozen=True)
class Scale:
    left: str
    right: str
    position: float
    threshold: float | None

    @property
    def figure(self) -> str:
        """Nothing here is certain, so nothing is rounded to it."""
        return f"score {min(max(self.position, 0.01), 0.99):.2f}"


@dataclass(frozen=True)
class Row:
    heading: str
    measured: str
    usual: str
    position: float
    unusual: bool
    example: str


@dataclass(frozen=True)
class Screen:
    title: str
    headline: str
    withheld: bool
    scales: tuple[Scale, ...]
    notes: tuple[str, ...]
    """How to read the scale."""
    cautions: tuple[str, ...]
    reference: str
    """Whose usual ranges the rows have."""
    rows: tuple[Row, ...]
    rationale_title: str | None
    rationale: tuple[Passage, ...]
    footnotes: tuple[str, ...]


def screen_of(result: Classification, verdict: Verdict) -> Screen:
    task, screener = result.task, result.screener
    reference = EVERYONE if result.target else task.negative
    # A screener at chance has no verdict, but the measurements of a fitting text still stand.
    measurable = verdict.withheld is None or verdict.in_scope
    findings = profile(verdict.transcript.text, verdict.evidence, reference) if measurable else []
    cautions = list(verdict.warnings)
    if screener and not verdict.withheld:
        cautions += words.confounder_warnings(screener, "demographics")
    rationale = verdict.rationale
    footnotes = [
        None if verdict.withheld else " ".join(_grounds(result, verdict)),
        " ".join(filter(None, [*(trust(result) if measurable else ()), DISCLAIMER])),
    ]
    return Screen(
        title=_title(verdict),
        headline=headline(result, verdict),
        withheld=bool(verdict.withheld),
        scales=() if verdict.withheld else tuple(_scales(result, verdict)),
        notes=tuple(_notes(result, verdict)),
        cautions=tuple(cautions),
        reference=_reference_name(result),
        rows=tuple(map(_row, findings)),
        rationale_title=_rationale_title(verdict),
        rationale=rationale.sections if rationale and rationale.is_shown else (),
        footnotes=tuple(filter(None, footnotes)),
    )


def headline(result: Classification, judged: Verdict | Visit) -> str:
    task, prediction = result.task, judged.prediction
    if judged.withheld:
        return f"No verdict: {judged.withheld}"
    if prediction.value is not None:
        return f"Estimated {result.target}: {prediction.value:.1f}"
    label, likeliest = task.label_of(prediction), task.decide(prediction.probabilities)
    given, nearest = (f"the {words.group_name(task, name)} group" for name in (label, likeliest))
    best, runner_up, *_ = sorted(prediction.probabilities, reverse=True)
    if prediction.uncertain:
        sentence = f"uncertain, but closer to {given}"
    elif label != likeliest:
        flagged = f"flagged for {given}" if label == task.positive else "not flagged"
        sentence = f"{flagged}, although closer to {nearest}"
    elif best - runner_up < CLOSE:
        sentence = f"too close to call, but slightly nearer {given}"
    else:
        sentence = f"resembles {given}"
    return f"{sentence[0].upper()}{sentence[1:]}" if result.screener else f"Untested: {sentence}"


def trust(result: Classification) -> Iterator[str | None]:
    """How often such a verdict is right."""
    if result.screener:
        yield words.record_of(result.screener)
        yield words.in_a_clinic(result) if result.screener.record.beats_chance else None
        return
    yield (
        f"This verdict is by {result.method} alone, and has no record: nothing says how often it "
        f"is right. `{result.way_to_a_record}` makes a screener that has one."
    )


def _title(verdict: Verdict) -> str:
    transcript = verdict.transcript
    if (visit := transcript.metadata.get("visit")) is None:
        return transcript.id
    return f"{transcript.participant}, visit {as_written(visit)}"


def _scales(result: Classification, verdict: Verdict) -> Iterator[Scale]:
    task, prediction = result.task, verdict.prediction
    for label, probability in zip(task.order, prediction.probabilities, strict=False):
        name = words.group_name(task, label)
        threshold = prediction.threshold if label == task.positive else None
        if len(task.labels) > 2:
            yield Scale(name, "", probability, threshold)
        elif label == task.positive:
            yield Scale(words.group_name(task, task.negative), name, probability, threshold or 0.5)


def _notes(result: Classification, verdict: Verdict) -> Iterator[str]:
    task, screener, prediction = result.task, result.screener, verdict.prediction
    if verdict.withheld:
        yield (
            "More labelled texts may help. The measurements below still stand."
            if verdict.in_scope
            else "Read the transcript: it may be the wrong file, a part of one, or by someone who "
            "could not do the task."
        )
        return
    if screener and screener.method.sensitivity:
        yield (
            f"It was set to find {screener.method.sensitivity:.0%} of the "
            f"{words.group_name(task, task.positive)} group, so it flags from "
            f"{number(prediction.threshold)}."
        )
    if result.prevalence and not result.target:
        chance = result.probabilities(prediction)[task.positive]
        yield (
            f"In a clinic where {100 * result.prevalence:g}% are "
            f"{words.people_of(task, task.positive)}, the chance that this speaker is one is "
            f"{words.probability(chance)}."
        )


def _reference_name(result: Classification) -> str:
    name = "everyone" if result.target else words.group_name(result.task, result.task.negative)
    return "Most controls" if name.endswith(("control", "healthy")) else name.capitalize()


def _row(finding: Finding) -> Row:
    indicator, usual, (start, end) = finding.indicator, finding.usual, USUAL_BAND
    sign = "%" * indicator.percent

    def written(value: float) -> str:
        return f"{100 * value:.0f}" if sign else f"{round(value, None if value > 20 else 1):g}"

    out_of = f" of {finding.out_of}" if finding.out_of else ""
    low, high = written(usual.low), written(usual.high)
    if finding.beyond:
        reach = min(0.05 * finding.is_unusual + abs(finding.beyond) / 4, start)
        position = start - reach if finding.beyond < 0 else end + reach
    else:
        within = (finding.value - usual.low) / (usual.high - usual.low) if low != high else 0.5
        position = start + within * (end - start)
    return Row(
        indicator.heading,
        f"{written(finding.value)}{sign}{out_of} {indicator.unit}",
        f"{low}{sign}" if low == high else f"{low} to {high}{sign}",
        position,
        finding.is_unusual,
        finding.example,
    )


def _rationale_title(verdict: Verdict) -> str | None:
    if not (rationale := verdict.rationale):
        return None
    if not rationale.is_shown:
        return f"The model's own account is left out, as {listed(rationale.doubts)}."
    doubts = f" Do not rely on it: {listed(rationale.doubts)}." if rationale.doubts else ""
    return f"The model's own account ({rationale.origin}).{doubts}"


def _grounds(result: Classification, verdict: Verdict) -> Iterator[str]:
    task, screener, shown = result.task, result.screener, verdict.selection.context
    says = screener.blend.says if screener else {}
    counted = [
        name for name in sorted(says, key=lambda n: -says[n]) if says[name] >= words.LEAST_SAY
    ]
    if counted:
        weighed = dict.fromkeys(method_named(name).weighs for name in counted)
        yield f"The verdict weighs {listed(weighed)}."
    if not shown:
        return
    ids = {label: [e.transcript.id for e in shown if e.label == label] for label in task.order}
    groups = (
        f"{', '.join(names)} ({words.people_of(task, label, len(names)).removeprefix('in ')})"
        for label, names in ids.items()
        if names
    )
    chooser = "Delta-KNN" if "delta-knn" in (*says, result.method) else "The method"
    unheeded = "delta-knn" in says and "delta-knn" not in counted
    ending = ", but its answers did not help in the test." if unheeded else "."
    yield f"{chooser} showed the language model {listed(groups)} as examples{ending}"
