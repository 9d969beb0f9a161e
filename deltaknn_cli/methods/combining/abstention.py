"""Class-conditional conformal prediction: a verdict stands only if all others are ruled out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Prediction, Probabilities
from deltaknn_cli.core.protocols import Classifier, word_contributions_of
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.folds import cross_fitted, true_labels


class AbstainingClassifier:
    """Answers "uncertain" as needed to keep each label's expected error rate within `rate`."""

    def __init__(self, classifier: Classifier, task: Task, rate: float) -> None:
        if not 0 < rate < 1:
            raise UsageError(
                f"--abstain is an error rate between 0 and 1, and {rate:g} is not.",
                "For one error in ten, give 0.1.",
            )
        self._classifier = cross_fitted(classifier)
        self._task = task
        self._rate = rate

    def fit(self, examples: Sequence[Example]) -> None:
        self._require_enough(examples)
        self._classifier.fit(examples)
        truth = true_labels(examples, self._task)
        scores = np.array([prediction.probabilities for prediction in self._classifier.out_of_fold])
        self._usual = [scores[truth == index, index] for index in range(len(self._task.labels))]

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return [
            replace(
                prediction, uncertain=self._another_label_is_plausible(prediction.probabilities)
            )
            for prediction in self._classifier.predict(transcripts)
        ]

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        return word_contributions_of(self._classifier, transcript)

    def _another_label_is_plausible(self, probabilities: Probabilities) -> bool:
        return any(
            (np.sum(usual <= probability) + 1) / (len(usual) + 1) > self._rate
            for label, usual, probability in zip(
                self._task.order, self._usual, probabilities, strict=True
            )
            if label != self._task.decide(probabilities)
        )

    def _require_enough(self, examples: Sequence[Example]) -> None:
        """Refuses a rate below 1 / (n + 1), the least that n texts of a label can promise."""
        counts = Counter(example.label for example in examples)
        fewest = min(counts[label] for label in self._task.labels)
        if 1 / (fewest + 1) <= self._rate:
            return
        available = " and ".join(f"{counts[label]} {label}" for label in self._task.labels)
        fix = "Ingest more labelled texts"
        if fewest:
            fix += f", or raise --abstain to {ceil(1000 / (fewest + 1)) / 1000:g}"
        raise DeltaKnnError(
            f"An error rate of {self._rate:g} needs {ceil(1 / self._rate) - 1} training texts of "
            f"each label, and there are {available} once the target's own are set aside.",
            f"{fix}.",
        )
