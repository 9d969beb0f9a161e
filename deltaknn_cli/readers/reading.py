"""Paths in, documents out. `ingest` and `classify` both read through here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, raise_all, some
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.readers import corpora
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.entries import Entry, Origin
from deltaknn_cli.readers.files import AUDIO, File, find_files
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.gathering import Gathering
from deltaknn_cli.readers.joining import best_copy, join_side_rows
from deltaknn_cli.readers.labels import Labeller
from deltaknn_cli.readers.metadata import is_blank, metadata_of
from deltaknn_cli.readers.options import Guess, Reading, ReadOptions, Skipped


def read_documents(paths: Sequence[Path], task: Task, options: ReadOptions) -> Reading:
    """All the documents under the paths, or an error that lists every problem."""
    if options.gem is None:
        options = replace(options, gem=task.gem or None)
    gathering = Gathering(options, Labeller(task, options))
    _gather(paths, gathering)
    entries = _one_per_id(gathering)
    # Twice, as one table may name the participants that another describes.
    for _ in range(2):
        join_side_rows(entries, gathering.side_rows)
    if options.with_labels:
        _warn_of_missing_rows(entries, gathering)
        gathering.errors += gathering.labeller.unmapped_codes(entries)
    documents = []
    for entry in entries:
        with gathering.collecting():
            documents.append(_document(entry, gathering))
    raise_all(gathering.errors)
    if not documents:
        raise _nothing_found(paths, gathering.skipped)
    skipped = [Skipped(one_line(each.path), each.reason) for each in gathering.skipped]
    claimed = {entry.id for entry in entries if not all(is_blank(c.value) for c in entry.claims)}
    other = claimed.intersection(each.transcript.id for each in documents if each.label is None)
    return Reading(
        tuple(documents), tuple(skipped), _guesses(entries), _warnings(entries), frozenset(other)
    )


def _gather(paths: Sequence[Path], gathering: Gathering) -> None:
    options = gathering.options
    read = set()
    if options.labels_file:
        read.add(options.labels_file.resolve())
        with gathering.collecting():
            gathering.add_side_table(options.labels_file, Origin.LABELS_FILE)
    for found in find_files(paths, options.gem):
        if isinstance(found, Skipped):
            gathering.skipped.append(found)
        elif not isinstance(found, File):
            gathering.errors.append(found)
        elif not read or found.path.resolve() not in read or found.path in paths:
            with gathering.collecting():
                gathering.add_file(found)
    read |= {path.resolve() for path in {table.path for table in gathering.tables}}
    for path in corpora.side_tables_above(gathering.transcripts):
        if path.resolve() not in read:
            with gathering.collecting():
                gathering.add_side_table(path, Origin.FILE)
    with gathering.collecting():
        gathering.check_named_columns()


def _one_per_id(gathering: Gathering) -> list[Entry]:
    by_id = defaultdict(list)
    for entry in gathering.transcripts:
        by_id[entry.id].append(entry)
    entries = []
    for copies in by_id.values():
        with gathering.collecting():
            entries.append(best := best_copy(copies))
            gathering.skipped += [
                Skipped(copy.source, "another copy of a recording that was read")
                for copy in copies
                if copy is not best
            ]
    return entries


def _warn_of_missing_rows(entries: Sequence[Entry], gathering: Gathering) -> None:
    named = gathering.options.labels_file
    found = next((row.path for row in gathering.side_rows if row.claims), None)
    for entry in entries:
        if named and not any(claim.origin is Origin.LABELS_FILE for claim in entry.claims):
            entry.warnings.append(f"{named} has no row")
        elif found and not entry.claims:
            entry.warnings.append(f"{found} has no row")


def _document(entry: Entry, gathering: Gathering) -> Document:
    transcript = Transcript(entry.id, entry.text, entry.participant or entry.id, metadata_of(entry))
    label = gathering.labeller.label(entry) if gathering.options.with_labels else None
    return Document(transcript, label, one_line(entry.source))


def _nothing_found(paths: Sequence[Path], skipped: Sequence[Skipped]) -> DeltaKnnError:
    reasons = Counter(each.reason for each in skipped)
    counted = [f"{count} skipped ({reason})" for reason, count in reasons.most_common()]
    return DeltaKnnError(
        f"No transcript was found in {some([str(path) for path in paths])}: "
        f"{some(counted) or 'there are no files'}.",
        "Transcribe the audio, for example with WhisperX, and give the transcripts."
        if AUDIO in reasons
        else f"The formats that are read are {', '.join(FORMATS)}.",
    )


def _guesses(entries: Sequence[Entry]) -> tuple[Guess, ...]:
    ids = defaultdict(list)
    for entry in entries:
        for guess in entry.guesses.items():
            ids[guess].append(entry.id)
    return tuple(
        Guess(one_line(subject), one_line(choice), tuple(each))
        for (subject, choice), each in ids.items()
    )


def _warnings(entries: Sequence[Entry]) -> tuple[str, ...]:
    ids = defaultdict(list)
    for entry in entries:
        for warning in entry.warnings:
            ids[warning].append(entry.id)
    return tuple(f"{warning} for {some(each)}." for warning, each in ids.items())
