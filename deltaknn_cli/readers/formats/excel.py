"""Excel workbooks, with cells as Excel shows them: 101, not 101.0, and 007 with its zeros."""

import re
import warnings
from contextlib import closing
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.formats import parsing
from deltaknn_cli.readers.limits import MAX_ROWS, check_rows, check_unpacked_size


def read(path: Path) -> list[Sheet]:
    # The library warns of styles and extensions that it drops, none of which hold data.
    with parsing(path, "Excel"), warnings.catch_warnings(action="ignore"):
        check_unpacked_size(path)
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
            named = len(workbook.worksheets) > 1
            return [
                Sheet(_rows(sheet, path), sheet.title if named else "")
                for sheet in workbook.worksheets
            ]


def _rows(sheet: Any, path: Path) -> list[list[str]]:
    # Some programs record a wrong size, which would hide rows.
    sheet.reset_dimensions()
    rows = [[_shown(cell) for cell in row] for row in islice(sheet.iter_rows(), MAX_ROWS + 1)]
    check_rows(len(rows), path)
    return rows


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
