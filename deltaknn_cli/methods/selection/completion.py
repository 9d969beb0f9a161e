"""Estimates the cells that a budget left out.

A demonstration mostly shifts the model toward one label, so the matrix is close to a mean for each
(demonstration label, target), plus a shift for each demonstration, plus a few factors.
"""

import numpy as np

from deltaknn_cli.core.matrix import DeltaMatrix, Floats, Indices, ReadableDeltaMatrix, RelatedTexts

RANK = 3
PENALTY = 3
"""In units of the residuals' root mean square."""
SHIFT_SHRINKAGE = 4
"""As many cells of no shift as this are added to each row."""
SWEEPS = 12
HELD_BACK = 0.1


def completed(matrix: DeltaMatrix) -> ReadableDeltaMatrix:
    """The matrix with every unmeasured cell estimated, and the measured ones as they are."""
    return matrix if matrix.is_full else CompletedMatrix(matrix)


def completion_error(matrix: DeltaMatrix) -> tuple[float, float] | None:
    """The RMSE of the estimate, and of a plain mean, on a held-back tenth of the measured cells."""
    count = len(matrix.values)
    held_back = np.zeros(count, bool)
    held_back[np.random.default_rng(0).permutation(count)[: int(count * HELD_BACK)]] = True
    if not held_back.any():
        return None
    rest = DeltaMatrix(matrix.examples, matrix.cells.where(~held_back), matrix.values[~held_back])
    guesses = CompletedMatrix(rest).at(*matrix.cells.where(held_back)), rest.values.mean()
    error, baseline = (
        np.sqrt(np.mean((matrix.values[held_back] - guess) ** 2)) for guess in guesses
    )
    return float(error), float(baseline)


class CompletedMatrix:
    """A delta matrix whose missing cells are estimated, as a product of two thin tables."""

    def __init__(self, matrix: DeltaMatrix) -> None:
        self.examples = matrix.examples
        self._matrix = matrix
        self._related = RelatedTexts(matrix.examples)
        _, labels = np.unique([example.label for example in self.examples], return_inverse=True)
        self._membership = np.eye(labels.max() + 1)[labels]
        rows, columns = matrix.cells
        residual, parts = matrix.values, []
        for fit in (self._column_means, self._row_shifts, self._factors):
            left, right = fit(residual)
            residual = residual - np.einsum("ij,ij->i", left[rows], right[columns])
            parts.append((left, right))
        self._left, self._right = (np.hstack(side) for side in zip(*parts, strict=True))

    def at(self, rows: Indices | int, columns: Indices) -> Floats:
        measured = self._matrix.at(rows, columns)
        estimate = np.einsum("...j,...j", self._left[rows], self._right[columns]).clip(-1, 1)
        missing = np.isnan(measured) & self._related.strangers(rows, columns)
        return np.where(missing, estimate, measured)

    def _column_means(self, values: Floats) -> tuple[Floats, Floats]:
        """A mean for each (demonstration label, target), shrunk to its block's by one cell."""
        rows, columns = self._matrix.cells
        member = self._membership
        sums, counts = (self._sums(columns, member[rows] * w) for w in (values[:, None], 1))
        block_means = (member.T @ sums) / np.maximum(member.T @ counts, 1)
        return member, (sums + member @ block_means) / (counts + 1)

    def _row_shifts(self, residual: Floats) -> tuple[Floats, Floats]:
        """Each row's push toward a label, which helps its targets as much as it harms others."""
        rows, columns = self._matrix.cells
        labels = self._membership.shape[1]
        sides = self._membership - 1 / labels
        counts = np.bincount(rows, minlength=len(sides))[:, None]
        pushes = self._sums(rows, sides[columns] * residual[:, None])
        return labels * pushes / (counts + SHIFT_SHRINKAGE), sides

    def _factors(self, residual: Floats) -> tuple[Floats, Floats]:
        """Alternating ridge regressions. The penalty scales, as deltas may be small."""
        right = np.random.default_rng(0).normal(scale=0.1, size=(len(self.examples), RANK))
        left = np.zeros_like(right)
        rows, columns = self._matrix.cells
        for _ in range(SWEEPS if residual.any() else 0):
            left = self._ridge(rows, right[columns], residual)
            right = self._ridge(columns, left[rows], residual)
        return left, right

    def _ridge(self, lines: Indices, factors: Floats, values: Floats) -> Floats:
        """A regression on the factors for each line, over its known cells."""
        penalty = PENALTY * np.sqrt(np.mean(values**2)) * np.eye(RANK)
        gram = np.stack(
            [self._sums(lines, factors * factor[:, None]) for factor in factors.T], axis=1
        )
        moments = self._sums(lines, factors * values[:, None])
        return np.linalg.solve(gram + penalty, moments[..., None])[..., 0]

    def _sums(self, lines: Indices, table: Floats) -> Floats:
        """The sum of the table's rows for each line of the matrix."""
        size = len(self.examples)
        return np.column_stack([np.bincount(lines, column, size) for column in table.T]).astype(
            float
        )
