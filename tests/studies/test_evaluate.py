import re
import shutil
from pathlib import Path

import pytest

from deltaknn_cli.methods.catalogue import METHODS
from deltaknn_cli.workflows.resources import model_sources
from tests.cohort import cohort, read_csv
from tests.conftest import ROOT
from tests.scripted import BagOfWords, halves

PAPERS = "zero-shot,random,top-k,cone,delta-knn,knn-vote"


def test_a_repeat_costs_nothing_and_the_dry_run_foretells_the_cost(cli, built, engine):
    words = ("evaluate", "--methods", "zero-shot,random,top-k,delta-knn", "--folds", 3)
    forecast = cli.json(*words, "--dry-run")
    assert engine.calls == []
    first = cli.json(*words)
    assert forecast["calls_to_compute"] == first["calls_computed"] == len(engine.calls) > 0
    second = cli.json(*words)
    assert second["calls_computed"] == 0 and second["methods"] == first["methods"]


def test_an_interrupted_evaluation_goes_on_where_it_stopped(cli, built, engine):
    def interrupt():
        if engine.calls:
            raise KeyboardInterrupt

    words = ("evaluate", "--methods", "random", "--anchors", 0)
    engine.before_row = interrupt
    assert "same command" in cli(*words, status=130).stderr
    engine.before_row, done = lambda: None, len(engine.calls)
    assert cli.json(*words)["calls_computed"] == 12 - done < 12


def test_the_metrics_are_those_of_the_predictions(cli, built):
    result = cli.json("evaluate", "--methods", PAPERS, "--folds", 3, "--output", "predictions.csv")
    assert list(result["methods"]) == PAPERS.split(",")
    for name, metrics in result["methods"].items():
        own = [each for each in result["predictions"] if each["method"] == name]
        assert [each["id"] for each in own] == [row["id"] for row in built]
        right = [(each["probability"] >= 0.5) == (each["label"] == "P") for each in own]
        assert metrics["accuracy"] == pytest.approx(sum(right) / 12)
        assert metrics["interval"]["accuracy"][0] <= metrics["accuracy"]
        if name != "delta-knn":
            difference = metrics["auc"] - result["methods"]["delta-knn"]["auc"]
            assert metrics["difference"]["auc"]["value"] == pytest.approx(difference)
    assert len(read_csv("predictions.csv")) == 1 + 6 * 12


def test_evaluate_describes_what_classify_does(cli, built):
    cli.ingest(cohort(4, seed=1, prefix="t"), "--dataset", "test")
    for method in PAPERS.split(","):
        words = ("--k", "auto", "--shots", 3)
        classified = cli.json("classify", "cohort.csv", "--method", method, *words)["results"]
        evaluated = cli.json("evaluate", "--test", "test", "--methods", method, *words)
        assert [each["probabilities"]["P"] for each in classified] == [
            each["probability"] for each in evaluated["predictions"]
        ]


def test_runs_vary_only_what_can_vary(cli, built):
    result = cli.json(
        "evaluate", "--methods", "random,top-k", "--runs", 3, "--folds", 3, "--anchors", 0
    )
    assert result["methods"]["random"]["sd"]["brier"] > 0
    assert result["methods"]["top-k"]["sd"]["brier"] == pytest.approx(0)
    assert result["calls_computed"] == 3 * 12 + 12


def test_a_participant_is_held_out_whole(cli, engine):
    rows = [row | {"participant": f"p{index % 10}"} for index, row in enumerate(cohort(30))]
    cli.ingest(rows)
    predictions = cli.json("evaluate", "--methods", "random", "--folds", 5, "--anchors", 0)[
        "predictions"
    ]
    assert len({(each["participant"], each["fold"]) for each in predictions}) == 10
    fold_of = {row["text"]: each["fold"] for row, each in zip(rows, predictions, strict=True)}
    for chat in engine.calls:
        shown = {fold for text, fold in fold_of.items() if text in halves(chat)[0]}
        assert shown and fold_of[chat.target.strip()] not in shown


def test_repeats_of_training_texts_are_set_aside(cli, built, engine):
    test = cohort(4, seed=1, prefix="t")
    test[0]["text"] = built[0]["text"]
    test[1]["text"] = built[1]["text"].upper().replace(".", " too.")
    test[2]["participant"] = "s02"
    cli.ingest(test, "--dataset", "test")
    exact, near, *_ = cli.json("evaluate", "--test", "test", "--methods", "top-k")["warnings"]
    assert "s00, s02" in exact and "s01 (like t01)" in near
    assert not any(built[i]["text"] in halves(chat)[0] for chat in engine.calls for i in range(3))


def test_with_no_model_the_default_is_what_can_run(cli, monkeypatch):
    monkeypatch.setenv("DELTAKNN_EMBEDDER", "absent")
    cli.ingest(cohort(12))
    result = cli.json("evaluate", "--folds", 2)
    assert set(result["methods"]) == {n for n, m in METHODS.items() if m.default and not m.needs}
    assert "models pull" in " ".join(result["warnings"])


def test_with_too_few_texts_for_the_shots_the_default_is_the_other_methods(cli, engine):
    cli.ingest([row for index, row in enumerate(cohort(20)) if index % 2 or index < 4])
    result = cli.json("evaluate", "--folds", 2)
    assert "zero-shot" in result["methods"] and "random" not in result["methods"]
    assert "Not run: random, top-k, cone. Too few" in " ".join(result["warnings"])


def test_the_advised_rate_of_abstention_holds_for_every_fold(cli):
    cli.ingest([row for index, row in enumerate(cohort(60)) if index % 2 or index < 22])
    words = ("evaluate", "--methods", "length", "--folds", 5, "--abstain")
    advised = re.search(r"--abstain to ([\d.]+\d)", cli.fails(*words, 0.01))[1]
    cli(*words, advised)


def test_the_k_chosen_in_each_fold_is_shown(cli, built):
    shown = cli("evaluate", "--methods", "knn-vote,length", "--folds", 2, "--k", "auto").stdout
    assert re.search(r"each fold: knn-vote [1-6], [1-6]\.", shown)


def test_a_confounder_that_does_as_well_is_pointed_out(cli):
    rows = [row | {"age": 80 if row["label"] == "P" else 60} for row in cohort(20)]
    cli.ingest(rows)
    words = ("evaluate", "--methods", "ngram,demographics,length", "--folds", 2)
    [warning] = cli.json(*words)["warnings"]
    assert warning.startswith("Demographics alone does as well as ngram")


def test_abstention_reports_coverage(cli):
    cli.ingest([row | {"label": "PH"[i // 2 % 2]} for i, row in enumerate(cohort(40))])
    result = cli.json("evaluate", "--methods", "ngram", "--folds", 2, "--abstain", 0.1)
    answered = [each for each in result["predictions"] if each["predicted"] != "uncertain"]
    assert result["methods"]["ngram"]["coverage"] == len(answered) / 40 < 0.5


def test_the_report_stands_alone_and_quotes_only_when_asked(cli, engine):
    rows = [row | {"age": 60 + i, "sex": "FM"[i // 2 % 2]} for i, row in enumerate(cohort(16))]
    cli.ingest(rows)
    cli("build-matrix", "--budget", 0.5)
    words = ("evaluate", "--methods", "delta-knn,knn-vote", "--folds", 2, "--report", "r.html")
    model_hash = cli.json(*words)["provenance"]["Model hash"]
    page = Path("r.html").read_text()
    for part in (model_hash, "Most harmful", "Age 65 to 74", "Sex female", "8 participants"):
        assert part in page
    assert {link[:5] for link in re.findall(r'(?:src|href)="(.*?)"', page)} == {"data:"}
    assert not any(row["text"] in page for row in rows)
    cli(*words, "--include-text")
    assert any(row["text"] in Path("r.html").read_text() for row in rows)


def test_a_narrow_colourless_terminal_folds_no_name_or_number(cli, built):
    words = ("evaluate", "--methods", "delta-knn,knn-vote", "--folds", 3)
    shown, warned = cli.spawn(*words, COLUMNS="50", FORCE_COLOR="1", NO_COLOR="1").communicate()
    assert not re.search(r"\x1b\[[\d;]*3\dm", shown + warned) and "knn-vote is blind" in warned
    assert "Specificity" in shown and len(re.findall(r"\d\.\d\d-\d\.\d\d", shown)) == 10


def test_what_cannot_be_evaluated_says_why(cli, built):
    assert "13 folds need as many participants" in cli.fails("evaluate", "--folds", 13)
    assert "zero-shot, random" in cli.fails("evaluate", "--methods", "best", status=2)
    cli.ingest([{"id": "u", "text": "A kitchen."}], "--dataset", "unlabelled")
    assert "has no labels" in cli.fails("evaluate", "--test", "unlabelled")
    spam = [{"id": "a", "text": "Win", "label": "spam"}]
    cli.ingest(spam, "--dataset", "spam", "--task", ROOT / "benchmarks/tasks/sms_spam.toml")
    assert "same --task" in cli.fails("evaluate", "--test", "spam")
    assert "no dataset 'absent'" in cli.fails("evaluate", "--test", "absent")


@pytest.mark.parametrize(
    ("name", "words", "values"),
    [
        ("prompts", (), 7),
        ("order", (), 24),
        ("shots", (), 9),
        ("k", (), 20),
        ("models", (), 2),
    ],
)
def test_a_study_varies_one_thing_and_leaves_the_last_build(cli, built, name, words, values):
    Path("home/second.gguf").write_bytes(b"GGUF second")
    before = cli.matrix()
    common = ("--methods", "delta-knn", "--folds", 3, "--anchors", 0)
    study = cli.json("study", name, *common, *words, "--report", "s.html", "--output", "s.csv")
    assert len(study["results"]) == len(read_csv("s.csv")) - 1 == values
    assert cli.matrix() == before
    assert "data:image/svg+xml" in Path("s.html").read_text()
    briers = {each["value"]: each["methods"]["delta-knn"]["brier"] for each in study["results"]}
    if usual := {"order": "4321", "shots": "4", "k": "13", "models": "scripted"}.get(name):
        assert briers[usual] == cli.json("evaluate", *common)["methods"]["delta-knn"]["brier"]
    if name != "models":
        assert len(set(briers.values())) > 3


def test_the_encoders_study_finds_neighbours_with_each_embedder(cli, built, monkeypatch):
    [usual] = Path("home/checkpoints").iterdir()
    shutil.copytree(usual, narrow := Path("narrow"))
    (narrow / "config.json").write_text('{"width": 2}')
    widths = lambda folder, *_: BagOfWords(2 if "narrow" in str(folder) else 48)  # noqa: E731
    monkeypatch.setattr(model_sources, "load_embedder", widths)
    words, names = (
        ("--methods", "knn-vote", "--k", 3, "--folds", 3),
        ["all-mpnet-base-v2", "narrow"],
    )
    study = cli.json("study", "encoders", "--values", ",".join(names), *words)
    first, second = (each["methods"]["knn-vote"]["brier"] for each in study["results"])
    alone = cli.json("evaluate", "--embedder", "narrow", *words)["methods"]["knn-vote"]["brier"]
    assert first != second == alone


@pytest.mark.parametrize("words", [("prompts", "--values", "1,2"), ("shots", "--values", "2,4")])
def test_a_studys_dry_run_foretells_its_cost(cli, built, engine, words):
    words = ("study", *words, "--methods", "random,delta-knn", "--folds", 3, "--anchors", 0)
    forecast = cli.json(*words, "--dry-run")["calls_to_compute"]
    assert engine.calls == []
    cli(*words)
    assert forecast == len(engine.calls) > 0
    assert cli.json(*words, "--dry-run")["calls_to_compute"] == 0


def test_a_study_shows_a_table_and_what_did_not_fit(cli, built):
    shown = cli("study", "shots", "--values", "2,50", "--folds", 3).stdout
    assert "cone" in shown and "Skipped 50: Too few training texts" in shown
    assert "not an order" in cli.fails("study", "order", "--values", "1123", status=2)
    assert "does not suit" in cli.fails("study", "k", "--values", "0", status=2)
    assert "prompts, order" in cli.fails("study", "best", status=2)
