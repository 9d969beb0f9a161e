"""Looking into a store without changing it."""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.transcripts import TASK, Example, labelled
from deltaknn_cli.engines.model_files import pulled_models
from deltaknn_cli.methods.folds import FEWEST_TO_TEST, fewest_people
from deltaknn_cli.methods.selection.completion import completion_error
from deltaknn_cli.store.store import DEFAULT_DB, open_store
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions, resources_for
from deltaknn_cli.workflows.resources.stored_matrix import StoredMatrix, stored_matrix
from deltaknn_cli.workflows.screeners.repository import ScreenerStatus, is_of_last_build, statuses


@dataclass(frozen=True)
class BuildStatus:
    """How far a build has got, and how sound its replies are."""

    build: Build
    stored: StoredMatrix
    completion_error: tuple[float, float] | None
    """The RMSE of the completion on held-back cells, and that of their mean."""
    replies_repaired: int
    label_mass: float | None
    reworded: bool
    """The task's wording has changed since, so the matrix cannot be used."""


@dataclass(frozen=True)
class DatasetStatus:
    """A dataset's counts, builds and screeners."""

    name: str
    task: str
    language: str | None
    documents: int
    participants: int
    labels: dict[str, int]
    unlabelled: int
    builds: tuple[BuildStatus, ...]
    """Newest first: `classify` and `evaluate` use the first."""
    screeners: tuple[ScreenerStatus, ...]


class NextStep(NamedTuple):
    """The command to run next, and why."""

    reason: str
    command: str


@dataclass(frozen=True)
class StoreStatus:
    """What `status` shows."""

    path: Path
    datasets: list[DatasetStatus]
    next_step: NextStep


def store_status(path: Path, only: str | None) -> StoreStatus:
    with open_store(path) as store:
        opened = [
            OpenDataset(store, name) for name in ([only] if only else store.documents.tasks())
        ]
        summaries = list(map(_dataset_status, opened))
        if not opened:
            return StoreStatus(path, [], first_step(path))
        # The dataset that commands take unless told otherwise, or else the first that can train.
        main = max(
            zip(opened, summaries, strict=True),
            key=lambda pair: (pair[0].name == OpenDataset.name, all(pair[1].labels.values())),
        )
        return StoreStatus(path, summaries, _next_step(*main))


def first_step(path: Path) -> NextStep:
    db = "" if path == DEFAULT_DB else f" --db {shlex.quote(str(path))}"
    return NextStep("Read in your labelled transcripts", f"deltaknn ingest FOLDER{db}")


def _next_step(dataset: OpenDataset, status: DatasetStatus) -> NextStep:
    classify = NextStep("Screen a new transcript", f"{dataset.command('classify')} FILE")
    fitted = next((state for state in status.screeners if not state.entry.automatic), None)
    if fitted and fitted.screener and not fitted.corrected:
        return classify
    if not all(status.labels.values()):
        return NextStep("Add texts of every label", f"{dataset.command('ingest')} --labels FILE")
    if step := _step_to_build(dataset, status):
        return step
    return NextStep("Make your screener again", dataset.command("fit")) if fitted else classify


def _step_to_build(dataset: OpenDataset, status: DatasetStatus) -> NextStep | None:
    resume = f"{dataset.build_command} --resume"
    if not status.builds:
        models = [model.name for model in pulled_models() if model.kind == "llm"]
        if not (models or os.environ.get("DELTAKNN_MODEL")):
            return NextStep("Get a language model", "deltaknn models pull llama-3.1-8b")
        named = f" --model {shlex.quote(models[0])}" if len(models) > 1 else ""
        return NextStep("Make a screener", resume + named)
    last, tasks = status.builds[0], {b.build.task: b for b in reversed(status.builds)}
    latest = [tasks[name] for name in dataset.task.parts if name in tasks]
    if any(build.reworded for build in latest):
        return NextStep("Build for the new wording", dataset.build_command)
    if not (latest and all(build.stored.finished for build in latest)):
        return NextStep("Finish the build", resume)
    is_current = any(
        state.screener and not state.data_moved_on and is_of_last_build(dataset, state.screener)
        for state in status.screeners
    )
    if is_current or last.build.settings.preset == "paper":
        return None
    if fewest_people(dataset.examples) < FEWEST_TO_TEST:
        reason = f"Add people, until each label has the {FEWEST_TO_TEST} that a screener needs"
        return NextStep(reason, f"{dataset.command('ingest')} FOLDER")
    return NextStep("Make a screener of the data as they are now", resume)


def _dataset_status(dataset: OpenDataset) -> DatasetStatus:
    documents = dataset.documents
    counts = Counter(document.label for document in documents)
    return DatasetStatus(
        dataset.name,
        ", ".join(dataset.task.battery) or dataset.task.name,
        dataset.store.documents.conventions(dataset.name).language or None,
        len(documents),
        len({document.transcript.participant for document in documents}),
        {label: counts[label] for label in dataset.task.labels},
        counts[None],
        tuple(
            _build_status(dataset.of_task(build.task), build)
            for build in dataset.store.builds.of(dataset.name)
            if build.task in dataset.task.parts
        ),
        tuple(statuses(dataset)),
    )


def _build_status(dataset: OpenDataset, build: Build) -> BuildStatus:
    replies = dataset.store.replies
    stored = stored_matrix(dataset, build, labelled(dataset.documents))
    completes = stored.finished and not stored.matrix.is_full
    recipe = replies.recipe(build.recipe)
    return BuildStatus(
        build,
        stored,
        completion_error(stored.matrix) if completes else None,
        replies.repaired(build.recipe),
        replies.label_mass(build.recipe),
        reworded=recipe is not None and recipe.prompt != Prompt.of(dataset.task, build.settings),
    )


def prompt_text(
    dataset: OpenDataset,
    target_id: str,
    demonstration_ids: Sequence[str],
    build_options: BuildOptions,
) -> str:
    """Exactly what the model is given: the templated chat, and the start of its answer."""
    target = dataset.document(target_id).transcript
    context = []
    for document in map(dataset.document, demonstration_ids):
        if document.label is None:
            raise DeltaKnnError(
                f"{document.transcript.id} has no label, so it cannot be a demonstration.",
                "Choose another --demo, or ingest it again with --label.",
            )
        context.append(Example(document.transcript, document.label))
    part = dataset.of_task(str(target.metadata[TASK])) if dataset.task.battery else dataset
    with resources_for(part, build_options) as resources:
        [chat] = resources.recipe.prompt.chats(tuple(context), [target.text])
        return resources.model.engine.render(chat) + next(resources.recipe.reply()).lead
