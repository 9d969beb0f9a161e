"""The difference between two groups, from a linear model that may hold other facts too."""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy import special

from deltaknn_cli.core.matrix import Floats

FEWEST_IN_A_GROUP = 3
PERMUTATIONS = 20_000


@dataclass(frozen=True)
class GroupDifference:
    """One group less another. With no other fact, this is Student's t test and Hedges' g."""

    effect: float
    """In residual standard deviations, corrected for a small sample."""
    interval: tuple[float, float]
    p_value: float
    difference: float
    """In the measure's own unit."""
    people: tuple[int, int]


def group_difference(values: Floats, is_case: Floats, facts: Floats) -> GroupDifference | None:
    """None if the people are too few, or the facts leave nothing to compare."""
    people = int(is_case.sum()), int(len(is_case) - is_case.sum())
    if min(people) < FEWEST_IN_A_GROUP:
        return None
    # The group's coefficient is the slope of one residual on the other (Frisch and Waugh).
    others = np.column_stack([np.ones(len(values)), facts])
    both = np.column_stack([is_case, values])
    slopes, _, rank, _ = np.linalg.lstsq(others, both)
    group, measure = (both - others @ slopes).T
    if (freedom := len(values) - int(rank) - 1) < 2 or (information := group @ group) < 1e-9:
        return None
    difference = float(group @ measure / information)
    spread = sqrt(np.square(measure - difference * group).sum() / freedom)
    if spread <= 1e-9 * np.abs(values).max():
        return None
    t, correction = difference / spread * sqrt(information), 1 - 3 / (4 * freedom - 1)
    low, high = special.nctdtrinc(freedom, [0.975, 0.025], t) * correction / sqrt(information)
    p_value = float(2 * special.stdtr(freedom, -abs(t)))
    if np.unique_counts(values).counts.max() >= len(values) / 2:
        p_value = max(p_value, _permutation_p_value(group, measure))
    effect = correction * difference / spread
    return GroupDifference(effect, (float(low), float(high)), p_value, difference, people)


def _permutation_p_value(group: Floats, measure: Floats) -> float:
    """For a measure on which most people agree, where one or two others can mislead a t test."""
    generator, observed = np.random.default_rng(0), abs(group @ measure) * (1 - 1e-9)
    batches = (
        generator.permuted(np.tile(group, (1000, 1)), axis=1) for _ in range(PERMUTATIONS // 1000)
    )
    as_large = sum(int((np.abs(batch @ measure) >= observed).sum()) for batch in batches)
    return (as_large + 1) / (PERMUTATIONS + 1)
