"""What a result is shown as. A report is written once, as blocks; the terminal and a page draw it.

Blocks hold plain text, which no renderer reads as markup.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

Style = Literal["", "strong", "quiet", "good", "warning", "bad", "item", "invented"]
USUAL_BAND = (0.3, 0.7)
"""Where the usual range lies on a gauge, which runs from 0 to 1."""


class Span(NamedTuple):
    text: str
    style: Style = ""
    shade: int = 0
    """From -3 to 3: how far these words pushed a verdict one way or the other."""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str | Sequence[Span]
    style: Style = ""
    indent: int = 0


@dataclass(frozen=True)
class Line:
    """A paragraph that is never broken, so that a path or a command in it can be copied whole."""

    text: str = ""
    style: Style = ""


@dataclass(frozen=True)
class Verbatim:
    text: str


class WithInterval(NamedTuple):
    figure: str
    interval: str


@dataclass(frozen=True)
class Table:
    """A header that starts with `>` aligns its column to the right."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str | WithInterval]]
    note: str = ""
    has_prose: bool = False
    """Where it is too wide, its cells wrap. A table of figures is split between columns."""


@dataclass(frozen=True)
class Scale:
    """A score from 0 to 1, between two labels or beside one."""

    left: str
    right: str
    position: float
    threshold: float | None

    @property
    def figure(self) -> str:
        """Nothing here is certain, so nothing is rounded to it."""
        return f"score {min(max(self.position, 0.01), 0.99):.2f}"


@dataclass(frozen=True)
class Scales:
    scales: Sequence[Scale]


@dataclass(frozen=True)
class Gauge:
    heading: str
    measured: str
    usual: str
    position: float | None
    """None where there is no norm."""
    unusual: bool
    example: str


@dataclass(frozen=True)
class Gauges:
    """Measures of a text, each beside a group's usual range. With no group, they stand alone."""

    group: str
    gauges: Sequence[Gauge]


class Drawable(Protocol):
    @property
    def title(self) -> str: ...

    @property
    def caption(self) -> str: ...

    def embedded(self) -> str: ...


@dataclass(frozen=True)
class Plot:
    """A terminal leaves it out."""

    chart: Drawable


@dataclass(frozen=True)
class HeatMap:
    """Each cell is from -2 to 2, or None where nothing was measured."""

    labels: Sequence[str]
    cells: Sequence[Sequence[int | None]]


@dataclass(frozen=True)
class Card:
    """One whole result: a panel in the terminal, and a page of its own in print."""

    title: str
    blocks: Sequence["Block"]


Block = Heading | Paragraph | Line | Verbatim | Table | Scales | Gauges | Plot | HeatMap | Card
GAP = Line()
