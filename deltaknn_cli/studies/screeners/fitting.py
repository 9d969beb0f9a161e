"""Fitting a screener: `stacked`, frozen with its record."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from pathlib import Path

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.matrix import Arrays
from deltaknn_cli.core.protocols import Restorable
from deltaknn_cli.core.settings import BuildSettings, MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.timing import timing_measures
from deltaknn_cli.core.transcript_sources import require_alike_sources
from deltaknn_cli.core.transcripts import (
    TASK,
    Example,
    Transcript,
    each_text,
    spelt_among,
    transcripts_of,
)
from deltaknn_cli.engines.parser import installed_parser
from deltaknn_cli.methods.catalogue import (
    FACT,
    STACKED,
    USUAL_MEMBERS,
    make_member,
    members_for,
    method_named,
    needs_of,
    require_able_to_predict,
    task_of_member,
)
from deltaknn_cli.methods.combining.stacked import StackedClassifier
from deltaknn_cli.methods.explaining.norms import norms_by_task
from deltaknn_cli.methods.folds import InnerCrossValidation, groups, inner_folds
from deltaknn_cli.methods.neighbours import spaces
from deltaknn_cli.methods.runnable import runnable
from deltaknn_cli.methods.selection.in_context import TooFewTextsError
from deltaknn_cli.studies.screeners.record import record_of
from deltaknn_cli.studies.screeners.sharing import shareable_settings
from deltaknn_cli.studies.splits import with_target
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions, resources_for
from deltaknn_cli.workflows.resources.caching_model import CallCounts
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.screeners import repository, screener_file
from deltaknn_cli.workflows.screeners.screener import (
    ModelRole,
    RequiredModel,
    Screener,
    matrix_name,
)

LONGEST_NAME = 60
AUTOMATIC = "auto"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FitOptions:
    """What screener to fit, and what to call it."""

    name: str | None = None
    methods: tuple[str, ...] = ()
    sensitivity: float | None = None
    shareable: bool = False
    target: str | None = None
    seed: int = 0
    replace: bool = False
    settings: MethodSettings = field(default_factory=MethodSettings)
    build_options: BuildOptions = field(default_factory=BuildOptions)
    automatic: bool = False
    """It is the dataset's own screener, which `build-matrix` makes again as the data change."""

    def __post_init__(self) -> None:
        name = self.name
        if name is not None and not (
            name.strip() and name.isprintable() and len(name) <= LONGEST_NAME
        ):
            raise UsageError(f"A screener's name is 1 to {LONGEST_NAME} visible characters.")
        if name and repository.is_file_name(name):
            raise UsageError(
                f"{name} would be taken for a file.",
                "Give a plain name. `deltaknn export screener` writes the file.",
            )
        if self.sensitivity is not None and (self.target or not 0 < self.sensitivity < 1):
            raise UsageError(
                "--sensitivity is a share between 0 and 1, and is for labels, not --target.",
                "To find nine in ten, give 0.9.",
            )
        if self.settings.calibrate or self.settings.abstain is not None:
            raise UsageError("A screener is always calibrated, and never abstains.")
        for member in self.methods:
            method = method_named(member)
            if member in (STACKED, "mean") or method.checkpoint or member.startswith(FACT):
                raise UsageError(
                    f"{member} cannot be a member of a screener.",
                    "Choose from the likes of delta-knn, probe, ngram, lr and timing.",
                )
            if self.shareable and not method.linear:
                raise UsageError(
                    f"{member} keeps the training transcripts, so it cannot be shared.",
                    "Leave it out of --methods, or leave out --shareable.",
                )
            require_able_to_predict(member, replace(self.settings, target=self.target))


@dataclass(frozen=True)
class FitCost:
    """The model calls that fitting a screener would take."""

    members: tuple[str, ...]
    texts: int
    calls_to_compute: int
    """The replies, and one for each text whose states the probe has yet to read."""
    calls_reused: int


def fit(dataset: OpenDataset, options: FitOptions) -> Screener:
    dataset.store.database.require_writable()
    with resources_for(dataset, options.build_options) as resources:
        return fit_with(resources, options)


def fit_with(resources: StoredResources, options: FitOptions) -> Screener:
    dataset = resources.dataset
    examples, method = _plan(resources, options)
    memory = None
    if options.shareable:
        method, memory = shareable_settings(resources, method, examples)
    name, models = options.name or _name_for(dataset, options), _models(resources, method)
    build = _build_to_keep(resources, models, options.shareable)
    # Staff's names are the one thing in a dataset's answers that could name anyone.
    answers = dataset.store.documents.conventions(dataset.name).answers
    reading = {k: v for k, v in answers.items() if not (options.shareable and k == "examiner")}
    recipe = replace(build, model=None, servers=(), embedder="").key()
    made_by = [model.identity for model in models.values()], resources.task, recipe, method.key()
    data = repository.data_digest(examples)
    fingerprint = digest(data, made_by, reading, _other_inputs(resources, method, examples))[:16]
    existing = _screener_called(dataset, name, fingerprint, options)
    if options.automatic and existing and existing.build == build:
        return existing
    if "embedder" in models:
        resources.embed_ahead([])
    calls = _replies_needed(resources, method, examples).computed
    dataset.progress.start("Testing the screener", 1, calls)
    (stack := StackedClassifier(resources, method)).fit(examples)
    screener = Screener(
        name=name,
        fingerprint=fingerprint,
        data_digest=data,
        task=resources.task,
        build=build,
        method=method,
        models=models,
        spaces=tuple(spaces(resources)),
        blend=stack.frozen.blend,
        threshold=stack.frozen.threshold,
        record=record_of(stack, resources, method, examples),
        norms=norms_by_task(examples, resources.task, method.fewest_people, installed_parser()),
        examples=_examples_to_keep(examples, method, resources.task),
        arrays=_arrays(resources, stack, method, examples),
        reading=reading,
        membership_auc=memory,
        cohort=dataset.subset_flags.as_typed,
    )
    # A fit can take hours, in which another may have taken the name.
    _screener_called(dataset, name, fingerprint, options)
    content, learnt = screener_file.encode(screener), transcripts_of(each_text(examples))
    dataset.store.screeners.save(
        name, dataset.name, fingerprint, content, learnt, options.automatic
    )
    return screener


def cost(dataset: OpenDataset, options: FitOptions) -> FitCost:
    with resources_for(dataset, options.build_options) as resources:
        examples, method = _plan(resources, options)
        unread = set()
        if "states" in needs_of(STACKED, method):
            texts = {example.transcript.digest for example in each_text(examples)}
            unread = texts - resources.mean_states.known.keys()
        usage = _replies_needed(resources, method, examples)
    return FitCost(method.members, len(examples), usage.computed + len(unread), usage.reused)


def _replies_needed(
    resources: StoredResources, method: MethodSettings, examples: Sequence[Example]
) -> CallCounts:
    with resources.dry_run() as dry_run:
        for name in method.members:
            if "llm" in needs_of(name, method):
                InnerCrossValidation(make_member(name, dry_run, method), method.seed).fit(examples)
        return dry_run.call_counts


def _plan(resources: StoredResources, options: FitOptions) -> tuple[list[Example], MethodSettings]:
    dataset = resources.dataset
    facts = {name for document in dataset.documents for name in document.transcript.metadata}
    target = options.target and spelt_among(facts, options.target)
    examples = with_target(dataset, target) if target else dataset.examples
    if target and (lacking := len(dataset.visits) - len(examples)):
        log.info("Left out for want of %s: %s.", target, lacking)
    if options.sensitivity:
        _warn_if_too_few_for(options.sensitivity, examples, dataset.task.positive)
    for warning in require_alike_sources(examples):
        log.warning(warning)
    # If people are too few, that is said now and not some folds in.
    trainings = [fold.training for fold in inner_folds(examples, options.seed)]
    for training in trainings:
        inner_folds(training)
    method = replace(
        options.settings.under(resources.settings),
        runs=resources.settings.runs,
        target=target,
        sensitivity=options.sensitivity,
        seed=options.seed,
    )
    members = members_for(options.methods, resources.task) or _usual_members(
        resources, method, trainings, options.shareable
    )
    method = replace(method, members=tuple(dict.fromkeys(members)))
    if "matrix" in needs_of(STACKED, method):
        resources.require_matrices()
    return examples, method


def _usual_members(
    resources: StoredResources,
    method: MethodSettings,
    trainings: Sequence[Sequence[Example]],
    shareable: bool,
) -> list[str]:
    """The default members that can run.

    A shareable screener has no flexible one: weights that outnumber the people can give them away
    in ways that no one test shows.
    """
    entries = {name: method_named(name) for name in USUAL_MEMBERS}
    safe = [name for name, entry in entries.items() if entry.linear and not entry.flexible]
    names = members_for(safe if shareable else USUAL_MEMBERS, resources.task)
    members, left_out = runnable(names, resources, method, trainings)
    for reason, names in left_out.items():
        log.info("Left out: %s. %s", ", ".join(names), reason)
    if not members:
        raise TooFewTextsError("No task of the battery has enough people.", "Ingest more.")
    return members


def _warn_if_too_few_for(sensitivity: float, examples: Sequence[Example], positive: str) -> None:
    """Warns if the sensitivity is out of reach: the lowest of n scores misses one in n + 1."""
    patients = sum(example.label == positive for example in examples)
    if (best := patients / (patients + 1)) < sensitivity:
        log.warning(
            f"With {patients} texts labelled {positive}, no threshold can be expected to find more "
            f"than {best:.0%} of new ones. The lowest is used."
        )


def _models(resources: StoredResources, method: MethodSettings) -> dict[ModelRole, RequiredModel]:
    needs: set[str] = set(needs_of(STACKED, method))
    needs.update(spaces(resources) if "neighbours" in needs else ())
    models: dict[ModelRole, RequiredModel] = {}
    if needs & {"llm", "states"}:
        model = resources.model.source
        name = model.name if resources.settings.servers else Path(model.name).name
        models["model"] = RequiredModel(name, model.identity)
    if "embedder" in needs:
        embedder = resources.embedder.source
        models["embedder"] = RequiredModel(embedder.name, embedder.identity)
    return models


def _build_to_keep(
    resources: StoredResources, models: dict[ModelRole, RequiredModel], shareable: bool
) -> BuildSettings:
    """The build's settings to keep in a screener. A shareable one names no folder or server."""
    settings = resources.settings
    if shareable:
        return BuildSettings(models["model"].name if models else None, layout=settings.layout)
    if "model" in models and not settings.servers:
        return replace(settings, model=resources.model.source.name)
    return settings


def _other_inputs(
    resources: StoredResources, method: MethodSettings, examples: Sequence[Example]
) -> object:
    """What a fit learns from besides the words and the labels."""
    needs = set(needs_of(STACKED, method))
    transcripts, build = transcripts_of(each_text(examples)), resources.dataset.last_build
    return (
        groups(examples).tolist(),
        "times" in needs and list(map(timing_measures, transcripts)),
        "demographics" in needs and [dict(transcript.metadata) for transcript in transcripts],
        "matrix" in needs and build and (build.imported_from, build.fraction),
    )


def _examples_to_keep(
    examples: Sequence[Example], method: MethodSettings, task: Task
) -> tuple[Example, ...]:
    if all(method_named(name).linear for name in method.members):
        return ()

    def bare(text: Transcript) -> Transcript:
        facts = {TASK: text.metadata[TASK]} if task.battery else {}
        return Transcript(text.id, text.text, text.participant, facts)

    return tuple(replace(e, transcript=bare(e.transcript)) for e in each_text(examples))


def _arrays(
    resources: StoredResources,
    stack: StackedClassifier,
    method: MethodSettings,
    examples: Sequence[Example],
) -> Arrays:
    by_owner = {
        name: member.weights()
        for name, member in stack.frozen.members.items()
        if isinstance(member, Restorable)
    }
    places = {example: n for n, example in enumerate(each_text(examples))}
    for task in {task_of_member(n) for n in method.members if "matrix" in needs_of(n, method)}:
        matrix = resources.of_task(task).matrix(each_text(examples, task or None))
        members = np.array([places[example] for example in matrix.examples])
        by_owner[matrix_name(task)] = {
            "members": members,
            "values": matrix.values,
            **matrix.cells._asdict(),
        }
    return {
        f"{owner}/{name}": array
        for owner, arrays in by_owner.items()
        for name, array in arrays.items()
    }


def _name_for(dataset: OpenDataset, options: FitOptions) -> str:
    screeners = dataset.store.screeners
    names: Iterable[str] = (f"screener-{number}" for number in count(1))
    if options.automatic:
        if entry := next((entry for entry in screeners.of(dataset.name) if entry.automatic), None):
            return entry.name
        names = chain([AUTOMATIC], (f"{AUTOMATIC}-{number}" for number in count(2)))
    taken = {entry.name for entry in screeners.all()}
    return next(name for name in names if name not in taken)


def _screener_called(
    dataset: OpenDataset, name: str, fingerprint: str, options: FitOptions
) -> Screener | None:
    """The very same screener, if the store has it. One that the user fitted is not replaced."""
    entry = dataset.store.screeners.named(name)
    if entry is None or entry.retired:
        return None
    existing = repository.load(dataset.store, entry)
    same = existing.fingerprint == fingerprint
    if not (entry.automatic or options.replace or (same and not options.automatic)):
        raise DeltaKnnError(
            f"There is already a screener called {name}, and this one would differ from it.",
            "Choose another name, or add --replace.",
        )
    return existing if same else None
