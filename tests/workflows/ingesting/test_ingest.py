import stat
from pathlib import Path

import pytest

from tests.cohort import cohort, write_csv
from tests.conftest import ROOT

SPAM_TASK = ROOT / "benchmarks" / "tasks" / "sms_spam.toml"


def stored(cli, *words):
    return {document["id"]: document["label"] for document in cli.json("list", *words)["documents"]}


def test_folders_give_the_labels_of_the_sample_data(cli):
    result = cli.json("ingest", ROOT / "sample_data" / "train")
    labels = [document["label"] for document in result["documents"]]
    assert (labels.count("P"), labels.count("H")) == (8, 8)
    assert "Describe" not in cli.json("show", "s07")["text"]
    assert cli.json("show", "s01")["metadata"] == {"age": 78, "sex": "female"}


def test_only_the_owner_can_read_the_store(cli):
    cli.ingest(cohort(2))
    assert stat.S_IMODE(Path("deltaknn.db").stat().st_mode) == 0o600


def test_a_second_ingest_changes_nothing(cli):
    cli.ingest(cohort(4))
    before = Path("deltaknn.db").read_bytes()
    again = cli.ingest(cohort(4))
    assert (again["added"], again["unchanged"]) == (0, 4)
    assert Path("deltaknn.db").read_bytes() == before


def test_a_dry_run_shows_the_text_and_makes_no_store(cli):
    Path("a.txt").write_text("INV: Go on.\nPAR: The, um, stool [laughs] tips.")
    assert "The, um, stool tips." in cli("ingest", "a.txt", "--dry-run").stdout
    assert not Path("deltaknn.db").exists()


def test_one_empty_file_stops_the_whole_folder(cli):
    cli.ingest(cohort(2))
    Path("control").mkdir()
    Path("control/good.txt").write_text("The boy is on the stool.")
    Path("control/empty.txt").write_text(" \n")
    assert "empty.txt" in cli.fails("ingest", "control")
    assert stored(cli) == {"s00": "P", "s01": "H"}


@pytest.mark.parametrize("change", [{"text": "Quite other words."}, {"label": "H"}])
def test_a_change_under_a_known_id_needs_replace(cli, change):
    rows = cohort(4)
    cli.ingest(rows)
    rows[0] |= change
    message = cli.fails("ingest", write_csv("again.csv", rows))
    assert "again.csv" in message and "s00" in message and "--replace" in message
    assert cli.ingest(rows, "--replace")["updated"] == 1
    assert cli.json("show", "s00").items() >= change.items()


def test_a_label_can_be_added_later_and_is_not_lost_by_a_plain_ingest(cli):
    Path("a.txt").write_text("The boy is on the stool.")
    cli("ingest", "a.txt")
    assert stored(cli) == {"a": None}
    cli("ingest", "a.txt", "--label", "control")
    cli("ingest", "a.txt")
    assert stored(cli) == {"a": "H"}


def test_a_label_is_taken_away_only_by_a_source_that_says_so(cli):
    rows = [row | {"label": "MCI"} for row in cohort(1)]
    cli.ingest(rows, "--map", "MCI=P")
    assert "the label P, not none" in cli.fails("ingest", "cohort.csv", "--map", "MCI=none")
    cli("ingest", "cohort.csv", "--map", "MCI=none", "--replace")
    assert stored(cli) == {"s00": None}


def test_a_task_can_be_reworded_but_keeps_its_positive_label(cli):
    cli.ingest([{"id": "a", "text": "Win a prize", "label": "spam"}], "--task", SPAM_TASK)
    again = ("ingest", "cohort.csv", "--task", "task.toml", "--replace")
    Path("task.toml").write_text(SPAM_TASK.read_text().replace("You filter", "You sort"))
    assert "build the matrix again" in cli(*again).stderr
    Path("task.toml").write_text(SPAM_TASK.read_text().replace('= "spam"', '= "ham"'))
    assert "positive label" in cli.fails(*again)


def test_identical_texts_under_two_ids_are_pointed_out(cli):
    rows = cohort(2)
    cli.ingest(rows)
    warning = cli("ingest", write_csv("twin.csv", [rows[0] | {"id": "twin"}])).stderr
    assert "s00, twin" in warning


def test_a_dataset_keeps_its_task_and_a_new_one_shares_it(cli):
    spam = [{"id": "a", "text": "Win a prize", "label": "spam"}]
    cli.ingest(spam, "--task", SPAM_TASK)
    cli.ingest([{"id": "b", "text": "See you soon", "label": "ham"}], "--dataset", "test")
    assert stored(cli, "--dataset", "test") == {"b": "ham"}
    cli("export", "task", "cookie.toml")
    assert "another --dataset" in cli.fails("ingest", "cohort.csv", "--task", "cookie.toml")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('positive = "spam"', 'positive = "junk"', "must be one of the labels"),
        ("question =", "qestion =", "qestion"),
        ('phrase = "personal"', 'spellings = ["SPAM"]', "both spelt"),
        ('name = "sms-spam"', "name = sms", "line 1"),
    ],
)
def test_a_faulty_task_file_is_named_with_its_fault(cli, old, new, cause):
    Path("task.toml").write_text(SPAM_TASK.read_text().replace(old, new))
    message = cli.fails("ingest", write_csv("a.csv", cohort(2)), "--task", "task.toml")
    assert "task.toml" in message and cause in message


@pytest.mark.parametrize("task", ["no.toml", "picnic"])
def test_an_unknown_task_is_named_with_the_built_in_ones(cli, task):
    message = cli.fails("ingest", write_csv("a.csv", cohort(2)), "--task", task)
    assert task in message and "cookie-theft-mci" in message and "disk" not in message


def test_answers_go_wherever_the_dataset_goes(cli):
    for name, word in (("a", "cat"), ("b", "dog")):
        parts = f"@G:\tCookie\n*PAR:\ta jar .\n@G:\tAnimals\n*PAR:\ta {word} ."
        Path(f"{name}.cha").write_text(f"@Begin\n{parts}\n@End\n")
    cli("ingest", "a.cha", "--gem", "Animals")
    cli("ingest", "--from-dataset", "train", "--dataset", "derived")
    cli("backup", "copy.db")
    cli("restore", "copy.db", "--db", "restored.db")
    cli("merge", "copy.db", "--db", "merged.db")
    for words in ((), ("--dataset", "derived"), ("--db", "restored.db"), ("--db", "merged.db")):
        assert "dog" in cli.json("ingest", "b.cha", *words)["documents"][0]["text"]


@pytest.mark.parametrize(
    ("mapping", "labels"), [("MCI=none", "HP"), ("MCI=P", "HP"), ("P=none", ["H", "MCI"])]
)
def test_a_label_that_is_mapped_away_leaves_the_task(cli, mapping, labels):
    rows = [row | {"label": ("H", "MCI", "P")[n % 3]} for n, row in enumerate(cohort(18))]
    words = ("--task", "cookie-theft-mci", "--map", mapping)
    cli.ingest(rows, *words)
    assert cli.ingest(rows, *words)["unchanged"] == cli.ingest(rows)["unchanged"] == 18
    assert set(stored(cli).values()) - {None} == set(labels)
    cli("evaluate", "--methods", "ngram", "--folds", 2)
    assert "--replace" in cli.fails("ingest", "cohort.csv", *words[:2])
    cli.ingest(rows, *words[:3], f"{mapping.split('=')[0]}={mapping.split('=')[0]}", "--replace")
    assert set(stored(cli).values()) == {"H", "MCI", "P"}


def test_the_flag_beats_the_environment(cli, monkeypatch):
    monkeypatch.setenv("DELTAKNN_DB", "from-environment.db")
    cli.ingest(cohort(2))
    cli.ingest(cohort(4), "--db", "from-flag.db")
    assert (len(stored(cli)), len(stored(cli, "--db", "from-flag.db"))) == (2, 4)
