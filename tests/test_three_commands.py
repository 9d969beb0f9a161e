"""`ingest`, `build-matrix --resume` and `classify`, with nothing else."""

import random
import shutil
from datetime import date
from pathlib import Path

import pytest

from tests.cohort import cohort, read_csv, write_csv
from tests.conftest import on_screen

NEW = "The um boy is uh on the um thing, and it is going over there."
NEWS = (
    "Ministers announced yesterday that inflation had risen sharply, and the central bank "
    "warned investors that mortgage rates would follow before the election."
)


@pytest.fixture
def rows(cli, engine):
    cli.ingest(made := cohort(24))
    Path("new.txt").write_text(NEW)
    return made


@pytest.fixture
def build(cli, rows):
    return cli.json("build-matrix", "--resume")


def verdict(cli, *words):
    [result] = cli.json("classify", *words)["results"]
    return result


def test_the_build_ends_with_a_screener_that_classify_applies(cli, build, engine):
    screener = build["screener"]
    assert screener["members"] == ["delta-knn", "probe", "ngram", "lr"]
    assert build["calls_computed"] == 24 * 24
    assert build["screener_calls"] == len(engine.calls) + len(engine.read) - 24 * 24 <= 20 * 24
    result = cli.json("classify", "new.txt")
    assert result["screener"] == screener and screener["record"]["beats_chance"]
    [judged] = result["results"]
    assert (judged["label"], judged["withheld"], len(judged["demonstrations"])) == ("P", None, 4)


def test_a_new_texts_states_are_read_once_for_its_verdict_and_its_shaded_words(cli, build, engine):
    engine.read.clear()
    assert verdict(cli, "new.txt")["words"]
    assert len(engine.read) == 1


def test_neither_another_build_nor_a_fit_then_needs_the_model(cli, build, engine):
    engine.calls.clear()
    again = cli.json("build-matrix", "--resume")
    assert (again["screener"], again["screener_calls"]) == (build["screener"], 0)
    assert cli.json("fit")["screener"]["record"] == build["screener"]["record"]
    assert not engine.calls and len(engine.read) == 24


def test_a_build_that_is_stopped_while_testing_resumes(cli, rows, engine):
    cli("build-matrix", "--no-fit")
    engine.calls.clear()

    def stop():
        if engine.calls:
            raise KeyboardInterrupt

    engine.before_row = stop
    assert "build-matrix --resume" in cli("build-matrix", "--resume", status=130).stderr
    engine.before_row = lambda: None
    assert cli.json("build-matrix", "--resume")["screener"]
    assert len(engine.calls) == len(set(engine.calls))


def test_the_screen_says_what_why_and_how_far_to_trust_it(cli, build, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = cli("classify", "new.txt", "--no-rationale", "--report", "page.html")
    lines, shown, page = (
        result.stdout.splitlines(),
        on_screen(result),
        Path("page.html").read_text(),
    )
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "Resembles the dementia patient group" in lines[1]
    found = build["screener"]["record"]["confusion"]["P"]["P"]
    for part in (
        *("Content", "Fluency", "Vocabulary", "Syntax", "6.7 items in 100 words"),
        *("fillers in 100 words", "never mentions: woman, girl", "Delta-KNN showed"),
        f"Tested on 24 people whom it had not seen, this screener recognised {found} of 12",
    ):
        assert part in shown and part in page
    assert not any("●" in line for line in lines if "mostly 0" in line)
    assert all(d["id"] in shown for d in verdict(cli, "new.txt")["demonstrations"])
    assert date.today().isoformat() in page
    details = on_screen(cli("classify", "new.txt", "--details"))
    assert all(word in details and word not in shown for word in ("anchors", "Log-odds", "ngram"))


def test_prevalence_gives_a_clinics_probabilities_and_speaks_in_people(cli, build):
    even, result = verdict(cli, "new.txt"), cli.json("classify", "new.txt", "--prevalence", 0.1)
    [clinic], record = result["results"], result["screener"]["record"]
    p = even["probabilities"]["P"]
    assert clinic["probabilities"]["P"] == pytest.approx(0.1 * p / (0.1 * p + 0.9 * (1 - p)))
    assert clinic["label"] == even["label"]
    hits, false_alarms = 10 * record["sensitivity"], 90 * (1 - record["specificity"])
    assert record["ppv"] == pytest.approx(hits / (hits + false_alarms))
    assert f"It would flag {hits:.0f} of them, and {false_alarms:.0f} of the other 90" in on_screen(
        cli("classify", "new.txt", "--prevalence", 0.1)
    )


@pytest.mark.parametrize("knows", [True, False])
def test_the_model_gives_its_reasons_once_it_has_told_the_labels_apart(cli, rows, engine, knows):
    engine.probability = lambda chat, *_: 0.1 + 0.1 * min(chat.target.count(" u"), 8) * knows
    cli("build-matrix")
    engine.writes = lambda step, _: f" About {step.lead.split()[-1].rstrip(':')}."
    assert ("Information content: About content." in on_screen(cli("classify", "new.txt"))) == knows
    assert verdict(cli, "new.txt", "--rationale")["rationale"]
    assert not verdict(cli, "new.txt", "--no-rationale")["rationale"]


def test_nothing_replaces_a_screener_that_the_user_fitted(cli, build):
    own = cli.json("fit", "auto", "--methods", "lr")["screener"]
    cli.ingest(cohort(4, 1, "t"))
    assert "goes on applying auto" in cli("build-matrix", "--resume").stdout
    assert cli.json("classify", "new.txt")["screener"] == own
    assert cli.json("classify", "new.txt", "--screener", "auto-2")["screener"] != own


def test_the_papers_method_stands_alone(cli, build):
    assert cli.json("classify", "new.txt", "--method", "delta-knn")["screener"] is None
    assert cli.json("build-matrix", "--preset", "paper")["screener"] is None
    result = cli.json("classify", "new.txt")
    assert (result["method"], result["screener"]) == ("delta-knn", None)
    assert "reasoning that led to the verdict" in on_screen(cli("classify", "new.txt"))


def test_a_shard_or_a_small_cohort_makes_no_screener_and_says_so(cli, rows):
    assert "No screener was made. A shard" in cli("build-matrix", "--shard", "1/2").stdout
    cli.ingest(cohort(9), "--db", "small.db")
    assert "too small to test" in cli("build-matrix", "--db", "small.db").stdout
    assert "Untested" in cli("classify", "new.txt", "--db", "small.db").stdout


def test_a_screener_at_chance_gives_no_verdict(cli, engine):
    made = cohort(30)
    labels = random.Random(0).sample([row["label"] for row in made], 30)
    cli.ingest([row | {"label": label} for row, label in zip(made, labels, strict=True)])
    Path("new.txt").write_text(NEW)
    assert "no better than chance" in cli("build-matrix", "--budget", 0.3).stdout
    first_line = cli("classify", "new.txt").stdout.splitlines()[1]
    assert "No verdict" in first_line and "no better than chance" in first_line
    assert verdict(cli, "new.txt")["label"] == "uncertain"


def test_a_text_of_another_kind_gets_no_verdict_anywhere(cli, build):
    texts = [{"id": "news", "text": NEWS}, {"id": "new", "text": NEW}]
    table = write_csv("new.csv", [text | {"participant": "p", "visit": 1} for text in texts])
    result = cli.json("classify", table, "--output", "out.csv")
    news, new = sorted(result["results"], key=lambda each: each["id"], reverse=True)
    assert (news["label"], new["label"]) == ("uncertain", "P")
    assert sum(news["probabilities"].values()) == pytest.approx(1)
    [visit] = result["visits"]
    assert visit["probabilities"] == new["probabilities"]
    assert {row[0]: row[1] for row in read_csv("out.csv")}["news"] == "uncertain"
    Path("news.txt").write_text(NEWS)
    for words in ((), ("--method", "ngram")):
        lines = cli("classify", "news.txt", *words).stdout.splitlines()
        assert "No verdict: this does not look like a Cookie Theft description" in lines[1]
        assert not any("●" in line for line in lines)


@pytest.mark.parametrize(
    "change", [{"label": "H"}, {"text": "The um other uh words that he said."}]
)
def test_a_correction_stops_the_default_screener_and_names_the_cure(cli, rows, build, change):
    before = verdict(cli, "new.txt")
    cli.ingest([rows[0] | change], "--replace")
    assert "Run `deltaknn build-matrix --resume`" in cli.fails("classify", "new.txt")
    assert verdict(cli, "new.txt", "--screener", "auto") == before
    cli("build-matrix", "--resume")
    assert verdict(cli, "new.txt") != before
    cli("fit", "--methods", "lr", "--sensitivity", 0.8)
    cli.ingest([rows[0]], "--replace")
    assert "`deltaknn fit --methods lr --sensitivity 0.8`" in cli.fails("classify", "new.txt")


def test_new_texts_do_not_stop_it(cli, build):
    before = verdict(cli, "new.txt")
    cli.ingest(cohort(2, 1, "t"))
    assert verdict(cli, "new.txt") == before
    assert "yet to learn from: 2" in cli("classify", "new.txt").stderr


def test_forgetting_never_brings_back_an_older_screener(cli, rows, build):
    shutil.copy("deltaknn.db", "other.db")
    cli("fit", "older", "--methods", "lr")
    cli.ingest(cohort(2, 1, "t"))
    cli("fit", "newer", "--methods", "lr")
    cli("forget", "t00", "--yes")
    assert "newer was retired" in cli.fails("classify", "new.txt")
    cli("forget", "s00", "--yes", "--db", "other.db")
    untested = cli("classify", "new.txt", "--db", "other.db")
    assert "Untested" in untested.stdout and "build-matrix" in untested.stderr
    assert cli.json("build-matrix", "--resume", "--db", "other.db")["screener"]["name"] == "auto"


def test_a_returning_participant_is_judged_by_members_that_never_saw_them(cli, engine):
    made = [row | {"age": 70} for row in cohort(24)]
    made[0]["label"] = "H"
    cli.ingest(made)
    cli("build-matrix")
    Path("again.txt").write_text(made[0]["text"])
    fresh, frozen = verdict(cli, "again.txt"), verdict(cli, "again.txt", "--screener", "auto")
    assert "s00" not in [text["id"] for text in fresh["neighbours"] + fresh["demonstrations"]]
    assert (fresh["members"]["ngram"]["label"], frozen["members"]["ngram"]["label"]) == ("P", "H")
