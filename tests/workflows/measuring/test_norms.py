import json
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from deltaknn_cli.methods.profiling.control_norms import norm_of
from tests.cohort import cohort, write_csv
from tests.conftest import on_screen

TASK = """name = "room"
positive = "P"
labels = { P = {}, H = {} }
prompt = { question = "P or H?" }
"""


def people(generator, count):
    return [
        {"age": float(age), "education": float(years), "sex": str(sex)}
        for age, years, sex in zip(
            generator.integers(55, 90, count),
            generator.integers(4, 20, count),
            generator.choice(["female", "male"], count),
            strict=True,
        )
    ]


def design(facts):
    return np.array([[1, f["age"], f["education"], f["sex"] == "female"] for f in facts], float)


def test_a_percentile_is_that_of_the_regressions_prediction_interval():
    generator = np.random.default_rng(0)
    *facts, new = people(generator, 41)
    values = design(facts) @ [60, -0.4, 1, 2] + generator.normal(0, 3, 40)
    norm = norm_of(values, facts)
    scores, score = (stats.boxcox(1 + np.array(v) / norm.scale, norm.power) for v in (values, [40]))
    fitted = sm.OLS(scores, design(facts)).fit().get_prediction(design([new]))
    t = (score - fitted.predicted_mean) / fitted.se_obs
    rank = norm.rank(40, new)
    assert rank.percentile == pytest.approx(100 * stats.t.cdf(t[0], 36))
    assert rank.adjusted_for == ("age", "education", "sex")
    assert [norm.rank(end, new).percentile for end in rank[1:3]] == pytest.approx([5, 95])
    alone = (score[0] - scores.mean()) / scores.std(ddof=1) / np.sqrt(1 + 1 / 40)
    assert norm.rank(40, {}).percentile == pytest.approx(100 * stats.t.cdf(alone, 39))
    assert norm.rank(40, {"age": 70.0}).adjusted_for == ("age",)
    assert norm_of(values[:19], facts[:19]).rank(40, new).adjusted_for == ()


@pytest.mark.parametrize("controls", [8, 30, 200])
@pytest.mark.parametrize("skewed", [False, True])
def test_a_tenth_of_unseen_controls_fall_outside(controls, skewed):
    outside = []
    for seed in range(60):
        generator = np.random.default_rng(seed)
        facts = people(generator, controls + 25)
        values = design(facts) @ [8, -0.03, 0.05, 0.1] + generator.normal(0, 0.6, len(facts))
        values = np.exp(values) if skewed else values
        norm = norm_of(values[:controls], facts[:controls])
        unseen = zip(values[controls:], facts[controls:], strict=True)
        outside += [norm.rank(*person).is_unusual for person in unseen]
    assert 0.07 <= np.mean(outside) <= 0.13


def percentiles(cli, *words):
    return cli.json("measure", "new.txt", "--norms", *words)["documents"][0]["percentiles"]


def test_norms_are_of_the_controls_alone_each_once_and_travel_without_them(cli):
    rows = [row | {"age": 60 + n, "visit": 1} for n, row in enumerate(cohort(44))]
    Path("new.txt").write_text("The um thing is uh um there and uh that one um is going over.")
    cli.ingest(rows)
    first = percentiles(cli, "train")
    assert first["fillers"] > 95 > 5 > first["units"]
    assert first["speech_rate"] is None
    later = [
        row | {"id": f"{row['id']}b", "visit": 2, "text": f"Uh {row['id']} um."} for row in rows
    ]
    cli.ingest([*rows[1::2], *later[1::2]], "--dataset", "controls")
    assert percentiles(cli, "controls") == first

    assert cli.json("export", "norms", "lab.norms")["controls"] == 22
    written = Path("lab.norms").read_text()
    assert not any(row["id"] in written or row["text"].split()[-1][:-1] in written for row in rows)
    assert percentiles(cli, "lab.norms", "--db", "none.db") == first
    cli("export", "norms", "lab.norms")
    assert "something else" in cli.fails("export", "norms", "cohort.csv")
    Path("lab.norms").write_text(written[:500])
    assert "not a file of norms" in cli.fails("measure", "new.txt", "--norms", "lab.norms")
    assert "neither a dataset" in cli.fails("measure", "new.txt", "--norms", "trian")


def test_one_odd_control_cannot_be_worked_out_from_the_norms():
    norm = norm_of(np.array([0.0] * 29 + [7.31]), people(np.random.default_rng(0), 30))
    assert vars(norm) == {"value": 0, "below": 0, "equal": 29, "above": 1}
    assert (norm.rank(3, {}).is_unusual, norm.rank(0, {}).is_unusual) == (True, False)


def test_too_few_controls_or_another_language_give_no_percentile(cli):
    cli.ingest(cohort(8))
    Path("new.txt").write_text(
        "La madre está lavando los platos y el niño se va a caer del taburete."
    )
    assert "Norms take 5 controls" in cli.fails("measure", "new.txt", "--norms", "train")
    cli.ingest(cohort(12))
    assert set(percentiles(cli, "train").values()) == {None}


def test_a_picture_with_no_list_has_the_controls_core_words(cli):
    Path("room.toml").write_text(TASK)
    seen = ["o gato dorme", "os cachorros latem", "a janela abre", "uma cama grande"]
    rows = [
        {
            "id": f"p{n}",
            "label": "H",
            "text": f"Ela disse que {seen[n % 2]} e {seen[2]} para o {n}.",
        }
        for n in range(12)
    ]
    rows[0]["text"] += f" Tem {seen[3]}."
    cli.ingest(rows, "--task", "room.toml")
    cli("export", "norms", "room.norms")
    core = json.loads(Path("room.norms").read_text())["controls"][""]["core_words"]
    assert {"gato", "cachorro", "janela"} <= set(core)
    assert "cama" not in core
    Path("new.txt").write_text("Tem um cachorro e os gatos em uma cama que não é para eles.")
    [new] = cli.json("measure", "new.txt", "--norms", "room.norms")["documents"]
    assert new["measures"]["units"] == 2


def test_a_verdict_and_a_history_rest_on_the_same_norms(cli):
    rows = [row | {"age": 60 + n % 23} for n, row in enumerate(cohort(48))]
    cli.ingest(rows)
    cli("fit", "--methods", "ngram")
    text = "The um thing is uh um there and uh that one um is going over the sink."
    write_csv("new.csv", [{"id": "new", "text": text, "age": 70}])
    [profile] = cli.json("measure", "new.csv", "--norms", "train")["documents"]
    [verdict] = cli.json("classify", "new.csv")["results"]
    for measure in verdict["evidence"]["measures"]:
        assert measure["value"] == profile["measures"][measure["name"]]
        assert measure["percentile"] == pytest.approx(
            profile["percentiles"][measure["name"]], abs=0.01
        )
    assert "The ranges allow for this speaker's age." in on_screen(cli("classify", "new.csv"))
    [visit] = cli.json("history", "s00")["visits"]
    [stored, *_] = cli.json("measure", "--norms", "train")["documents"]
    assert visit["percentiles"]["units"] == pytest.approx(stored["percentiles"]["units"], abs=0.01)
