"""The client that carries out a script's steps on one server."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.conversation import Chat, ChooseStep, Sampling, ScoreOptionsStep, WriteStep
from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.engines.option_scoring import OptionScorer, SplitPoint
from deltaknn_cli.engines.served.abilities import ServerAbility, abilities_of, api_of
from deltaknn_cli.engines.served.endpoint import HttpEndpoint
from deltaknn_cli.engines.served.server_api import GenerationRequest
from deltaknn_cli.engines.served.tokenising import PromptTokeniser
from deltaknn_cli.engines.tokens import Tokens, shared_length


class ServerClient:
    """Writes, chooses and scores options on one server, whose abilities it has probed.

    In every method, `answer` is the answer so far, with the step's lead.
    """

    def __init__(self, endpoint: HttpEndpoint, model: str | None) -> None:
        self.root = endpoint.root
        self.api = api = api_of(endpoint, model)
        self.tokeniser = PromptTokeniser(api)
        self._abilities = abilities_of(api)
        # The probe is no part of a build's cost.
        api.tokens_evaluated = 0
        details = digest(api.weights, *self.tokeniser.frames)
        self.identity = f"{api.kind} {api.model} {details[:16]}"

    def write(self, chat: Chat, answer: str, step: WriteStep, sampling: Sampling, seed: int) -> str:
        if step.one_line:
            self._require(ServerAbility.CONSTRAINTS)
        prompt = self.tokeniser.tokens(chat, answer)
        self._require_room(prompt, step.max_tokens)
        text = self.api.write(
            prompt, GenerationRequest(step.max_tokens, sampling, seed, step.one_line)
        )
        # The limit on tokens can fall inside a character.
        return text.rstrip("\N{REPLACEMENT CHARACTER}")

    def choose(
        self, chat: Chat, answer: str, step: ChooseStep, sampling: Sampling, seed: int
    ) -> str:
        self._require(ServerAbility.CONSTRAINTS)
        prompt = self.tokeniser.tokens(chat, answer)
        # At worst the model spells an option byte by byte, and then stops.
        most = max(len(option.encode()) for option in step.options) + 1
        self._require_room(prompt, most)
        text = self.api.write(prompt, GenerationRequest(most, sampling, seed, options=step.options))
        if text not in step.options:
            raise self.api.endpoint.bad_reply("wrote none of the answers it was held to")
        return text

    def score_options(self, chat: Chat, answer: str, step: ScoreOptionsStep) -> tuple[float, ...]:
        self._require(ServerAbility.LOGPROBS)
        spellings = [self.tokeniser.tokens(chat, answer + spelling) for spelling in step.spellings]
        prompt = spellings[0][: shared_length(spellings)]
        scorer = OptionScorer(step, [spelling[len(prompt) :] for spelling in spellings])
        for split in scorer.worth_reading():
            scorer.report(split, self._logprobs(prompt + split.path, split))
        return scorer.weights

    def _logprobs(self, prompt: Tokens, split: SplitPoint) -> NDArray[np.float64]:
        """The log-probability of each token that may follow the split.

        A variant counts only if it is among the likeliest tokens, as each other costs a request.
        """
        self._require_room(prompt, 1)
        logprobs: dict[int, float] = {}
        for token in split.required or [*split.continuations][:1]:
            if token not in logprobs:
                logprobs = self.api.next_logprobs(prompt, token) | logprobs
            if token not in logprobs:
                raise self.api.endpoint.bad_reply(
                    "gave no probability for one of the labels", "Use `--scoring stated`."
                )
        return np.array([logprobs.get(token, -np.inf) for token in split.continuations])

    def surprisal(self, chat: Chat) -> float:
        self._require(
            ServerAbility.PROMPT_LOGPROBS, "Use vLLM or a local model, or leave out `cone`."
        )
        prompt = self.tokeniser.tokens_through_target(chat)
        self._require_room(prompt, 1)
        before = self.tokeniser.tokens_through_target(replace(chat, target=""))
        start = max(shared_length([prompt, before]), 1)
        return -sum(self.api.prompt_logprobs(prompt)[start - 1 :])

    def _require(self, ability: ServerAbility, fix: str = "") -> None:
        if ability not in self._abilities:
            raise DeltaKnnError(
                f"The server at {self.root} does not {ability.value}.", fix or self.api.upgrade
            )

    def _require_room(self, prompt: Tokens, answer_tokens: int) -> None:
        needed = len(prompt) + answer_tokens + 1
        if needed > self.api.context_length:
            raise PromptTooLongError(
                f"A prompt and its answer need {needed} tokens, and the server at {self.root} "
                f"allows {self.api.context_length}.",
                f"Start it with a larger {self.api.context_flag}, or use fewer `--shots`.",
            )
