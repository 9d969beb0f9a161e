"""What the engine needs of a kind of server.

The OpenAI API has no way to tokenise, see the template or constrain a reply, so each kind of server
has its own.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from threading import Lock
from typing import Any, ClassVar, TypeVar

import msgspec

from deltaknn_cli.core.conversation import Sampling
from deltaknn_cli.engines.chat_format import TemplateMessages
from deltaknn_cli.engines.served.endpoint import HttpEndpoint
from deltaknn_cli.engines.tokens import Tokens

Response = TypeVar("Response")

TOP_LOGPROBS = 20
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


class ModelCard(msgspec.Struct):
    """An entry of `/v1/models`."""

    id: str
    owned_by: str = ""
    root: str | None = None
    max_model_len: int | None = None
    meta: dict[str, Any] | None = None


class TokensResponse(msgspec.Struct):
    tokens: Tokens


class PromptResponse(msgspec.Struct):
    prompt: str


@dataclass(frozen=True)
class GenerationRequest:
    """How to continue a prompt: freely, with one line, or with one of the options."""

    max_tokens: int
    sampling: Sampling
    seed: int
    one_line: bool = False
    options: tuple[str, ...] = ()


class ServerApi(ABC):
    """The requests by which one kind of server tokenises, writes and gives probabilities."""

    kind: ClassVar[str]
    context_flag: ClassVar[str]
    upgrade: ClassVar[str]
    """What to do about a server that fails a probe."""

    version: str
    context_length: int
    weights: object
    """All that the server tells of the model's weights."""

    def __init__(self, endpoint: HttpEndpoint, card: ModelCard) -> None:
        self.endpoint = endpoint
        self.model = card.id
        self.tokens_evaluated = 0
        self._counting = Lock()

    @abstractmethod
    def apply_template(self, messages: TemplateMessages) -> str: ...

    @abstractmethod
    def tokenise(self, text: str, starts_prompt: bool = False) -> Tokens:
        """The text's tokens. Control tokens in it are read as such."""

    @abstractmethod
    def write(self, prompt: Tokens, request: GenerationRequest) -> str: ...

    @abstractmethod
    def next_logprobs(self, prompt: Tokens, wanted: int) -> dict[int, float]:
        """The log-probabilities of the likeliest next tokens and, however unlikely, of `wanted`.

        Servers report the token they sampled as it stood before sampling, so `wanted` is forced.
        """

    def prompt_logprobs(self, prompt: Tokens) -> list[float]:
        """The log-probability of each token after the first."""
        raise self.endpoint.bad_reply("gives no prompt log-probabilities")

    def _post(self, path: str, response_type: type[Response], **fields: object) -> Response:
        return self.endpoint.ask(path, response_type, {"model": self.model, **fields})

    def _count(self, tokens: int) -> None:
        with self._counting:
            self.tokens_evaluated += tokens
