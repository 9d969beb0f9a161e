"""Measuring files or a dataset. It needs no labels and no language model, and stores nothing."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import msgspec

from deltaknn_cli.core.batteries import task_named
from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.files import require_writable, write_file
from deltaknn_cli.core.protocols import Progress
from deltaknn_cli.core.task import COOKIE, Task, asked_as, load_task, with_battery
from deltaknn_cli.core.transcript_sources import source_of
from deltaknn_cli.core.transcripts import Document, one_for_each_person
from deltaknn_cli.engines.parser import installed_parser
from deltaknn_cli.methods.language.information_units import mentions
from deltaknn_cli.methods.language.lexicon import commonest_language
from deltaknn_cli.methods.profiling.control_norms import FEWEST_CONTROLS, ControlNorms
from deltaknn_cli.methods.profiling.measures import Measure, measures_for
from deltaknn_cli.methods.profiling.profiles import (
    Profile,
    cohort_profiles,
    profiles_of,
    unit_measures,
)
from deltaknn_cli.readers.options import ReadOptions, StoredDataset
from deltaknn_cli.store.store import NoStoreError, open_store
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.ingesting.dataset_task import for_gem, with_units
from deltaknn_cli.workflows.ingesting.ingest import known_in
from deltaknn_cli.workflows.ingesting.intake import read_unstored
from deltaknn_cli.workflows.measuring import norms_file
from deltaknn_cli.workflows.measuring.norms_file import TaskNorms

FEWEST_TO_DOUBT, UNITS_BY_CHANCE = 5, 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MeasureOptions:
    """What to measure the texts by, and how to read them."""

    dataset: str = "train"
    task_file: Path | None = None
    norms: str | None = None
    units: tuple[str, ...] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    threads: int | None = None


@dataclass(frozen=True)
class MeasuredTexts:
    """Some documents, each with its profile."""

    documents: Sequence[Document]
    profiles: Sequence[Profile]
    has_norms: bool = False

    @property
    def measures(self) -> dict[str, Measure]:
        """A table's columns."""
        tasks = {
            profile.sample.task.name: profile.sample.task for profile in self.profiles
        }.values()
        declared = {name: m for task in tasks for name, m in measures_for(task).items()}
        return declared | {name: m for task in tasks for name, m in unit_measures(task).items()}


def measure(
    db: Path, paths: Sequence[Path], options: MeasureOptions, progress: Progress
) -> MeasuredTexts:
    norms = _norms(db, options.norms) if options.norms else None
    named = load_task(options.task_file) if options.task_file else None
    if norms and (options.units or (named and not _is_among(named, norms.task))):
        raise UsageError(
            f"The norms {options.norms} bring their own task, {norms.task.name}, and its items.",
            "Leave out --task and --units.",
        )
    if norms and named and norms.task.battery:
        options = replace(options, reading=replace(options.reading, battery=(named.gem,)))
    task = norms.task if norms else named
    if paths:
        documents, task = _read(db, paths, task, options, progress)
    else:
        documents, task = _stored(db, options, task)
    progress.start("Measuring", 1)
    if norms and (paths or options.norms != options.dataset):
        profiles = _beside(documents, task, norms.controls)
    else:
        profiles = profiles_among(documents, task)
        profiles = profiles if norms else [profile.beside(None) for profile in profiles]
    if norms:
        _warn_of_misfits(profiles)
    return MeasuredTexts(documents, profiles, norms is not None)


def profiles_among(
    documents: Sequence[Document], task: Task, without: str | None = None
) -> list[Profile]:
    """The documents' profiles, with the norms of the controls among them, `without` one person."""
    profiles: dict[str, Profile] = {}
    for name, part in task.parts.items():
        ours = [document for document in documents if name in task.texts_of(document.transcript)]
        controls = (d.transcript for d in ours if d.label == task.control and d.person != without)
        texts = [document.transcript for document in ours]
        measured, norms = cohort_profiles(
            texts, one_for_each_person(controls), part, installed_parser()
        )
        profiles |= {p.sample.transcript.id: p.beside(norms) for p in measured}
    return [profiles[document.transcript.id] for document in documents]


def _beside(
    documents: Sequence[Document], task: Task, norms: Mapping[str, ControlNorms]
) -> list[Profile]:
    profiles: dict[str, Profile] = {}
    for name, part in task.parts.items():
        texts = [d.transcript for d in documents if name in task.texts_of(d.transcript)]
        measured = profiles_of(texts, part, installed_parser(), norms.get(name))
        profiles |= {profile.sample.transcript.id: profile for profile in measured}
    return [profiles[document.transcript.id] for document in documents]


def _is_among(named: Task, task: Task) -> bool:
    return any(
        part.units_in("en") == named.units_in("en") and part.list_of == named.list_of
        for part in task.parts.values()
    )


def norms_of(dataset: OpenDataset) -> TaskNorms:
    task = dataset.task
    # A category's words are learnt from everyone.
    has_lists = any(part.list_of for part in task.parts.values())
    documents = [d for d in dataset.documents if has_lists or d.label == task.control]
    norms = {
        name: profile.norms
        for profile in profiles_among(documents, task)
        for name in task.texts_of(profile.sample.transcript)
        if profile.norms
    }
    if not norms:
        people = {document.person for document in documents if document.label == task.control}
        raise DeltaKnnError(
            f"Norms take {FEWEST_CONTROLS} controls, and the dataset {dataset.name!r} has "
            f"{len(people)} people labelled {task.control}.",
            f"Ingest more. For a folder of controls, add --label {task.control}.",
        )
    return TaskNorms(task, norms)


def export_norms(dataset: OpenDataset, path: Path) -> int:
    """Writes the norms, and gives the number of controls."""
    require_writable(path)
    if path.is_file():
        try:
            norms_file.read(path)
        except DeltaKnnError:
            raise DeltaKnnError(f"{path} holds something else.", "Choose another name.") from None
    norms = norms_of(dataset)
    write_file(path, norms_file.encode(norms))
    return max(controls.people for controls in norms.controls.values())


def _norms(db: Path, name: str) -> TaskNorms:
    with suppress(NoStoreError), open_store(db) as store:
        if name in store.documents.tasks():
            return norms_of(OpenDataset(store, name))
    if not Path(name).is_file():
        raise DeltaKnnError(
            f"--norms {name} is neither a dataset in the store nor a file.",
            "Ingest your controls and give --norms train, or give a file from `export norms`.",
        )
    return norms_file.read(Path(name))


def _stored(db: Path, options: MeasureOptions, task: Task | None) -> tuple[list[Document], Task]:
    try:
        with open_store(db) as store:
            dataset = OpenDataset(store, options.dataset)
            ours, documents = dataset.task, dataset.documents
    except NoStoreError:
        raise UsageError(
            f"No file was given, and there is no store {db}.",
            "For example: deltaknn measure transcripts/",
        ) from None
    if task and task.battery.keys() != ours.battery.keys():
        raise UsageError(
            f"The dataset {options.dataset!r} has other tasks than {task.name}.",
            "Give the files themselves, or leave out --task and --norms.",
        )
    if task and not task.battery:
        asked = {name: getattr(task, name) for name in ("gem", "list_of", "information_units")}
        task = msgspec.structs.replace(ours, **asked)
    return documents, with_units(task or ours, options.units)


def _read(
    db: Path, paths: Sequence[Path], task: Task | None, options: MeasureOptions, progress: Progress
) -> tuple[list[Document], Task]:
    """Reads files as the dataset's were read, if there is one."""
    known = StoredDataset()
    with suppress(NoStoreError), open_store(db) as store:
        stored = store.documents.tasks().get(options.dataset)
        if stored and (task := task or stored).gem == stored.gem:
            known = known_in(store, options.dataset)
    chosen = task or for_gem(load_task(), options.reading.gem)
    names = tuple(task_named(name, chosen.battery) or name for name in options.reading.battery)
    flags = replace(options.reading, known=known, battery=names, may_be_a_battery=task is None)
    reading = read_unstored(paths, chosen, flags, progress, options.threads)
    chosen = with_units(with_battery(chosen, reading.battery), options.units)
    documents = [replace(d, label=chosen.label_spelt(d.diagnosis or "")) for d in reading.documents]
    is_assumed = task is None and not chosen.battery and chosen.gem == COOKIE
    if is_assumed and _is_another_picture([d.transcript.text for d in documents], chosen):
        log.info(
            "These texts do not look like Cookie Theft descriptions, so its items are not "
            "counted. If they are, add --task cookie-theft."
        )
        chosen = asked_as(chosen, "picture")
    return documents, chosen


def _is_another_picture(texts: Sequence[str], task: Task) -> bool:
    if len(texts) < FEWEST_TO_DOUBT or not (units := task.units_in(commonest_language(texts))):
        return False
    return (
        median(sum(map(bool, mentions(text, units).values())) for text in texts) <= UNITS_BY_CHANCE
    )


def _warn_of_misfits(profiles: Iterable[Profile]) -> None:
    ids = defaultdict(list)
    for profile in profiles:
        transcript, norms = profile.sample.transcript, profile.norms
        if norms is None:
            ids["No percentiles, as too few controls did the task"].append(transcript.id)
        elif not profile.fits_the_norms:
            ids["No percentiles, as the controls spoke another language"].append(transcript.id)
        elif source_of(transcript) not in norms.sources:
            ids[
                f"Not {' or '.join(norms.sources)} as the controls' texts were, which can itself "
                "change the counts of fillers and repairs"
            ].append(transcript.id)
    for warning, texts in ids.items():
        log.warning(f"{warning}: {some(texts)}.")
