"""Texts as vectors, from an embedder or from the language model's states, each computed once."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.prompts import reading_chat
from deltaknn_cli.core.protocols import (
    Embedder,
    Progress,
    TokenStates,
    Vectors,
)
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.resources.caching_model import (
    CachingModel,
)


class StoredVectors:
    """A vector for each text, computed once."""

    def __init__(
        self,
        dataset: OpenDataset,
        locate: Callable[[], model_sources.ModelSource[Embedder]],
        per_commit: int = sys.maxsize,
    ) -> None:
        self._caches = dataset.store.caches
        self._locate = locate
        self._per_commit = per_commit

    @cached_property
    def source(self) -> model_sources.ModelSource[Embedder]:
        return self._locate()

    @cached_property
    def known(self) -> dict[str, Vectors]:
        return self._caches.embeddings(self.source.identity)

    def of(self, transcripts: Sequence[Transcript]) -> Vectors:
        """The texts' vectors.

        Ask for all at once: the embedder loads for each call, to leave the LLM its memory.
        """
        new = {text.digest: text.text for text in transcripts if text.digest not in self.known}
        while batch := list(islice(new, self._per_commit)):
            vectors = self.source.load().embed([new.pop(key) for key in batch])
            computed = dict(zip(batch, vectors, strict=True))
            self._caches.save_embeddings(self.source.identity, computed)
            self.known.update(computed)
        return np.array([self.known[transcript.digest] for transcript in transcripts])


@dataclass(frozen=True)
class MeanStatesEmbedder:
    """The language model as an embedder."""

    model: CachingModel
    task: Task
    progress: Progress
    _latest: dict[str, TokenStates] = field(default_factory=dict)
    """A verdict wants a text's mean and then its tokens' states, and one reading gives both."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        self._read(texts)
        means = [self._latest[text].vectors.mean(axis=0, dtype=np.float64) for text in texts]
        self.progress.advance(calls=len(texts))
        return np.array(means, np.float32)

    def token_states(self, text: str) -> TokenStates:
        if text not in self._latest:
            self._read([text])
        return self._latest[text]

    def _read(self, texts: Sequence[str]) -> None:
        self._latest.clear()
        by_text = self.model.engine.states([reading_chat(self.task, text) for text in texts])
        self._latest.update(zip(texts, by_text, strict=True))

    def source(self) -> model_sources.ModelSource[Embedder]:
        model, chat = self.model.source, reading_chat(self.task, "")
        identity = f"{model.identity}:states:{digest(chat.messages)}"
        return model_sources.ModelSource(model.name, identity, lambda: self)
