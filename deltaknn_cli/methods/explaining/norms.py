"""What is usual among the training texts. A screener carries it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from deltaknn_cli.core.task import Task
from deltaknn_cli.core.timing import TIMING_TITLES, timing_measures
from deltaknn_cli.core.transcript_sources import source_of
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.explaining.topic import TopicVocabulary
from deltaknn_cli.methods.language.features import features, redundant_utterances, utterances_of
from deltaknn_cli.methods.language.lexicon import language_of, tokenize

TITLES = {
    "words": "Words",
    "units": "Information units",
    "utterance_length": "Words per utterance",
    "fillers_per_100_words": "Fillers per 100 words",
    "repetitions_per_100_words": "Repetitions per 100 words",
    "moving_type_token_ratio": "Vocabulary (type-token ratio)",
    **TIMING_TITLES,
}
PROFILE_TITLES = TITLES | {
    "pronoun_share": "Share of pronouns",
    "redundant_share": "Share of utterances with nothing new",
}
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

    @classmethod
    def of(cls, training: Sequence[Example], task: Task, fewest_people: int = 1) -> Self:
        ranges = _ranges(training, task, fewest_people)
        transcripts = transcripts_of(training)
        sources = _held_by(fewest_people, transcripts, map(source_of, transcripts))
        if len({text.participant for text in transcripts}) < FEWEST_FOR_A_NORM:
            return cls(ranges, sources)
        words = [tokenize(text.text) for text in transcripts]
        low, high = np.percentile(list(map(len, words)), [2.5, 97.5]).tolist()
        languages = _held_by(fewest_people, transcripts, (language_of(w).code for w in words))
        topic = TopicVocabulary.of(transcripts, task, fewest_people)
        return cls(ranges, sources, (low, high), languages, topic, _without_fillers(training, task))


def measures_of(transcript: Transcript, task: Task) -> dict[str, float]:
    text = transcript.text
    measured = features(text, task) | timing_measures(transcript)
    if not language_of(tokenize(text)).pronouns:
        del measured["pronoun_share"]
    if len(utterances := utterances_of(text)) > 1:
        measured["redundant_share"] = len(redundant_utterances(text)) / len(utterances)
    return {name: measured[name] for name in PROFILE_TITLES if name in measured}


def _ranges(
    training: Sequence[Example], task: Task, fewest_people: int
) -> dict[str, dict[str, UsualRange]]:
    found: dict[tuple[str, str], list[tuple[str, float]]] = defaultdict(list)
    for example in training:
        for name, value in measures_of(example.transcript, task).items():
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
        for name in PROFILE_TITLES
    }


def has_fillers(transcript: Transcript, task: Task) -> bool:
    return features(transcript.text, task)["fillers_per_100_words"] > 0


def _without_fillers(training: Sequence[Example], task: Task) -> tuple[int, int] | None:
    lacking = defaultdict(list)
    for example in training:
        lacking[example.label].append(not has_fillers(example.transcript, task))
    most_hesitant, *_, most_fluent = sorted([*lacking.values()] * 2, key=fmean)
    return (sum(most_fluent), len(most_fluent)) if fmean(most_hesitant) < 0.5 else None


def _held_by(
    fewest: int, transcripts: Sequence[Transcript], traits: Iterable[str]
) -> tuple[str, ...]:
    """Of a trait for each transcript, those that so many people have."""
    held = set(zip(traits, (text.participant for text in transcripts), strict=True))
    people = Counter(trait for trait, _ in held)
    return tuple(sorted(trait for trait, count in people.items() if count >= fewest))
