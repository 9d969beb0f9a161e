"""What the methods draw on: a model, an embedder and a matrix, each backed by the store."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from deltaknn_cli.core.builds import Build, budget_fraction, planned_cells
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.matrix import DeltaMatrix
from deltaknn_cli.core.predictions import ModelQuery, Reply, Space
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.protocols import (
    Classifier,
    Need,
    QueriesModel,
    TokenStates,
    Vectors,
)
from deltaknn_cli.core.recipes import Recipe
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Context, Example, Transcript, labelled, transcripts_of
from deltaknn_cli.methods.folds import too_few_for_a_task
from deltaknn_cli.methods.neighbours import NeighbourIndex, representatives, spaces
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.resources.caching_model import (
    CachingModel,
    CallCounter,
    CallCounts,
    StoredReplies,
    naming_texts,
)
from deltaknn_cli.workflows.resources.stored_matrix import stored_matrix, warn_of_uncovered
from deltaknn_cli.workflows.resources.stored_vectors import MeanStatesEmbedder, StoredVectors

STATES_PER_COMMIT = 16
OTHER_LABELS = (
    "The matrix is for all the labels, and --groups leaves one out. For a matrix of its own, make "
    "a dataset with `deltaknn ingest --from-dataset`."
)
NO_STATES = "A server does not give the model's states."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScreenerOverrides:
    """What a screener brings with it, in place of what the store holds now."""

    matrices: Mapping[str, DeltaMatrix]
    """By task."""
    spaces: tuple[Space, ...]


@dataclass(frozen=True)
class StoredResources:
    """The model, the embedder and the matrix of one command, each loaded on first use."""

    dataset: OpenDataset
    settings: BuildSettings
    build: Build | None = None
    largest_fit: float = math.inf
    """In bytes. A larger one is used and not stored."""
    frozen: ScreenerOverrides | None = None
    counter: CallCounter | None = None
    """In a dry run, what is asked in the model's place."""
    battery: "StoredResources | None" = None
    """Where these are for one task: those of the whole battery, whose models they share."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.model.close()

    @property
    def task(self) -> Task:
        return self.dataset.task

    @cached_property
    def parts(self) -> dict[str, "StoredResources"]:
        """The resources of each of `task.parts`."""
        views = {name: self.dataset.of_task(name) for name in self.task.battery}
        parts = {
            n: replace(self, dataset=view, build=view.last_build, battery=self)
            for n, view in views.items()
        }
        return parts or {"": self}

    def of_task(self, name: str) -> "StoredResources":
        return self.parts[name]

    @cached_property
    def model(self) -> CachingModel:
        if self.battery:
            return self.battery.model
        replies = None if self.frozen else StoredReplies(self.dataset.store.replies)
        return CachingModel(self.dataset, self.settings, replies)

    def dry_run(self) -> Self:
        return replace(self, largest_fit=0, counter=CallCounter(self.model))

    @cached_property
    def embedder(self) -> StoredVectors:
        if self.battery:
            return self.battery.embedder
        dataset = self.dataset
        return StoredVectors(dataset, lambda: model_sources.embedder_source(dataset, self.settings))

    @cached_property
    def mean_states(self) -> StoredVectors:
        return StoredVectors(self.dataset, self._states_reader.source, STATES_PER_COMMIT)

    @cached_property
    def _states_reader(self) -> MeanStatesEmbedder:
        return MeanStatesEmbedder(self.model, self.task, self.dataset.progress)

    @cached_property
    def absent(self) -> dict[Space, str]:
        """The spaces that cannot be had, and why. A model that the user named is never left out."""
        absent: dict[Space, str] = {"states": NO_STATES} if self.settings.servers else {}
        optional: dict[Space, StoredVectors] = {}
        if self.settings.neighbours == "auto":
            optional["embedder"] = self.embedder
        if not (self.settings.model or self.settings.servers):
            optional["states"] = self.mean_states
        for space, vectors in optional.items():
            try:
                _ = vectors.source
            except DeltaKnnError as error:
                absent[space] = str(error)
        return absent

    def offers(self, space: Space) -> bool:
        return space in self.frozen.spaces if self.frozen else space not in self.absent

    def missing(self, need: Need) -> str | None:
        served = bool(self.settings.servers)
        match need:
            case "matrix" if not (self.build or self.dataset.last_build):
                return f"No matrix has been built: run `{self.dataset.build_command}`."
            case "matrix" if self.dataset.has_fewer_labels:
                return OTHER_LABELS
            case "states" | "llm" if need == "states" or not served:
                return self.absent.get("states")
            case "surprisal" if served:
                return "Ask for it with --methods if the server gives prompt logprobs."
            case "embedder" | "neighbours" if need == "embedder" or "embedder" in spaces(self):
                try:
                    _ = self.embedder.source
                except DeltaKnnError as error:
                    return str(error)
        return None

    @cached_property
    def recipe(self) -> Recipe:
        return self.recipe_for(self.settings)

    @property
    def call_counts(self) -> CallCounts:
        return (self.counter or self.model).call_counts

    def recipe_for(self, settings: BuildSettings) -> Recipe:
        model, prompt = self.model.source.identity, Prompt.of(self.task, settings)
        variants = settings.variants and settings.scoring == "logit"
        return Recipe(model, prompt, settings.scoring, variants=variants)

    def ask(self, queries: Sequence[ModelQuery]) -> list[Reply]:
        return (self.counter or self.model).ask(self.recipe, queries)

    def surprisal(self, queries: Sequence[ModelQuery]) -> list[float]:
        return (self.counter or self.model).surprisals(self.recipe, queries)

    def ask_ahead(
        self, classifier: Classifier, jobs: Sequence[tuple[Sequence[Example], list[Transcript]]]
    ) -> None:
        """Gathers what each fit will ask about its few targets, and computes it in full batches."""
        if len(jobs) < 2 or self.counter or not isinstance(classifier, QueriesModel):
            return
        if self.model.wants_full_batches(self.recipe):
            queries = []
            for training, targets in jobs:
                classifier.fit(training)
                queries += classifier.queries(targets)
            self.model.ask_ahead(self.recipe, queries)

    def embed(self, transcripts: Sequence[Transcript]) -> Vectors:
        return self.embedder.of(transcripts)

    def embed_ahead(self, transcripts: Sequence[Transcript]) -> None:
        """Embeds before the language model loads, so that the two are never in memory together."""
        if "embedder" in spaces(self):
            self.embed(
                [
                    *transcripts_of(labelled(self.dataset.documents)),
                    *(text for visit in transcripts for text in visit.texts),
                ]
            )

    def states(self, transcripts: Sequence[Transcript]) -> Vectors:
        if self.settings.servers:
            raise DeltaKnnError(NO_STATES, "The probe needs a GGUF file: give one with --model.")
        with naming_texts([ModelQuery((), text) for text in transcripts]):
            return self.mean_states.of(transcripts)

    def token_states(self, transcript: Transcript) -> TokenStates:
        return self._states_reader.token_states(transcript.text)

    def matrix(self, examples: Sequence[Example]) -> DeltaMatrix:
        whole = self.whole_matrix
        clustered = self.settings.representatives and not self.frozen
        if clustered and not set(examples) >= set(self.dataset.examples):
            # The build's representatives were chosen with the held-out texts in view.
            return self._measured(self.representatives(examples))
        return whole.restricted_to(examples)

    def representatives(self, examples: Sequence[Example]) -> list[Example]:
        # The first space, and not the best, since labels must play no part.
        vectors = NeighbourIndex(self, examples, spaces(self)[0]).vectors.astype(np.float32)
        count = self.settings.representatives or len(examples)
        return [examples[i] for i in representatives(vectors, count)]

    def _measured(self, examples: Sequence[Example]) -> DeltaMatrix:
        cells, _ = planned_cells(examples, budget_fraction(self.settings, len(examples)))
        contexts: list[Context] = [()] * len(examples) + [(examples[i],) for i in cells.rows]
        targets, runs = [*range(len(examples)), *cells.columns], self.settings.distinct_runs
        replies = self.ask(
            [
                ModelQuery(context, examples[j].transcript, run)
                for run in range(runs)
                for context, j in zip(contexts, targets, strict=True)
            ]
        )
        means = np.reshape([r.probabilities for r in replies], (runs, len(targets), -1)).mean(0)
        right = means[range(len(targets)), self.task.indices(examples)[targets]]
        return DeltaMatrix.from_probabilities(examples, cells, *np.split(right, [len(examples)]))

    def fitted(
        self, description: object, examples: Sequence[Example], train: Callable[[], bytes]
    ) -> bytes:
        caches = self.dataset.store.caches
        key = digest(description, [example.key for example in examples])
        if (content := caches.fit(key)) is None:
            content = train()
            if len(content) <= self.largest_fit:
                caches.save_fit(key, {example.transcript.digest for example in examples}, content)
        return content

    def require_matrices(self) -> None:
        """An unfinished matrix should stop a command before any model loads."""
        for part in self.parts.values():
            if not (
                part.battery and too_few_for_a_task(labelled(part.dataset.documents), part.task)
            ):
                _ = part.whole_matrix

    @cached_property
    def whole_matrix(self) -> DeltaMatrix:
        if self.frozen and (kept := self.frozen.matrices.get(self.dataset.part or "")):
            return kept
        build = self.build or self.dataset.require_build()
        if self.dataset.has_fewer_labels:
            raise DeltaKnnError(OTHER_LABELS)
        stored = stored_matrix(
            self.dataset, replace(build, recipe=self.recipe.digest), self.dataset.examples
        )
        if stored.finished:
            if build.imported_from:
                warn_of_uncovered(self.dataset, stored.matrix)
                if build.settings.model not in (None, self.model.source.name):
                    log.warning("The matrix was imported for the model %s.", build.settings.model)
            return stored.matrix
        if build.recipe != self.recipe.digest:
            raise other_recipe(build, self.model.source.name)
        raise DeltaKnnError(
            f"The delta matrix of the dataset {build.dataset!r} is unfinished: "
            f"{stored.calls_stored:,} of {stored.calls_planned:,} replies are stored.",
            f"Run `{self.dataset.build_command} --resume` to finish it.",
        )


def other_recipe(build: Build, model: str) -> DeltaKnnError:
    """The error for a build whose model or wording is not the present one."""
    built_with = build.settings.model or ", ".join(build.settings.servers)
    if model == built_with:
        problem = f"The model {model}, or the task's wording, has changed since the last build."
        undo = "Put the old one back"
    else:
        problem = f"The last build used the model {built_with}, and {model} is another."
        undo = "Leave out --model and DELTAKNN_MODEL"
    return DeltaKnnError(
        problem, f"{undo}, or run `deltaknn build-matrix` without --resume to build for this one."
    )
