import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from deltaknn_cli.store import database
from tests.cohort import cohort
from tests.store.test_store import (
    CLINIC,
    FIRST_FORMAT,
    RECORDED,
    SECOND_FORMAT,
    overwrite,
    probability,
    sql,
)
from tests.test_privacy import rare_word


def ids(cli, *words):
    return [document["id"] for document in cli.json("list", *words)["documents"]]


@pytest.fixture
def backed_up(cli, built):
    cli("backup", "copy.db")
    return built


def test_restore_asks_says_what_changes_and_keeps_the_present_store(cli, backed_up):
    matrix, copy = cli.matrix(), Path("copy.db").read_bytes()
    cli("forget", "s00", "--yes")
    cli("readmit", "s00")
    cli.ingest(cohort(1, seed=1, prefix="added"))
    cli("backup", "later.db")
    present = ids(cli)
    asked = cli("restore", "copy.db", input="n\n", status=1).stderr
    assert "will go: added00" in asked and "will come back: s00" in asked and ids(cli) == present

    aside = cli.json("restore", "copy.db", "--yes")["kept_aside"]
    assert cli.matrix() == matrix and ids(cli, "--db", aside) == present
    assert Path("copy.db").read_bytes() == copy
    assert {Path(path).stat().st_mode & 0o777 for path in (aside, "deltaknn.db")} == {0o600}
    named = {Path(path).name for path in cli.json("forget", "s01", "--yes")["backups"]}
    assert named == {"copy.db", "later.db", Path(aside).name}


@pytest.mark.parametrize(
    "mishap",
    [
        Path("deltaknn.db.withdrawn").unlink,
        Path("deltaknn.db").unlink,
        lambda: overwrite(0, 100),
        lambda: overwrite(4096, 40960),
        lambda: Path("deltaknn.db").write_bytes(b""),
    ],
    ids=["no spare record", "deleted", "no header", "damaged", "emptied"],
)
def test_whoever_withdrew_stays_out_whatever_became_of_the_store(cli, backed_up, mishap):
    cli("forget", "s00", "--withdraw", "--yes")
    matrix = cli.matrix()
    mishap()
    assert cli.json("restore", "copy.db", "--yes")["withheld"] == 1
    assert cli.matrix() == matrix
    assert rare_word(backed_up[0]) not in Path("deltaknn.db").read_bytes()
    cli("readmit", "s00")


@pytest.mark.parametrize("store_is_there", [True, False])
def test_a_killed_commands_journal_is_not_replayed_onto_the_backup(cli, backed_up, store_is_there):
    matrix = cli.matrix()
    cli.ingest(cohort(30, seed=1, prefix="added"))
    shutil.copy("deltaknn.db", "running.db")
    with closing(sqlite3.connect("running.db")) as running:
        running.execute("PRAGMA cache_size = 1")
        running.executescript("BEGIN; DELETE FROM replies; DELETE FROM texts")
        shutil.copy("running.db", "deltaknn.db")
        shutil.copy("running.db-journal", "deltaknn.db-journal")
    assert any(Path("deltaknn.db-journal").read_bytes()[:8])
    if not store_is_there:
        Path("deltaknn.db").unlink()
    aside = cli.json("restore", "copy.db", "--yes")["kept_aside"]
    assert sql("PRAGMA integrity_check") == [("ok",)] and cli.matrix() == matrix
    assert len(ids(cli, "--db", aside)) == 42 if store_is_there else aside is None


@pytest.mark.parametrize(
    ("backup", "cause"),
    [
        ("absent.db", "no store at absent.db"),
        ("cohort.csv", "not a deltaknn store"),
        ("cut.db", "damaged"),
        ("orphans.db", "damaged"),
        ("deltaknn.db", "the store itself"),
    ],
)
def test_an_unsound_backup_changes_nothing(cli, backed_up, backup, cause):
    Path("cut.db").write_bytes(Path("copy.db").read_bytes()[:-9000])
    sql("DELETE FROM texts WHERE id = 1", shutil.copy("copy.db", "orphans.db"))
    before = {path: path.read_bytes() for path in Path().glob("*.db*")}
    assert cause in cli.fails("restore", backup, "--yes")
    assert {path: path.read_bytes() for path in Path().glob("*.db*")} == before


@pytest.mark.parametrize("damage", [b"X", b"\xff"], ids=["a letter", "no text"])
def test_a_damaged_transcript_is_noticed_and_its_file_mends_it(cli, backed_up, damage):
    matrix, word = cli.matrix(), rare_word(backed_up[3])
    for path in map(Path, ("copy.db", "deltaknn.db")):
        path.write_bytes(path.read_bytes().replace(word, damage + word[1:]))
    for words in ("restore copy.db --yes", "backup b.db", "evaluate --methods ngram", "show s03"):
        assert "damaged, in the text of s03" in cli.fails(*words.split())
    assert "damaged" in cli.fails("merge", "copy.db", "--db", "new.db")
    assert "damaged, in the text of s03" in " ".join(cli("doctor", status=1).stdout.split())
    cli("ingest", "cohort.csv", "--replace")
    assert cli.matrix() == matrix and cli.json("show", "s03")["text"] == backed_up[3]["text"]


@pytest.mark.parametrize("cell", ["documents SET details", "datasets SET task"])
def test_other_damage_within_a_row_is_noticed(cli, backed_up, cell):
    sql(f"UPDATE {cell} = '{{x'", "copy.db")
    assert "is damaged" in cli.fails("restore", "copy.db", "--yes")


def test_a_damaged_screener_is_named_and_the_rest_is_restored(cli, engine):
    shutil.copy(SECOND_FORMAT, "copy.db")
    [(content,)] = sql("SELECT content FROM screeners WHERE name = 'clinic'", "copy.db")
    sql(
        f"UPDATE screeners SET content = x'{content[:-1].hex()}ff' WHERE name = 'clinic'", "copy.db"
    )
    assert "damaged in the backup; fit them again: clinic\n" in cli("restore", "copy.db").stderr
    assert "are damaged: clinic" in " ".join(cli("doctor", status=1).stdout.split())


def test_a_first_format_backup_is_restored_and_left_as_it_is(cli, built):
    shutil.copy(FIRST_FORMAT, "old.db")
    cli("restore", "old.db", "--yes")
    assert cli.matrix() == FIRST_FORMAT.with_suffix(".csv").read_text()
    assert Path("old.db").read_bytes() == FIRST_FORMAT.read_bytes()


def test_restore_brings_screeners_back_and_says_which_will_go_or_retire(cli, engine):
    shutil.copy(SECOND_FORMAT, "deltaknn.db")
    cli("backup", "copy.db")
    cli("fit", "clinic", "--replace", "--methods", "knn-vote", *CLINIC)
    assert "after the backup, and will go: clinic\n" in cli("restore", "copy.db", "--yes").stderr
    assert probability(cli, "clinic", *CLINIC) == RECORDED["clinic"]
    cli("forget", "c01", "--withdraw", "--yes")
    restored = cli.json("restore", "copy.db", "--yes")
    assert (restored["screeners_dropped"], restored["screeners_retired"]) == ([], [*RECORDED])
    assert sql("SELECT content FROM screeners") == [(None,), (None,)]


def test_a_merge_names_the_screeners_that_it_leaves_behind(cli):
    shutil.copy(SECOND_FORMAT, "shard.db")
    assert "screener" not in cli("merge", "shard.db").stderr
    cli("forget", "c01", "--yes")
    assert "shard.db keeps: clinic, for-partners" in cli("merge", "shard.db").stderr
    assert sql("SELECT content FROM screeners") == [(None,), (None,)]


def test_a_store_that_is_being_written_is_not_replaced(cli, backed_up, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    with closing(sqlite3.connect("deltaknn.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert "locked by another command" in cli("restore", "copy.db", "--yes", status=1).stderr
    assert not list(Path().glob("*before-restore*"))


def test_a_build_stops_when_its_store_is_restored(cli, backed_up, engine):
    def restore_meanwhile():
        engine.before_row = lambda: None
        with cli.spawn("restore", "copy.db", "--yes") as restore:
            assert restore.wait() == 0

    engine.before_row = restore_meanwhile
    assert "restored meanwhile" in cli.fails("build-matrix", "--prompt", 1)
    assert sql("SELECT count(*) FROM replies") == sql("SELECT count(*) FROM replies", "copy.db")
