"""Blocks as a self-contained page. Everything that the template prints is escaped."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import jinja2

from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.spreadsheets import visible
from deltaknn_cli.reports.blocks import USUAL_BAND, Block, Plot, Table


def write_page(path: Path, title: str, blocks: Iterable[Block]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("deltaknn_cli.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(kind=lambda block: type(block).__name__, in_rows=_in_rows)
    page = environment.get_template("page.html").render(
        title=title, blocks=list(blocks), band=USUAL_BAND
    )
    write_file(path, visible(page).encode())


def _in_rows(blocks: Iterable[Block]) -> list[tuple[bool, list[Block]]]:
    """Tables and plots that follow one another may stand side by side."""
    runs = groupby(blocks, lambda block: isinstance(block, Table | Plot))
    return [(side_by_side, list(run)) for side_by_side, run in runs]
