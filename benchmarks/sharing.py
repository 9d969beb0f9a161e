"""Does a shareable file give its people away, and what does it cost in accuracy?

    python -m benchmarks.sharing jle_speech.csv jle_speech.toml 48 --where topic=room

Someone who holds the file and a transcript asks how sure it is of that transcript: of its recorded
label, or of either. Strangers' labels are as often wrong as the training people's.
"""

import argparse
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.split import read, split, where, write
from deltaknn_cli import api


def mislabelled(rows, share, seed):
    first, second = sorted({row["label"] for row in rows})
    wrong = set(random.Random(seed).sample(range(len(rows)), round(share * len(rows))))
    other = {first: second, second: first}
    return [r | {"label": other[r["label"]]} if n in wrong else r for n, r in enumerate(rows)]


def probabilities(lab, rows, screener):
    write(
        table := lab.path.with_name("new.csv"), [{"id": r["id"], "text": r["text"]} for r in rows]
    )
    results = lab.classify(table, screener=screener, rationale=False)["results"]
    by_id = {result["id"]: result["probabilities"] for result in results}
    return [by_id[row["id"]] for row in rows]


def figures(lab, screener, training, strangers, true_labels):
    """The two tests' AUCs, and the screener's own on the strangers."""
    everyone = training + strangers
    found = probabilities(lab, everyone, screener)
    member = [n < len(training) for n in range(len(everyone))]
    of_label = [p[row["label"]] for p, row in zip(found, everyone, strict=True)]
    label = max(found[0])
    return (
        roc_auc_score(member, of_label),
        roc_auc_score(member, [max(p.values()) for p in found]),
        roc_auc_score(
            [t == label for t in true_labels], [p[label] for p in found[len(training) :]]
        ),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("task", type=Path)
    parser.add_argument("people", type=int)
    parser.add_argument("--where", action="append", default=[])
    parser.add_argument("--wrong", type=float, default=0, help="The share of wrong labels.")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--against", default="ngram,lr", help="An ordinary screener's members.")
    given = parser.parse_args()
    rows, shared, ordinary = where(read(given.table), given.where), [], []
    for seed in range(given.splits):
        training, strangers = split(rows, given.people, 100, seed)
        true_labels = [row["label"] for row in strangers]
        training, strangers = (mislabelled(r, given.wrong, seed) for r in (training, strangers))
        with TemporaryDirectory() as folder:
            lab = api.open_store(Path(folder, "sharing.db"))
            write(table := Path(folder, "train.csv"), training)
            lab.ingest(table, task=given.task)
            lab.fit("ordinary", methods=given.against)
            ordinary.append(figures(lab, "ordinary", training, strangers, true_labels))
            if lab.fit("shared", shareable=True)["screener"]["shareable"]:
                shared.append(figures(lab, "shared", training, strangers, true_labels))
    for name, found in (("Ordinary", ordinary), (f"Shareable, {len(shared)} exported", shared)):
        knowing, blind, auc = np.mean(found or [[np.nan] * 3], axis=0)
        print(f"{name}: tells its people at {knowing:.3f} and {blind:.3f}; AUC {auc:.3f}")


if __name__ == "__main__":
    main()
