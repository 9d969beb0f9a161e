"""Estimates the cells that a budget left out.

A demonstration mostly shifts the model toward one label, so the matrix is close to a mean for each
(demonstration label, target) plus a few factors.
"""

import numpy as np

from deltaknn_cli.core.matrix import DeltaMatrix, Floats, Mask

RANK = 3
PENALTY = 0.6
SWEEPS = 20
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
    means = _column_means(matrix, known)
    residual = np.where(known, matrix.delta - means, 0)
    weights = known.astype(np.float64)
    columns = np.random.default_rng(0).normal(scale=0.1, size=(len(known), RANK))
    for _ in range(SWEEPS):
        rows = _ridge(residual, weights, columns)
        columns = _ridge(residual.T, weights.T, rows)
    return np.clip(means + rows @ columns.T, -1, 1)


def _column_means(matrix: DeltaMatrix, known: Mask) -> Floats:
    """A mean for each (demonstration label, target), shrunk to its block's by one observation."""
    _, labels = np.unique([example.label for example in matrix.examples], return_inverse=True)
    membership = np.eye(labels.max() + 1)[labels]
    sums = membership.T @ np.nan_to_num(matrix.delta)
    counts = membership.T @ known
    block_means = (sums @ membership) / np.maximum(counts @ membership, 1)
    means: Floats = (sums + block_means[:, labels]) / (counts + 1)
    return means[labels]


def _ridge(values: Floats, weights: Floats, factors: Floats) -> Floats:
    """One half-step of alternating least squares, for all rows at once."""
    outer = np.einsum("ja,jb->jab", factors, factors).reshape(len(factors), -1)
    gram = (weights @ outer).reshape(-1, RANK, RANK) + PENALTY * np.eye(RANK)
    return np.linalg.solve(gram, (values @ factors)[..., None])[..., 0]
