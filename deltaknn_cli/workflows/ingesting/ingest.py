"""Reading files into a dataset, all or nothing."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from deltaknn_cli.core.batteries import task_named
from deltaknn_cli.core.consent import WithdrawalMark, WithdrawalRegister
from deltaknn_cli.core.errors import UsageError, raise_all, some
from deltaknn_cli.core.protocols import NoProgress, Progress
from deltaknn_cli.core.task import Task, with_battery
from deltaknn_cli.core.transcript_sources import sources_differ_by_label
from deltaknn_cli.core.transcripts import CORRECTION, Change, Document, labelled
from deltaknn_cli.methods.language.lexicon import (
    TEXTS_FOR_A_LANGUAGE,
    commonest_language,
    language_named,
    other_language,
    tokenize,
)
from deltaknn_cli.readers.options import Assumption, ReadOptions, ReadResult, StoredDataset
from deltaknn_cli.readers.people.labels import mapping_of
from deltaknn_cli.readers.reading import read_again
from deltaknn_cli.store.documents import DatasetConventions
from deltaknn_cli.store.store import NoStoreError, Store, open_store
from deltaknn_cli.store.withdrawals import withdrawn_at
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.ingesting.admission import WithdrawalFilter
from deltaknn_cli.workflows.ingesting.dataset_task import (
    as_a_battery,
    check_change,
    chosen_task,
    with_units,
    without_unused_labels,
)
from deltaknn_cli.workflows.ingesting.derived_datasets import left_behind, pass_on
from deltaknn_cli.workflows.ingesting.intake import take_in, with_pauses
from deltaknn_cli.workflows.ingesting.revisions import changes_between, conflict, now, revised


@dataclass(frozen=True)
class IngestOptions:
    """Where an ingest stores its documents, and how it reads them."""

    dataset: str = "train"
    task_file: Path | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    replace: bool = False
    dry_run: bool = False
    from_dataset: str | None = None
    units: tuple[str, ...] = ()
    progress: Progress = field(default_factory=NoProgress)


@dataclass(frozen=True)
class IngestResult:
    """What an ingest read, and what that changed in the dataset."""

    dataset: str
    task: Task
    reading: ReadResult
    changes: Sequence[Change]
    added: int
    updated: int
    unchanged: int
    dry_run: bool
    language: str


@dataclass(frozen=True)
class _StoreSnapshot:
    """All in the store that bears on how files are read."""

    marks: Sequence[WithdrawalMark]
    tasks: dict[str, Task] = field(default_factory=dict)
    known: StoredDataset = field(default_factory=StoredDataset)
    conventions: DatasetConventions = field(default_factory=DatasetConventions)


@dataclass(frozen=True)
class _PlannedIngest:
    """What an ingest would store, worked out before the store is locked."""

    result: IngestResult
    changed: Sequence[Document]
    conventions: DatasetConventions
    marks: Collection[WithdrawalMark]


def ingest(path: Path, files: Sequence[Path], options: IngestOptions) -> IngestResult:
    """Reads the files into a dataset.

    The store is made, or changed, only once every file has been read. It is not locked while they
    are, which may take hours. If it has changed by then, they are read again in the light of that,
    without transcribing anything twice.
    """
    stored = _StoreSnapshot(withdrawn_at(path).marks)
    with suppress(NoStoreError), open_store(path) as store:
        stored = _stored_in(store, options.dataset)
    seen = stored.known
    while True:
        update = _planned(path, files, stored, seen, options)
        result = update.result
        is_same = (result.task, update.conventions) == (
            stored.tasks.get(options.dataset),
            stored.conventions,
        )
        if options.dry_run or (is_same and not (update.changed or update.marks or result.changes)):
            return result
        with open_store(path, create=True) as store, store.database.transaction(write=True):
            if (present := _stored_in(store, options.dataset)) == stored:
                return _saved(store, stored, update)
        heard = {**options.reading.transcribed, **result.reading.transcribed}
        stored, options = (
            present,
            replace(options, reading=replace(options.reading, transcribed=heard)),
        )


def changes_in(dataset: OpenDataset) -> list[Change]:
    dataset.store.documents.task(dataset.name)
    return dataset.store.documents.changes(dataset.name)


def known_in(store: Store, dataset: str) -> StoredDataset:
    """What the readers need to know of a stored dataset.

    With this, new files are read as the dataset's own were, and may mend a damaged text.
    """
    log, conventions = store.documents.changes(dataset), store.documents.conventions(dataset)
    documents, task = (
        store.documents.of(dataset, checked=False),
        store.documents.tasks().get(dataset),
    )
    return StoredDataset(
        {document.transcript.id: document for document in documents},
        frozenset(change.document for change in log if change.field == CORRECTION),
        conventions.layouts,
        conventions.name_pattern,
        mapping_of(task, documents) if task else {},
        conventions.answers,
        frozenset((change.document, change.field, change.old) for change in log if change.old),
    )


def _stored_in(store: Store, dataset: str) -> _StoreSnapshot:
    with store.database.transaction():
        return _StoreSnapshot(
            store.withdrawals.all().marks,
            store.documents.tasks(),
            known_in(store, dataset),
            store.documents.conventions(dataset),
        )


def _planned(
    path: Path,
    files: Sequence[Path],
    stored: _StoreSnapshot,
    seen: StoredDataset,
    options: IngestOptions,
) -> _PlannedIngest:
    """Reads the files and works out the changes.

    `seen` is what was stored when the command began, which is all that --replace is about.
    """
    known, dataset = stored.known, options.dataset
    task = chosen_task(
        stored.tasks, dataset, options.from_dataset, options.task_file, options.reading.gem
    )
    former = stored.tasks[dataset] if known.documents else None
    names = tuple(task_named(name, task.battery) or name for name in options.reading.battery)
    task, marked = as_a_battery(task, names, known.documents.values())
    known, seen = (
        replace(held, documents={**held.documents, **{d.transcript.id: d for d in marked}})
        for held in (known, seen)
    )
    task = with_units(task, options.units) if former else task
    if former and (options.replace or not options.reading.mapping):
        check_change(dataset, former, task, options.replace)
    read = replace(
        options.reading,
        known=known,
        correcting=options.replace,
        battery=names,
        may_be_a_battery=True,
    )
    admission = WithdrawalFilter(
        dataset, WithdrawalRegister(stored.marks), read, bool(options.from_dataset)
    )
    read = replace(read, admission=admission if stored.marks else None)
    reading = _read(path, files, task, read, options)
    task = task if former else with_units(with_battery(task, reading.battery), options.units)

    pairs = [
        (known.documents.get(document.transcript.id), document) for document in reading.documents
    ]
    raise_all(
        [
            error
            for old, new in pairs
            if old
            and ((is_recent := old != seen.documents.get(old.transcript.id)) or not options.replace)
            and (error := conflict(old, new, is_recent))
        ]
    )
    pairs = [(old, revised(old, new) if old else new) for old, new in pairs]
    regrouped = [
        (known.documents[document.transcript.id], document) for document in reading.regrouped
    ]
    documents, changed = [new for _, new in pairs], [new for old, new in pairs if new != old]
    everything = {**known.documents, **{d.transcript.id: d for _, d in (*pairs, *regrouped)}}
    narrowed = without_unused_labels(task, options.reading.mapping, everything.values())
    if former and task != former != narrowed:
        check_change(dataset, former, task, options.replace)
    warnings = (
        *reading.warnings,
        *_twins(documents, everything.values()),
        *sources_differ_by_label(labelled(everything.values())),
        *_task_warnings(former, task, narrowed),
    )
    added = sum(old is None for old, _ in pairs)
    result = IngestResult(
        dataset,
        narrowed,
        replace(reading, documents=tuple(documents), warnings=warnings),
        list(_log([*pairs, *regrouped], reading, known)),
        added,
        updated=len(changed) - added,
        unchanged=len(documents) - len(changed),
        dry_run=options.dry_run,
        language=_language(everything.values(), options.reading.language, stored.conventions),
    )
    conventions = _conventions(stored.conventions, reading, options, result.language)
    latest = {d.transcript.id: d for d in (*marked, *changed, *reading.regrouped)}
    return _PlannedIngest(result, list(latest.values()), conventions, admission.answers)


def _saved(store: Store, stored: _StoreSnapshot, update: _PlannedIngest) -> IngestResult:
    result, before = update.result, stored.known.documents
    if update.marks:
        store.withdrawals.add(update.marks)
    store.documents.save(
        result.dataset, result.task, update.changed, update.conventions, result.changes
    )
    revisions = [(before[d.transcript.id], d) for d in update.changed if d.transcript.id in before]
    followed = [
        Assumption("also changed", f"the dataset {name!r}, which was made from it", tuple(ids))
        for name, ids in pass_on(store, result.dataset, revisions)
    ]
    reading = replace(
        result.reading,
        guesses=(*result.reading.guesses, *followed),
        warnings=(*result.reading.warnings, *left_behind(store, result.dataset, revisions)),
    )
    return replace(result, reading=reading)


def _read(
    path: Path, files: Sequence[Path], task: Task, read: ReadOptions, options: IngestOptions
) -> ReadResult:
    if options.from_dataset is None:
        if not (files or read.labels_file):
            raise UsageError("No PATH was given.", "For example: deltaknn ingest my-study/")
        return take_in(files, task, read, options.progress)
    if files:
        raise UsageError("--from-dataset reads no files.", "Leave out either it or PATH.")
    with open_store(path) as store:
        documents = OpenDataset(store, options.from_dataset).documents
        answers = {
            **read.known.answers,
            **store.documents.conventions(options.from_dataset).answers,
        }
    read = replace(read, known=replace(read.known, answers=answers)).with_known_answers()
    again = replace(read_again(documents, task, read), answers=read.answers)
    return with_pauses(again) if read.pauses else again


def _conventions(
    before: DatasetConventions, reading: ReadResult, options: IngestOptions, language: str
) -> DatasetConventions:
    by_header = {layout.header: layout for layout in (*before.layouts, *reading.layouts)}
    pattern = options.reading.name_pattern
    is_derived = options.from_dataset not in (None, options.dataset)
    return DatasetConventions(
        tuple(by_header[header] for header in sorted(by_header)),
        before.name_pattern if pattern is None else pattern,
        reading.answers,
        options.from_dataset if is_derived else before.made_from,
        language,
    )


def _language(
    documents: Collection[Document], typed: str | None, before: DatasetConventions
) -> str:
    """The code of the language that the user named, or else of most texts. A few show it."""
    if typed and language_named(code := typed.lower().partition("-")[0]).code:
        return code
    texts = sorted((document.transcript for document in documents), key=lambda text: text.digest)
    sample = [text.text for text in texts[:TEXTS_FOR_A_LANGUAGE]]
    is_unchanged = before.language and len(sample) > 2 * sum(
        other_language(tokenize(text), [before.language]) is not None for text in sample
    )
    return before.language if is_unchanged else commonest_language(sample)


def _log(
    pairs: Sequence[tuple[Document | None, Document]], reading: ReadResult, known: StoredDataset
) -> Iterator[Change]:
    """The changes to log. A correction that is merely repeated is logged once."""
    when = now()
    for old, new in pairs:
        id_ = new.transcript.id
        facts = reading.overruled_facts.get(id_, {}).items()
        overruled = {fact: was for fact, was in facts if (id_, fact, was) not in known.overwritten}
        is_repeated = old and id_ in known.corrected and old.diagnosis == new.diagnosis
        if id_ in reading.corrections and not is_repeated:
            overruled["diagnosis"] = reading.corrections[id_]
        if overruled or (old and old != new):
            yield from changes_between(old, new, when, overruled)


def _task_warnings(former: Task | None, task: Task, narrowed: Task) -> Iterator[str]:
    if narrowed not in (task, former):
        gone = " or ".join(label for label in task.labels if label not in narrowed.labels)
        wording = " Its question is unchanged: to reword it, give --task and --replace."
        yield (
            f"No text is left with the label {gone}, so the task is now {narrowed.name}, with the "
            f"labels {' and '.join(narrowed.labels)}.{wording * (narrowed.prompt == task.prompt)}"
        )
    if former not in (None, narrowed) and former.battery.keys() == narrowed.battery.keys():
        yield "The task has changed. If its prompt has, build the matrix again."


def _twins(documents: Sequence[Document], everything: Collection[Document]) -> list[str]:
    ids = defaultdict(list)
    for document in everything:
        ids[document.transcript.digest].append(document.transcript.id)
    digests = dict.fromkeys(document.transcript.digest for document in documents)
    if not (twins := [sorted(ids[digest]) for digest in digests if len(ids[digest]) > 1]):
        return []
    more = f", and {len(twins) - 1} more such sets" if twins[1:] else ""
    return [
        f"Identical texts under different ids: {some(twins[0])}{more}. No method is tested on one "
        "after learning from another."
    ]
