"""A text beside the controls, under the paper's five headings, in the speaker's own words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from deltaknn_cli.core.errors import some
from deltaknn_cli.methods.explaining.evidence import Evidence, Measurement
from deltaknn_cli.methods.explaining.norms import UsualRange
from deltaknn_cli.methods.language.features import redundant_utterances, repetitions, utterances_of
from deltaknn_cli.methods.language.lexicon import Language, language_of, tokenize

QUOTED_WORDS = 9
BARELY, CLEARLY = 0.15, 0.75
"""In widths of a usual range."""


@dataclass(frozen=True)
class Indicator:
    heading: str
    unit: str
    """What follows the number."""
    percent: bool = False
    whole: bool = False
    """It is a count."""
    example: Callable[[str], str] | None = None
    """The words of a text that show a high value."""


def _densest(count: Callable[[list[str], Language], int]) -> Callable[[str], str]:
    def quotation(text: str) -> str:
        language = language_of(tokenize(text))
        stretches = [
            spoken[start : start + QUOTED_WORDS]
            for spoken in map(str.split, utterances_of(text))
            for start in range(max(len(spoken) - QUOTED_WORDS, 0) + 1)
        ]
        best = max(stretches, key=lambda words: count(tokenize(" ".join(words)), language))
        return " ".join(best).rstrip(",;:")

    return quotation


def _said_again(text: str) -> str:
    return " ".join(max(redundant_utterances(text), key=len).split()[:QUOTED_WORDS])


INDICATORS = {
    "units": Indicator("Content", "picture items", whole=True),
    "words": Indicator("Content", "words in all", whole=True),
    "fillers_per_100_words": Indicator(
        "Fluency",
        "fillers in 100 words",
        example=_densest(lambda words, language: sum(map(language.is_filler, words))),
    ),
    "repetitions_per_100_words": Indicator(
        "Fluency",
        "repeats in 100 words",
        example=_densest(
            lambda words, language: repetitions([w for w in words if not language.is_filler(w)])
        ),
    ),
    "speech_rate": Indicator("Fluency", "words a minute"),
    "pause_rate": Indicator("Fluency", "pauses in 100 words"),
    "pronoun_share": Indicator(
        "Vocabulary",
        "pronouns",
        percent=True,
        example=_densest(lambda words, language: sum(map(language.is_pronoun, words))),
    ),
    "moving_type_token_ratio": Indicator("Vocabulary", "different words", percent=True),
    "utterance_length": Indicator("Syntax", "words a sentence"),
    "redundant_share": Indicator(
        "Coherence", "sentences repeat", percent=True, example=_said_again
    ),
}


@dataclass(frozen=True)
class ProfileEntry:
    indicator: Indicator
    value: float
    usual: UsualRange
    beyond: float
    """How far it lies above (positive) or below the usual range, in widths of such a range."""
    out_of: int | None = None
    example: str = ""

    @property
    def is_unusual(self) -> bool:
        return abs(self.beyond) > BARELY


def profile(text: str, evidence: Evidence, reference: str) -> list[ProfileEntry]:
    """A measure for each heading, beside the reference label's range. The most unusual first.

    It is the heading's first, unless another is clearly further out. Of several measures, one
    would nearly always lie a little outside its range.
    """
    by_heading: dict[str, ProfileEntry] = {}
    for finding in _findings(text, evidence, reference):
        shown = by_heading.setdefault(finding.indicator.heading, finding)
        if abs(finding.beyond) > abs(shown.beyond) + CLEARLY:
            by_heading[finding.indicator.heading] = finding
    return sorted(by_heading.values(), key=lambda finding: -abs(finding.beyond))


def _findings(text: str, evidence: Evidence, reference: str) -> Iterator[ProfileEntry]:
    measures = {measure.name: measure for measure in evidence.measures}
    for name, indicator in INDICATORS.items():
        if not (measure := measures.get(name)) or not (usual := measure.ranges.get(reference)):
            continue
        if indicator.whole:
            usual = UsualRange(round(usual.low), usual.median, round(usual.high))
        beyond = _beyond(measure, usual)
        if name == "units":
            missed = f"never mentions: {some(evidence.missed, 4)}" if beyond < -BARELY else ""
            units = len(evidence.found) + len(evidence.missed)
            yield ProfileEntry(indicator, measure.value, usual, beyond, units, missed)
        else:
            quoted = f'"{indicator.example(text)}"' if indicator.example and beyond > BARELY else ""
            yield ProfileEntry(indicator, measure.value, usual, beyond, example=quoted)


def _beyond(measure: Measurement, usual: UsualRange) -> float:
    # Controls may all have none of something, and the other labels then give the scale.
    ranges: Sequence[UsualRange] = list(measure.ranges.values())
    width = max(span.high - span.low for span in ranges) or abs(measure.value) or 1
    return (measure.value - min(max(measure.value, usual.low), usual.high)) / width
