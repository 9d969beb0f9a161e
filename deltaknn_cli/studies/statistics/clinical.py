"""What a result would be worth in a clinic: predictive values, calibration and net benefit."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from deltaknn_cli.core.matrix import Floats, Indices, Mask
from deltaknn_cli.studies.statistics.intervals import (
    UNKNOWN,
    Estimate,
    Z,
    effective_people,
    least_ratio,
    wilson,
)

SUREST = 0.001
"""Probabilities are kept this far from 0 and 1, as a unanimous vote has infinite log-odds."""


def predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> dict[str, Estimate]:
    """How often a positive (`ppv`) and a negative (`npv`) result would be right."""
    return {
        "ppv": _right(sensitivity, specificity.complement, prevalence),
        "npv": _right(specificity, sensitivity.complement, 1 - prevalence),
    }


def _right(rightly: Estimate, wrongly: Estimate, prior: float) -> Estimate:
    """Bayes' rule, at the likelihood ratio and at each end of its interval."""

    def share(one: float, other: float) -> float:
        return one * prior / (one * prior + other * (1 - prior)) if one or other else math.nan

    if math.isnan(value := share(rightly.value, wrongly.value)):
        return Estimate(value, value, value, value)
    low, high = share(least_ratio(rightly, wrongly), 1), share(1, least_ratio(wrongly, rightly))
    return Estimate(value, 0, low, high)


def calibration(cases: Mask, probability: Floats, participants: Indices) -> dict[str, Estimate]:
    """The share of cases that was `expected`, the share `observed`, and the `slope`.

    The slope is that of a logistic regression on the log-odds. Below 1, the method is too sure.
    """
    people, observed = effective_people(participants), float(cases.mean())
    return {
        "expected": Estimate(float(probability.mean()), 0, *UNKNOWN),
        "observed": Estimate(observed, 0, *wilson(observed, people)),
        "slope": _slope(cases, log_odds(probability), people),
    }


def log_odds(probability: Floats) -> Floats:
    return np.asarray(logit(probability.clip(SUREST, 1 - SUREST)))


def _slope(cases: Mask, scores: Floats, people: float) -> Estimate:
    """The calibration slope, with Wald's interval. It exists only if the groups' scores overlap."""
    ours, theirs = scores[cases].round(9), scores[~cases].round(9)
    if not (len(ours) and len(theirs) and ours.min() < theirs.max() and theirs.min() < ours.max()):
        return Estimate(math.nan, math.nan, *UNKNOWN)
    table = np.column_stack([(scores - scores.mean()) / scores.std(), np.ones(len(scores))])
    model = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-8, max_iter=1000)
    fitted = model.fit(table, cases).predict_proba(table)[:, 1]
    information = (table.T * fitted * (1 - fitted)) @ table * people / len(cases)
    slope = float(model.coef_[0, 0] / scores.std())
    reach = Z * math.sqrt(np.linalg.pinv(information)[0, 0] / scores.var())
    return Estimate(slope, 0, slope - reach, slope + reach)


def net_benefit(cases: Mask, probability: Floats, threshold: float, prevalence: float) -> float:
    """Cases found for each person screened, less false alarms at the threshold's odds."""
    referred = probability >= threshold
    alarms = referred[~cases].mean() * (1 - prevalence) * threshold / (1 - threshold)
    return float(referred[cases].mean() * prevalence - alarms)


class CalibrationBin(NamedTuple):
    """Texts of similar probability: their number, mean probability and share of cases."""

    texts: int
    predicted: float
    observed: float


def calibration_bins(cases: Mask, probability: Floats, count: int = 5) -> list[CalibrationBin]:
    """Groups of equal size, as far as ties allow."""
    edges = np.quantile(probability, np.arange(1, count) / count)
    place = np.searchsorted(edges, probability)
    members = (place == number for number in np.unique(place))
    return [
        CalibrationBin(int(m.sum()), float(probability[m].mean()), float(cases[m].mean()))
        for m in members
    ]
