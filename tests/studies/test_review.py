"""A reviewer's questions, through the command line, against scipy and scikit-learn."""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import stats
from sklearn import metrics
from typer.testing import CliRunner

from deltaknn_cli import api
from deltaknn_cli.cli.main import app
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.studies.review import chance
from tests.cohort import cohort, read_csv
from tests.scripted import ScriptedEngine

QUICK = ("--folds", 3, "--methods")


def with_facts(rows):
    """Patients are older, and nothing else but the score tells them apart."""
    return [
        row
        | {"age": 60 + n * 7 % 11 + 8 * (row["label"] == "P"), "sex": "FM"[n // 2 % 2]}
        | {"education": 3 + n // 2 * 5 % 12, "mmse": 29 - row["text"].count(" u")}
        | {"site": "abc"[n // 2 % 3]}
        for n, row in enumerate(rows)
    ]


@pytest.fixture
def rows(cli):
    made = with_facts(cohort(30))
    made[0]["education"] = made[1]["mmse"] = ""
    cli.ingest(made, "--fact", "site")
    return made


@pytest.fixture
def three(cli, engine):
    made = [row | {"label": "MCI"} if n % 3 == 0 else row for n, row in enumerate(cohort(18))]
    cli.ingest(with_facts(made), "--task", "cookie-theft-mci")


def column(result, method, name):
    return np.array([each[name] for each in result["predictions"] if each["method"] == method])


def test_three_labels_have_scikit_learns_metrics_and_confusion_matrix(cli, three):
    cli("build-matrix")
    words = ("evaluate", *QUICK, "delta-knn,ngram", "--prevalence", 0.1, "--permutations", 3)
    result, order = cli.json(*words, "--output", "p.csv", "--report", "r.html"), ["H", "MCI", "P"]
    for name, found in result["methods"].items():
        truth, said = column(result, name, "label"), column(result, name, "predicted")
        table = [list(each.values()) for each in column(result, name, "probabilities")]
        assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, table, multi_class="ovr"))
        assert found["macro_f1"] == pytest.approx(metrics.f1_score(truth, said, average="macro"))
        counts = [[found["confusion"][true][given] for given in order] for true in order]
        assert counts == metrics.confusion_matrix(truth, said).tolist()
        recalls = [found["sensitivity_by_label"][label]["value"] for label in order]
        assert recalls == pytest.approx(metrics.recall_score(truth, said, average=None))
    assert "probability_MCI" in read_csv("p.csv")[0]
    assert re.search(r"True label +H +MCI +P +Sensitivity", cli(*words).stdout)


def test_a_number_is_scored_beside_the_mean_without_the_texts_that_lack_it(cli, rows):
    result = cli.json("evaluate", "--target", "MMSE", *QUICK, "ngram,fact:Age", "--figures", "f")
    assert list(result["methods"]) == ["ngram", "fact:Age", "mean"] and result["left_out"] == 1
    for name, found in result["methods"].items():
        truth, said = column(result, name, "value"), column(result, name, "predicted")
        assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(truth, said))
        assert found["mae"] == pytest.approx(metrics.mean_absolute_error(truth, said))
    folds = column(result, "mean", "fold")
    assert said == pytest.approx([truth[folds != fold].mean() for fold in folds])
    assert result["methods"]["ngram"]["difference"]["rmse"]["high"] < 0
    assert len(read_csv("f/predicted.csv")) == 1 + 2 * 29


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--target mmse --methods delta-knn", "cannot predict a number"),
        ("--target mmse --methods fact:mmse", "the very number"),
        ("--target mmse --prevalence 0.1", "about a label"),
        ("--target moca", "Its numbers are: age, education, mmse"),
        ("--methods fact:height", "No training text has the fact"),
        ("--hold-out country", "They have: age"),
        ("--hold-out site --repeats 2", "nothing to draw"),
        ("--hold-out site --folds 2", "cannot be used together"),
        ("--prevalence 10", "give 0.1"),
        ("--against best", "There is no method"),
        ("--figures cohort.csv", "is a file"),
    ],
)
def test_a_question_that_has_no_answer_says_why(cli, rows, words, said):
    result = CliRunner().invoke(app, ["evaluate", *words.split()], catch_exceptions=False)
    assert result.exit_code and said in result.stderr and not result.stdout


def test_several_runs_give_the_papers_mean_and_the_metrics_of_the_predictions(cli, built):
    words = ("evaluate", *QUICK, "random", "--runs", 5, "--anchors", 0)
    result = cli.json(*words)
    found = result["methods"]["random"]
    cases, said = column(result, "random", "label") == "P", column(result, "random", "probability")
    assert found["of_predictions"]["brier"] == pytest.approx(metrics.brier_score_loss(cases, said))
    assert found["of_predictions"]["auc"] == pytest.approx(metrics.roc_auc_score(cases, said))
    assert found["brier"] > found["of_predictions"]["brier"]
    shown = " ".join(cli(*words).stdout.split())
    assert "of 5 runs" in shown and "runs averaged first" in shown


def test_a_calibrated_constant_is_at_chance_and_is_said_to_be(cli):
    cli.ingest([row for n, row in enumerate(cohort(46)) if n % 2 or n < 26])
    result = cli.json("evaluate", "--methods", "mean", "--calibrate")
    assert (
        column(result, "mean", "probability") == pytest.approx(0.5)
        and result["methods"]["mean"]["auc"] == 0.5
    )


def test_every_method_is_checked_against_chance_and_for_a_missed_label(cli, engine, monkeypatch):
    cli.ingest(cohort(30))
    honest = ScriptedEngine.probability
    changes = {
        "Worse than chance: zero-shot": lambda p: 1 - p,
        "No better than chance, within the noise: zero-shot": lambda p: 0.5,
        "most of a label is missed. Sensitivity: zero-shot (P 0.00)": lambda p: p / 4,
    }
    for n, (said, change) in enumerate(changes.items()):
        monkeypatch.setattr(engine, "probability", lambda chat, f=change: f(honest(engine, chat)))
        Path("home/scripted.gguf").write_bytes(b"GGUF" * (n + 2))
        warnings = cli.json("evaluate", *QUICK, "ngram,zero-shot", "--anchors", 0)["warnings"]
        assert len(warnings) == 1 and said in warnings[0] and "ngram" not in warnings[0]


def test_a_model_that_would_rather_write_something_else_is_warned_of(cli, engine, monkeypatch):
    monkeypatch.setattr(engine, "_outcome", lambda *_: (0.001, 0.001))
    cli.ingest(cohort(12))
    cli("evaluate", *QUICK, "zero-shot", "--report", "r.html")
    assert "only 0.20% of its probability" in Path("r.html").read_text()


def test_the_cohort_table_is_scipys(cli, rows):
    studied = cli.json("evaluate", *QUICK, "length")["cohort"]
    facts = studied["facts"]
    ages = [[row["age"] for row in rows if row["label"] == label] for label in "PH"]
    assert studied["people"] == studied["visits"] == {"P": 15, "H": 15}
    assert facts["age"]["by_label"]["P"]["mean"] == pytest.approx(np.mean(ages[0]))
    assert facts["age"]["by_label"]["H"]["sd"] == pytest.approx(stats.tstd(ages[1]))
    assert facts["age"]["p_value"] == pytest.approx(stats.kruskal(*ages).pvalue)
    assert facts["sex"]["p_value"] == pytest.approx(stats.fisher_exact([[8, 7], [8, 7]]).pvalue)
    assert facts["site"]["p_value"] == pytest.approx(stats.chi2_contingency([[5] * 3] * 2).pvalue)
    assert [name for name, fact in facts.items() if fact["differs"]] == ["age", "mmse"]
    assert facts["education"]["by_label"]["P"]["missing"] == 1


def test_a_sparse_table_of_three_labels_gets_fishers_test(cli, three):
    sex = cli.json("evaluate", *QUICK, "length")["cohort"]["facts"]["sex"]
    table = [list(own["counts"].values()) for own in sex["by_label"].values()]
    chances = stats.multivariate_hypergeom([6, 6, 6], sum(row[0] for row in table)).pmf
    every = chances(list(np.ndindex(7, 7, 7)))
    exact = every[every <= chances([row[0] for row in table]) + 1e-12].sum()
    assert (sex["test"], sex["p_value"]) == ("Fisher's exact", pytest.approx(exact, abs=0.02))


def test_speech_is_weighed_against_demographics_and_within_each_group(cli, rows):
    result = cli.json("evaluate", *QUICK, "ngram,demographics")
    ngram, alone = result["methods"]["ngram"], result["demographics"]["auc"]
    assert alone == result["methods"]["demographics"]["auc"]
    gain = ngram["gain_over_demographics"]["auc"]
    assert gain["low"] < gain["value"] == pytest.approx(ngram["with_demographics"]["auc"] - alone)
    assert gain["value"] > 0
    women, group = np.array([row["sex"] == "F" for row in rows]), result["subgroups"]["Sex female"]
    cases, said = column(result, "ngram", "label") == "P", column(result, "ngram", "probability")
    assert group["labels"] == {"P": 8, "H": 8}
    expected = metrics.brier_score_loss(cases[women], said[women])
    assert group["methods"]["ngram"]["brier"] == pytest.approx(expected)
    assert sum(g["people"] for n, g in result["subgroups"].items() if n.startswith("Edu")) == 29


def test_each_repeat_is_the_evaluation_at_the_next_seed(cli, rows):
    words = ("evaluate", *QUICK, "length", "--seed")
    spread = cli.json(*words, 4, "--repeats", 3)["methods"]["length"]["repeats"]["auc"]
    each = [cli.json(*words, seed)["methods"]["length"]["auc"] for seed in (4, 5, 6)]
    assert spread["values"] == each and spread["sd"] == pytest.approx(stats.tstd(each)) != 0


def test_shuffles_need_no_model_call_and_name_their_test(cli, built, engine):
    words = ("evaluate", *QUICK, "delta-knn,ngram")
    cli(*words)
    engine.calls.clear()
    found = cli.json(*words, "--permutations", 19)["methods"]
    assert not engine.calls and found["ngram"]["p_value"] == 1 / 20
    assert "fitted again" in found["ngram"]["permutation_test"]
    assert "variance doubled" in found["delta-knn"]["permutation_test"]


def test_the_number_of_cores_changes_no_p_value(cli, rows, monkeypatch):
    monkeypatch.setattr(chance, "SECONDS_WORTH_MORE_CORES", 0)
    words = ("evaluate", "--folds", 2, "--methods", "length", "--permutations", 12, "--threads")
    one, two = (cli.json(*words, cores)["methods"]["length"]["p_value"] for cores in (1, 2))
    assert 1 / 13 < one == two < 1


def test_shuffling_fixed_predictions_is_mann_and_whitneys_test(cli, engine):
    cli.ingest([row | {"label": "PPPHHH"[n % 6]} for n, row in enumerate(cohort(24))])
    result = cli.json("evaluate", *QUICK, "zero-shot", "--anchors", 0, "--permutations", 1000)
    cases = column(result, "zero-shot", "label") == "P"
    said = column(result, "zero-shot", "probability")
    exact = stats.mannwhitneyu(said[cases], said[~cases], alternative="greater", method="exact")
    assert result["methods"]["zero-shot"]["p_value"] == pytest.approx(exact.pvalue, abs=0.04)


def test_a_shuffle_moves_whole_people():

    people = dict(zip("abcdef", ["PP", "P", "HHH", "H", "HP", "HP"], strict=True))
    examples = [
        Example(Transcript(f"{who}{n}", f"{who} {n}", who), label)
        for who, labels in people.items()
        for n, label in enumerate(labels)
    ]
    seen = set()
    for seed in range(40):
        new = chance.shuffled(examples, np.random.default_rng(seed))
        labels = [{e.label for e in new if e.transcript.participant == who} for who in people]
        assert sorted(map(sorted, labels[:4])) == [["H"], ["H"], ["P"], ["P"]]
        assert labels[4] == labels[5] == {"H", "P"}
        seen.add(str(labels[:4]))
    assert len(seen) == 6


def test_differences_are_paired_and_counted_and_a_clinic_has_its_prevalence(cli, rows):
    words = ("evaluate", *QUICK, "ngram,lr", "--against", "length", "--prevalence", 0.1)
    result = cli.json(*words)
    ngram, length = result["methods"]["ngram"], result["methods"]["length"]
    assert ngram["difference"]["auc"]["value"] == pytest.approx(ngram["auc"] - length["auc"])
    assert result["comparisons"] == 2 and "2 comparisons" in cli(*words).stdout
    hits, alarms = 0.1 * length["sensitivity"], 0.9 * (1 - length["specificity"])
    assert length["ppv"] == pytest.approx(hits / (hits + alarms))
    assert length["interval"]["npv"][0] < length["npv"] < length["interval"]["npv"][1]


def test_each_site_is_held_out_in_turn(cli, rows):
    result = cli.json("evaluate", "--methods", "ngram", "--hold-out", "site")
    folds = column(result, "ngram", "fold")
    assert [row["site"] for row in rows] == ["abc"[fold - 1] for fold in folds]
    assert result["subgroups"]["Site b"]["people"] == 10


def test_each_figure_is_vector_and_300_dpi_with_its_numbers(cli, rows):
    result = cli.json("evaluate", *QUICK, "length", "--figures", "f")
    for name in ("roc", "calibration", "confusion", "decision"):
        assert Path(f"f/{name}.pdf").read_bytes().startswith(b"%PDF")
        assert "<svg" in Path(f"f/{name}.svg").read_text() and len(read_csv(f"f/{name}.csv")) > 2
    assert Image.open(BytesIO(Path("f/roc.png").read_bytes())).info["dpi"] == pytest.approx(
        (300, 300), abs=0.01
    )
    assert read_csv("f/table-of-cohort.csv")[1] == ["People", "15", "15", ""]
    x, y = np.array([row[2:] for row in read_csv("f/roc.csv")[1:]], float).T
    assert metrics.auc(x, y) == pytest.approx(result["methods"]["length"]["auc"])


def test_the_methods_paragraph_is_true_of_this_run_alone(cli, rows):
    plain = cli.json("evaluate", *QUICK, "ngram")
    said = plain["methods_paragraph"] + str(plain["provenance"])
    assert "30 transcripts of 30 people" in said and "4-grams (C = 100)" in said
    assert not re.search("shots|k = |language model|permutations|prevalence|Platt", said)
    words = ("--permutations", 2, "--prevalence", 0.05, "--calibrate", "--seed", 7)
    said = cli.json("evaluate", *QUICK, "length", *words)["methods_paragraph"]
    for part in ("3-fold cross-validation (seed 7)", "2 permutations", "of 5%", "Platt"):
        assert part in said


def test_the_usual_view_fits_one_screen(cli, built):
    words = ("evaluate", "--folds", 2, "--anchors", 0)
    assert len(cli(*words).stdout.splitlines()) <= 24
    assert "Who was studied" in cli(*words, "--methods", "lr", "--full").stdout


def test_a_learning_curve_trains_on_fewer_people_and_tests_on_the_same(cli, rows):
    study = cli.json("study", "size", "--folds", 3, "--figures", "f")
    found = {int(each["value"]): each["methods"]["ngram"] for each in study["results"]}
    assert list(found) == [5, 10, 15, 20] and "It takes 4 people" in study["skipped"]["2"]
    assert found[20]["brier"] == cli.json("evaluate", *QUICK, "ngram")["methods"]["ngram"]["brier"]
    assert found[5]["brier"] > found[20]["brier"] and Path("f/study.png").exists()
    gain = study["growth"]["gains"]["ngram"]["brier"]["value"]
    assert gain == pytest.approx(found[20]["brier"] - found[10]["brier"])


def test_the_lab_asks_the_same_questions(cli, rows):
    lab, words = api.open_store(), ("--against", "length", "--permutations", 2, "--seed", 3)
    found = lab.evaluate(methods=["lr"], folds=3, against="length", permutations=2, seed=3)
    assert found == cli.json("evaluate", *QUICK, "lr", *words)
    curve = lab.study("size", values=[8], folds=3, target="mmse", output="s.csv")
    assert curve == cli.json("study", "size", "--values", 8, "--folds", 3, "--target", "mmse")
    assert "rmse" in read_csv("s.csv")[0]
    with pytest.raises(api.DeltaKnnError, match="out of range"):
        lab.evaluate(permutations=-1)


def test_a_subgroup_with_one_case_has_no_auc(cli):
    rows = [
        row | {"sex": "F" if n < 30 or (n % 2 == 0 and n != 30) else "M"}
        for n, row in enumerate(cohort(44))
    ]
    cli.ingest(rows)
    groups = cli.json("evaluate", "--methods", "ngram")["subgroups"]
    assert groups["Sex male"]["labels"] == {"P": 1, "H": 7}
    assert groups["Sex male"]["methods"]["ngram"]["auc"] is None
    assert groups["Sex female"]["methods"]["ngram"]["auc"] > 0.9
