"""Which texts get no verdict? Each picture of the JLE speech trains in turn, over several splits.

    python -m benchmarks.withholding jle_speech.csv onestop.csv dnlt_dog_groups.csv

Any further table has a column `kind`, or is one kind of text. This needs no model.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.split import read, split, where
from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.explaining.norms import TrainingNorms
from deltaknn_cli.methods.explaining.scope import reasons_to_withhold

TASK = load_task(Path(__file__).with_name("tasks") / "jle_speech.toml")
PICTURES = ("room", "restaurant")


def transcript(row):
    return Transcript(row["id"], row["text"], row["id"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("others", type=Path, nargs="*")
    parser.add_argument("--people", type=int, default=48)
    parser.add_argument("--splits", type=int, default=10)
    given = parser.parse_args()
    speech, others = read(given.speech), defaultdict(list)
    for table in given.others:
        for row in read(table)[:110]:
            others[row.get("kind", table.stem)].append(row)
    pictures = {name: where(speech, ["task=picture", f"topic={name}"]) for name in PICTURES}
    for picture, other in (PICTURES, PICTURES[::-1]):
        withheld = defaultdict(list)
        for seed in range(given.splits):
            training, unseen = split(pictures[picture], given.people, 120, seed)
            norms = TrainingNorms.of(
                [Example(transcript(row), row["label"]) for row in training], TASK
            )
            kinds = {f"ordinary, {n}": where(unseen, [f"label={n}"]) for n in TASK.labels}
            kinds |= {"other picture": pictures[other], "stories": where(speech, ["task=story"])}
            for kind, rows in (kinds | others).items():
                # One at a time, so that no text is withheld for what the others lack.
                reasons = (reasons_to_withhold([transcript(row)], norms, TASK) for row in rows)
                withheld[kind] += [reason is not None for [reason] in reasons]
        print(f"Trained on {picture}:")
        for kind, found in withheld.items():
            print(f"  {kind}: {np.mean(found):.1%} withheld")


if __name__ == "__main__":
    main()
