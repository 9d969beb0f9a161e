"""The delta matrix: equations 1 and 2 of the paper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.transcripts import Example

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def comparable(examples: Sequence[Example]) -> Mask:
    """The cells that have a value: those between two texts of two participants."""
    _, texts = np.unique([each.transcript.digest for each in examples], return_inverse=True)
    _, people = np.unique([each.transcript.participant for each in examples], return_inverse=True)
    return np.not_equal.outer(texts, texts) & np.not_equal.outer(people, people)


@dataclass(frozen=True)
class DeltaMatrix:
    """`delta[i, j]` is how much demonstration i raises the probability of target j's true label.

    NaN marks a cell with no value.
    """

    examples: tuple[Example, ...]
    delta: Floats

    @classmethod
    def from_probabilities(
        cls, examples: Sequence[Example], positive: str, zero_shot: Floats, one_shot: Floats
    ) -> Self:
        """From the positive label's probabilities, by target and by (demonstration, target)."""
        is_positive = np.array([example.label == positive for example in examples])
        p0 = np.where(is_positive, zero_shot, 1 - zero_shot)
        p1 = np.where(is_positive, one_shot, 1 - one_shot)
        return cls(tuple(examples), np.where(comparable(examples), p1 - p0, np.nan))

    @property
    def unmeasured(self) -> Mask:
        """The cells that could have a value and do not."""
        return comparable(self.examples) & np.isnan(self.delta)

    def restricted_to(self, examples: Sequence[Example]) -> "DeltaMatrix":
        """Only these examples, on both axes."""
        wanted = set(examples)
        return self.take([i for i, example in enumerate(self.examples) if example in wanted])

    def sorted_by(self, key: Callable[[Example], str]) -> "DeltaMatrix":
        return self.take(sorted(range(len(self.examples)), key=lambda i: key(self.examples[i])))

    def take(self, indices: Sequence[int]) -> "DeltaMatrix":
        examples = tuple(self.examples[i] for i in indices)
        return DeltaMatrix(examples, self.delta[np.ix_(indices, indices)])
