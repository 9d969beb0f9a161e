"""Methods for a battery: one for each task, and their sum. A task that is missing adds nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from deltaknn_cli.core.matrix import Arrays, Floats
from deltaknn_cli.core.predictions import Prediction, Trial
from deltaknn_cli.core.protocols import Classifier, Restorable, word_contributions_of
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript, each_text
from deltaknn_cli.methods.combining.blends import BASELINE, fullest
from deltaknn_cli.methods.combining.calibration import rescored
from deltaknn_cli.methods.folds import too_few_for_a_task

FEWEST_IN_A_FOLD = 3


class TaskMember:
    """A classifier of one task's texts, which is given whole visits."""

    def __init__(self, name: str, classifier: Classifier, task: Task, is_number: bool) -> None:
        self._name, self._classifier, self._task = name, classifier, task
        nothing = (
            Prediction.of_number(0)
            if is_number
            else Prediction.of([1 / len(task.labels)] * len(task.labels))
        )
        self._absent, self._has_learnt = replace(nothing, absent=True), True

    def fit(self, examples: Sequence[Example]) -> None:
        ours = each_text(examples, self._name)
        self._has_learnt = not too_few_for_a_task(ours, self._task, FEWEST_IN_A_FOLD)
        if values := [example.value for example in examples if example.value is not None]:
            self._absent = replace(self._absent, value=fmean(values))
        if self._has_learnt:
            self._classifier.fit(ours)

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        texts = [self._has_learnt and visit.by_task.get(self._name) for visit in transcripts]
        present = [text for text in texts if text]
        made = iter(self._classifier.predict(present) if present else ())
        return [next(made) if text else self._absent for text in texts]

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        """Of one text, and not of a whole visit."""
        text = self._has_learnt and transcript.by_task.get(self._name)
        return word_contributions_of(self._classifier, text) if text else None


class RestorableTaskMember(TaskMember):
    """One whose fit is a few arrays."""

    _classifier: Restorable

    def weights(self) -> Arrays:
        return self._classifier.weights()

    def restore(self, weights: Arrays) -> None:
        self._classifier.restore(weights)


def task_member(name: str, classifier: Classifier, task: Task, is_number: bool) -> TaskMember:
    kind = RestorableTaskMember if isinstance(classifier, Restorable) else TaskMember
    return kind(name, classifier, task, is_number)


class SumOfTasks:
    """One method on each task. Their log-odds are added, or their numbers averaged."""

    def __init__(self, members: Mapping[str, TaskMember]) -> None:
        self._members = members

    def fit(self, examples: Sequence[Example]) -> None:
        for member in self._members.values():
            member.fit(examples)

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        by_task = [member.predict(transcripts) for member in self._members.values()]
        return [
            _sum(dict(zip(self._members, row, strict=True))) for row in zip(*by_task, strict=True)
        ]

    def word_contributions(self, transcript: Transcript) -> Floats | None:
        tables = (member.word_contributions(transcript) for member in self._members.values())
        return next((table for table in tables if table is not None), None)


def _sum(by_task: Mapping[str, Prediction]) -> Prediction:
    trials = fullest(by_task)
    if (first := next(iter(by_task.values()))).value is not None:
        values = [p.value or 0 for p in by_task.values() if not p.absent] or [first.value]
        return Prediction(trials, value=fmean(values), member_predictions=by_task)
    logs = np.log(np.clip([prediction.probabilities for prediction in by_task.values()], 1e-6, 1))
    scores = logs - logs[:, -1:]
    added = dict(zip(by_task, map(tuple, scores.tolist()), strict=True))
    total = np.tile(scores.sum(axis=0), (len(trials), 1))
    return Prediction(rescored(trials, total), added, member_predictions=by_task)


def task_of(member: str) -> str:
    """`story`, of `story/ngram` or of `story`."""
    return member.partition("/")[0]


def of_tasks(joint: Prediction, tasks: Sequence[str]) -> Prediction:
    """What a joint prediction would be, had the visit only these tasks."""
    members = {n: p for n, p in joint.member_predictions.items() if task_of(n) in tasks}
    added = {n: part for n, part in joint.contributions.items() if n in (*members, BASELINE)}
    trials: tuple[Trial, ...] = fullest(members) if members else (Trial(()),)
    total = np.sum([*added.values(), (0.0,) * (len(joint.probabilities) or 1)], axis=0)
    alone = replace(joint, contributions=added, member_predictions=members, uncertain=False)
    if joint.value is None:
        return replace(alone, trials=rescored(trials, np.tile(total, (len(trials), 1))))
    values = [p.value or 0 for p in members.values() if not p.absent] or [joint.value]
    return replace(alone, trials=trials, value=float(total[0]) if added else fmean(values))
