"""Correcting the model's lean, and checking the model, by labelled texts called anchors.

Each set of demonstrations tilts the model toward one label by about as much as the text itself
does. So the model also scores a few labelled texts after the same demonstrations, and the target's
score is read against theirs.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt
from typing import Self

import numpy as np
from scipy.special import softmax

from deltaknn_cli.core.predictions import AnchorBy, AnchorCorrection, Probabilities, normalised
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.neighbours import concordance
from deltaknn_cli.methods.priors import offsets

FEWEST_TO_CHECK = 3
"""Anchors of each label, without which the model cannot be checked."""
ONE_SIDED_5_PERCENT = 1.645
LEAST_INFLUENCE = 0.05
"""Above zero, so that texts with the same anchors keep the model's order."""


@dataclass(frozen=True)
class Anchors:
    """The labelled texts that the model scores beside one target, to correct and check it."""

    by: AnchorBy
    counted: tuple[Example, ...]
    added: tuple[Example, ...] = ()
    """Further texts for the check alone, where a label has too few among the counted."""
    drawn_from: Mapping[str, int] | None = None
    """How many texts of each label there were to be near, if that is to be corrected for."""

    @classmethod
    def nearest(cls, candidates: Sequence[Example], count: int, equal_priors: bool = True) -> Self:
        """The first `count` of candidates that are sorted by their similarity to the target."""
        have, added = Counter(candidate.label for candidate in candidates[:count]), []
        for candidate in candidates[count:]:
            if have[candidate.label] < FEWEST_TO_CHECK:
                have[candidate.label] += 1
                added.append(candidate)
        drawn_from = Counter(candidate.label for candidate in candidates) if equal_priors else None
        return cls("neighbours", tuple(candidates[:count]), tuple(added), drawn_from)

    @classmethod
    def balanced(cls, candidates: Sequence[Example], count: int, labels: Sequence[str]) -> Self:
        """The first few of each label, and as many of one as of another."""
        groups = [
            [candidate for candidate in candidates if candidate.label == label] for label in labels
        ]
        share = min(-(-count // len(labels)), *map(len, groups))
        return cls("balanced", tuple(anchor for group in groups for anchor in group[:share]))

    @property
    def asked(self) -> tuple[Example, ...]:
        return self.counted + self.added

    def correct(
        self, target: Probabilities, of_anchors: Sequence[Probabilities], task: Task
    ) -> AnchorCorrection:
        """The target's probabilities, corrected by what the model gave each of `asked`."""
        table = np.array([target, *of_anchors])
        # A stated probability may be 0, which has no logarithm.
        logs = np.log(table.clip(table.min(where=table > 0, initial=1) / 2))
        truth = np.eye(len(task.labels))[task.indices(self.asked)]
        share, pairs = concordance(logs[1:], truth)
        # The Mann-Whitney statistic's spread, were the model to know nothing.
        chance_margin = ONE_SIDED_5_PERCENT * sqrt((len(of_anchors) + 1) / (12 * max(pairs, 1)))
        influence = influence_for(share)
        scores, counted = influence * logs, len(self.counted)
        counts = np.array([(self.drawn_from or {}).get(label, 1) for label in task.order])
        commonness = counts / counts.mean()
        wanted = (truth[:counted].sum(axis=0) + commonness) / (counted + len(task.labels))
        moved = scores[0] + offsets(scores[1 : 1 + counted], wanted) - np.log(commonness)
        corrected = normalised(softmax(moved).tolist())
        beats_chance = (
            None if share is None or chance_margin >= 0.5 else share > 0.5 + chance_margin
        )
        return AnchorCorrection(
            self.by, self.counted, len(of_anchors), share, beats_chance, influence, corrected
        )


def influence_for(share: float | None) -> float:
    """How much the model counts: 1 if it ranks every pair rightly, and next to 0 at chance."""
    return 1.0 if share is None else max(2 * share - 1, LEAST_INFLUENCE)
