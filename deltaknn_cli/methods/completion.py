"""Estimates the cells that a budget left out.

A demonstration mostly shifts the model toward one label, so the matrix is close to a mean for each
(demonstration label, target), plus a shift for each demonstration, plus a few factors.
"""

import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.matrix import DeltaMatrix, Floats, Mask

RANK = 3
PENALTY = 3
"""In units of the residuals' root mean square."""
SHIFT_SHRINKAGE = 4
"""As many cells of no shift as this are added to each row."""
SWEEPS = 12
HELD_BACK = 0.1


def completed(matrix: DeltaMatrix) -> DeltaMatrix:
    """The matrix with every unmeasured cell estimated, and the measured ones as they are."""
    unmeasured = matrix.unmeasured
    if not unmeasured.any():
        return matrix
    return DeltaMatrix(matrix.examples, np.where(unmeasured, _estimate(matrix), matrix.delta))


def completion_error(matrix: DeltaMatrix) -> tuple[float, float] | None:
    """On a tenth of the measured cells, held back: the estimate's RMSE, and that of their mean."""
    cells = np.flatnonzero(np.isfinite(matrix.delta))
    held_back = np.random.default_rng(0).permutation(cells)[: int(len(cells) * HELD_BACK)]
    if not len(held_back):
        return None
    rest = matrix.delta.copy()
    rest.flat[held_back] = np.nan
    truth = matrix.delta.flat[held_back]
    estimate = _estimate(DeltaMatrix(matrix.examples, rest)).flat[held_back]
    error, baseline = (
        np.sqrt(np.mean((truth - each) ** 2)) for each in (estimate, np.nanmean(rest))
    )
    return float(error), float(baseline)


def _estimate(matrix: DeltaMatrix) -> Floats:
    known = np.isfinite(matrix.delta)
    _, labels = np.unique([example.label for example in matrix.examples], return_inverse=True)
    estimate = _column_means(matrix.delta, known, labels)
    estimate += _row_shifts(np.where(known, matrix.delta - estimate, 0), known, labels)
    estimate += _factors(np.where(known, matrix.delta - estimate, 0), known)
    return np.clip(estimate, -1, 1)


def _column_means(delta: Floats, known: Mask, labels: NDArray[np.intp]) -> Floats:
    """A mean for each (demonstration label, target), shrunk to its block's by one observation."""
    membership = np.eye(labels.max() + 1)[labels]
    sums = membership.T @ np.nan_to_num(delta)
    counts = membership.T @ known
    block_means = (sums @ membership) / np.maximum(counts @ membership, 1)
    means: Floats = (sums + block_means[:, labels]) / (counts + 1)
    return means[labels]


def _row_shifts(residual: Floats, known: Mask, labels: NDArray[np.intp]) -> Floats:
    """A push toward one label helps that label's targets as much as it harms the other's."""
    side = np.where(labels == 0, 1.0, -1.0)
    return np.outer(residual @ side / (known.sum(axis=1) + SHIFT_SHRINKAGE), side)


def _factors(residual: Floats, known: Mask) -> Floats:
    """Alternating ridge regressions. The penalty scales, as a small model's deltas are small."""
    if not residual.any():
        return residual
    penalty = PENALTY * np.sqrt(np.mean(residual[known] ** 2))
    weights = known.astype(np.float64)
    columns = np.random.default_rng(0).normal(scale=0.1, size=(len(known), RANK))
    for _ in range(SWEEPS):
        rows = _ridge(residual, weights, columns, penalty)
        columns = _ridge(residual.T, weights.T, rows, penalty)
    return rows @ columns.T


def _ridge(values: Floats, weights: Floats, factors: Floats, penalty: float) -> Floats:
    """A regression on the factors for each row, over its known cells."""
    outer = np.einsum("ja,jb->jab", factors, factors).reshape(len(factors), -1)
    gram = (weights @ outer).reshape(-1, RANK, RANK) + penalty * np.eye(RANK)
    return np.linalg.solve(gram, (values @ factors)[..., None])[..., 0]
