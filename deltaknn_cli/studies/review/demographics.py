"""Is it speech, or age and schooling? What speech adds to them, and results within each group."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.folds import fewest_people
from deltaknn_cli.methods.supervised.from_facts import DEMOGRAPHICS, DemographicsBaseline
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.splits import cross_validation, value_of
from deltaknn_cli.studies.statistics.clinical import log_odds
from deltaknn_cli.studies.statistics.intervals import UNKNOWN, Estimate
from deltaknn_cli.studies.statistics.metrics import Scores

FEWEST_FOR_AN_AUC = 5
"""People of each label in a subgroup. With fewer, the AUC is one or two people's ranks."""
BANDS = {
    "age": {65: "Age under 65", 75: "Age 65 to 74", math.inf: "Age 75 and over"},
    "education": {
        5: "Education 0 to 4 years",
        9: "Education 5 to 8 years",
        13: "Education 9 to 12 years",
        math.inf: "Education 13 years or more",
    },
}


@dataclass(frozen=True)
class GainOverDemographics:
    """How well demographics predict alone, and together with each method's score."""

    facts: list[str]
    alone: Scores
    together: dict[str, Scores]
    """The same regression, with one method's held-out score as a further column."""

    def gain(self, method: str) -> dict[str, Estimate]:
        return self.together[method].less(self.alone)


@dataclass(frozen=True)
class SubgroupResult:
    """The size of one subgroup, such as an age band, and each method's metrics within it."""

    people: int
    texts: int
    labels: dict[str, int]
    methods: dict[str, dict[str, Estimate]]


class _DemographicsWithScores(DemographicsBaseline):
    """The regression on demographics, with a method's held-out scores as further columns."""

    scores: Mapping[Transcript, Floats] = {}

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        further = [self.scores.get(transcript, ()) for transcript in transcripts]
        return np.hstack([super().table(transcripts), np.array(further)])


def speech_added(resources: Resources, evaluation: Evaluation) -> GainOverDemographics | None:
    """What each method adds to demographics, by pre-validation and at no model call.

    None if too few people have demographics, or one of the labels, to cross-validate a regression.
    """
    targets, split = evaluation.targets, evaluation.split
    facts = [
        name
        for name in DEMOGRAPHICS
        if any(name in target.transcript.metadata for target in targets)
    ]
    model, scorer = (
        _DemographicsWithScores(resources, evaluation.settings),
        evaluation.outcome.scorer(targets),
    )

    def scored(columns: Floats) -> Scores:
        model.scores = dict(zip(transcripts_of(targets), columns, strict=True))
        predictions: dict[Example, Prediction] = {}
        for training, held_out in folds:
            model.fit(training)
            predictions.update(zip(held_out, model.predict(transcripts_of(held_out)), strict=True))
        return scorer.of([predictions[target] for target in targets])

    if not facts:
        return None
    try:
        folds = (split if len(split.folds) > 1 else cross_validation(targets, None)).folds
        alone = scored(np.empty((len(targets), 0)))
    except DeltaKnnError:
        return None
    together = {name: scored(_columns(evaluation, name)) for name in evaluation.of_speech}
    return GainOverDemographics(facts, alone, together)


def _columns(evaluation: Evaluation, method: str) -> Floats:
    result = evaluation.methods[method]
    if evaluation.settings.target:
        return result.values[:, None]
    scores = log_odds(result.ranking)
    return scores[:, :1] if scores.shape[1] == 2 else scores


def subgroups(evaluation: Evaluation) -> dict[str, SubgroupResult]:
    """The results for each held-out value, each sex, and each band of age and of education."""
    members = defaultdict(list)
    for index, target in enumerate(evaluation.targets):
        for place in _groups_of(target, evaluation.split.fact):
            members[place].append(index)
    return {name: _subgroup(evaluation, indices) for (*_, name), indices in sorted(members.items())}


def _groups_of(example: Example, held_out: str | None) -> Iterator[tuple[int, float, str]]:
    """Each group's name, after two numbers that put the groups in order."""
    facts = example.transcript.metadata
    for rank, fact in enumerate(dict.fromkeys((held_out, "sex"))):
        if fact and fact in facts:
            yield rank, 0, f"{fact.capitalize()} {value_of(example, fact)}"
    for rank, (fact, bands) in enumerate(BANDS.items(), 2):
        if isinstance(value := facts.get(fact), int | float):
            yield next((rank, limit, name) for limit, name in bands.items() if value < limit)


def _subgroup(evaluation: Evaluation, members: list[int]) -> SubgroupResult:
    examples = [evaluation.targets[i] for i in members]
    scorer, labels = evaluation.outcome.scorer(examples), [example.label for example in examples]
    methods = {
        name: scorer.of([result.predictions[i] for i in members]).estimates
        for name, result in evaluation.methods.items()
    }
    people = len({example.transcript.participant for example in examples})
    if evaluation.settings.target:
        return SubgroupResult(people, len(examples), {}, methods)
    if len(set(labels)) > 1 and fewest_people(examples) < FEWEST_FOR_AN_AUC:
        unknown = Estimate(math.nan, math.nan, *UNKNOWN)
        methods = {name: metrics | {"auc": unknown} for name, metrics in methods.items()}
    counts = {label: labels.count(label) for label in evaluation.task.order}
    return SubgroupResult(people, len(examples), counts, methods)
