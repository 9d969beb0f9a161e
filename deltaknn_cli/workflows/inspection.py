"""Looking into a store without changing it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.transcripts import Example, labelled
from deltaknn_cli.methods.language.features import features
from deltaknn_cli.methods.selection.completion import completion_error
from deltaknn_cli.workflows.choices import Choices, resources_for
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.screening.repository import ScreenerStatus, statuses
from deltaknn_cli.workflows.stored_matrix import StoredMatrix, stored_matrix


@dataclass(frozen=True)
class BuildStatus:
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
    name: str
    task: str
    documents: int
    participants: int
    labels: dict[str, int]
    unlabelled: int
    builds: tuple[BuildStatus, ...]
    """Newest first: `classify` and `evaluate` use the first."""
    screeners: tuple[ScreenerStatus, ...]


def status(dataset: OpenDataset) -> DatasetStatus:
    documents = dataset.documents
    counts = Counter(document.label for document in documents)
    return DatasetStatus(
        dataset.name,
        dataset.task.name,
        len(documents),
        len({document.transcript.participant for document in documents}),
        {label: counts[label] for label in dataset.task.labels},
        counts[None],
        tuple(_build_status(dataset, b) for b in dataset.store.builds.of(dataset.name)),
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
    dataset: OpenDataset, target_id: str, demonstration_ids: Sequence[str], choices: Choices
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
    with resources_for(dataset, choices) as resources:
        [chat] = resources.recipe.prompt.chats(tuple(context), [target.text])
        return resources.model.engine.render(chat) + next(resources.recipe.reply()).lead


def feature_table(dataset: OpenDataset) -> list[dict[str, str | float | None]]:
    return [
        {
            "id": document.transcript.id,
            "label": document.label,
            "participant": document.transcript.participant,
            **features(document.transcript.text, dataset.task),
        }
        for document in dataset.documents
    ]
