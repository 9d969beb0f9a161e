import errno
import json
import os
from pathlib import Path

import pytest

from tests.cohort import cohort, read_csv, write_csv
from tests.workflows.ingesting.test_people import write

EVALUATE = "evaluate --methods delta-knn --folds 2"
STUDY = "study k --values 1,3 --methods delta-knn --folds 2"
WITH_RESULTS = ("classify new.txt", EVALUATE, STUDY)
WRITERS = {
    **{f"{command} --output": "csv" for command in WITH_RESULTS},
    **{f"{command} --report": "html" for command in WITH_RESULTS},
    "export matrix": "csv",
    "export features": "csv",
    "export task": "toml",
    "models bundle": "tar",
}


@pytest.fixture
def failing_disk(built, monkeypatch):
    """Fails as late as a write can. SQLite's own writes do not pass this way."""

    def fsync(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_path_that_cannot_be_written_is_refused_before_the_model_runs(cli, engine, built):
    for command, extension in WRITERS.items():
        Path(f"folder.{extension}").mkdir(exist_ok=True)
        for path in (f"absent/out.{extension}", f"new.txt/out.{extension}", f"folder.{extension}"):
            assert path in cli.fails(*command.split(), path), command
        for other in ("pdf", "docx"):
            assert f"out.{extension}" in cli.fails(*command.split(), f"out.{other}", status=2)
    assert engine.calls == [] and not list(Path().glob("*out.*"))


@pytest.mark.parametrize("command", WITH_RESULTS)
def test_a_failed_write_keeps_the_earlier_files_and_shows_the_results(cli, failing_disk, command):
    files = [Path("out.csv"), Path("out.html")]
    for file in files:
        file.write_text("Earlier.")
    cli(*command.split())
    ran = cli(*command.split(), "--output", files[0], "--report", files[1], "--json", status=1)
    assert json.loads(ran.stdout).keys() == cli.json(*command.split()).keys()
    assert all(f"{file} cannot be written. No space left" in ran.stderr for file in files)
    assert [file.read_text() for file in files] == ["Earlier."] * 2 and not list(Path().glob(".*"))


@pytest.mark.parametrize(
    "command", ["export matrix out.csv", "export features out.csv", "models bundle out.tar"]
)
def test_a_failed_export_keeps_the_earlier_file(cli, failing_disk, command):
    (file := Path(command.split()[-1])).write_text("Earlier.")
    assert f"{file} cannot be written" in cli.fails(*command.split())
    assert file.read_text() == "Earlier." and not list(Path().glob(".*"))


def test_a_new_output_is_private_and_an_old_one_keeps_its_link_and_permissions(cli, built):
    cli("export", "features", "shared.csv")
    assert Path("shared.csv").stat().st_mode & 0o777 == 0o600
    Path("shared.csv").chmod(0o640)
    Path("link.csv").symlink_to("shared.csv")
    cli("export", "matrix", "link.csv")
    assert Path("link.csv").is_symlink() and Path("shared.csv").read_text() == cli.matrix()
    assert Path("shared.csv").stat().st_mode & 0o777 == 0o640


def test_no_table_that_was_written_is_read_back_or_kept_from_being_written_again(cli, engine):
    rows = [row | {"label": "MCI" if row["label"] == "P" else "HC"} for row in cohort(12)]
    write({f"study/{row['label']}/{row['id']}.txt": row["text"] for row in rows})
    write_csv("study/scores.csv", [{"id": r["id"], "mmse": 15 + n} for n, r in enumerate(rows)])
    cli("ingest", "study", "--map", "MCI=P")
    cli("build-matrix")
    commands = [
        "export features study/features.csv",
        "export matrix study/matrix.csv",
        "classify study/HC --output study/verdicts.csv",
        f"{EVALUATE} --output study/evaluation.csv --figures study/figures",
        f"{STUDY} --output study/k.csv --figures study/k",
        "evaluate --methods ngram --target mmse --folds 2 --output study/m.csv --figures study/m",
        "history s00 --output study/history.csv --figures study/history",
    ]
    for command in commands:
        cli(*command.split())
    for flags in ([], ["--replace"]):
        again = cli.json("ingest", "study", *flags)
        assert (again["unchanged"], again["added"], len(again["layouts"])) == (12, 0, 1)
    assert "deltaknn wrote" in cli.fails("ingest", "--labels", "study/features.csv")
    for table in Path("study").rglob("[!s]*.csv"):
        cli("export", "features", table)


@pytest.mark.parametrize(
    "table",
    ["id,dx\n1,AD\n", "Scores\n\nid;MMSE\n1;21\n", "1,AD\n2,AD\n", "id,text\n1,A lad slips.\n"],
)
def test_no_table_that_was_read_is_written_over(cli, table):
    write({"AD/1.txt": "A lad slips.", "AD/2.txt": "A tap runs.", "key.csv": table})
    cli("ingest", "AD")
    cli("ingest", "key.csv")
    assert "key.csv holds" in cli.fails("export", "features", "key.csv")
    assert Path("key.csv").read_text() == table


def test_a_control_character_in_a_rationale_is_spelt_out_in_the_table(cli, engine, built):
    engine.writes = lambda *_: " Clear\x1b[2J the\x07 screen\u202e."
    cli("classify", "new.txt", "--output", "out.csv", "--rationale")
    assert r"Clear\x1b[2J the\x07 screen\u202e." in " ".join(read_csv("out.csv")[1])


@pytest.mark.parametrize(
    "words",
    [
        ("evaluate", "--test", ""),
        ("ingest", "cohort.csv", "--dataset", ""),
        ("status", "--dataset", " "),
        ("build-matrix", "--shard", ""),
        ("build-matrix", "--shard", f"{10**30}/{10**30}"),
    ],
)
def test_an_empty_name_or_an_absurd_shard_is_refused(cli, built, words):
    assert words[-2] in cli.fails(*words, status=2)
    assert [dataset["name"] for dataset in cli.json("status")["datasets"]] == ["train"]
