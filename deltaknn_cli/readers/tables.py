"""A sheet's header found, and each of its columns given a meaning."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import TIME, one_line
from deltaknn_cli.readers.columns import PROSE_WORDS, find_header, kind_of
from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.labels import Labeller, is_code
from deltaknn_cli.readers.metadata import FACTS, is_blank
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.roles import role_among_speakers, role_of

FEW_GROUPS = 5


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
    guesses: dict[str, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    @property
    def has_ids(self) -> bool:
        return "id" in self.used or "participant" in self.used

    def unused(self, *kinds: str) -> list[Column]:
        taken = {id(column) for column in (*self.used.values(), *self.labels)}
        free = [column for column in self.columns if id(column) not in taken]
        return [column for kind in kinds for column in free if column.kind == kind]

    def guess(self, meaning: str, candidates: Sequence[Column]) -> None:
        if candidates and meaning not in self.used:
            self.used[meaning] = candidates[0]
            self.guesses[f"{meaning} column"] = candidates[0].name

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
    width = max(index for index, name in enumerate(header) if name) + 1
    table = Table(path, sheet.name, list(body), [])
    if overflowing := [str(number) for number, row in body.items() if any(row[len(header) :])]:
        raise DeltaKnnError(
            f"{table.source} has more cells than its header has names in row {some(overflowing)}.",
            "Put quotes around any text that holds the separator, or name every column.",
        )
    # A last row of words alone is more likely a footnote.
    fragments = [str(n) for n, row in list(body.items())[:-1] if _is_fragment(row, width)]
    if fragments and sheet.is_delimited:
        raise DeltaKnnError(
            f"{table.source} has words but too few cells in row {some(fragments)}.",
            "Put quotes around any text that runs over several lines.",
        )
    for index, name in enumerate(header[:width]):
        cells = [row[index] if index < len(row) else "" for row in body.values()]
        table.columns.append(Column(name, cells))
    return table


def _is_fragment(row: Sequence[str], width: int) -> bool:
    return len(row) < width and len(row[0].split()) > 2 and not row[0].startswith("#")


def assign_columns(table: Table, options: ReadOptions, labeller: Labeller, with_text: bool) -> None:
    """The user's names come first, then the usual names, then what the values look like."""
    by_name = {fold(column.name): column for column in reversed(table.columns)}
    for meaning, name in named_columns(options).items():
        if fold(name) in by_name and (with_text or meaning != "text"):
            table.used[meaning] = by_name[fold(name)]
    if with_text and not options.text_column:
        table.guess("text", _text_columns(table, options.gem))
    if "text" in table.used:
        table.guess("speaker", _speaker_columns(table))
        table.guess("start", [c for c in table.unused("start") if _holds_times(c)])
    _assign_ids(table)
    if "label" in table.used:
        table.labels = [table.used.pop("label")]
    elif not options.label_column:
        table.labels = _label_columns(table, labeller.is_diagnosis)
    groups = [c for c in table.unused("group") if fold(c.name) == "group" and _has_many_values(c)]
    table.guess("participant", groups if "id" in table.used else [])
    for kind in ("event", "instance", *FACTS):
        table.guess(kind, table.unused(kind))


def _assign_ids(table: Table) -> None:
    # A side table is joined to files, so it is their names that matter.
    kinds = ("id", "file") if "text" in table.used else ("file", "id")
    table.guess("id", table.unused(*kinds))
    table.guess("participant", table.unused("participant"))
    if not table.has_ids:
        table.guess("id", table.unused("id-like"))


def _holds_times(column: Column) -> bool:
    """Times within a recording, not the dates on which a form was filled in."""
    return all(re.fullmatch(rf"{TIME}|[\d.,]*", value) for value in column.values)


def _text_columns(table: Table, gem: str | None) -> list[Column]:
    named = table.unused("text", "text-like")
    for_gem = [c for c in table.unused("text-like", "") if gem and fold(gem) in fold(c.name)]
    choices = (
        [column for column in for_gem if column.is_prose],
        [column for column in named if column.is_prose],
        table.unused("text"),
        [column for column in table.unused("") if column.is_prose],
        [column for column in named if not all(map(is_code, column.values))],
    )
    found = next(filter(None, choices), [])
    if len(found) > 1:
        raise DeltaKnnError(
            f"{table.source} has several columns that may hold the text: "
            f"{some([column.name for column in found])}.",
            "Choose one with --text-column NAME.",
        )
    return found


def _speaker_columns(table: Table) -> list[Column]:
    """`Participant` may head speakers, and `Speaker` may head one participant per row."""
    for column in table.unused("speaker", "participant", "id-like"):
        names = set(column.values)
        roles = role_among_speakers if column.kind == "speaker" else role_of
        if len(names) <= FEW_GROUPS and len(set(map(roles, names)) - {None}) > 1:
            return [column]
    speakers = table.unused("speaker")
    one_row_each = any(
        len(set(each.values)) == len(each.cells) > 2 and not any(map(role_of, each.values))
        for each in speakers
    )
    if one_row_each or (table.unused("label", "group") and not table.unused("id", "participant")):
        table.guess("participant", speakers)
        return []
    return speakers


def _label_columns(table: Table, is_diagnosis: Callable[[str], bool]) -> list[Column]:
    """Every column that spells labels counts, so that two which disagree are noticed."""
    named = table.unused("label", "group", "label-like")
    spelt = [column for column in named if any(map(is_diagnosis, set(column.values)))]
    if spelt or table.unused("label"):
        return spelt or table.unused("label")[:1]
    unnamed = [
        column
        for column in table.unused("")
        if len(values := set(column.values)) > 1 and all(map(is_diagnosis, values))
    ]
    coded = [
        column
        for column in named
        if 0 < len(values := set(column.values)) <= FEW_GROUPS
        and (all(map(is_code, values)) or not _has_many_values(column))
    ]
    return (unnamed or coded)[:1]


def _has_many_values(column: Column) -> bool:
    distinct = len(set(column.values))
    return distinct > FEW_GROUPS or 2 * distinct >= len(column.cells)
