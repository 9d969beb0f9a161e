"""What a server is and what it can do, found by trying: servers ignore fields they do not know."""

import math
from collections.abc import Callable
from enum import Enum
from pathlib import Path

from msgspec import Struct

from deltaknn_cli.core.conversation import Sampling
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.engines.served.endpoint import BadReplyError, HttpEndpoint
from deltaknn_cli.engines.served.llama_server import LlamaServerApi
from deltaknn_cli.engines.served.server_api import GenerationRequest, ModelCard, ServerApi
from deltaknn_cli.engines.served.vllm import VllmApi
from deltaknn_cli.engines.tokens import Tokens

SERVER_APIS: dict[str, type[ServerApi]] = {"llamacpp": LlamaServerApi, "vllm": VllmApi}
"""By the `owned_by` of the server's models."""


class ServerAbility(Enum):
    """Something that a server may or may not do. The value words it for an error message."""

    LOGPROBS = "give the probabilities of labels, which `--scoring logit` needs"
    CONSTRAINTS = "constrain what the model writes, which guided reasoning and stated scores need"
    PROMPT_LOGPROBS = "give the probabilities of a prompt's tokens, which ConE needs"


class ModelList(Struct):
    """The reply to `/v1/models`."""

    data: list[ModelCard]


def api_of(endpoint: HttpEndpoint, model: str | None) -> ServerApi:
    """The API of the server at this endpoint, for the one model that is meant."""
    cards = endpoint.ask("/v1/models", ModelList).data
    # llama-server names a model after its file, whose path DELTAKNN_MODEL may hold.
    chosen = [card for card in cards if model is None or card.id in (model, Path(model).name)]
    if not all(card.owned_by in SERVER_APIS for card in chosen):
        raise DeltaKnnError(
            f"The server at {endpoint.root} is neither vLLM nor llama-server.",
            "Others may cut a long prompt without a word. With Ollama or LM Studio, leave out "
            "--server and give the model's GGUF file with --model.",
        )
    if len(chosen) != 1:
        raise DeltaKnnError(
            f"The server at {endpoint.root} offers {some([c.id for c in cards]) or 'no model'}"
            + (f", not {model}." if model else "."),
            "Name one of its models with `--model`.",
        )
    return SERVER_APIS[chosen[0].owned_by](endpoint, chosen[0])


def abilities_of(api: ServerApi) -> set[ServerAbility]:
    """What the server does when it is tried."""
    prompt = api.tokenise("One, two, three,", starts_prompt=True)

    def passes(trial: Callable[[ServerApi, Tokens], object]) -> bool:
        try:
            return bool(trial(api, prompt))
        except BadReplyError:
            return False

    trials: dict[ServerAbility, Callable[[ServerApi, Tokens], object]] = {
        ServerAbility.LOGPROBS: _gives_raw_logprobs,
        ServerAbility.CONSTRAINTS: _obeys_constraints,
        ServerAbility.PROMPT_LOGPROBS: type(api).prompt_logprobs,
    }
    return {ability for ability, trial in trials.items() if passes(trial)}


def _gives_raw_logprobs(api: ServerApi, prompt: Tokens) -> bool:
    """Whether a token that is forced on the model is still reported as the unlikely one it is."""
    unlikely = api.tokenise("q")[-1]
    logprobs = api.next_logprobs(prompt, unlikely)
    return (
        unlikely in logprobs
        and logprobs[unlikely] < max(logprobs.values()) <= 0
        and sum(map(math.exp, logprobs.values())) < 1.01
    )


def _obeys_constraints(api: ServerApi, prompt: Tokens) -> bool:
    options = (" zq", " xj")
    return api.write(prompt, GenerationRequest(8, Sampling(), seed=0, options=options)) in options
