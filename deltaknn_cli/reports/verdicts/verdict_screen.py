"""A verdict as it is read: a screen for one text, a table for several, and a page to print."""

from collections.abc import Iterator
from datetime import date

from deltaknn_cli.core.errors import listed
from deltaknn_cli.methods.catalogue import method_named
from deltaknn_cli.reports.blocks import (
    GAP,
    Block,
    Card,
    Gauge,
    Gauges,
    Heading,
    Paragraph,
    Scale,
    Scales,
    Table,
)
from deltaknn_cli.reports.formatting import (
    DISCLAIMER,
    group_name,
    marked,
    number,
    people_of,
    probability,
    title_of,
)
from deltaknn_cli.reports.profiles.gauges import adjustment, controls_name, gauge_of
from deltaknn_cli.reports.screener_reports import chance_warning, confounder_warnings, record_of
from deltaknn_cli.reports.verdicts.workings import LEAST_INFLUENCE, passage_block, workings
from deltaknn_cli.workflows.classifying.classification import Classification, Verdict, VisitVerdict

CLOSE = 0.15
"""The likeliest label's lead over the next, below which it is hardly one."""


def is_table(result: Classification, details: bool) -> bool:
    return len(result.verdicts) > 1 and not details


def terminal_blocks(result: Classification, details: bool) -> Iterator[Block]:
    for verdict in () if is_table(result, details) else result.verdicts:
        more = (*_transcript(verdict), GAP, *workings(result, verdict)) if details else ()
        yield Card(title_of(verdict.transcript), [*_screen(result, verdict), *more])
    if len(result.verdicts) > 1:
        if warning := chance_warning(result.screener):
            yield from (Paragraph(warning, "bad"), GAP)
        yield from (_table(result), Paragraph(" ".join([*_trust(result), DISCLAIMER])))


def page(result: Classification, details: bool) -> tuple[str, list[Block]]:
    """Each text's screen, with a date and the transcript, on a page of its own."""
    screener, model = result.screener, f", model {result.model}" if result.model else ""
    by = f"Screener {screener.name} ({screener.fingerprint})" if screener else result.method
    cards: list[Block] = []
    for verdict in result.verdicts:
        blocks = [*_screen(result, verdict), *_pooled(result, verdict), *_transcript(verdict)]
        blocks += (Heading("The workings"), *workings(result, verdict)) if details else ()
        blocks.append(Paragraph(f"{date.today().isoformat()}. {by}{model}.", "quiet"))
        cards.append(Card(title_of(verdict.transcript), blocks))
    return f"Screening: {result.task.name}", cards


def _screen(result: Classification, verdict: Verdict) -> Iterator[Block]:
    yield Paragraph(_headline(result, verdict), "bad" if verdict.withheld else "strong")
    if not verdict.withheld and (scales := list(_scales(result, verdict))):
        yield Scales(scales)
    yield from map(Paragraph, _notes(result, verdict))
    confounded = () if verdict.withheld else confounder_warnings(result.screener, "demographics")
    for caution in (*verdict.warnings, *confounded):
        yield Paragraph(f"Caution: {caution}", "warning")
    if gauges := _gauges(verdict):
        group = "Everyone" if result.target else controls_name(result.task)
        yield from (GAP, Gauges(group, gauges), *adjustment(verdict.evidence.highlights))
    yield from (*_rationale(verdict), GAP)
    if not verdict.withheld and (grounds := " ".join(_grounds(result, verdict))):
        yield Paragraph(grounds)
    yield Paragraph(" ".join([*(_trust(result) if verdict.in_scope else ()), DISCLAIMER]))


def _gauges(verdict: Verdict) -> list[Gauge]:
    """A screener at chance has no verdict, but the measurements of a fitting text still stand."""
    return list(map(gauge_of, verdict.evidence.highlights)) if verdict.in_scope else []


def _transcript(verdict: Verdict) -> Iterator[Block]:
    yield Heading("What was said" + ", with the picture's items marked" * bool(verdict.unit_spans))
    yield Paragraph(marked(verdict.transcript.text, verdict.unit_spans, "item"))


def _pooled(result: Classification, verdict: Verdict) -> Iterator[Block]:
    for visit in result.pooled:
        if verdict.transcript.id in visit.ids:
            whose = "person" if visit.visit is None else "visit"
            yield Paragraph(
                f"All {len(visit.ids)} texts of this {whose}: {_headline(result, visit)}"
            )


def _table(result: Classification) -> Table:
    task = result.task
    shown = () if result.target else task.order if len(task.order) > 2 else (task.positive,)

    def answer(judged: Verdict | VisitVerdict) -> list[str]:
        if judged.withheld:
            return ["no verdict", *[""] * len(shown)]
        if result.target:
            return [number(judged.prediction.value, 1)]
        label, given = str(result.label(judged)), result.probabilities(judged.prediction)
        name = group_name(task, label) if label in task.labels else label
        return [name, *(probability(given[label]) for label in shown)]

    def note(verdict: Verdict) -> str:
        if not verdict.in_scope:
            return str(verdict.withheld)
        unusual = [gauge.measured for gauge in _gauges(verdict) if gauge.unusual]
        return "; ".join([*unusual[:1], *["see the warning"] * bool(verdict.warnings)])

    rows = [[v.transcript.id, *answer(v), note(v)] for v in result.verdicts]
    for visit in result.pooled:
        name = visit.participant + ("" if visit.visit is None else f", visit {visit.visit}")
        rows.append([name, *answer(visit), f"{len(visit.ids)} texts pooled"])
    first = f">{result.target}" if result.target else "Resembles"
    scores = (f">Probability of {label}" if len(shown) == 1 else f">{label}" for label in shown)
    title = f"By the screener {result.screener.name}" if result.screener else "Untested"
    if result.prevalence and shown:
        title += f", in a clinic where {100 * result.prevalence:g}% are {task.positive}"
    return Table(title, ["Id", first, *scores, "Most unusual"], rows, has_prose=True)


def _headline(result: Classification, judged: Verdict | VisitVerdict) -> str:
    task, prediction = result.task, judged.prediction
    if judged.withheld:
        return f"No verdict: {judged.withheld}"
    if prediction.value is not None:
        return f"Estimated {result.target}: {prediction.value:.1f}"
    label, likeliest = task.label_of(prediction), task.decide(prediction.probabilities)
    given, nearest = (f"the {group_name(task, name)} group" for name in (label, likeliest))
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


def _in_a_clinic(result: Classification) -> Iterator[str]:
    screener, prevalence = result.screener, result.prevalence
    if screener is None or prevalence is None or result.target:
        return
    found, cleared = (screener.record.figures[n] for n in ("sensitivity", "specificity"))
    people = next(n for n in (100, 1000, 10**4, 10**6) if round(n * prevalence) > 4 or n == 10**6)
    others = people - (cases := round(people * prevalence))
    yield (
        f"Of {people:,} people in such a clinic, {cases:,} are "
        f"{people_of(result.task, result.task.positive)}. It would flag {found.value * cases:,.0f} "
        f"of them, and {(1 - cleared.value) * others:,.0f} of the other {others:,}; at worst, "
        f"{found.low * cases:,.0f} and {(1 - cleared.low) * others:,.0f}."
    )


def _trust(result: Classification) -> Iterator[str]:
    """How often such a verdict is right."""
    if result.screener:
        yield record_of(result.screener)
        yield from _in_a_clinic(result) if result.screener.record.beats_chance else ()
        return
    yield (
        f"This verdict is by {result.method} alone, and has no record: nothing says how often it "
        f"is right. `{result.fit_command}` makes a screener that has one."
    )


def _scales(result: Classification, verdict: Verdict) -> Iterator[Scale]:
    task, prediction = result.task, verdict.prediction
    for label, score in zip(task.order, prediction.probabilities, strict=False):
        name = group_name(task, label)
        threshold = prediction.threshold if label == task.positive else None
        if len(task.labels) > 2:
            yield Scale(name, "", score, threshold)
        elif label == task.positive:
            yield Scale(group_name(task, task.negative), name, score, threshold or 0.5)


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
            f"{group_name(task, task.positive)} group, so it flags from "
            f"{number(prediction.threshold)}."
        )
    if result.prevalence and not result.target:
        chance = result.probabilities(prediction)[task.positive]
        yield (
            f"In a clinic where {100 * result.prevalence:g}% are "
            f"{people_of(task, task.positive)}, the chance that this speaker is one is "
            f"{probability(chance)}."
        )


def _rationale(verdict: Verdict) -> Iterator[Block]:
    if not (rationale := verdict.rationale):
        return
    yield GAP
    if not rationale.is_shown:
        yield Paragraph(f"The model's own account is left out, as {listed(rationale.doubts)}.")
        return
    doubts = f" Do not rely on it: {listed(rationale.doubts)}." if rationale.doubts else ""
    yield Paragraph(f"The model's own account ({rationale.origin}).{doubts}")
    yield from map(passage_block, rationale.sections)


def _grounds(result: Classification, verdict: Verdict) -> Iterator[str]:
    task, screener, shown = result.task, result.screener, verdict.selection.context
    influence = screener.blend.influence if screener else {}
    counted = [
        name
        for name in sorted(influence, key=lambda n: -influence[n])
        if influence[name] >= LEAST_INFLUENCE
    ]
    if counted:
        weighed = dict.fromkeys(method_named(name).weighs for name in counted)
        yield f"The verdict weighs {listed(weighed)}."
    if not shown:
        return
    ids = {label: [e.transcript.id for e in shown if e.label == label] for label in task.order}
    groups = (
        f"{', '.join(names)} ({people_of(task, label, len(names)).removeprefix('in ')})"
        for label, names in ids.items()
        if names
    )
    chooser = "Delta-KNN" if "delta-knn" in (*influence, result.method) else "The method"
    unheeded = "delta-knn" in influence and "delta-knn" not in counted
    ending = ", but its answers did not help in the test." if unheeded else "."
    yield f"{chooser} showed the language model {listed(groups)} as examples{ending}"
