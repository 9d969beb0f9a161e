"""The paper's baseline ways of choosing demonstrations."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from deltaknn_cli.core.hashing import seed
from deltaknn_cli.core.predictions import Demonstration, Question, Selection
from deltaknn_cli.core.protocols import Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.in_context import balanced, require_shots
from deltaknn_cli.methods.neighbours import NeighbourIndex, best_first

CONE_CANDIDATES = 30


class BalancedSelector:
    """A selector that ranks the training examples and shows the best of each label."""

    def __init__(self, workbench: Workbench, settings: MethodSettings) -> None:
        self.workbench = workbench
        self.settings = settings

    def fit(self, examples: Sequence[Example]) -> None:
        require_shots(examples, self.workbench.task.labels, self.settings.shots)
        self.examples = examples

    def best(self, ranking: Iterable[int]) -> tuple[Demonstration, ...]:
        chosen = balanced(ranking, self.examples, self.settings.shots)
        return tuple(Demonstration(self.examples[i]) for i in chosen)


class ZeroShot(BalancedSelector):
    def fit(self, examples: Sequence[Example]) -> None:
        """Nothing is shown, so nothing is needed."""

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        return [Selection() for _ in transcripts]


class RandomPick(BalancedSelector):
    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        generators = (np.random.default_rng(seed(each.digest, run)) for each in transcripts)
        return [Selection(self.best(each.permutation(len(self.examples)))) for each in generators]


class TopK(BalancedSelector):
    """The most similar texts (Liu et al. 2022)."""

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        similarities = NeighbourIndex(self.workbench, self.examples).similarities(transcripts)
        return [Selection(self.best(best_first(row))) for row in similarities]


class ConE(BalancedSelector):
    """Of the nearest texts, those after which the target is least surprising (Peng et al. 2024)."""

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        similarities = NeighbourIndex(self.workbench, self.examples).similarities(transcripts)
        candidates = [self._candidates(best_first(row).tolist()) for row in similarities]
        questions = [
            Question((self.examples[i],), transcript)
            for transcript, own in zip(transcripts, candidates, strict=True)
            for i in own
        ]
        surprisals = iter(self.workbench.surprisal(questions))
        rankings = (
            [own[i] for i in best_first(-np.array(list(islice(surprisals, len(own)))))]
            for own in candidates
        )
        return [Selection(self.best(ranking)) for ranking in rankings]

    def _candidates(self, nearest: list[int]) -> list[int]:
        """The nearest 30 may lack a label, so the nearest of each label always take part."""
        if not self.settings.shots:
            return []
        needed = balanced(nearest, self.examples, self.settings.shots)
        return sorted({*nearest[:CONE_CANDIDATES], *needed})
