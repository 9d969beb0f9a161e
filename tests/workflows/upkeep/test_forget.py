import shutil
from pathlib import Path

import pytest

from deltaknn_cli.core.consent import TranscriptIdentity
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.store import open_store
from deltaknn_cli.store.withdrawals import withdrawn_at
from tests.cohort import cohort
from tests.store.test_store import CLINIC, SECOND_FORMAT, sql
from tests.test_privacy import rare_word


def stored_bytes():
    return b"".join(path.read_bytes() for path in Path().glob("deltaknn.db*"))


@pytest.fixture
def people(cli, engine):
    """Six texts, of which the first two are one person's."""
    rows = cohort(6, prefix="text")
    for row, name in zip(rows, ["ada", "ada", "bob", "cyd", "dee", "eve"], strict=True):
        row["participant"] = f"person-{name}"
    cli.ingest(rows)
    return rows


def kept_out(*transcripts):
    documents = (Document(Transcript(*transcript), None, "a table") for transcript in transcripts)
    matches = withdrawn_at(Path("deltaknn.db")).among(
        TranscriptIdentity.of("train", d) for d in documents
    )
    return [identity.id for identity in matches.certain]


def test_a_withdrawal_is_recognised_by_participant_id_or_text_until_it_is_undone(cli, people):
    candidates = [
        ("follow-up", "New words.", "person-ada"),
        ("text00", "Corrected words.", "text00"),
        ("renamed", people[1]["text"], "renamed"),
        ("person-ada", "Someone else, whose id is spelt like that.", "person-zed"),
        ("text02", people[2]["text"], "person-bob"),
    ]
    assert cli.json("forget", "person-ada", "--yes")["withdrawn"]
    assert kept_out(*candidates) == ["follow-up", "text00", "renamed"]
    digest = Transcript("", people[0]["text"], "").digest.encode()
    for gone in (b"person-ada", b"text00", rare_word(people[0]), digest):
        assert gone not in stored_bytes()

    assert "person-bob" in cli.fails("readmit", "person-ada", "person-bob")
    assert len(kept_out(*candidates)) == 3
    cli("readmit", "person-ada")
    assert kept_out(*candidates) == [] and not Path("deltaknn.db.withdrawn").exists()


def test_withdrawing_one_text_keeps_out_neither_its_speaker_nor_a_stranger_who_said_it(cli, people):
    cli.ingest([people[0] | {"id": "same", "participant": "stranger"}])
    cli("forget", "text00", "--withdraw", "--yes")
    later = [("a", "Words.", "person-ada"), ("b", "Words.", "stranger"), ("text00", "Words.", "c")]
    assert kept_out(*later) == ["text00"]


def test_someone_already_forgotten_can_still_withdraw_while_a_backup_holds_them(cli, people):
    cli("backup", "copy.db")
    cli("forget", "person-ada", "--yes")
    cli("readmit", "person-ada")
    cli("forget", "person-ada")
    assert cli.json("restore", "copy.db", "--yes")["withheld"] == 2


def test_nothing_that_was_made_from_a_person_is_left_in_the_files_bytes(cli, engine):
    shutil.copy(SECOND_FORMAT, "deltaknn.db")
    cli("evaluate", "--methods", "delta-knn", "--folds", 2, *CLINIC)
    theirs = "SELECT text_id FROM documents WHERE participant = 'c01'"
    queries = (
        "SELECT name, times, source FROM documents WHERE participant = 'c01'",
        "SELECT old, new FROM changes WHERE participant = 'c01'",
        f"SELECT digest, body FROM texts WHERE id IN ({theirs})",
        f"SELECT vector FROM embeddings WHERE text_id IN ({theirs}) AND embedder LIKE '%states%'",
        f"SELECT vector FROM embeddings WHERE text_id IN ({theirs})",
        f"SELECT digest FROM contexts JOIN demonstrations ON id = context_id"
        f" WHERE text_id IN ({theirs})",
        "SELECT substr(content, 9, 40) FROM screeners",
    )
    cells_by_query = [[cell for row in sql(query) for cell in row] for query in queries]
    pieces = [
        cell if isinstance(cell, bytes) else cell.encode()
        for cells in cells_by_query
        for cell in cells
    ]
    # With several demonstrations, they were a target or an anchor, and not a cell of the matrix.
    [(as_anchor,)] = sql(
        f"SELECT count(*) FROM replies JOIN demonstrations USING (context_id)"
        f" WHERE position = 1 AND target_id IN ({theirs})"
    )
    before = stored_bytes()
    assert all(cells_by_query) and as_anchor and all(piece in before for piece in pieces)
    cli("forget", "c01", "--yes")
    after = stored_bytes()
    assert [piece for piece in pieces if piece in after] == [] and not sql(
        "PRAGMA foreign_key_check"
    )


def add_screener(name, *participants):
    sql(
        "INSERT INTO screeners (dataset_id, name, fitted, content)"
        f" VALUES (1, '{name}', 'then', 'weights-of-{name}')"
    )
    sql(
        f"""INSERT INTO screener_people
        SELECT (SELECT max(id) FROM screeners), participant, digest
        FROM documents JOIN texts ON id = text_id WHERE participant IN {(*participants, "")}"""
    )


def test_forget_retires_the_screeners_that_learnt_from_them_and_names_their_files(cli, people):
    add_screener("theirs", "person-bob", "person-cyd")
    add_screener("other", "person-dee")
    with open_store(Path("deltaknn.db")) as store:
        for name in ("theirs", "other"):
            store.written.note_screener(Path(f"{name}.screener"), name)
    cli.ingest([people[2] | {"text": "Other words."}], "--replace")
    assert b"weights-of-theirs" in stored_bytes()

    result = cli.json("forget", "person-bob", "--yes")
    exported = [str(Path("theirs.screener").resolve())]
    assert (result["screeners_retired"], result["files"]) == (["theirs"], exported)
    assert sql("SELECT name FROM screeners WHERE retired IS NULL") == [("other",)]
    assert b"weights-of-theirs" not in stored_bytes() and b"person-bob" not in stored_bytes()
    result = cli.json("forget", "person-cyd", "--yes")
    assert (result["screeners_retired"], result["files"]) == ([], exported)


def test_forget_follows_a_text_that_was_stored_under_another_name(cli, people):
    add_screener("early", "person-bob")
    moved = people[2] | {"participant": "person-robert", "text": "Other words.", "label": "H"}
    cli.ingest([moved], "--replace")
    assert cli.json("forget", "person-robert", "--yes")["screeners_retired"] == ["early"]
    assert b"person-bob" not in stored_bytes() and b"person-robert" not in stored_bytes()


def test_someone_with_the_same_id_in_another_dataset_keeps_their_corrections(cli, people):
    namesake = people[2] | {"participant": "person-zed", "text": "Other words."}
    cli.ingest([namesake], "--dataset", "other")
    cli.ingest([namesake | {"label": "H"}], "--dataset", "other", "--replace")
    log = sql("SELECT * FROM changes")
    cli("forget", "person-bob", "--yes")
    assert log and sql("SELECT * FROM changes") == log
    assert cli.json("ingest", "cohort.csv", "--dataset", "other")["unchanged"] == 1


def test_forgetting_a_former_name_spares_the_text_that_is_now_anothers(cli, people):
    add_screener("early", "person-bob")
    cli.ingest([people[2] | {"participant": "person-cyd"}])
    result = cli.json("forget", "person-bob", "--yes")
    assert (result["screeners_retired"], result["documents"]) == (["early"], 0)


def test_forget_names_the_transcriptions_of_their_recordings(cli, people):
    sql("""UPDATE documents SET details = '{"recording": "abc"}' WHERE name = 'text02'""")
    with open_store(Path("deltaknn.db")) as store:
        store.written.note_transcription(Path("bob.cha"), "abc")
        store.written.note_transcription(Path("cyd.cha"), "def")
        store.written.note_transcription(Path("first-take.cha"), "ghi")
    sql("INSERT INTO changes VALUES (1, 1, 'text02', 'person-bob', 'recording', '', 'ghi', 'abc')")
    told = cli("forget", "person-bob", "--yes").stderr
    assert "first-take.cha" in told
    assert "bob.cha" in told and "cyd.cha" not in told and b"bob.cha" not in stored_bytes()


@pytest.mark.parametrize("with_backup", [True, False])
def test_a_forget_stopped_while_rewriting_is_finished_by_the_next(
    cli, people, monkeypatch, with_backup
):
    if with_backup:
        cli("backup", "copy.db")
    rewrites, run_alone = [], Database.run_alone

    def stopped_the_first_time(self, statement, *parameters):
        if statement == "VACUUM":
            rewrites.append(statement)
            if len(rewrites) == 1:
                raise KeyboardInterrupt
        run_alone(self, statement, *parameters)

    monkeypatch.setattr(Database, "run_alone", stopped_the_first_time)
    first = cli("forget", "person-ada", "--yes", status=130).stderr
    second = cli("forget", "person-ada", "--yes").stderr
    assert ("copy.db" in first) == ("copy.db" in second) == with_backup
    assert len(rewrites) == 2 and sql("PRAGMA user_version") == [(0,)]


def test_forget_deletes_the_copies_that_killed_commands_left_unfinished(cli, people):
    cli("backup", "copy.db")
    for name in ("copy.db", "deltaknn.db", "deltaknn.format-0001.20260101-120000.db"):
        Path(f".{name}.0123abcd.unfinished").write_bytes(Path("copy.db").read_bytes())
    cli("forget", "person-ada", "--yes")
    assert list(Path().glob(".*")) == []


def test_a_withdrawal_outlasts_a_store_that_is_started_afresh(cli, people):
    cli("forget", "person-ada", "--withdraw", "--yes")
    Path("deltaknn.db").unlink()
    cli.ingest(people)
    assert b"person-ada" not in stored_bytes()
    cli("forget", "person-bob", "--withdraw", "--yes")
    later = [("a", "Words.", "person-ada"), ("b", "Words.", "person-bob")]
    assert kept_out(*later) == ["a", "b"]
    cli("readmit", "person-ada")
    assert kept_out(*later) == ["b"]


def test_a_merge_stops_until_whoever_withdrew_in_a_shard_is_erased_here_too(cli, people):
    cli("backup", "shard.db")
    cli("forget", "person-bob", "person-eve", "--yes", "--db", "shard.db")
    assert "still holds them: text02, text05" in cli.fails("merge", "shard.db")
    cli("forget", "text02", "text05", "--yes")
    cli("merge", "shard.db")
    assert kept_out(("later", "Words.", "person-bob")) == ["later"]


def test_a_deleted_shards_files_and_backups_are_still_named_and_no_one_comes_back(cli, people):
    add_screener("theirs", "person-bob", "person-cyd")
    cli("backup", "shard.db")
    cli("backup", "of-shard.db", "--db", "shard.db")
    with open_store(Path("shard.db")) as shard:
        shard.written.note_screener(Path("theirs.screener"), "theirs")
    cli("forget", "person-bob", "--yes")
    cli("merge", "shard.db")
    Path("shard.db").unlink()
    assert b"person-bob" not in stored_bytes() and b"weights-of" not in stored_bytes()
    result = cli.json("forget", "person-cyd", "--yes")
    named = [Path(path).name for path in (*result["files"], *result["backups"])]
    assert named == ["theirs.screener", "of-shard.db"]
