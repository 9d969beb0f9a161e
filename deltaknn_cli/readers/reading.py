"""Paths in, documents out. `ingest` and `classify` both read through here."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, raise_all, some
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcript_sources import RECORDING
from deltaknn_cli.core.transcripts import Document, Transcript, as_written
from deltaknn_cli.readers import doubts
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import Claim, Entry
from deltaknn_cli.readers.files import AUDIO, absolute
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.gathering import Gathering
from deltaknn_cli.readers.options import Guess, Known, Reading, ReadOptions, Skipped
from deltaknn_cli.readers.people.corrections import with_corrections
from deltaknn_cli.readers.people.facts import iso_date, metadata_of
from deltaknn_cli.readers.people.grouping import Grouping, exact_copies
from deltaknn_cli.readers.people.joining import best_copy, part_visits, settle_ids
from deltaknn_cli.readers.people.labels import Diagnosis, Labeller
from deltaknn_cli.readers.people.side_tables import join_side_rows
from deltaknn_cli.readers.questions import doubts_of

ANOTHER_COPY = "another copy of a recording that was read"
WITHDRAWN = "withdrawn, which `deltaknn readmit NAME` undoes"


def read_documents(paths: Sequence[Path], task: Task, options: ReadOptions) -> Reading:
    """All the documents under the paths, or an error that lists every problem.

    Side tables without any transcript are about the documents that are known already.
    """
    gathering = _gathered(paths, task, options)
    entries, known = _one_per_id(gathering), options.known.documents
    if not entries:
        stored = list(known.values()) if options.with_labels else []
        entries, joined = _with_side_rows(stored, gathering, paths)
        raise_all(gathering.errors)
        if not joined:
            raise _nothing_found(paths, gathering)
        return _reading(joined, gathering, known)
    join_side_rows(entries, gathering.side_rows, _named_tables(paths, options), options.same_person)
    for entry in entries:
        if date := entry.facts.get("date"):
            entry.facts["date"] = iso_date(one_line(date), options.date_order) or date
    settle_ids(entries, known)
    if options.with_labels:
        doubts.warn_of_missing_labels(entries, gathering)
    return _reading(entries, gathering)


def read_again(documents: Sequence[Document], task: Task, options: ReadOptions) -> Reading:
    """Stored documents, labelled anew from their diagnoses as they were written."""
    gathering = _gathered((), task, options)
    entries, _ = _with_side_rows(documents, gathering, ())
    for entry, document in zip(entries, documents, strict=True):
        if written := document.diagnosis or document.label:
            entry.claims.append(Claim(written, "the stored diagnoses"))
    return _reading(
        entries, gathering, {document.transcript.id: document for document in documents}
    )


def holds_data(table: Path, task: Task, known: Known) -> bool:
    """Whether an ingest would take anything from it."""
    gathering = _gathered([table], task, ReadOptions(known=known).with_known_answers())
    return bool(gathering.transcripts or gathering.side_rows or gathering.layouts)


def _gathered(paths: Sequence[Path], task: Task, options: ReadOptions) -> Gathering:
    if options.gem is None:
        options = replace(options, gem=task.gem or None)
    folders = {name for path in paths for name in absolute(path).parts}
    topic = (word for words in task.information_units.values() for word in words)
    gathering = Gathering(options, Labeller(task, options, folders), topic)
    gathering.gather(paths)
    return gathering


def _named_tables(paths: Sequence[Path], options: ReadOptions) -> set[Path]:
    return set(filter(None, (*paths, options.labels_file)))


def _with_side_rows(
    documents: Sequence[Document], gathering: Gathering, paths: Sequence[Path]
) -> tuple[list[Entry], list[Entry]]:
    """Stored documents as entries, and those of them that a table is about."""
    entries = []
    for old, file in ((document.transcript, Path(document.file)) for document in documents):
        facts = {fact: str(old.metadata[fact]) for fact in ("visit",) if fact in old.metadata}
        entries.append(Entry(old.id, file, text=old.text, participant=old.participant, facts=facts))
    joined = join_side_rows(
        entries, gathering.side_rows, _named_tables(paths, gathering.options), ()
    )
    for entry, document in zip(entries, documents, strict=True):
        if entry.participant == document.transcript.participant:
            entry.participant = document.given_participant or ""
    return entries, joined


def _one_per_id(gathering: Gathering) -> list[Entry]:
    part_visits(gathering.transcripts)
    by_id = defaultdict(list)
    order = {path: position for position, path in enumerate(gathering.folders)}
    for entry in sorted(gathering.transcripts, key=lambda entry: order[entry.path]):
        by_id[entry.id].append(entry)
    entries = []
    for copies in by_id.values():
        with gathering.collecting():
            entries.append(best := best_copy(copies))
            gathering.skipped += [
                Skipped(copy.source, ANOTHER_COPY) for copy in copies if copy is not best
            ]
    return entries


def _reading(
    entries: Sequence[Entry], gathering: Gathering, originals: Mapping[str, Document] | None = None
) -> Reading:
    """`originals` are the stored documents that the entries were made from, if not from files."""
    options, labeller = gathering.options, gathering.labeller
    if options.with_labels:
        gathering.errors += labeller.unmapped_codes(entries)
    documents, corrections, themselves = [], dict[str, str](), _named_by_their_ids(gathering)
    for entry in entries:
        with gathering.collecting():
            diagnosis = labeller.diagnosis(entry) if options.with_labels else Diagnosis()
            document = _document(entry, diagnosis, gathering, (originals or {}).get(entry.id))
            if entry.id in themselves:
                document = replace(document, given_participant=entry.id)
            documents.append(with_corrections(entry, document, options))
            corrections |= {entry.id: diagnosis.overruled} if diagnosis.overruled else {}
    left_out = _left_out(documents, gathering)
    gathering.skipped += [Skipped(e.source, left_out[e.id]) for e in entries if e.id in left_out]
    used = {subject for entry in entries for subject in entry.guesses}
    entries = [entry for entry in entries if entry.id not in left_out]
    documents = [document for document in documents if document.transcript.id not in left_out]
    gathering.errors += doubts_of(question for entry in entries for question in entry.questions)
    people = Grouping(documents, options, labeller.is_diagnosis)
    grouped = people.read
    gathering.errors += people.doubts
    if options.label is None:
        gathering.errors += doubts.follow_ups_in_doubt(entries, grouped, options.known)
    if options.admission:
        gathering.errors += options.admission.doubts(grouped)
    raise_all(gathering.errors)
    skipped = gathering.skipped + [
        Skipped(str(source), "a side table, with no text column and no id of any transcript")
        for source, path in gathering.side_tables.items()
        if f"table {path.name}" not in used
    ]
    return Reading(
        grouped,
        tuple(Skipped(one_line(item.path), item.reason) for item in skipped),
        (*_guesses(entries), *people.guesses),
        doubts.warnings_of(entries, grouped),
        tuple(gathering.layouts),
        corrections,
        overruled_facts={
            entry.id: _overruled_facts(entry, gathering)
            for entry in entries
            if entry.overruled_facts
        },
        regrouped=people.regrouped,
    )


def _left_out(documents: Sequence[Document], gathering: Gathering) -> dict[str, str]:
    """The reason, by id."""
    options = gathering.options
    copies = exact_copies(documents, options) if options.with_labels else ()
    reasons = dict.fromkeys(copies, ANOTHER_COPY)
    if options.admission:
        surely = Grouping(documents, options, gathering.labeller.is_diagnosis, asks=False)
        reasons |= dict.fromkeys(options.admission.left_out(surely.read), WITHDRAWN)
    return reasons


def _document(
    entry: Entry, diagnosis: Diagnosis, gathering: Gathering, original: Document | None
) -> Document:
    metadata = metadata_of(entry, gathering.other_facts, gathering.options.date_order)
    transcript = Transcript(
        entry.id, entry.text, entry.participant or entry.id, metadata, entry.times
    )
    source, file = one_line(entry.source), str(absolute(entry.path))
    stored = gathering.options.known.documents.get(entry.id)
    if stored and entry.path in gathering.options.transcribed and RECORDING not in metadata:
        # This stands in for a recording that is not heard again, and whose near copies still count.
        transcript = replace(transcript, text=stored.transcript.text)
    if original:
        old, source = original.transcript, original.source
        transcript = replace(transcript, metadata={**old.metadata, **metadata}, times=old.times)
    # A table's only key may be headed `participant`, and still hold `7_pre` and `7_post`.
    participant = None if entry.row and entry.participant == entry.id else entry.participant or None
    return Document(transcript, diagnosis.label, source, diagnosis.written, file, participant)


def _named_by_their_ids(gathering: Gathering) -> set[str]:
    """Where a table has both ids and participants, and the two are the same."""
    if not any(layout.columns.keys() >= {"id", "participant"} for layout in gathering.layouts):
        return set()
    rows = (*gathering.transcripts, *gathering.side_rows)
    return {row.id for row in rows if row.participant == row.id}


def _overruled_facts(entry: Entry, gathering: Gathering) -> dict[str, str]:
    before = Entry(entry.id, entry.path, facts=entry.overruled_facts)
    facts = metadata_of(before, gathering.other_facts, gathering.options.date_order)
    return {fact: as_written(value) for fact, value in facts.items()}


def _nothing_found(paths: Sequence[Path], gathering: Gathering) -> DeltaKnnError:
    reasons = Counter(item.reason for item in gathering.skipped)
    if (tables := list(gathering.side_tables)) and AUDIO not in reasons:
        return DeltaKnnError(
            f"No transcript was found: {some(tables)} has no text column, and no id of a "
            "stored text.",
            "Give the transcripts too, or name the column of texts with --text-column.",
        )
    counted = [f"{count} skipped ({reason})" for reason, count in reasons.most_common()]
    return DeltaKnnError(
        f"No transcript was found in {some([str(path) for path in paths])}: "
        f"{some(counted) or 'there are no files'}.",
        "Add --audio to transcribe the recordings, or run `deltaknn transcribe` first."
        if AUDIO in reasons
        else f"The formats that are read are {', '.join(FORMATS)}.",
    )


def _guesses(entries: Sequence[Entry]) -> tuple[Guess, ...]:
    ids = defaultdict(list)
    for entry in entries:
        for guess in entry.guesses.items():
            ids[guess].append(entry.id)
    return tuple(
        Guess(one_line(subject), one_line(choice), tuple(its_ids))
        for (subject, choice), its_ids in ids.items()
    )
