import random
from pathlib import Path

import pandas
import pytest
import statsmodels.formula.api as formulas
from scipy import stats
from statsmodels.stats.meta_analysis import effectsize_smd
from statsmodels.stats.multitest import multipletests

from tests.cohort import cohort, read_csv
from tests.conftest import on_screen


def with_facts(rows):
    """Patients are older, and had less schooling."""
    draw = random.Random(1)
    return [
        row
        | {"age": draw.randrange(60, 80) + 4 * (row["label"] == "P"), "sex": draw.choice("FM")}
        | {"education": draw.randrange(8, 18) - 5 * (row["label"] == "P"), "site": "AB"[n // 2 % 2]}
        for n, row in enumerate(rows)
    ]


@pytest.fixture
def rows(cli):
    rows = with_facts(cohort(60, words=24))
    cli.ingest(rows, "--fact", "site")
    return rows


@pytest.mark.parametrize("facts", [[], ["age", "education", "sex"]])
def test_it_agrees_with_statsmodels(cli, rows, facts):
    found = cli.json("compare", *["--adjust", ",".join(facts)] * bool(facts))["measures"]
    cli("measure", "--output", "table.csv")
    table = pandas.read_csv("table.csv")
    for name in ("words", "fillers", "units", "word_frequency"):
        model = formulas.ols(" + ".join([f"{name} ~ label", *facts]), table).fit()
        ours, term = found[name], "label[T.P]"
        assert ours["p_value"] == pytest.approx(model.pvalues[term], rel=1e-6)
        assert ours["difference"] == pytest.approx(model.params[term])
        correction = 1 - 3 / (4 * model.df_resid - 1)
        assert ours["effect"] == pytest.approx(correction * model.params[term] / model.scale**0.5)
        unit = correction * model.bse[term] / model.scale**0.5
        tails = [
            stats.nct.cdf(model.tvalues[term], model.df_resid, e / unit) for e in ours["interval"]
        ]
        assert tails == pytest.approx([0.975, 0.025], abs=1e-4)
    if not facts:
        groups = (table.fillers[table.label == label] for label in "PH")
        g, _ = effectsize_smd(*(n for v in groups for n in (v.mean(), v.std(), len(v))))
        assert found["fillers"]["effect"] == pytest.approx(g, rel=1e-3)
    corrected = multipletests([m["p_value"] for m in found.values()], method="fdr_bh")[1]
    assert [m["q_value"] for m in found.values()] == pytest.approx(corrected)


def test_a_person_counts_once(cli, rows):
    once = cli.json("compare")["measures"]["fillers"]
    again = [
        r | {"id": f"{r['id']}b", "visit": 2, "text": r["text"].replace("The", "A")} for r in rows
    ]
    converted = rows[1] | {"id": "s01c", "visit": 3, "label": "P", "text": "Uh um uh um the um."}
    cli.ingest([*again, converted], "--fact", "site")
    result = cli.json("compare")
    assert result["measures"]["fillers"]["p_value"] == pytest.approx(once["p_value"])
    assert result["subset"]["left_out"] == [{"id": "s01c", "reason": "after a change of diagnosis"}]


def test_shuffled_labels_show_nothing(cli):
    rows, found = cohort(40, words=24), 0
    for seed in range(10):
        labels = random.Random(seed).sample(["P"] * 10 + ["H"] * 30, 40)
        cli.ingest(
            [r | {"label": n} for r, n in zip(rows, labels, strict=True)], "--db", f"{seed}.db"
        )
        measures = cli.json("compare", "--db", f"{seed}.db")["measures"].values()
        found += any(measure["q_value"] < 0.05 for measure in measures)
    assert found <= 1


def test_the_report_has_a_forest_plot_and_evaluates_has_the_table(cli, rows):
    result = cli("compare", "--report", "page.html", "--figures", "plots", "--output", "out.csv")
    assert "30 P against 30 H" in on_screen(result)
    assert "--adjust or --match age,education" in " ".join(result.stderr.split())
    assert "What differs between the groups" in Path("page.html").read_text()
    assert "Fillers per 100 words" in Path("plots/forest.svg").read_text()
    assert read_csv("out.csv")[0][-2:] == ["p_value", "q_value"]
    cli("evaluate", "--methods", "length", "--report", "all.html")
    assert "Fillers per 100 words" in Path("all.html").read_text()


@pytest.mark.parametrize(
    "command", [["compare"], ["evaluate", "--methods", "length"], ["fit", "--methods", "lr"]]
)
def test_where_and_match_choose_the_same_people_in_every_command(cli, rows, command):
    by_id = {row["id"]: row for row in rows}
    subset = cli.json(*command, "--where", "Site=a", "--where", "age>=62")["subset"]
    left = {row["id"] for row in rows if row["site"] != "A" or row["age"] < 62}
    assert {text["id"] for text in subset["left_out"]} == left

    result = cli.json(*command, "--match", "education,sex")
    subset = result["subset"]
    kept = pandas.DataFrame(map(by_id.get, by_id.keys() - {t["id"] for t in subset["left_out"]}))
    patients, controls = (kept[kept.label == label] for label in "PH")
    assert len(patients) == len(controls) == subset["people"]["P"] >= 10
    assert sorted(patients.sex) == sorted(controls.sex)
    assert abs(patients.education.mean() - controls.education.mean()) < 0.3
    assert (
        subset["balance"]["education"]["before"]
        > 0.5
        > 0.1
        >= subset["balance"]["education"]["after"]
    )
    used = result.get("screener") and result["screener"]["record"]["people"]
    used = used or len(result.get("predictions", ())) or sum(result["measures"]["words"]["people"])
    assert used == len(kept)
    assert "Left out, no match" in on_screen(cli(*command, "--match", "education,sex"))


def test_groups_leave_a_label_out_of_the_task(cli, engine):
    rows = [r | {"label": "MCI"} if n % 6 < 2 else r for n, r in enumerate(cohort(36))]
    cli.ingest(rows, "--task", "cookie-theft-mci")
    assert set(cli.json("compare")["measures"]["words"]["contrasts"]) == {"MCI", "P"}
    assert cli.json("compare", "--groups", "control,MCI")["group"] == "MCI"
    cli("build-matrix", "--no-fit", "--budget", 0.1)
    result = cli.json("evaluate", "--groups", "H,dementia", "--methods", "lr")
    assert result["subset"]["people"] == {"H": 12, "P": 12}
    assert "for all the labels" in cli.fails(
        "evaluate", "--groups", "H,P", "--methods", "delta-knn"
    )
    assert "delta-knn" not in cli.json("fit", "--groups", "H,P")["screener"]["members"]
    Path("new.txt").write_text("The um boy is uh on the um thing and uh that is going over.")
    assert set(cli.json("classify", "new.txt")["results"][0]["probabilities"]) == {"H", "P"}
    cli.ingest([rows[2] | {"label": "H"}], "--replace")
    assert "--groups H,P" in cli.fails("classify", "new.txt")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--where", "colour=red"], 1, "No text has the fact 'colour'"),
        (["--where", "site"], 2, "not a condition"),
        (["--where", "site=C"], 1, "Nobody labelled"),
        (["--groups", "P,FTD"], 1, "No text is in the group 'FTD'"),
        (["--groups", "P"], 2, "leaves only"),
        (["--adjust", "height"], 1, "which --adjust names"),
    ],
)
def test_a_wrong_choice_says_why(cli, rows, words, status, message):
    assert message in " ".join(cli.fails("compare", *words, status=status).split())
