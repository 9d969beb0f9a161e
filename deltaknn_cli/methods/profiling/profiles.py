"""A text's measures, and where each lies among the controls."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from statistics import mode

import numpy as np

from deltaknn_cli.core.protocols import Parser
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcript_sources import sources_of
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.language.information_units import CharacterSpan
from deltaknn_cli.methods.profiling.control_norms import (
    FEWEST_CONTROLS,
    ConstantNorm,
    ControlNorms,
    Rank,
    RegressionNorm,
    norm_of,
)
from deltaknn_cli.methods.profiling.measures import CONTENT, MEASURES, NAMING, Measure, measures_for
from deltaknn_cli.methods.profiling.samples import (
    NO_UNITS,
    NotMeasurableError,
    SpeechSample,
    samples_of,
    with_core_words,
)
from deltaknn_cli.methods.profiling.word_lists import Item

RARE, CLEARLY_FURTHER = 2.3, 0.5
"""In standard deviations."""


@dataclass(frozen=True)
class Finding:
    """One measure of one text, as a screen shows it."""

    measure: Measure
    value: float
    rank: Rank | None
    example: str
    out_of: int | None


@dataclass(frozen=True)
class Profile:
    """One text's measures. They are worked out when first asked for."""

    sample: SpeechSample
    norms: ControlNorms | None = None

    @cached_property
    def _results(self) -> dict[str, float | str]:
        return {
            name: _result(measure, self.sample)
            for name, measure in measures_for(self.sample.task).items()
        }

    @cached_property
    def values(self) -> dict[str, float]:
        """Those that could be measured."""
        return {n: result for n, result in self._results.items() if not isinstance(result, str)}

    def beside(self, norms: ControlNorms | None) -> "Profile":
        """The profile with these norms. What is measured already is kept."""
        profile = Profile(self.sample, norms)
        vars(profile).update(vars(self) | {"norms": norms})
        return profile

    def value(self, measure: Measure) -> float | None:
        if measure.name in MEASURES:
            return self.values.get(measure.name)
        result = _result(measure, self.sample)
        return None if isinstance(result, str) else result

    @property
    def lacking(self) -> dict[str, list[Measure]]:
        """The others, by what they lack."""
        by_want = defaultdict(list)
        for name, result in self._results.items():
            if isinstance(result, str):
                by_want[result].append(MEASURES[name])
        return by_want

    @property
    def units(self) -> dict[str, tuple[CharacterSpan, ...]]:
        with suppress(NotMeasurableError):
            return self.sample.units
        return {}

    @property
    def counted(self) -> tuple[Item, ...]:
        return tuple(self.sample.items) if self.sample.task.list_of else ()

    @property
    def fits_the_norms(self) -> bool:
        return self.norms is not None and self.norms.language == self.sample.language.code

    def rank(self, name: str) -> Rank | None:
        if not (self.norms and self.fits_the_norms and name in self.values):
            return None
        return self.norms.rank(name, self.values[name], self.sample.transcript.metadata)

    def findings(self) -> list[Finding]:
        """The measures that a screen shows. With norms, only an unusual one has its example."""
        findings = []
        for name, value in self.values.items():
            if (measure := MEASURES[name]).phrase:
                rank = self.rank(name)
                tells = not rank or (rank.is_unusual and (rank.z > 0) == (measure.shows == "high"))
                example = measure.example(self.sample) if measure.example and tells else ""
                out_of = len(self.units) if name == "units" else None
                findings.append(Finding(measure, value, rank, example, out_of))
        return findings


def highlights(findings: Sequence[Finding]) -> list[Finding]:
    """A finding for each heading, the most unusual first.

    It is the heading's first, unless another is rare and clearly further out. Of several
    measures, one would often lie a little outside its range.
    """
    shown: dict[str, tuple[float, Finding]] = {}
    for finding in findings:
        if finding.rank:
            distance, heading = abs(finding.rank.z), finding.measure.heading
            so_far, _ = shown.setdefault(heading, (distance, finding))
            if distance > max(RARE, so_far + CLEARLY_FURTHER):
                shown[heading] = distance, finding
    ranked = [finding for _, finding in sorted(shown.values(), key=lambda pair: -pair[0])]
    # A fluency task's score is what a clinician looks for first.
    return sorted(ranked, key=lambda finding: finding.measure.heading != NAMING)


def _result(measure: Measure, sample: SpeechSample) -> float | str:
    """The measure's value, or what it lacks."""
    try:
        return round(measure.formula(sample), 6)
    except NotMeasurableError as error:
        return str(error)


def profiles_of(
    transcripts: Sequence[Transcript], task: Task, parser: Parser | None, norms: ControlNorms | None
) -> list[Profile]:
    """Profiles of texts that had no part in the norms."""
    samples = samples_of(transcripts, task, parser, norms.language if norms else "")
    core = {norms.language: norms.core_words} if norms else {}
    return [Profile(s.knowing(core_words=core.get(s.language.code, ())), norms) for s in samples]


def cohort_profiles(
    transcripts: Sequence[Transcript],
    controls: Sequence[Transcript],
    task: Task,
    parser: Parser | None,
) -> tuple[list[Profile], ControlNorms | None]:
    """A cohort's profiles, and the norms of `controls`: one of the texts for each control."""
    samples, ids = samples_of(transcripts, task, parser), {control.id for control in controls}
    chosen = [n for n, sample in enumerate(samples) if sample.transcript.id in ids]
    language = mode(sorted(samples[n].language.code for n in chosen) or [""])
    chosen = [n for n in chosen if samples[n].language.code == language]
    core: tuple[str, ...] = ()
    # Anyone can show that a word is of a category, but only controls what a picture calls for.
    teachers = samples if task.list_of else [samples[n] for n in chosen]
    if teachers and not teachers[0].has_a_list:
        samples, core = with_core_words(samples, teachers)
    profiles = list(map(Profile, samples))
    if len(chosen) < FEWEST_CONTROLS:
        return profiles, None
    return profiles, _norms([profiles[n] for n in chosen], language, core)


def _norms(controls: Sequence[Profile], language: str, core: tuple[str, ...]) -> ControlNorms:
    by_measure = {}
    for name in MEASURES:
        if (
            len(have := [profile for profile in controls if name in profile.values])
            >= FEWEST_CONTROLS
        ):
            values = np.array([profile.values[name] for profile in have], float)
            by_measure[name] = norm_of(values, [p.sample.transcript.metadata for p in have])
    return ControlNorms(
        len(controls),
        language,
        tuple(sources_of([profile.sample.transcript for profile in controls])),
        core,
        {name: norm for name, norm in by_measure.items() if isinstance(norm, RegressionNorm)},
        {name: norm for name, norm in by_measure.items() if isinstance(norm, ConstantNorm)},
    )


def unit_measures(task: Task) -> dict[str, Measure]:
    """A column for each of the task's information units."""

    def column(unit: str) -> Measure:
        name = "unit_" + re.sub(r"\W+", "_", unit).strip("_")
        definition = f"Whether the text names the information unit: {unit}."

        def is_named(sample: SpeechSample) -> float:
            if unit not in sample.task.units_in(sample.language.code) or sample.task.list_of:
                raise NotMeasurableError(NO_UNITS)
            return int(bool(sample.units[unit]))

        return Measure(name, CONTENT, f"Names {unit}", "0 or 1", definition, is_named)

    return {
        measure.name: measure
        for measure in map(column, () if task.list_of else task.information_units)
    }
