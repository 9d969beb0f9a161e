"""A verdict's score, split among the words of its text."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.task import Task
from deltaknn_cli.methods.language.lexicon import tokenize


class WordContribution(NamedTuple):
    """A word of the text, and what it added to the verdict's score."""

    text: str
    contribution: float


@dataclass(frozen=True)
class WordAttribution:
    """How much each word, and each member of a blend, added to a verdict's score."""

    total: float
    """The number predicted, or the log-odds of one label against another."""
    toward: str
    against: str
    """Of two labels, the positive and the other. Of more, the verdict and its nearest rival."""
    words: tuple[WordContribution, ...]
    members: dict[str, float]

    @classmethod
    def of(cls, prediction: Prediction, text: str, table: Floats | None, task: Task) -> Self:
        """From a prediction and the method's `word_contributions`, if it has any, as `table`."""
        if prediction.value is not None:
            total, names, direction = prediction.value, ("higher", "lower"), np.ones(1)
        else:
            logs = np.log(np.clip(prediction.probabilities, 1e-300, 1))
            first = task.order.index(task.label_of(prediction)) if len(logs) > 2 else 0
            second = next(int(i) for i in np.argsort(-logs, kind="stable") if i != first)
            direction = np.eye(len(logs))[first] - np.eye(len(logs))[second]
            total, names = float(logs @ direction), (task.order[first], task.order[second])
        words = (
            ()
            if table is None
            else map(WordContribution, text.split(), (table @ direction).tolist())
        )
        members = {
            name: float(direction @ added) for name, added in prediction.contributions.items()
        }
        return cls(total, *names, tuple(words), members)

    @property
    def explained(self) -> float:
        return sum(word.contribution for word in self.words)

    @property
    def remainder(self) -> float:
        """The starting point, and whatever in the method is not a sum over words."""
        return self.total - self.explained

    def strongest_words(self, sign: int, count: int = 5) -> list[str]:
        """The words that pushed most toward (1) or against (-1), with all their uses together."""
        pushes: dict[str, float] = {}
        for text, contribution in self.words:
            if word := " ".join(tokenize(text)):
                pushes[word] = pushes.get(word, 0) + sign * contribution
        strongest = sorted(pushes, key=lambda word: -pushes[word])[:count]
        return [word for word in strongest if pushes[word] > 0]

    def shades(self, steps: int = 3) -> list[int]:
        """A shade for each word, from -`steps` to `steps`. The strongest is the darkest."""
        largest = max((abs(word.contribution) for word in self.words), default=0) or 1
        return [round(steps * word.contribution / largest) for word in self.words]
