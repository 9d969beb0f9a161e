"""The interfaces between the layers: engines, resources, classifiers and progress."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deltaknn_cli.core.conversation import Chat, Conversation, Result
from deltaknn_cli.core.matrix import Arrays, DeltaMatrix, Floats
from deltaknn_cli.core.predictions import ModelQuery, Prediction, Reply, Space
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript

Vectors = NDArray[np.float32]
"""One row for each text. An embedder's have unit length."""


Need = Literal[
    "llm",
    "shots",
    "embedder",
    "neighbours",
    "states",
    "matrix",
    "demographics",
    "times",
    "surprisal",
]
"""What a method may need of the machine or of the texts."""


def unit_length(rows: ArrayLike) -> Vectors:
    vectors = np.array(rows, np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors


class TokenStates(NamedTuple):
    """What a layer of the model holds at each token of a text."""

    spans: list[tuple[int, int]]
    """Where each token lies in the text, as in a slice."""
    vectors: NDArray[np.float32]


class Engine(Protocol):
    """A loaded language model."""

    context_length: int

    @property
    def tokens_evaluated(self) -> int: ...

    @property
    def environment(self) -> Mapping[str, str]:
        """The `device` and library versions, recorded beside each reply."""

    def converse(self, conversations: Sequence[Conversation[Result]]) -> list[Result]:
        """Each script's result, in order. A failure raises; it is never a result."""

    def surprisal(self, chats: Sequence[Chat]) -> list[float]:
        """The negative log-likelihood of each chat's target, summed over its tokens."""

    def states(self, chats: Sequence[Chat]) -> Iterator[TokenStates]:
        """The middle layer's states over each chat's target, whatever other chats are given."""

    def render(self, chat: Chat) -> str:
        """The chat with the model's template applied, up to the start of the answer."""

    def count_tokens(self, chat: Chat) -> int: ...

    def close(self) -> None: ...


class Embedder(Protocol):
    """A model that turns each text into a vector."""

    def embed(self, texts: Sequence[str]) -> Vectors: ...


class Token(NamedTuple):
    """A word as a parser sees it."""

    text: str
    word_class: str
    """A Universal Dependencies tag, such as NOUN."""
    relation: str
    """To its head, in the labels of spaCy's English models."""
    depth: int
    """The number of heads between it and the root."""


class Parser(Protocol):
    """A tagger and dependency parser of one language."""

    language: str

    def parse(self, utterances: Iterable[str]) -> Iterator[tuple[Token, ...]]:
        """Each utterance's tokens, without its punctuation."""


class Resources(Protocol):
    """What a method may draw on. Each resource loads on first use, and answers are kept."""

    @property
    def task(self) -> Task: ...

    @property
    def settings(self) -> BuildSettings: ...

    def of_task(self, name: str) -> "Resources":
        """The same models, with the prompt and the matrix of one task of a battery."""

    def offers(self, space: Space) -> bool:
        """Whether neighbours can be sought in this space. An optional model may be absent."""

    def missing(self, need: Need) -> str | None:
        """Why a model, a matrix or the like cannot be had, if it cannot."""

    def ask(self, queries: Sequence[ModelQuery]) -> list[Reply]:
        """The model's replies. Ask many at once: those that share a context share its cost."""

    def surprisal(self, queries: Sequence[ModelQuery]) -> list[float]: ...

    def embed(self, transcripts: Sequence[Transcript]) -> Vectors: ...

    def states(self, transcripts: Sequence[Transcript]) -> Vectors:
        """The mean of each text's `token_states`, at its own length."""

    def token_states(self, transcript: Transcript) -> TokenStates:
        """The model's middle layer, as it reads the text after the task's question."""

    def matrix(self, examples: Sequence[Example]) -> DeltaMatrix:
        """The measured cells among these examples alone, in content order.

        A build on representatives leaves the other examples out, so read `.examples`.
        """

    def fitted(
        self, description: object, examples: Sequence[Example], train: Callable[[], bytes]
    ) -> bytes:
        """What `train` returns, kept under the description and the examples' texts and labels."""


class Classifier(Protocol):
    """A method that learns from labelled texts and predicts for new ones.

    `fit` is given examples in content order, none of them related to a later target.
    """

    def fit(self, examples: Sequence[Example]) -> None: ...

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]: ...


@runtime_checkable
class QueriesModel(Classifier, Protocol):
    """A classifier that can list its queries to the language model in advance."""

    def queries(self, transcripts: Sequence[Transcript]) -> list[ModelQuery]:
        """What `predict` would ask the model, so that several fits can share its batches."""


@runtime_checkable
class Restorable(Classifier, Protocol):
    """A classifier whose fit is a few arrays, which can be kept and sent without a pickle."""

    def weights(self) -> Arrays: ...

    def restore(self, weights: Arrays) -> None: ...


@runtime_checkable
class AttributesToWords(Protocol):
    """A classifier that can say how much each word added to its score."""

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        """A row for each word of `text.split()`: what it added to the number, or to each label's
        log-odds against the last. None if no part of the method is a sum over words.
        """


def word_contributions_of(classifier: object, transcript: Transcript) -> Floats | None:
    return (
        classifier.word_contributions(transcript)
        if isinstance(classifier, AttributesToWords)
        else None
    )


class Progress(Protocol):
    """Where a long job reports how far it has got."""

    def start(self, description: str, steps: int, calls: int | None = None) -> None:
        """Begin a job of so many steps and, where that is known, so many model calls."""

    def advance(self, steps: int = 0, calls: int = 0) -> None: ...


class NoProgress:
    """Progress that nobody watches."""

    def start(self, description: str, steps: int, calls: int | None = None) -> None:
        pass

    def advance(self, steps: int = 0, calls: int = 0) -> None:
        pass
