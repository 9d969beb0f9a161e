"""A build, and the cells of the matrix that it calls for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltaknn_cli.core.matrix import Cells, Floats, Indices, Mask, RelatedTexts
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import Example

AUTO_CELLS_PER_TEXT = 24
"""A little over a fifth of a row of the paper's 108 texts."""
USUAL_CELLS = 12_000
"""A little over the paper's whole matrix. A default build computes at least this many."""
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
    task: str = ""
    """In a battery, each task has a build of its own."""

    @property
    def budget(self) -> float | str:
        """As it was given or, by default, as it was worked out."""
        return self.settings.budget or float(f"{self.fraction:.2g}")

    def members(self, examples: Sequence[Example]) -> list[Example]:
        """The examples that the matrix is built on: all, or the representatives."""
        if self.settings.representatives is None:
            return list(examples)
        return [
            example for example in examples if example.transcript.digest in self.representatives
        ]


def settings_of(build: Build | None) -> BuildSettings:
    """A build's settings, or the defaults where there is no build."""
    return build.settings if build else BuildSettings()


def budget_fraction(settings: BuildSettings, texts: int) -> float:
    """The share of the matrix's cells to compute."""
    if settings.budget not in (None, "auto"):
        return float(settings.budget)
    cells = max(AUTO_CELLS_PER_TEXT * texts, USUAL_CELLS if settings.budget is None else 0)
    return min(1.0, cells / max(texts * (texts - 1), 1))


def planned_cells(examples: Sequence[Example], fraction: float) -> tuple[Cells, Mask]:
    """The cells within the budget, and the few more that it takes to cover every row and column.

    The mask marks the first kind, each of which depends on its own two texts alone.
    """
    draws, size = _CellDraws(examples), len(examples)
    everyone = np.arange(size)
    sampled = np.concatenate(
        [row * size + np.flatnonzero(draws.at(row, everyone) < fraction) for row in range(size)]
    )
    rows, columns = (np.bincount(side, minlength=size) for side in np.divmod(sampled, size))
    covering = [
        *(i * size + _lowest(draws.at(i, everyone)) for i in _short(rows)),
        *(_lowest(draws.at(everyone, np.array(j))) * size + j for j in _short(columns)),
    ]
    places = np.union1d(sampled, np.concatenate(covering)) if covering else sampled
    cells = Cells(*np.divmod(places, size))
    return cells, draws.at(*cells) < fraction


class _CellDraws:
    """A fixed number in [0, 1) for each cell, from the two texts and not from their labels."""

    def __init__(self, examples: Sequence[Example]) -> None:
        digests = [example.transcript.digest for example in examples]
        self._rows = np.array([int(digest[:16], 16) | 1 for digest in digests], np.uint64)
        self._columns = np.array([int(digest[16:32], 16) for digest in digests], np.uint64)
        self._related = RelatedTexts(examples)

    def at(self, rows: Indices | int, columns: Indices) -> Floats:
        # The product's high bits are as good as uniform, because its factors are hashes.
        draws = (self._rows[rows] * self._columns[columns] >> np.uint64(11)) / 2.0**53
        return np.where(self._related.strangers(rows, columns), draws, np.inf)


def _short(counts: Indices) -> list[int]:
    return [int(line) for line in np.flatnonzero(counts < LEAST_CELLS_PER_LINE)]


def _lowest(draws: Floats) -> Indices:
    cut = np.sort(draws)[:LEAST_CELLS_PER_LINE].max()
    return np.flatnonzero((draws <= cut) & np.isfinite(draws))
