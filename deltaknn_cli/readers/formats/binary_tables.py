"""SPSS, Stata, old Excel and OpenDocument tables, with value labels in the place of their codes."""

import json
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.formats import damaged
from deltaknn_cli.readers.limits import MAX_CELLS, MAX_ROWS, check_table
from deltaknn_cli.readers.tables.columns import kind_of

_PROGRAMS = {".sav": "SPSS", ".dta": "Stata", ".xls": "Excel", ".ods": "OpenDocument"}
# A label on a score or a visit, such as 30 = "full marks", does not replace it.
_NUMBERS = ("age", "education", "mmse", "moca", "visit", "id", "participant")

Cells = list[list[str]]


def read(path: Path) -> list[Sheet]:
    """Reads the sheets in a child process, as a damaged file can crash the libraries' C code."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, path],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        capture_output=True,
        check=False,
    )
    if child.returncode:
        raise damaged(path, _PROGRAMS[path.suffix.lower()])
    sheets = json.loads(child.stdout)
    for _, height, width, _ in sheets:
        check_table(height, width, path)
    return [Sheet(rows, name if len(sheets) > 1 else "") for name, _, _, rows in sheets]


def _variables(path: Path) -> Iterator[tuple[str, int, int, Cells]]:
    """An SPSS or Stata file as one sheet, with at most one row more than a table may have."""
    import pyreadstat

    load = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    _, about = load(str(path), metadataonly=True, output_format="dict")
    most = min(MAX_ROWS, MAX_CELLS // len(about.column_names)) + 1
    columns, _ = load(str(path), row_limit=most, output_format="dict")
    cells = []
    for name, values in columns.items():
        # `VAR00002` means nothing, and its label may.
        label = about.column_names_to_labels.get(name) or ""
        heading = label if kind_of(label) and not kind_of(name) else name
        codes = {} if kind_of(heading) in _NUMBERS else about.variable_value_labels.get(name, {})
        cells.append([_shown(heading), *(_shown(codes.get(value, value)) for value in values)])
    rows = list(map(list, zip(*cells, strict=True)))
    yield "", len(rows) - 1, len(cells), rows


def _worksheets(path: Path) -> Iterator[tuple[str, int, int, Cells]]:
    from python_calamine import CalamineWorkbook

    workbook = CalamineWorkbook.from_path(path)
    for sheet in map(workbook.get_sheet_by_name, workbook.sheet_names):
        height, width = sheet.total_height + 1, sheet.total_width + 1
        values = sheet.to_python(skip_empty_area=False) if height * width <= MAX_CELLS else []
        rows = [list(map(_shown, row)) for row in values]
        # A cell that is merged over several rows holds for each. Calamine cannot tell in ODS.
        merged = None if path.suffix.lower() == ".ods" else sheet.merged_cell_ranges
        for (top, left), (bottom, _) in merged or ():
            for row in filter(any, rows[top + 1 : bottom + 1]):
                row[left : left + 1] = rows[top][left : left + 1]
        yield sheet.name, height, width, rows


def _shown(value: object) -> str:
    if isinstance(value, float):
        return str(value).removesuffix(".0") if math.isfinite(value) else ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()


if __name__ == "__main__":
    file = Path(sys.argv[1])
    tables = _variables if file.suffix.lower() in (".sav", ".dta") else _worksheets
    sys.stdout.write(json.dumps(list(tables(file))))
