"""A classification, drawn in the terminal: a screen for one text, and a table for several."""

from collections.abc import Iterator

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from deltaknn_cli.cli.terminal import marked, out, say, table, text
from deltaknn_cli.methods.explaining.shares import Shares
from deltaknn_cli.reports import verdict_screen
from deltaknn_cli.reports import verdict_words as words
from deltaknn_cli.reports.formats import amount, number
from deltaknn_cli.reports.verdict_screen import DISCLAIMER, USUAL_BAND, Row, Scale, Screen
from deltaknn_cli.workflows.classification import Classification, Passage, Verdict, Visit

SHADES = {
    1: "dark_orange3",
    2: "black on navajo_white1",
    3: "black on orange1",
    -1: "dodger_blue2",
    -2: "black on light_sky_blue1",
    -3: "black on steel_blue1",
    0: "",
}
"""Orange and blue, which colour-blind readers tell apart."""
WIDEST = 80
SCALE_WIDTH, GAUGE_WIDTH, HEADING_WIDTH = 25, 21, 11


def show_classification(result: Classification, details: bool) -> None:
    several = len(result.verdicts) > 1
    for verdict in result.verdicts if details or not several else ():
        screen = verdict_screen.screen_of(result, verdict)
        parts = [*_screen(screen), *(_details(result, verdict) if details else ())]
        title, width = text(screen.title, "bold"), min(out.width, WIDEST)
        out.print(Panel(Group(*parts), title=title, title_align="left", width=width))
    if several:
        if warning := words.chance_warning(result.screener):
            say(f"{warning}\n", "bold red")
        out.print(_table(result), "")
        out.print(text(" ".join(filter(None, [*verdict_screen.trust(result), DISCLAIMER]))))


def _screen(screen: Screen) -> Iterator[RenderableType]:
    yield text(screen.headline, "bold red" if screen.withheld else "bold")
    if screen.scales:
        yield _scales(screen.scales)
    yield from map(text, screen.notes)
    yield from (text(f"Caution: {caution}", "yellow") for caution in screen.cautions)
    if screen.rows:
        yield from ("", *_rows(screen))
    if screen.rationale_title:
        yield text(f"\n{screen.rationale_title}")
        yield from map(_passage, screen.rationale)
    yield from ("", *map(text, screen.footnotes))


def _scales(scales: tuple[Scale, ...]) -> RenderableType:
    grid = Table.grid(padding=(0, 1))
    for scale in scales:
        line = list(f"├{'─' * (SCALE_WIDTH - 2)}┤")
        if scale.threshold is not None:
            line[round(scale.threshold * (SCALE_WIDTH - 1))] = "┼"
        place = round(scale.position * (SCALE_WIDTH - 1))
        drawn = Text.assemble("".join(line[:place]), ("●", "bold"), "".join(line[place + 1 :]))
        grid.add_row(text(scale.left), drawn, text(scale.right), text(f" {scale.figure}", "bold"))
    return grid


def _rows(screen: Screen) -> Iterator[RenderableType]:
    measured = max(len(row.measured) for row in screen.rows) + 1
    usual = max(len(screen.reference), *(len(row.usual) for row in screen.rows)) + 1

    def line(heading: str, first: str, second: str, gauge: Text, style: str) -> Text:
        cells = f"{heading:{HEADING_WIDTH}} {first:{measured}} {second:{usual}} "
        return Text.assemble(text(cells, style), gauge)

    ends = Text(f"low {'usual':^{GAUGE_WIDTH - 8}}high", "dim")
    yield line("", "This text", screen.reference, ends, "dim")
    for row in screen.rows:
        yield line(row.heading, row.measured, row.usual, _gauge(row), "bold" * row.unusual)
        if row.example:
            yield Padding(text(row.example, "italic"), (0, 0, 0, HEADING_WIDTH + 1))


def _gauge(row: Row) -> Text:
    first, last, place = (round(p * (GAUGE_WIDTH - 1)) for p in (*USUAL_BAND, row.position))
    line = "".join("━" if first <= n <= last else "·" for n in range(GAUGE_WIDTH))
    point = ("●", "bold dark_orange3" if row.unusual else "bold")
    return Text.assemble((line[:place], "dim"), point, (line[place + 1 :], "dim"))


def _passage(passage: Passage) -> RenderableType:
    body = marked(passage.text, passage.invented, "red underline")
    return Padding(Text.assemble(text(f"{passage.heading}: ", "bold"), body), (0, 0, 0, 2))


def _table(result: Classification) -> RenderableType:
    task = result.task
    shown = () if result.target else task.order if len(task.order) > 2 else (task.positive,)

    def answer(judged: Verdict | Visit) -> list[str]:
        if judged.withheld:
            return ["no verdict", *[""] * len(shown)]
        if result.target:
            return [number(judged.prediction.value, 1)]
        label, given = str(result.label(judged)), result.probabilities(judged.prediction)
        name = words.group_name(task, label) if label in task.labels else label
        return [name, *(words.probability(given[label]) for label in shown)]

    def note(verdict: Verdict) -> str:
        if not verdict.in_scope:
            return str(verdict.withheld)
        unusual = [row for row in verdict_screen.screen_of(result, verdict).rows if row.unusual]
        found = [row.measured for row in unusual[:1]]
        return "; ".join([*found, *["see the warning"] * bool(verdict.warnings)])

    rows = [[v.transcript.id, *answer(v), note(v)] for v in result.verdicts]
    for visit in result.pooled:
        name = visit.participant + ("" if visit.visit is None else f", visit {visit.visit}")
        rows.append([name, *answer(visit), f"{len(visit.ids)} texts pooled"])
    first = f">{result.target}" if result.target else "Resembles"
    scores = (f">Probability of {label}" if len(shown) == 1 else f">{label}" for label in shown)
    title = f"By the screener {result.screener.name}" if result.screener else "Untested"
    if result.prevalence and shown:
        title += f", in a clinic where {100 * result.prevalence:g}% are {task.positive}"
    return table(["Id", first, *scores, "Most unusual"], rows, title)


def _details(result: Classification, verdict: Verdict) -> Iterator[RenderableType]:
    prediction, shares, rationale = verdict.prediction, verdict.shares, verdict.rationale
    yield ""
    if screener := result.screener:
        yield from _line(
            "Screener", f"{screener.name}, with the fingerprint {screener.fingerprint}."
        )
    yield from _line("Members", words.agreement(result, prediction))
    yield from _line("Model", words.correction(result.task, prediction))
    yield from _line("Neighbours", words.neighbourhood(verdict.selection.likeness))
    if shares.words:
        yield Padding(_shaded(shares), (0, 2))
        yield Text(". ").join(text(phrase, SHADES[sign]) for phrase, sign in words.telling(shares))
        yield text(words.accounting(result, shares))
    if rationale and not rationale.is_shown:
        yield text("\nThe account that was left out. Do not rely on it.", "red")
        yield from map(_passage, rationale.sections)
    if rationale and (quotes := rationale.invented_quotes):
        yield text(f"Quoted, but not in the transcript: {'; '.join(quotes)}", "red")
    yield from ("", *_evidence(verdict, result))
    if tables := list(_selection(verdict, result)):
        yield from ("", Columns(tables, padding=(1, 4)))


def _line(title: str, sentence: str | None) -> Iterator[Text]:
    if sentence:
        yield Text.assemble((f"{title}: ", "bold"), text(sentence))


def _shaded(shares: Shares) -> Text:
    shaded = zip(shares.words, shares.shades(), strict=True)
    return Text(" ").join(text(word.text, SHADES[shade]) for word, shade in shaded)


def _evidence(verdict: Verdict, result: Classification) -> Iterator[RenderableType]:
    evidence = verdict.evidence
    if result.task.information_units:
        yield Text.assemble(("Transcript", "bold"), (" (information units highlighted)", "dim"))
        yield Padding(marked(verdict.transcript.text, verdict.unit_spans, "green"), (0, 0, 0, 2))
        yield text(f"Found: {', '.join(unit.name for unit in evidence.found) or 'none'}")
        yield text(f"Missed: {', '.join(evidence.missed) or 'none'}\n")
    labels = list(evidence.measures[0].ranges)
    yield table(
        ["Measured", ">This text", *(f">Typical {label}" for label in labels)],
        (
            [
                measure.title,
                amount(measure.value),
                *(
                    f"{amount(own.low)} to {amount(own.high)}" if own else ""
                    for own in map(measure.ranges.get, labels)
                ),
            ]
            for measure in evidence.measures
        ),
    )


def _selection(verdict: Verdict, result: Classification) -> Iterator[RenderableType]:
    if demonstrations := verdict.selection.demonstrations:
        yield table(
            ["Demonstration", "Label", ">Mean delta"],
            (
                (each.example.transcript.id, each.example.label, number(each.mean_delta, 3, True))
                for each in demonstrations
            ),
        )
    if neighbours := verdict.selection.neighbours:
        yield table(
            ["Neighbour", "Label", ">Similarity"],
            ((n.example.transcript.id, n.example.label, number(n.similarity)) for n in neighbours),
        )
    if members := verdict.shares.members:
        unit = result.target or f"log-odds of {verdict.shares.toward}"
        yield table(
            ["Member", f">Added to {unit}"],
            ((name, number(value, signed=True)) for name, value in members.items()),
        )
