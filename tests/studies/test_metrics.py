import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import differentiate, optimize, stats
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from deltaknn_cli.core.task import LabelNames, PromptWording, Task
from deltaknn_cli.studies.statistics import clinical, intervals
from deltaknn_cli.studies.statistics.clinical import predictive_values
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.studies.statistics.metrics import LabelScorer, NumberScorer, auc


def task_of(count):
    labels = {name: LabelNames() for name in "abcdefghij"[:count]}
    return Task(name="t", positive="a", labels=labels, prompt=PromptWording("?"))


def two(first):
    return np.stack([first, 1 - np.asarray(first)], axis=-1)


def scored(cases, first, people=None):
    people = np.arange(len(cases)) if people is None else people
    return LabelScorer(task_of(2), np.where(cases, 0, 1), people)(two(first))


def share(right, of):
    return Estimate(right / of, 0, *intervals.wilson(right / of, of))


def ends(estimate):
    return estimate.low, estimate.high


def test_a_worked_example():
    # Right: 0.9, 0.6 and 0.1. Of six pairs the positive wins four, ties one and loses one.
    found = scored([True, True, True, False, False], [0.9, 0.6, 0.3, 0.6, 0.1]).estimates
    brier = (0.01 + 0.16 + 0.49 + 0.36 + 0.01) / 5
    assert [each.value for each in found.values()] == pytest.approx(
        [3 / 5, 4.5 / 6, 2 / 3, 1 / 2, brier, 7 / 12, 7 / 12]
    )


@settings(max_examples=25)
@given(st.integers(2, 10), st.integers(0, 1000))
def test_every_metric_is_scikit_learns(count, seed):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(count), random.integers(count, size=30))
    given = softmax(random.integers(3, size=(len(truth), count)) + np.eye(count)[truth], axis=1)
    said = given.argmax(axis=1)
    scores = LabelScorer(task_of(count), truth, np.arange(len(truth)))(given)
    two_labels = metrics.roc_auc_score(truth == 0, given[:, 0])
    assert {name: each.value for name, each in scores.estimates.items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, said),
            "auc": metrics.roc_auc_score(truth, given, multi_class="ovr")
            if count > 2
            else two_labels,
            "sensitivity": metrics.recall_score(truth == 0, said == 0),
            "specificity": metrics.recall_score(truth != 0, said != 0),
            "brier": metrics.brier_score_loss(truth, given, scale_by_half=True),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, said),
            "macro_f1": metrics.f1_score(truth, said, average="macro"),
        }
    )
    recalls = metrics.recall_score(truth, said, average=None)
    assert [each.value for each in scores.sensitivities.values()] == pytest.approx(recalls)
    assert all(0 <= e.low <= e.value <= e.high <= 1 for e in scores.estimates.values())


@given(st.lists(st.integers(1, 3), min_size=5, max_size=5))
def test_a_weighted_auc_is_scikit_learns(counts):
    truth, first = np.array([0, 0, 0, 1, 1]), [0.9, 0.6, 0.3, 0.6, 0.1]
    [found] = auc(truth, two(first), np.array([counts], float))
    assert found == pytest.approx(metrics.roc_auc_score(truth == 0, first, sample_weight=counts))


def test_given_verdicts_count_for_everything_but_the_ranking():
    scorer = LabelScorer(task_of(2), np.array([0, 0, 1, 1]), np.arange(4))
    found = scorer(two([0.4, 0.3, 0.2, 0.1]), predicted=np.array([0, 0, 0, 1])).estimates
    assert [found[name].value for name in ("sensitivity", "specificity", "auc")] == [1, 0.5, 1]


def test_runs_give_a_mean_and_a_standard_deviation():
    runs = [[0.9, 0.6, 0.3, 0.6, 0.1], [1, 1, 1, 0, 0]]
    accuracy = scored([True, True, True, False, False], runs).estimates["accuracy"]
    assert (accuracy.value, accuracy.sd) == pytest.approx((0.8, 0.08**0.5))


@pytest.mark.parametrize(("right", "of"), [(8, 8), (0, 5), (7, 20), (1, 1)])
def test_a_shares_interval_is_wilsons(right, of):
    expected = stats.binomtest(right, of).proportion_ci(method="wilson")
    found = scored([True] * of, [1.0] * right + [0.0] * (of - right)).estimates["sensitivity"]
    assert ends(found) == pytest.approx(tuple(expected), abs=1e-8)


def test_no_interval_collapses_on_a_perfect_result():
    cases = np.arange(16) < 8
    perfect = scored(cases, cases.astype(float))
    assert all(each.high - each.low > 0.04 for each in perfect.estimates.values())
    assert perfect.less(perfect)["auc"].low < -0.1


def test_more_visits_of_the_same_people_narrow_nothing():
    cases, first = np.arange(40) % 2 == 0, np.random.default_rng(0).random(40)
    again = scored(cases.repeat(4), first.repeat(4), np.arange(40).repeat(4)).estimates
    for name, once in scored(cases, first).estimates.items():
        assert ends(again[name]) == pytest.approx(ends(once))


def test_the_variance_of_an_auc_is_hanley_and_mcneils():
    """Their worked example of 1982, and Mann and Whitney's variance at chance."""
    assert intervals.auc_variance(0.893, 51, 58) ** 0.5 == pytest.approx(0.032, abs=0.001)
    assert intervals.auc_variance(0.5, 8, 20) == pytest.approx((8 + 20 + 1) / (12 * 8 * 20))
    for end in intervals.newcombe(0.893, [(51, 58), (58, 51)]):
        assert abs(end - 0.893) / intervals.auc_variance(end, 51, 58) ** 0.5 == pytest.approx(
            1.96, abs=1e-3
        )


def test_a_paired_difference_is_newcombes():
    """His example of 1998: of 50 pairs, 36 agree, 12 favour one side and 2 the other."""
    one, other = [1.0] * 48 + [0.0] * 2, [1.0] * 36 + [0.0] * 12 + [1.0] * 2
    found = scored([True] * 50, one).less(scored([True] * 50, other))["sensitivity"]
    assert ends(found) == pytest.approx((0.0569, 0.3404), abs=0.003)


def test_pairing_finds_a_difference_that_the_two_intervals_hide():
    worse, better = (scored([True] * 100, (np.arange(100) < n).astype(float)) for n in (80, 86))
    assert better.estimates["accuracy"].low < worse.estimates["accuracy"].value
    assert better.less(worse)["accuracy"].excludes_zero


def test_the_folds_intercepts_do_not_put_a_constant_below_chance():
    truth, intercepts = np.array([0, 0, 1, 0, 1, 1]), np.repeat([-0.7, 0.7], 3)
    scorer, given = LabelScorer(task_of(2), truth, np.arange(6)), two(expit(intercepts))
    assert scorer(given).estimates["auc"].value < 0.4
    assert scorer(given, baselines=np.outer(intercepts, [1, 0])).estimates["auc"].value == 0.5


def test_folds_that_nearly_agree_leave_the_auc_of_three_uneven_labels_as_it_is():
    random, shares = np.random.default_rng(0), [0.8, 0.15, 0.05]
    truth = random.choice(3, 300, p=shares)
    intercepts = np.log(shares) + random.normal(0, 1e-6, (10, 3)).repeat(30, axis=0)
    given = softmax(intercepts + np.eye(3)[truth] + random.normal(size=(300, 3)), axis=1)
    found = LabelScorer(task_of(3), truth, np.arange(300))(given, baselines=intercepts)
    expected = metrics.roc_auc_score(truth, given, multi_class="ovr")
    assert found.estimates["auc"].value == pytest.approx(expected, abs=1e-3)


def test_predictive_values_are_bayes_with_the_interval_of_a_ratio():
    """The ratio of 7 in 34 to 1 in 34 lies from 1.15 to 41.98 (Fagerland and Newcombe, 2013)."""
    found = predictive_values(share(7, 34), share(33, 34), 0.1)
    assert found["ppv"].value == pytest.approx(0.7 / (0.7 + 0.9))
    assert found["npv"].value == pytest.approx(33 * 0.9 / (33 * 0.9 + 27 * 0.1))
    ratios = [9 * end / (1 - end) for end in ends(found["ppv"])]
    assert ratios == pytest.approx([1.15, 41.98], abs=0.01)
    perfect = predictive_values(share(8, 8), share(8, 8), 0.1)["ppv"]
    assert perfect.low < 0.3 and perfect.value == perfect.high == 1


def test_errors_are_scikit_learns():
    truth, said = np.random.default_rng(0).normal(size=(2, 30))
    found = NumberScorer(truth, np.arange(30))(said).estimates
    assert found["rmse"].value == pytest.approx(metrics.root_mean_squared_error(truth, said))
    assert found["mae"].value == pytest.approx(metrics.mean_absolute_error(truth, said))


def coverage(trial, true, trials=200):
    random = np.random.default_rng(0)
    found = [trial(random) for _ in range(trials)]
    return {
        name: np.mean([each[name].low <= value <= each[name].high for each in found])
        for name, value in true.items()
    }


@pytest.mark.parametrize("people", [8, 20, 50])
@pytest.mark.parametrize(("gap", "visits"), [(1, 1), (2.5, 1), (2, 3)])
def test_intervals_cover_the_truth(people, gap, visits):
    cases, who = (np.arange(2 * people) < people).repeat(visits), np.arange(2 * people)
    scorer = LabelScorer(task_of(2), np.where(cases, 0, 1), who.repeat(visits))

    def trial(random):
        own = 0.8 * random.normal(size=2 * people).repeat(visits)
        scores = own + 0.6 * random.normal(size=len(cases)) + gap * (cases - 0.5)
        return scorer(two(expit(scores))).estimates

    true = dict.fromkeys(("sensitivity", "balanced_accuracy"), stats.norm.cdf(gap / 2))
    found = coverage(trial, true | {"auc": stats.norm.cdf(gap / 2**0.5)})
    assert min(found.values()) >= 0.9, found


def test_intervals_cover_the_truth_of_three_uneven_labels():
    def drawn(random, truth):
        return softmax(random.normal(size=(len(truth), 3)) + np.eye(3)[truth], axis=1)

    truth = np.repeat([0, 1, 2], [8, 8, 40])
    scorer, many = LabelScorer(task_of(3), truth, np.arange(56)), truth.repeat(1000)
    given = drawn(np.random.default_rng(1), many)
    true = {
        "auc": metrics.roc_auc_score(many, given, multi_class="ovr"),
        "macro_f1": metrics.f1_score(many, given.argmax(axis=1), average="macro"),
        "brier": metrics.brier_score_loss(many, given, scale_by_half=True),
    }
    found = coverage(lambda random: scorer(drawn(random, truth)).estimates, true)
    assert min(found.values()) >= 0.9, found


def test_intervals_cover_the_true_error():
    scorer = NumberScorer(np.zeros(20), np.arange(20))
    true = {"rmse": 1, "mae": (2 / np.pi) ** 0.5}
    found = coverage(lambda random: scorer(random.normal(size=20)).estimates, true)
    assert min(found.values()) >= 0.9, found


def test_the_calibration_slope_is_the_maximum_likelihood_one_with_walds_interval():
    random = np.random.default_rng(0)
    scores = random.normal(size=200)
    cases = random.random(200) < expit(scores / 2)

    def loss(line):
        return -stats.bernoulli.logpmf(cases, expit(line[0] * scores + line[1])).sum()

    best = optimize.minimize(loss, [1, 0]).x
    curvature = differentiate.hessian(lambda x: np.apply_along_axis(loss, 0, x), best).ddf
    reach = 1.96 * np.linalg.inv(curvature)[0, 0] ** 0.5
    slope = clinical.calibration(cases, expit(scores), np.arange(200))["slope"]
    assert ends(slope) == pytest.approx((best[0] - reach, best[0] + reach), abs=1e-3)


def test_calibration_groups_are_scikit_learns():
    given, chance = np.random.default_rng(0).random((2, 53))
    observed, predicted = calibration_curve(chance < given, given, n_bins=5, strategy="quantile")
    found = clinical.calibration_bins(chance < given, given)
    assert [each[1:] for each in found] == [
        pytest.approx(pair) for pair in zip(predicted, observed, strict=True)
    ]


def test_net_benefit_is_true_positives_less_weighed_false_ones():
    """Vickers and Elkin's (2006) formula: TP / n - FP / n x t / (1 - t)."""
    given, chance = np.random.default_rng(0).random((2, 50))
    cases = chance < given
    _, false, _, true = metrics.confusion_matrix(cases, given >= 0.2).ravel()
    found = clinical.net_benefit(cases, given, 0.2, cases.mean())
    assert found == pytest.approx(true / 50 - false / 50 * 0.2 / 0.8)
