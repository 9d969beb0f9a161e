"""A table and its codebook, as CSV, Excel or SPSS, with names that R and SPSS accept."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.files import replacing
from deltaknn_cli.core.spreadsheets import Cell, visible
from deltaknn_cli.reports.csv_files import write_records

Rows = Sequence[Mapping[str, Cell]]

KINDS = ("csv", "xlsx", "sav")
LONGEST_NAME = 56
"""In bytes, with room for a number. SPSS takes 64."""
RESERVED = frozenset(
    {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
    | {"break", "else", "false", "for", "function", "if", "in", "inf", "na", "nan", "next"}
    | {"null", "repeat", "true", "while"}
)


def files_of(path: Path) -> tuple[str, Path | None]:
    """The kind of table that a name asks for, and its codebook's file if it needs one."""
    if (kind := path.suffix.lower().removeprefix(".") or "csv") not in KINDS:
        raise UsageError(
            f"deltaknn does not write {path.suffix} here.",
            f"Name it {path.with_suffix('.csv')}, or end it in .xlsx for Excel or .sav for SPSS.",
        )
    is_a_stream = path.is_char_device() or path.is_fifo()
    return kind, None if kind == "xlsx" or is_a_stream else path.with_name(
        f"{path.stem}-codebook.csv"
    )


def variable_name(title: str, taken: Iterable[str]) -> str:
    name = re.sub(r"\W+", "_", title).strip("_")
    name = name if name[:1].isalpha() and name.lower() not in RESERVED else f"x_{name}".rstrip("_")
    name = name.encode()[:LONGEST_NAME].decode(errors="ignore")
    used, candidate, number = set(map(str.casefold, taken)), name, 1
    while candidate.casefold() in used:
        candidate = f"{name}_{(number := number + 1)}"
    return candidate


def write_with_codebook(path: Path, rows: Rows, codebook: Rows) -> None:
    """`codebook` has a row for each column, with its `variable` and its `title`."""
    kind, beside = files_of(path)
    if kind == "xlsx":
        _write_workbook(path, {"measures": rows, "codebook": codebook})
    elif kind == "sav":
        _write_spss(path, rows, [visible(str(row["title"])) for row in codebook])
    else:
        write_records(path, rows)
    if beside:
        write_records(beside, codebook)


def _write_workbook(path: Path, sheets: Mapping[str, Rows]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def text(words: str) -> object:
        cell = WriteOnlyCell(sheet, visible(words))
        # Or else one that starts with = would be a formula.
        cell.data_type = "s"
        return cell

    book = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "B2"
        for cells in (rows[0], *(row.values() for row in rows)):
            sheet.append([text(cell) if isinstance(cell, str) else cell for cell in cells])
    with replacing(path) as draft:
        book.save(draft)


def _write_spss(path: Path, rows: Rows, titles: list[str]) -> None:
    import pandas
    import pyreadstat

    def column(cells: list[Cell]) -> object:
        if any(isinstance(cell, str) for cell in cells):
            return ["" if cell is None else visible(str(cell)) for cell in cells]
        return pandas.Series(cells, dtype=float)

    frame = pandas.DataFrame({name: column([row[name] for row in rows]) for name in rows[0]})
    with replacing(path) as draft:
        pyreadstat.write_sav(frame, draft, column_labels=[*titles])
