"""Commands hand the engine many prompts at once, though each has its own demonstrations."""

import pytest

from deltaknn_cli.workflows.resources.caching_model import CachingModel
from tests.cohort import cohort, write_csv

RETURNING = "classify", "again.csv", "--method", "delta-knn"
FOLDS = "evaluate", "--methods", "delta-knn", "--folds", 6


@pytest.fixture
def sizes(cli, engine, monkeypatch):
    """A build whose model writes, and the size of each later call to it."""
    cli.ingest(rows := cohort(16))
    cli("build-matrix", "--reasoning", "cot", "--no-fit")
    write_csv("again.csv", [row | {"text": f"{row['text']} again"} for row in rows])
    sizes, converse = [], engine.converse
    monkeypatch.setattr(engine, "converse", lambda own: sizes.append(len(own)) or converse(own))
    return sizes


@pytest.mark.parametrize("words", [RETURNING, FOLDS])
def test_folds_and_returning_participants_share_batches_and_no_result_changes(
    cli, sizes, monkeypatch, words
):
    def outcome(store):
        sizes.clear()
        result = cli.json(*words, "--anchors", 0, "--db", store)
        return {key: value for key, value in result.items() if key != "provenance"}, sum(sizes)

    cli("backup", "copy.db")
    together, calls = outcome("deltaknn.db"), len(sizes)
    monkeypatch.setattr(CachingModel, "wants_full_batches", lambda *_: False)
    assert outcome("copy.db") == together
    assert calls == 1 and len(sizes) >= 6
