import numpy as np
import pytest
from scipy.special import expit

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.transcripts import transcripts_of
from deltaknn_cli.methods.combining.abstention import AbstainingClassifier
from deltaknn_cli.methods.combining.calibration import CalibratedClassifier
from tests.methods.doubles import (
    TASK,
    MemoryResources,
    accuracy,
    auc,
    brier,
    corpus,
    example,
    predictions,
    probabilities,
    truth,
)

pytestmark = pytest.mark.filterwarnings("error")


def numbers(random, positives, negatives, apart=1.5):
    """Texts that are one number, drawn from two overlapping bell curves."""
    return [
        example(str(random.normal(apart * (label == "P"))), label)
        for label in "P" * positives + "H" * negatives
    ]


def biased_model():
    return MemoryResources(lambda question: expit(6 + float(question.target.text)))


class NearestMean:
    """Learns the numbers' threshold, and is always right about a text that it was fitted on."""

    def fit(self, examples):
        self.seen = {each.transcript: float(each.label == "P") for each in examples}
        values = np.array([float(each.transcript.text) for each in examples])
        self.middle = (values[truth(examples)].mean() + values[~truth(examples)].mean()) / 2

    def predict(self, transcripts):
        scores = (self.seen.get(t, expit(float(t.text) - self.middle)) for t in transcripts)
        return [Prediction.of((score, 1 - score)) for score in scores]


def test_calibration_mends_the_threshold_and_keeps_the_ranking():
    random = np.random.default_rng(0)
    training, test = numbers(random, 20, 20, apart=3), numbers(random, 100, 100, apart=3)
    raw = predictions("zero-shot", training, test, biased_model())
    calibrated = predictions("zero-shot", training, test, biased_model(), calibrate=True)
    assert accuracy(raw, test) == 0.5
    assert accuracy(calibrated, test) > 0.88
    assert (probabilities(raw).argsort() == probabilities(calibrated).argsort()).all()


def test_calibration_never_reverses_a_method():
    random = np.random.default_rng(0)
    misleading, test = numbers(random, 5, 5, apart=-3), numbers(random, 20, 20, apart=3)
    assert (
        auc(predictions("zero-shot", misleading, test, biased_model(), calibrate=True), test) > 0.9
    )


def test_calibration_is_not_fooled_by_a_method_that_memorises():
    test = corpus(60, draw=99, signal=False)
    noise = [corpus(40, draw, signal=False) for draw in range(6)]
    raw, calibrated = (
        np.mean([brier(predictions("ngram", each, test, calibrate=on), test) for each in noise])
        for on in (False, True)
    )
    assert calibrated < 0.28 < raw


@pytest.mark.parametrize("score", [0.0, 0.5, 1.0])
def test_a_constant_score_is_calibrated_to_even_odds_whatever_the_cohorts_mix(score):
    training = numbers(np.random.default_rng(0), 10, 30)
    resources = MemoryResources(lambda question: score)
    (found,) = predictions("zero-shot", training, training[:1], resources, calibrate=True)
    assert found.probabilities[0] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(("rate", "calibrate"), [(0.05, False), (0.1, True)])
def test_the_error_rate_holds_for_each_label(rate, calibrate):
    random = np.random.default_rng(0)
    errors, answered = [], []
    for _ in range(100):
        test = numbers(random, 25, 25)
        inner = CalibratedClassifier(NearestMean(), TASK) if calibrate else NearestMean()
        classifier = AbstainingClassifier(inner, TASK, rate)
        classifier.fit(numbers(random, 19, 39))
        found = classifier.predict(transcripts_of(test))
        certain = np.array([not each.uncertain for each in found])
        wrong = certain & ((probabilities(found) >= 0.5) != truth(test))
        errors.append([wrong[truth(test)].mean(), wrong[~truth(test)].mean()])
        answered.append(certain.mean())
    sampling_error = np.std(errors, axis=0) / np.sqrt(len(errors))
    assert (np.mean(errors, axis=0) <= rate + 2 * sampling_error).all()
    assert np.mean(answered) > 0.4


def test_a_biased_model_is_not_believed_about_the_label_it_favours():
    random = np.random.default_rng(0)
    training, test = numbers(random, 40, 40), numbers(random, 0, 200)
    found = predictions("zero-shot", training, test, biased_model(), abstain=0.1)
    assert accuracy(found, test) == 0
    assert np.mean([each.uncertain for each in found]) > 0.8


def test_too_few_texts_for_the_rate_are_refused_before_any_model_call():
    resources = MemoryResources()
    with pytest.raises(DeltaKnnError, match=r"needs 9 training texts of each.*8 P.*0\.112"):
        predictions("zero-shot", corpus(16), corpus(2), resources, abstain=0.1)
    assert not resources.asked
    assert predictions("zero-shot", corpus(18), corpus(2), abstain=0.1)


@pytest.mark.parametrize("rate", [0, 1, 10, float("nan")])
def test_the_rate_is_a_fraction(rate):
    with pytest.raises(UsageError, match="between 0 and 1"):
        predictions("length", corpus(20), corpus(2), abstain=rate)
