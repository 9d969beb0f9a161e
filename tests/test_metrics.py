import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli.studies.metrics import Scorer, point_metrics, weighted_metrics

TRUTH = np.array([True, True, True, False, False])
PROBABILITY = np.array([0.9, 0.6, 0.3, 0.6, 0.1])


def test_a_worked_example():
    # Right: 0.9, 0.6 and 0.1. Of six pairs the positive wins four, ties one and loses one.
    brier = (0.01 + 0.16 + 0.49 + 0.36 + 0.01) / 5
    assert point_metrics(TRUTH, PROBABILITY) == pytest.approx([3 / 5, 4.5 / 6, 2 / 3, 1 / 2, brier])


@given(st.lists(st.integers(0, 3), min_size=5, max_size=5).filter(any))
def test_weights_equal_repeating_the_texts(counts):
    [weighted] = weighted_metrics(TRUTH, PROBABILITY, np.array([counts], float))
    repeated = point_metrics(TRUTH.repeat(counts), PROBABILITY.repeat(counts))
    assert weighted.tolist() == pytest.approx(repeated, nan_ok=True)


def test_runs_give_a_mean_and_a_standard_deviation():
    runs = np.array([PROBABILITY, TRUTH])
    accuracy = Scorer(TRUTH, np.arange(5))(runs).estimates()["accuracy"]
    assert (accuracy.value, accuracy.sd) == pytest.approx((0.8, 0.08**0.5))


def test_intervals_resample_participants_and_differences_are_paired():
    truth = np.arange(100) % 2 == 0
    said = np.where(np.arange(100) < 80, truth, ~truth).astype(float)
    score = Scorer(truth, np.arange(100))
    accuracy = score(said[None]).estimates()["accuracy"]
    assert (accuracy.low, accuracy.high) == pytest.approx((0.72, 0.88), abs=0.015)

    four_visits = Scorer(truth.repeat(4), np.arange(100).repeat(4))(said.repeat(4)[None])
    assert four_visits.estimates()["accuracy"] == accuracy

    better = np.where(np.arange(100) < 86, truth, ~truth).astype(float)
    assert (score(better[None]) - score(said[None])).estimates()["accuracy"].excludes_zero
