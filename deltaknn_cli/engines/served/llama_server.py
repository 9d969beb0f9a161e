"""llama.cpp's server."""

import json
from pathlib import PurePath
from urllib.parse import urlencode

from msgspec import Struct

from deltaknn_cli.engines.chat_format import TemplateMessages
from deltaknn_cli.engines.served.endpoint import HttpEndpoint, ServerDownError
from deltaknn_cli.engines.served.server_api import (
    NO_THINKING,
    TOP_LOGPROBS,
    GenerationRequest,
    ModelCard,
    PromptResponse,
    ServerApi,
    TokensResponse,
)
from deltaknn_cli.engines.tokens import Tokens

ONE_LINE = r'root ::= " "? [^ \t\r\n] [^\n]* "\n"*'
OVERWHELMING_BIAS = 1000
LONGER_LISTS = (1000, 1_000_000)


class SlotSettings(Struct):
    n_ctx: int


class ServerProperties(Struct):
    """The reply to `/props`."""

    default_generation_settings: SlotSettings
    build_info: str = "unknown"


class LoraAdapter(Struct):
    path: str
    scale: float


class TokenCandidate(Struct):
    id: int
    logprob: float
    top_logprobs: list["TokenCandidate"] = []


class Timings(Struct):
    prompt_n: int
    predicted_n: int


class LlamaCompletion(Struct):
    """The reply to `/completion`."""

    content: str
    model: str
    truncated: bool
    timings: Timings
    completion_probabilities: list[TokenCandidate] = []


class LlamaServerApi(ServerApi):
    """The requests that llama-server takes."""

    kind = "llama-server"
    context_flag = "--ctx-size"
    upgrade = "Upgrade llama.cpp, and start the server with its default sampling."

    def __init__(self, endpoint: HttpEndpoint, card: ModelCard) -> None:
        super().__init__(endpoint, card)
        # A server that routes among several models must be told which.
        which = urlencode({"model": card.id})
        properties = endpoint.ask(f"/props?{which}", ServerProperties)
        adapters = endpoint.ask(f"/lora-adapters?{which}", list[LoraAdapter])
        self.version = properties.build_info
        self.context_length = properties.default_generation_settings.n_ctx
        self.weights = (
            [(card.meta or {}).get(fact) for fact in ("n_vocab", "n_embd", "n_params", "size")],
            [(PurePath(adapter.path).name, adapter.scale) for adapter in adapters],
        )

    def apply_template(self, messages: TemplateMessages) -> str:
        return self._post(
            "/apply-template", PromptResponse, messages=messages, **NO_THINKING
        ).prompt

    def tokenise(self, text: str, starts_prompt: bool = False) -> Tokens:
        # The server drops the BOS token from its template's output, and adds it here.
        return self._post(
            "/tokenize", TokensResponse, content=text, add_special=starts_prompt
        ).tokens

    def write(self, prompt: Tokens, request: GenerationRequest) -> str:
        literals = " | ".join(json.dumps(option, ensure_ascii=False) for option in request.options)
        return self._complete(
            prompt,
            n_predict=request.max_tokens,
            temperature=request.sampling.temperature,
            top_k=request.sampling.top_k,
            seed=request.seed,
            grammar=f"root ::= {literals}" if literals else ONE_LINE if request.one_line else "",
            stop=["\n"] if request.one_line else [],
        ).content

    def next_logprobs(self, prompt: Tokens, wanted: int) -> dict[int, float]:
        logprobs = self._logprobs(prompt, wanted, TOP_LOGPROBS)
        # Nothing is reported when the sampled token is part of a character, as in Chinese labels.
        for listed in LONGER_LISTS:
            if wanted not in logprobs:
                logprobs = self._logprobs(prompt, self.tokenise("a")[-1], listed)
        return logprobs

    def _logprobs(self, prompt: Tokens, forced: int, listed: int) -> dict[int, float]:
        bias = [[forced, OVERWHELMING_BIAS]]
        completion = self._complete(
            prompt, n_predict=1, temperature=0, n_probs=listed, logit_bias=bias
        )
        return {
            candidate.id: candidate.logprob
            for sampled in completion.completion_probabilities[:1]
            for candidate in (sampled, *sampled.top_logprobs)
        }

    def _complete(self, prompt: Tokens, **fields: object) -> LlamaCompletion:
        completion = self._post(
            "/completion",
            LlamaCompletion,
            prompt=prompt,
            cache_prompt=True,
            # The server's own defaults would add samplers that the recipe does not name.
            samplers=["top_k", "temperature"],
            mirostat=0,
            dynatemp_range=0,
            **fields,
        )
        # It answers whatever model is asked for, even after a restart with another.
        if completion.model != self.model:
            raise ServerDownError(
                f"The server at {self.endpoint.root} no longer runs {self.model}.",
                "Start it with that model again.",
            )
        if completion.truncated:
            raise self.endpoint.bad_reply("ran out of context", f"Raise its {self.context_flag}.")
        self._count(completion.timings.prompt_n + completion.timings.predicted_n)
        return completion
