"""Who was studied: each label's people, their facts, and whether those differ between labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, mode, stdev

from scipy import stats

from deltaknn_cli.core import transcript_sources
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.methods.language.lexicon import tokenize

FACT_TITLES = {
    "age": "Age",
    "sex": "Sex",
    "education": "Education",
    "mmse": "MMSE",
    "moca": "MoCA",
    "words": "Words",
}
ALWAYS_SHOWN = ("age", "sex", "education", "mmse", "words")
NOT_OF_THE_PERSON = ("visit", "date", *transcript_sources.FACTS)
MOST_CATEGORIES = 12
"""A fact with more values than this is a name or a note, which a summary must not list."""
NOTABLE = 0.05
FEWEST_EXPECTED = 5
"""In a cell, for the chi-squared test to hold."""
UNLABELLED = "no label"

PersonDocuments = list[Document]


@dataclass(frozen=True)
class FactSummary:
    """One label's people: the mean and SD of a number, or else how many have each value."""

    missing: int
    mean: float | None = None
    sd: float | None = None
    counts: dict[str, int] | None = None


@dataclass(frozen=True)
class FactComparison:
    by_label: dict[str, FactSummary]
    test: str | None
    p_value: float | None
    differs: bool


@dataclass(frozen=True)
class CohortDescription:
    people: dict[str, int]
    """Someone whose diagnosis changed is counted under each."""
    visits: dict[str, int]
    facts: dict[str, FactComparison]

    @property
    def differing(self) -> list[str]:
        return [name for name, fact in self.facts.items() if fact.differs]


def describe(documents: Sequence[Document], task: Task) -> CohortDescription:
    people: dict[str, dict[str, PersonDocuments]] = {label: {} for label in task.order}
    for each in documents:
        own = people.setdefault(each.label or UNLABELLED, {})
        own.setdefault(each.transcript.participant, []).append(each)
    found = {name for each in documents for name in each.transcript.metadata} | {*ALWAYS_SHOWN}
    others = sorted(found - {*FACT_TITLES, *NOT_OF_THE_PERSON})
    facts = {
        name: _fact(
            {label: [_values(p, name) for p in own.values()] for label, own in people.items()}
        )
        for name in (*FACT_TITLES, *others)
        if name in found
    }
    return CohortDescription(
        {label: len(own) for label, own in people.items()},
        {label: sum(map(len, own.values())) for label, own in people.items()},
        {name: fact for name, fact in facts.items() if fact},
    )


def _values(person: PersonDocuments, name: str) -> list[str | float]:
    if name == "words":
        return [len(tokenize(each.transcript.text)) for each in person]
    return [facts[name] for each in person if name in (facts := each.transcript.metadata)]


def _fact(values: Mapping[str, Sequence[Sequence[str | float]]]) -> FactComparison | None:
    """A person counts once: by the mean of their visits, or their commonest value."""
    known = {label: [each for each in own if each] for label, own in values.items()}
    missing = {label: len(values[label]) - len(own) for label, own in known.items()}
    if any(isinstance(value, str) for own in known.values() for each in own for value in each):
        return _categories(known, missing)
    means = {label: [fmean(map(float, each)) for each in own] for label, own in known.items()}
    summaries = {
        label: FactSummary(
            missing[label], fmean(own) if own else None, stdev(own) if own[1:] else None
        )
        for label, own in means.items()
    }
    samples = [own for own in means.values() if own]
    if len(samples) < 2 or len(set().union(*samples)) < 2:
        return FactComparison(summaries, None, None, False)
    return _tested(summaries, "Kruskal-Wallis", stats.kruskal(*samples).pvalue)


def _categories(
    known: Mapping[str, Sequence[Sequence[str | float]]], missing: Mapping[str, int]
) -> FactComparison | None:
    counts = {
        label: Counter(mode(sorted(map(str, each))) for each in own) for label, own in known.items()
    }
    if len(names := sorted(set().union(*counts.values()))) > MOST_CATEGORIES:
        return None
    summaries = {
        label: FactSummary(missing[label], counts={name: own[name] for name in names})
        for label, own in counts.items()
    }
    table = [[own[name] for name in names] for own in counts.values() if own]
    if min(len(table), len(names)) < 2:
        return FactComparison(summaries, None, None, False)
    if len(table) == len(names) == 2:
        return _tested(summaries, "Fisher's exact", stats.fisher_exact(table).pvalue)
    if (found := stats.chi2_contingency(table)).expected_freq.min() >= FEWEST_EXPECTED:
        return _tested(summaries, "chi-squared", found.pvalue)
    simulated = stats.fisher_exact(table, method=stats.MonteCarloMethod(rng=0))
    return _tested(summaries, "Fisher's exact", simulated.pvalue)


def _tested(summaries: dict[str, FactSummary], test: str, p_value: float) -> FactComparison:
    return FactComparison(summaries, test, float(p_value), bool(p_value < NOTABLE))
