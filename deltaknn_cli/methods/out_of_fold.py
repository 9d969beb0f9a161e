"""Predictions for the training texts themselves, each made without that text's participant."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Classifier
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.folds import Fold, stratified_folds


@runtime_checkable
class CrossFitted(Classifier, Protocol):
    out_of_fold: list[Prediction]
    """After `fit`, a prediction for each example, in the examples' order."""


def cross_fitted(classifier: Classifier) -> CrossFitted:
    """Model calls are dear, so a classifier that already makes an inner pass gets no second one."""
    return classifier if isinstance(classifier, CrossFitted) else InnerPass(classifier)


def inner_folds(examples: Sequence[Example]) -> list[Fold]:
    folds = stratified_folds(examples) if examples else []
    if not folds or any(len({each.label for each in fold.training}) < 2 for fold in folds):
        raise DeltaKnnError(
            "Stacking, calibration and abstention hold training texts out in turn, and there are "
            "too few participants of one label for that.",
            "Ingest more labelled texts: five participants of each label are enough.",
        )
    return folds


class InnerPass:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier
        self.out_of_fold: list[Prediction] = []

    def fit(self, examples: Sequence[Example]) -> None:
        found: dict[Example, Prediction] = {}
        for training, held_out in inner_folds(examples):
            self._classifier.fit(training)
            found.update(zip(held_out, self.predict(transcripts_of(held_out)), strict=True))
        self.out_of_fold = [found[example] for example in examples]
        self._classifier.fit(examples)

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return self._classifier.predict(transcripts)
