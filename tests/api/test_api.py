import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from deltaknn_cli import api
from tests.cohort import cohort, write_csv


def test_the_public_names():
    assert api.__all__ == ["DeltaKNNClassifier", "DeltaKnnError", "Lab", "open_store"]


def test_each_method_returns_what_its_command_prints(cli, engine):
    lab = api.open_store()
    assert lab.ingest(write_csv("a.csv", cohort(12)))["added"] == 12
    assert lab.build(prompt=2)["calls_computed"] == 144
    assert lab.classify("a.csv", k=3) == cli.json("classify", "a.csv", "--k", 3)
    evaluated = lab.evaluate(methods=["delta-knn"], folds=3)["methods"]
    assert evaluated == cli.json("evaluate", "--methods", "delta-knn", "--folds", 3)["methods"]
    with pytest.raises(api.DeltaKnnError, match="no dataset"):
        lab.build(dataset="absent")
    for slip in ({"scoring": "logits"}, {"preset": "papers"}, {"runs": 0}):
        with pytest.raises(api.DeltaKnnError, match=r"option is wrong|--runs 0 is out of range"):
            lab.build(**slip)
    with pytest.raises(api.DeltaKnnError, match="absent"):
        lab.ingest("a.csv", task="absent.toml")


@pytest.mark.parametrize("spell", [str, {"P": 1, "H": 0}.get, {"P": "AD", "H": "control"}.get])
def test_the_classifier_cross_validates_and_computes_each_cell_once(cli, engine, spell):
    rows = cohort(24)
    texts, labels = [row["text"] for row in rows], [spell(row["label"]) for row in rows]
    classifier = api.DeltaKNNClassifier(db="shared.db")
    assert cross_val_score(classifier, texts, labels, cv=3, scoring="roc_auc").mean() > 0.75
    assert len(engine.calls) == len(set(engine.calls))


def test_the_classifier_keeps_no_file_of_its_own_and_refuses_other_labels(cli, engine, tmp_path):
    rows = cohort(8)
    texts = np.array([row["text"] for row in rows])
    classifier = api.DeltaKNNClassifier().fit(texts, [row["label"] for row in rows])
    assert classifier.predict(["Um, uh, um, uh.", "A boy."]).tolist()[0] == "P"
    assert not list(tmp_path.glob("*.db"))
    with pytest.raises(api.DeltaKnnError, match="has the labels"):
        classifier.fit(texts, ["cat", "dog"] * 4)
