"""A verdict as it is read: a screen for one text, a table for several, and a page to print."""

from collections.abc import Iterator, Sequence
from datetime import date

from deltaknn_cli.core.errors import listed
from deltaknn_cli.core.transcripts import TASK, as_written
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
    Span,
    Table,
)
from deltaknn_cli.reports.formatting import (
    DISCLAIMER,
    group_name,
    marked,
    number,
    probability,
    title_of,
)
from deltaknn_cli.reports.profiles.gauges import adjustment, controls_name, counted_words, gauges_of
from deltaknn_cli.reports.screener_reports import chance_warning, confounder_warnings
from deltaknn_cli.reports.verdicts.sentences import (
    CLOSE,
    examples_shown,
    grounds,
    headline,
    notes,
    trust,
)
from deltaknn_cli.reports.verdicts.workings import passage_block, workings
from deltaknn_cli.workflows.classifying.classification import Classification, Verdict, VisitVerdict

Judged = Verdict | VisitVerdict
"""What gets a card: a text or, in a battery, a visit."""
ROWS_FOR_A_TASK = 3


def is_table(result: Classification, details: bool) -> bool:
    return len(_judged(result)) > 1 and not details


def terminal_blocks(result: Classification, details: bool) -> Iterator[Block]:
    for judged in () if is_table(result, details) else _judged(result):
        more = [
            block
            for verdict in (_texts(result, judged) if details else ())
            for block in (*_transcript(verdict), GAP, *workings(result, verdict))
        ]
        yield Card(_title(judged), [*_card(result, judged), *more])
    if len(_judged(result)) > 1:
        if warning := chance_warning(result.screener):
            yield from (Paragraph(warning, "bad"), GAP)
        yield from (_table(result), Paragraph(" ".join([*trust(result), DISCLAIMER])))


def page(result: Classification, details: bool) -> tuple[str, list[Block]]:
    """Each verdict's card, with a date and the transcript, on a page of its own."""
    screener, model = result.screener, f", model {result.model}" if result.model else ""
    by = f"Screener {screener.name} ({screener.fingerprint})" if screener else result.method
    cards: list[Block] = []
    for judged in _judged(result):
        blocks = [*_card(result, judged), *_pooled(result, judged)]
        for verdict in _texts(result, judged):
            blocks += _transcript(verdict)
            blocks += (Heading("The workings"), *workings(result, verdict)) if details else ()
        blocks.append(Paragraph(f"{date.today().isoformat()}. {by}{model}.", "quiet"))
        cards.append(Card(_title(judged), blocks))
    return f"Screening: {listed(result.task.battery) or result.task.name}", cards


def _judged(result: Classification) -> Sequence[Judged]:
    return result.visits if result.task.battery else result.verdicts


def _texts(result: Classification, judged: Judged) -> list[Verdict]:
    return [judged] if isinstance(judged, Verdict) else list(result.by_task(judged).values())


def _title(judged: Judged) -> str:
    if isinstance(judged, Verdict):
        return title_of(judged.transcript)
    return judged.participant + (
        "" if judged.visit is None else f", visit {as_written(judged.visit)}"
    )


def _card(result: Classification, judged: Judged) -> Iterator[Block]:
    texts = _texts(result, judged)
    in_scope = any(verdict.in_scope for verdict in texts)
    yield Paragraph(headline(result, judged), "bad" if judged.withheld else "strong")
    if not judged.withheld and (scales := list(_scales(result, judged))):
        yield Scales(scales)
    yield from map(Paragraph, notes(result, judged, in_scope))
    confounded = () if judged.withheld else confounder_warnings(result.screener, "demographics")
    cautions = dict.fromkeys((*(w for v in texts for w in v.warnings), *confounded))
    yield from (Paragraph(f"Caution: {caution}", "warning") for caution in cautions)
    if isinstance(judged, Verdict):
        gauges = _gauges(judged)
        yield from [GAP] if gauges else ()
        yield from (*_measures(result, judged, gauges), *_rationale(judged))
    else:
        yield from _tasks(result, judged)
    yield from (*adjustment([f for verdict in texts for f in verdict.evidence.highlights]), GAP)
    shown = examples_shown(result, judged) if isinstance(judged, Verdict) else ()
    if not judged.withheld and (sentences := " ".join([*grounds(result), *shown])):
        yield Paragraph(sentences)
    yield Paragraph(" ".join([*(trust(result) if in_scope else ()), DISCLAIMER]))


def _measures(result: Classification, verdict: Verdict, gauges: Sequence[Gauge]) -> Iterator[Block]:
    group = "Everyone" if result.target else controls_name(result.task)
    yield from [Gauges(group, gauges)] if gauges else ()
    yield from counted_words(verdict.evidence.counted) if verdict.in_scope else ()


def _tasks(result: Classification, visit: VisitVerdict) -> Iterator[Block]:
    """Each task's part in a visit's verdict."""
    verdicts = result.by_task(visit)
    for name, verdict in verdicts.items():
        yield from (GAP, Paragraph([Span(f"{name}: ", "strong"), Span(_part(result, verdict))]))
        yield from _measures(result, verdict, _gauges(verdict)[:ROWS_FOR_A_TASK])
        if not visit.withheld:
            yield from (
                Paragraph(sentence, "quiet") for sentence in examples_shown(result, verdict)
            )
        yield from _rationale(verdict)
    if not visit.withheld and (missing := [n for n in result.task.battery if n not in verdicts]):
        yield GAP
        yield Paragraph(
            f"Not done: {listed(missing)}. That counts neither way, but with fewer tasks a "
            "verdict is less sure."
        )


def _part(result: Classification, verdict: Verdict) -> str:
    members = verdict.prediction.member_predictions.values()
    if not verdict.in_scope:
        return f"not counted, as {verdict.withheld}"
    if not members or all(member.absent for member in members):
        return "not counted"
    if verdict.withheld:
        return "no score"
    if result.target:
        return f"alone, it gives {number(verdict.prediction.value, 1)}"
    chances, task = verdict.prediction.probabilities, result.task
    best, runner_up, *_ = sorted(chances, reverse=True)
    if best - runner_up < CLOSE:
        return "points neither way"
    return f"points to the {group_name(task, task.decide(chances))} group ({min(best, 0.99):.2f})"


def _gauges(verdict: Verdict) -> list[Gauge]:
    """A screener at chance has no verdict, but the measurements of a fitting text still stand."""
    return gauges_of(verdict.evidence.highlights) if verdict.in_scope else []


def _transcript(verdict: Verdict) -> Iterator[Block]:
    task = verdict.transcript.metadata.get(TASK)
    yield Heading(
        "What was said"
        + f" ({task})" * bool(task)
        + ", with the picture's items marked" * bool(verdict.unit_spans)
    )
    yield Paragraph(marked(verdict.transcript.text, verdict.unit_spans, "item"))


def _pooled(result: Classification, verdict: Judged) -> Iterator[Block]:
    for visit in result.pooled:
        if isinstance(verdict, Verdict) and verdict.transcript.id in visit.ids:
            whose = "person" if visit.visit is None else "visit"
            yield Paragraph(
                f"All {len(visit.ids)} texts of this {whose}: {headline(result, visit)}"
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

    def notes_on(judged: Judged) -> str:
        if isinstance(judged, Verdict):
            return note(judged)
        return "; ".join(f"{n}: {note(v)}" for n, v in result.by_task(judged).items() if note(v))

    names = (j.transcript.id if isinstance(j, Verdict) else _title(j) for j in _judged(result))
    rows = [[name, *answer(j), notes_on(j)] for name, j in zip(names, _judged(result), strict=True)]
    for visit in () if task.battery else result.pooled:
        rows.append([_title(visit), *answer(visit), f"{len(visit.ids)} texts pooled"])
    first = f">{result.target}" if result.target else "Resembles"
    scores = (f">Probability of {label}" if len(shown) == 1 else f">{label}" for label in shown)
    title = f"By the screener {result.screener.name}" if result.screener else "Untested"
    if result.prevalence and shown:
        title += f", in a clinic where {100 * result.prevalence:g}% are {task.positive}"
    return Table(title, ["Id", first, *scores, "Most unusual"], rows, has_prose=True)


def _scales(result: Classification, verdict: Judged) -> Iterator[Scale]:
    task, prediction = result.task, verdict.prediction
    for label, score in zip(task.order, prediction.probabilities, strict=False):
        name = group_name(task, label)
        threshold = prediction.threshold if label == task.positive else None
        if len(task.labels) > 2:
            yield Scale(name, "", score, threshold)
        elif label == task.positive:
            yield Scale(group_name(task, task.negative), name, score, threshold or 0.5)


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
