"""What every figure shares: a style that colour-blind readers can follow, and its files."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.spreadsheets import Cell, visible
from deltaknn_cli.reports.csv_files import write_records

STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    # Journals refuse the default Type 3 fonts.
    "pdf.fonttype": 42,
    # The layout alone can cut off a square panel's title.
    "savefig.bbox": "tight",
    "svg.fonttype": "none",
    # A label or a model's name may hold a dollar sign.
    "text.parse_math": False,
}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
"""Okabe and Ito's."""
DASHES = ("-", "--", ":", "-.")
GUIDE: dict[str, Any] = {"color": "#b0b0b0", "linewidth": 0.8, "zorder": 0}
DOTS_AN_INCH = 300
PANEL_INCHES, PANELS_ACROSS, LEGEND_INCHES = 3.0, 3, 1.5


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    rows: Sequence[Mapping[str, Cell]]
    draw: Callable[[Figure], None]

    def embedded(self) -> str:
        [svg] = self._rendered("svg")
        return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"

    def write(self, stem: Path, kinds: Sequence[str]) -> None:
        write_records(stem.with_suffix(".csv"), self.rows)
        for kind, content in zip(kinds, self._rendered(*kinds), strict=True):
            write_file(stem.with_suffix(f".{kind}"), content)

    def _rendered(self, *kinds: str) -> list[bytes]:
        with _styled():
            self.draw(figure := Figure(layout="constrained"))
            for text in figure.findobj(Text):
                text.set_text(visible(text.get_text()))
            buffers = [io.BytesIO() for _ in kinds]
            for kind, buffer in zip(kinds, buffers, strict=True):
                undated = {"Date": None} if kind == "svg" else None
                figure.savefig(buffer, format=kind, dpi=DOTS_AN_INCH, metadata=undated)
        return [buffer.getvalue() for buffer in buffers]


def panels(figure: Figure, count: int, legend: bool = True) -> list[Axes]:
    across = min(count, PANELS_ACROSS)
    down, side = -(-count // across), PANEL_INCHES * (1.25 if count == 1 else 1)
    figure.set_size_inches(across * side + LEGEND_INCHES * legend, down * side)
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def lines(methods: Sequence[str], lead: str) -> dict[str, dict[str, Any]]:
    """A style for each method, the same in every figure."""
    others = [name for name in methods if name != lead]
    styles = {
        name: {"color": COLOURS[n % len(COLOURS)], "linewidth": 1.2}
        | {"linestyle": DASHES[n // len(COLOURS) % len(DASHES)]}
        for n, name in enumerate(others)
    } | {lead: {"color": "black", "linewidth": 2, "zorder": 3}}
    return {name: styles[name] | {"label": name} for name in methods}


def legend(figure: Figure) -> None:
    """One entry for a name, however many panels show it."""
    entries = {
        name: handle
        for axes in figure.axes
        for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside right center")


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # An SVG's text is drawn by its reader, with their own fonts.
        warnings.filterwarnings("ignore", "Glyph")
        yield
