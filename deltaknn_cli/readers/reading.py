"""Paths in, documents out. `ingest` and `classify` both read through here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, raise_all, some
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.readers import doubts
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import Claim, Entry
from deltaknn_cli.readers.files import AUDIO, absolute
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.gathering import Gathering
from deltaknn_cli.readers.options import Guess, Reading, ReadOptions, Skipped
from deltaknn_cli.readers.people.facts import iso_date, metadata_of
from deltaknn_cli.readers.people.joining import best_copy, join_side_rows, part_visits, settle_ids
from deltaknn_cli.readers.people.labels import Diagnosis, Labeller
from deltaknn_cli.readers.questions import doubts_of


def read_documents(paths: Sequence[Path], task: Task, options: ReadOptions) -> Reading:
    """All the documents under the paths, or an error that lists every problem.

    Side tables without any transcript are about the documents that are known already.
    """
    gathering = _gathered(paths, task, options)
    entries, known = _one_per_id(gathering), options.known.documents
    if not entries:
        stored = known.values() if options.with_labels else ()
        entries = join_side_rows(list(map(_as_entry, stored)), gathering.side_rows)
        raise_all(gathering.errors)
        if not entries:
            raise _nothing_found(paths, gathering)
        return _reading(entries, gathering)
    join_side_rows(entries, gathering.side_rows)
    for entry in entries:
        if date := entry.facts.get("date"):
            entry.facts["date"] = iso_date(one_line(date), options.date_order) or date
    settle_ids(entries, known)
    gathering.errors += doubts_of(question for entry in entries for question in entry.questions)
    if options.with_labels:
        doubts.warn_of_missing_labels(entries, gathering)
    return _reading(entries, gathering)


def read_again(documents: Sequence[Document], task: Task, options: ReadOptions) -> Reading:
    """Stored documents, labelled anew from their diagnoses as they were written."""
    gathering = _gathered((), task, options)
    entries = list(map(_as_entry, documents))
    for entry, document in zip(entries, documents, strict=True):
        if written := document.diagnosis or document.label:
            entry.claims.append(Claim(written, "the stored diagnoses"))
    join_side_rows(entries, gathering.side_rows)
    reading = _reading(entries, gathering)
    relabelled = []
    for old, new in zip(documents, reading.documents, strict=True):
        metadata = {**new.transcript.metadata, **old.transcript.metadata}
        transcript = replace(new.transcript, metadata=metadata, times=old.transcript.times)
        relabelled.append(replace(new, transcript=transcript, source=old.source))
    return replace(reading, documents=tuple(relabelled))


def _gathered(paths: Sequence[Path], task: Task, options: ReadOptions) -> Gathering:
    if options.gem is None:
        options = replace(options, gem=task.gem or None)
    folders = {name for path in paths for name in absolute(path).parts}
    topic = (word for words in task.information_units.values() for word in words)
    gathering = Gathering(options, Labeller(task, options, folders), topic)
    gathering.gather(paths)
    return gathering


def _as_entry(document: Document) -> Entry:
    old = document.transcript
    facts = {fact: str(old.metadata[fact]) for fact in ("visit",) if fact in old.metadata}
    return Entry(
        old.id, Path(document.file), text=old.text, participant=old.participant, facts=facts
    )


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
                Skipped(copy.source, "another copy of a recording that was read")
                for copy in copies
                if copy is not best
            ]
    return entries


def _reading(entries: Sequence[Entry], gathering: Gathering) -> Reading:
    options, labeller = gathering.options, gathering.labeller
    if options.with_labels:
        gathering.errors += labeller.unmapped_codes(entries)
    facts = gathering.other_facts
    documents, corrections = [], dict[str, str]()
    for entry in entries:
        with gathering.collecting():
            label, written, overruled = (
                labeller.diagnosis(entry) if options.with_labels else Diagnosis()
            )
            metadata = metadata_of(entry, facts, options.date_order)
            person = entry.participant or entry.id
            transcript = Transcript(entry.id, entry.text, person, metadata, entry.times)
            documents.append(
                Document(
                    transcript, label, one_line(entry.source), written, str(absolute(entry.path))
                )
            )
            corrections |= {entry.id: overruled} if overruled else {}
    raise_all(gathering.errors)
    used = {subject for entry in entries for subject in entry.guesses}
    skipped = gathering.skipped + [
        Skipped(str(source), "a side table, with no text column and no id of any transcript")
        for source, path in gathering.side_tables.items()
        if f"table {path.name}" not in used
    ]
    return Reading(
        tuple(documents),
        tuple(Skipped(one_line(each.path), each.reason) for each in skipped),
        _guesses(entries),
        doubts.warnings_of(entries, documents, gathering),
        tuple(gathering.layouts),
        corrections,
    )


def _nothing_found(paths: Sequence[Path], gathering: Gathering) -> DeltaKnnError:
    reasons = Counter(each.reason for each in gathering.skipped)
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
        Guess(one_line(subject), one_line(choice), tuple(each))
        for (subject, choice), each in ids.items()
    )
