"""The workings of a verdict, which `--details` shows."""

from collections.abc import Iterator
from statistics import fmean

from deltaknn_cli.core.predictions import NeighbourSpace, Prediction
from deltaknn_cli.core.task import Task
from deltaknn_cli.methods.explaining.attribution import WordAttribution
from deltaknn_cli.methods.explaining.evidence import Evidence
from deltaknn_cli.reports.blocks import GAP, Block, Paragraph, Span, Table
from deltaknn_cli.reports.formatting import amount, group_name, marked, number, probability
from deltaknn_cli.workflows.classifying.classification import (
    Classification,
    RationaleSection,
    Verdict,
)

SPACES = {"embedder": "the sentence embedder", "states": "the model's states"}
LEAST_INFLUENCE = 0.05
LEAST_PUSH = 0.1
"""In log-odds. A member that adds less to a verdict has taken no side."""


def workings(result: Classification, verdict: Verdict) -> Iterator[Block]:
    prediction, shares, screener = verdict.prediction, verdict.attribution, result.screener
    sentences = {
        "Screener": screener and f"{screener.name}, with the fingerprint {screener.fingerprint}.",
        "Reading": "; ".join(result.how_read.get(verdict.transcript.id, ())),
        "Members": _agreement(result, prediction),
        "Model": _correction(result.task, prediction),
        "Neighbours": _neighbourhood(verdict.selection.neighbour_space),
    }
    for title, sentence in sentences.items():
        if sentence:
            yield Paragraph([Span(f"{title}: ", "strong"), Span(sentence)])
    if shares.words:
        shaded = zip(shares.words, shares.shades(), strict=True)
        spaced = (
            span for word, shade in shaded for span in (Span(word.text, "", shade), Span(" "))
        )
        yield Paragraph(list(spaced), indent=2)
        yield Paragraph([Span(f"{phrase}. ", "", 2 * sign) for phrase, sign in _telling(shares)])
        yield Paragraph(_accounting(result, shares))
    if (rationale := verdict.rationale) and not rationale.is_shown:
        yield from (GAP, Paragraph("The account that was left out. Do not rely on it.", "bad"))
        yield from map(passage_block, rationale.sections)
    if rationale and (quotes := rationale.invented_quotes):
        yield Paragraph(f"Quoted, but not in the transcript: {'; '.join(quotes)}", "bad")
    yield from (GAP, *_evidence(verdict.evidence), *_selection(result, verdict))


def passage_block(passage: RationaleSection) -> Block:
    heading = Span(f"{passage.heading}: ", "strong")
    return Paragraph([heading, *marked(passage.text, passage.invented, "invented")], indent=2)


def _evidence(evidence: Evidence) -> Iterator[Block]:
    if evidence.found or evidence.missed:
        yield Paragraph(f"Found: {', '.join(unit.name for unit in evidence.found) or 'none'}")
        yield from (Paragraph(f"Missed: {', '.join(evidence.missed) or 'none'}"), GAP)
    labels = list(dict.fromkeys(label for measure in evidence.measures for label in measure.ranges))
    rows = [
        [
            measure.title,
            amount(measure.value),
            *(
                f"{amount(usual.low)} to {amount(usual.high)}" if usual else ""
                for usual in map(measure.ranges.get, labels)
            ),
        ]
        for measure in evidence.measures
    ]
    yield Table(
        "Every measure", ["Measure", ">This text", *(f">Usual in {n}" for n in labels)], rows
    )


def _selection(result: Classification, verdict: Verdict) -> Iterator[Block]:
    if demonstrations := verdict.selection.demonstrations:
        rows = [
            [shown.example.transcript.id, shown.example.label, number(shown.mean_delta, 3, True)]
            for shown in demonstrations
        ]
        yield Table("Demonstrations", ["Id", "Label", ">Mean delta"], rows)
    if neighbours := verdict.selection.neighbours:
        rows = [
            [n.example.transcript.id, n.example.label, number(n.similarity)] for n in neighbours
        ]
        yield Table("Neighbours", ["Id", "Label", ">Similarity"], rows)
    if members := verdict.attribution.members:
        unit = result.target or f"log-odds of {verdict.attribution.toward}"
        rows = [[name, number(added, signed=True)] for name, added in members.items()]
        yield Table("What each member added", ["Member", f">To the {unit}"], rows)


def _agreement(result: Classification, prediction: Prediction) -> str | None:
    """By what each added to this verdict, so that one with no say is on neither side."""
    opinions, task = prediction.member_predictions, result.task
    if len(opinions) < 2:
        return None
    if prediction.value is not None:
        return ", ".join(f"{name} {opinion.value:.1f}" for name, opinion in opinions.items()) + "."
    influence = result.screener.blend.influence if result.screener else dict.fromkeys(opinions, 1)
    sides: dict[str, list[str]] = {}
    for name in opinions:
        added = prediction.contributions[name]
        best, runner_up, *_ = sorted(added, reverse=True)
        has_side = influence[name] >= LEAST_INFLUENCE and best - runner_up >= LEAST_PUSH
        side = f"For {group_name(task, task.decide(added))}" if has_side else "No say"
        sides.setdefault(side, []).append(name)
    return " ".join(f"{side}: {', '.join(names)}." for side, names in sorted(sides.items()))


def _correction(task: Task, prediction: Prediction) -> str | None:
    """What the model said, what the anchors made of it, and how well it ranked them."""
    runs = [(t.reply, t.anchoring) for t in prediction.trials if t.reply and t.anchoring]
    if not (anchoring := prediction.anchoring):
        return None
    label = task.label_of(prediction)
    answered, corrected = (
        probability(fmean(row[task.order.index(label)] for row in column))
        for column in zip(*((r.probabilities, a.corrected) for r, a in runs), strict=True)
    )
    kind = "similar" if anchoring.by == "neighbours" else "labelled"
    words = (
        f"It gave {label} {answered}, which {len(anchoring.anchors)} {kind} texts (anchors) "
        f"corrected to {corrected}."
    )
    if anchoring.concordance is None:
        return f"{words} All had one label, so they could not check it."
    judged = {True: "better than chance", False: "as chance might", None: "too few to tell"}
    return (
        f"{words} Of {anchoring.checked} texts it ranked {anchoring.concordance:.0%} of the pairs "
        f"rightly, {judged[anchoring.beats_chance]}."
    )


def _neighbourhood(likeness: NeighbourSpace | None) -> str | None:
    if likeness is None:
        return None
    found, votes = f"Found by {SPACES[likeness.space]}", dict(likeness.votes)
    if not votes:
        return f"{found}."
    chosen = votes.pop(likeness.space)
    [(other, theirs)] = votes.items()
    return (
        f"{found}, whose vote ranks the training texts at {number(chosen)}, against "
        f"{number(theirs)} by {SPACES[other]} (0.5 is chance)."
    )


def _accounting(result: Classification, shares: WordAttribution) -> str:
    words, rest = number(shares.explained, signed=True), number(shares.remainder, signed=True)
    if result.target:
        return f"The words add {words} to the {number(shares.remainder, 1)} from all else."
    sums = (
        f"Log-odds of {shares.toward}: {number(shares.total, signed=True)} = words {words} and "
        f"remainder {rest}."
    )
    part = shares.explained / shares.total if shares.total else 0
    if part <= 0:
        return f"{sums} The words point the other way."
    return f"{sums} The words explain {'all' if part >= 0.995 else f'{part:.0%}'} of it."


def _telling(shares: WordAttribution) -> list[tuple[str, int]]:
    """A phrase for each side that has words, with its sign."""
    sides = ((shares.toward, 1), (shares.against, -1))
    return [
        (f"Toward {name}: {', '.join(words)}", sign)
        for name, sign in sides
        if (words := shares.strongest_words(sign))
    ]
