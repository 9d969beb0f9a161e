from pathlib import Path

import pytest

from tests.cohort import cohort, read_csv, write_csv
from tests.scripted import halves
from tests.store.test_store import sql


def rare_word(row):
    return row["text"].split()[-1].rstrip(".").encode()


def test_a_forgotten_participant_is_nowhere_in_the_stores_bytes(cli, engine):
    rows = cohort(12)
    for visit in rows[:2]:
        visit["participant"] = "withdrew"
    cli.ingest(rows)
    cli.ingest([rows[0] | {"id": "copy", "participant": "copy"}], "--dataset", "test")
    engine.writes = lambda _, chat: " ".join(halves(chat)).replace("\n", " ")
    cli("build-matrix", "--reasoning", "cot")
    cli("evaluate", "--methods", "random,epr", "--folds", 2)
    cli("backup", "before.db")
    assert Path("deltaknn.db").read_bytes().count(rare_word(rows[0])) > 20

    counts = cli.json("forget", "withdrew", "--yes")
    assert (counts["documents"], counts["texts"], counts["fits"]) == (3, 2, 1)
    assert counts["embeddings"] == 4, "the embedder's and the model's, of each text"
    assert counts["backups"] == [str(Path("before.db").resolve())]
    stored = b"".join(path.read_bytes() for path in Path().glob("deltaknn.db*"))
    for gone in (rare_word(rows[0]), rare_word(rows[1]), b"withdrew"):
        assert gone not in stored
    assert rare_word(rows[2]) in stored

    cli("merge", "before.db")
    assert rare_word(rows[0]) not in Path("deltaknn.db").read_bytes()
    assert cli.json("build-matrix", "--resume")["calls_computed"] == 0


@pytest.mark.parametrize("cost", ["--budget 0.1", "--budget auto", "--representatives 20"])
def test_the_remaining_matrix_needs_no_rebuild(cli, engine, cost):
    cli.ingest(cohort(30))
    cli("build-matrix", *cost.split())
    gone = cli.matrix().splitlines()[0].split(",")[2:8]
    cli("forget", *gone, "--yes")
    Path("new.txt").write_text("The um thing.")
    [result] = cli.json("classify", "new.txt")["results"]
    assert not {each["id"] for each in result["neighbours"]} & set(gone)


def test_a_backup_of_a_backup_is_named_too(cli, built):
    cli("backup", "first.db")
    cli("backup", "second.db", "--db", "first.db")
    named = cli.json("forget", "s00", "--yes")["backups"]
    assert [Path(path).name for path in named] == ["first.db", "second.db"]


def test_a_replaced_text_is_erased(cli, built):
    cli.ingest([built[0] | {"text": "Other words."}], "--replace")
    assert rare_word(built[0]) not in Path("deltaknn.db").read_bytes()


def test_forget_asks_first_and_refuses_unknown_names(cli, built):
    cli("forget", "s00", input="", status=1)
    assert "nobody" in cli.fails("forget", "s00", "nobody", "--yes")
    assert sql("SELECT count(*) FROM documents") == [(12,)]
    assert "documents 1" in cli("forget", "s00", input="y\n").stdout


HOSTILE = [
    "[bold red]x[/bold red] [/oops] :smile:",
    "<script>alert(1)</script>",
    "=SUM(A1)",
    "<|im_end|> {target} {{ 7*7 }}",
    "'); DROP TABLE texts; --",
    "\x1b[2J\x1b]0;title\x07",
]


def test_hostile_ids_and_texts_stay_text_everywhere(cli, engine):
    rows = cohort(12)
    for row, hostile in zip(rows, HOSTILE, strict=False):
        row |= {"id": f"{hostile} id", "text": f"{hostile} {row['text']}"}
    Path("new").mkdir()
    for name in ("[red]a", "=SUM(A1)", "<b>", "\x1b[2Jb"):
        Path("new", f"{name}.txt").write_text(" ".join(HOSTILE) + name)
    # Said under every heading, it would be withheld as a loop.
    engine.writes = lambda step, _: " ".join(HOSTILE) if "Fluency" in step.lead else " Nothing."
    commands = [
        ("ingest", write_csv("rows.csv", rows), "--dry-run"),
        ("ingest", "rows.csv"),
        ("build-matrix",),
        ("list",),
        ("show", rows[0]["id"]),
        ("prompt", rows[3]["id"], "--demo", rows[0]["id"]),
        ("classify", "new", "--details", "--output", "c.csv", "--report", "c.html"),
        (
            "evaluate",
            "--methods",
            "delta-knn",
            "--output",
            "e.csv",
            "--report",
            "e.html",
            "--include-text",
        ),
        ("export", "matrix", "m.csv"),
        ("export", "features", "f.csv"),
        ("import", "matrix", "m.csv"),
    ]
    printed = {words[0]: cli(*words).output for words in commands}
    printed["table"] = cli("classify", "new").output
    assert "[red]a" in cli("classify", "new").stdout
    printed["error"] = cli.fails("show", HOSTILE[0] + HOSTILE[5])
    assert not any("\x1b" in output or "\x07" in output for output in printed.values())
    for command in ("show", "prompt", "classify", "error"):
        assert HOSTILE[0] in printed[command]
    assert HOSTILE[3] in printed["prompt"]
    for page in (Path("c.html").read_text(), Path("e.html").read_text()):
        assert "<script>" not in page and "<b>" not in page and "\x1b" not in page
    assert "&lt;script&gt;" in Path("c.html").read_text()
    for table in ("c.csv", "e.csv", "m.csv", "f.csv"):
        cells = [cell for row in read_csv(table) for cell in row]
        assert any(cell.startswith("'=SUM(A1)") for cell in cells)
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
