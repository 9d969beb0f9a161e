"""Norms from controls, by Crawford and Garthwaite's (2007) method.

A speaker is compared with what a regression on the controls' age, education and sex predicts. The
t distribution allows for how few the controls are. Norms hold only means and covariances.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.transcripts import Metadata

FEWEST_CONTROLS = 5
CONTROLS_FOR_EACH_FACT = 10
MOSTLY_KNOWN = 0.8
FACTS = ("age", "education", "sex")
POWERS = (1, 0.5, 0, 2, 3)
"""Of the Box-Cox transformation, as counts and rates are skewed."""
USUAL = (0.05, 0.95)


class Rank(NamedTuple):
    """Where one value lies among the controls."""

    percentile: float
    low: float
    high: float
    """The middle 90% of controls like this speaker."""
    adjusted_for: tuple[str, ...] = ()
    is_constant: bool = False
    """Nearly all controls have one value, and there is no range."""

    @property
    def z(self) -> float:
        return float(scipy.special.ndtri(np.clip(self.percentile / 100, 1e-12, 1 - 1e-12)))

    @property
    def is_unusual(self) -> bool:
        return not USUAL[0] <= self.percentile / 100 <= USUAL[1]


@dataclass(frozen=True)
class Moments:
    """The means and covariances of some facts and, last, of a measure."""

    people: int
    facts: tuple[str, ...]
    means: tuple[float, ...]
    covariances: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, facts: Sequence[str], table: Floats) -> Self:
        covariances = np.atleast_2d(np.cov(table, rowvar=False)).tolist()
        means = tuple(table.mean(axis=0).tolist())
        return cls(len(table), tuple(facts), means, tuple(map(tuple, covariances)))

    def prediction(self, known: Mapping[str, float]) -> tuple[float, float, int]:
        """The expected value, a new person's standard error, and its degrees of freedom."""
        used = [n for n, fact in enumerate(self.facts) if fact in known]
        means, covariances = np.array(self.means), np.array(self.covariances)
        offsets = np.array([known[self.facts[n]] for n in used]) - means[used]
        inverse = np.linalg.pinv(covariances[np.ix_(used, used)])
        slopes, freedom = inverse @ covariances[used, -1], self.people - len(used) - 1
        residual = (covariances[-1, -1] - slopes @ covariances[used, -1]) * (self.people - 1)
        leverage = 1 / self.people + offsets @ inverse @ offsets / (self.people - 1)
        error = np.sqrt(max(residual, 1e-12) / freedom * (1 + leverage))
        return float(means[-1] + slopes @ offsets), float(error), freedom


@dataclass(frozen=True)
class RegressionNorm:
    """The norm of a measure that varies among the controls."""

    scale: float
    power: float
    everyone: Moments
    adjusted: Moments | None

    def rank(self, value: float, facts: Metadata) -> Rank:
        known = _numbers(facts)
        used = tuple(fact for fact in self.adjusted.facts if fact in known) if self.adjusted else ()
        moments = self.adjusted if self.adjusted and used else self.everyone
        expected, error, freedom = moments.prediction(known)
        t = (scipy.special.boxcox1p(value / self.scale, self.power) - expected) / error
        ends = (expected + error * scipy.special.stdtrit(freedom, USUAL)).clip(0)
        low, high = (self.scale * scipy.special.inv_boxcox1p(ends, self.power)).tolist()
        # Nobody has less than none, so having none is usual wherever the range reaches it.
        least = USUAL[0] if value <= low == 0 else 0
        return Rank(100 * max(float(scipy.special.stdtr(freedom, t)), least), low, high, used)


@dataclass(frozen=True)
class ConstantNorm:
    """The norm of a measure on which nearly all controls agree. A mean would betray the others."""

    value: float
    below: int
    equal: int
    above: int

    def rank(self, value: float, facts: Metadata) -> Rank:
        ties = {-1: self.below, 0: self.equal, 1: self.above}[
            side := int(np.sign(value - self.value))
        ]
        under = sum((self.below, self.equal)[: side + 1])
        share = (under + (ties + 1) / 2) / (self.below + self.equal + self.above + 1)
        return Rank(100 * share, self.value, self.value, is_constant=True)


@dataclass(frozen=True)
class ControlNorms:
    """A norm for each measure that enough controls have, and what kind of speech theirs was."""

    people: int
    language: str
    sources: tuple[str, ...]
    core_words: tuple[str, ...]
    varying: dict[str, RegressionNorm]
    constant: dict[str, ConstantNorm]

    def rank(self, measure: str, value: float, facts: Metadata) -> Rank | None:
        norm = self.varying.get(measure) or self.constant.get(measure)
        return norm.rank(value, facts) if norm else None


def norm_of(values: Floats, facts: Sequence[Metadata]) -> RegressionNorm | ConstantNorm:
    """From one value, and the facts, of each control."""
    [(commonest, count)] = Counter(values.tolist()).most_common(1)
    if len(values) - count < min(FEWEST_CONTROLS, count):
        below, above = int((values < commonest).sum()), int((values > commonest).sum())
        return ConstantNorm(commonest, below, count, above)
    scale = float(values.mean()) / 4
    power = max(POWERS, key=lambda power: scipy.stats.boxcox_llf(power, 1 + values / scale))
    scores = scipy.special.boxcox1p(values / scale, power)
    everyone = Moments.of((), scores[:, None])
    return RegressionNorm(scale, power, everyone, _adjusted(scores, list(map(_numbers, facts))))


def _adjusted(scores: Floats, facts: Sequence[Mapping[str, float]]) -> Moments | None:
    """The moments with as many facts as the controls can bear."""
    used: list[str] = []
    rows = list(range(len(scores)))
    for fact in FACTS:
        have = [n for n in rows if fact in facts[n]]
        counts = Counter(facts[n][fact] for n in have)
        varies = len(have) - max(counts.values(), default=0) >= FEWEST_CONTROLS
        enough = CONTROLS_FOR_EACH_FACT * max(len(used) + 1, 2)
        if varies and len(have) >= max(enough, MOSTLY_KNOWN * len(scores)):
            used, rows = [*used, fact], have
    table = np.array([[*(facts[n][fact] for fact in used), scores[n]] for n in rows])
    return Moments.of(used, table) if used else None


def _numbers(facts: Metadata) -> dict[str, float]:
    coded = {**facts, "sex": {"female": 1, "male": 0}.get(str(facts.get("sex")), "")}
    return {n: value for n in FACTS if isinstance(value := coded.get(n), int | float)}
