"""Reads every input file once, and hands on what it holds: a transcript, or sheets."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.battery_files import (
    task_word_of,
    without_a_task,
)
from deltaknn_cli.readers.collected import CollectedInputs
from deltaknn_cli.readers.contents import DocumentEntry, ParsedTranscript, Sheet
from deltaknn_cli.readers.dialogue.lines import split_lines
from deltaknn_cli.readers.dialogue.roles import Role, role_of
from deltaknn_cli.readers.file_search import (
    InputFile,
    SearchResult,
    find_files,
    of_one_task,
    of_the_corpus_task,
    with_namesakes,
)
from deltaknn_cli.readers.formats import pages, read_file
from deltaknn_cli.readers.options import SkippedInput
from deltaknn_cli.readers.people import corpora
from deltaknn_cli.readers.questions import QuestionKind, doubts_of
from deltaknn_cli.readers.strays import NO_LAYOUT, unread_transcripts
from deltaknn_cli.readers.table_collector import TableCollector
from deltaknn_cli.readers.transcript_collector import TranscriptCollector

_LIKE_NOTES = "notes or a log, by its name; give the file itself to have it read"


def collect(paths: Sequence[Path], inputs: CollectedInputs) -> None:
    """Reads all the files into `inputs`.

    Tables come last, since one whose ids are those of files is about these files.
    """
    labels, transcripts = inputs.options.labels_file, TranscriptCollector(inputs)
    sheets = []
    for item in _found(paths, inputs):
        if isinstance(item, SkippedInput):
            inputs.skipped.append(item)
        elif not isinstance(item, InputFile):
            inputs.errors.append(item)
        elif not (labels and item.depth and item.path.resolve() == labels.resolve()):
            with inputs.noting_errors():
                sheets += [(sheet, item) for sheet in _add_file(item, inputs, transcripts)]
    transcripts.end_batch()
    (tables := TableCollector(inputs, transcripts)).add_sheets(sheets)
    transcripts.end_batch()
    read = {path.resolve() for path in (labels, *(file.path for _, file in sheets)) if path}
    others = [p for p in corpora.side_tables_above(inputs.transcripts) if p.resolve() not in read]
    for path in filter(None, (labels, *others)):
        with inputs.noting_errors():
            tables.add_side_table(path, is_named=path is labels)
    for check in (tables.check_named_columns, transcripts.check_named_speaker):
        with inputs.noting_errors():
            check()
    inputs.errors += without_a_task(transcripts.without_a_task, inputs.options.battery)
    if QuestionKind.UNREAD not in inputs.options.leave_out:
        inputs.errors += doubts_of(unread_transcripts(inputs.skipped, inputs.transcripts))


def _found(paths: Sequence[Path], inputs: CollectedInputs) -> Iterable[SearchResult]:
    finds = with_namesakes(list(find_files(paths, inputs.options.transcribed)))
    for file in finds:
        if isinstance(file, InputFile) and (named := task_word_of(file)):
            inputs.tasks_seen.add(*named, loosely=True)
    finds = [of_the_corpus_task(item, inputs.options.gem) for item in finds]
    return finds if inputs.name_pattern else of_one_task(finds, inputs.options.gem)


def _add_file(
    file: InputFile, inputs: CollectedInputs, transcripts: TranscriptCollector
) -> list[Sheet]:
    """Adds a file's transcript, or gives its sheets to be read later."""
    is_spoken = inputs.options.gem or inputs.options.battery
    if is_spoken and file.is_named_like_notes and _holds_notes(file.path):
        inputs.skipped.append(SkippedInput(str(file.path), _LIKE_NOTES))
        return []
    inputs.folders[file.path] = file.folders
    recognised = inputs.options.transcribed.get(file.path)
    contents = recognised or read_file(file.path, as_table=file.is_named_like_labels)
    if not isinstance(contents, ParsedTranscript) and len(contents) == 1:
        rows = [list(row) for row in contents[0].rows if any(row)]
        contents = pages.contents_of([rows], file.path) if pages.is_a_page(rows) else contents
    if isinstance(contents, ParsedTranscript):
        transcripts.add(DocumentEntry(file.id(inputs.options.gem), file.path), contents, file)
        return []
    if not contents:
        inputs.skipped.append(SkippedInput(str(file.path), NO_LAYOUT))
    return contents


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
