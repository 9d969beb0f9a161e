"""A visit of a battery is one entry while its person, label and facts are settled."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from deltaknn_cli.core.batteries import visits_of
from deltaknn_cli.core.transcript_sources import FACTS
from deltaknn_cli.core.transcripts import TASK, Document, Transcript
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.collected import CollectedInputs
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.file_search import absolute
from deltaknn_cli.readers.options import ReadOptions, StoredDataset
from deltaknn_cli.readers.people.joining import absorb


def joined_visits(entries: Sequence[DocumentEntry]) -> Iterator[DocumentEntry]:
    """An entry for each visit, from those of its tasks."""
    by_id = defaultdict(list)
    for entry in entries:
        by_id[entry.id].append(entry)
    for parts in by_id.values():
        parts.sort(key=lambda part: part.task)
        text = "\n".join(part.text for part in parts)
        visit = replace(parts[0], text=text, times=None, marks=(), claims=[], parts=parts)
        visit.guesses, visit.warnings, visit.questions = {}, {}, []
        for part in parts:
            absorb(visit, part)
            visit.guesses |= part.guesses
            visit.warnings |= part.warnings
            visit.questions += part.questions
        visit.claims = list(dict.fromkeys(visit.claims))
        visit.facts = {fact: value for fact, value in visit.facts.items() if fact not in FACTS}
        # A table may number the tasks of one sitting as if they were visits.
        if len({part.facts["visit"] for part in parts if "visit" in part.facts}) > 1:
            del visit.facts["visit"]
        yield visit


def _with_texts(entry: DocumentEntry, visit: Document, stored: Document | None) -> Transcript:
    """The visit's transcript with its parts. A task that is stored already keeps its id."""
    earlier = stored.transcript.by_task if stored else {}
    parts = []
    for part in entry.parts:
        id_ = part.full_id if part.id == entry.id and part.full_id else f"{entry.id}_{part.task}"
        origin = {fact: part.facts[fact] for fact in FACTS if fact in part.facts}
        id_ = earlier[part.task].id if part.task in earlier else id_
        parts.append(
            Transcript(id_, part.text, "", origin | {TASK: part.task}, part.times, part.marks)
        )
    return replace(visit.transcript, parts=tuple(parts))


def _as_texts(visit: Document, origins: Mapping[str, tuple[str, str]]) -> Iterator[Document]:
    """A document for each of a visit's texts, with the visit's person, label and facts.

    `origins` has each text's source and file, by its id.
    """
    whole = visit.transcript
    shared = {fact: value for fact, value in whole.metadata.items() if fact not in FACTS}
    for part in whole.parts:
        text = replace(part, participant=whole.participant, metadata={**part.metadata, **shared})
        source, file = origins[part.id]
        yield replace(visit, transcript=text, source=source, file=file)


def stored_visits(options: ReadOptions) -> Mapping[str, Document]:
    """The stored documents or, in a battery, the stored visits."""
    stored = options.known.documents
    if not options.battery:
        return stored
    of_tasks = [document for document in stored.values() if TASK in document.transcript.metadata]
    return {visit.transcript.id: visit for visit in visits_of(of_tasks)}


def by_visit_ids(options: ReadOptions) -> ReadOptions:
    """The options with what is stored about a battery's texts put under their visits' ids."""
    if not options.battery:
        return options
    known, visits = options.known, stored_visits(options)
    visit_of = {text.id: id_ for id_, visit in visits.items() for text in visit.transcript.texts}
    corrected = frozenset(visit_of.get(id_, id_) for id_ in known.corrected)
    overwritten = frozenset((visit_of.get(id_, id_), a, b) for id_, a, b in known.overwritten)
    return replace(
        options,
        known=replace(known, documents=visits, corrected=corrected, overwritten=overwritten),
    )


def with_parts(
    entry: DocumentEntry,
    document: Document,
    stored: Mapping[str, Document],
    inputs: CollectedInputs,
) -> Document:
    if not entry.parts:
        return document
    whole = _with_texts(entry, document, stored.get(entry.id))
    for text, part in zip(whole.parts, entry.parts, strict=True):
        inputs.origins[text.id] = one_line(part.source), str(absolute(part.path))
    if earlier := stored.get(entry.id):
        # A task that comes later has its visit's label and facts.
        whole = replace(whole, metadata={**earlier.transcript.metadata, **whole.metadata})
        if not document.diagnosis:
            document = replace(document, label=earlier.label, diagnosis=earlier.diagnosis)
    return replace(document, transcript=whole)


def texts_of_visits(documents: Sequence[Document], inputs: CollectedInputs) -> tuple[Document, ...]:
    """The documents, with each visit of a battery as its texts."""
    if not inputs.options.battery:
        return tuple(documents)
    origins = {id_: (d.source, d.file) for id_, d in inputs.options.known.documents.items()}
    origins |= inputs.origins
    return tuple(text for visit in documents for text in _as_texts(visit, origins))


def other_tasks_of(visits: Sequence[Document], known: StoredDataset) -> Iterator[Document]:
    """The stored texts of these visits that were not read, if their person or label moved."""
    for visit in visits:
        stored, whole = known.documents.get(visit.transcript.id), visit.transcript
        if stored and whole.parts:
            rest = tuple(
                t for task, t in stored.transcript.by_task.items() if task not in whole.by_task
            )
            labelled = visit if visit.diagnosis else stored
            moved = replace(labelled, transcript=replace(whole, parts=rest))
            if (moved.label, whole.participant) != (stored.label, stored.transcript.participant):
                yield moved
