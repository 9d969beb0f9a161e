"""CEIL (Ye et al. 2023): a determinantal point process that picks demonstrations as a set."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn.functional import normalize

from deltaknn_cli.core.matrix import Floats, Indices, Mask, RelatedTexts
from deltaknn_cli.core.predictions import ModelQuery, Selection
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.folds import SEED
from deltaknn_cli.methods.neighbours import best_first
from deltaknn_cli.methods.selection.epr import Epr
from deltaknn_cli.methods.selection.projection import descend, loaded, project, saved

QUERIES = 32
SETS = 4
"""Each set of each query is one model call."""
CANDIDATES = 100
TEMPERATURE = 0.2
MARGIN = 0.02
STEPS = 50


class Ceil(Epr):
    """Chooses the demonstrations as a set that is both relevant to the text and varied."""

    def fit(self, examples: Sequence[Example]) -> None:
        super().fit(examples)
        self.keys = normalize(self.keys)
        description = ("ceil", self.shots, self.origin)
        self.query = loaded(self.resources.fitted(description, self.examples, self._train), "query")

    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]:
        relevance = self._relevance(self.embed(transcripts))
        return [Selection(self.best(self._greedy(row))[::-1]) for row in relevance]

    def _relevance(self, vectors: torch.Tensor) -> torch.Tensor:
        return (normalize(project(vectors, self.query)) @ self.keys.T).double() / 2 + 0.5

    def _log_determinants(self, relevance: torch.Tensor, sets: Indices) -> torch.Tensor:
        """The log-determinant of each set's L = r S r, with r = exp((s - max s) / temperature)."""
        log_r = (relevance - relevance.max()) / TEMPERATURE
        similarity = (self.keys[sets] @ self.keys[sets].mT).double() / 2 + 0.5
        # Two copies of a text would otherwise make the kernel singular.
        diversity = (similarity + 1e-5 * torch.eye(sets.shape[1])).slogdet().logabsdet
        return 2 * log_r[sets].sum(dim=1) + diversity

    def _candidates(self, relevance: Floats, allowed: Mask | None = None) -> list[int]:
        """The nearest hundred texts, with the nearest of each label in case those lack one."""
        nearest = [i for i in best_first(relevance).tolist() if allowed is None or allowed[i]]
        return sorted({*nearest[:CANDIDATES], *self.balanced(nearest)})

    def _greedy(self, relevance: torch.Tensor) -> list[int]:
        """The most probable balanced set, built one at a time. The most relevant comes first."""
        candidates = self._candidates(relevance.numpy())
        chosen: list[int] = []
        for _ in range(self.shots):
            grown = ([*chosen, i] for i in candidates if i not in chosen)
            sets = np.array([members for members in grown if self.balanced(members) == members])
            chosen = sets[best_first(self._log_determinants(relevance, sets).numpy())[0]].tolist()
        return [chosen[i] for i in best_first(relevance[chosen].numpy())]

    def _sampled_sets(self) -> dict[int, Indices]:
        """For a few training texts, random balanced sets of their candidates."""
        random = np.random.default_rng(SEED)
        related, everyone = RelatedTexts(self.examples), np.arange(len(self.examples))
        sampled = {}
        for query in random.permutation(len(self.examples))[:QUERIES].tolist():
            relevance = self._relevance(self.vectors[[query]])[0].numpy()
            candidates = self._candidates(relevance, related.strangers(query, everyone))
            draws = (self.balanced(random.permutation(candidates).tolist()) for _ in range(SETS))
            distinct = list({frozenset(members): members for members in draws}.values())
            if len(distinct) > 1:
                sampled[query] = np.array(distinct)
        return sampled

    def _ranks(self, sampled: dict[int, Indices]) -> dict[int, torch.Tensor]:
        """For each set, how many of its query's sets made the true label more probable."""
        queries = [
            ModelQuery(tuple(self.examples[i] for i in members), self.examples[query].transcript)
            for query, sets in sampled.items()
            for members in sets
        ]
        replies = iter(self.resources.ask(queries))
        ranks = {}
        for query, sets in sampled.items():
            [truth] = self.resources.task.indices([self.examples[query]])
            merit = np.array([next(replies).probabilities[truth] for _ in sets])
            ranks[query] = torch.from_numpy(np.less.outer(merit, merit).sum(axis=1))
        return ranks

    def _train(self) -> bytes:
        sampled = self._sampled_sets()
        ranks = self._ranks(sampled)

        def loss() -> torch.Tensor:
            relevance = self._relevance(self.vectors[list(sampled)])
            losses = [
                _ranking_loss(self._log_determinants(row, sets), ranks[query])
                for row, (query, sets) in zip(relevance, sampled.items(), strict=True)
            ]
            return torch.stack(losses).mean()

        descend([self.query], loss, STEPS if sampled else 0)
        return saved({"query": self.query})


def _ranking_loss(scores: torch.Tensor, ranks: torch.Tensor) -> torch.Tensor:
    scaled = (scores - scores.min()) / (scores.max() - scores.min()).clamp(min=1e-6)
    ranks_ahead = ranks[None, :] - ranks[:, None]
    shortfall = MARGIN * ranks_ahead - (scaled[:, None] - scaled[None, :])
    return (shortfall.relu() * (ranks_ahead > 0)).sum()
