"""vLLM's server."""

from typing import Literal

from msgspec import Struct

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.engines.chat_format import TemplateMessages
from deltaknn_cli.engines.served.endpoint import HttpEndpoint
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

ONE_LINE = r" ?[^ \t\r\n][^\n]*\n*"
# Fields that a request leaves out are filled from the model's generation_config.json.
PLAIN_SAMPLING = {
    "top_p": 1,
    "min_p": 0,
    "repetition_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}


class VersionResponse(Struct):
    version: str


class Logprobs(Struct):
    top_logprobs: list[dict[str, float]]


class TokenLogprob(Struct):
    logprob: float


class CompletionChoice(Struct):
    text: str
    finish_reason: Literal["stop", "length"]
    """An aborted request also has status 200, and part of a text."""
    logprobs: Logprobs | None = None
    prompt_logprobs: list[dict[int, TokenLogprob] | None] | None = None


class PromptDetails(Struct):
    cached_tokens: int | None = None


class CompletionUsage(Struct):
    total_tokens: int
    prompt_tokens_details: PromptDetails | None = None


class VllmCompletion(Struct):
    """The reply to `/v1/completions`."""

    choices: tuple[CompletionChoice]
    usage: CompletionUsage


class VllmApi(ServerApi):
    """The requests that vLLM takes."""

    kind = "vLLM"
    context_flag = "--max-model-len"
    upgrade = "Use vLLM 0.12 or later, with its default --max-logprobs and --logprobs-mode."

    def __init__(self, endpoint: HttpEndpoint, card: ModelCard) -> None:
        super().__init__(endpoint, card)
        if card.max_model_len is None:
            raise endpoint.bad_reply("does not tell the length of its context", self.upgrade)
        self.version = endpoint.ask("/version", VersionResponse).version
        self.context_length = card.max_model_len
        self.weights = card.root

    def apply_template(self, messages: TemplateMessages) -> str:
        tokens = self._post("/tokenize", TokensResponse, messages=messages, **NO_THINKING).tokens
        text = self._post("/detokenize", PromptResponse, tokens=tokens).prompt
        if not set(tokens) <= set(self.tokenise(text)):
            raise DeltaKnnError(
                f"The tokeniser at {self.endpoint.root} cannot read its own chat template as text.",
                "Start vLLM with `--tokenizer-mode hf`.",
            )
        return text

    def tokenise(self, text: str, starts_prompt: bool = False) -> Tokens:
        return self._post("/tokenize", TokensResponse, prompt=text, add_special_tokens=False).tokens

    def write(self, prompt: Tokens, request: GenerationRequest) -> str:
        line = {"regex": ONE_LINE} if request.one_line else None
        return self._complete(
            prompt,
            max_tokens=request.max_tokens,
            temperature=request.sampling.temperature,
            top_k=request.sampling.top_k,
            seed=request.seed,
            structured_outputs={"choice": request.options} if request.options else line,
            stop=["\n"] if request.one_line else [],
        ).text

    def next_logprobs(self, prompt: Tokens, wanted: int) -> dict[int, float]:
        logprobs = self._complete(
            prompt,
            max_tokens=1,
            temperature=0,
            logprobs=TOP_LOGPROBS,
            return_tokens_as_token_ids=True,
            allowed_token_ids=[wanted],
        ).logprobs
        listed = logprobs.top_logprobs[0] if logprobs and logprobs.top_logprobs else {}
        return {
            int(token.removeprefix("token_id:")): logprob
            for token, logprob in listed.items()
            if token.startswith("token_id:")
        }

    def prompt_logprobs(self, prompt: Tokens) -> list[float]:
        places = self._complete(prompt, max_tokens=1, prompt_logprobs=1).prompt_logprobs or []
        logprobs = [
            place[token].logprob
            for token, place in zip(prompt[1:], places[1:], strict=False)
            if place and token in place
        ]
        if len(logprobs) != len(prompt) - 1:
            raise self.endpoint.bad_reply("left out prompt log-probabilities")
        return logprobs

    def _complete(self, prompt: Tokens, **fields: object) -> CompletionChoice:
        reply = self._post(
            "/v1/completions", VllmCompletion, prompt=prompt, **PLAIN_SAMPLING, **fields
        )
        details = reply.usage.prompt_tokens_details or PromptDetails()
        self._count(reply.usage.total_tokens - (details.cached_tokens or 0))
        return reply.choices[0]
