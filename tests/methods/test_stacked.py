from collections import Counter

import pytest
from scipy.special import expit, logit

from deltaknn_cli.core.errors import DeltaKnnError
from tests.methods.doubles import (
    MemoryResources,
    auc,
    brier,
    corpus,
    guessing,
    predictions,
    probabilities,
)

pytestmark = pytest.mark.filterwarnings("error")


def test_a_member_that_only_guesses_does_no_harm():
    test = corpus(60, draw=99)
    found = predictions("stacked", corpus(40), test)
    assert auc(found, test) > 0.98
    assert brier(found, test) < 0.05


def test_the_one_member_that_knows_is_followed():
    training, test = corpus(40, signal=False), corpus(100, draw=99, signal=False)
    labels = {each.transcript: each.label for each in training + test}

    def knowing_but_biased(question):
        return expit(5 + 3 * (labels[question.target] == "P") + logit(guessing(question)))

    resources = MemoryResources(knowing_but_biased)
    alone, stacked = (predictions(m, training, test, resources) for m in ("delta-knn", "stacked"))
    assert auc(stacked, test) > auc(alone, test) - 0.02
    assert brier(stacked, test) < 0.1 < brier(alone, test)


@pytest.mark.parametrize("draw", range(3))
def test_forty_texts_of_noise_give_no_confident_verdicts(draw):
    test = corpus(60, draw=99, signal=False)
    found = probabilities(predictions("stacked", corpus(40, draw, signal=False), test))
    assert abs(found - 0.5).mean() < 0.15


@pytest.mark.parametrize("calibrate", [False, True])
def test_contributions_add_up_to_the_log_odds(calibrate):
    for each in predictions("stacked", corpus(20), corpus(4, draw=9), calibrate=calibrate):
        assert each.contributions.keys() > {"delta-knn", "probe", "ngram", "lr"}
        assert sum(own[0] for own in each.contributions.values()) == pytest.approx(
            logit(each.probabilities[0])
        )


def test_delta_knns_selection_and_replies_are_passed_on():
    stacked, alone = (
        predictions(method, corpus(20), corpus(2, draw=9), runs=2)[0]
        for method in ("stacked", "delta-knn")
    )
    assert [(t.selection, t.reply) for t in stacked.trials] == [
        (t.selection, t.reply) for t in alone.trials
    ]
    assert len(stacked.trials) == 2


@pytest.mark.parametrize("method", ["stacked", "delta-knn"])
def test_each_training_text_costs_one_call_however_the_method_is_wrapped(method):
    resources, training = MemoryResources(), corpus(20)
    predictions(method, training, corpus(2, draw=9), resources, calibrate=True, abstain=0.2)
    assert list(Counter(each.target for each in resources.asked).values()) == [1] * 22
    for context, target, _ in resources.asked:
        assert target not in [each.transcript for each in context]


def test_too_few_texts_to_hold_any_out():
    with pytest.raises(DeltaKnnError, match="too few participants"):
        predictions("stacked", corpus(2), corpus(2, draw=9), shots=2)
