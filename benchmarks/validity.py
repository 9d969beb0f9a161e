"""Are the p-values and intervals honest? Simulated cohorts, with the tests' scripted model.

    python -m benchmarks.validity [--trials 100]

A p-value should fall below 0.05 in at most one trial in twenty when the labels mean nothing, and
a 95% interval should hold the truth in nineteen.
"""

import argparse
import os
import random
from collections import Counter
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import stats
from scipy.special import expit

from deltaknn_cli import api
from deltaknn_cli.core.task import load_task
from deltaknn_cli.studies.statistics.metrics import LabelScorer
from deltaknn_cli.workflows.resources import model_sources
from tests.cohort import cohort, write_csv
from tests.scripted import BagOfWords, ScriptedEngine, install_fake_files

SHUFFLES = {"ngram": 20, "delta-knn": 100}
"""With 20, a p-value can be 1/21, which is just below 0.05."""


def meaningless(people, visits, seed):
    """Labels are dealt at random. A person's visits share a way of speaking."""
    labels = random.Random(seed).sample("PH" * (people // 2), people)
    return [
        person
        | {"id": f"{person['id']}-{visit}", "label": label}
        | {"text": f"{person['text']} {cohort(1, hash((seed, n, visit)), words=3)[0]['text']}"}
        for n, (person, label) in enumerate(zip(cohort(people, seed), labels, strict=True))
        for visit in range(visits)
    ]


def false_alarms(people, visits, trials):
    alarms = Counter()
    for seed in range(trials):
        lab = api.open_store(f"{people}-{visits}-{seed}.db", threads=1)
        lab.ingest(write_csv("cohort.csv", meaningless(people, visits, seed)))
        lab.build(budget=0.5)
        for method, shuffles in SHUFFLES.items():
            found = lab.evaluate(methods=[method], folds=3, permutations=shuffles, seed=seed)
            alarms[method] += found["methods"][method]["p_value"] < 0.05
    return dict(alarms)


def coverage(people, gap, trials):
    """Scores are normal, and the groups' means lie `gap` standard deviations apart."""
    truth, generator = np.arange(2 * people) // people, np.random.default_rng(0)
    scorer, held = LabelScorer(load_task(), truth, np.arange(2 * people)), Counter()
    true = {"sensitivity": stats.norm.cdf(gap / 2), "auc": stats.norm.cdf(gap / 2**0.5)}
    for _ in range(trials):
        positive = expit(generator.normal(gap * (0.5 - truth)))
        found = scorer(np.column_stack([positive, 1 - positive])).estimates
        held.update(name for name in true if found[name].low <= true[name] <= found[name].high)
    return ", ".join(f"{name} {true[name]:.2f}: {held[name] / trials:.1%}" for name in true)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials = parser.parse_args().trials
    for people in (8, 20, 50):
        for gap in (1, 2.5):
            print(f"{people} in a group, covered: {coverage(people, gap, 10 * trials)}", flush=True)
    model_sources.load_engine = lambda *_: ScriptedEngine()
    model_sources.load_embedder = lambda *_: BagOfWords()
    with TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["DELTAKNN_HOME"] = scratch
        install_fake_files(Path(scratch))
        for people, visits in ((20, 1), (12, 2)):
            found = false_alarms(people, visits, trials)
            print(f"{people} people x {visits} visits, p < 0.05 in {trials}: {found}", flush=True)


if __name__ == "__main__":
    main()
