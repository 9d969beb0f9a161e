"""What `classify` found. The terminal, JSON, CSV and HTML all render these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from deltaknn_cli.core.predictions import Prediction, Selection
from deltaknn_cli.core.task import UNCERTAIN, Task
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.explaining.attribution import WordAttribution
from deltaknn_cli.methods.explaining.evidence import Evidence
from deltaknn_cli.methods.language.information_units import CharacterSpan
from deltaknn_cli.methods.priors import at_prevalence
from deltaknn_cli.workflows.screeners.screener import Screener

DISCLAIMER = "This is research output, not a diagnosis."


@dataclass(frozen=True)
class RationaleSection:
    """What the model wrote under one heading."""

    heading: str
    text: str
    invented: tuple[CharacterSpan, ...]
    """Where the text quotes words that the transcript does not hold."""


@dataclass(frozen=True)
class Rationale:
    """The model's account of a verdict, less any words that it took from other participants."""

    text: str
    sections: tuple[RationaleSection, ...]
    after_verdict: bool
    origin: str
    """What part it had in the verdict."""
    faults: tuple[str, ...]
    """Why it should not be read as the verdict's reasons."""

    @property
    def doubts(self) -> tuple[str, ...]:
        misquotes = ["it quotes words that were not said"] if self.invented_quotes else []
        return (*self.faults, *misquotes)

    @property
    def is_shown(self) -> bool:
        """Whether to show it. Reasoning that had a part in the verdict is shown even if poor."""
        return not (self.after_verdict and self.doubts)

    @property
    def invented_quotes(self) -> list[str]:
        quotes = (
            section.text[start:end] for section in self.sections for start, end in section.invented
        )
        return list(dict.fromkeys(quote.strip(" ,.;") for quote in quotes))


@dataclass(frozen=True)
class Verdict:
    """The result for one transcript, with its evidence and its warnings."""

    transcript: Transcript
    prediction: Prediction
    attribution: WordAttribution
    evidence: Evidence
    warnings: tuple[str, ...]
    withheld: str | None
    """Why there is no verdict, if there is none."""
    in_scope: bool
    """It is the kind of text that the training texts are."""
    rationale: Rationale | None = None

    @property
    def selection(self) -> Selection:
        return self.prediction.trials[0].selection

    @property
    def unit_spans(self) -> list[CharacterSpan]:
        return [span for unit in self.evidence.found for span in unit.spans]


@dataclass(frozen=True)
class VisitVerdict:
    """One verdict for the texts of one visit."""

    participant: str
    visit: str | float | None
    ids: tuple[str, ...]
    prediction: Prediction
    withheld: str | None


@dataclass(frozen=True)
class Classification:
    """The results of one `classify` command."""

    task: Task
    method: str
    model: str | None
    verdicts: tuple[Verdict, ...]
    visits: tuple[VisitVerdict, ...]
    screener: Screener | None
    prevalence: float | None
    how_read: Mapping[str, Sequence[str]]
    """By id, what the readers chose for the user, such as the speaker."""
    fit_command: str
    """The command that makes a screener, for a verdict by none."""

    @property
    def target(self) -> str | None:
        return self.screener.method.target if self.screener else None

    @property
    def pooled(self) -> list[VisitVerdict]:
        return [visit for visit in self.visits if len(visit.ids) > 1]

    def by_task(self, visit: VisitVerdict) -> dict[str, Verdict]:
        """Of a battery: the visit's verdicts, in the battery's order."""
        theirs = {
            n: v for v in map(self._by_id.__getitem__, visit.ids) for n in v.transcript.by_task
        }
        return {name: theirs[name] for name in self.task.battery if name in theirs}

    @cached_property
    def _by_id(self) -> dict[str, Verdict]:
        return {verdict.transcript.id: verdict for verdict in self.verdicts}

    def label(self, verdict: Verdict | VisitVerdict) -> str | None:
        """One of the task's labels, or `uncertain`. None for a number that is given."""
        if verdict.withheld:
            return UNCERTAIN
        return None if self.target else self.task.verdict(verdict.prediction)

    def value(self, verdict: Verdict | VisitVerdict) -> float | None:
        return None if verdict.withheld else verdict.prediction.value

    def probabilities(self, prediction: Prediction) -> dict[str, float]:
        """As if the labels were equally likely, or as they are at the prevalence."""
        probabilities = prediction.probabilities
        if probabilities and self.prevalence:
            priors = self.screener.priors if self.screener else ()
            probabilities = tuple(
                at_prevalence(probabilities, self.task, self.prevalence, priors).tolist()
            )
        return dict(zip(self.task.order, probabilities, strict=False))
