"""The embedder behind `--embedder URL#MODEL`: any server with OpenAI's `/v1/embeddings`."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from deltaknn_cli.core.errors import PromptTooLongError, UsageError
from deltaknn_cli.core.protocols import Vectors, unit_length
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.served.address import permitted_address
from deltaknn_cli.engines.served.endpoint import HttpEndpoint
from deltaknn_cli.engines.served.pool import ServerPool

SHORTEST_PART = 16
"""In characters. A server that finds this too long is at fault."""


class Embedding(Struct):
    embedding: list[float]


class EmbeddingUsage(Struct):
    prompt_tokens: int


class EmbeddingResponse(Struct):
    data: tuple[Embedding]
    usage: EmbeddingUsage


class ServedEmbedder:
    """Embeds texts on a server, in parts if the server would refuse or cut a long one."""

    def __init__(self, address: str, runtime: Runtime) -> None:
        url, _, self._model = address.partition("#")
        self._address = permitted_address(url, runtime.allow_remote)
        if not self._model:
            raise UsageError(
                "The embedder's URL names no model.",
                f"Write it as `--embedder '{self._address.root}/v1#MODEL'`.",
            )
        self._concurrency = runtime.concurrency
        self._tokens_read_whole = 0

    def embed(self, texts: Sequence[str]) -> Vectors:
        if not texts:
            return np.empty((0, 0), np.float32)
        with closing(HttpEndpoint(self._address)) as endpoint:
            pool = ServerPool([endpoint], self._concurrency)
            return unit_length(pool.run([partial(self._weighted_sum, text) for text in texts]))

    def _weighted_sum(self, text: str, endpoint: HttpEndpoint) -> NDArray[np.float64]:
        """The sum of the parts' vectors, by length. The text is halved until its parts fit."""
        try:
            return len(text) * self._unit_vector(text, endpoint)
        except PromptTooLongError:
            if len(text) <= SHORTEST_PART:
                raise
        first, second = _halves(text)
        return self._weighted_sum(first, endpoint) + self._weighted_sum(second, endpoint)

    def _unit_vector(self, text: str, endpoint: HttpEndpoint) -> NDArray[np.float64]:
        reply = self._ask(text, endpoint)
        if self._was_cut(text, reply.usage.prompt_tokens, endpoint):
            raise PromptTooLongError(
                f"The server at {endpoint.root} does not show that it reads a text to its end.",
                "Use a server that counts the tokens it reads, or a local embedder.",
            )
        vector: NDArray[np.float64] = np.array(reply.data[0].embedding)
        if not vector.any():
            raise endpoint.bad_reply("sent an empty embedding")
        return vector / float(np.linalg.norm(vector))

    def _was_cut(self, text: str, tokens_read: int, endpoint: HttpEndpoint) -> bool:
        """Whether the server cut the text in silence: it then reads no more of a longer one."""
        if 0 < tokens_read <= self._tokens_read_whole:
            return False
        try:
            if self._ask(f"{text} and so on", endpoint).usage.prompt_tokens <= tokens_read:
                return True
        except PromptTooLongError:
            # A server that refuses what is too long cuts nothing.
            pass
        self._tokens_read_whole = tokens_read
        return False

    def _ask(self, text: str, endpoint: HttpEndpoint) -> EmbeddingResponse:
        body = {"model": self._model, "input": text, "encoding_format": "float"}
        return endpoint.ask("/v1/embeddings", EmbeddingResponse, body)


def _halves(text: str) -> tuple[str, str]:
    """The text in two, parted between words where there is a space near the middle."""
    middle = len(text) // 2
    space = text.find(" ", middle, middle + middle // 2)
    cut = middle if space < 0 else space
    return text[:cut], text[cut:]
