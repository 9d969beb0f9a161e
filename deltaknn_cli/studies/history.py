"""One person over time, scored by a fit that never saw them, beside how much stable people vary."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.special import expit

from deltaknn_cli.core.batteries import under_task
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.transcript_sources import source_of, sources_of
from deltaknn_cli.core.transcripts import Document, Example, Transcript, transcripts_of, unrelated
from deltaknn_cli.methods.catalogue import needs_of, require_able_to_predict
from deltaknn_cli.methods.folds import Fold
from deltaknn_cli.methods.profiling.control_norms import Rank
from deltaknn_cli.methods.profiling.measures import MEASURES
from deltaknn_cli.methods.profiling.profiles import Profile
from deltaknn_cli.readers.people.visits import in_order
from deltaknn_cli.studies.evaluation.design import EvaluationDesign
from deltaknn_cli.studies.evaluation.results import OutcomeVariable
from deltaknn_cli.studies.evaluation.run import method_settings, resources_of
from deltaknn_cli.studies.held_out import cross_predict
from deltaknn_cli.studies.splits import cross_validation, with_target
from deltaknn_cli.studies.statistics.clinical import log_odds
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.studies.statistics.metrics import CHANCE
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.measuring.measure import profiles_among

FEWEST_STABLE = 5


@dataclass(frozen=True)
class WithinPersonVariation:
    """How much the score varies between visits, in other people whose label never changed."""

    people: int
    visits: int
    sd: float
    reliable_change: float
    """Two visits of a stable person differ by more than this one time in twenty."""


@dataclass(frozen=True)
class ScoredVisit:
    """One visit of the participant, with its prediction and its measures."""

    document: Document
    prediction: Prediction
    score: float
    """The number predicted, or the log-odds of the positive label."""
    profiles: dict[str, Profile]
    """By task."""

    @cached_property
    def measures(self) -> dict[str, tuple[float, Rank | None]]:
        """In a battery, under names such as `story/words`."""
        return {
            under_task(task, name): (value, profile.rank(name))
            for task, profile in self.profiles.items()
            for name, value in profile.values.items()
        }


@dataclass(frozen=True)
class ParticipantHistory:
    """One participant's scored visits, with what is needed to judge a change between them."""

    participant: str
    outcome: OutcomeVariable
    method: str
    people_learnt_from: int
    visits: list[ScoredVisit]
    variation: WithinPersonVariation | None
    record: dict[str, Estimate]
    """The method's metrics on the other people, cross-validated."""
    warnings: list[str]

    @property
    def measure_titles(self) -> dict[str, str]:
        measured = {name for visit in self.visits for name in visit.measures}
        return {
            under_task(task, name): f"{task}: {measure.title}".removeprefix(": ")
            for task in self.outcome.task.parts
            for name, measure in MEASURES.items()
            if measure.phrase and under_task(task, name) in measured
        }

    @property
    def band(self) -> tuple[float, float] | None:
        """Where a stable person's later scores would lie."""
        if not self.variation:
            return None
        first, reach = self.visits[0].score, self.variation.reliable_change
        return self.shown(first - reach), self.shown(first + reach)

    def shown(self, score: float) -> float:
        """A score as people read it. It is kept in log-odds, which vary alike at every level."""
        return score if self.outcome.target else float(expit(score))

    def change(self, visit: ScoredVisit) -> float:
        return visit.score - self.visits[0].score

    def is_reliable(self, visit: ScoredVisit) -> bool | None:
        """Whether the change since the first visit is beyond the noise.

        None if that would mislead: the score may mean nothing, or follow the transcriber or the
        tasks that were done.
        """
        ways = {source_of(compared.document.transcript) for compared in (self.visits[0], visit)}
        are_alike = len(ways) == 1 and visit.profiles.keys() == self.visits[0].profiles.keys()
        if not self.variation or not are_alike or _is_chance(self.record):
            return None
        return abs(self.change(visit)) > self.variation.reliable_change


def follow(dataset: OpenDataset, participant: str, design: EvaluationDesign) -> ParticipantHistory:
    """Scores each of a participant's visits by the one method that `design` names."""
    design = design.spelt_as_in(dataset.documents)
    [method], target = design.methods or (), design.settings.target
    require_able_to_predict(method, design.settings)
    documents, warnings = in_order(_documents_of(dataset, participant), dataset.documents), []
    everyone = with_target(dataset, target) if target else dataset.examples
    visits = [Example(_without(document.transcript, target), "") for document in documents]
    others = unrelated(everyone, transcripts_of(visits))
    folds = cross_validation(others, None).folds
    with resources_of(dataset, design) as resources:
        settings = method_settings(resources, design, folds)
        if {"embedder", "neighbours"} & set(needs_of(method, settings)):
            resources.embed_ahead(transcripts_of(visits))
        predictions = cross_predict(resources, [method], settings, [Fold(others, visits), *folds])[
            method
        ]
    outcome = OutcomeVariable(dataset.task, target)
    scores = {example.transcript.id: _score(predictions[example], outcome) for example in others}
    if len(sources := sources_of(transcripts_of(visits))) > 1:
        warnings.append(
            f"The visits were transcribed in different ways ({some(sources)}), which may itself "
            "move the score, so no change between two such visits is judged."
        )
    record = outcome.scorer(others).of([predictions[example] for example in others]).estimates
    if _is_chance(record):
        warnings.append(
            f"Among the other people, {method} does no better than chance, within the noise, so "
            "this score says little, and no change in it is judged."
        )
    needed = [
        d for d in dataset.documents if d.label == dataset.task.control or d.person == participant
    ]
    profiles = {
        p.sample.transcript.id: p for p in profiles_among(needed, dataset.task, participant)
    }
    return ParticipantHistory(
        participant,
        outcome,
        method,
        len({example.transcript.participant for example in others}),
        [
            ScoredVisit(
                document,
                predictions[visit],
                _score(predictions[visit], outcome),
                {n: profiles[t.id] for n, t in dataset.task.texts_of(document.transcript).items()},
            )
            for document, visit in zip(documents, visits, strict=True)
        ],
        variation(_stable(dataset.visits, scores)),
        record,
        warnings,
    )


def variation(people: Sequence[Sequence[float]]) -> WithinPersonVariation | None:
    """The within-person standard deviation, and the repeatability coefficient that it gives."""
    if len(people) < FEWEST_STABLE:
        return None
    freedom = sum(len(scores) - 1 for scores in people)
    sd = math.sqrt(sum(len(scores) * np.var(scores) for scores in people) / freedom)
    reliable = float(stats.t.ppf(0.975, freedom)) * math.sqrt(2) * sd
    return WithinPersonVariation(len(people), sum(map(len, people)), sd, reliable)


def _is_chance(record: dict[str, Estimate]) -> bool:
    return "auc" in record and record["auc"].low <= CHANCE


def _stable(documents: Sequence[Document], scores: dict[str, float]) -> list[list[float]]:
    """The scores of each person who has several, and whose label never changed."""
    people = defaultdict(list)
    for document in documents:
        people[document.person].append(document)
    stable = (
        visits
        for visits in people.values()
        if len({document.label for document in visits if document.label}) == 1
    )
    scored = (
        [scores[document.transcript.id] for document in visits if document.transcript.id in scores]
        for visits in stable
    )
    return [series for series in scored if len(series) > 1]


def _documents_of(dataset: OpenDataset, participant: str) -> list[Document]:
    documents = dataset.visits
    if theirs := [document for document in documents if document.person == participant]:
        return theirs
    people = {document.transcript.id: document.person for document in documents}
    near = [people[participant]] if participant in people else []
    near = near or get_close_matches(participant, sorted(set(people.values())))
    raise DeltaKnnError(
        f"The dataset {dataset.name!r} has no participant {participant!r}.",
        f"Did you mean {' or '.join(near)}?" if near else "`deltaknn list` shows the participants.",
    )


def _without(transcript: Transcript, fact: str | None) -> Transcript:
    return replace(transcript, metadata={n: v for n, v in transcript.metadata.items() if n != fact})


def _score(prediction: Prediction, outcome: OutcomeVariable) -> float:
    if prediction.value is not None:
        return prediction.value
    positive = outcome.task.order.index(outcome.task.positive)
    return float(log_odds(np.array(prediction.probabilities))[positive])
