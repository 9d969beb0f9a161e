"""Measuring files or a dataset. It needs no labels and no language model, and stores nothing."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import msgspec

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.files import require_writable, write_file
from deltaknn_cli.core.protocols import Progress
from deltaknn_cli.core.task import Task, load_task
from deltaknn_cli.core.transcript_sources import source_of
from deltaknn_cli.core.transcripts import Document, one_for_each_person
from deltaknn_cli.engines.parser import installed_parser
from deltaknn_cli.methods.language.information_units import mentions
from deltaknn_cli.methods.language.lexicon import commonest_language
from deltaknn_cli.methods.profiling.control_norms import FEWEST_CONTROLS, ControlNorms
from deltaknn_cli.methods.profiling.measures import MEASURES, Measure
from deltaknn_cli.methods.profiling.profiles import (
    Profile,
    cohort_profiles,
    profiles_of,
    unit_measures,
)
from deltaknn_cli.readers.options import ReadOptions, StoredDataset
from deltaknn_cli.store.store import NoStoreError, open_store
from deltaknn_cli.workflows.dataset import OpenDataset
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
        tasks = {profile.sample.task.name: profile.sample.task for profile in self.profiles}
        return MEASURES | {n: m for task in tasks.values() for n, m in unit_measures(task).items()}


def measure(
    db: Path, paths: Sequence[Path], options: MeasureOptions, progress: Progress
) -> MeasuredTexts:
    norms = _norms(db, options.norms) if options.norms else None
    named = load_task(options.task_file) if options.task_file else None
    if norms and named and named.information_units != norms.task.information_units:
        raise UsageError(
            f"The norms {options.norms} are for the task {norms.task.name}, and not {named.name}.",
            "Leave out --task.",
        )
    task = norms.task if norms else named
    if paths:
        documents, task = _read(db, paths, task, options, progress)
    else:
        documents, task = _stored(db, options.dataset, task)
    progress.start("Measuring", 1)
    if norms and (paths or options.norms != options.dataset):
        transcripts = [document.transcript for document in documents]
        profiles = profiles_of(transcripts, task, installed_parser(), norms.controls)
    else:
        profiles, _ = profiles_among(documents, task)
        profiles = [replace(p, norms=norms.controls) for p in profiles] if norms else profiles
    if norms:
        _warn_of_misfits(profiles, norms.controls)
    return MeasuredTexts(documents, profiles, norms is not None)


def profiles_among(
    documents: Sequence[Document], task: Task, without: str | None = None
) -> tuple[list[Profile], ControlNorms | None]:
    """The documents' profiles, and the norms of the controls among them, `without` one person."""
    controls = (d.transcript for d in documents if d.label == task.control and d.person != without)
    transcripts = [document.transcript for document in documents]
    return cohort_profiles(transcripts, one_for_each_person(controls), task, installed_parser())


def norms_of(dataset: OpenDataset) -> TaskNorms:
    task = dataset.task
    controls = [document for document in dataset.documents if document.label == task.control]
    if (norms := profiles_among(controls, task)[1]) is None:
        raise DeltaKnnError(
            f"Norms take {FEWEST_CONTROLS} controls, and the dataset {dataset.name!r} has "
            f"{len({control.person for control in controls})} people labelled {task.control}.",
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
    write_file(path, norms_file.encode([norms]))
    return norms.controls.people


def _norms(db: Path, name: str) -> TaskNorms:
    with suppress(NoStoreError), open_store(db) as store:
        if name in store.documents.tasks():
            return norms_of(OpenDataset(store, name))
    if not Path(name).is_file():
        raise DeltaKnnError(
            f"--norms {name} is neither a dataset in the store nor a file.",
            "Ingest your controls and give --norms train, or give a file from `export norms`.",
        )
    return norms_file.read(Path(name))[0]


def _stored(db: Path, name: str, task: Task | None) -> tuple[list[Document], Task]:
    try:
        with open_store(db) as store:
            dataset = OpenDataset(store, name)
            units = (task or dataset.task).information_units
            return dataset.documents, msgspec.structs.replace(dataset.task, information_units=units)
    except NoStoreError:
        raise UsageError(
            f"No file was given, and there is no store {db}.",
            "For example: deltaknn measure transcripts/",
        ) from None


def _read(
    db: Path, paths: Sequence[Path], task: Task | None, options: MeasureOptions, progress: Progress
) -> tuple[list[Document], Task]:
    """Reads files as the dataset's were read, if there is one."""
    known = StoredDataset()
    with suppress(NoStoreError), open_store(db) as store:
        stored = store.documents.tasks().get(options.dataset)
        if stored and (task := task or stored).gem == stored.gem:
            known = known_in(store, options.dataset)
    chosen, flags = task or load_task(), replace(options.reading, known=known)
    read = read_unstored(paths, chosen, flags, progress, options.threads).documents
    documents = [replace(d, label=chosen.label_spelt(d.diagnosis or "")) for d in read]
    if task is None and _is_another_picture([d.transcript.text for d in documents], chosen):
        log.info(
            "These texts do not look like Cookie Theft descriptions, so its items are not "
            "counted. If they are, add --task cookie-theft."
        )
        chosen = msgspec.structs.replace(chosen, information_units={})
    return documents, chosen


def _is_another_picture(texts: Sequence[str], task: Task) -> bool:
    if len(texts) < FEWEST_TO_DOUBT or not (units := task.units_in(commonest_language(texts))):
        return False
    return (
        median(sum(map(bool, mentions(text, units).values())) for text in texts) <= UNITS_BY_CHANCE
    )


def _warn_of_misfits(profiles: Iterable[Profile], norms: ControlNorms) -> None:
    foreign, unlike = [], []
    for profile in profiles:
        transcript = profile.sample.transcript
        if not profile.fits_the_norms:
            foreign.append(transcript.id)
        elif source_of(transcript) not in norms.sources:
            unlike.append(transcript.id)
    if foreign:
        log.warning(f"No percentiles for {some(foreign)}: the controls spoke another language.")
    if unlike:
        log.warning(
            f"The controls' texts were {' or '.join(norms.sources)}, and {some(unlike)} otherwise, "
            "which can itself change the counts of fillers and repairs."
        )
