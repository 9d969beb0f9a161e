"""The delta matrix: equations 1 and 2 of the paper."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.transcripts import Example

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


class Cells(NamedTuple):
    """Places in a matrix, row by row."""

    rows: Indices
    columns: Indices

    def where(self, kept: Mask | Indices) -> "Cells":
        return Cells(self.rows[kept], self.columns[kept])


class RelatedTexts:
    """Tells which pairs of examples share a text or a participant. Their cells have no value."""

    def __init__(self, examples: Sequence[Example]) -> None:
        _, self._texts = np.unique(
            [example.transcript.digest for example in examples], return_inverse=True
        )
        _, self._people = np.unique(
            [example.transcript.participant for example in examples], return_inverse=True
        )

    def strangers(self, rows: Indices | int, columns: Indices) -> Mask:
        """Which of these pairs share neither a text nor a participant."""
        texts, people = self._texts, self._people
        return np.asarray((texts[rows] != texts[columns]) & (people[rows] != people[columns]))

    def count_strangers(self) -> int:
        both = self._texts * len(self._texts) + self._people
        texts, people, either = (
            (np.unique_counts(groups).counts ** 2).sum()
            for groups in (self._texts, self._people, both)
        )
        return int(len(both) ** 2 - texts - people + either)


class ReadableDeltaMatrix(Protocol):
    """A matrix whose cells can be read, whether they were measured or estimated."""

    @property
    def examples(self) -> tuple[Example, ...]: ...

    def at(self, rows: Indices | int, columns: Indices) -> Floats:
        """The cells at these places, which broadcast as in numpy. NaN marks one with no value."""


@dataclass(frozen=True)
class DeltaMatrix:
    """The measured cells of the delta matrix.

    A cell is how much its row's demonstration raises the probability of its column's true label.
    Only measured cells are held, so a sample of a large matrix stays small.
    """

    examples: tuple[Example, ...]
    cells: Cells
    values: Floats

    @classmethod
    def from_probabilities(
        cls, examples: Sequence[Example], cells: Cells, zero_shot: Floats, one_shot: Floats
    ) -> Self:
        """From the true label's probability: for each target alone, and for each cell."""
        return cls.of(examples, cells, one_shot - zero_shot[cells.columns])

    @classmethod
    def of(cls, examples: Sequence[Example], cells: Cells, values: Floats) -> Self:
        """From cells in any order, some of which may have no value."""
        kept = np.flatnonzero(np.isfinite(values) & RelatedTexts(examples).strangers(*cells))
        kept = kept[np.argsort((cells.rows * len(examples) + cells.columns)[kept], kind="stable")]
        return cls(tuple(examples), cells.where(kept), values[kept])

    def at(self, rows: Indices | int, columns: Indices) -> Floats:
        wanted = rows * len(self.examples) + columns
        if not len(self.values):
            return np.full(wanted.shape, np.nan)
        positions = np.searchsorted(self._places, wanted).clip(max=len(self.values) - 1)
        return np.where(self._places[positions] == wanted, self.values[positions], np.nan)

    @property
    def is_full(self) -> bool:
        """Every cell that could have a value has one."""
        return len(self.values) == RelatedTexts(self.examples).count_strangers()

    def restricted_to(self, examples: Iterable[Example]) -> "DeltaMatrix":
        """Only these examples, on both axes."""
        wanted = set(examples)
        return self.take([i for i, example in enumerate(self.examples) if example in wanted])

    def take(self, indices: Sequence[int]) -> "DeltaMatrix":
        """The matrix of the examples at these indices, which must be in rising order."""
        moved = np.full(len(self.examples), -1)
        moved[indices] = range(len(indices))
        cells = Cells(moved[self.cells.rows], moved[self.cells.columns])
        kept = (cells.rows >= 0) & (cells.columns >= 0)
        examples = tuple(self.examples[i] for i in indices)
        return DeltaMatrix(examples, cells.where(kept), self.values[kept])

    def order_by(self, key: Callable[[Example], str]) -> Indices:
        return np.argsort([key(example) for example in self.examples], kind="stable")

    @cached_property
    def _places(self) -> Indices:
        return self.cells.rows * len(self.examples) + self.cells.columns
