"""What can be measured in a transcript, to set beside a rationale that may be invented."""

from collections.abc import Mapping
from dataclasses import dataclass

from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.explaining.norms import (
    PROFILE_TITLES,
    TrainingNorms,
    UsualRange,
    measures_of,
)
from deltaknn_cli.methods.language.information_units import CharacterSpan, mentions


@dataclass(frozen=True)
class Measurement:
    name: str
    title: str
    value: float
    ranges: Mapping[str, UsualRange]
    """By label, for each label that has training texts."""

    @property
    def typical_of(self) -> list[str]:
        return [label for label, usual in self.ranges.items() if usual.low <= self.value <= usual.high]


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


def measure(transcript: Transcript, task: Task, norms: TrainingNorms) -> Evidence:
    units = mentions(transcript.text, task.information_units)
    return Evidence(
        found=tuple(FoundUnit(name, spans) for name, spans in units.items() if spans),
        missed=tuple(name for name, spans in units.items() if not spans),
        measures=tuple(
            Measurement(name, PROFILE_TITLES[name], value, norms.ranges.get(name, {}))
            for name, value in measures_of(transcript, task).items()
        ),
    )
