"""The probability of each label's phrase, for the local engine and the served one alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.conversation import ScoreOptionsStep
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.engines.tokens import Tokens, shared_length

NEGLIGIBLE = np.log(1e-3)
"""Variants that are this much less likely than the likeliest spelling are not worth a token."""


@dataclass(frozen=True)
class SplitPoint:
    """A place where the options' spellings go on with different tokens."""

    path: Tokens
    """The tokens that lead here from the first split."""
    continuations: Mapping[int, list[int]]
    """The spellings that go on with each token."""
    required: Tokens
    """The next tokens of the options as they are written. The others occur only in variants."""

    @property
    def spellings(self) -> list[int]:
        return list(chain(*self.continuations.values()))


class OptionScorer:
    """Works out the probability of each option of a `ScoreOptionsStep`.

    An engine takes each split that is worth reading, and reports what the model gave there.

    Options that begin alike share their first token's probability, and lose none of it by the words
    that they have in common, which would favour the option that parts first.
    """

    def __init__(self, step: ScoreOptionsStep, spellings: Sequence[Tokens]) -> None:
        """`spellings` are the tokens of `step.spellings`, from where they no longer all agree."""
        self._options, self._spellings = step.options, spellings
        self._owners = [*range(len(step.options)), *(owner for _, owner in step.variants)]
        usable = [n for n in range(len(spellings)) if n < len(step.options) or self._is_distinct(n)]
        self._logprobs = np.full(len(spellings), -np.inf)
        self._logprobs[usable] = 0
        self.splits = list(self._splits_among(usable))

    def worth_reading(self) -> Iterator[SplitPoint]:
        for split in self.splits:
            reached = self._logprobs[split.spellings[0]]
            if split.required or reached > self._logprobs.max() + NEGLIGIBLE:
                yield split
            else:
                self._logprobs[split.spellings] = -np.inf

    def report(self, split: SplitPoint, logprobs: NDArray[np.float64]) -> None:
        """Takes the log-probability of each of the split's continuations."""
        if split.path and split.required:
            logprobs = logprobs - np.logaddexp.reduce(logprobs)
        for spellings, logprob in zip(split.continuations.values(), logprobs, strict=True):
            # Spellings of one option that never part count once.
            ends_here = len({self._owners[n] for n in spellings}) == 1
            self._logprobs[spellings] += logprob
            self._logprobs[spellings[1:] if ends_here else []] = -np.inf

    @property
    def weights(self) -> tuple[float, ...]:
        return tuple(np.bincount(self._owners, np.exp(self._logprobs)).tolist())

    def _is_distinct(self, variant: int) -> bool:
        """Whether a variant can be told from every other option's spellings."""
        tokens = self._spellings[variant]
        return all(
            shared_length([tokens, other]) < min(len(tokens), len(other))
            for other, owner in zip(self._spellings, self._owners, strict=True)
            if owner != self._owners[variant]
        )

    def _splits_among(self, group: list[int]) -> Iterator[SplitPoint]:
        shared = shared_length([self._spellings[n] for n in group])
        if any(len(self._spellings[n]) == shared for n in group):
            options = dict.fromkeys(self._options[self._owners[n]].strip() for n in group)
            raise DeltaKnnError(
                f"One label phrase is the start of another: {' and '.join(options)}.",
                "Reword a `phrase` in the task file, or use --scoring stated.",
            )
        continuations = defaultdict(list)
        for n in group:
            continuations[self._spellings[n][shared]].append(n)
        required = [
            token for token, spellings in continuations.items() if spellings[0] < len(self._options)
        ]
        yield SplitPoint(self._spellings[group[0]][:shared], continuations, required)
        for spellings in continuations.values():
            if len({self._owners[n] for n in spellings}) > 1:
                yield from self._splits_among(spellings)
