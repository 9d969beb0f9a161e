"""Reads the files under some paths into documents, for both `ingest` and `classify`."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.batteries import visits_of
from deltaknn_cli.core.errors import DeltaKnnError, raise_all, some
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcript_sources import RECORDING
from deltaknn_cli.core.transcripts import Document, Transcript, as_written
from deltaknn_cli.readers import cohort_warnings
from deltaknn_cli.readers.battery_visits import (
    by_visit_ids,
    joined_visits,
    other_tasks_of,
    stored_visits,
    texts_of_visits,
    with_parts,
)
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.collected import CollectedInputs
from deltaknn_cli.readers.collector import collect
from deltaknn_cli.readers.contents import DocumentEntry, LabelClaim
from deltaknn_cli.readers.file_search import AUDIO, absolute
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.options import (
    Assumption,
    ReadOptions,
    ReadResult,
    SkippedInput,
    StoredDataset,
)
from deltaknn_cli.readers.people.corrections import with_corrections
from deltaknn_cli.readers.people.fact_values import iso_date, metadata_of
from deltaknn_cli.readers.people.grouping import ParticipantGrouping, exact_copies
from deltaknn_cli.readers.people.joining import best_copy, part_visits, settle_ids
from deltaknn_cli.readers.people.labels import Diagnosis, Labeller
from deltaknn_cli.readers.people.side_tables import join_side_rows
from deltaknn_cli.readers.questions import doubts_of

ANOTHER_COPY = "another copy of a recording that was read"
WITHDRAWN = "withdrawn, which `deltaknn readmit NAME` undoes"


def read_documents(paths: Sequence[Path], task: Task, options: ReadOptions) -> ReadResult:
    """All the documents under the paths, or an error that lists every problem.

    Side tables without any transcript are about the documents that are known already.
    """
    inputs = _collected(paths, task, options)
    seen, gem = inputs.tasks_seen, inputs.options.gem
    is_open = options.gem is None and not (inputs.options.battery or options.known.documents)
    if is_open and options.may_be_a_battery and seen.battery and not seen.are_those_of(gem):
        return read_documents(paths, task, replace(options, battery=seen.battery))
    reading = _documents(inputs, paths)
    ours = seen.are_those_of(gem) if seen.battery and not reading.battery else ()
    others = tuple(name for name in seen.battery if name not in ours) if ours else ()
    return replace(reading, other_tasks=others)


def _documents(inputs: CollectedInputs, paths: Sequence[Path]) -> ReadResult:
    options = inputs.options
    entries, known = _one_per_id(inputs), stored_visits(options)
    if not entries:
        stored = list(known.values()) if options.with_labels else []
        entries, joined = _with_side_rows(stored, inputs, paths)
        raise_all(inputs.errors)
        if not joined:
            raise _nothing_found(paths, inputs)
        return _reading(joined, inputs, known)
    join_side_rows(entries, inputs.side_rows, _named_tables(paths, options), options.same_person)
    for entry in entries:
        if date := entry.facts.get("date"):
            entry.facts["date"] = iso_date(one_line(date), options.date_order) or date
    settle_ids(entries, known)
    if options.with_labels:
        cohort_warnings.warn_of_missing_labels(entries, inputs)
    return _reading(entries, inputs)


def read_again(documents: Sequence[Document], task: Task, options: ReadOptions) -> ReadResult:
    """Stored documents, labelled anew from their diagnoses as they were written."""
    inputs = _collected((), task, options)
    inputs.origins |= {d.transcript.id: (d.source, d.file) for d in documents}
    documents = visits_of(documents) if inputs.options.battery else documents
    entries, _ = _with_side_rows(documents, inputs, ())
    for entry, document in zip(entries, documents, strict=True):
        if written := document.diagnosis or document.label:
            entry.claims.append(LabelClaim(written, "the stored diagnoses"))
    return _reading(entries, inputs, {document.transcript.id: document for document in documents})


def holds_data(table: Path, task: Task, known: StoredDataset) -> bool:
    """Whether an ingest would take anything from it."""
    inputs = _collected([table], task, ReadOptions(known=known).with_known_answers())
    return bool(inputs.transcripts or inputs.side_rows or inputs.layouts)


def _collected(paths: Sequence[Path], task: Task, options: ReadOptions) -> CollectedInputs:
    if battery := options.battery or tuple(task.battery):
        # An empty gem says that the texts are speech, and chooses none of them.
        options = replace(options, battery=battery, gem="")
    elif options.gem is None:
        options = replace(options, gem=task.gem or None)
    folders = {name for path in paths for name in absolute(path).parts}
    topic = (word for words in task.information_units.values() for word in words)
    inputs = CollectedInputs(options, Labeller(task, by_visit_ids(options), folders), topic)
    collect(paths, inputs)
    return inputs


def _named_tables(paths: Sequence[Path], options: ReadOptions) -> set[Path]:
    return set(filter(None, (*paths, options.labels_file)))


def _with_side_rows(
    documents: Sequence[Document], inputs: CollectedInputs, paths: Sequence[Path]
) -> tuple[list[DocumentEntry], list[DocumentEntry]]:
    """Stored documents as entries, and those of them that a table is about."""
    entries = []
    for old, file in ((document.transcript, Path(document.file)) for document in documents):
        facts = {fact: str(old.metadata[fact]) for fact in ("visit",) if fact in old.metadata}
        entries.append(
            DocumentEntry(old.id, file, text=old.text, participant=old.participant, facts=facts)
        )
    joined = join_side_rows(entries, inputs.side_rows, _named_tables(paths, inputs.options), ())
    for entry, document in zip(entries, documents, strict=True):
        if entry.participant == document.transcript.participant:
            entry.participant = document.given_participant or ""
    return entries, joined


def _one_per_id(inputs: CollectedInputs) -> list[DocumentEntry]:
    part_visits(inputs.transcripts)
    by_id = defaultdict(list)
    order = {path: position for position, path in enumerate(inputs.folders)}
    for entry in sorted(inputs.transcripts, key=lambda entry: order[entry.path]):
        by_id[entry.id, entry.task].append(entry)
    entries = []
    for copies in by_id.values():
        with inputs.noting_errors():
            entries.append(best := best_copy(copies))
            inputs.skipped += [
                SkippedInput(copy.source, ANOTHER_COPY) for copy in copies if copy is not best
            ]
    return list(joined_visits(entries)) if inputs.options.battery else entries


def _reading(
    entries: Sequence[DocumentEntry],
    inputs: CollectedInputs,
    originals: Mapping[str, Document] | None = None,
) -> ReadResult:
    """Labels and groups the entries, or raises every error that was collected.

    `originals` are the stored documents that the entries were made from, if not from files.
    """
    options, labeller = by_visit_ids(inputs.options), inputs.labeller
    if options.with_labels:
        inputs.errors += labeller.unmapped_codes(entries)
    documents, corrections, themselves = [], dict[str, str](), _named_by_their_ids(inputs)
    for entry in entries:
        with inputs.noting_errors():
            diagnosis = (
                labeller.diagnosis(entry) if options.with_labels else _as_written(entry, labeller)
            )
            document = _document(entry, diagnosis, inputs, (originals or {}).get(entry.id))
            if entry.id in themselves:
                document = replace(document, given_participant=entry.id)
            document = with_corrections(entry, document, options)
            documents.append(with_parts(entry, document, options.known.documents, inputs))
            corrections |= {entry.id: diagnosis.overruled} if diagnosis.overruled else {}
    left_out = _left_out(documents, options, inputs)
    inputs.skipped += [SkippedInput(e.source, left_out[e.id]) for e in entries if e.id in left_out]
    used = {subject for entry in entries for subject in entry.guesses}
    entries = [entry for entry in entries if entry.id not in left_out]
    documents = [document for document in documents if document.transcript.id not in left_out]
    inputs.errors += doubts_of(question for entry in entries for question in entry.questions)
    people = ParticipantGrouping(documents, options, labeller.is_diagnosis)
    grouped = people.read
    inputs.errors += people.doubts
    if options.label is None:
        inputs.errors += cohort_warnings.follow_ups_in_doubt(entries, grouped, options.known)
    if options.admission:
        inputs.errors += options.admission.doubts(texts_of_visits(grouped, inputs))
    raise_all(inputs.errors)
    skipped = inputs.skipped + [
        SkippedInput(str(source), "a side table, with no text column and no id of any transcript")
        for source, path in inputs.side_tables.items()
        if f"table {path.name}" not in used
    ]
    ids = {d.transcript.id: [text.id for text in d.transcript.texts] for d in grouped}
    return ReadResult(
        texts_of_visits(grouped, inputs),
        tuple(SkippedInput(one_line(item.path), item.reason) for item in skipped),
        (*_guesses(entries), *people.guesses),
        cohort_warnings.warnings_of(entries, grouped),
        tuple(inputs.layouts),
        {id_: was for visit, was in corrections.items() for id_ in ids.get(visit, ())},
        overruled_facts={
            id_: _overruled_facts(entry, inputs)
            for entry in entries
            if entry.overruled_facts
            for id_ in ids.get(entry.id, ())
        },
        regrouped=texts_of_visits(
            (*people.regrouped, *other_tasks_of(grouped, options.known)), inputs
        ),
        battery=tuple(options.battery),
    )


def _as_written(entry: DocumentEntry, labeller: Labeller) -> Diagnosis:
    """The diagnosis where no label is needed, so that nothing about it can stop the reading."""
    with suppress(DeltaKnnError):
        unseen = replace(entry, guesses={}, warnings={}, questions=[])
        return Diagnosis(written=labeller.diagnosis(unseen).written)
    written = {claim.value for claim in entry.claims}
    return Diagnosis(written=written.pop() if len(written) == 1 else None)


def _left_out(
    documents: Sequence[Document], options: ReadOptions, inputs: CollectedInputs
) -> dict[str, str]:
    """The reason for each document that is left out, by its id."""
    copies = exact_copies(documents, options) if options.with_labels else ()
    reasons = dict.fromkeys(copies, ANOTHER_COPY)
    if options.admission:
        surely = ParticipantGrouping(documents, options, inputs.labeller.is_diagnosis, asks=False)
        withdrawn = options.admission.left_out(texts_of_visits(surely.read, inputs))
        for transcript in (document.transcript for document in surely.read):
            if not withdrawn.isdisjoint(text.id for text in transcript.texts):
                reasons[transcript.id] = WITHDRAWN
    return reasons


def _document(
    entry: DocumentEntry, diagnosis: Diagnosis, inputs: CollectedInputs, original: Document | None
) -> Document:
    metadata = metadata_of(entry, inputs.other_facts, inputs.options.date_order)
    transcript = Transcript(
        entry.id, entry.text, entry.participant or entry.id, metadata, entry.times, entry.marks
    )
    source, file = one_line(entry.source), str(absolute(entry.path))
    stored = inputs.options.known.documents.get(entry.id)
    if stored and entry.path in inputs.options.transcribed and RECORDING not in metadata:
        # This stands in for a recording that is not heard again, and whose near copies still count.
        transcript = replace(transcript, text=stored.transcript.text)
    if original:
        old, source = original.transcript, original.source
        transcript = replace(
            transcript,
            metadata={**old.metadata, **metadata},
            times=old.times,
            marks=old.marks,
            parts=old.parts,
        )
    # A table's only key may be headed `participant`, and still hold `7_pre` and `7_post`.
    participant = None if entry.row and entry.participant == entry.id else entry.participant or None
    return Document(transcript, diagnosis.label, source, diagnosis.written, file, participant)


def _named_by_their_ids(inputs: CollectedInputs) -> set[str]:
    """The ids that a table gives as their own participants too."""
    if not any(layout.columns.keys() >= {"id", "participant"} for layout in inputs.layouts):
        return set()
    rows = (*inputs.transcripts, *inputs.side_rows)
    return {row.id for row in rows if row.participant == row.id}


def _overruled_facts(entry: DocumentEntry, inputs: CollectedInputs) -> dict[str, str]:
    before = DocumentEntry(entry.id, entry.path, facts=entry.overruled_facts)
    facts = metadata_of(before, inputs.other_facts, inputs.options.date_order)
    return {fact: as_written(value) for fact, value in facts.items()}


def _nothing_found(paths: Sequence[Path], inputs: CollectedInputs) -> DeltaKnnError:
    reasons = Counter(item.reason for item in inputs.skipped)
    if (tables := list(inputs.side_tables)) and AUDIO not in reasons:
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


def _guesses(entries: Sequence[DocumentEntry]) -> tuple[Assumption, ...]:
    ids = defaultdict(list)
    for entry in entries:
        for guess in entry.guesses.items():
            ids[guess].append(entry.id)
    return tuple(
        Assumption(one_line(subject), one_line(choice), tuple(its_ids))
        for (subject, choice), its_ids in ids.items()
    )
