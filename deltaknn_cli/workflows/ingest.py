"""Reading files into a dataset, all or nothing."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, raise_all, some
from deltaknn_cli.core.protocols import Progress, Silent
from deltaknn_cli.core.provenance import sources_differ_by_label
from deltaknn_cli.core.task import Task, load_task
from deltaknn_cli.core.transcripts import CORRECTION, Change, Document, labelled
from deltaknn_cli.readers.options import Known, Reading, ReadOptions, Skipped
from deltaknn_cli.readers.people.labels import mapping_of
from deltaknn_cli.readers.people.names import person_in
from deltaknn_cli.readers.reading import read_again
from deltaknn_cli.store.documents import Conventions
from deltaknn_cli.store.store import NoStoreError, Store, open_store
from deltaknn_cli.store.withdrawals import withdrawn_ids
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.intake import take_in, with_pauses
from deltaknn_cli.workflows.revisions import changes_between, conflict, revised

WITHDRAWN = "withdrawn, which `deltaknn readmit NAME` undoes"


@dataclass(frozen=True)
class IngestOptions:
    dataset: str = "train"
    task_file: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    replace: bool = False
    dry_run: bool = False
    from_dataset: str | None = None
    progress: Progress = field(default_factory=Silent)


@dataclass(frozen=True)
class IngestResult:
    dataset: str
    task: Task
    reading: Reading
    changes: Sequence[Change]
    added: int
    updated: int
    unchanged: int
    dry_run: bool


def ingest(path: Path, files: Sequence[Path], options: IngestOptions) -> IngestResult:
    """The store is made, or changed, only once every file has been read."""
    tasks, known, before = _stored(path, options.dataset)
    task, stored = _task(tasks, known, options), known.documents
    reading = _without_withdrawn(path, _read(path, files, task, known, options))
    pairs = [(stored.get(each.transcript.id), each) for each in reading.documents]
    if not options.replace:
        raise_all([found for old, new in pairs if old and (found := conflict(old, new))])
    pairs = [(old, revised(old, new) if old else new) for old, new in pairs]
    documents, changed = [new for _, new in pairs], [new for old, new in pairs if new != old]
    log = _log(pairs, reading, known)
    by_header = {each.header: each for each in (*known.layouts, *reading.layouts)}
    pattern = options.reading.name_pattern
    conventions = Conventions(
        tuple(by_header[header] for header in sorted(by_header)),
        known.name_pattern if pattern is None else pattern,
        reading.answers,
        options.from_dataset or before.made_from,
    )
    everything = {**stored, **{each.transcript.id: each for each in documents}}
    warnings = [
        *reading.warnings,
        *_twins(documents, everything),
        *sources_differ_by_label(labelled(everything.values())),
        *_left_behind(path, log, documents, options),
    ]
    is_new = changed or log or conventions != before or task != tasks.get(options.dataset)
    if is_new and not options.dry_run:
        with open_store(path, create=True) as store:
            store.documents.save(options.dataset, task, changed, conventions, log)
    if stored and task != tasks[options.dataset]:
        warnings.append("The task has changed. If its prompt has, build the matrix again.")
    added = sum(old is None for old, _ in pairs)
    return IngestResult(
        options.dataset,
        task,
        replace(reading, documents=tuple(documents), warnings=tuple(warnings)),
        log,
        added,
        updated=len(changed) - added,
        unchanged=len(documents) - len(changed),
        dry_run=options.dry_run,
    )


def ingested_files(path: Path) -> set[Path]:
    with open_store(path) as store:
        of_each = map(store.documents.of, store.documents.tasks())
        sources = {document.file for documents in of_each for document in documents}
    return {Path(source).resolve() for source in sources}


def changes_in(dataset: OpenDataset) -> list[Change]:
    dataset.store.documents.task(dataset.name)
    return dataset.store.documents.changes(dataset.name)


def known_in(store: Store, dataset: str) -> Known:
    """With this, new files are read as the dataset's own were."""
    log = store.documents.changes(dataset)
    documents, task = store.documents.of(dataset), store.documents.tasks().get(dataset)
    conventions = store.documents.conventions(dataset)
    return Known(
        {each.transcript.id: each for each in documents},
        frozenset(change.document for change in log if change.field == CORRECTION),
        conventions.layouts,
        conventions.name_pattern,
        mapping_of(task, documents) if task else {},
        conventions.answers,
    )


def _stored(path: Path, dataset: str) -> tuple[dict[str, Task], Known, Conventions]:
    with suppress(NoStoreError), open_store(path) as store:
        conventions = store.documents.conventions(dataset)
        return store.documents.tasks(), known_in(store, dataset), conventions
    return {}, Known(), Conventions()


def _read(
    path: Path, files: Sequence[Path], task: Task, known: Known, options: IngestOptions
) -> Reading:
    reading = replace(options.reading, known=known, correcting=options.replace)
    if options.from_dataset is None:
        if not (files or reading.labels_file):
            raise UsageError("No PATH was given.", "For example: deltaknn ingest my-study/")
        return take_in(files, task, reading, options.progress)
    if files:
        raise UsageError("--from-dataset reads no files.", "Leave out either it or PATH.")
    with open_store(path) as store:
        documents = OpenDataset(store, options.from_dataset).documents
        answers = {**known.answers, **store.documents.conventions(options.from_dataset).answers}
    reading = replace(reading, known=replace(known, answers=answers)).with_known_answers()
    again = replace(read_again(documents, task, reading), answers=reading.answers)
    return with_pauses(again) if reading.pauses else again


def _without_withdrawn(path: Path, reading: Reading) -> Reading:
    withdrawn = withdrawn_ids(path, (each.transcript for each in reading.documents))
    skipped = (
        Skipped(d.source, WITHDRAWN) for d in reading.documents if d.transcript.id in withdrawn
    )
    guesses = (
        replace(g, ids=tuple(i for i in g.ids if i not in withdrawn)) for g in reading.guesses
    )
    kept = tuple(d for d in reading.documents if d.transcript.id not in withdrawn)
    return replace(
        reading,
        documents=kept,
        warnings=(*reading.warnings, *_named_like_the_withdrawn(path, kept)),
        skipped=(*reading.skipped, *skipped),
        guesses=tuple(guess for guess in guesses if guess.ids),
    )


def _named_like_the_withdrawn(path: Path, documents: Sequence[Document]) -> list[str]:
    alone = (d.transcript for d in documents if d.transcript.participant == d.transcript.id)
    likely = (replace(each, participant=person_in(each.id)) for each in alone)
    if not (ids := withdrawn_ids(path, likely)):
        return []
    return [
        f"The names of {some(sorted(ids))} hold the code of someone who has withdrawn. If they are "
        "that person's, `deltaknn forget` them, and give --name-pattern next time."
    ]


def _log(
    pairs: list[tuple[Document | None, Document]], reading: Reading, known: Known
) -> list[Change]:
    when = datetime.now().astimezone().isoformat(timespec="seconds")
    log: list[Change] = []
    for old, new in pairs:
        id_ = new.transcript.id
        is_repeated = old and id_ in known.corrected and old.diagnosis == new.diagnosis
        overruled = None if is_repeated else reading.corrections.get(id_)
        log += (
            changes_between(old, new, overruled, when) if overruled or (old and old != new) else ()
        )
    return log


def _left_behind(
    path: Path, log: list[Change], documents: list[Document], options: IngestOptions
) -> list[str]:
    """A new diagnosis reaches only the dataset that it is ingested into."""
    moved = {change.document for change in log if change.field in ("diagnosis", CORRECTION)}
    now = {d.transcript.digest: d.diagnosis for d in documents if d.transcript.id in moved}
    warnings = []
    with suppress(NoStoreError), open_store(path) as store:
        for name in store.documents.tasks().keys() - {options.dataset} if now else ():
            others = store.documents.of(name)
            if old := [
                d.transcript.id
                for d in others
                if now.get(d.transcript.digest, d.diagnosis) != d.diagnosis
            ]:
                words = ("--from-dataset", options.dataset, "--dataset", name, "--replace")
                warnings.append(
                    f"The dataset {name!r} has another diagnosis for {some(old)}. If it was made "
                    f"from this one, run `deltaknn ingest {shlex.join(words)}`."
                )
    return sorted(warnings)


def _task(tasks: dict[str, Task], known: Known, options: IngestOptions) -> Task:
    """A dataset keeps its task, and a new one takes the task that the store's others share."""
    own = tasks.get(options.dataset)
    if options.task_file is None:
        first = next(iter(tasks.values()), None)
        shared = first if all(task == first for task in tasks.values()) else None
        return own or tasks.get(options.from_dataset or "") or shared or load_task()
    given = load_task(options.task_file)
    if own and known.documents and given != own:
        rewording = (given.positive, set(given.labels)) == (own.positive, set(own.labels))
        if not (rewording and options.replace):
            raise DeltaKnnError(
                f"{options.task_file} differs from the task that the dataset {options.dataset!r} "
                f"was ingested with, {own.name}.",
                "Add --replace to take the new wording, or choose another --dataset."
                if rewording
                else "Its labels or its positive label differ, so choose another --dataset.",
            )
    return given


def _twins(documents: list[Document], everything: Mapping[str, Document]) -> list[str]:
    ids = defaultdict(list)
    for document_id, document in everything.items():
        ids[document.transcript.digest].append(document_id)
    return [
        f"Identical texts under different ids: {some(sorted(ids[digest]))}. "
        "They are never each other's demonstration."
        for digest in dict.fromkeys(each.transcript.digest for each in documents)
        if len(ids[digest]) > 1
    ]
