"""Blocks, drawn in the terminal. No string is ever read as markup."""

from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table as RichTable
from rich.text import Text

from deltaknn_cli.core.spreadsheets import visible
from deltaknn_cli.reports.blocks import (
    USUAL_BAND,
    Block,
    Card,
    Gauge,
    Gauges,
    Heading,
    HeatMap,
    Line,
    Paragraph,
    Scales,
    Span,
    Style,
    Table,
    Verbatim,
    WithInterval,
)

STYLES: dict[Style, str] = {
    "": "",
    "strong": "bold",
    "quiet": "dim",
    "good": "green",
    "warning": "yellow",
    "bad": "bold red",
    "item": "green",
    "invented": "red underline",
}
SHADES = {
    1: "dark_orange3",
    2: "black on navajo_white1",
    3: "black on orange1",
    -1: "dodger_blue2",
    -2: "black on light_sky_blue1",
    -3: "black on steel_blue1",
}
"""Orange and blue, which colour-blind readers tell apart."""
HEAT = {
    -2: ("--", "white on red3"),
    -1: ("- ", "black on light_pink1"),
    0: ("  ", "on grey93"),
    1: ("+ ", "black on light_sky_blue1"),
    2: ("++", "white on dodger_blue3"),
    None: ("· ", "dim"),
}
"""Signs carry the meaning where there is no colour."""
WIDEST_CARD = 80
SCALE_WIDTH, GAUGE_WIDTH, HEADING_WIDTH, COLUMN_GAP = 25, 21, 10, 2
NARROWEST_GAUGE = 13


def draw(blocks: Iterable[Block], console: Console) -> None:
    for block in blocks:
        unbroken = isinstance(block, Line | Verbatim | HeatMap)
        for part in _parts(block, console.width):
            console.print(part, soft_wrap=unbroken)


def text(words: str, style: str = "") -> Text:
    return Text(visible(words), style)


def _parts(block: Block, width: int) -> Iterable[RenderableType]:
    match block:
        case Heading():
            return [text(f"\n{block.text}", "bold")]
        case Paragraph():
            return [_paragraph(block)]
        case Line() | Verbatim():
            return [text(block.text, STYLES[getattr(block, "style", "")])]
        case Table():
            return _table(block, width)
        case Scales():
            return [_scales(block)]
        case Gauges():
            return _gauges(block, width)
        case HeatMap():
            return _heat_map(block)
        case Card():
            return [_card(block, min(width, WIDEST_CARD))]
    return ()


def _card(card: Card, width: int) -> RenderableType:
    inside = Group(*(part for block in card.blocks for part in _parts(block, width - 4)))
    return Panel(inside, title=text(card.title, "bold"), title_align="left", width=width)


def _paragraph(block: Paragraph) -> RenderableType:
    spans = [Span(block.text)] if isinstance(block.text, str) else block.text
    pieces = (text(span.text, SHADES.get(span.shade, STYLES[span.style])) for span in spans)
    whole = Text.assemble(*pieces, style=STYLES[block.style])
    return Padding(whole, (0, 0, 0, block.indent), expand=False) if block.indent else whole


def _table(table: Table, width: int) -> Iterator[RenderableType]:
    headers = [header.removeprefix(">") for header in table.headers]
    rows = [list(map(_cell, row)) for row in (headers, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if table.title:
        yield text(table.title, "bold")
    for columns in [list(range(len(widths)))] if table.has_prose else _fitting(widths, width):
        made = RichTable(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
        )
        for n in columns:
            is_right = table.headers[n].startswith(">")
            made.add_column(rows[0][n], justify="right" if is_right else "left", overflow="fold")
        for row in rows[1:]:
            made.add_row(*(row[n] for n in columns))
        yield made
    if table.note:
        yield text(table.note, "dim")
    if table.title:
        yield ""


def _fitting(widths: list[int], room: int) -> list[list[int]]:
    """A narrow terminal gets several tables, rather than numbers folded over lines."""
    parts = [[0]]
    for column, width in enumerate(widths[1:], 1):
        if len(parts[-1]) > 1 and sum(widths[n] + COLUMN_GAP for n in parts[-1]) + width > room:
            parts.append([0])
        parts[-1].append(column)
    return parts


def _cell(cell: str | WithInterval) -> Text:
    if isinstance(cell, str):
        return text(cell)
    unsigned = not cell.interval.startswith(("+", "-"))
    return Text.assemble(f"{cell.figure} ", (cell.interval.replace(" to ", "-", unsigned), "dim"))


def _scales(block: Scales) -> RenderableType:
    grid = RichTable.grid(padding=(0, 1))
    for scale in block.scales:
        line = list(f"├{'─' * (SCALE_WIDTH - 2)}┤")
        if scale.threshold is not None:
            line[round(scale.threshold * (SCALE_WIDTH - 1))] = "┼"
        drawn = _with_point("".join(line), scale.position, "", "bold")
        grid.add_row(text(scale.left), drawn, text(scale.right), text(f" {scale.figure}", "bold"))
    return grid


def _gauges(block: Gauges, width: int) -> Iterator[RenderableType]:
    measured = max(len(gauge.measured) for gauge in block.gauges)
    usual = max(len(block.group), *(len(gauge.usual) for gauge in block.gauges))
    # An odd width has a middle.
    room = (width - HEADING_WIDTH - measured - usual - 6) | 1
    drawn_width = min(max(room, NARROWEST_GAUGE), GAUGE_WIDTH)

    def line(heading: str, first: str, second: str, drawn: Text, style: str) -> Text:
        cells = f"{heading:{HEADING_WIDTH}} {first:{measured}}  {second:{usual}}  "
        return Text.assemble(text(cells, style), drawn)

    ends = Text(f"low {'usual':^{drawn_width - 8}}high", "dim")
    if block.group:
        yield line("", "This text", block.group, ends, "dim")
    for n, gauge in enumerate(block.gauges):
        heading = "" if n and block.gauges[n - 1].heading == gauge.heading else gauge.heading
        yield line(
            heading, gauge.measured, gauge.usual, _gauge(gauge, drawn_width), "bold" * gauge.unusual
        )
        if gauge.example:
            yield Padding(text(gauge.example, "italic"), (0, 0, 0, HEADING_WIDTH + 1))


def _gauge(gauge: Gauge, width: int) -> Text:
    if gauge.position is None:
        return Text()
    first, last = (round(end * (width - 1)) for end in USUAL_BAND)
    line = "".join("━" if first <= n <= last else "·" for n in range(width))
    return _with_point(line, gauge.position, "dim", "bold" + " dark_orange3" * gauge.unusual)


def _with_point(line: str, position: float, line_style: str, point_style: str) -> Text:
    place = round(position * (len(line) - 1))
    before, after = line[:place], line[place + 1 :]
    return Text.assemble((before, line_style), ("●", point_style), (after, line_style))


def _heat_map(block: HeatMap) -> Iterator[RenderableType]:
    labels, margin = list(block.labels), max(map(len, block.labels)) + 3
    widths = {label: 2 * labels.count(label) for label in labels}
    yield text(
        " " * margin + "".join(f"{label:{width}.{width}}" for label, width in widths.items())
    )
    for index, (label, row) in enumerate(zip(labels, block.cells, strict=True)):
        side = f"  {label}" if index == labels.index(label) else ""
        yield Text.assemble(text(side.ljust(margin)), *(HEAT[cell] for cell in row))
