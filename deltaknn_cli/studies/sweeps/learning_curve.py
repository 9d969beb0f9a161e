"""Would more people help? The same held-out texts, after learning from fewer people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.folds import Fold, groups
from deltaknn_cli.methods.selection.in_context import TooFewTextsError
from deltaknn_cli.studies.splits import Split

SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
FEWEST_OF_A_LABEL = 2


def sizes(split: Split) -> list[int]:
    return sorted({max(round(share * _most(split)), 1) for share in SHARES})


def with_people(split: Split, people: int, seed: int) -> Split:
    """The split with so many people in each fold's training. A larger size keeps a smaller's."""
    if people > (most := _most(split)):
        raise TooFewTextsError(f"A fold has only {most} people to train on.")
    folds = [
        Fold(_some(training, people, np.random.default_rng([seed, number])), held_out)
        for number, (training, held_out) in enumerate(split.folds)
    ]
    return replace(split, folds=folds)


def _most(split: Split) -> int:
    return min(len(set(groups(fold.training))) for fold in split.folds)


def _some(examples: Sequence[Example], people: int, random: np.random.Generator) -> list[Example]:
    """The texts of so many people: a few of each label, and then the labels in proportion."""
    group = groups(examples).tolist()
    label_of = dict(zip(group, (example.label for example in examples), strict=True))
    total, drawn, places = Counter(label_of.values()), Counter[str](), {}
    for person in random.permutation(len(label_of)).tolist():
        drawn[label := label_of[person]] += 1
        places[person] = (drawn[label] > FEWEST_OF_A_LABEL, (drawn[label] - 0.5) / total[label])
    if people < (fewest := sum(min(count, FEWEST_OF_A_LABEL) for count in total.values())):
        raise TooFewTextsError(f"It takes {fewest} people to have a few of each label.")
    kept = set(sorted(places, key=places.__getitem__)[:people])
    return [example for example, person in zip(examples, group, strict=True) if person in kept]
