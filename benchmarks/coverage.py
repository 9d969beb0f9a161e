"""Do a record's 95% intervals hold the truth? Many screeners, each fitted to a simulated cohort.

    python -m benchmarks.coverage --fits 200

The truth is each screener's result on 1,500 new people with the same mix of labels.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import Document, Transcript, labelled, transcripts_of
from deltaknn_cli.store.store import open_store
from deltaknn_cli.studies.evaluation.results import OutcomeVariable
from deltaknn_cli.studies.screeners.fitting import FitOptions, fit
from deltaknn_cli.studies.statistics import metrics
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.screeners.applying import classifier_of, resources_of
from tests.cohort import cohort

TASK = load_task()


def people(count, patients, seed, words):
    rows = cohort(2 * count, seed, f"c{seed}-", words)
    cases = round(count * patients)
    drawn = rows[: 2 * cases : 2] + rows[1 : 2 * (count - cases) : 2]
    return [Document(Transcript(r["id"], r["text"], r["id"]), r["label"], "") for r in drawn]


def truth(dataset, screener, population):
    with resources_of(screener, dataset, BuildOptions()) as resources:
        predictions = classifier_of(screener, resources).predict(transcripts_of(population))
    resamples, metrics.RESAMPLES = metrics.RESAMPLES, 2
    estimates = OutcomeVariable(TASK).scorer(population).of(predictions).estimates
    metrics.RESAMPLES = resamples
    return {name: estimate.value for name, estimate in estimates.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=200)
    parser.add_argument("--people", type=int, default=40)
    parser.add_argument("--patients", type=float, default=0.5, help="Their share.")
    parser.add_argument("--words", type=int, default=1, help="More make the labels plainer.")
    parser.add_argument("--sensitivity", type=float)
    given = parser.parse_args()
    population = labelled(people(1500, given.patients, 10**6, given.words))
    found = defaultdict(list)
    with TemporaryDirectory() as folder:
        for seed in range(given.fits):
            with open_store(Path(folder, f"{seed}.db"), create=True) as store:
                drawn = people(given.people, given.patients, seed, given.words)
                store.documents.save("train", TASK, drawn)
                options = FitOptions(methods=("ngram", "lr"), sensitivity=given.sensitivity)
                screener = fit(dataset := OpenDataset(store), options)
                for name, true in truth(dataset, screener, population).items():
                    found[name].append((true, *screener.record.figures[name]))
    for name, rows in found.items():
        true, value, low, high = np.transpose(rows)
        print(
            f"{name}: held {np.mean((low <= true) & (true <= high)):.1%}, too high "
            f"{np.mean(true < low):.1%}; record {value.mean():.3f}, truth {true.mean():.3f}"
        )


if __name__ == "__main__":
    main()
