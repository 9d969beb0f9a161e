"""What goes to a model and what comes back, from one call up to one verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from deltaknn_cli.core.transcripts import Context, Example, Transcript


class Question(NamedTuple):
    context: Context
    target: Transcript
    run: int = 0


class Reply(NamedTuple):
    score: float
    """The positive label's probability or, for a surprisal recipe, the target's surprisal."""
    label_mass: float | None = None
    """The probability that the model gave both labels together, under `logit` scoring."""
    text: str | None = None
    repaired: bool = False
    """The stated verdict was unreadable, and the model was made to give one."""


@dataclass(frozen=True)
class Demonstration:
    example: Example
    mean_delta: float | None = None


@dataclass(frozen=True)
class Neighbour:
    example: Example
    similarity: float


@dataclass(frozen=True)
class Selection:
    demonstrations: tuple[Demonstration, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()

    @property
    def context(self) -> Context:
        return tuple(demonstration.example for demonstration in self.demonstrations)


@dataclass(frozen=True)
class Prediction:
    runs: tuple[float, ...]
    """The positive label's probability in each run."""
    selection: Selection = field(default_factory=Selection)
    replies: tuple[Reply, ...] = ()
    contributions: Mapping[str, float] = field(default_factory=dict)
    """What each member of a combined method added to the log-odds."""
    uncertain: bool = False

    @property
    def probability(self) -> float:
        return fmean(self.runs)
