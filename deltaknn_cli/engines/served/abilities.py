"""What a server is and what it can do, found by trying: servers ignore fields they do not know."""

import math
from collections.abc import Callable
from enum import Enum
from pathlib import Path

from msgspec import Struct

from deltaknn_cli.core.conversation import Sampling
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.engines.served.dialect import Dialect, ModelCard, Writing
from deltaknn_cli.engines.served.endpoint import BadReplyError, Endpoint
from deltaknn_cli.engines.served.llama_server import LlamaServer
from deltaknn_cli.engines.served.vllm import Vllm
from deltaknn_cli.engines.tokens import Tokens

DIALECTS: dict[str, type[Dialect]] = {"llamacpp": LlamaServer, "vllm": Vllm}
"""By the `owned_by` of the server's models."""


class Ability(Enum):
    LOGPROBS = "give the probabilities of labels, which `--scoring logit` needs"
    CONSTRAINTS = "constrain what the model writes, which guided reasoning and stated scores need"
    PROMPT_LOGPROBS = "give the probabilities of a prompt's tokens, which ConE needs"


class Models(Struct):
    data: list[ModelCard]


def dialect_of(endpoint: Endpoint, model: str | None) -> Dialect:
    cards = endpoint.ask("/v1/models", Models).data
    # llama-server names a model after its file, whose path DELTAKNN_MODEL may hold.
    chosen = [card for card in cards if model is None or card.id in (model, Path(model).name)]
    if not all(card.owned_by in DIALECTS for card in chosen):
        raise DeltaKnnError(
            f"The server at {endpoint.root} is neither vLLM nor llama-server.",
            "Serve the model with one of them: others may cut a long prompt without a word.",
        )
    if len(chosen) != 1:
        raise DeltaKnnError(
            f"The server at {endpoint.root} offers {some([c.id for c in cards]) or 'no model'}"
            + (f", not {model}." if model else "."),
            "Name one of its models with `--model`.",
        )
    return DIALECTS[chosen[0].owned_by](endpoint, chosen[0])


def abilities_of(dialect: Dialect) -> set[Ability]:
    prompt = dialect.tokenise("One, two, three,", starts_prompt=True)

    def passes(trial: Callable[[Dialect, Tokens], object]) -> bool:
        try:
            return bool(trial(dialect, prompt))
        except BadReplyError:
            return False

    trials: dict[Ability, Callable[[Dialect, Tokens], object]] = {
        Ability.LOGPROBS: _gives_raw_logprobs,
        Ability.CONSTRAINTS: _obeys_constraints,
        Ability.PROMPT_LOGPROBS: type(dialect).prompt_logprobs,
    }
    return {ability for ability, trial in trials.items() if passes(trial)}


def _gives_raw_logprobs(dialect: Dialect, prompt: Tokens) -> bool:
    """A token that is forced on the model must still be reported as the unlikely one it is."""
    unlikely = dialect.tokenise("q")[-1]
    logprobs = dialect.next_logprobs(prompt, unlikely)
    return (
        unlikely in logprobs
        and logprobs[unlikely] < max(logprobs.values()) <= 0
        and sum(map(math.exp, logprobs.values())) < 1.01
    )


def _obeys_constraints(dialect: Dialect, prompt: Tokens) -> bool:
    options = (" zq", " xj")
    return dialect.write(prompt, Writing(8, Sampling(), seed=0, options=options)) in options
