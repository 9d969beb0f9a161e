"""How many patients a study recruited does not decide a verdict."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import in_content_order
from deltaknn_cli.methods.priors import at_prevalence, oversampled
from tests.cohort import cohort
from tests.methods.doubles import MemoryResources, example, predictions, probabilities, truth


def people(patients, controls, seed):
    rows = cohort(2 * max(patients, controls), seed, words=1)
    drawn = rows[: 2 * patients : 2] + rows[1 : 2 * controls : 2]
    return in_content_order(example(row["text"], row["label"]) for row in drawn)


@pytest.mark.parametrize(
    "method", ["delta-knn", "knn-vote", "probe", "ngram", "lr", "svm", "nn", "stacked"]
)
def test_one_patient_in_five_leans_no_method_toward_the_controls(method):
    test, resources = people(60, 60, seed=9), MemoryResources(settings=BuildSettings())
    members = ("probe", "ngram", "lr")
    found = probabilities(predictions(method, people(16, 64, 0), test, resources, members=members))
    assert found.mean() == pytest.approx(0.5, abs=0.1)
    assert np.mean(found[truth(test)] >= 0.5) > 0.55 < np.mean(found[~truth(test)] < 0.5)


def test_fine_tuning_sees_as_many_of_each_label():
    assert truth(oversampled(people(3, 8, 0))).tolist().count(True) == 8
    assert oversampled(even := people(4, 4, 0)) == even


@given(st.floats(0.001, 0.999), st.lists(st.floats(0.01, 1), min_size=3, max_size=3))
def test_a_text_that_says_nothing_has_the_clinics_prevalence(prevalence, priors):
    task = load_task(Path("cookie-theft-mci"))
    found = at_prevalence(np.divide(priors, sum(priors)), task, prevalence, priors)
    assert found[task.order.index(task.positive)] == pytest.approx(prevalence)
