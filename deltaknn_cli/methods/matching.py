"""Pairing each patient with a like control, and saying how alike two groups are."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.profiling.control_norms import FACTS

CALIPER, BALANCED = 0.5, 0.1
"""In standard deviations: how far apart a pair may be in any number, and the groups' means."""

Groups = Mapping[str, Sequence[Transcript]]
"""One text for each person, by label."""


class Balance(NamedTuple):
    """The largest standardised difference between two groups in a fact. Under 0.1 is balanced."""

    before: float
    after: float


def matched(groups: Groups, facts: Sequence[str]) -> dict[str, str]:
    """The participants who are kept, with their labels: as many of one label as of another.

    Pairs are chosen to be closest overall. The worst are dropped until the means agree.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    tables = _standardised(groups, groups, facts)
    smallest = min(tables, key=lambda label: len(tables[label]))
    partners = np.full((len(tables), len(tables[smallest])), -1)
    for row, table in zip(partners, tables.values(), strict=True):
        allowed = cdist(tables[smallest], table, "chebyshev") <= CALIPER
        costs = np.where(allowed, cdist(tables[smallest], table, "sqeuclidean"), 1e6)
        ours, theirs = linear_sum_assignment(costs)
        row[ours] = np.where(allowed[ours, theirs], theirs, -1)
    partners = partners[:, (partners >= 0).all(axis=0)]
    while partners.size:
        values = np.array(
            [table[row] for table, row in zip(tables.values(), partners, strict=True)]
        )
        means = values.mean(axis=1)
        if (gaps := np.ptp(means, axis=0)).max() <= BALANCED:
            break
        worst = gaps.argmax()
        apart = (
            values[means[:, worst].argmax(), :, worst] - values[means[:, worst].argmin(), :, worst]
        )
        partners = np.delete(partners, apart.argmax(), axis=1)
    return {
        groups[label][n].participant: label
        for label, row in zip(groups, partners, strict=True)
        for n in row
    }


def balance_of(before: Groups, after: Groups, facts: Sequence[str]) -> dict[str, Balance]:
    """Of the facts named and the demographics, in the standard deviations from before."""

    def difference(groups: Groups, fact: str) -> float:
        means = [np.nanmean(t, axis=0) for t in _standardised(groups, before, [fact]).values()]
        return round(float(np.ptp(means, axis=0).max()), 3)

    return {
        fact: Balance(difference(before, fact), difference(after, fact))
        for fact in dict.fromkeys((*facts, *FACTS))
        if all(any(fact in text.metadata for text in texts) for texts in after.values())
    }


def fact_columns(
    transcripts: Sequence[Transcript], fact: str, among: Sequence[Transcript]
) -> Floats:
    """One column for a number, or one for each value that the fact has `among` some texts."""
    known = {text.metadata[fact] for text in among if fact in text.metadata}
    values = [text.metadata.get(fact) for text in transcripts]
    if not any(isinstance(value, str) for value in known):
        return np.array([[value] for value in values], float)
    names = sorted(known, key=str)
    return np.array([[None if v is None else v == name for name in names] for v in values], float)


def _standardised(groups: Groups, reference: Groups, facts: Sequence[str]) -> dict[str, Floats]:
    """Each group's facts, in units of the reference groups' pooled standard deviation."""
    everyone = [text for texts in reference.values() for text in texts]

    def table(texts: Sequence[Transcript]) -> Floats:
        return np.hstack([fact_columns(texts, fact, everyone) for fact in facts])

    within = np.sqrt(np.mean([np.nanvar(table(texts), axis=0) for texts in reference.values()], 0))
    # Groups that have one value each differ without limit, which a small unit stands for.
    return {label: table(texts) / within.clip(0.01) for label, texts in groups.items()}
