"""95% intervals that stay honest on a handful of people, and on a perfect result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from deltaknn_cli.core.matrix import Indices

Z = float(stats.norm.ppf(0.975))
Interval = tuple[float, float]
UNKNOWN = (math.nan, math.nan)


@dataclass(frozen=True)
class Estimate:
    """The mean over runs, their standard deviation, and a 95% interval. NaN where unknowable."""

    value: float
    sd: float
    low: float
    high: float

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0

    @property
    def complement(self) -> "Estimate":
        return Estimate(1 - self.value, self.sd, 1 - self.high, 1 - self.low)


def effective_people(participants: Indices) -> float:
    """Kish's count: a person's texts are taken to say no more than one of them would."""
    texts = np.bincount(participants)
    return float(texts.sum() ** 2 / (texts @ texts)) if len(participants) else 0


def wilson(share: float, people: float, observed_sd: float = 0) -> Interval:
    """Wilson's interval for a share."""
    if not people:
        return UNKNOWN
    return _score_interval(share, lambda true: true * (1 - true) / people, observed_sd)


def newcombe(auc: float, groups: list[tuple[float, float]], observed_sd: float = 0) -> Interval:
    """The interval for the mean AUC of each label against the rest, given the people on each side.

    Of two labels, this is method 5 of Newcombe (2006). As probabilities sum to one, the AUCs of K
    labels hold K - 1 separate pieces of evidence.
    """

    def variance(true: float) -> float:
        return float(np.mean([auc_variance(true, *sizes) for sizes in groups])) / (len(groups) - 1)

    return _score_interval(auc, variance, observed_sd)


def auc_variance(auc: float, cases: float, others: float) -> float:
    """Hanley and McNeil's variance of an AUC, made symmetrical in the two groups."""
    shared = ((cases + others) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return auc * (1 - auc) * (1 + shared) / (cases * others)


def of_error(error: float, people: float, observed_sd: float) -> Interval:
    """The interval for a mean error: Student's, on the logarithm, since errors are skewed."""
    if people < 2:
        return UNKNOWN
    reach = stats.t.ppf(0.975, people - 1) * observed_sd * math.sqrt(people / (people - 1))
    factor = math.exp(reach / error) if error else 1
    return error / factor, error * factor


def of_difference(one: Estimate, other: Estimate, correlation: float) -> Interval:
    """Newcombe's (1998) interval for a paired difference, made from the two estimates' own."""

    def reach(first: float, second: float) -> float:
        return math.sqrt(max(first**2 + second**2 - 2 * correlation * first * second, 0))

    difference = one.value - other.value
    return (
        difference - reach(one.value - one.low, other.high - other.value),
        difference + reach(one.high - one.value, other.value - other.low),
    )


def least_ratio(one: Estimate, other: Estimate) -> float:
    """The lower limit of one share over an independent other (Donner and Zou, 2012)."""
    if one.low == 0:
        return 0
    product = one.value * other.value
    above, below = one.low * (2 * one.value - one.low), other.high * (2 * other.value - other.high)
    return above / (product + math.sqrt(max(product**2 - above * below, 0)))


def _score_interval(
    value: float, variance: Callable[[float], float], observed_sd: float
) -> Interval:
    """The true values that would not make this one a surprise. Wider if resamples vary more."""
    if math.isnan(value):
        return UNKNOWN
    edge = 1e-12
    inside = min(max(value, edge), 1 - edge)
    widening = max(1, observed_sd**2 / variance(inside)) if inside == value else 1

    def surprise(true: float) -> float:
        return (inside - true) ** 2 - Z**2 * widening * variance(true)

    return (
        brentq(surprise, 0, inside) if value > edge else 0.0,
        brentq(surprise, inside, 1) if value < 1 - edge else 1.0,
    )
