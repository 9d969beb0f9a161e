"""CSV files that open correctly in Excel."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.spreadsheets import Cell, as_text


def write_table(path: Path, rows: Iterable[Sequence[Cell]]) -> None:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_safe, row) for row in rows)
    text = buffer.getvalue()
    # Excel needs the byte-order mark to read anything beyond ASCII, and scripts trip over it.
    write_file(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))


def write_records(path: Path, records: Sequence[Mapping[str, Cell]]) -> None:
    columns = list(dict.fromkeys(column for record in records for column in record))
    write_table(path, [columns, *([record.get(c) for c in columns] for record in records)])


def _safe(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return as_text(cell)
    return None if cell is None or math.isnan(cell) else cell
