"""Sorts the sheets that were found into tables of transcripts, tables about them, and others."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from deltaknn_cli.core.batteries import known_task_in, task_in
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.core.task import fold
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.readers.collected import CollectedInputs
from deltaknn_cli.readers.contents import DocumentEntry, LabelSource, ParsedTranscript, Sheet
from deltaknn_cli.readers.dialogue.roles import role_of
from deltaknn_cli.readers.file_search import (
    InputFile,
)
from deltaknn_cli.readers.formats import read_file
from deltaknn_cli.readers.options import SkippedInput
from deltaknn_cli.readers.people import corpora
from deltaknn_cli.readers.people.joining import id_key, owners_of
from deltaknn_cli.readers.tables.columns import kind_of
from deltaknn_cli.readers.tables.layout import LayoutFinder, named_columns
from deltaknn_cli.readers.tables.row_reader import RowReader
from deltaknn_cli.readers.tables.table import (
    CODEBOOK,
    OUR_TABLE,
    InputTable,
    find_table,
    is_written_by_deltaknn,
)
from deltaknn_cli.readers.transcript_collector import TranscriptCollector

_CODEBOOK = re.compile(r"code.?book|data.?dictionary", re.IGNORECASE)
_NAME_COLUMNS = "name its columns in a header row, or use --id-column and --text-column"


class TableCollector:
    """Adds the rows of tables. Make it once the files are read, as a table may be about them."""

    def __init__(self, inputs: CollectedInputs, transcripts: TranscriptCollector) -> None:
        self._inputs, self._options, self._transcripts = inputs, inputs.options, transcripts
        self._files = tuple(inputs.transcripts)
        self._tables: list[InputTable] = []
        self._alike_sheets: Counter[tuple[Path, tuple[str, ...]]] = Counter()

    def add_sheets(self, sheets: Sequence[tuple[Sheet, InputFile]]) -> None:
        # The header of an exported matrix lists the ids, as a table of labels does.
        firsts = (_first_row(sheet) for sheet, _ in sheets)
        headers = Counter(
            cell for row in firsts if not is_written_by_deltaknn(row) for cell in set(row)
        )
        self._alike_sheets.update((file.path, tuple(_first_row(sheet))) for sheet, file in sheets)
        for sheet, file in sheets:
            with self._inputs.noting_errors():
                self._add_sheet(sheet, file, _is_codebook(sheet, file, headers))

    def add_side_table(self, path: Path, is_named: bool) -> None:
        contents = read_file(path, as_table=True)
        sheets = [] if isinstance(contents, ParsedTranscript) else contents
        tables = list(filter(None, (self._table(path, sheet) for sheet in sheets)))
        if any(is_written_by_deltaknn(table.header) for table in tables):
            raise DeltaKnnError(
                f"{path} is {OUR_TABLE}, whose labels are not the diagnoses as they were written.",
                "Copy the ids and the columns that you added to a table of their own.",
            )
        laid_out = ((table, self._layout(table, with_text=False)) for table in tables)
        useful = [
            (t, x)
            for t, x in laid_out
            if x.has_ids and (x.labels or x.classes or x.facts or len(x.columns) > 1)
        ]
        if is_named and not useful:
            raise DeltaKnnError(
                f"{path} has no header row with both an id column and a label or a fact.",
                "Add one such as `id,label` or `id,mmse`, or name the columns with --id-column "
                "and --label-column or --fact.",
            )
        for table, layout in useful:
            self._add_side_rows(
                table, layout, LabelSource.NAMED_TABLE if is_named else LabelSource.TABLE
            )

    def check_named_columns(self) -> None:
        """Refuses a flag that names a column that no table has.

        A name need only fit one table, as transcripts and labels may be in two.
        """
        names = list(dict.fromkeys(name for table in self._tables for name in table.columns))
        present = {
            fold(name)
            for name in (
                *names,
                *(self._inputs.name_pattern.fields if self._inputs.name_pattern else ()),
            )
        }
        flags = {
            name: f"--{meaning}-column" for meaning, name in named_columns(self._options).items()
        }
        flags = (flags if names else {}) | dict.fromkeys(self._options.facts, "--fact")
        sources = some([table.source for table in self._tables]) or "any table, as none was found"
        for name, flag in flags.items():
            if fold(name) not in present:
                raise DeltaKnnError(
                    f"There is no column {name!r} in {sources}.",
                    f"Give {flag} one of {some(names, 20)}."
                    if names
                    else "Give one with --labels.",
                )

    @cached_property
    def _file_ids(self) -> set[str]:
        """All that a table's row might call a file that was read or stored."""
        stored = (d.transcript for d in self._options.known.documents.values() if d.is_a_file)
        files: list[DocumentEntry | Transcript] = [*self._files, *stored]
        names = [name for file in files for name in (file.id, file.participant)]
        return set(map(id_key, chain(names, *map(owners_of, self._files))))

    def _table(self, path: Path, sheet: Sheet) -> InputTable | None:
        stored = (
            name for layout in self._options.known.layouts for name in layout.columns.values()
        )
        named = [*named_columns(self._options).values(), *stored]
        if table := find_table(path, sheet, named, lambda cell: id_key(cell) in self._file_ids):
            self._tables.append(table)
        return table

    def _layout(self, table: InputTable, with_text: bool, text: str | None = None) -> TableLayout:
        options = replace(self._options, text_column=text or self._options.text_column)
        finder = LayoutFinder(table, options, self._inputs.labeller.is_diagnosis)
        return finder.layout(self._file_ids, with_text)

    def _add_sheet(self, sheet: Sheet, file: InputFile, is_codebook: bool) -> None:
        if is_codebook:
            reason: str | None = CODEBOOK
        elif table := self._table(file.path, sheet):
            reason = self._add_table(table, file)
        else:
            reason = f"no header row was found; {_NAME_COLUMNS}"
        if reason:
            where = f"{file.path}, sheet {sheet.name}" if sheet.name else str(file.path)
            self._inputs.skipped.append(SkippedInput(where, reason))

    def _add_table(self, table: InputTable, file: InputFile) -> str | None:
        """Adds a table's transcripts or side rows, or returns the reason for skipping it."""
        kinds = set(map(kind_of, table.columns))
        if table.export and table.export.skipped_as:
            return table.export.skipped_as
        if "prediction" in kinds and not (
            kinds & {"text", "text-like", "word"} or self._options.text_column
        ):
            return "a table of predictions, which are not labels"
        if not table.rows:
            return "a table with no rows"
        if self._add_task_columns(table, file):
            return None
        layout = self._layout(table, with_text=True)
        if "text" in layout.columns:
            is_beside_files = file.depth and self._files and not layout.has_turns
            if is_beside_files and RowReader(table, layout, self._options).is_guessed:
                return "a table beside the transcripts; if it holds some too, add --text-column"
            self._add_transcripts(table, layout, file)
        elif layout.has_ids:
            self._add_side_rows(
                table, layout, LabelSource.TABLE if file.depth else LabelSource.NAMED_TABLE
            )
        else:
            return f"a table with no text column; if it has one, {_NAME_COLUMNS}"
        return None

    def _add_task_columns(self, table: InputTable, file: InputFile) -> bool:
        """Reads a table that has a column for each task of the battery, if this is one."""
        spoken = [name for name, column in table.columns.items() if column.is_prose]
        for word in filter(None, map(known_task_in, () if self._options.text_column else spoken)):
            self._inputs.tasks_seen.add(word, table.source)
        named = {name: found for name in spoken if (found := task_in(name, self._options.battery))}
        for name, (task, _) in named.items():
            self._add_transcripts(table, self._layout(table, True, name), file, task)
        return bool(named)

    def _add_transcripts(
        self, table: InputTable, layout: TableLayout, file: InputFile, task: str = ""
    ) -> None:
        rows = RowReader(table, layout, self._options)
        for name, whose in rows.tasks_named():
            self._inputs.tasks_seen.add(name, whose)
        if not task:
            rows.check_guess(self._inputs.topic)
        self._inputs.layouts.append(layout)
        self._inputs.skipped += rows.of_other_tasks()
        # A sheet may be named after a group, as a folder may, or after its one recording.
        file = replace(file, folders=(*file.folders, table.sheet)) if table.sheet else file
        for entry, parsed in rows.transcripts(self._inputs.topic):
            if not entry.row and self._alike_sheets[file.path, table.header] > 1:
                entry.id, entry.row = table.sheet, f"sheet {table.sheet}"
            entry.task = entry.task or task
            with self._inputs.noting_errors():
                self._transcripts.add(entry, parsed, file)
            # REDCap keeps a record's diagnosis on a row apart from its repeating forms.
            if "instance" in layout.columns and not parsed.turns:
                self._inputs.side_rows.append(entry)

    def _add_side_rows(self, table: InputTable, layout: TableLayout, origin: LabelSource) -> None:
        self._inputs.layouts.append(layout)
        self._inputs.side_tables[table.source] = table.path
        for row in RowReader(table, layout, self._options).side_rows(origin):
            corpora.complete_side_row(row)
            if named := task_in(row.id, self._options.battery):
                row.id = named[1] or row.id
            self._inputs.side_rows.append(row)


def _first_row(sheet: Sheet) -> Sequence[str]:
    return next((row for row in sheet.rows if sum(map(bool, row)) > 1), ())


def _is_codebook(sheet: Sheet, file: InputFile, headers: Counter[str]) -> bool:
    """Whether a sheet is a codebook, by its name or because it lists another table's columns."""
    if _CODEBOOK.search(f"{file.path.stem if file.depth else ''} {sheet.name}"):
        return True
    header, listed = set(_first_row(sheet)), {row[0] for row in sheet.rows[1:] if row and row[0]}
    described = sum(headers[name] > (name in header) and not name.isdigit() for name in listed)
    return described > 1 and 2 * described > len(listed) and not any(map(role_of, listed))
