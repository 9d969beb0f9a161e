"""Stratified folds that keep each participant whole, and ignore ids and file order."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.transcripts import Example

SEED = 0
INNER_FOLDS = 5


class Fold(NamedTuple):
    training: list[Example]
    held_out: list[Example]


def groups(examples: Sequence[Example]) -> NDArray[np.intp]:
    """A number for each participant, by first appearance. Two who share a text count as one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first: dict[tuple[str, str], int] = {}
    links = [
        (index, first.setdefault(key, index))
        for index, example in enumerate(examples)
        for key in (("text", example.transcript.digest), ("who", example.transcript.participant))
    ]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), (len(examples),) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def stratified_folds(examples: Sequence[Example], count: int = INNER_FOLDS) -> list[Fold]:
    """At most `count` folds, fewer if participants are few. Give examples in content order."""
    from sklearn.model_selection import StratifiedGroupKFold

    group = groups(examples)
    labels = [example.label for example in examples]
    count = min(count, len(set(group)), max(map(labels.count, set(labels))))
    if count < 2:
        return []
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=SEED)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(splitter.split(group, labels, group))
    return [
        Fold([examples[i] for i in training], [examples[i] for i in held_out])
        for training, held_out in splits
        if len(held_out)
    ]
