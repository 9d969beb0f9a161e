"""One verdict for each visit, from several tasks."""

import sqlite3
from pathlib import Path

import pytest
from scipy.special import logit

from tests.battery import as_process, battery, long_table, write
from tests.cohort import read_csv, write_csv
from tests.conftest import on_screen
from tests.scripted import halves

TASKS = ("cookie", "animals", "letters")


@pytest.fixture
def process(cli, engine):
    as_process("study", battery(16))
    as_process("new", battery(2, seed=5), start=100)
    Path("new/dem-info.csv").unlink()
    cli("ingest", "study", "--battery", ",".join(TASKS))
    return cli.json("build-matrix", "--resume")


def test_the_three_commands_end_in_one_screen_with_three_tasks(cli, engine, process):
    assert process["calls_computed"] == 3 * 16**2
    record = process["screener"]["record"]
    assert (record["people"], record["texts"], record["beats_chance"]) == (16, 16, True)
    assert {f"{task}/delta-knn" for task in TASKS} <= set(process["screener"]["members"])
    for chat in engine.calls:
        if "," in chat.target:
            assert "has a minute" in halves(chat)[0]
            assert all("," in example.text for example in chat.examples)
    assert cli.json("build-matrix", "--resume")["calls_computed"] == 0

    shown = on_screen(cli("classify", "new/Process-rec-100", "--report", "page.html"))
    assert shown.count("╭") == 1
    assert "Resembles the dementia patient group" in shown
    assert all(f"{task}: points" in shown for task in TASKS)
    assert "How the words were counted" in shown
    assert "What was said (animals)" in Path("page.html").read_text()
    assert "animals/ngram" in on_screen(cli("classify", "new/Process-rec-100", "--details"))

    result = cli.json("classify", "new", "--output", "verdicts.csv")
    assert [visit["label"] for visit in result["visits"]] == ["P", "H"]
    assert [row[0] for row in read_csv("verdicts.csv")[1:]] == [
        "Process-rec-100",
        "Process-rec-101",
    ]
    visit, start = result["visits"][0], result["results"][0]["contributions"]["baseline"]
    parts = [logit(task["probabilities"]["P"]) - start for task in visit["tasks"].values()]
    assert logit(visit["probabilities"]["P"]) == pytest.approx(start + sum(parts))
    assert "Process-rec-101" in on_screen(cli("classify", "new"))


def test_a_missing_or_wrong_task_counts_neither_way(cli, process):
    [whole] = cli.json("classify", "new/Process-rec-100")["visits"]
    name = "new/Process-rec-100/Process-rec-100__"
    [alone] = cli.json("classify", f"{name}CTD.txt")["visits"]
    assert alone["probabilities"] == pytest.approx(whole["tasks"]["cookie"]["probabilities"])
    assert "Not done: animals and letters" in on_screen(cli("classify", f"{name}CTD.txt"))
    write(
        f"{name}SFT.txt",
        "Pat: " + "We drove to the coast and then we stayed with her for a week. " * 4,
    )
    [visit] = cli.json("classify", f"{name}CTD.txt", f"{name}SFT.txt")["visits"]
    assert "list" in visit["tasks"]["animals"]["withheld"]
    assert visit["probabilities"] == pytest.approx(alone["probabilities"])
    write("plain.txt", "dog, cat, cow")
    assert "--battery" in cli.fails("classify", "plain.txt")
    assert list(cli.json("classify", "plain.txt", "--battery", "SFT")["visits"][0]["tasks"]) == [
        "animals"
    ]


def test_the_other_commands_know_each_task(cli, process):
    result = cli.json(
        "evaluate",
        "--methods",
        "delta-knn,lr,animals/lr,demographics",
        "--folds",
        2,
        "--report",
        "r.html",
    )
    assert len(result["predictions"]) == 4 * 16
    assert set(result["methods"]["lr"]["tasks"]) == set(TASKS)
    assert (
        result["methods"]["lr"]["tasks"]["animals"]["alone"]["value"]
        == result["methods"]["animals/lr"]["auc"]
    )
    assert "What each task adds" in Path("r.html").read_text()
    [visit] = cli.json("history", "Process-rec-000")["visits"]
    assert (set(visit["tasks"]), visit["percentiles"]["animals/correct"] < 20) == (set(TASKS), True)
    assert "By letters alone" in on_screen(cli("history", "Process-rec-000"))
    assert cli.json("compare")["measures"]["animals/correct"]["effect"] < -2
    cli("export", "norms", "lab.norms")
    measured = cli.json("measure", "new/Process-rec-100", "--norms", "lab.norms", "--db", "no.db")
    assert [d["percentiles"]["correct"] is None for d in measured["documents"]] == [
        False,
        True,
        False,
    ]
    status = cli.json("status")
    assert [build["finished"] for build in status["datasets"][0]["builds"]] == [True] * 3
    assert "classify" in status["next"]["command"]
    assert "--task" in cli.fails("export", "matrix", "m.csv", status=2)
    assert cli.json("export", "matrix", "m.csv", "--task", "animals")["rows"] == 16
    assert "animals" in cli.json("prompt", "Process-rec-000__SFT")["text"]


def test_a_person_who_returns_is_set_aside_and_one_who_withdraws_loses_every_task(cli, process):
    for text in cli.json("classify", "study/Process-rec-000")["results"]:
        assert not any("rec-000" in near["id"] for near in text["neighbours"])
    cli("forget", "Process-rec-000", "--yes")
    assert sqlite3.connect("deltaknn.db").execute("SELECT count(*) FROM texts").fetchone() == (45,)
    assert cli.json("ingest", "study")["added"] == 0
    assert cli.json("build-matrix", "--resume")["screener"]["record"]["people"] == 15


def test_a_battery_can_be_shared_and_can_predict_a_number(cli):
    rows = battery(40)
    write_csv("mmse.csv", [{"id": r["id"], "mmse": 18 + r["animals"].count(",")} for r in rows])
    cli.ingest(long_table(rows, ["story", "animals"]), "--labels", "mmse.csv")
    write_csv("new.csv", long_table(battery(2, 9, "n"), ["story", "animals"]))
    cli("fit", "--shareable")
    cli("export", "screener", "sent.screener")
    away = cli.json("classify", "new.csv", "--screener", "sent.screener", "--db", "none.db")
    assert [visit["label"] for visit in away["visits"]] == ["P", "H"]
    cli("fit", "--target", "mmse", "--methods", "lr")
    low, high = (visit["value"] for visit in cli.json("classify", "new.csv")["visits"])
    assert low < 26 < high


def test_which_tasks_a_person_has_is_never_evidence(cli):
    aucs, beaten = [], 0
    for seed in range(6):
        rows = battery(48, seed, signal=False)
        rows = [row | {"story": ""} if n % 4 == 1 else row for n, row in enumerate(rows)]
        cli.ingest(long_table(rows, ["animals", "story"]), "--db", db := f"{seed}.db")
        record = cli.json("fit", "--db", db)["screener"]["record"]
        plain = cli.json("evaluate", "--methods", "length", "--db", db, "--folds", 4)["methods"]
        aucs.append((record["auc"], plain["length"]["auc"]))
        beaten += record["beats_chance"]
    # Having the story would alone give 0.75.
    assert [sum(column) / 6 < 0.58 for column in zip(*aucs, strict=True)] == [True, True]
    assert beaten <= 1


def test_a_task_that_only_patients_did_is_left_out(cli, engine):
    rows = [row | {"story": ""} if row["label"] == "H" else row for row in battery(14)]
    cli.ingest(long_table(rows, ["animals", "story"]))
    members = cli.json("build-matrix", "--resume")["screener"]["members"]
    assert {member.partition("/")[0] for member in members} == {"animals"}
    write("n1_story.txt", battery(1, 3)[0]["story"])
    assert "too few people" in cli.json("classify", "n1_story.txt")["visits"][0]["withheld"]
