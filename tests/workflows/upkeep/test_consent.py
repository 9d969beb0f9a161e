"""Whoever is forgotten stays out by every way in, and nobody else does."""

import shutil
from pathlib import Path

import pytest

from deltaknn_cli import api
from deltaknn_cli.cli import terminal
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows.ingesting import ingest
from tests.cohort import cohort, write_csv
from tests.store.test_store import CLINIC, SECOND_FORMAT, sql
from tests.test_privacy import rare_word
from tests.workflows.ingesting.test_grouping import files, noise
from tests.workflows.ingesting.test_people import write
from tests.workflows.upkeep.test_restore import ids

NORTH, SOUTH, EAST = (cohort(4, seed) for seed in range(3))


def dataset(name):
    return "--dataset", name


@pytest.fixture
def forgotten(cli):
    cli.ingest(NORTH)
    cli("backup", "copy.db")
    cli("forget", "s01", "--yes")


@pytest.mark.parametrize("store_is_lost", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "ingest cohort.csv",
        "ingest cohort.csv --replace --dataset other",
        "restore copy.db --yes",
        "restore copy.db --db new.db",
        "merge copy.db",
        "merge copy.db --db new.db",
    ],
)
def test_a_plain_forget_keeps_them_out(cli, forgotten, command, store_is_lost):
    if store_is_lost:
        Path("deltaknn.db").unlink()
    cli(*command.split())
    store = Path("new.db" if "new.db" in command else "deltaknn.db").read_bytes()
    assert rare_word(NORTH[1]) not in store and rare_word(NORTH[0]) in store


def test_a_backup_that_was_moved_still_finds_who_has_withdrawn(cli, forgotten, monkeypatch):
    Path("elsewhere").mkdir()
    shutil.move("copy.db", "elsewhere/renamed.db")
    monkeypatch.chdir("elsewhere")
    assert cli.json("restore", "renamed.db")["withheld"] == 1


def test_a_new_store_lacks_whoever_withdrew_in_any_of_its_shards(cli):
    cli.ingest(NORTH)
    for name in ("a.db", "b.db"):
        cli("backup", name)
    cli("forget", "s01", "--yes", "--db", "b.db")
    cli("merge", "a.db", "b.db", "--db", "new.db")
    assert ids(cli, "--db", "new.db") == ["s00", "s02", "s03"]


@pytest.mark.parametrize("store_is_lost", [False, True])
@pytest.mark.parametrize("command", ["ingest cohort.csv", "restore copy.db --yes"])
def test_readmit_undoes_it(cli, forgotten, command, store_is_lost):
    if store_is_lost:
        Path("deltaknn.db").unlink()
    cli("readmit", "s01")
    cli(*command.split())
    assert "s01" in ids(cli)


def test_a_retyped_text_under_a_new_code_stays_out(cli, forgotten):
    assert not cli.ingest([{"id": "new", "text": NORTH[1]["text"].upper()}])["documents"]


def test_nothing_is_asked_or_quoted_about_their_files(cli):
    files(["8", "9"])
    cli("ingest", "AD")
    cli("forget", "8", "--yes")
    write({"AD/8.txt": f"Anna: {noise(1)}\nBert: {noise(2)}\nAnna: {noise(3)}\nBert: {noise(4)}"})
    assert len(cli.json("ingest", "AD")["skipped"]) == 1
    cli("readmit", "8")
    assert "--speaker" in cli.fails("ingest", "AD")


def test_a_later_visit_stays_out_and_a_name_that_may_be_theirs_is_asked_about(cli):
    files(["8_pre", "9_pre"])
    cli("ingest", "AD")
    cli("forget", "8", "--yes")
    files(["8_post", "8 - Copy"])
    assert len(cli.json("ingest", "AD")["skipped"]) == 3
    files(["8_story", "008"])
    message = cli.fails("ingest", "AD")
    assert "--withdrawn 8_story" in message and "--namesake 008" in message
    cli("ingest", "AD", "--withdrawn", "8_story", "--namesake", "008")
    cli("ingest", "AD")
    assert ids(cli) == ["008", "9_pre"]


def test_an_ingest_stops_at_a_stored_text_that_turns_out_to_be_theirs(cli):
    files(["x1", "y2"])
    cli("ingest", "AD")
    cli("forget", "x1", "--yes")
    write({"key.csv": "id,participant\ny2,x1"})
    assert "still holds y2" in cli.fails("ingest", "AD", "--labels", "key.csv")
    cli("forget", "y2", "--yes")
    assert not cli.json("ingest", "AD", "--labels", "key.csv")["documents"]


@pytest.fixture
def two_cohorts(cli):
    cli.ingest(NORTH, *dataset("north"))
    cli("ingest", "--from-dataset", "north", *dataset("derived"))
    cli.ingest(SOUTH, *dataset("south"))


def holding(code="s01"):
    query = "SELECT d.name FROM documents JOIN datasets d ON d.id = dataset_id WHERE participant ="
    return {name for (name,) in sql(f"{query} '{code}'")}


def test_forget_asks_which_cohorts_code_is_meant(cli, two_cohorts):
    message = cli.fails("forget", "s01", "--yes")
    assert "--dataset south" in message and "--everywhere" in message and len(holding()) == 3
    with pytest.raises(DeltaKnnError, match="nothing shows"):
        api.open_store().forget("s01")
    assert "no participant or id s01 in west" in cli.fails("forget", "s01", *dataset("west"))
    assert api.open_store().forget("s01", everywhere=True)["documents"] == 3


def test_at_a_terminal_that_is_a_question(cli, two_cohorts, monkeypatch):
    monkeypatch.setattr(terminal, "at_a_terminal", lambda: True)
    cli("forget", "s01", "--yes", input="2\n")
    assert holding() == {"north", "derived"}


def test_a_namesake_keeps_their_text_log_and_screener_and_can_be_derived_from(cli, two_cohorts):
    cli.ingest([SOUTH[1] | {"label": "P"}], "--replace", *dataset("south"))
    sql("INSERT INTO screeners (id, dataset_id, name, fitted) VALUES (1, 3, 's', '')")
    sql("INSERT INTO screener_people VALUES (1, 's01', 'a text since replaced')")
    cli("backup", "copy.db")
    result = cli.json("forget", "s01", "--yes", *dataset("north"))
    assert (result["documents"], result["changes"], result["screeners_retired"]) == (2, 0, [])
    assert "nothing shows" in cli.fails("forget", "s01", "--yes")
    cli("restore", "copy.db", "--yes")
    cli("ingest", "--from-dataset", "south", *dataset("southern"))
    assert "--namesake s01" in cli.fails("ingest", write_csv("e.csv", EAST), *dataset("east"))
    cli.ingest(NORTH, *dataset("again"))
    assert holding() == {"south", "southern"}


def test_readmit_asks_which_of_two_who_withdrew_is_meant(cli, two_cohorts):
    for name in ("north", "south"):
        cli("forget", "s01", "--yes", *dataset(name))
    assert "--dataset south" in cli.fails("readmit", "s01")
    cli("readmit", "s01", *dataset("south"))
    cli.ingest(NORTH, *dataset("north"))
    cli.ingest(SOUTH, *dataset("south"))
    assert holding() == {"south"}


@pytest.mark.parametrize(("answer", "held"), [("--namesake", {"south"}), ("--withdrawn", set())])
def test_a_new_dataset_with_their_code_is_asked_about_once(cli, forgotten, answer, held):
    assert f"{answer} s01" in cli.fails("ingest", write_csv("s.csv", SOUTH), *dataset("south"))
    cli.ingest(SOUTH, *dataset("south"), answer, "s01")
    cli.ingest([SOUTH[1] | {"id": "later", "text": noise(1)}], *dataset("south"))
    assert holding() == held
    cli("readmit", "s01")
    assert not Path("deltaknn.db.withdrawn").exists()


def test_another_part_of_the_same_file_is_the_same_person(cli):
    for name in ("7", "8"):
        parts = (
            f"@G:\tCookie\n*PAR:\ta jar {'o' * int(name)} .\n@G:\tStory\n*PAR:\t{'a' * int(name)} ."
        )
        write({f"s/{name}.cha": f"@Begin\n{parts}\n@End\n"})
    cli("ingest", "s")
    cli("forget", "7", "--yes")
    assert cli.json("ingest", "s", "--gem", "Story", *dataset("story"))["added"] == 1
    assert cli.json("forget", "8", "--yes")["documents"] == 2


def test_a_withdrawal_of_the_second_format_holds_in_the_datasets_that_there_were(cli):
    shutil.copy(SECOND_FORMAT, "deltaknn.db")
    later = [{"id": "c12_9", "participant": "c12", "text": noise(1)}]
    assert not cli.ingest(later, *CLINIC)["documents"]
    assert "--namesake c12" in cli.fails("ingest", "cohort.csv", *dataset("new"))
    cli("readmit", "c12")
    assert cli.ingest(later, *CLINIC)["added"] == 1


def test_a_forget_during_an_ingest_is_heeded(cli, monkeypatch):
    cli.ingest(NORTH[:2])
    take_in = ingest.take_in

    def slowly(*arguments):
        reading = take_in(*arguments)
        monkeypatch.setattr(ingest, "take_in", take_in)
        api.open_store().forget("s01")
        return reading

    monkeypatch.setattr(ingest, "take_in", slowly)
    cli.ingest([row | {"age": 70} for row in NORTH])
    assert ids(cli) == ["s00", "s02", "s03"]


def test_the_store_itself_takes_nobody_who_was_forgotten(cli, forgotten):
    with open_store(Path("copy.db")) as copy, open_store(Path("deltaknn.db")) as store:
        task, documents = copy.documents.task("train"), copy.documents.of("train")
        with pytest.raises(DeltaKnnError, match="s01 would be stored"):
            store.documents.save("other", task, documents)
