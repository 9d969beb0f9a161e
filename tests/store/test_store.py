import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.store import schema, upgrade
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows.screeners.screener_file import FORMAT
from tests.cohort import cohort
from tests.conftest import ROOT

STORES = ROOT / "tests" / "stores"
RELEASED = sorted(STORES.glob("*.sqlite"))
FIRST_FORMAT, SECOND_FORMAT = RELEASED[:2]
CLINIC = ("--dataset", "clinic")
RECORDED = {"clinic": 0.30044, "for-partners": 0.41304}
"""The probability of P that each screener in the second format's store gave `new.cha`."""
NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "next", "{current}"

def upgrade():
    with op.batch_alter_table("texts", recreate="always") as texts:
        texts.add_column(sa.Column("language", sa.Text))
    {then}
"""


def sql(statement, path="deltaknn.db"):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_migrations_make_the_schema(tmp_path):
    assert ScriptDirectory(ROOT / "migrations").get_current_head() == schema.REVISION
    with open_store(tmp_path / "s.db", create=True) as store, store.database.transaction() as db:
        assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []
        pragmas = ("journal_mode", "secure_delete", "foreign_keys")
        assert [db.exec_driver_sql(f"PRAGMA {p}").scalar() for p in pragmas] == ["delete", 1, 1]


def table_options(path):
    """What Alembic's comparison overlooks."""
    tables = sql("SELECT name, sql FROM sqlite_master WHERE type = 'table'", path)
    options = ("AUTOINCREMENT", "WITHOUT ROWID")
    return {
        (name, option) for name, statement in tables for option in options if option in statement
    }


def test_the_schema_declares_each_tables_options(cli):
    cli.ingest(cohort(2))
    declared = sa.create_engine("sqlite:///declared.db", poolclass=sa.NullPool)
    schema.metadata.create_all(declared)
    assert table_options("declared.db") == table_options("deltaknn.db")
    assert ("texts", "AUTOINCREMENT") in table_options("deltaknn.db")


def test_there_is_a_store_of_the_current_format_to_test_later_versions_on():
    assert f"format-{schema.REVISION}" in [path.stem for path in RELEASED]
    assert (STORES / f"format-{FORMAT}.screener").exists()


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_a_released_store_opens_whole_and_its_replies_are_reused(cli, engine, embedder, released):
    shutil.copy(released, "deltaknn.db")
    assert cli.matrix() == released.with_suffix(".csv").read_text()
    assert cli.json("build-matrix", "--resume")["calls_computed"] == 0
    assert cli.json("build-matrix", "--preset", "paper")["calls_computed"] == 0
    cli("build-matrix")
    assert cli.json("evaluate", "--methods", "cone,delta-knn", "--folds", 4)["calls_computed"] == 0
    assert (engine.calls, embedder.texts) == ([], [])
    assert cli.json("show", "s00")["metadata"] == {"age": 70}


def probability(cli, screener, *words):
    [result] = cli.json("classify", STORES / "new.cha", "--screener", screener, *words)["results"]
    return pytest.approx(result["probabilities"]["P"], abs=1e-4)


def test_the_second_format_keeps_its_screeners_visits_times_and_withdrawals(cli, engine):
    shutil.copy(SECOND_FORMAT, "deltaknn.db")
    assert {name: probability(cli, name, *CLINIC) for name in RECORDED} == RECORDED
    assert "moved on" not in cli("status").stdout
    shown = cli.json("show", "c01_2", *CLINIC)
    assert (shown["participant"], shown["metadata"]) == ("c01", {"visit": "2"})
    assert shown["times"]["turns"][-1] == {"start": 5.794, "end": 7.814, "text": "at the sink."}
    assert [change["field"] for change in shown["changes"]] == ["text"]
    cli.ingest([*cohort(1, seed=9, prefix="x"), cohort(13, seed=9, prefix="c")[12]], *CLINIC)
    people = {document["participant"] for document in cli.json("list", *CLINIC)["documents"]}
    assert "x00" in people and "c12" not in people


def test_the_second_formats_screeners_are_known_by_their_fingerprints(cli):
    shutil.copy(SECOND_FORMAT, "deltaknn.db")
    cli("list")
    origins = dict(sql("SELECT name, fingerprint FROM screener_origins"))
    assert origins.keys() == RECORDED.keys()
    assert origins["for-partners"].encode() in (STORES / "format-1.screener").read_bytes()


def test_the_third_format_keeps_its_answers_corrections_and_withdrawals(cli):
    shutil.copy(STORES / "format-0003.sqlite", "deltaknn.db")
    rows = [{"id": id_, "text": f"A lad slips {id_}."} for id_ in ("w1c", "w4_v3")]
    assert [d["participant"] for d in cli.ingest(rows, "--dataset", "waves")["documents"]] == ["w1"]
    assert cli.ingest([{"id": "w4_v2", "text": "A tap runs."}], "--dataset", "site")["added"] == 1
    cli.ingest([{"id": "w1a", "mmse": 20, "age": 70}], "--dataset", "waves")
    facts = cli.json("show", "w1a", "--dataset", "derived")["metadata"]
    assert facts == {"visit": "a", "mmse": 24, "age": 70}


@pytest.mark.parametrize(
    ("version", "label", "recorded"), [(1, "H", RECORDED["for-partners"]), (2, "P", 0.83164)]
)
def test_a_released_screener_file_gives_its_recorded_verdict(cli, engine, version, label, recorded):
    file = STORES / f"format-{version}.screener"
    [result] = cli.json("classify", STORES / "new.cha", "--screener", file)["results"]
    assert (result["label"], probability(cli, file)) == (label, recorded)


def test_a_first_format_screener_that_was_called_shareable_is_not_exported_again(cli, engine):
    shutil.copy(SECOND_FORMAT, "deltaknn.db")
    refusal = cli.fails("export", "screener", "a.screener", "--screener", "for-partners", *CLINIC)
    assert "give away its people's diagnoses" in refusal


def build_settings(path):
    return {build: json.loads(text) for build, text in sql("SELECT id, settings FROM builds", path)}


def tables_of(path):
    """With their columns, less the builds' settings, which are compared one by one."""
    names = sql("SELECT name FROM sqlite_master WHERE type = 'table'", path)
    return {
        name: ", ".join(
            f'"{row[1]}"' for row in sql(f"PRAGMA table_info({name})", path) if row[1] != "settings"
        )
        for (name,) in names
        if name not in ("alembic_version", "sqlite_sequence", "backups", "locations")
    }


@pytest.mark.parametrize("released", RELEASED, ids=lambda path: path.stem)
def test_an_upgrade_a_backup_and_a_restore_keep_every_row(cli, released):
    shutil.copy(released, "released.db")
    shutil.copy(released, "deltaknn.db")
    cli("list")
    cli("backup", "copy.db")
    cli("restore", "copy.db", "--db", "restored.db")
    cli("merge", "copy.db", "--db", "merged.db")
    for path in ("deltaknn.db", "copy.db", "restored.db", "merged.db"):
        for table, columns in tables_of("released.db").items():
            query = f"SELECT {columns} FROM {table}"
            assert set(sql(query, path)) == set(sql(query, "released.db")), (path, table)
        upgraded = build_settings(path)
        for build, stored in build_settings("released.db").items():
            kept = {name: stored[name] for name in stored.keys() - {"probe", "borrowed"}}
            assert kept.items() <= upgraded[build].items()
            is_papers = stored["scoring"] == "stated"
            assert upgraded[build]["preset"] == ("paper" if is_papers else None)


@pytest.mark.parametrize("released", [FIRST_FORMAT, SECOND_FORMAT], ids=lambda path: path.stem)
def test_an_upgrade_states_every_setting_so_that_no_new_default_reaches_an_old_build(cli, released):
    shutil.copy(released, "deltaknn.db")
    cli("list")
    for settings in build_settings("deltaknn.db").values():
        assert settings.keys() == vars(BuildSettings()).keys()
        assert settings["variants"] is False


@pytest.mark.parametrize(
    ("released", "change"),
    [
        (FIRST_FORMAT, "imported_from = 'matrix.csv'"),
        (SECOND_FORMAT, "settings = json_set(settings, '$.borrowed', json('true'))"),
    ],
)
def test_an_upgrade_knows_an_import_or_a_preset_that_had_another_prompt(cli, released, change):
    shutil.copy(released, "deltaknn.db")
    sql(f"UPDATE builds SET {change}")
    cli("list")
    assert {settings["preset"] for settings in build_settings("deltaknn.db").values()} == {"paper"}


def test_a_first_format_paper_build_resumes_with_no_call_and_no_screener(cli, engine):
    shutil.copy(FIRST_FORMAT, "deltaknn.db")
    sql("DELETE FROM builds WHERE json_extract(settings, '$.runs') = 1")
    assert cli.json("build-matrix", "--resume")["screener"] is None
    assert engine.calls == []


def test_an_upgrade_gives_first_format_documents_their_files_and_replies_their_sections(cli):
    shutil.copy(FIRST_FORMAT, "deltaknn.db")
    sql("UPDATE documents SET source = 'a, b.xlsx, sheet One, row 3' WHERE name = 's00'")
    sql("UPDATE replies SET text = 'é' || char(0) || text")
    [(recipe_key,)] = sql("SELECT recipe FROM builds WHERE json_extract(settings, '$.runs') = 3")
    with open_store(Path("deltaknn.db")) as store:
        documents = store.documents.of("train")
        texts = [document.transcript for document in documents]
        replies = store.replies.find(store.replies.recipe(recipe_key), (), 0, texts).values()
    assert [document.file for document in documents] == ["a, b.xlsx", *["cohort.csv"] * 7]
    whole = {(("", text),) for (text,) in sql("SELECT text FROM replies")}
    assert len(replies) == 8 and {reply.sections for reply in replies} <= whole


@pytest.fixture
def next_release(built, tmp_path, monkeypatch):
    def install(then="pass"):
        folder = shutil.copytree(ROOT / "migrations", tmp_path / "migrations")
        source = NEXT_MIGRATION.format(current=schema.REVISION, then=then)
        (folder / "versions" / "next.py").write_text(source)
        monkeypatch.setattr(upgrade, "bundled", lambda _: folder)
        monkeypatch.setattr(schema, "REVISION", "next")

    return install


def test_a_migration_makes_a_backup_and_keeps_child_rows(cli, next_release):
    before = cli.matrix()
    next_release()
    assert cli.matrix() == before
    [backup] = Path().glob("deltaknn.format-*.db")
    assert sql("SELECT count(*) FROM replies", backup) == [(144,)]
    assert sql("SELECT version_num FROM alembic_version") == [("next",)]
    assert cli.json("forget", "s00", "--yes")["backups"] == [str(backup.resolve())]


def test_rebuilt_tables_never_reuse_an_id(cli, next_release):
    [(last,)] = sql("SELECT name FROM documents ORDER BY text_id DESC LIMIT 1")
    cli("forget", last, "--yes")
    options, counters = table_options("deltaknn.db"), sql("SELECT * FROM sqlite_sequence")
    next_release(
        then="for name in ('contexts', 'builds', 'replies'):\n"
        "        with op.batch_alter_table(name, recreate='always'): pass"
    )
    cli("status")
    assert table_options("deltaknn.db") == options
    assert sorted(sql("SELECT * FROM sqlite_sequence")) == sorted(counters)
    cli.ingest(cohort(1, seed=1, prefix="added"))
    assert sql("SELECT text_id FROM documents WHERE name = 'added00'") == [(13,)]


def test_a_failed_migration_changes_nothing(cli, next_release):
    before = Path("deltaknn.db").read_bytes()
    next_release(then="raise OSError('the power failed')")
    assert "the power failed" in cli.fails("status")
    assert Path("deltaknn.db").read_bytes() == before and not list(Path().glob("*.format-*"))


def test_first_format_shards_are_merged_and_left_as_they_are(cli, engine):
    shutil.copy(FIRST_FORMAT, "shard.db")
    cli.ingest(cohort(8))
    assert cli.json("merge", "shard.db")["replies_added"] == {"shard.db": 320}
    assert Path("shard.db").read_bytes() == FIRST_FORMAT.read_bytes()
    cli("merge", "shard.db", "--db", "started.db")
    expected = FIRST_FORMAT.with_suffix(".csv").read_text()
    assert cli.matrix() == cli.matrix("--db", "started.db") == expected
    assert {path.name for path in Path().glob("*.db")} == {"deltaknn.db", "shard.db", "started.db"}


def test_forgetting_in_a_first_format_backup_makes_no_further_copy(cli, engine):
    shutil.copy(FIRST_FORMAT, "deltaknn.db")
    cli("status")
    [backup] = cli.json("forget", "s00", "--yes")["backups"]
    assert cli.json("forget", "s00", "--yes", "--db", backup)["backups"] == []
    word = cohort(1)[0]["text"].split()[-1].encode()
    assert not any(word in path.read_bytes() for path in Path().glob("*.db*"))


def overwrite(start, length):
    with Path("deltaknn.db").open("r+b") as file:
        file.seek(start if start >= 0 else Path("deltaknn.db").stat().st_size + start)
        file.write(b"\xa5" * length)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: overwrite(0, 100), "not a deltaknn store"),
        (lambda: overwrite(-4096, 4096), "is damaged"),
        (
            lambda: Path("deltaknn.db").write_bytes(Path("deltaknn.db").read_bytes()[:-9000]),
            "damaged",
        ),
        (lambda: sql("PRAGMA application_id = 0"), "not a deltaknn store"),
        (lambda: sql("UPDATE alembic_version SET version_num = '9999'"), "newer deltaknn"),
    ],
)
def test_a_damaged_foreign_or_newer_store_is_left_untouched(cli, built, damage, cause):
    damage()
    before = Path("deltaknn.db").read_bytes()
    for words in ("status", "build-matrix", "ingest cohort.csv", "forget s00 --yes", "backup b.db"):
        assert cause in cli.fails(*words.split())
    assert Path("deltaknn.db").read_bytes() == before


def test_a_backup_is_private_and_whole_and_overwrites_nothing(cli, built):
    cli("backup", "copy.db")
    assert cli.matrix("--db", "copy.db") == cli.matrix()
    assert Path("copy.db").stat().st_mode & 0o777 == 0o600
    assert "already exists" in cli.fails("backup", "copy.db")
    for name in ("copy.csv", "deltaknn.db-journal"):
        assert "End the name with .db" in cli.fails("backup", name, status=2)


def test_a_folder_is_not_a_store(cli, tmp_path):
    cli.ingest(cohort(2))
    assert "cannot be opened" in cli.fails("status", "--db", tmp_path)
