"""The table in a sheet: its header, and the rows below it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.columns import PROSE_WORDS, find_header, kind_of
from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.metadata import is_blank
from deltaknn_cli.readers.options import ReadOptions

Rows = dict[int, Sequence[str]]


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str]

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def values(self) -> list[str]:
        return [cell for cell in self.cells if not is_blank(cell)]

    @property
    def is_prose(self) -> bool:
        values = self.values
        return bool(values) and sum(len(v.split()) for v in values) >= PROSE_WORDS * len(values)


@dataclass
class Table:
    path: Path
    sheet: str
    row_numbers: list[int]
    columns: list[Column]
    used: dict[str, Column] = field(default_factory=dict)
    labels: list[Column] = field(default_factory=list)
    choices: dict[str, str] = field(default_factory=dict)
    numbers_rows: bool = False
    """Its participants repeat, each row is a document, and so the rows' positions are the ids."""
    other_tasks: list[str] = field(default_factory=list)
    """The tasks that a column names, if none of them is the wanted one."""

    @property
    def source(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    @property
    def has_ids(self) -> bool:
        return "id" in self.used or "participant" in self.used

    @property
    def has_turns(self) -> bool:
        return "speaker" in self.used or "start" in self.used

    @property
    def guesses(self) -> dict[str, str]:
        made = ", ".join(f"{meaning} = {choice}" for meaning, choice in self.choices.items())
        return {f"table {self.path.name}": made} if made else {}

    def unused(self, *kinds: str) -> list[Column]:
        taken = {id(column) for column in (*self.used.values(), *self.labels)}
        free = [column for column in self.columns if id(column) not in taken]
        return [column for kind in kinds for column in free if column.kind == kind]

    def guess(self, meaning: str, candidates: Sequence[Column]) -> None:
        if candidates and meaning not in self.used:
            self.used[meaning] = candidates[0]
            self.choices[meaning] = candidates[0].name

    def cell(self, meaning: str, index: int) -> str:
        return self.used[meaning].cells[index] if meaning in self.used else ""


def named_columns(options: ReadOptions) -> dict[str, str]:
    names = {
        "id": options.id_column,
        "text": options.text_column,
        "label": options.label_column,
        "participant": options.participant_column,
    }
    return {meaning: name for meaning, name in names.items() if name}


def find_table(path: Path, sheet: Sheet, options: ReadOptions) -> Table | None:
    top = find_header(sheet.rows, named_columns(options).values())
    if top is None:
        return None
    header = [one_line(name) for name in sheet.rows[top]]
    body = {
        number: row
        for number, row in enumerate(sheet.rows[top + 1 :], top + 2)
        if any(row) and row != sheet.rows[top]
    }
    table = Table(path, sheet.name, [], [])
    if sheet.is_delimited:
        _check_shape(table.source, header, body)
    if options.gem:
        body = _rows_of_task(table, header, body, options.gem)
    table.row_numbers = list(body)
    table.columns = [
        Column(name, [row[index] if index < len(row) else "" for row in body.values()])
        for index, name in enumerate(header)
        if name
    ]
    return table


def _rows_of_task(table: Table, header: list[str], rows: Rows, gem: str) -> Rows:
    """A task that is named once holds for the rows below it."""
    if "task" not in (kinds := list(map(kind_of, header))):
        return rows
    column = kinds.index("task")
    task = ""
    tasks = {n: (task := "".join(row[column:][:1]) or task) for n, row in rows.items()}
    if wanted := {n: row for n, row in rows.items() if fold(gem) in fold(tasks[n])}:
        table.choices["rows"] = f"those whose {header[column]} is {gem}"
        return wanted
    table.other_tasks = list(dict.fromkeys(filter(None, tasks.values())))
    return rows


def _check_shape(source: str, header: list[str], rows: Rows) -> None:
    width = max(index for index, name in enumerate(header) if name) + 1
    if long := [str(n) for n, row in rows.items() if len(row) > len(header) and any(row[width:])]:
        raise DeltaKnnError(
            f"{source} has more cells than its header has names in row {some(long)}.",
            "Put quotes around any text that holds the separator, or name every column.",
        )
    last = max(rows, default=0)
    if short := [
        str(n)
        for n, row in rows.items()
        if len(row) < width and _is_spilt(row[0], n - 1 in rows, n == last)
    ]:
        raise DeltaKnnError(
            f"{source} has words but too few cells in row {some(short)}.",
            "Put quotes around any text that runs over several lines.",
        )


def _is_spilt(cell: str, follows_a_row: bool, is_last: bool) -> bool:
    """Whether a short row starts with the rest of a text, not with an id or a footnote."""
    words = len(cell.split())
    runs_on = cell.endswith((".", "?", "!")) or (cell[:1].islower() and words > 1)
    return not cell.startswith("#") and ((follows_a_row and runs_on) or (words > 2 and not is_last))
