import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli.core import builds
from deltaknn_cli.core.builds import budget_fraction, planned_cells
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.selection.completion import completed, completion_error
from deltaknn_cli.workflows.resources import stored_resources
from tests.cohort import cohort, read_csv
from tests.methods.doubles import matrix_of


def examples(count, salt=0):
    return [Example(Transcript(str(i), f"{salt} {i}", str(i)), "PH"[i % 2]) for i in range(count)]


def planned(texts, budget):
    chosen = np.zeros((len(texts),) * 2, bool)
    chosen[planned_cells(texts, budget)[0]] = True
    return chosen


@given(st.integers(2, 40), st.floats(0.001, 1), st.floats(0.001, 1), st.integers())
def test_every_line_is_covered_and_a_higher_budget_keeps_every_cell(count, one, other, salt):
    texts = examples(count, salt)
    lower, higher = (planned(texts, budget) for budget in sorted([one, other]))
    assert lower.any(axis=0).all() and lower.any(axis=1).all()
    assert not (lower & ~higher).any() and not higher.diagonal().any()


def test_the_budget_is_the_share_of_cells_and_auto_grows_linearly():
    assert abs(planned(examples(200), 0.2).mean() - 0.2) < 0.01
    for count in (100, 400):
        fraction = budget_fraction(BuildSettings(budget="auto"), count)
        assert abs(planned(examples(count), fraction).sum() / count - 24) < 1


def test_completion_recovers_label_shifts_and_a_factor_and_keeps_what_was_measured():
    random, texts = np.random.default_rng(0), examples(80)
    shift = np.outer([1, -1] * 40, random.normal(scale=0.15, size=80))
    truth = shift + np.outer(*random.normal(scale=0.4, size=(2, 80))).clip(-0.5, 0.5)
    chosen = planned(texts, 0.3)
    sampled = matrix_of(texts, np.where(chosen, truth, np.nan))
    filled = completed(sampled).at(*np.indices((80, 80)))
    assert (filled[chosen] == truth[chosen]).all()
    assert (np.isfinite(filled) == ~np.eye(80, dtype=bool)).all()
    assert (filled - truth)[~chosen & np.isfinite(filled)].std() < 0.6 * (shift - truth).std()
    error, baseline = completion_error(sampled)
    assert error < baseline / 2


def test_raising_the_budget_or_adding_texts_reuses_what_is_stored(cli, engine):
    cli.ingest(cohort(40))
    low = cli.json("build-matrix", "--budget", 0.2)["calls_computed"]
    assert 300 < low < 420
    assert cli.json("build-matrix", "--budget", 0.4)["calls_reused"] == low
    cli.ingest(cohort(1, seed=1, prefix="added"))
    assert cli.json("build-matrix", "--resume")["calls_computed"] < 50


def test_a_budgets_matrix_does_not_depend_on_what_else_is_stored(cli, built):
    cli.ingest(built, "--db", "small.db")
    for store in ("deltaknn.db", "small.db"):
        cli("build-matrix", "--budget", 0.3, "--db", store)
    assert cli.matrix("--completed") == cli.matrix("--completed", "--db", "small.db")


def test_estimated_cells_are_marked_and_their_error_is_shown(cli, built):
    cli("build-matrix", "--budget", 0.4)
    cli.matrix()
    measured = np.array(read_csv("exported.csv"))[1:, 2:]
    cli.matrix("--completed")
    filled = np.array(read_csv("exported.csv"))[1:, 2:]
    estimated = np.char.startswith(filled, "~")
    assert (estimated == ((measured == "") & ~np.eye(12, dtype=bool))).all() and estimated.any()
    assert cli.json("status")["datasets"][0]["builds"][0]["completion_error"] > 0
    assert "held-back cells" in cli("status", "--matrix").stdout


def test_representatives_alone_are_built_on_and_shown(cli, engine, tmp_path):
    cli.ingest(cohort(30))
    assert cli.json("build-matrix", "--representatives", 10)["calls_computed"] == 100
    members = set(cli.matrix().splitlines()[0].split(",")[2:])
    (tmp_path / "new.txt").write_text("The um thing.")
    [verdict] = cli.json("classify", "new.txt")["results"]
    assert {near["id"] for near in verdict["neighbours"]} == members
    assert {shown["id"] for shown in verdict["demonstrations"]} < members


def test_representatives_of_one_label_are_refused_before_any_call(cli, engine):
    """Two tight clusters of patients, and one control at the edge of the first."""
    texts = [f"{topic * 20}{end}" for topic in ("boy ", "sink ") for end in "abcd"]
    rows = [{"id": f"p{n}", "text": text, "label": "P"} for n, text in enumerate(texts)]
    cli.ingest([*rows, {"id": "h", "text": "boy " * 20 + "jar " * 5, "label": "H"}])
    assert "Raise --representatives" in cli.fails("build-matrix", "--representatives", 2)
    assert engine.calls == []


def test_a_sampled_matrix_is_read_completed_and_exchanged_without_holding_every_cell(cli, engine):
    size = 1500
    cli.ingest(cohort(size, words=2))
    cli("build-matrix", "--budget", 0.001, "--no-fit")
    for command in ("status --matrix", "export matrix m.csv", "import matrix m.csv"):
        # The first run loads libraries, which would count.
        cli(*command.replace("export matrix m.csv", "export matrix first.csv").split())
        tracemalloc.start()
        try:
            cli(*command.split())
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert peak < np.empty((size, size)).nbytes, command


def test_a_folds_representatives_are_chosen_without_its_held_out_texts(cli, engine, monkeypatch):
    cli.ingest(cohort(24))
    cli("build-matrix", "--representatives", 14, "--no-fit")
    clustered, cluster = [], stored_resources.representatives
    monkeypatch.setattr(
        stored_resources, "representatives", lambda v, n: clustered.append(len(v)) or cluster(v, n)
    )
    words = ("evaluate", "--methods", "delta-knn", "--folds", 4, "--shots", 2)
    result = cli.json(*words)
    assert clustered == [18] * 4 and result["methods"]["delta-knn"]["auc"] > 0.7
    assert cli.json(*words)["calls_computed"] == 0


@pytest.mark.parametrize(("count", "cells"), [(108, 108 * 107), (300, 12_000), (800, 24 * 800)])
def test_the_default_is_the_whole_matrix_up_to_the_papers_size(count, cells):
    chosen = planned(examples(count), budget_fraction(BuildSettings(), count))
    assert chosen.sum() == pytest.approx(cells, rel=0.03 * (count > 108))


def test_a_default_build_says_that_it_samples(cli, engine):
    cli.ingest(cohort(160))
    assert "47% of the matrix" in cli("build-matrix", "--dry-run").stderr
    assert cli.json("build-matrix", "--dry-run", "--budget", 1)["calls_to_compute"] == 160**2
    paper = cli.json("build-matrix", "--dry-run", "--preset", "paper")
    assert paper["calls_to_compute"] == 3 * 160**2


def test_a_share_below_one_in_a_hundred_is_not_called_none(cli, engine, monkeypatch):
    monkeypatch.setattr(builds, "USUAL_CELLS", 40)
    monkeypatch.setattr(builds, "AUTO_CELLS_PER_TEXT", 0)
    cli.ingest(cohort(100))
    assert " 0.4% of the matrix" in cli("build-matrix", "--dry-run").stderr


@pytest.mark.parametrize(("swapped", "told"), [(0, "model tells"), (20, "model does not tell")])
def test_the_first_rows_say_whether_the_model_tells_the_labels_apart(cli, engine, swapped, told):
    rows = cohort(40)
    for row in rows[:swapped]:
        row["label"] = {"P": "H", "H": "P"}[row["label"]]
    cli.ingest(rows)
    assert cli("build-matrix", "--no-fit").stderr.count(told) == 1
