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
NOT_OF_THE_PERSON = ("visit", "date", "task", *transcript_sources.FACTS)
MOST_CATEGORIES = 12
"""A fact with more values than this is a name or a note, which a summary must not list."""
NOTABLE = 0.05
FEWEST_EXPECTED = 5
"""The expected count that each cell needs for the chi-squared test to hold."""
UNLABELLED = "no label"

PersonDocuments = list[Document]


@dataclass(frozen=True)
class FactSummary:
    """A fact among one label's people: a number's mean and SD, or how many have each value."""

    missing: int
    mean: float | None = None
    sd: float | None = None
    counts: dict[str, int] | None = None


@dataclass(frozen=True)
class FactComparison:
    """A fact's summary for each label, and the test of whether the labels differ in it."""

    by_label: dict[str, FactSummary]
    test: str | None
    p_value: float | None
    differs: bool


@dataclass(frozen=True)
class CohortDescription:
    """A paper's Table 1: the people and visits of each label, and their facts."""

    people: dict[str, int]
    """Someone whose diagnosis changed is counted under each."""
    visits: dict[str, int]
    facts: dict[str, FactComparison]

    @property
    def differing(self) -> list[str]:
        return [name for name, fact in self.facts.items() if fact.differs]


def describe(documents: Sequence[Document], task: Task) -> CohortDescription:
    people: dict[str, dict[str, PersonDocuments]] = {label: {} for label in task.order}
    for document in documents:
        by_person = people.setdefault(document.label or UNLABELLED, {})
        by_person.setdefault(document.transcript.participant, []).append(document)
    recorded = {name for document in documents for name in document.transcript.metadata} | {
        *ALWAYS_SHOWN
    }
    others = sorted(recorded - {*FACT_TITLES, *NOT_OF_THE_PERSON})
    facts = {
        name: _fact(
            {
                label: [_values(person, name) for person in by_person.values()]
                for label, by_person in people.items()
            }
        )
        for name in (*FACT_TITLES, *others)
        if name in recorded
    }
    return CohortDescription(
        {label: len(by_person) for label, by_person in people.items()},
        {label: sum(map(len, by_person.values())) for label, by_person in people.items()},
        {name: fact for name, fact in facts.items() if fact},
    )


def _values(person: PersonDocuments, name: str) -> list[str | float]:
    if name == "words":
        return [len(tokenize(document.transcript.text)) for document in person]
    return [facts[name] for document in person if name in (facts := document.transcript.metadata)]


def _fact(values: Mapping[str, Sequence[Sequence[str | float]]]) -> FactComparison | None:
    """Compares one fact. A person counts once, by their visits' mean or commonest value."""
    known = {label: [visits for visits in people if visits] for label, people in values.items()}
    missing = {label: len(values[label]) - len(people) for label, people in known.items()}
    if any(
        isinstance(value, str) for people in known.values() for visits in people for value in visits
    ):
        return _categories(known, missing)
    means = {
        label: [fmean(map(float, visits)) for visits in people] for label, people in known.items()
    }
    summaries = {
        label: FactSummary(
            missing[label],
            fmean(numbers) if numbers else None,
            stdev(numbers) if numbers[1:] else None,
        )
        for label, numbers in means.items()
    }
    samples = [numbers for numbers in means.values() if numbers]
    if len(samples) < 2 or len(set().union(*samples)) < 2:
        return FactComparison(summaries, None, None, False)
    return _tested(summaries, "Kruskal-Wallis", stats.kruskal(*samples).pvalue)


def _categories(
    known: Mapping[str, Sequence[Sequence[str | float]]], missing: Mapping[str, int]
) -> FactComparison | None:
    counts = {
        label: Counter(mode(sorted(map(str, visits))) for visits in people)
        for label, people in known.items()
    }
    if len(names := sorted(set().union(*counts.values()))) > MOST_CATEGORIES:
        return None
    summaries = {
        label: FactSummary(missing[label], counts={name: counter[name] for name in names})
        for label, counter in counts.items()
    }
    table = [[counter[name] for name in names] for counter in counts.values() if counter]
    if min(len(table), len(names)) < 2:
        return FactComparison(summaries, None, None, False)
    if len(table) == len(names) == 2:
        return _tested(summaries, "Fisher's exact", stats.fisher_exact(table).pvalue)
    if (chi_squared := stats.chi2_contingency(table)).expected_freq.min() >= FEWEST_EXPECTED:
        return _tested(summaries, "chi-squared", chi_squared.pvalue)
    simulated = stats.fisher_exact(table, method=stats.MonteCarloMethod(rng=0))
    return _tested(summaries, "Fisher's exact", simulated.pvalue)


def _tested(summaries: dict[str, FactSummary], test: str, p_value: float) -> FactComparison:
    return FactComparison(summaries, test, float(p_value), bool(p_value < NOTABLE))
