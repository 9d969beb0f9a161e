"""Several methods, combined by a regression on their held-out scores. `fit` freezes this."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Classifier, Resources, word_contributions_of
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.catalogue import make_member
from deltaknn_cli.methods.combining.blends import Blend, MemberPredictions, fitted_blend
from deltaknn_cli.methods.folds import InnerCrossValidation, inner_folds


@dataclass(frozen=True)
class FrozenStack:
    """A fitted stack that learns nothing more: its members, their blend and its threshold."""

    members: Mapping[str, Classifier]
    blend: Blend
    threshold: float | None

    def fit(self, examples: Sequence[Example]) -> None:
        """Does nothing, so that whatever takes a classifier takes a screener too."""

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        by_member = {name: member.predict(transcripts) for name, member in self.members.items()}
        blended = map(self.blend, _by_text(by_member))
        return [replace(prediction, threshold=self.threshold) for prediction in blended]

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        parts = [
            self.blend.gain(name) * contributions
            for name, member in self.members.items()
            if (contributions := word_contributions_of(member, transcript)) is not None
        ]
        return sum(parts[1:], parts[0]) if parts else None


class StackedClassifier:
    """A blend of several methods, learnt from their held-out predictions of the training texts."""

    def __init__(self, resources: Resources, settings: MethodSettings) -> None:
        self._members = {
            name: InnerCrossValidation(make_member(name, resources, settings), settings.seed)
            for name in settings.members
        }
        self._task = resources.task
        self._settings = settings
        self.out_of_fold: list[Prediction] = []

    def fit(self, examples: Sequence[Example]) -> None:
        for inner in self._members.values():
            inner.fit(examples)
        self._examples = examples
        self._folds = inner_folds(examples, self._settings.seed)
        held_out = self.cross_blended(self._members)
        threshold = self._threshold(held_out)
        self.out_of_fold = [replace(prediction, threshold=threshold) for prediction in held_out]
        self.frozen = FrozenStack(
            {name: inner.classifier for name, inner in self._members.items()},
            fitted_blend(self._held_out(self._members), examples, self._task),
            threshold,
        )

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        return self.frozen.predict(transcripts)

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        return self.frozen.word_contributions(transcript)

    def cross_blended(self, members: Collection[str]) -> list[Prediction]:
        """Predicts each training text by a blend of these members, fitted without its fold."""
        by_example = dict(zip(self._examples, self._held_out(members), strict=True))
        blends: dict[Example, Blend] = {}
        for training, held_out in self._folds:
            blend = fitted_blend(
                [by_example[example] for example in training], training, self._task
            )
            blends |= dict.fromkeys(held_out, blend)
        return [blends[example](by_example[example]) for example in self._examples]

    def _held_out(self, members: Collection[str]) -> list[MemberPredictions]:
        return _by_text({name: self._members[name].out_of_fold for name in members})

    def _threshold(self, held_out: Sequence[Prediction]) -> float | None:
        """The probability from which the positive label reaches the asked sensitivity."""
        if (sensitivity := self._settings.sensitivity) is None:
            return None
        positive = self._task.positive
        scores = sorted(
            prediction.probabilities[self._task.order.index(positive)]
            for example, prediction in zip(self._examples, held_out, strict=True)
            if example.label == positive
        )
        # A new patient is as likely to fall in any of the n + 1 gaps between these.
        missable = math.floor(round((1 - sensitivity) * (len(scores) + 1), 9))
        return scores[min(max(missable, 1), len(scores)) - 1]


def _by_text(by_member: Mapping[str, Sequence[Prediction]]) -> list[MemberPredictions]:
    columns = zip(*by_member.values(), strict=True)
    return [dict(zip(by_member, column, strict=True)) for column in columns]
