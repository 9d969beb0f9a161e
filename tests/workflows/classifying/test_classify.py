import os
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

from deltaknn_cli.cli.rendering import draw
from deltaknn_cli.reports.blocks import Table
from tests.cohort import cohort, read_csv, write_csv
from tests.conftest import on_screen
from tests.scripted import halves

HEADINGS = [
    "Vocabulary richness",
    "Syntactic complexity",
    "Information content",
    "Semantic coherence",
    "Fluency and repetitiveness",
]


def verdict(cli, *words):
    [result] = cli.json("classify", *words)["results"]
    return result


def test_the_demonstrations_are_the_best_rows_over_the_neighbours_columns(cli, built, engine):
    result = verdict(cli, "new.txt", "--k", 3, "--no-rationale", "--anchors", 0)
    similarities = [near["similarity"] for near in result["neighbours"]]
    assert len(similarities) == 3 and similarities == sorted(similarities, reverse=True)
    cli.matrix()
    header, *rows = read_csv("exported.csv")
    columns = [header.index(near["id"]) for near in result["neighbours"]]
    means = {row[0]: np.mean([float(row[j]) for j in columns if row[j]]) for row in rows}
    best = [
        name
        for label in "PH"
        for name in sorted((row[0] for row in rows if row[1] == label), key=means.get)[-2:]
    ]
    best.sort(key=means.get)
    shown = {shown["id"]: shown["mean_delta"] for shown in result["demonstrations"]}
    assert list(shown) == best and shown == pytest.approx({name: means[name] for name in best})

    [chat] = engine.calls
    texts = {row["id"]: row["text"] for row in built}
    places = [halves(chat)[0].index(texts[name]) for name in best]
    assert places == sorted(places)
    p = engine.probability(chat)
    assert result["probabilities"] == pytest.approx({"P": p, "H": 1 - p})
    assert (result["label"], result["rationale"]) == ("P", None)


@pytest.mark.parametrize(("order", "places"), [("reversed", (3, 2, 1, 0)), ("2413", (1, 3, 0, 2))])
def test_the_demonstrations_can_be_shown_in_another_order(cli, built, engine, order, places):
    usual, other = (
        cli.json("classify", "new.txt", *words)["results"][0]["demonstrations"]
        for words in (("--order", 1234), ("--order", order))
    )
    assert other == [usual[place] for place in places]
    texts = {row["id"]: row["text"] for row in built}
    starts = [
        halves([chat for chat in engine.calls if chat.examples][-1])[0].index(texts[item["id"]])
        for item in other
    ]
    assert starts == sorted(starts)
    assert "not an order of 4" in cli.fails("classify", "new.txt", "--order", "best", status=2)


def test_the_terminal_shows_every_part(cli, built, engine):
    reasons = iter(["Few nouns", "Short clauses", "Little order", "Long gaps", "Vague ending"] * 2)
    engine.writes = lambda *_: f" {next(reasons)}."
    shown = on_screen(cli("classify", "new.txt", "--details", "--rationale"))
    parts = ["the dementia patient group", "after the verdict", "Mean delta", "Similarity"]
    for part in [*parts, *HEADINGS, "Missed:", "Fillers", "not diagnosis"]:
        assert part in shown


def test_with_reasoning_the_rationale_is_what_led_to_the_verdict(cli, built, engine):
    cli("build-matrix", "--reasoning", "guided", "--no-fit")
    engine.calls.clear()
    result = verdict(cli, "new.txt", "--anchors", 0)
    assert len(engine.calls) == 1 and result["rationale_after_verdict"] is False
    assert [line[3:].partition(":")[0] for line in result["rationale"].splitlines()] == HEADINGS


def test_a_text_never_meets_itself_or_its_participant(cli, built):
    targets = [
        {"id": "copy", "text": built[0]["text"], "participant": "someone"},
        {"id": "later", "text": "The boy um falls.", "participant": "s01"},
    ]
    results = cli.json("classify", write_csv("new.csv", targets), "--shots", 10)["results"]
    for result, text_id in zip(results, ("s00", "s01"), strict=True):
        met = {shown["id"] for shown in result["neighbours"] + result["demonstrations"]}
        assert met == {row["id"] for row in built} - {text_id}


def test_the_new_text_leaves_no_trace(cli, built):
    before = Path("deltaknn.db").read_bytes()
    cli("classify", "new.txt")
    assert Path("deltaknn.db").read_bytes() == before


def test_a_folder_gives_a_table(cli, built):
    Path("visit").mkdir()
    Path("visit/a.txt").write_text("Um, uh, um, the thing.")
    Path("visit/é.txt").write_text("The boy is on the stool.")
    results = cli.json("classify", "visit", "--output", "results.csv")["results"]
    header, *rows = read_csv("results.csv")
    assert header[:4] == ["id", "label", "probability_P", "probability_H"]
    assert [(r[0], r[1], float(r[2])) for r in rows] == [
        (r["id"], r["label"], r["probabilities"]["P"]) for r in results
    ]
    assert Path("results.csv").read_bytes().startswith("\ufeff".encode())


@pytest.mark.parametrize("width", [30, 50, 80])
def test_a_table_too_wide_for_the_terminal_loses_no_letter(width):
    headers = ["Id", *[">Probability of intermediate"] * 3, "Notes"]
    row = ["a-long-identifier", "0.25", "0.25", "0.50", "see the warning"]
    console = Console(width=width)
    with console.capture() as shown:
        draw([Table("", headers, [row], has_prose=True)], console)
    assert sorted(filter(str.isalnum, shown.get())) == sorted(
        filter(str.isalnum, "".join(headers + row))
    )


def test_invented_quotes_are_marked_and_nothing_holds_anyone_elses_words(cli, built, engine):
    def quote_everything(_, chat):
        shown = chat.examples[0].text.removeprefix("Text: ") if chat.examples else "nobody."
        return f' Says "um boy" and "a purple giraffe", like {shown} Also {shown.split()[-1]}'

    engine.writes = quote_everything
    cli("build-matrix", "--reasoning", "cot", "--no-fit")
    words = ("classify", "new.txt", "--anchors", 0, "--details")
    printed = cli(*words, "--report", "page.html", "--output", "table.csv").output
    assert verdict(cli, *words[1:])["invented_quotes"] == ["a purple giraffe"]
    page = Path("page.html").read_text()
    assert '<span class="invented">a purple giraffe</span>' in page
    assert '<span class="item">boy</span>' in page
    everything = printed + page + Path("table.csv").read_text() + str(cli.json(*words))
    assert not any(row["text"].split()[-1].rstrip(".") in everything for row in built)


def test_a_rationale_that_is_written_afterwards_is_shown_nobody_elses_text(cli, built, engine):
    assert verdict(cli, "new.txt", "--rationale")["rationale_after_verdict"]
    assert engine.calls[0].examples and not engine.calls[-1].examples


def test_a_rationale_that_only_asks_is_left_out(cli, built, engine):
    engine.writes = lambda *_: " What in the text points to the answer?"
    shown = on_screen(cli("classify", "new.txt", "--rationale"))
    assert (
        "left out, as it" in shown
        and "answers nothing" in shown
        and "points to the answer" not in shown
    )


def test_an_unusual_text_is_warned_of(cli, built):
    Path("long.txt").write_text("The boy is on the stool and the sink runs over. " * 40)
    assert "Caution: This text is much longer" in on_screen(cli("classify", "long.txt"))


def test_a_method_with_no_llm_needs_no_model_and_no_build(cli):
    cli.ingest(cohort(20))
    Path("new.txt").write_text("The um thing uh there um going over uh it.")
    assert verdict(cli, "new.txt", "--method", "ngram")["label"] == "P"


def test_stacked_shows_its_members_and_reuses_its_inner_pass(cli, built, engine):
    first = verdict(cli, "new.txt", "--method", "stacked", "--no-rationale")
    log_odds = np.log(first["probabilities"]["P"] / first["probabilities"]["H"])
    assert sum(first["contributions"].values()) == pytest.approx(log_odds)
    engine.calls.clear()
    assert verdict(cli, "new.txt", "--method", "stacked", "--no-rationale") == first
    assert len({chat.examples for chat in engine.calls}) == 1, "only the new text's own context"


def test_a_trained_retriever_is_kept(cli, built, monkeypatch):
    first = verdict(cli, "new.txt", "--method", "epr")
    monkeypatch.setattr("deltaknn_cli.methods.selection.epr._train", None)
    assert verdict(cli, "new.txt", "--method", "epr") == first


def test_a_model_replaced_under_the_same_name_is_noticed(cli, built):
    model = Path("home/scripted.gguf")
    before = model.stat()
    model.write_bytes(b"GGUF SCRIPTED")
    os.utime(model, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "has changed since the last build" in cli.fails("classify", "new.txt")
    assert "has changed since the last build" in cli.fails("build-matrix", "--resume")
    assert cli.json("build-matrix")["calls_reused"] == 0


def test_an_output_never_replaces_a_transcript_or_a_store(cli, built):
    cli("backup", "copy.db")
    assert "is a store" in cli.fails("classify", "new.txt", "--output", "copy.db")
    assert "also being read" in cli.fails("classify", ".", "--output", "cohort.csv")
    for words in (("export", "features"), ("evaluate", "--output")):
        assert "were ingested" in cli.fails(*words, Path("cohort.csv").absolute())
    assert "two outputs" in cli.fails("classify", ".", "--output", "x", "--report", "x", status=2)


def test_a_closed_pipe_loses_no_file_and_prints_no_traceback(cli, built):
    with cli.spawn("classify", "cohort.csv", "--output", "results.csv") as command:
        command.stdout.close()
        assert "Traceback" not in command.stderr.read()
    assert len(read_csv("results.csv")) == 13
    assert Path("results.csv").stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_classified_says_why(cli, built):
    Path("empty.txt").write_text("")
    Path("long.txt").write_text("word " * 5000)
    assert "empty.txt" in cli.fails("classify", "empty.txt")
    assert "absent.txt" in cli.fails("classify", "absent.txt")
    assert "The text long, after" in cli.fails("classify", "long.txt")
    assert "Too few training texts for 14 shots" in cli.fails("classify", "new.txt", "--shots", 14)
    assert "needs 19 training texts" in cli.fails("classify", "new.txt", "--abstain", 0.05)
    assert "knn-vote" in cli.fails("classify", "new.txt", "--method", "best", status=2)
    assert "also being read" in cli.fails("classify", "new.txt", "--output", "new.txt")
    cli.ingest(cohort(1, seed=1, prefix="added"))
    assert "144 of 169 replies" in cli.fails("classify", "new.txt")
    cli.ingest(built, "--dataset", "unbuilt")
    assert "build-matrix --dataset unbuilt" in cli.fails(
        "classify", "new.txt", "--dataset", "unbuilt"
    )


def test_the_store_knows_whose_text_a_file_holds(cli, engine):
    rows = [row | {"participant": f"p{index // 2}"} for index, row in enumerate(cohort(12))]
    cli.ingest(rows)
    cli("build-matrix")
    files = {
        "copy.txt": rows[0]["text"],
        "s01.txt": "Edited um since.",
        "new.txt": "A later visit.",
    }
    for name, text in files.items():
        Path(name).write_text(text)
        words = ("--participant", "p0") if name == "new.txt" else ()
        [result] = cli.json("classify", name, *words)["results"]
        assert {near["id"] for near in result["neighbours"]} == {row["id"] for row in rows[2:]}
    assert "No stored text" in cli("classify", "new.txt", "--participant", "P0").stderr
