"""Fitting a screener of one's own, and applying it."""

import math
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.catalogue import METHODS, MethodEntry, make_member
from deltaknn_cli.methods.explaining.attribution import WordAttribution
from deltaknn_cli.studies.screeners import fitting
from tests.cohort import cohort, read_csv, write_csv
from tests.conftest import on_screen
from tests.methods.doubles import TASK, MemoryResources, corpus

NEW = "The um boy is uh on the um thing, and it is going over there."


@pytest.fixture
def rows(cli, engine):
    made = [row | {"mmse": 29 - row["text"].count(" u")} for row in cohort(20)]
    cli.ingest(made)
    Path("new.txt").write_text(NEW)
    return made


def verdict(cli, *words):
    [result] = cli.json("classify", *words)["results"]
    return result


def test_the_members_are_those_that_can_run(cli, rows):
    assert cli.json("fit")["screener"]["members"] == ["probe", "ngram", "lr"]
    cli("build-matrix")
    screener = cli.json("fit")["screener"]
    assert (screener["name"], screener["threshold"]) == ("screener-2", 0.5)
    assert screener["members"] == ["delta-knn", "probe", "ngram", "lr"]
    record = screener["record"]
    low, high = record["interval"]["auc"]
    assert 0.5 < low <= record["auc"] <= high and record["beats_chance"]
    assert record["sensitivity"] == record["confusion"]["P"]["P"] / 10
    assert record["specificity"] == record["confusion"]["H"]["H"] / 10
    assert cli.json("classify", "new.txt")["screener"] == screener


def test_a_dry_run_counts_the_calls_that_the_fit_makes(cli, rows, engine):
    assert cli.json("fit", "--dry-run")["calls_to_compute"] == 20 and not engine.read
    cli("build-matrix", "--no-fit")
    engine.calls.clear()
    counted = cli.json("fit", "--dry-run")["calls_to_compute"]
    assert not engine.calls and not cli.json("status")["datasets"][0]["screeners"]
    cli("fit")
    assert counted == len(engine.calls) > 0


def test_without_a_screener_the_verdict_says_that_it_has_no_record(cli, built):
    assert cli.json("classify", "new.txt")["screener"] is None
    shown = on_screen(cli("classify", "new.txt"))
    assert "Untested: " in shown and "has no record" in shown and "`deltaknn fit`" in shown


def test_a_method_or_its_settings_still_mean_that_method(cli, built):
    before = [
        cli.json("classify", "new.txt", *words) for words in (("--method", "ngram"), ("--k", 13))
    ]
    cli("fit", "--methods", "lr")
    assert [
        cli.json("classify", "new.txt", *words) for words in (("--method", "ngram"), ("--k", 13))
    ] == before
    assert "frozen" in cli.fails(
        "classify", "new.txt", "--screener", "screener-1", "--k", 3, status=2
    )


def test_new_texts_labels_and_builds_never_move_a_verdict(cli, rows):
    cli("build-matrix")
    cli("fit", "first", "--methods", "delta-knn,knn-vote,probe,ngram,rf")
    before = verdict(cli, "new.txt")
    assert "moved on" not in cli("status").stdout
    cli.ingest(cohort(8, 5, "t"))
    cli.ingest([rows[0] | {"text": "Quite other words."}, rows[1] | {"label": "P"}], "--replace")
    cli("build-matrix", "--layout", "system", "--prompt", 2)
    assert verdict(cli, "new.txt", "--screener", "first") == before
    assert "The data have moved on" in cli("status").stdout
    assert "already a screener called first" in cli.fails("fit", "first", "--methods", "lr")
    cli("fit", "first", "--methods", "lr", "--replace")
    assert verdict(cli, "new.txt") != before


def test_forgetting_a_person_retires_what_learnt_from_them(cli, rows):
    cli("build-matrix")
    cli("fit", "clinic")
    assert "clinic" in cli("forget", "s03", "--yes").output
    assert rows[3]["text"].split()[-1][:-1].encode() not in Path("deltaknn.db").read_bytes()
    assert "retired" in cli.fails("classify", "new.txt", "--screener", "clinic")
    assert "clinic was retired" in cli.fails("classify", "new.txt")
    assert "Retired" in cli("status").stdout


def test_a_text_by_someone_in_the_training_set_is_flagged(cli, rows):
    cli("fit")
    Path("copy.txt").write_text(rows[0]["text"])
    flagged = [
        any("learnt from this" in each for each in verdict(cli, *words)["warnings"])
        for words in (["new.txt"], ["copy.txt"], ["new.txt", "--participant", "s04"])
    ]
    assert flagged == [False, True, True]


def test_a_threshold_for_screening_finds_about_that_share_of_new_patients(cli):
    cli.ingest(cohort(120, words=1))
    new = write_csv("new.csv", cohort(400, 1, "t", words=1))
    found = []
    for words in ((), ("--sensitivity", 0.95)):
        screener = cli.json("fit", "--methods", "ngram,lr", *words)["screener"]
        results = cli.json("classify", new)["results"]
        assert all(
            (e["label"] == "P") == (e["probabilities"]["P"] >= screener["threshold"])
            for e in results
        )
        found.append(np.mean([e["label"] == "P" for e in results if int(e["id"][1:]) % 2 == 0]))
    assert found[0] < 0.9 <= found[1] < 1


def test_the_files_of_one_visit_are_pooled(cli, rows):
    cli("fit")
    Path("in").mkdir()
    for name, said in {"7_1_a": NEW, "7_1_b": f"{NEW} A stool.", "7_2_a": "Um, uh."}.items():
        Path(f"in/{name}.txt").write_text(said)
    words = ("classify", "in", "--name-pattern", "{participant}_{visit}_*")
    result = cli.json(*words)
    [pooled] = result["pooled"]
    totals = [each["score"]["total"] for each in result["results"] if each["id"] in pooled["ids"]]
    assert len(totals) == 2
    assert pooled["probabilities"]["P"] == pytest.approx(1 / (1 + math.exp(-np.mean(totals))))
    assert "2 texts pooled" in cli(*words).stdout


def test_a_screener_for_a_number(cli, rows):
    record = cli.json("fit", "--target", "mmse")["screener"]["record"]
    assert record["rmse"] < record["rmse_of_mean"]
    result = verdict(cli, "new.txt")
    assert result["label"] is None and 20 < result["value"] < 29
    assert sum(w["contribution"] for w in result["words"]) + result["remainder"] == pytest.approx(
        result["value"]
    )
    shown = cli(
        "classify", "new.txt", "--details", "--report", "a.html", "--output", "a.csv"
    ).stdout
    assert f"mmse: {result['value']:.1f}" in shown and read_csv("a.csv")[0][1] == "value"
    assert "cannot predict a number" in cli.fails(
        "fit", "--target", "mmse", "--methods", "delta-knn", status=2
    )
    assert "has 'moca' as a number" in cli.fails("fit", "--target", "moca")


def test_a_screener_for_three_labels(cli, engine):
    made = cohort(36)
    for row in made[::3]:
        row |= {"label": "MCI", "text": f"Perhaps, well, maybe {row['text']}"}
    cli.ingest(made, "--task", "cookie-theft-mci")
    cli("build-matrix", "--budget", 0.3)
    screener = cli.json("fit")["screener"]
    assert screener["threshold"] is None and screener["record"]["confusion"]["MCI"]["MCI"] >= 10
    Path("new.txt").write_text("Perhaps, well, maybe the boy is on the stool.")
    result = verdict(cli, "new.txt")
    assert result["label"] == result["score"]["toward"] == "MCI"
    assert max(result["words"], key=lambda word: word["contribution"])["text"] in (
        "Perhaps,",
        "well,",
        "maybe",
    )
    assert len(result["demonstrations"]) == 6
    cli("classify", "new.txt", "--details", "--report", "page.html", "--prevalence", 0.1)


def test_too_few_people_are_told_so_before_the_model_runs(cli, engine):
    cli.ingest(cohort(4))
    assert "too few participants" in cli.fails("fit") and not engine.read


def test_stacked_is_what_fit_freezes(cli, rows):
    cli("build-matrix")
    frozen, fitted_now = verdict(cli, "new.txt"), verdict(cli, "new.txt", "--method", "stacked")
    assert frozen["probabilities"] == pytest.approx(fitted_now["probabilities"])
    assert list(frozen["members"]) == list(fitted_now["members"])


def test_a_member_at_chance_has_no_say_and_takes_no_side(cli, engine):
    ages = random.Random(2).choices(range(60, 90), k=20)
    cli.ingest([row | {"age": ages[n // 2]} for n, row in enumerate(cohort(40))])
    weights = cli.json("fit", "--methods", "ngram,demographics")["screener"]["weights"]
    assert weights["demographics"] < 0.05 and sum(weights.values()) == pytest.approx(1)
    new = write_csv("new.csv", [{"id": "new", "text": NEW, "age": 89}])
    shown = on_screen(cli("classify", new, "--details"))
    assert "For dementia patient: ngram. No say: demographics." in shown


def test_a_confounder_is_named_by_fit_and_on_the_screen(cli):
    cli.ingest([row | {"age": 80 - n % 2 * 15 + n % 7} for n, row in enumerate(cohort(30))])
    Path("new.txt").write_text(NEW)
    warning = "Age, sex and education alone did about as well"
    assert warning in cli("fit", "--methods", "ngram").stderr
    assert warning in on_screen(cli("classify", "new.txt"))


def test_a_flag_that_is_not_the_likeliest_label_says_so(cli):
    cli.ingest(cohort(120, words=1))
    threshold = cli.json("fit", "--methods", "ngram", "--sensitivity", 0.98)["screener"][
        "threshold"
    ]
    rows = {row["id"]: row for row in cohort(60, 1, "t", words=1)}
    results = cli.json("classify", write_csv("new.csv", list(rows.values())))["results"]
    flagged = next(r for r in results if threshold < r["probabilities"]["P"] < 0.5)
    shown = on_screen(cli("classify", write_csv("one.csv", [rows[flagged["id"]]])))
    assert "Flagged for the dementia patient group, although closer to the healthy" in shown
    assert f"it flags from {threshold:.2f}" in shown


def test_the_record_is_of_the_threshold_that_the_screener_has(cli, monkeypatch):
    cli.ingest(cohort(60, words=1))
    seen, record_of = [], fitting.record_of
    monkeypatch.setattr(fitting, "record_of", lambda *made: seen.append(made) or record_of(*made))
    screener = cli.json("fit", "--methods", "ngram,lr", "--sensitivity", 0.9)["screener"]
    [(stack, *_, examples)] = seen
    cleared = [
        prediction.probabilities[0] < screener["threshold"]
        for example, prediction in zip(examples, stack.out_of_fold, strict=True)
        if example.label == "H"
    ]
    assert screener["record"]["specificity"] == pytest.approx(np.mean(cleared))


def test_a_screener_reads_the_part_of_a_recording_that_it_learnt_from(cli):
    def chat(animals):
        head = "@UTF8\n@Begin\n@Participants:\tPAR Participant\n"
        cookie = "@G:\tCookie\n*PAR:\tthe boy is on the stool by the sink .\n"
        return f"{head}{cookie}@G:\tAnimals\n*PAR:\t{animals.rstrip('.')} .\n@End\n"

    for row in cohort(20):
        Path("study", row["label"]).mkdir(parents=True, exist_ok=True)
        Path("study", row["label"], f"{row['id']}.cha").write_text(chat(row["text"]))
    cli("ingest", "study", "--gem", "Animals")
    cli("fit", "animals", "--methods", "ngram")
    cli.ingest(cohort(4, 1, "t"), "--gem", "Cookie")
    Path("new.cha").write_text(chat(NEW))
    assert [word["text"] for word in verdict(cli, "new.cha")["words"]][:3] == ["The", "um", "boy"]


def test_a_new_method_is_written_in_one_place_and_works_in_every_command(cli, rows, monkeypatch):
    toy = MethodEntry("tests.methods.doubles:FillerCounter", "a count of fillers")
    monkeypatch.setitem(METHODS, "toy", toy)
    assert verdict(cli, "new.txt", "--method", "toy")["label"] == "P"
    evaluation = cli.json("evaluate", "--folds", 2, "--methods", "toy", "--report", "r.html")
    assert "a count of fillers" in evaluation["methods_paragraph"]
    assert cli.json("study", "size", "--methods", "toy", "--values", 8, "--folds", 2)["results"]
    assert cli.json("history", "s01", "--method", "toy")["visits"]
    assert cli.json("fit", "--methods", "toy,lr")["screener"]["weights"]["toy"] > 0.1
    assert "toy" in verdict(cli, "new.txt")["members"]


@pytest.fixture(scope="module")
def fitted():
    resources = MemoryResources()
    made = {
        name: make_member(name, resources, MethodSettings(members=("ngram", "probe", "lr")))
        for name in ("ngram", "probe", "stacked")
    }
    for each in made.values():
        each.fit(corpus(40))
    return made


def attribution_of(method, text):
    transcript = Transcript("new", text, "new")
    return WordAttribution.of(
        method.predict([transcript])[0], text, method.word_contributions(transcript), TASK
    )


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from(["um", "Stool,", "a", "İİ", "thing", "mother's", "ΟΔΟΣ", "(.)"]), min_size=1
    )
)
def test_the_words_leave_only_the_intercept(fitted, words):
    for name in ("ngram", "probe"):
        found = attribution_of(fitted[name], " ".join(words))
        assert [word.text for word in found.words] == words
        assert found.remainder == pytest.approx(
            fitted[name].pipeline["model"].intercept_[0], abs=1e-4
        )


def test_removing_the_telling_words_moves_the_score_most(fitted):
    draw, moves = random.Random(0), []
    for each in corpus(20, draw=1):
        found = attribution_of(fitted["stacked"], each.transcript.text)
        pushes = [math.copysign(1, found.total) * word.contribution for word in found.words]
        left_out = np.argsort(pushes)[-5:], draw.sample(range(len(pushes)), 5)
        texts = (
            " ".join(w.text for i, w in enumerate(found.words) if i not in gone)
            for gone in left_out
        )
        moves.append(
            [abs(found.total - attribution_of(fitted["stacked"], text).total) for text in texts]
        )
    telling, at_random = np.mean(moves, axis=0)
    assert telling > 1.5 * at_random


def test_other_facts_make_another_screener(cli):
    made = [row | {"age": 60 + i % 7} for i, row in enumerate(cohort(12))]
    cli.ingest(made)
    cli("fit", "ages", "--methods", "demographics")
    cli("fit", "ages", "--methods", "demographics")
    cli.ingest([row | {"age": 80 - i} for i, row in enumerate(made)], "--replace")
    assert "would differ" in cli.fails("fit", "ages", "--methods", "demographics")


def test_what_a_screener_could_not_keep_or_promise_is_said(cli, rows):
    assert "cannot be a member" in cli.fails("fit", "--methods", "fact:mmse", status=2)
    assert "more than 91%" in cli("fit", "--methods", "length", "--sensitivity", 0.95).stderr


def test_a_number_stays_within_those_seen(cli):
    made = [row | {"mmse": len(row["text"].split())} for row in cohort(40)]
    cli.ingest(made)
    cli("fit", "--target", "MMSE", "--methods", "length")
    Path("new.txt").write_text(" ".join(row["text"] for row in made))
    assert verdict(cli, "new.txt")["value"] == max(row["mmse"] for row in made)
