"""Are the profile's measures, norms and comparisons right? Each check takes a table of real texts.

python -m benchmarks.measures marks jle_speech.csv
python -m benchmarks.measures norms jle_speech.csv --where label=low --where task=picture
python -m benchmarks.measures ideas onestop.csv         # needs `pip install ideadensity`
python -m benchmarks.measures lr jle_speech.csv --where topic=room --where task=picture
python -m benchmarks.measures shuffled dnlt_dog_groups.csv --task TASK.toml
"""

import argparse
import random
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from benchmarks.split import read, split, where
from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.engines.model_files import parser_folder
from deltaknn_cli.engines.parser import installed_parser
from deltaknn_cli.methods.language.features import features
from deltaknn_cli.methods.profiling.control_norms import norm_of
from deltaknn_cli.methods.profiling.measures import MEASURES
from deltaknn_cli.methods.profiling.profiles import profiles_of
from deltaknn_cli.methods.supervised.tabular import LOG_ODDS_SPREAD, Standardiser
from deltaknn_cli.studies.comparison import comparison_of
from deltaknn_cli.workflows.subsets import Subset


def transcript(row):
    facts = {name: float(row[name]) for name in ("age", "education") if row.get(name)}
    return Transcript(row["id"], row["text"], row.get("participant") or row["id"], facts)


def profiles(rows, task, parser=None):
    return profiles_of(list(map(transcript, rows)), task, parser, None)


def agreement(name, ours, theirs):
    print(
        f"{name}: Pearson {np.corrcoef(ours, theirs)[0, 1]:.3f}, Spearman "
        f"{spearmanr(ours, theirs).statistic:.3f}; means {np.mean(ours):.3f} and "
        f"{np.mean(theirs):.3f}, over {len(ours)} texts"
    )


def marks(rows, task):
    measured = profiles(rows, task)
    for name in ("fillers", "repairs"):
        found = [profile.values.get(name, 0) for profile in measured]
        agreement(name, found, [int(row[f"gold_{name}"]) for row in rows])


def ideas(rows, task):
    import spacy

    english = spacy.load(parser_folder())
    spacy.load = lambda *_, **__: english
    import ideadensity

    rows = rows[:150]
    ours = [profile.values["idea_density"] for profile in profiles(rows, task, installed_parser())]
    agreement("DEPID", ours, [ideadensity.depid(row["text"])[0] for row in rows])
    agreement("CPIDR", ours, [ideadensity.cpidr(row["text"])[2] for row in rows])


def norms(rows, task):
    """All the rows stand for controls."""
    measured = profiles(rows, task, installed_parser())
    for size in (size for size in (30, 200) if size < len(rows)):
        outside = defaultdict(list)
        for seed in range(20):
            drawn = random.Random(seed).sample(measured, len(measured))
            for name in (name for name in MEASURES if name in drawn[0].values):
                have = [profile for profile in drawn if name in profile.values]
                facts = [profile.sample.transcript.metadata for profile in have]
                values = [profile.values[name] for profile in have]
                norm = norm_of(np.array(values[:size], float), facts[:size])
                unseen = list(zip(values, facts, strict=True))[size : size + 60]
                outside[name] += [norm.rank(*person).is_unusual for person in unseen]
        shares = {name: np.mean(flags) for name, flags in outside.items() if flags}
        beyond = [f"{n} {share:.1%}" for n, share in shares.items() if not 0.07 <= share <= 0.13]
        print(f"{size} controls: {np.mean([*shares.values()]):.1%} over {len(shares)} measures.")
        print(f"  Not within 7 to 13%: {', '.join(beyond) or 'none'}")


def lr(rows, task):
    """What each measure would add to the columns of `lr`, over 40 splits of 48 training texts."""
    measured = profiles(rows, task, installed_parser())
    base = np.log1p([list(features(row["text"], task).values()) for row in rows])
    truth = np.array([row["label"] == task.positive for row in rows])
    numbered = [row | {"place": n} for n, row in enumerate(rows)]
    splits = [split(numbered, 48, 100, seed) for seed in range(40)]

    def aucs(table):
        model = make_pipeline(
            Standardiser(), LogisticRegression(C=LOG_ODDS_SPREAD**2 / len(table.T))
        )
        for training, test in ([[row["place"] for row in part] for part in s] for s in splits):
            scores = model.fit(table[training], truth[training]).decision_function(table[test])
            yield roc_auc_score(truth[test], scores)

    alone, gains = np.array(list(aucs(base))), {}
    for name in (name for name in MEASURES if name in measured[0].values):
        column = np.log1p([profile.values.get(name, np.nan) for profile in measured])
        gains[name] = np.mean(list(aucs(np.column_stack([base, column]))) - alone)
    best = sorted(gains, key=gains.get, reverse=True)[:6]
    print(f"AUC {alone.mean():.3f}; " + ", ".join(f"{n} {gains[n]:+.3f}" for n in best))


def shuffled(rows, task, seeds=20):
    empty = defaultdict(int)
    for seed in range(seeds):
        labels = random.Random(seed).sample([row["label"] for row in rows], len(rows))
        documents = list(map(partial(Document, source=""), map(transcript, rows), labels))
        for adjust in ((), ("age", "education")):
            contrasts = comparison_of(Subset(documents, task), adjust).contrasts
            empty[adjust] += not any(contrast.differs for contrast in contrasts)
    for adjust, count in empty.items():
        print(f"Adjusted for {adjust or 'nothing'}: nothing differs in {count} of {seeds} seeds.")


def main():
    checks = {check.__name__: check for check in (marks, ideas, norms, lr, shuffled)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("table", type=Path)
    parser.add_argument(
        "--task", type=Path, default=Path(__file__).parent / "tasks/jle_speech.toml"
    )
    parser.add_argument("--where", action="append", default=[], metavar="COLUMN=VALUE")
    given = parser.parse_args()
    checks[given.check](where(read(given.table), given.where), load_task(given.task))


if __name__ == "__main__":
    main()
