"""A correction lasts, reaches the datasets made from its own, and is never undone in silence."""

import pytest

from tests.workflows.ingesting.test_people import stored, write

CHAT = "@Begin\n@ID:\teng|Invented|PAR|70;|male|||Participant|||\n*PAR:\ta lad slips .\n@End\n"
SOURCES = {
    "a header": ({"AD/1.cha": CHAT}, ["AD"]),
    "a table in the folder": ({"AD/1.txt": "A lad slips.", "AD/k.csv": "id,age\n1,70"}, ["AD"]),
    "a table of texts": ({"t.csv": "id,dx,age,text\n1,AD,70,A lad slips."}, ["t.csv"]),
    "a table of people": (
        {"AD/1_v1.txt": "A lad slips.", "AD/k.csv": "participant,age\n1,70"},
        ["AD"],
    ),
}


def ages(cli, **where):
    return [age for (age,) in stored(cli, "age", **where).values()]


@pytest.mark.parametrize("when", ["afterwards", "with the files", "at once"])
@pytest.mark.parametrize("source", SOURCES)
def test_a_corrected_fact_outlasts_its_source(cli, source, when):
    files, paths = SOURCES[source]
    write(files | {"fix.csv": "id,age\n1,72"})
    if when != "at once":
        cli("ingest", *paths)
    cli("ingest", *(paths if when != "afterwards" else ()), "--labels", "fix.csv")
    for flags in ([], ["--replace"], ["--labels", "fix.csv"]):
        assert cli.json("ingest", *paths, *flags)["updated"] == 0
    assert ages(cli) == [72]
    assert [(c["field"], c["old"], c["new"]) for c in cli.json("changes")["changes"]] == [
        ("age", "70", "72")
    ]


def test_the_old_table_takes_a_correction_back_only_with_replace(cli):
    write({"AD/1.txt": "A lad slips.", "old.csv": "id,mmse\n1,21", "fix.csv": "id,mmse\n1,24"})
    cli("ingest", "AD", "--labels", "old.csv")
    cli("ingest", "fix.csv")
    assert "--replace" in cli.json("ingest", "AD", "--labels", "old.csv")["warnings"][0]
    assert stored(cli, "mmse") == {"1": (24,)}
    cli("ingest", "AD", "--labels", "old.csv", "--replace")
    assert stored(cli, "mmse") == {"1": (21,)}


def test_a_corrected_participant_lasts(cli):
    write({"t.csv": "id,participant,text\na,7,A lad slips.", "fix.csv": "id,participant\na,8"})
    for words in (["t.csv"], ["--labels", "fix.csv"], ["t.csv"]):
        cli("ingest", *words)
    assert stored(cli, "participant") == {"a": ("8",)}


def test_a_row_about_a_person_does_not_overrule_the_age_at_each_visit(cli):
    later = CHAT.replace("70", "73").replace("lad", "boy")
    write({"AD/101-0.cha": CHAT, "AD/101-1.cha": later, "people.csv": "participant,age\n101,69"})
    cli("ingest", "AD", "--labels", "people.csv")
    assert ages(cli) == [70, 73]


def test_of_two_tables_that_differ_neither_is_believed(cli):
    tables = {"AD/a.csv": "id,age,sex\n1,70,F", "AD/b.csv": "id,age,sex\n1,72,female"}
    write({"AD/1.txt": "A lad slips."} | tables)
    assert "differ on the age" in cli.json("ingest", "AD")["warnings"][0]
    assert stored(cli, "age", "sex") == {"1": (None, "female")}
    cli("ingest", "AD", "--labels", "AD/b.csv")
    assert ages(cli) == [72]


@pytest.fixture
def corrected(cli):
    rows = "1,control,70,A lad slips.\n2,MCI,80,A tap runs."
    write({"t.csv": f"id,dx,age,text\n{rows}", "fix.csv": "id,dx,age\n1,MCI,72"})
    cli("ingest", "t.csv")
    cli("ingest", "--from-dataset", "train", "--dataset", "impaired", "--map", "MCI=P")
    cli("ingest", "--from-dataset", "impaired", "--dataset", "three", "--task", "cookie-theft-mci")
    cli("backup", "copy.db")
    return cli.json("ingest", "--labels", "fix.csv", "--replace")


def test_a_correction_reaches_the_datasets_that_were_made_from_it_and_no_other(cli, corrected):
    assert not [warning for warning in corrected["warnings"] if "dataset" in warning]
    for dataset, label in {"train": None, "impaired": "P", "three": "MCI"}.items():
        assert stored(cli, "diagnosis", "label", "age", dataset=dataset)["1"] == ("MCI", label, 72)
    write({"what-if.csv": "id,dx\n2,AD"})
    result = cli.json("ingest", "--labels", "what-if.csv", "--replace", "--dataset", "three")
    assert "'train' still has the old diagnosis of 2" in " ".join(result["warnings"])
    assert stored(cli, "diagnosis")["2"] == ("MCI",)


def test_restore_says_which_corrections_it_will_undo(cli, corrected):
    asked = cli("restore", "copy.db", input="n\n", status=1).stderr
    assert "1: diagnosis MCI goes back to control" in asked and "1: age 72 goes back to 70" in asked
    undone = cli.json("restore", "copy.db", "--yes")["corrections_undone"]
    assert {(c["field"], c["old"], c["new"]) for c in undone["impaired"]} == {
        ("age", "72", "70"),
        ("diagnosis", "MCI", "control"),
        ("label", "P", "H"),
    }
