"""A build, and the cells of the matrix that it calls for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltaknn_cli.core.matrix import Floats, Mask, comparable
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import Example

AUTO_CELLS_PER_TEXT = 24
"""A little over a fifth of a row of the paper's 108 texts."""
LEAST_CELLS_PER_LINE = 2


@dataclass(frozen=True)
class Build:
    """What the store remembers of a build. Its matrix is derived from the replies."""

    dataset: str
    settings: BuildSettings
    recipe: str
    fraction: float
    """The budget as it was worked out then, so that forgetting a text calls for no new cell."""
    representatives: frozenset[str] = frozenset()
    """The digests of the texts that stand for the rest, if it was built on a subset."""
    imported_from: str | None = None
    started: str = ""

    def members(self, examples: Sequence[Example]) -> list[Example]:
        if self.settings.representatives is None:
            return list(examples)
        return [each for each in examples if each.transcript.digest in self.representatives]


def budget_fraction(settings: BuildSettings, texts: int) -> float:
    if settings.budget == "auto":
        return min(1.0, AUTO_CELLS_PER_TEXT / max(texts - 1, 1))
    return settings.budget


def sampled_cells(examples: Sequence[Example], fraction: float) -> Mask:
    """The cells within the budget. Each depends on its own two texts alone."""
    return _draws(examples) < fraction


def planned_cells(examples: Sequence[Example], fraction: float) -> Mask:
    """The sampled cells, and the few more that it takes to cover every row and column."""
    draws = _draws(examples)
    last = min(LEAST_CELLS_PER_LINE, len(examples)) - 1
    row_cut = np.partition(draws, last, axis=1)[:, last, None]
    column_cut = np.partition(draws, last, axis=0)[last]
    covering = (draws <= np.maximum(row_cut, column_cut)) & np.isfinite(draws)
    planned: Mask = (draws < fraction) | covering
    return planned


def _draws(examples: Sequence[Example]) -> Floats:
    """A fixed number in [0, 1) for each cell, from the two texts and not from their labels."""
    digests = [example.transcript.digest for example in examples]
    rows = np.array([int(digest[:16], 16) for digest in digests], np.uint64)
    columns = np.array([int(digest[16:32], 16) for digest in digests], np.uint64)
    # The product's high bits are as good as uniform, because its factors are hashes.
    mixed = np.multiply.outer(rows | np.uint64(1), columns)
    return np.where(comparable(examples), (mixed >> np.uint64(11)) / 2.0**53, np.inf)
