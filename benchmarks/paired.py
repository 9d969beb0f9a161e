"""Compares methods that need no matrix, over many grouped splits of one ingested dataset.

Every method meets the same splits, so each difference from the first method is a paired one.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.split import split
from deltaknn_cli.core.settings import MethodSettings, Runtime
from deltaknn_cli.core.transcripts import transcripts_of, unrelated
from deltaknn_cli.methods.catalogue import make_classifier, members_for
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions, resources_for


def draw(examples, train, test, seed, rare=None):
    rows = [
        {"example": each, "label": each.label, "group": each.transcript.participant}
        for each in examples
    ]
    parts = split(rows, train, test, seed, rare)
    training, held_out = ({row["example"] for row in part} for part in parts)
    held_out = [each for each in examples if each in held_out]
    # A text that was sent twice may have two ids.
    training = unrelated([e for e in examples if e in training], transcripts_of(held_out))
    return training, held_out


def figures(method, resources, training, held_out):
    """`a+b` is those two, blended as a screener blends them."""
    members = tuple(members_for(method.split("+"), resources.task))
    name = "stacked" if "+" in method else method
    classifier = make_classifier(name, resources, MethodSettings(members=members))
    classifier.fit(training)
    made, task = classifier.predict(transcripts_of(held_out)), resources.task
    truth, place = [each.label for each in held_out], task.order.index(task.positive)
    cases, right = np.equal(truth, task.positive), np.equal(truth, list(map(task.label_of, made)))
    auc = roc_auc_score(cases, [prediction.probabilities[place] for prediction in made])
    return right.mean(), auc, right[cases].mean(), right[~cases].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("db", type=Path)
    parser.add_argument("train", type=int)
    parser.add_argument("test", type=int)
    parser.add_argument("--methods", default="ngram,probe,knn-vote,probe+ngram+lr")
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--rare", metavar="LABEL", help="One training text in five has it.")
    parser.add_argument("--model")
    parser.add_argument("--embedder")
    parser.add_argument("--threads", type=int)
    given = parser.parse_args()
    with open_store(given.db) as store:
        dataset = OpenDataset(store, runtime=Runtime(threads=given.threads))
        splits = [
            draw(dataset.examples, given.train, given.test, n, given.rare)
            for n in range(given.splits)
        ]
        with resources_for(
            dataset, BuildOptions(model=given.model, embedder=given.embedder)
        ) as resources:
            resources.embed_ahead([])
            found = {
                method: np.array([figures(method, resources, *each) for each in splits])
                for method in given.methods.split(",")
            }
    first = next(iter(found.values()))
    for method, own in found.items():
        accuracy, auc, sensitivity, specificity = own.mean(axis=0)
        lead = own[:, 1] - first[:, 1]
        error = lead.std(ddof=1) / np.sqrt(len(lead))
        print(f"{method}: {accuracy:.3f} / {auc:.3f}; AUC lead {lead.mean():+.3f} ± {error:.3f}")
        print(f"  sensitivity {sensitivity:.2f}, specificity {specificity:.2f}")


if __name__ == "__main__":
    main()
