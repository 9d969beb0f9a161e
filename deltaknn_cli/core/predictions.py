"""What goes to a model and what comes back, from one call up to one verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, NamedTuple, Self

from deltaknn_cli.core.transcripts import Context, Example, Transcript

Probabilities = tuple[float, ...]
"""One for each label, in the task's order."""


def normalised(weights: Iterable[float]) -> Probabilities:
    """The weights as probabilities.

    The last is what the others leave, so that of two only the first need be stored.
    """
    *others, _ = all_weights = list(weights)
    shares = [weight / sum(all_weights) for weight in others]
    return (*shares, max(1 - sum(shares), 0))


class ModelQuery(NamedTuple):
    """One request to the model: a target text, after some demonstrations, in one run."""

    context: Context
    target: Transcript
    run: int = 0


class ReplySection(NamedTuple):
    """A part of an answer: the cue that the model was given, and what it wrote after it."""

    lead: str
    text: str


class Reply(NamedTuple):
    """The model's answer to one query."""

    probabilities: Probabilities
    label_mass: float | None = None
    """The probability that the model gave all the labels together, under `logit` scoring."""
    sections: tuple[ReplySection, ...] = ()
    repaired: bool = False
    """The stated verdict was unreadable, and the model was made to give one."""


class Demonstration(NamedTuple):
    """A labelled text that was chosen to be shown to the model."""

    example: Example
    mean_delta: float | None = None


class Neighbour(NamedTuple):
    """A labelled text that resembles the target."""

    example: Example
    similarity: float


Space = Literal["embedder", "states"]
"""What tells how alike two texts are: the sentence embedder, or the language model's states."""
AnchorBy = Literal["neighbours", "balanced"]


class NeighbourSpace(NamedTuple):
    """The space in which neighbours were sought."""

    space: Space
    votes: tuple[tuple[Space, float], ...] = ()
    """Where there was a choice: how well each one's neighbours ranked the training texts."""


@dataclass(frozen=True)
class Selection:
    """The demonstrations that were chosen for a target, and the neighbours that chose them."""

    demonstrations: tuple[Demonstration, ...] = ()
    neighbours: tuple[Neighbour, ...] = ()
    neighbour_space: NeighbourSpace | None = None

    @property
    def context(self) -> Context:
        return tuple(demonstration.example for demonstration in self.demonstrations)


@dataclass(frozen=True)
class AnchorCorrection:
    """The model's answer, corrected by its answers for labelled texts (the anchors).

    The anchors are asked about after the same demonstrations as the target.
    """

    by: AnchorBy
    anchors: tuple[Example, ...]
    checked: int
    """The anchors, and any texts that were added so that each label had a few."""
    concordance: float | None
    """The share of pairs that it put in the right order. None if all had one label."""
    beats_chance: bool | None
    """None if they are so few that a perfect ranking could be luck."""
    say: float
    """From 0 to 1: how much of the model's opinion was kept."""
    corrected: Probabilities


@dataclass(frozen=True)
class Trial:
    """One attempt at a text: what was chosen for it, what the model said, and what came of it."""

    probabilities: Probabilities
    selection: Selection = field(default_factory=Selection)
    reply: Reply | None = None
    anchoring: AnchorCorrection | None = None


@dataclass(frozen=True)
class Prediction:
    """A classifier's result for one text, with all its runs."""

    trials: tuple[Trial, ...]
    contributions: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """What each member of a combined method added to each label's score."""
    baseline: tuple[float, ...] = ()
    """The scores that this fit gives an average text, where it has learnt how common labels are."""
    uncertain: bool = False
    absent: bool = False
    """The visit lacks the task that this is about. A blend then adds nothing for it."""
    value: float | None = None
    """Where a number is predicted. There are then no probabilities."""
    threshold: float | None = None
    """The probability from which the task's positive label is given, likeliest or not."""
    member_predictions: Mapping[str, "Prediction"] = field(default_factory=dict)
    """What each member of a combined method said by itself."""

    @classmethod
    def of(cls, probabilities: Iterable[float], selection: Selection | None = None) -> Self:
        return cls((Trial(tuple(map(float, probabilities)), selection or Selection()),))

    @classmethod
    def of_number(cls, value: float, selection: Selection | None = None) -> Self:
        return cls((Trial((), selection or Selection()),), value=float(value))

    @property
    def probabilities(self) -> Probabilities:
        by_label = zip(*(trial.probabilities for trial in self.trials), strict=True)
        return tuple(map(fmean, by_label))

    @property
    def anchoring(self) -> AnchorCorrection | None:
        """The correction of the median run, by the weight that the model was given."""
        corrections = [trial.anchoring for trial in self.trials if trial.anchoring]
        corrections.sort(key=lambda correction: correction.say)
        return corrections[len(corrections) // 2] if corrections else None

    @property
    def replies(self) -> list[Reply]:
        return [trial.reply for trial in self.trials if trial.reply]
