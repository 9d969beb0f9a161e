"""The real `Workbench`: a model, an embedder and a matrix, all backed by the store."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.matrix import DeltaMatrix
from deltaknn_cli.core.predictions import Question, Reply
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.protocols import Embedder, Vectors
from deltaknn_cli.core.recipes import Recipe
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.workflows import sources
from deltaknn_cli.workflows.stored_matrix import stored_matrix, warn_of_uncovered
from deltaknn_cli.workflows.stored_model import RehearsedModel, StoredModel
from deltaknn_cli.workflows.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass
class Bench:
    """Nothing loads until a method asks for it, so a method with no LLM needs none installed."""

    workspace: Workspace
    settings: BuildSettings
    build: Build | None = None
    dry_run: bool = False
    largest_fit: float = math.inf
    """In bytes. A larger one is used and not stored."""

    def __post_init__(self) -> None:
        self.used_model: StoredModel | None = None
        self._loaded_embedder: Embedder | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the model. It loads again if it is asked for."""
        if self.used_model:
            self.used_model.close()
        self.used_model = None

    @property
    def task(self) -> Task:
        return self.workspace.task

    @property
    def model(self) -> StoredModel:
        if self.used_model is None:
            source = sources.model_source(self.workspace, self.settings)
            self.used_model = (RehearsedModel if self.dry_run else StoredModel)(
                self.workspace, source
            )
        return self.used_model

    @cached_property
    def embedder(self) -> sources.Source[Embedder]:
        return sources.embedder_source(self.workspace, self.settings)

    @cached_property
    def recipe(self) -> Recipe:
        return self.recipe_for(self.settings)

    def recipe_for(self, settings: BuildSettings) -> Recipe:
        return Recipe(self.model.source.identity, Prompt.of(self.task, settings), settings.scoring)

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        return self.model.ask(self.recipe, questions)

    def surprisal(self, questions: Sequence[Question]) -> list[float]:
        replies = self.model.ask(replace(self.recipe, scoring="surprisal"), questions)
        return [reply.score for reply in replies]

    def embed(self, transcripts: Sequence[Transcript]) -> Vectors:
        vectors = self._vectors
        if new := {each.digest: each.text for each in transcripts if each.digest not in vectors}:
            self._loaded_embedder = self._loaded_embedder or self.embedder.load()
            computed = dict(zip(new, self._loaded_embedder.embed(list(new.values())), strict=True))
            self.workspace.store.caches.save_embeddings(self.embedder.identity, computed)
            vectors |= computed
        return np.array([vectors[transcript.digest] for transcript in transcripts])

    def embed_ahead(self, transcripts: Sequence[Transcript]) -> None:
        """Embeds all that will be needed, then frees the embedder's memory for the LLM."""
        self.embed([*transcripts_of(self.workspace.examples), *transcripts])
        self._loaded_embedder = None

    def matrix(self, examples: Sequence[Example]) -> DeltaMatrix:
        return self.whole_matrix.restricted_to(examples)

    def fitted(
        self, description: object, examples: Sequence[Example], train: Callable[[], bytes]
    ) -> bytes:
        caches = self.workspace.store.caches
        key = digest(description, [example.key for example in examples])
        if (content := caches.fit(key)) is None:
            content = train()
            if len(content) <= self.largest_fit and not self.dry_run:
                caches.save_fit(key, [each.transcript.digest for each in examples], content)
        return content

    @cached_property
    def whole_matrix(self) -> DeltaMatrix:
        build = self.build or self.workspace.require_build()
        stored = stored_matrix(
            self.workspace, replace(build, recipe=self.recipe.digest), self.workspace.examples
        )
        if stored.finished:
            if build.imported_from:
                warn_of_uncovered(self.workspace, stored.matrix)
                if build.settings.model not in (None, self.model.source.name):
                    log.warning("The matrix was imported for the model %s.", build.settings.model)
            return stored.matrix
        if build.recipe != self.recipe.digest:
            raise other_recipe(build, self.model.source.name)
        raise DeltaKnnError(
            f"The delta matrix of the dataset {build.dataset!r} is unfinished: "
            f"{stored.calls_stored:,} of {stored.calls_planned:,} replies are stored.",
            f"Run `{self.workspace.build_command} --resume` to finish it.",
        )

    @cached_property
    def _vectors(self) -> dict[str, Vectors]:
        return self.workspace.store.caches.embeddings(self.embedder.identity)


def other_recipe(build: Build, model: str) -> DeltaKnnError:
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
