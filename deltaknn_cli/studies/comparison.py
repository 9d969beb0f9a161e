"""Which measures differ between the groups. Each group is compared with the controls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np
from scipy.stats import false_discovery_control

from deltaknn_cli.core.batteries import under_task
from deltaknn_cli.core.errors import DeltaKnnError, listed
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcript_sources import require_alike_sources
from deltaknn_cli.core.transcripts import Document, Transcript, labelled
from deltaknn_cli.methods.matching import fact_columns
from deltaknn_cli.methods.profiling.control_norms import FACTS
from deltaknn_cli.methods.profiling.measures import Measure, measures_for
from deltaknn_cli.studies.review.cohort import describe
from deltaknn_cli.studies.statistics.effects import (
    FEWEST_IN_A_GROUP,
    GroupDifference,
    group_difference,
)
from deltaknn_cli.workflows.measuring.measure import profiles_among
from deltaknn_cli.workflows.subsets import Subset, fact_named, people_by_label

FALSE_DISCOVERIES = 0.05
FEWEST_WHO_DIFFER = 5
"""Where fewer people differ from the rest, a t test would be about one or two of them."""


class GroupSummary(NamedTuple):
    people: int
    mean: float
    sd: float | None


@dataclass(frozen=True)
class Contrast:
    """One measure in one group, against the controls."""

    measure: str
    label: str
    found: GroupDifference
    q_value: float
    """The p-value, corrected for all the contrasts as Benjamini and Hochberg do."""

    @property
    def differs(self) -> bool:
        return self.q_value < FALSE_DISCOVERIES


@dataclass(frozen=True)
class Comparison:
    """Every measure by group, with the contrasts that could be tested."""

    subset: Subset
    adjusted_for: tuple[str, ...]
    summaries: dict[str, dict[str, GroupSummary]]
    """By measure, and then by label."""
    contrasts: list[Contrast]
    warnings: list[str]

    @property
    def task(self) -> Task:
        return self.subset.task

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return _measures(self.task)

    @property
    def cases(self) -> list[str]:
        """The labels other than the controls', the positive one first."""
        others = (self.task.positive, *self.task.labels)
        return [label for label in dict.fromkeys(others) if label != self.task.control]


class _Person(NamedTuple):
    label: str
    facts: Transcript
    values: dict[str, float]


def compare(subset: Subset, adjust: Sequence[str] = ()) -> Comparison:
    """Refuses a cohort in which nothing can be tested."""
    warnings = require_alike_sources(labelled(subset.documents))
    comparison = comparison_of(subset, adjust)
    if not comparison.contrasts:
        facts = comparison.adjusted_for
        raise DeltaKnnError(
            f"No measure can be compared: that takes {FEWEST_IN_A_GROUP} controls and as many "
            "people of another label"
            + f", whose groups do not simply follow {listed(facts)}" * bool(facts)
            + ".",
            "Ingest more labelled texts" + ", or leave out --adjust" * bool(facts) + ".",
        )
    differing = describe(comparison.subset.documents, subset.task).differing
    if facts := tuple(f for f in FACTS if f in differing and f not in comparison.adjusted_for):
        warnings.append(
            f"The groups differ in {listed(facts)}, which may explain what differs in their "
            f"language. See what is left with --adjust or --match {','.join(facts)}."
        )
    return replace(comparison, warnings=warnings)


def comparison_of(subset: Subset, adjust: Sequence[str] = ()) -> Comparison:
    facts = tuple(dict.fromkeys(fact_named(name, subset.documents, "--adjust") for name in adjust))
    subset, task = _complete(subset, facts), subset.task
    people = _people(subset.documents, task)
    summaries, found = {}, {}
    for name in _measures(task):
        have = [person for person in people if name in person.values]
        summaries[name] = {
            label: GroupSummary(len(values), fmean(values), stdev(values) if values[1:] else None)
            for label in task.labels
            if (values := [person.values[name] for person in have if person.label == label])
        }
        for label in (label for label in task.labels if label != task.control):
            pair = [person for person in have if person.label in (label, task.control)]
            if difference := _difference(pair, name, label, facts):
                found[name, label] = difference
    corrected = false_discovery_control([test.p_value for test in found.values()]) if found else ()
    contrasts = [
        Contrast(*key, test, float(q))
        for (key, test), q in zip(found.items(), corrected, strict=True)
    ]
    return Comparison(subset, facts, summaries, contrasts, [])


def _measures(task: Task) -> dict[str, Measure]:
    """In a battery, each task's, under names such as `story/words`."""
    if not task.battery:
        return measures_for(task)
    return {
        under_task(part, name): replace(
            m, heading=f"{part}: {m.heading}", title=f"{part}: {m.title}"
        )
        for part, its_task in task.battery.items()
        for name, m in measures_for(its_task).items()
    }


def _complete(subset: Subset, facts: Sequence[str]) -> Subset:
    """Less the texts that lack a label or a fact, or are from after a change of diagnosis."""
    known = [d for d in subset.documents if d.transcript.metadata.keys() >= set(facts)]
    counted = {d.transcript.id for _, theirs in people_by_label(known) for d in theirs}
    left_out = {reason: list(ids) for reason, ids in subset.left_out.items()}
    for document in (d for d in subset.documents if d.transcript.id not in counted):
        lacking = [fact for fact in facts if fact not in document.transcript.metadata]
        reason = f"no {' or '.join(lacking)} known" if lacking else "after a change of diagnosis"
        left_out.setdefault(reason if document.label else "no label", []).append(
            document.transcript.id
        )
    documents = [document for document in subset.documents if document.transcript.id in counted]
    return replace(subset, documents=documents, left_out=left_out)


def _people(documents: Sequence[Document], task: Task) -> list[_Person]:
    """Each person once, by the mean of their visits."""
    values = {
        text.id: {under_task(part, name): value for name, value in profile.values.items()}
        for profile in profiles_among(documents, task)
        for part, text in task.texts_of(profile.sample.transcript).items()
    }
    people = []
    for label, theirs in people_by_label(documents):
        visits = [values[document.transcript.id] for document in theirs]
        means = {n: fmean(v[n] for v in visits if n in v) for n in set().union(*visits)}
        people.append(_Person(label, _mean_facts([d.transcript for d in theirs]), means))
    return people


def _mean_facts(visits: Sequence[Transcript]) -> Transcript:
    facts = {}
    for name, first in visits[0].metadata.items():
        numbers = [v for visit in visits if isinstance(v := visit.metadata.get(name), int | float)]
        facts[name] = first if isinstance(first, str) else fmean(numbers)
    return replace(visits[0], metadata=facts)


def _difference(
    people: Sequence[_Person], measure: str, label: str, facts: Sequence[str]
) -> GroupDifference | None:
    values = [person.values[measure] for person in people]
    commonest = max(Counter(values).values(), default=0)
    if len(values) - commonest < min(FEWEST_WHO_DIFFER, commonest) or not values:
        return None
    texts = [person.facts for person in people]
    columns = [np.empty((len(texts), 0)), *(fact_columns(texts, fact, texts) for fact in facts)]
    is_case = np.array([person.label == label for person in people], float)
    return group_difference(np.array(values), is_case, np.hstack(columns))
