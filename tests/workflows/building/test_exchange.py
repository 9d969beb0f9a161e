from pathlib import Path

import pytest

from tests.cohort import cohort, read_csv


@pytest.fixture
def exported(cli, built):
    """The matrix's text, with a second store that holds the same texts and no matrix."""
    cli.ingest(built, "--db", "other.db")
    return cli.matrix()


def import_text(text):
    Path("m.csv").write_text(text, newline="")
    return "import", "matrix", "m.csv", "--db", "other.db"


def test_an_imported_matrix_classifies_as_the_built_one_and_records_its_origin(cli, exported):
    assert cli.json(*import_text(exported), "--layout", "turns")["cells"] == 132
    classify = "classify", "new.txt", "--anchors", 4, "--order", "reversed"
    cli("build-matrix", "--embedder", "all-mpnet-base-v2")
    assert cli.json(*classify, "--db", "other.db") == cli.json(*classify)
    assert "imported from m.csv, sha256" in cli("status", "--db", "other.db").stdout
    cli.ingest(cohort(1, seed=1, prefix="added"), "--db", "other.db")
    assert "does not use them: added00" in cli("classify", "new.txt", "--db", "other.db").stderr
    assert cli.json("forget", "s00", "--yes", "--db", "other.db")["imported_cells"] == 22


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.replace(",", "\t"),
        lambda text: f"Our matrix,,\n,,\n{text},,,\n".replace("demonstration", "Demonstration"),
        lambda text: "\n".join([text.splitlines()[0], *text.splitlines()[:0:-1]]),
    ],
)
def test_a_file_saved_again_by_a_spreadsheet_gives_the_same_matrix(cli, exported, resave):
    cli(*import_text(resave(exported)))
    assert cli.matrix("--db", "other.db") == exported


def test_an_import_takes_the_recipe_and_model_that_it_is_told(cli, exported):
    cli("build-matrix", "--preset", "paper")
    shown = cli(*import_text(cli.matrix()), "--preset", "paper", "--model", "scripted").stdout
    assert "stated scoring; runs 3" in shown
    assert cli.json("classify", "new.txt", "--db", "other.db") == cli.json("classify", "new.txt")
    Path("another.gguf").write_bytes(b"GGUF another")
    warned = cli("classify", "new.txt", "--db", "other.db", "--model", "another.gguf").stderr
    assert "imported for the model scripted" in warned


def test_estimates_are_not_imported_as_measurements(cli, exported):
    cli("build-matrix", "--budget", 0.4)
    cli(*import_text(cli.matrix("--completed")))
    assert cli.matrix("--db", "other.db") == cli.matrix()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace("s03", "s99"), "s99"),
        (lambda text: text.replace("s00,P", "s00,H"), "labels s00 H"),
        (lambda text: text.replace("s01,H,", "s01,H,x"), "row of s01"),
        (lambda text: text[:-60], "row of s11"),
        (lambda text: text.replace("demonstration", "id"), "no row begins"),
    ],
)
def test_a_file_that_does_not_match_is_refused(cli, exported, spoil, cause):
    message = cli.fails(*import_text(spoil(exported)))
    assert "m.csv" in message and cause in message
    assert cli.json("status", "--db", "other.db")["datasets"][0]["builds"] == []


def test_features_are_exported_for_every_text(cli, built):
    cli("export", "features", "features.csv")
    header, *rows = read_csv("features.csv")
    words = [float(row[header.index("words")]) for row in rows]
    assert words == [len(row["text"].split()) for row in built]
