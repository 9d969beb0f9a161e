"""The one classifier behind every in-context method, and the label balance that they share."""

from collections import Counter
from collections.abc import Iterable, Sequence

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.predictions import Prediction, Question, Selection
from deltaknn_cli.core.protocols import Selector, Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript


class TooFewTextsError(DeltaKnnError):
    """The training texts cannot fill the shots."""


def balanced(ranking: Iterable[int], examples: Sequence[Example], shots: int) -> list[int]:
    """The best `shots // 2` of each label, in ranking order. An odd shot is the best left."""
    chosen: list[int] = []
    taken: Counter[str] = Counter()
    odd_shot = shots % 2
    for index in ranking:
        if len(chosen) == shots:
            break
        label = examples[index].label
        if taken[label] < shots // 2:
            taken[label] += 1
            chosen.append(int(index))
        elif odd_shot:
            odd_shot = 0
            chosen.append(int(index))
    return chosen


def require_shots(examples: Sequence[Example], labels: Iterable[str], shots: int) -> None:
    counts = Counter(example.label for example in examples)
    have = {label: counts[label] for label in labels}
    if min(have.values()) < shots // 2 or len(examples) < shots:
        found = " and ".join(f"{count} {label}" for label, count in have.items())
        raise TooFewTextsError(
            f"Too few training texts for {shots} shots: that needs {shots // 2} of each label and "
            f"{shots} in all, and there are {found} once the target's own are set aside.",
            "Lower --shots, ingest more labelled texts, or raise a build's --representatives.",
        )


class InContext:
    """Shows the model the demonstrations that a selector chose, and averages over runs."""

    def __init__(self, workbench: Workbench, settings: MethodSettings, selector: Selector) -> None:
        self._workbench = workbench
        self._settings = settings
        self._selector = selector

    def fit(self, examples: Sequence[Example]) -> None:
        self._selector.fit(examples)

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        selections = [
            [self._ordered(each) for each in self._selector.select(transcripts, run)]
            for run in range(self._settings.runs)
        ]
        replies = self._workbench.ask(
            [
                Question(selection.context, transcript, run)
                for run, of_run in enumerate(selections)
                for selection, transcript in zip(of_run, transcripts, strict=True)
            ]
        )
        by_transcript = (tuple(replies[i :: len(transcripts)]) for i in range(len(transcripts)))
        return [
            Prediction(tuple(reply.score for reply in own), selection, own)
            for selection, own in zip(selections[0], by_transcript, strict=True)
        ]

    def _ordered(self, selection: Selection) -> Selection:
        if self._settings.order is None or not selection.demonstrations:
            return selection
        demonstrations = tuple(selection.demonstrations[i] for i in self._settings.places)
        return Selection(demonstrations, selection.neighbours)
