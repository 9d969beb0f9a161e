"""Excel workbooks, with cells as Excel shows them: 101, not 101.0, and 007 with its zeros."""

import re
import warnings
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import openpyxl
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.formats import parsing
from deltaknn_cli.readers.limits import MAX_CELLS, check, check_unpacked_size, limited_rows

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')


def read(path: Path) -> list[Sheet]:
    # The library warns of styles and extensions that it drops, none of which hold data.
    with parsing(path, "Excel"), warnings.catch_warnings(action="ignore"), ZipFile(path) as archive:
        check_unpacked_size(archive)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            named, sheets, cells = len(workbook.worksheets) > 1, [], 0
            for sheet in workbook.worksheets:
                # Some programs record a wrong size, which would hide rows.
                sheet.reset_dimensions()
                rows = list(limited_rows(sheet.iter_rows(), path))
                check(cells := cells + sum(map(len, rows)), MAX_CELLS, "cells", path, "Split it.")
                shown = [[_shown(cell) for cell in row] for row in rows]
                # In read-only mode the library does not tell which cells are merged.
                _fill_merged(shown, archive.read(sheet._worksheet_path), path)
                sheets.append(Sheet(shown, sheet.title if named else ""))
    return sheets


def _fill_merged(rows: list[list[str]], xml: bytes, path: Path) -> None:
    """Copies a cell that is merged over several rows into each of them."""
    cells = 0
    for match in _MERGED.finditer(xml):
        left, top, _, bottom = range_boundaries(match[1].decode())
        below = rows[top:bottom]
        check(cells := cells + len(below) * left, MAX_CELLS, "merged cells", path, "Unmerge them.")
        for row in filter(any, below):
            row += [""] * (left - len(row))
            row[left - 1 : left] = rows[top - 1][left - 1 : left] or [""]


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if cell.data_type == "n" and value == int(value):
        padded = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return str(unescape(str(value))).strip()
