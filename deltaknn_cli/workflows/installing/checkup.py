"""The checks that `doctor` reports, and those that try a model on this machine.

No finding quotes a text or names a person.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING, Literal

import numpy as np

from deltaknn_cli.core.conversation import Chat
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.predictions import Reply
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.recipes import Recipe
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.engines.tokens import shared_length

# `doctor` must start where llama.cpp does not.
if TYPE_CHECKING:
    from deltaknn_cli.engines.llama.llama_engine import LlamaEngine

TEXTS, WORDS = 4, 25
LEAST_LABEL_SHARE = 0.01
MOST_DRIFT = 0.1
"""Rounding alone moves a small 4-bit model's probabilities by up to half of this."""
ENOUGH_SECONDS = 4
LONGEST_ROW = 128
REPORT = "Try --gpu-layers 0 or another model, and report this output as a bug."

State = Literal["ok", "to do", "problem"]


@dataclass(frozen=True)
class CheckResult:
    """One line of `doctor`'s report: what was checked, what was found, and any fix."""

    name: str
    state: State
    finding: str
    fix: str = ""


class AdviceError(DeltaKnnError):
    """Something that is worth doing, though nothing is broken."""


def checked(name: str, find: Callable[[], str], failure: State = "problem") -> CheckResult:
    """Runs a check, which gives its finding or raises an error."""
    try:
        return CheckResult(name, "ok", find())
    except DeltaKnnError as error:
        state = "to do" if isinstance(error, AdviceError) else failure
        return CheckResult(name, state, error.problem, error.fix)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"


@dataclass(frozen=True)
class CheckupWorkload:
    """The texts to try a model on, and the matrix to forecast."""

    description: str
    task: Task
    examples: Sequence[Example]
    calls: int
    rows: int


@dataclass(frozen=True)
class Throughput:
    """A model's speed, in replies and in tokens a second."""

    replies: float
    tokens: float


class ModelCheckup:
    """Tests a loaded model's template, labels, batching, speed, memory and states."""

    def __init__(
        self, engine: "LlamaEngine", settings: BuildSettings, workload: CheckupWorkload
    ) -> None:
        self._engine, self._workload = engine, workload
        self._recipe = Recipe("", Prompt.of(workload.task, settings), settings.scoring)
        self._quick = Recipe(
            "",
            Prompt.of(workload.task, replace(settings, reasoning="none", scoring="logit")),
            "logit",
        )
        self._by_length = sorted(
            workload.examples, key=lambda example: len(example.transcript.text)
        )

    def checks(self) -> Iterator[CheckResult]:
        yield checked("layers", self._layers)
        for name, find in {"template": self._template, "labels": self._labels}.items():
            yield (check := checked(name, find))
            if check.state == "problem":
                return
        yield checked("batching", self._batching)
        yield (speed := checked("speed", self._speed))
        if speed.state == "ok":
            yield checked("in use", self._memory)
            yield checked("matrix", self._forecast)
        yield checked("states", self._states, "to do")

    def _layers(self) -> str:
        weights = self._engine.weights
        places = ", ".join(f"{count} on {device}" for device, count in weights.layers_on.items())
        return f"{places} (architecture {weights.architecture}, CPU threads {weights.threads})"

    def _template(self) -> str:
        [chat] = self._quick.prompt.chats((), ["TEXT"])
        opening = self._engine.render(chat).rpartition("TEXT")[2] + self._quick.prompt.answer_cue
        # This raises if the template cannot show demonstrations.
        self._engine.render(self._chats[-1])
        return f"the answer begins after {opening!r}"

    def _labels(self) -> str:
        prompt, vocabulary = self._quick.prompt, self._engine.vocabulary
        spellings = [vocabulary.tokenise(prompt.answer(label)) for label in prompt.labels]
        share = fmean(reply.label_mass or 0 for reply in self._together)
        parting = shared_length(spellings)
        pieces = (
            vocabulary.piece(tokens[parting]).decode(errors="replace") for tokens in spellings
        )
        finding = f"{', '.join(map(repr, pieces))} hold {share:.1%} of the model's probability"
        if share < LEAST_LABEL_SHARE:
            raise AdviceError(
                finding, "It would rather write something else: try another model or wording."
            )
        return finding

    def _batching(self) -> str:
        alone = [self._ask(self._quick, [chat])[0] for chat in self._chats]
        drift = max(
            np.abs(np.subtract(one.probabilities, other.probabilities)).max()
            for one, other in zip(alone, self._together, strict=True)
        )
        finding = f"probabilities differ by at most {drift:.4f} between batched and single prompts"
        if drift > MOST_DRIFT:
            raise DeltaKnnError(finding, REPORT)
        if self._ask(self._quick, self._chats) != self._together:
            raise AdviceError(
                f"{finding}, and a repeat gives other last digits",
                "A resumed matrix will be as good, but not identical to an unbroken one.",
            )
        return f"{finding}; a repeat is identical"

    def _speed(self) -> str:
        return f"{self._pace.tokens:,.0f} tokens and {self._pace.replies:,.2f} replies a second"

    def _memory(self) -> str:
        weights, scheduler = self._engine.weights, self._engine.scheduler
        assert scheduler.cache
        footprint, room = scheduler.footprint, scheduler.cache.config.capacity
        return (
            f"{gigabytes(weights.size)} of weights and "
            f"{footprint.bytes_for(room) / 1e6:,.0f} MB of cache "
            f"({footprint.per_token / 1e3:,.0f} kB a token, "
            f"{footprint.per_sequence / 1e6:,.1f} MB a prompt); "
            f"{gigabytes(weights.free_memory())} left"
        )

    def _forecast(self) -> str:
        workload = self._workload
        if not workload.calls:
            return f"{workload.description}: every reply is stored"
        # Reading a row's demonstration costs about as much as a reply.
        seconds = (workload.calls + workload.rows) / self._pace.replies
        return f"{workload.description}: {workload.calls:,} calls to come, {roughly(seconds)}"

    def _states(self) -> str:
        chats = [replace(chat, examples=()) for chat in self._chats]
        means = [states.vectors.mean(axis=0) for states in self._engine.states(chats)]
        if len({mean.tobytes() for mean in means}) < len({chat.target for chat in chats}):
            raise DeltaKnnError("different texts have the same states", REPORT)
        return f"layer {self._engine.weights.layers // 2} gives {len(means[0]):,} numbers a token"

    @cached_property
    def _chats(self) -> list[Chat]:
        """A few short chats, each with different demonstrations."""
        short = [
            replace(example, transcript=replace(example.transcript, text=_opening(example)))
            for example in self._spread(TEXTS)
        ]
        return [
            self._quick.prompt.chats(tuple(short[:place]), [example.transcript.text])[0]
            for place, example in enumerate(short)
        ]

    @cached_property
    def _together(self) -> list[Reply]:
        return self._ask(self._quick, self._chats)

    @cached_property
    def _pace(self) -> Throughput:
        """The speed on ever longer parts of a row, until one takes long enough to time."""
        [shown], size = self._spread(1), 1
        while True:
            texts = [example.transcript.text for example in self._spread(size)]
            before, started = self._engine.tokens_evaluated, time.perf_counter()
            self._ask(self._recipe, self._recipe.prompt.chats((shown,), texts))
            seconds = time.perf_counter() - started
            # The first part reads the demonstration too.
            if size > 1 and (seconds > ENOUGH_SECONDS or size == LONGEST_ROW):
                return Throughput(
                    size / seconds, (self._engine.tokens_evaluated - before) / seconds
                )
            size = min(4 * size, LONGEST_ROW)

    def _spread(self, count: int) -> list[Example]:
        """So many texts, whose lengths are like those of all."""
        step = len(self._by_length) / count
        return [self._by_length[int((place + 0.5) * step)] for place in range(count)]

    def _ask(self, recipe: Recipe, chats: Sequence[Chat]) -> list[Reply]:
        return self._engine.converse([recipe.conversation(c, recipe.reply(), 0) for c in chats])


def _opening(example: Example) -> str:
    return " ".join(example.transcript.text.split()[:WORDS])


def roughly(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"about {seconds / length:,.0f} {unit}"
    return "under 2 minutes"
