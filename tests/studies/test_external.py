"""A frozen screener on another cohort."""

import pytest

from deltaknn_cli import api
from tests.cohort import cohort

THERE = ("evaluate", "--screener", "home", "--test", "other")


def scored(rows):
    return [row | {"mmse": 29 - row["text"].count(" u")} for row in rows]


@pytest.fixture
def home(cli):
    cli.ingest(rows := scored(cohort(40)))
    cli("fit", "home", "--methods", "ngram,lr", "--shareable", "--sensitivity", 0.9)
    return rows


@pytest.fixture
def other(cli, home):
    cli.ingest(rows := scored(cohort(14, seed=1, prefix="t")), "--dataset", "other")
    return rows


def test_it_gives_the_verdicts_that_classify_gives(cli, other):
    result = cli.json(*THERE, "--report", "r.html", "--permutations", 19)
    verdicts = cli.json("classify", "cohort.csv", "--screener", "home")["results"]
    assert [(each["predicted"], each["probabilities"]) for each in result["predictions"]] == [
        (each["label"], pytest.approx(each["probabilities"])) for each in verdicts
    ]
    [found] = result["methods"].values()
    assert found["sensitivity"] == sum(each["label"] == "P" for each in verdicts[::2]) / 7
    mean = sum(each["probabilities"]["P"] for each in verdicts) / 14
    assert found["calibration"]["expected"]["value"] == pytest.approx(mean)
    assert found["permutation_test"] == "labels shuffled, predictions fixed"
    assert result["screener"]["fingerprint"] in result["methods_paragraph"]
    assert "cross-validation" not in result["methods_paragraph"] and not result["warnings"]
    shown = cli(*THERE).stdout
    assert "Its own 40 people" in shown and "Calibration" in shown


def test_people_whom_it_learnt_from_are_named_and_left_out(cli, home):
    rows = cohort(14, seed=1, prefix="t")
    rows[0]["participant"] = "s04"
    rows[1]["text"], rows[3]["participant"] = home[1]["text"], "t01"
    rows[2]["text"] = home[2]["text"].replace(".", " too.")
    cli.ingest(rows, "--dataset", "other")
    result = cli.json(*THERE)
    assert len(result["predictions"]) == 10
    assert "learnt from them: s04, t01, t02" in result["warnings"][0]
    assert "learnt from everyone" in cli.fails("evaluate", "--screener", "home")


def test_a_file_is_tested_in_another_store_beside_methods_trained_there(cli, home, other):
    cli("export", "screener", "home.screener")
    cli.ingest(other, "--db", "away.db")
    lab = api.open_store("away.db")
    result = lab.evaluate(screener="home.screener", methods=["lr"], folds=2, repeats=2)
    assert (
        result["methods"]["screener"]["brier"] == cli.json(*THERE)["methods"]["screener"]["brier"]
    )
    assert result["against"] == "screener" and result["methods"]["lr"]["difference"]
    assert "cannot be recognised" in result["warnings"][0]
    cli.ingest(home, "--db", "copy.db")
    assert "everyone" in cli.fails("evaluate", "--screener", "home.screener", "--db", "copy.db")


def test_a_screener_of_a_number_stands_beside_the_cohorts_own_mean(cli, other):
    cli("fit", "score", "--methods", "ngram", "--target", "mmse")
    found = cli.json("evaluate", "--screener", "score", "--dataset", "other")["methods"]
    assert list(found) == ["screener", "mean"] and found["screener"]["rmse"] < found["mean"]["rmse"]


def test_what_a_frozen_screener_cannot_do_is_refused(cli, other):
    assert "frozen" in cli.fails(*THERE, "--calibrate", status=2)
    assert "predicts a label" in cli.fails(*THERE, "--target", "mmse", status=2)
    cli.ingest(other, "--dataset", "three", "--task", "cookie-theft-mci")
    assert "has the labels P, H" in cli.fails("evaluate", "--screener", "home", "--test", "three")
