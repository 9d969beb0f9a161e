"""Reads every input file once, and collects the problems so that all are reported together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.batteries import known_task_in, task_in
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.core.task import fold, kind_named, library
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.readers.battery_files import (
    TasksSeen,
    as_one_list,
    other_task_in,
    task_word_of,
    tasks_in,
    without_a_task,
)
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import DocumentEntry, LabelSource, ParsedTranscript, Sheet
from deltaknn_cli.readers.dialogue.batch_statistics import BatchStatistics
from deltaknn_cli.readers.dialogue.extraction import SpeechExtractor
from deltaknn_cli.readers.dialogue.lines import split_lines
from deltaknn_cli.readers.dialogue.roles import Role, role_of
from deltaknn_cli.readers.file_search import (
    CONVERTIBLE,
    InputFile,
    SearchResult,
    find_files,
    of_one_task,
    of_the_corpus_task,
    unreadable,
    with_namesakes,
)
from deltaknn_cli.readers.formats import UnreadableError, pages, read_file
from deltaknn_cli.readers.options import ReadOptions, SkippedInput
from deltaknn_cli.readers.people import corpora
from deltaknn_cli.readers.people.joining import id_key, owners_of
from deltaknn_cli.readers.people.labels import Labeller
from deltaknn_cli.readers.people.name_patterns import NamePattern
from deltaknn_cli.readers.questions import QuestionKind, doubts_of
from deltaknn_cli.readers.strays import NO_LAYOUT, NonTranscriptFilter, unread_transcripts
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

_LIKE_NOTES = "notes or a log, by its name; give the file itself to have it read"
_CODEBOOK = re.compile(r"code.?book|data.?dictionary", re.IGNORECASE)
_NAME_COLUMNS = "name its columns in a header row, or use --id-column and --text-column"


class InputCollector:
    """Collects the transcripts, side-table rows, skipped files and errors under some paths."""

    def __init__(self, options: ReadOptions, labeller: Labeller, topic: Iterable[str] = ()) -> None:
        """`topic` has words that the task's transcripts are likely to hold."""
        self.options, self.labeller = options, labeller
        self._topic = {word.rstrip("*") for word in topic}
        self._waiting: list[tuple[SpeechExtractor, InputFile]] = []
        self._speakers: dict[str, None] = {}
        self._has_the_speaker = False
        self.transcripts: list[DocumentEntry] = []
        self.side_rows: list[DocumentEntry] = []
        self.side_tables: dict[str, Path] = {}
        self.skipped: list[SkippedInput] = []
        self.errors: list[DeltaKnnError] = []
        self.layouts: list[TableLayout] = []
        self.origins: dict[str, tuple[str, str]] = {}
        """In a battery: each text's source and file, by its id."""
        self.tasks_seen = TasksSeen()
        self._without_a_task: list[str] = []
        self.folders: dict[Path, tuple[str, ...]] = {}
        """The folders around each file, in the order in which the files were found."""
        self._tables: list[InputTable] = []
        self._file_ids: set[str] = set()
        self._has_files = False
        self._alike_sheets: Counter[tuple[Path, tuple[str, ...]]] = Counter()
        flag = options.name_pattern
        pattern = options.known.name_pattern if flag is None else flag
        self._pattern = NamePattern(pattern, options.facts, flag is None) if pattern else None

    @property
    def other_facts(self) -> list[str]:
        in_tables = (fact for layout in self.layouts for fact in layout.facts)
        in_names = self._pattern.other_facts if self._pattern else ()
        return [*self.options.facts, *in_tables, *in_names]

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            self.skipped.append(SkippedInput(str(error.path), f"{CONVERTIBLE}{error.remedy}"))
        except DeltaKnnError as error:
            self.errors.append(error)
        except OSError as error:
            self.errors.append(unreadable(error))

    def collect(self, paths: Sequence[Path]) -> None:
        """Reads all the files.

        Tables come last, since one whose ids are those of files is about these files.
        """
        labels = self.options.labels_file
        sheets = []
        for item in self._found(paths):
            if isinstance(item, SkippedInput):
                self.skipped.append(item)
            elif not isinstance(item, InputFile):
                self.errors.append(item)
            elif not (labels and item.depth and item.path.resolve() == labels.resolve()):
                with self.noting_errors():
                    sheets += [(sheet, item) for sheet in self._add_file(item)]
        self._add_batch()
        self._has_files = bool(self.transcripts)
        stored = self.options.known.documents.values()
        files: list[DocumentEntry | Transcript] = [*self.transcripts]
        files += [
            document.transcript
            for document in stored
            if document.source.endswith(Path(document.file).name)
        ]
        self._file_ids = {id_key(name) for file in files for name in (file.id, file.participant)}
        for entry in self.transcripts if sheets or labels else ():
            self._file_ids |= {id_key(name) for name in owners_of(entry)}
        # The header of an exported matrix lists the ids, as a table of labels does.
        firsts = (_first_row(sheet) for sheet, _ in sheets)
        headers = Counter(
            cell for row in firsts if not is_written_by_deltaknn(row) for cell in set(row)
        )
        self._alike_sheets.update((file.path, tuple(_first_row(sheet))) for sheet, file in sheets)
        for sheet, file in sheets:
            with self.noting_errors():
                self._add_sheet(sheet, file, _is_codebook(sheet, file, headers))
        self._add_batch()
        read = {path.resolve() for path in (labels, *(file.path for _, file in sheets)) if path}
        others = [p for p in corpora.side_tables_above(self.transcripts) if p.resolve() not in read]
        for path in filter(None, (labels, *others)):
            with self.noting_errors():
                self._add_side_table(path, is_named=path is labels)
        with self.noting_errors():
            self._check_named_columns()
        with self.noting_errors():
            self._check_named_speaker()
        self.errors += without_a_task(self._without_a_task, self.options.battery)
        if QuestionKind.UNREAD not in self.options.leave_out:
            self.errors += doubts_of(unread_transcripts(self.skipped, self.transcripts))

    def _found(self, paths: Sequence[Path]) -> Iterable[SearchResult]:
        finds = with_namesakes(list(find_files(paths, self.options.transcribed)))
        for file in finds:
            if isinstance(file, InputFile) and (named := task_word_of(file)):
                self.tasks_seen.add(*named, loosely=True)
        finds = [of_the_corpus_task(item, self.options.gem) for item in finds]
        return finds if self._pattern else of_one_task(finds, self.options.gem)

    def _add_file(self, file: InputFile) -> list[Sheet]:
        is_spoken = self.options.gem or self.options.battery
        if is_spoken and file.is_named_like_notes and _holds_notes(file.path):
            self.skipped.append(SkippedInput(str(file.path), _LIKE_NOTES))
            return []
        self.folders[file.path] = file.folders
        recognised = self.options.transcribed.get(file.path)
        contents = recognised or read_file(file.path, as_table=file.is_named_like_labels)
        if not isinstance(contents, ParsedTranscript) and len(contents) == 1:
            rows = [list(row) for row in contents[0].rows if any(row)]
            contents = pages.contents_of([rows], file.path) if pages.is_a_page(rows) else contents
        if isinstance(contents, ParsedTranscript):
            self._add(DocumentEntry(file.id(self.options.gem), file.path), contents, file)
            return []
        if not contents:
            self.skipped.append(SkippedInput(str(file.path), NO_LAYOUT))
        return contents

    def _table(self, path: Path, sheet: Sheet) -> InputTable | None:
        stored = (name for layout in self.options.known.layouts for name in layout.columns.values())
        named = [*named_columns(self.options).values(), *stored]
        if table := find_table(path, sheet, named, lambda cell: id_key(cell) in self._file_ids):
            self._tables.append(table)
        return table

    def _layout(self, table: InputTable, with_text: bool, text: str | None = None) -> TableLayout:
        options = replace(self.options, text_column=text or self.options.text_column)
        finder = LayoutFinder(table, options, self.labeller.is_diagnosis)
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
            self.skipped.append(SkippedInput(where, reason))

    def _add_table(self, table: InputTable, file: InputFile) -> str | None:
        """Adds a table's transcripts or side rows, or returns the reason for skipping it."""
        kinds = set(map(kind_of, table.columns))
        if table.export and table.export.skipped_as:
            return table.export.skipped_as
        if "prediction" in kinds and not (
            kinds & {"text", "text-like", "word"} or self.options.text_column
        ):
            return "a table of predictions, which are not labels"
        if not table.rows:
            return "a table with no rows"
        if self._add_task_columns(table, file):
            return None
        layout = self._layout(table, with_text=True)
        if "text" in layout.columns:
            is_beside_files = file.depth and self._has_files and not layout.has_turns
            if is_beside_files and RowReader(table, layout, self.options).is_guessed:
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
        for word in filter(None, map(known_task_in, () if self.options.text_column else spoken)):
            self.tasks_seen.add(word, table.source)
        named = {name: found for name in spoken if (found := task_in(name, self.options.battery))}
        for name, (task, _) in named.items():
            self._add_transcripts(table, self._layout(table, True, name), file, task)
        return bool(named)

    def _add_transcripts(
        self, table: InputTable, layout: TableLayout, file: InputFile, task: str = ""
    ) -> None:
        rows = RowReader(table, layout, self.options)
        for name, whose in rows.tasks_named():
            self.tasks_seen.add(name, whose)
        if not task:
            rows.check_guess(self._topic)
        self.layouts.append(layout)
        self.skipped += rows.of_other_tasks()
        # A sheet may be named after a group, as a folder may, or after its one recording.
        file = replace(file, folders=(*file.folders, table.sheet)) if table.sheet else file
        for entry, parsed in rows.transcripts(self._topic):
            if not entry.row and self._alike_sheets[file.path, table.header] > 1:
                entry.id, entry.row = table.sheet, f"sheet {table.sheet}"
            entry.task = entry.task or task
            with self.noting_errors():
                self._add(entry, parsed, file)
            # REDCap keeps a record's diagnosis on a row apart from its repeating forms.
            if "instance" in layout.columns and not parsed.turns:
                self.side_rows.append(entry)

    def _add_side_table(self, path: Path, is_named: bool) -> None:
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

    def _add_side_rows(self, table: InputTable, layout: TableLayout, origin: LabelSource) -> None:
        self.layouts.append(layout)
        self.side_tables[table.source] = table.path
        for row in RowReader(table, layout, self.options).side_rows(origin):
            corpora.complete_side_row(row)
            if named := task_in(row.id, self.options.battery):
                row.id = named[1] or row.id
            self.side_rows.append(row)

    def _add(self, entry: DocumentEntry, parsed: ParsedTranscript, file: InputFile) -> None:
        entry.id = one_line(entry.id)
        if self.options.battery:
            self._add_tasks(entry, parsed, file)
            return
        extractor = self._extractor(entry, parsed, self.options.gem)
        for gem in extractor.gems:
            self.tasks_seen.add(gem, entry.source, loosely=not parsed.is_clean)
        self._waiting.append((extractor, file))

    def _extractor(
        self, entry: DocumentEntry, parsed: ParsedTranscript, gem: str | None
    ) -> SpeechExtractor:
        kind = library().get(kind_named(entry.task or gem or "") or "")
        parsed = as_one_list(parsed) if kind and kind.list_of else parsed
        return SpeechExtractor(entry, parsed, replace(self.options, gem=gem, battery=()))

    def _add_tasks(self, entry: DocumentEntry, parsed: ParsedTranscript, file: InputFile) -> None:
        """Adds an entry for each of the battery's tasks that a file or a row holds."""
        battery, gems = self.options.battery, self._extractor(deepcopy(entry), parsed, "").gems
        parts = list(tasks_in(entry, gems, file, battery))
        self._waiting += [(self._extractor(part, parsed, gem), file) for part, gem in parts]
        if not parts and (other := other_task_in(gems, file)):
            self.skipped.append(SkippedInput(entry.source, corpora.not_in_the_battery(other)))
        elif not parts:
            self._without_a_task.append(entry.source)

    def _add_batch(self) -> None:
        """Extracts the speech of all the transcripts that are waiting.

        Files are one batch and the rows of tables another, each read in the light of its task's.
        """
        waiting, self._waiting = self._waiting, []
        for task in dict.fromkeys(extractor.entry.task for extractor, _ in waiting):
            self._extract([pair for pair in waiting if pair[0].entry.task == task])

    def _extract(self, waiting: list[tuple[SpeechExtractor, InputFile]]) -> None:
        # One recording in several formats is no sign that a line is common.
        recordings = {extractor.entry.id: extractor.turns for extractor, _ in waiting}
        batch = BatchStatistics(list(recordings.values()), self.labeller.is_diagnosis)
        in_folders = [extractor for extractor, file in waiting if file.depth]
        strays = NonTranscriptFilter(in_folders, batch.usual_words, self._topic, self.options)
        for extractor, file in waiting:
            entry = extractor.entry
            has_label_column = bool(entry.claims)
            with self.noting_errors():
                extractor.add_speech(batch)
                if reason := strays.reason_to_skip(extractor):
                    self.skipped.append(SkippedInput(entry.source, reason))
                else:
                    self._add_transcript(entry, file, has_label_column)
            self._speakers |= dict.fromkeys(
                turn.speaker for turn in extractor.turns if turn.speaker
            )
            self._has_the_speaker |= extractor.has_the_named_speaker

    def _add_transcript(
        self, entry: DocumentEntry, file: InputFile, has_label_column: bool
    ) -> None:
        if (entry.row or entry.task) and not (entry.text or entry.questions):
            self.skipped.append(SkippedInput(entry.source, "the transcript is empty"))
        elif not (entry.text or entry.questions):
            raise DeltaKnnError(
                f"{entry.source} is empty: it has no words by a participant.",
                "Fill it in or leave it out.",
            )
        elif task := self._read_name(entry):
            self.skipped.append(
                SkippedInput(entry.source, corpora.of_another_task(task, self.options.gem))
            )
        else:
            entry.claims += [] if has_label_column else self.labeller.folder_claims(file.folders)
            corpora.complete_transcript(entry)
            self.transcripts.append(entry)

    def _read_name(self, entry: DocumentEntry) -> str | None:
        """Applies the name pattern, and returns the file's task if that is another one.

        A dataset's pattern is for further files, not for tables or what was read without it.
        """
        stored = self.options.known.documents.get(entry.id)
        is_exempt = entry.row or (stored and stored.transcript.participant == entry.id)
        if not self._pattern or (is_exempt and self.options.name_pattern is None):
            return None
        return self._pattern.apply(entry, self.options.gem)

    def _check_named_speaker(self) -> None:
        """Refuses a --speaker that no file has.

        A name need only fit one file, as each participant may have their own.
        """
        if self.options.speaker and self._speakers and not self._has_the_speaker:
            raise DeltaKnnError(
                f"No transcript has the speaker {some(list(map(repr, self.options.speaker)))}, "
                f"only {some(list(self._speakers))}.",
                "Give one of these to --speaker.",
            )

    def _check_named_columns(self) -> None:
        """Refuses a flag that names a column that no table has.

        A name need only fit one table, as transcripts and labels may be in two.
        """
        names = list(dict.fromkeys(name for table in self._tables for name in table.columns))
        present = {
            fold(name) for name in (*names, *(self._pattern.fields if self._pattern else ()))
        }
        flags = {
            name: f"--{meaning}-column" for meaning, name in named_columns(self.options).items()
        }
        flags = (flags if names else {}) | dict.fromkeys(self.options.facts, "--fact")
        sources = some([table.source for table in self._tables]) or "any table, as none was found"
        for name, flag in flags.items():
            if fold(name) not in present:
                raise DeltaKnnError(
                    f"There is no column {name!r} in {sources}.",
                    f"Give {flag} one of {some(names, 20)}."
                    if names
                    else "Give one with --labels.",
                )


def _first_row(sheet: Sheet) -> Sequence[str]:
    return next((row for row in sheet.rows if sum(map(bool, row)) > 1), ())


def _is_codebook(sheet: Sheet, file: InputFile, headers: Counter[str]) -> bool:
    """Whether a sheet is a codebook, by its name or because it lists another table's columns."""
    if _CODEBOOK.search(f"{file.path.stem if file.depth else ''} {sheet.name}"):
        return True
    header, listed = set(_first_row(sheet)), {row[0] for row in sheet.rows[1:] if row and row[0]}
    described = sum(headers[name] > (name in header) and not name.isdigit() for name in listed)
    return described > 1 and 2 * described > len(listed) and not any(map(role_of, listed))


def _holds_notes(path: Path) -> bool:
    """Whether a file has neither a table nor any turn by a participant."""
    try:
        contents = read_file(path)
    except DeltaKnnError:
        return True
    if not isinstance(contents, ParsedTranscript):
        return False
    names = [line.name for line in split_lines(contents.turns) if line.rest.text.count(" ") > 2]
    return not contents.transcribed and Role.PARTICIPANT not in map(role_of, names)
