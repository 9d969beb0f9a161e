"""The table in a sheet: its header, and the rows below it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.readers.cleaning import is_blank, one_line, word_count
from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.limits import check_table
from deltaknn_cli.readers.tables.columns import (
    PROSE_WORDS,
    TWO_NAMES,
    find_header,
    find_turns,
    header_score,
    kind_of,
)

CODEBOOK = "a codebook"
OUR_TABLE = "a table that deltaknn wrote"

_QUALTRICS_IDS = r'\{"ImportId":.*'


@dataclass(frozen=True)
class ExportProfile:
    """How one program's exported tables are known and read. To add one, add to `EXPORTS`."""

    name: str
    signature: str
    """A whole cell of the header, or several in a row with `\\n` between them."""
    skipped_as: str = ""
    """Why such a table says nothing of transcripts."""
    last_header_row: str = ""
    """A whole cell of the header's last row, if the header has several."""
    has_other_prose: bool = False
    """Other columns have sentences too, so only a name can show which holds the transcripts."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    left_out: str = ""
    """A whole cell of each row that is no speech."""


EXPORTS = (
    ExportProfile(
        "deltaknn",
        r"id\nlabel\nparticipant\n(?:words\nutterance_length|diagnosis\nlanguage\nvisit)|p_value\nq_value|demonstration\nlabel|rationale_origin"
        r"|method\nid\nparticipant\nfold|beyond_variation|method\n(?:\w+\n){1,2}\w+_low"
        r"|method\n(?:\w+\n)?(?:false_positive_rate|net_benefit|called_.+|texts|true\npredicted)",
        OUR_TABLE,
    ),
    ExportProfile("a codebook", r"variable(?:[ /]+field)?(?:[ _]*name)?|field_type", CODEBOOK),
    ExportProfile("REDCap", r"redcap_\w+|\w+_complete|complete\?", has_other_prose=True),
    ExportProfile("Qualtrics", r"response ?id", last_header_row=r"Response ?ID"),
    ExportProfile("SurveyMonkey", "collector id", last_header_row="(?:Open-Ended )?Response"),
    ExportProfile(
        "Montreal Forced Aligner",
        r"begin\nend\nlabel\ntype",
        renamed={"Label": "word"},
        left_out="phones",
    ),
)


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table, with what its name and its cells show."""

    name: str
    index: int
    rows: Sequence[Sequence[str]]
    question: str = ""
    """What a survey asked, below a name such as `Q1`."""

    @cached_property
    def kind(self) -> str:
        return kind_of(self.name) or kind_of(self.question)

    @cached_property
    def cells(self) -> list[str]:
        return [row[self.index] if self.index < len(row) else "" for row in self.rows]

    @cached_property
    def distinct(self) -> set[str]:
        return {cell for cell in set(self.cells) if not is_blank(cell)}

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.cells)

    @cached_property
    def is_prose(self) -> bool:
        words = sum(map(word_count, self.distinct))
        return words >= PROSE_WORDS * max(len(self.distinct), 1)


@dataclass(frozen=True)
class InputTable:
    """A table in a user's file: its header, and the rows below it."""

    path: Path
    sheet: str
    header: tuple[str, ...]
    """A name, which may be empty, for each cell of a row."""
    rows: Mapping[int, Sequence[str]]
    """The rows, by their numbers in the file."""
    export: ExportProfile | None
    questions: Mapping[int, str]

    @property
    def source(self) -> str:
        return f"{self.path}, sheet {self.sheet}" if self.sheet else str(self.path)

    @cached_property
    def columns(self) -> dict[str, Column]:
        rows = list(self.rows.values())
        named = ((n, name) for n, name in enumerate(self.header) if name)
        return {name: Column(name, n, rows, self.questions.get(n, "")) for n, name in named}


def find_table(
    path: Path, sheet: Sheet, named: Collection[str], is_a_files_id: Callable[[str], bool]
) -> InputTable | None:
    if not (header := _header(sheet, named) or _header_above_ids(sheet, is_a_files_id)):
        return None
    top, names = header
    export = _export_of(names)
    rows = enumerate(sheet.rows[top + 1 :], top + 2)
    body = {number: row for number, row in rows if any(row) and row != names}
    check_table(len(body), len(names), path)
    first = list(body)[:2]
    more = [n for n in first if _continues_header(body[n], names, export)]
    # Below the name of a column, SurveyMonkey writes the kind of answer, and not the question.
    asked = (cell if kind_of(cell) != "text" else "" for cell in body[first[0]]) if more else ()
    questions = dict(enumerate(asked))
    body = {n: row for n, row in body.items() if n > max(more, default=0)}
    if export:
        names = [export.renamed.get(name, name) for name in names]
        body = {n: row for n, row in body.items() if export.left_out not in filter(None, row)}
    table = InputTable(path, sheet.name, _distinct(names), body, export, questions)
    if sheet.is_delimited:
        _check_shape(table)
    return table


def _header(sheet: Sheet, named: Collection[str]) -> tuple[int, Sequence[str]] | None:
    """The header's index and names. Timed turns are known by their values, whatever is above."""
    top = find_header(sheet.rows, named)
    # The rows of a codebook are names of columns, and so look more like a header than its own.
    for index, row in enumerate(sheet.rows[: (top or 0) + 1]):
        if _export_of(row) and sum(map(bool, row)) > 1:
            return index, row
    is_sure = top is not None and header_score(sheet.rows[top], named) >= TWO_NAMES
    if not is_sure and (turns := find_turns(sheet.rows)):
        # Measures of each stretch of a recording have times too, but their only words are ids.
        above = sheet.rows[turns[0]] if turns[0] >= 0 else ()
        if ("id", "text") not in zip(map(_family, above), turns[1], strict=False):
            return turns
    return None if top is None else (top, sheet.rows[top])


def _header_above_ids(
    sheet: Sheet, is_a_files_id: Callable[[str], bool]
) -> tuple[int, Sequence[str]] | None:
    """The header of a list of the files' ids, which is a side table even without one."""
    filled = [(n, row) for n, row in enumerate(sheet.rows) if sum(map(bool, row)) > 1]
    if not any(is_a_files_id(row[0]) for _, row in filled):
        return None
    top, row = filled[0]
    if is_a_files_id(row[0]) or any(map(str.isdigit, row[0])):
        return top - 1, ["id", *(f"column {n + 1}" for n in range(1, len(row)))]
    return top, row


def _continues_header(
    row: Sequence[str], names: Sequence[str], export: ExportProfile | None
) -> bool:
    """Whether a second row spells out the first, as `Study number` does below `id`."""
    if _has_cell(row, _QUALTRICS_IDS):
        return True
    if export and export.last_header_row:
        return _has_cell(row, export.last_header_row)
    families = (map(_family, pair) for pair in zip(row, names, strict=False))
    alike = {one for one, other in families if one == other}
    return len(alike & {"id", "label", "text", "age", "sex"}) > 1


def _family(name: str) -> str:
    return kind_of(name).removesuffix("-like").replace("participant", "id")


def is_written_by_deltaknn(header: Sequence[str]) -> bool:
    return _export_of(header) is EXPORTS[0]


def _export_of(header: Sequence[str]) -> ExportProfile | None:
    return next((export for export in EXPORTS if _has_cell(header, export.signature)), None)


def _has_cell(row: Sequence[str], pattern: str) -> bool:
    cells = "\n".join(one_line(cell[:200]) for cell in row if cell)
    return bool(re.search(f"^(?:{pattern})$", cells, re.IGNORECASE | re.MULTILINE))


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in map(one_line, names):
        seen[name] += 1
        numbered.append(f"{name} ({seen[name]})" if name and seen[name] > 1 else name)
    return tuple(numbered)


def _check_shape(table: InputTable) -> None:
    header, rows = table.header, table.rows
    width = max((index for index, name in enumerate(header) if name), default=0) + 1
    if long := [str(n) for n, row in rows.items() if len(row) > len(header) and any(row[width:])]:
        raise DeltaKnnError(
            f"{table.source} has more cells than its header has names in row {some(long)}.",
            "Put quotes around any text that holds the separator, or name every column.",
        )
    last = max(rows, default=0)
    if short := [
        str(n)
        for n, row in rows.items()
        if len(row) < width and _is_spilt(row[0], n - 1 in rows, n == last)
    ]:
        raise DeltaKnnError(
            f"{table.source} has words but too few cells in row {some(short)}.",
            "Put quotes around any text that runs over several lines.",
        )


def _is_spilt(cell: str, follows_a_row: bool, is_last: bool) -> bool:
    """Whether a short row starts with the rest of a text, not with an id or a footnote."""
    words = len(cell.split())
    runs_on = cell.endswith((".", "?", "!")) or (cell[:1].islower() and words > 1)
    return not cell.startswith("#") and ((follows_a_row and runs_on) or (words > 2 and not is_last))
