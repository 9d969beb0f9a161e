"""The one classifier behind every in-context method, and the label balance that they share."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.predictions import (
    AnchorBy,
    Demonstration,
    ModelQuery,
    Prediction,
    Reply,
    Selection,
    Trial,
)
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of, unrelated
from deltaknn_cli.methods.neighbours import NeighbourIndex, best_first, best_index
from deltaknn_cli.methods.selection.anchors import Anchors


class TooFewTextsError(DeltaKnnError):
    """The training texts cannot fill the shots."""


def balanced(
    ranking: Iterable[int], examples: Sequence[Example], shots: int, labels: int
) -> list[int]:
    """An equal number of each label's best, in ranking order.

    Shots that are left over go to the best that remain, at most one to a label.
    """
    per_label, left_over = divmod(shots, labels)
    chosen: list[int] = []
    taken: Counter[str] = Counter()
    for index in ranking:
        if len(chosen) == shots:
            break
        label = examples[index].label
        if taken[label] < per_label + bool(left_over):
            left_over -= taken[label] == per_label
            taken[label] += 1
            chosen.append(int(index))
    return chosen


def require_shots(examples: Sequence[Example], labels: Collection[str], shots: int) -> None:
    counts, per_label = Counter(example.label for example in examples), shots // len(labels)
    have = {label: counts[label] for label in labels}
    if min(have.values()) < per_label or sum(min(n, per_label + 1) for n in have.values()) < shots:
        available = " and ".join(f"{count} {label}" for label, count in have.items())
        raise TooFewTextsError(
            f"Too few training texts for {shots} shots: that needs {per_label} of each label and "
            f"{shots} in all, and there are {available} once the target's own are set aside.",
            "Lower --shots, ingest more labelled texts, or raise a build's --representatives.",
        )


class InContextClassifier(ABC):
    """Shows the model the demonstrations that `select` chooses, once in each run."""

    anchor_by: AnchorBy = "balanced"

    def __init__(self, resources: Resources, settings: MethodSettings) -> None:
        self.resources = resources
        self.settings = settings.under(resources.settings)
        self.labels = len(resources.task.labels)
        self.shots = settings.shots_among(self.labels)
        self.anchor_by = settings.anchor_by or self.anchor_by
        self._places = self.settings.places(self.shots)

    @abstractmethod
    def select(self, transcripts: Sequence[Transcript], run: int) -> list[Selection]: ...

    def fit(self, examples: Sequence[Example]) -> None:
        require_shots(examples, self.resources.task.labels, self.shots)
        self.examples = examples
        self._index: NeighbourIndex | None = None

    @property
    def index(self) -> NeighbourIndex:
        """The neighbour index. It is made on first use, as some methods never need it."""
        self._index = self._index or best_index(self.resources, self.examples)
        return self._index

    def balanced(self, ranking: Iterable[int]) -> list[int]:
        return balanced(ranking, self.examples, self.shots, self.labels)

    def best(self, ranking: Iterable[int]) -> tuple[Demonstration, ...]:
        return tuple(Demonstration(self.examples[i]) for i in self.balanced(ranking))

    def queries(self, transcripts: Sequence[Transcript]) -> list[ModelQuery]:
        return [query for _, _, asked in self._plans(transcripts) for query in asked]

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        plans = list(self._plans(transcripts))
        replies = iter(self.resources.ask([query for *_, asked in plans for query in asked]))
        trials = [
            self._trial(selection, anchors, *islice(replies, len(asked)))
            for selection, anchors, asked in plans
        ]
        return [Prediction(tuple(trials[i :: len(transcripts)])) for i in range(len(transcripts))]

    def _plans(
        self, transcripts: Sequence[Transcript]
    ) -> Iterator[tuple[Selection, Anchors, list[ModelQuery]]]:
        """For each run and each target: what to show, and what to ask after it."""
        for run in range(self.settings.runs):
            selections = map(self._ordered, self.select(transcripts, run))
            for target, selection, pool in zip(
                transcripts, selections, self._pools(transcripts), strict=True
            ):
                anchors = self._anchors(unrelated(pool, transcripts_of(selection.context)))
                asked = (target, *transcripts_of(anchors.asked))
                yield (
                    selection,
                    anchors,
                    [ModelQuery(selection.context, text, run) for text in asked],
                )

    def _ordered(self, selection: Selection) -> Selection:
        chosen = selection.demonstrations
        return replace(
            selection,
            demonstrations=tuple(chosen[i] for i in self._places) if chosen else (),
            neighbour_space=self._index.neighbour_space if self._index else None,
        )

    def _pools(self, transcripts: Sequence[Transcript]) -> Iterable[Sequence[Example]]:
        """For each target, the texts that may anchor it, the most fitting first."""
        if not (self.settings.anchors and self.examples):
            return [()] * len(transcripts)
        if self.anchor_by == "balanced":
            return [self.examples] * len(transcripts)
        rows = self.index.similarities(transcripts)
        return ([self.examples[i] for i in best_first(row)] for row in rows)

    def _anchors(self, candidates: Sequence[Example]) -> Anchors:
        count = self.settings.anchors or 0
        if self.anchor_by == "neighbours":
            return Anchors.nearest(candidates, count, self.settings.equal_priors)
        return Anchors.balanced(candidates, count, self.resources.task.order)

    def _trial(self, selection: Selection, anchors: Anchors, reply: Reply, *others: Reply) -> Trial:
        if not anchors.counted:
            return Trial(reply.probabilities, selection, reply)
        of_anchors = [other.probabilities for other in others]
        anchoring = anchors.correct(reply.probabilities, of_anchors, self.resources.task)
        return Trial(anchoring.corrected, selection, reply, anchoring)
