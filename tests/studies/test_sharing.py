"""Sending a screener to another site."""

import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from sklearn.metrics import roc_auc_score

from deltaknn_cli import api
from deltaknn_cli.methods.explaining.norms import TrainingNorms
from deltaknn_cli.methods.supervised.tabular import CommonColumnFilter
from deltaknn_cli.workflows.screeners.screener_file import FORMAT
from tests.cohort import cohort, write_csv
from tests.methods.doubles import TASK, corpus, example

NEW = "The um boy is uh on the um thing, and it is going over there."


@pytest.fixture
def exported(cli):
    cli.ingest(cohort(60))
    cli("fit", "--shareable")
    assert cli.json("export", "screener", "ours.screener") == {"path": "ours.screener"}
    Path("new.txt").write_text(NEW)


def mislabelled(rows, share):
    wrong = random.Random(0).sample(rows, round(share * len(rows)))
    return [
        row | {"label": "PH".replace(row["label"], "")} if row in wrong else row for row in rows
    ]


def test_a_shareable_file_gives_the_same_verdict_with_no_store(cli, exported):
    here = cli.json("classify", "new.txt")["results"]
    there = cli.json("classify", "new.txt", "--screener", "ours.screener", "--db", "none.db")
    assert there["results"] == here and here[0]["label"] == "P" and not Path("none.db").exists()
    lab = api.open_store("none.db")
    assert lab.classify("new.txt", screener="ours.screener")["results"] == here
    assert "ours.screener" in cli("forget", "s01", "--yes").output


def test_a_screener_refuses_any_model_but_its_own(cli, built):
    cli("fit", "--methods", "probe")
    Path("other.gguf").write_bytes(b"GGUF another")
    refusal = cli.fails("classify", "new.txt", "--model", "other.gguf")
    assert "fitted with another model" in refusal and "hash" in refusal


def test_a_shareable_file_holds_nothing_of_one_person(cli, engine, tmp_path):
    made = cohort(60, prefix="person-")
    # Many visits by one person do not make a word common.
    made += [made[0] | {"id": f"again-{n}", "text": f"The boy {n} um piano."} for n in range(6)]
    cli.ingest(made)
    cli("fit", "--shareable", "--model", tmp_path / "home" / "scripted.gguf")
    cli("export", "screener", "ours.screener")
    content = Path("ours.screener").read_bytes()
    assert not any(
        part.encode() in content for part in ("piano", "person-", "again-", str(tmp_path))
    )


@pytest.mark.parametrize("wrong", [0, 1 / 6, 1 / 2])
def test_a_shareable_screener_is_no_surer_of_its_people_than_of_strangers(cli, wrong):
    people, strangers = mislabelled(cohort(100), wrong), mislabelled(cohort(300, 1, "t"), wrong)
    cli.ingest(people)
    labels = {row["id"]: row["label"] for row in people + strangers}
    table = write_csv("everyone.csv", people + strangers)

    def tells(*words):
        cli("fit", *words)
        results = cli.json("classify", table)["results"]
        sureness = [result["probabilities"][labels[result["id"]]] for result in results]
        return roc_auc_score([result["id"].startswith("s") for result in results], sureness)

    assert tells("--shareable", "--methods", "ngram,lr") <= 0.6
    assert tells("--methods", "ngram") > 0.6 or not wrong


def test_a_file_that_tells_is_not_exported(cli):
    cli.ingest(mislabelled(cohort(40), 1 / 3))
    fitted = cli("fit", "--shareable", "--methods", "ngram")
    assert "cannot be exported" in fitted.stderr
    assert "surer of its own people" in cli.fails("export", "screener", "a.screener")
    assert not Path("a.screener").exists()


def test_only_a_shareable_screener_leaves_the_store(cli, built):
    assert "has no screener" in cli.fails("export", "screener", "a.screener")
    cli("fit", "--methods", "ngram")
    assert "give away its people's diagnoses" in cli.fails("export", "screener", "a.screener")
    cli("fit", "--methods", "knn-vote")
    assert "holds the training transcripts" in cli.fails("export", "screener", "a.screener")
    assert "cannot be shared" in cli.fails("fit", "--shareable", "--methods", "delta-knn", status=2)
    assert not Path("a.screener").exists()


@pytest.mark.parametrize(
    "since", [("forget", "s01", "--yes"), ("fit", "screener-1", "--methods", "length", "--replace")]
)
def test_a_retired_or_replaced_screeners_file_is_not_tested_on_its_own_people(cli, exported, since):
    cli(*since)
    assert "learnt from everyone" in cli.fails("evaluate", "--screener", "ours.screener")


def test_a_damaged_or_newer_file_is_refused(cli, exported):
    good = Path("ours.screener").read_bytes()
    damaged = [b"", b"\x80\x04pickle", good[:-9], good[: len(good) // 2]]
    for place in random.Random(0).sample(range(len(good)), 30):
        damaged.append(good[:place] + bytes([good[place] ^ 1]) + good[place + 1 :])
    for content in damaged:
        Path("bad.screener").write_bytes(content)
        assert "bad.screener is not a screener, or is damaged" in cli.fails(
            "classify", "new.txt", "--screener", "bad.screener"
        )
    newer = safetensors.numpy.load(good) | {"format": np.array([FORMAT + 1])}
    Path("bad.screener").write_bytes(safetensors.numpy.save(newer))
    assert "newer deltaknn" in cli.fails("classify", "new.txt", "--screener", "bad.screener")


def test_what_all_but_a_few_people_have_is_not_shared():
    table = np.array([[1, 0, i % 2] for i in range(12)], float)
    table[0, :2] = 0, 1
    assert CommonColumnFilter(5).fit(table, None, np.arange(12)).seen_.tolist() == [2]
    spanish = example("el niño está en la cocina y la madre no lo ve " * 4, "P")
    assert TrainingNorms.of([*corpus(12), spanish], TASK).languages == ("en", "es")
    assert TrainingNorms.of([*corpus(12), spanish], TASK, fewest_people=5).languages == ("en",)
