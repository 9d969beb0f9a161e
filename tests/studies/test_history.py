"""One person over time."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.special import logit

from deltaknn_cli import api
from deltaknn_cli.readers.people.visits import in_order
from deltaknn_cli.store.store import open_store
from deltaknn_cli.studies.history import variation
from tests.cohort import cohort
from tests.store.test_store import sql

HEALTHY = "The boy stool cookie mother sink water window plate curtain boy cookie"
IMPAIRED = "The um thing uh there um that going uh something it um over uh one"


@pytest.fixture
def visits(cli):
    """Twelve stable people with two visits, and one who declines. Visit 10 comes after 2."""
    stable = [
        row | {"participant": f"p{n % 12}", "visit": 1 + n // 12, "mmse": 20 + n % 2 * 8}
        for n, row in enumerate(cohort(24))
    ]
    course = [(10, IMPAIRED, "AD", 19), (1, HEALTHY, "control", 29), (2, f"{HEALTHY} um", "H", "")]
    own = [
        {"id": f"x{visit}", "text": text, "label": label, "participant": "x"}
        | {"visit": visit, "mmse": mmse}
        for visit, text, label, mmse in course
    ]
    cli.ingest(stable + own)


def test_visits_are_in_order_and_a_change_is_judged_by_stable_people(cli, visits):
    history = cli.json("history", "x", "--report", "x.html", "--figures", "f")
    first, second, last = history["visits"]
    assert [each["diagnosis"] for each in history["visits"]] == ["control", "H", "AD"]
    assert (first["mmse"], last["mmse"], history["people_learnt_from"]) == (29, 19, 12)
    assert (second["beyond_variation"], last["beyond_variation"]) == (False, True)
    reach = logit(history["stable_range"][1]) - logit(first["score"])
    assert reach == pytest.approx(history["variation"]["reliable_change"])
    assert "rise beyond noise" in Path("x.html").read_text() and Path("f/history.svg").exists()
    assert "rise beyond noise" in cli("history", "x").stdout
    assert api.open_store().history("x") == history


def test_a_number_is_predicted_for_a_visit_that_lacks_it(cli, visits):
    first, second, last = cli.json("history", "x", "--target", "mmse")["visits"]
    assert "mmse" not in second and min(first["score"], second["score"]) > 25 > last["score"]


def test_without_repeat_visits_no_change_is_judged(cli):
    cli.ingest(cohort(12))
    assert cli.json("history", "s01")["variation"] is None
    assert "cannot be judged" in cli("history", "s01").stdout
    assert "Did you mean s01" in cli.fails("history", "s01x")


def visited(cli, column, occasions):
    """Stored so that neither the ids nor the rows are in order."""
    ids = ["xm", "xz", "xa", "xq"]
    own = [
        {
            "id": f"{id_}{id_}",
            "text": f"{HEALTHY} {n}",
            "label": "H",
            "participant": "p",
            column: at,
        }
        for n, (id_, at) in enumerate(zip(ids, occasions, strict=False))
    ]
    cli.ingest([*reversed(own), *(row | {column: ""} for row in cohort(12))])
    return [row["id"] for row in own]


@pytest.mark.parametrize(
    "occasions",
    [
        ["20/11/2022", "15/03/2024"],
        ["11/20/2022", "01/02/2023", "02/01/2023"],
        ["03/04/2022", "01/02/2023"],
        ["Nov 2022", "3 Feb 2023", "03/2024"],
        ["Q4 2022", "Q1 2023"],
        ["baseline", "6 weeks", "3 months", "1 year"],
        ["screening_arm_1", "baseline_arm_1", "month_6_arm_1", "year_1_arm_1"],
        ["bl", "m06", "m12", "y2"],
        ["2 weeks before", "1 week before", "day 3"],
        ["-2", "-1", "1.25", "1.5"],
        ["pre", "post", "follow-up", "final"],
        ["immediately", "delayed"],
        ["first", "second", "third", "fourth"],
        ["IV", "V", "IX"],
        ["V1", "visit 2", "10"],
    ],
    ids=", ".join,
)
def test_visits_are_ordered_by_what_they_are(cli, occasions):
    ids = visited(cli, "visit", occasions)
    with open_store(Path("deltaknn.db")) as store:
        documents = store.documents.of("train")
    own = [each for each in documents if each.person == "p"]
    assert [each.transcript.id for each in in_order(own, documents)] == ids


@pytest.mark.parametrize(
    ("column", "occasions"),
    [
        ("visit", ["01/02/2024", "02/01/2024"]),
        ("date", ["01/02/2024", "02/01/2024"]),
        ("visit", ["spring", "autumn"]),
        ("visit", ["2", "post"]),
        ("visit", ["1", ""]),
    ],
)
def test_an_order_that_cannot_be_known_is_refused_until_a_table_gives_it(cli, column, occasions):
    ids = visited(cli, column, occasions)
    assert "came first" in cli.fails("history", "p")
    Path("dates.csv").write_text(f"id,date\n{ids[0]},2024-01-02\n{ids[1]},2024-02-01\n")
    cli("ingest", "--labels", "dates.csv")
    assert [each["id"] for each in cli.json("history", "p")["visits"]] == ids


def test_no_change_is_judged_between_a_typed_visit_and_a_recognised_one(cli, visits):
    sql("UPDATE documents SET details = json_set(details, '$.recogniser', 'w') WHERE name = 'x10'")
    judged = [each["beyond_variation"] for each in cli.json("history", "x")["visits"]]
    assert judged == [False, False, None]


def test_no_change_is_judged_in_a_score_that_is_at_chance(cli, visits):
    sql("UPDATE documents SET label = iif(substr(participant, 2) + 0 < 6, 'P', 'H')")
    assert {each["beyond_variation"] for each in cli.json("history", "x")["visits"]} == {None}


def test_the_variation_is_the_residual_of_a_one_way_anova():
    people = [np.random.default_rng(n).normal(n, size=2 + n % 3) for n in range(8)]
    everything = np.concatenate(people)
    between = sum(len(own) * (own.mean() - everything.mean()) ** 2 for own in people) / 7
    assert variation(people).sd ** 2 == pytest.approx(between / stats.f_oneway(*people).statistic)


def test_one_stable_person_in_twenty_seems_to_change():
    random = np.random.default_rng(0)
    seems = [
        abs(np.diff(random.normal(size=2))) > variation(random.normal(size=(6, 2))).reliable_change
        for _ in range(1500)
    ]
    assert np.mean(seems) == pytest.approx(0.05, abs=0.015)
