"""What is usual among the training texts. A screener carries it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from deltaknn_cli.core.protocols import Parser
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcript_sources import source_of
from deltaknn_cli.core.transcripts import (
    Example,
    Transcript,
    each_text,
    one_for_each_person,
    transcripts_of,
)
from deltaknn_cli.methods.explaining.topic import TopicVocabulary
from deltaknn_cli.methods.language.lexicon import language_of, tokenize
from deltaknn_cli.methods.profiling.control_norms import ControlNorms
from deltaknn_cli.methods.profiling.measures import MEASURES
from deltaknn_cli.methods.profiling.profiles import Profile, cohort_profiles

EVERYONE = "all"
"""The one group, where a number is predicted."""
FEWEST_FOR_A_NORM = 5


@dataclass(frozen=True)
class UsualRange:
    """The 10th, 50th and 90th percentiles, so that one odd text does not stretch it."""

    low: float
    median: float
    high: float


@dataclass(frozen=True)
class TrainingNorms:
    ranges: dict[str, dict[str, UsualRange]]
    """By measure, and then by label."""
    sources: tuple[str, ...]
    lengths: tuple[float, float] | None = None
    """The 2.5th and 97.5th percentiles of the number of words."""
    languages: tuple[str, ...] = ()
    topic: TopicVocabulary | None = None
    without_fillers: tuple[int, int] | None = None
    """If fillers are common: the texts with none, and all texts, of the label that has fewest."""
    controls: ControlNorms | None = None

    @classmethod
    def of(
        cls,
        training: Sequence[Example],
        task: Task,
        fewest_people: int = 1,
        parser: Parser | None = None,
    ) -> Self:
        transcripts = transcripts_of(training)
        # Where a number is predicted there are no labels, and everyone is the reference.
        healthy = transcripts_of(e for e in training if e.label in (task.control, ""))
        profiles, controls = cohort_profiles(
            transcripts, one_for_each_person(healthy), task, parser
        )
        ranges = _ranges(training, profiles, task, fewest_people)
        sources = _held_by(fewest_people, transcripts, map(source_of, transcripts))
        if len({text.participant for text in transcripts}) < FEWEST_FOR_A_NORM:
            return cls(ranges, sources)
        words = [tokenize(text.text) for text in transcripts]
        low, high = np.percentile(list(map(len, words)), [2.5, 97.5]).tolist()
        languages = _held_by(fewest_people, transcripts, (language_of(w).code for w in words))
        # A good list is full of words that nobody else said.
        topic = None if task.list_of else TopicVocabulary.of(transcripts, task, fewest_people)
        return cls(
            ranges, sources, (low, high), languages, topic, _without_fillers(training), controls
        )


def norms_by_task(
    training: Sequence[Example], task: Task, fewest_people: int = 1, parser: Parser | None = None
) -> dict[str, TrainingNorms]:
    return {
        name: TrainingNorms.of(each_text(training, name or None), part, fewest_people, parser)
        for name, part in task.parts.items()
    }


def _ranges(
    training: Sequence[Example], profiles: Sequence[Profile], task: Task, fewest_people: int
) -> dict[str, dict[str, UsualRange]]:
    found: dict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
    for example, profile in zip(training, profiles, strict=True):
        for name, value in profile.values.items():
            found[name, example.label or EVERYONE].append((example.transcript.participant, value))

    def range_of(values: list[float]) -> UsualRange:
        percentiles = np.percentile(values, [10, 50, 90]).tolist()
        # A percentile can be one person's value, and all its digits would give them away.
        return UsualRange(*(float(f"{p:.2g}") if fewest_people > 1 else p for p in percentiles))

    return {
        name: {
            label: range_of([value for _, value in values])
            for label in (*task.labels, EVERYONE)
            if len(dict(values := found[name, label])) >= fewest_people
        }
        for name, measure in MEASURES.items()
        if measure.phrase
    }


def has_fillers(transcript: Transcript) -> bool:
    words = tokenize(transcript.text)
    return any(map(language_of(words).is_filler, words))


def _without_fillers(training: Sequence[Example]) -> tuple[int, int] | None:
    lacking = defaultdict(list)
    for example in training:
        lacking[example.label].append(not has_fillers(example.transcript))
    most_hesitant, *_, most_fluent = sorted([*lacking.values()] * 2, key=fmean)
    return (sum(most_fluent), len(most_fluent)) if fmean(most_hesitant) < 0.5 else None


def _held_by(
    fewest: int, transcripts: Sequence[Transcript], traits: Iterable[str]
) -> tuple[str, ...]:
    """Of a trait for each transcript, those that so many people have."""
    held = set(zip(traits, (text.participant for text in transcripts), strict=True))
    people = Counter(trait for trait, _ in held)
    return tuple(sorted(trait for trait, count in people.items() if count >= fewest))
