"""The paper's baseline ways of choosing demonstrations."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from deltaknn_cli.core.hashing import seed
from deltaknn_cli.core.predictions import ModelQuery, Selection
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.neighbours import best_first
from deltaknn_cli.methods.selection.in_context import InContextClassifier

CONE_CANDIDATES = 30


class ZeroShot(InContextClassifier):
    """Shows the model no demonstration."""

    def fit(self, examples: Sequence[Example]) -> None:
        self.shots = 0
        super().fit(examples)

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        return [Selection() for _ in transcripts]


class RandomSelection(InContextClassifier):
    """Shows demonstrations drawn at random, seeded by the text and the run."""

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        generators = (
            np.random.default_rng(seed(transcript.digest, run)) for transcript in transcripts
        )
        return [
            Selection(self.best(random.permutation(len(self.examples)))) for random in generators
        ]


class TopK(InContextClassifier):
    """Shows the most similar texts (Liu et al. 2022)."""

    anchor_by = "neighbours"

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        similarities = self.index.similarities(transcripts)
        return [Selection(self.best(best_first(row))) for row in similarities]


class ConE(InContextClassifier):
    """Shows the near texts after which the target is least surprising (Peng et al. 2024)."""

    anchor_by = "neighbours"

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        similarities = self.index.similarities(transcripts)
        candidates = [self._candidates(best_first(row).tolist()) for row in similarities]
        queries = [
            ModelQuery((self.examples[i],), transcript)
            for transcript, indices in zip(transcripts, candidates, strict=True)
            for i in indices
        ]
        surprisals = iter(self.resources.surprisal(queries))
        rankings = (
            [indices[i] for i in best_first(-np.array(list(islice(surprisals, len(indices)))))]
            for indices in candidates
        )
        return [Selection(self.best(ranking)) for ranking in rankings]

    def _candidates(self, nearest: list[int]) -> list[int]:
        """The nearest 30 texts, with the nearest of each label in case those lack one."""
        if not self.shots:
            return []
        needed = self.balanced(nearest)
        return sorted({*nearest[:CONE_CANDIDATES], *needed})
