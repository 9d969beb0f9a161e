"""Anchors, the probe, the choice of neighbours, and what a build keeps of them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import mannwhitneyu

from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.methods.selection.anchors import Anchors, offsets
from tests.cohort import cohort
from tests.conftest import on_screen
from tests.methods.doubles import (
    TASK,
    TYPICAL,
    MemoryResources,
    accuracy,
    auc,
    corpus,
    example,
    guessing,
    predictions,
)


def verdict(cli, *words):
    [result] = cli.json("classify", "new.txt", "--no-rationale", *words)["results"]
    return result


def inherited_settings(cli):
    settings = cli.json("status")["datasets"][0]["builds"][0]["settings"]
    return [settings[name] for name in ("layout", "anchors", "order", "neighbours", "variants")]


@given(st.integers(2, 10), st.integers(1, 20), st.sampled_from([0, 0.1, 5, 30]), st.integers(0, 99))
def test_the_offsets_give_the_anchors_their_own_share_of_each_label(labels, count, spread, seed):
    random = np.random.default_rng(seed)
    scores = spread * random.normal(size=(count, labels)) + random.normal(size=labels) * 9
    wanted = (np.bincount(random.integers(labels, size=count), minlength=labels) + 1) / (
        count + labels
    )
    moved = softmax(scores + offsets(scores, wanted), axis=1)
    assert moved.mean(axis=0) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_the_check_is_mann_and_whitneys(seed):
    random = np.random.default_rng(seed)
    patients = np.arange(14) < random.integers(3, 12)
    said = expit(random.normal(size=14) + patients)
    anchors = Anchors(
        "balanced", tuple(example(str(i), "HP"[int(p)]) for i, p in enumerate(patients))
    )
    found = anchors.correct((0.5, 0.5), [(p, 1 - p) for p in said], TASK)
    test = mannwhitneyu(said[patients], said[~patients], False, "greater", method="asymptotic")
    assert found.concordance == pytest.approx(test.statistic / patients.sum() / (~patients).sum())
    assert bool(found.beats_chance) == (test.pvalue < 0.05)


def test_stated_certainties_stay_finite():
    anchors = Anchors("balanced", (example("a", "P"), example("b", "H")))
    assert 0.5 < anchors.correct((1, 0), [(1, 0), (0, 1)], TASK).corrected[0] < 1


def test_a_lean_that_each_context_has_is_taken_away():
    def leaning(question):
        lean = 8 * (guessing(question._replace(target=question.context[0].transcript)) - 0.2)
        vague = not set(TYPICAL["P"]).isdisjoint(question.target.text.split())
        return float(expit(lean + (1 if vague else -1)))

    training, test = corpus(30), corpus(60, draw=1)
    raw, anchored = (
        predictions("random", training, test, MemoryResources(leaning), anchors=count)
        for count in (0, 12)
    )
    assert accuracy(raw, test) < 0.7 and accuracy(anchored, test) == 1


def test_a_model_that_knows_nothing_does_not_spoil_the_vote():
    training, test = corpus(40), corpus(80, draw=1)
    loud = MemoryResources(lambda question: float(expit(12 * (guessing(question) - 0.5))))
    found = predictions("delta-knn", training, test, loud, anchors=12)
    assert auc(found, test) > auc(predictions("knn-vote", training, test), test) - 0.05
    assert np.mean([bool(each.anchoring.beats_chance) for each in found]) < 0.2


def test_anchors_are_strangers_to_the_target_and_to_the_demonstrations(cli, engine):
    rows = [row | {"participant": f"p{i // 4}{row['label']}"} for i, row in enumerate(cohort(40))]
    cli.ingest(rows)
    cli("build-matrix", "--budget", 0.2)
    Path("new.txt").write_text("The um boy is uh on the thing.")
    whose = {row["id"]: row["participant"] for row in rows}
    labels = {row["id"]: row["label"] for row in rows}
    for method, by in {
        "delta-knn": "neighbours",
        "top-k": "neighbours",
        "random": "balanced",
    }.items():
        result = verdict(cli, "--method", method, "--participant", "p0P")
        [anchors] = result["anchors"]
        shown = {whose[each["id"]] for each in result["demonstrations"]}
        assert (anchors["by"], len(anchors["ids"])) == (by, 12)
        assert {"p0P", *shown}.isdisjoint(map(whose.get, anchors["ids"]))
        assert result["probabilities"] == anchors["corrected"] != anchors["said"]
    assert sorted(map(labels.get, anchors["ids"])) == ["H"] * 6 + ["P"] * 6
    off = verdict(cli, "--method", "random", "--participant", "p0P", "--anchors", 0)
    assert off["probabilities"] == anchors["said"] and not off["anchors"]


def test_a_model_at_chance_is_warned_of(cli, built, engine):
    engine.probability = lambda *_: 0.9
    result = cli("classify", "new.txt", "--anchors", 6)
    shown = on_screen(result)
    assert shown.index("Untested") < shown.index("no better than chance") < shown.index("This text")
    assert "adds little" in shown


def test_too_few_anchors_are_not_called_chance(cli, built):
    result = verdict(cli, "--anchors", 4, "--anchor-by", "balanced")
    assert result["anchors"][0]["beats_chance"] is None and "too few" in result["warnings"][0]


def test_anchor_replies_and_states_are_counted_stored_and_forgotten(cli, built, engine):
    words = ("evaluate", "--methods", "delta-knn,random,probe", "--folds", 3)
    counted = cli.json(*words, "--dry-run")["calls_to_compute"]
    first = cli.json(*words)
    assert counted == len(engine.calls) > 2 * 12 * 3
    assert cli.json(*words)["methods"] == first["methods"] and len(engine.calls) == counted
    assert len(engine.read) == 12
    cli("forget", "s00", "--yes")
    with closing(sqlite3.connect("deltaknn.db")) as store:
        assert store.execute("SELECT count(DISTINCT target_id) FROM replies").fetchone() == (11,)
        assert store.execute("SELECT count(*) FROM embeddings").fetchone() == (2 * 11,)


@pytest.mark.parametrize("blind", ["embedder", "states"])
def test_neighbours_come_from_the_space_that_carries_the_label(blind):
    def noise(text):
        vector = np.random.default_rng(list(text.encode())).normal(size=24)
        return vector / np.linalg.norm(vector)

    resources = MemoryResources(settings=BuildSettings())
    setattr(
        resources,
        "embed" if blind == "embedder" else "states",
        lambda texts: np.array([noise(each.text) for each in texts]),
    )
    test = corpus(40, draw=1)
    found = predictions("knn-vote", corpus(40), test, resources)
    neighbour_space = found[0].trials[0].selection.neighbour_space
    assert neighbour_space.space != blind and dict(neighbour_space.votes)[blind] < 0.7 < auc(
        found, test
    )


def test_a_missing_embedder_goes_unmentioned_unless_it_was_named(cli, engine):
    Path("home/checkpoints/sentence-transformers--all-mpnet-base-v2/config.json").unlink()
    cli.ingest(cohort(20))
    Path("new.txt").write_text("The um boy is uh on the thing.")
    for command in ("build-matrix --resume", "fit --methods ngram", "classify new.txt"):
        assert "embedder" not in cli(*command.split()).output
    assert verdict(cli, "--k", 13)["neighbours_by"] == {"space": "states", "votes": {}}
    members = verdict(cli, "--method", "stacked")["members"]
    assert list(members) == ["delta-knn", "probe", "ngram", "lr"]
    assert "all-mpnet" in cli.fails(
        "classify", "new.txt", "--k", 5, "--embedder", "all-mpnet-base-v2"
    )


def test_a_named_embedder_is_used_as_named(cli, built):
    assert set(verdict(cli)["neighbours_by"]["votes"]) == {"embedder", "states"}
    named = verdict(cli, "--embedder", "all-mpnet-base-v2")
    assert named["neighbours_by"] == {"space": "embedder", "votes": {}}


def test_a_build_inherits_the_datasets_settings_but_not_a_presets(cli, engine):
    new, papers = ["turns", 12, "reversed", "auto", True], ["system", 0, None, "embedder", False]
    cli.ingest(cohort(6))
    cli("build-matrix", "--preset", "paper")
    assert inherited_settings(cli) == papers
    cli("build-matrix")
    assert inherited_settings(cli) == new
    assert "--layout system" in cli.fails("build-matrix", "--resume", "--layout", "system")
    cli.matrix()
    cli("import", "matrix", "exported.csv")
    assert inherited_settings(cli) == papers
    cli("build-matrix", "--layout", "system")
    cli("build-matrix", "--prompt", 2)
    assert inherited_settings(cli) == ["system", *new[1:]]


def test_turns_show_each_demonstration_as_a_question_and_its_answer(cli, built):
    shown = cli.json("prompt", "s00", "--demo", "s01")["text"]
    assert shown.count("[user]") == 2 and shown.count("[assistant]") == 2
    assert f"{built[1]['text']}[assistant]Answer: healthy control (H)[user]" in shown
    assert (
        cli.json("prompt", "s00", "--demo", "s01", "--layout", "system")["text"].count("[user]")
        == 1
    )


def test_a_rationale_never_claims_a_verdict_that_it_did_not_reach(cli, built, engine):
    cli("build-matrix", "--reasoning", "cot", "--no-fit")
    scripted = engine.probability
    origins = {}
    for name, lean, words in (
        ("plain", 1, ("--anchors", 0)),
        ("anchored", 1, ()),
        ("moved", 0.01, ()),
    ):
        engine.probability = lambda *chat, lean=lean: lean * scripted(*chat)
        engine.writes = lambda *_: " There are fillers."
        [origins[name]] = cli.json("classify", "new.txt", *words)["results"]
    assert [each["label"] for each in origins.values()] == ["P"] * 3
    assert origins["plain"]["rationale_origin"] == "the reasoning that led to the verdict"
    assert "only a part" in origins["anchored"]["rationale_origin"]
    assert "did not follow" in origins["moved"]["rationale_origin"]
    assert origins["moved"]["rationale_faults"] == ["it argues for healthy control (H)"]
    assert "Do not rely on it: it argues for healthy" in on_screen(cli("classify", "new.txt"))


def test_the_model_is_told_the_measurements_and_the_telling_words(cli, built, engine):
    result = cli.json("classify", "new.txt", "--method", "stacked", "--rationale")["results"][0]
    told = engine.calls[-1].target
    assert (
        "Information units 1;" in told
        and "weighed most: " in told
        and result["rationale_after_verdict"]
    )
