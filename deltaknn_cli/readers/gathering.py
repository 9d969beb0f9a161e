"""Every file read once, with problems collected rather than raised one by one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers import corpora
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import Recording, Sheet
from deltaknn_cli.readers.entries import Entry, Origin
from deltaknn_cli.readers.files import File, unreadable
from deltaknn_cli.readers.formats import read_file
from deltaknn_cli.readers.labels import Labeller
from deltaknn_cli.readers.meanings import assign_columns
from deltaknn_cli.readers.options import ReadOptions, Skipped
from deltaknn_cli.readers.rows import facts_in, transcripts_in
from deltaknn_cli.readers.speech import add_speech
from deltaknn_cli.readers.tables import Table, find_table, named_columns

_NAME_COLUMNS = "name its columns in a header row, or use --id-column and --text-column"


@dataclass
class Gathering:
    options: ReadOptions
    labeller: Labeller
    transcripts: list[Entry] = field(default_factory=list)
    side_rows: list[Entry] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    errors: list[DeltaKnnError] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except DeltaKnnError as error:
            self.errors.append(error)
        except OSError as error:
            self.errors.append(unreadable(error))

    def add_file(self, file: File) -> None:
        contents = read_file(file.path)
        if isinstance(contents, Recording):
            self._add(Entry(file.path.stem, file.path), contents, file)
            return
        if not contents:
            self.skipped.append(Skipped(str(file.path), "holds no transcript in a known layout"))
        for sheet in contents:
            with self.collecting():
                self._add_sheet(sheet, file)

    def add_side_table(self, path: Path, origin: Origin) -> None:
        contents = read_file(path, as_table=True)
        sheets = [] if isinstance(contents, Recording) else contents
        tables = filter(None, (self._table(path, sheet, with_text=False) for sheet in sheets))
        keyed = [table for table in tables if table.has_ids]
        if origin is Origin.LABELS_FILE and not any(table.labels for table in keyed):
            raise DeltaKnnError(
                f"{path} has no header row with both an id column and a label column.",
                "Add one such as `id,label`, or name them with --id-column and --label-column.",
            )
        for table in keyed:
            self._add_side_rows(table, origin)

    def check_named_columns(self) -> None:
        """A name need only fit one table, as transcripts and labels may be in two."""
        names = list(dict.fromkeys(each.name for table in self.tables for each in table.columns))
        for meaning, name in named_columns(self.options).items():
            if self.tables and fold(name) not in map(fold, names):
                raise DeltaKnnError(
                    f"There is no column {name!r} in {some([t.source for t in self.tables])}.",
                    f"Give --{meaning}-column one of {some(names, 20)}.",
                )

    def _table(self, path: Path, sheet: Sheet, with_text: bool) -> Table | None:
        if table := find_table(path, sheet, self.options):
            assign_columns(table, self.options, self.labeller, with_text)
            self.tables.append(table)
        return table

    def _add_sheet(self, sheet: Sheet, file: File) -> None:
        table = self._table(file.path, sheet, with_text=True)
        if table is None:
            reason = f"no header row was found; {_NAME_COLUMNS}"
        elif table.unused("prediction") and not (
            "text" in table.used and table.used["text"].kind.startswith("text")
        ):
            reason = "a table of predictions, which are not labels"
        elif table.unused("variable"):
            reason = "a codebook"
        elif not table.row_numbers:
            reason = "a table with no rows"
        elif "text" in table.used:
            self._add_transcripts(table, file)
            return
        elif table.has_ids:
            self._add_side_rows(table, Origin.FILE)
            reason = "a side table, with ids but no text column (see --text-column)"
        else:
            reason = f"a table with no text column; if it has one, {_NAME_COLUMNS}"
        where = f"{file.path}, sheet {sheet.name}" if sheet.name else str(file.path)
        self.skipped.append(Skipped(where, reason))

    def _add_transcripts(self, table: Table, file: File) -> None:
        if len(table.other_tasks) > 1:
            raise DeltaKnnError(
                f"{table.source} has no task {self.options.gem!r}, only {some(table.other_tasks)}.",
                "Choose one with --gem NAME, or read every row with --gem ''.",
            )
        for entry, recording in transcripts_in(table):
            with self.collecting():
                self._add(entry, recording, file)
            # REDCap keeps a record's diagnosis on a row apart from its repeating forms.
            if "instance" in table.used and not entry.text:
                self.side_rows.append(entry)

    def _add_side_rows(self, table: Table, origin: Origin) -> None:
        for row in facts_in(table, origin):
            corpora.complete_side_row(row)
            self.side_rows.append(row)

    def _add(self, entry: Entry, recording: Recording, file: File) -> None:
        has_own_label_column = bool(entry.claims)
        entry.id = one_line(entry.id)
        add_speech(entry, recording, self.options)
        if not entry.text and not entry.row:
            raise DeltaKnnError(
                f"{entry.source} is empty: it has no words by a participant.",
                "Fill it in or leave it out.",
            )
        if not entry.text:
            self.skipped.append(Skipped(entry.source, "the transcript is empty"))
            return
        if not has_own_label_column:
            entry.claims += self.labeller.folder_claims(file.folders)
        corpora.complete_transcript(entry)
        self.transcripts.append(entry)
