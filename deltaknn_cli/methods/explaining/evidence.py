"""What can be measured in a transcript, to set beside a rationale that may be invented."""

from collections.abc import Mapping
from dataclasses import dataclass

from deltaknn_cli.methods.explaining.norms import TrainingNorms, UsualRange
from deltaknn_cli.methods.language.information_units import CharacterSpan
from deltaknn_cli.methods.profiling.profiles import Finding, Profile, highlights
from deltaknn_cli.methods.profiling.word_lists import Item


@dataclass(frozen=True)
class Measurement:
    name: str
    title: str
    value: float
    ranges: Mapping[str, UsualRange]
    """By label, for each label that has training texts."""
    percentile: float | None
    """Among the controls."""

    @property
    def typical_of(self) -> list[str]:
        return [
            label for label, usual in self.ranges.items() if usual.low <= self.value <= usual.high
        ]


@dataclass(frozen=True)
class FoundUnit:
    name: str
    spans: tuple[CharacterSpan, ...]
    """An action's span may overlap the spans of the things that it names."""


@dataclass(frozen=True)
class Evidence:
    found: tuple[FoundUnit, ...]
    missed: tuple[str, ...]
    measures: tuple[Measurement, ...]
    highlights: tuple[Finding, ...]
    counted: tuple[Item, ...]


def evidence_of(profile: Profile, norms: TrainingNorms) -> Evidence:
    findings = profile.findings()
    return Evidence(
        found=tuple(FoundUnit(name, spans) for name, spans in profile.units.items() if spans),
        missed=tuple(name for name, spans in profile.units.items() if not spans),
        measures=tuple(
            Measurement(
                finding.measure.name,
                finding.measure.title,
                finding.value,
                norms.ranges.get(finding.measure.name, {}),
                finding.rank.percentile if finding.rank else None,
            )
            for finding in findings
        ),
        highlights=tuple(highlights(findings)),
        counted=profile.counted,
    )
