"""The paper's own way to a smaller matrix: cluster the texts, and build on one of each."""

import warnings

import numpy as np

from deltaknn_cli.core.protocols import Vectors


def representatives(vectors: Vectors, count: int) -> list[int]:
    """The text nearest each k-means centre. Labels play no part, so none can leak into a fold."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if count >= len(vectors):
        return list(range(len(vectors)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        distances = KMeans(count, n_init=10, random_state=0).fit_transform(vectors)
    return sorted(set(np.argmin(distances.round(6), axis=0).tolist()))
