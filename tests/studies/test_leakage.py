"""No prediction may depend on held-out labels or numbers, on ids, or on the order of files.

Two stores hold the same texts. In the second, the people who will be held out have other labels
and numbers, everyone has another id, and the order differs. The held-out texts are in the dataset
and in its matrix, as they are in any cross-validation.
"""

import random
from dataclasses import replace

import numpy as np
import pytest

from deltaknn_cli.methods import folds as folding
from deltaknn_cli.methods.catalogue import METHODS
from deltaknn_cli.methods.folds import Fold
from deltaknn_cli.methods.supervised import tabular
from deltaknn_cli.studies import splits
from deltaknn_cli.studies.screeners import fitting
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from tests.cohort import cohort
from tests.methods.test_finetuning import checkpoints  # noqa: F401

LABELS = [*METHODS, "fact:age"]
NUMBERS = [*(name for name, method in METHODS.items() if method.numbers), "fact:age"]
PROMPTED = [name for name, method in METHODS.items() if "llm" in method.needs]
FLIPPED = {"P": "H", "H": "P"}
SETTINGS = {
    "plain": (LABELS, ("--anchors", 0)),
    "fitted": (LABELS, ("--k", "auto", "--calibrate", "--abstain", 0.25, "--anchors", 2)),
    "nearest anchors": (PROMPTED, ("--anchor-by", "neighbours", "--anchors", 4)),
    "balanced anchors": (PROMPTED, ("--anchor-by", "balanced", "--anchors", 4)),
    "numbers": (NUMBERS, ("--target", "mmse", "--k", "auto")),
}

ROWS = [
    row | {"age": 60 + index * 7 % 25, "mmse": 15 + index * 5 % 16}
    for index, row in enumerate(cohort(16, words=6))
]
HELD_OUT = {row["text"].split()[-1].strip(".") for row in ROWS[:4]}


def name_of(text):
    """The word that only this text has."""
    return text.replace(".", " ").split()[-1]


def disguised(rows):
    shuffled = random.Random(1).sample(rows, len(rows))
    return [row | {"id": f"a{n}", "participant": f"a{n}"} for n, row in enumerate(shuffled)]


def one_fold(examples, *_):
    """Drawn folds are stratified, and so would move with the labels."""
    held_out = [each for each in examples if name_of(each.transcript.text) in HELD_OUT]
    return [Fold([each for each in examples if each not in held_out], held_out)]


def leaky_fold(examples, *_):
    return [Fold(list(examples), one_fold(examples)[0].held_out)]


@pytest.fixture
def stores(cli, engine, monkeypatch):
    """Each store's name, with the name of each id's text."""
    monkeypatch.setattr(splits, "stratified_folds", one_fold)
    monkeypatch.setattr(tabular, "timing_measures", lambda t: {"speech_rate": len(t.text)})
    altered = [row | {"label": FLIPPED[row["label"]], "mmse": 3} for row in ROWS[:3]]
    versions = {"first.db": ROWS, "second.db": disguised(altered + ROWS[3:])}
    for store, rows in versions.items():
        cli.ingest(rows, "--db", store)
        cli("build-matrix", "--budget", 0.6, "--no-fit", "--db", store)
    return {
        store: {row["id"]: name_of(row["text"]) for row in rows} for store, rows in versions.items()
    }


def moved(cli, stores, methods, *words):
    """The methods whose predictions differ between the stores."""
    found = []
    for store, names in stores.items():
        result = cli.json("evaluate", "--methods", ",".join(methods), "--db", store, *words)
        rows = result["predictions"]
        assert len(rows) == len(HELD_OUT) * len(methods)
        said = {
            (row["method"], names[row["id"]], row["predicted"], row.get("probability"))
            for row in rows
        }
        found.append(said)
    return {method for method, *_ in found[0] ^ found[1]}


@pytest.mark.parametrize("case", SETTINGS)
def test_no_method_is_moved(cli, stores, checkpoints, case):  # noqa: F811
    methods, words = SETTINGS[case]
    models = ("--bert-model", checkpoints["bert_model"], "--lora-model", checkpoints["lora_model"])
    assert moved(cli, stores, methods, *words, *models) == set()


def test_the_space_of_the_neighbours_is_chosen_without_the_held_out(cli, stores):
    first, second = (
        cli.json("evaluate", "--methods", "knn-vote", "--db", store)["provenance"][
            "What found the neighbours"
        ]
        for store in stores
    )
    assert first == second and "for the embedder" in first and "for the model's states" in first


@pytest.mark.parametrize("case", ["nearest anchors", "numbers"])
def test_the_check_catches_every_method_that_trains_on_the_held_out(cli, stores, monkeypatch, case):
    methods, words = SETTINGS[case]
    monkeypatch.setattr(splits, "stratified_folds", leaky_fold)
    assert moved(cli, stores, methods, *words) == set(methods)


def test_the_check_catches_a_matrix_that_is_not_restricted(cli, stores, monkeypatch):
    restricted = StoredResources.matrix

    def tainted(resources, examples):
        """A little of the held-out texts' cells gets into the others."""
        matrix, leak = restricted(resources, examples), resources.whole_matrix.values.sum()
        return replace(matrix, values=matrix.values + np.sin(leak * matrix.cells.rows))

    monkeypatch.setattr(StoredResources, "matrix", tainted)
    assert moved(cli, stores, ["delta-knn", "top-k"], "--anchors", 0) == {"delta-knn"}


@pytest.mark.parametrize("words", [(), ("--target", "mmse")])
@pytest.mark.parametrize("leaky", [False, True])
def test_a_screeners_members_judge_each_text_without_its_fold(
    cli, stores, monkeypatch, words, leaky
):
    def fixed_folds(examples, **_):
        """The held-out texts, and the rest in two halves that no label has a part in."""
        [(rest, held_out)] = one_fold(examples)
        order = [name_of(row["text"]) for row in ROWS]
        rest.sort(key=lambda example: order.index(name_of(example.transcript.text)))
        parts = filter(None, (held_out, rest[: len(rest) // 2], rest[len(rest) // 2 :]))
        return [Fold([e for e in examples if leaky or e not in part], part) for part in parts]

    judged, record_of = [], fitting.record_of

    def watched(stack, resources, method, examples):
        judged.append(
            {
                (name_of(example.transcript.text), name, opinion.probabilities, opinion.value)
                for example, prediction in zip(examples, stack.out_of_fold, strict=True)
                for name, opinion in prediction.member_predictions.items()
                if name_of(example.transcript.text) in HELD_OUT
            }
        )
        return record_of(stack, resources, method, examples)

    monkeypatch.setattr(folding, "stratified_folds", fixed_folds)
    monkeypatch.setattr(fitting, "record_of", watched)
    for store in stores:
        cli("fit", "--db", store, *words)
    assert (judged[0] == judged[1]) != leaky


@pytest.mark.parametrize("words", [("--method", "delta-knn"), ("--target", "mmse")])
def test_a_history_is_scored_without_the_persons_own_labels(cli, engine, words):
    visits = [row | {"participant": "p", "visit": n} for n, row in enumerate(ROWS[:2], 1)]
    others = [row | {"visit": 1} for row in ROWS[2:]]
    scores = []
    for store, change in {"a.db": {}, "b.db": {"label": "H", "mmse": 3}}.items():
        cli.ingest([row | change for row in visits] + others, "--db", store)
        cli("build-matrix", "--no-fit", "--db", store)
        history = cli.json("history", "p", "--db", store, *words)
        scores.append([visit["score"] for visit in history["visits"]])
    assert scores[0] == scores[1] and len(set(scores[0])) == 2


def test_folds_intervals_and_shuffles_ignore_ids_and_order(cli, engine):
    results = []
    for store, version in {"first.db": ROWS, "second.db": disguised(ROWS)}.items():
        cli.ingest(version, "--db", store)
        cli("build-matrix", "--no-fit", "--db", store)
        words = ("--methods", "delta-knn,knn-vote,ngram", "--permutations", 5, "--repeats", 2)
        results.append(cli.json("evaluate", "--folds", 2, "--db", store, *words)["methods"])
    assert results[0] == results[1]
