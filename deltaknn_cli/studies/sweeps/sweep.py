"""Runs an ablation, building whatever matrices it needs. The last build stays the last build."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, pstdev
from typing import TypeVar

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError, UsageError
from deltaknn_cli.methods.catalogue import method_named, needs_of
from deltaknn_cli.methods.selection.in_context import TooFewTextsError
from deltaknn_cli.studies.evaluation.design import EvaluationDesign
from deltaknn_cli.studies.evaluation.results import Evaluation
from deltaknn_cli.studies.evaluation.run import cost_on, evaluate_on, resources_of
from deltaknn_cli.studies.splits import Split, make_split
from deltaknn_cli.studies.statistics.intervals import Estimate
from deltaknn_cli.studies.sweeps.ablations import STUDIES, Ablation, AblationSetting
from deltaknn_cli.studies.sweeps.learning_curve import with_people
from deltaknn_cli.workflows.building import build
from deltaknn_cli.workflows.building.plan import BuildPlan, Shard, plan_build
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.resources.caching_model import CallCounts
from deltaknn_cli.workflows.resources.stored_resources import StoredResources

Result = TypeVar("Result")
Work = Callable[[StoredResources, EvaluationDesign, Split, BuildPlan | None], Result]
"""What to do for one setting, given the plan of the matrix that it needs, if that is another."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sweep:
    """An ablation's evaluation at each of its values."""

    name: str
    ablation: Ablation
    evaluations: dict[str, Evaluation]
    skipped: dict[str, str]
    """The values that do not fit the data or the model, each with the reason."""

    @property
    def first(self) -> Evaluation:
        return next(iter(self.evaluations.values()))

    @property
    def warnings(self) -> list[str]:
        return list(
            dict.fromkeys(
                warning
                for evaluation in self.evaluations.values()
                for warning in evaluation.warnings
            )
        )

    def spread(self, method: str) -> dict[str, float]:
        """The range, mean and SD of a method's results across the values (the paper's Table 3)."""
        results = [
            evaluation.methods[method].metrics[self.summarised].value
            for evaluation in self.evaluations.values()
        ]
        return {
            "min": min(results),
            "mean": fmean(results),
            "sd": pstdev(results),
            "max": max(results),
        }

    @property
    def summarised(self) -> str:
        return "rmse" if self.first.settings.target else "accuracy"

    @property
    def growth(self) -> "LearningCurveGain | None":
        """What the last doubling of people brought, if this is a learning curve."""
        if self.name != "size" or len(self.evaluations) < 2:
            return None
        *smaller, largest = sorted(self.evaluations, key=int)
        half = min(smaller, key=lambda people: abs(int(people) - int(largest) / 2))
        before, after = self.evaluations[half].methods, self.evaluations[largest].methods
        gains = {name: after[name].scores.less(before[name].scores) for name in after}
        return LearningCurveGain(int(half), int(largest), gains)


@dataclass(frozen=True)
class LearningCurveGain:
    """How much each method gained between two numbers of people."""

    people_before: int
    people_after: int
    gains: dict[str, dict[str, Estimate]]


def run_sweep(
    dataset: OpenDataset, name: str, design: EvaluationDesign, values: Sequence[str] = ()
) -> Sweep:
    with resources_of(dataset, design) as base:
        evaluations, skipped = _for_each_value(base, name, design, values, _evaluate)
    return Sweep(name, STUDIES[name], evaluations, skipped)


def sweep_cost(
    dataset: OpenDataset, name: str, design: EvaluationDesign, values: Sequence[str] = ()
) -> CallCounts:
    with resources_of(dataset, design) as base:
        costs, _ = _for_each_value(base, name, design, values, _cost)
    return sum(costs.values(), CallCounts())


def _evaluate(
    resources: StoredResources, design: EvaluationDesign, split: Split, plan: BuildPlan | None
) -> Evaluation:
    if plan:
        build.prepare(resources, plan)
        build.carry_out(resources, [(resources, plan)])
    return evaluate_on(resources, design, split)


def _cost(
    resources: StoredResources, design: EvaluationDesign, split: Split, plan: BuildPlan | None
) -> CallCounts:
    if not plan or not plan.rows:
        return cost_on(resources, design, [split])
    # With no matrix yet to select by, such a method is taken to cost one call for each
    # text and each of its anchors.
    selecting = _using_the_matrix(design)
    others = [name for name in design.methods or () if name not in selecting]
    settings = design.settings.under(resources.settings)
    shots, anchors = settings.shots_among(len(resources.task.labels)), settings.anchors or 0
    texts = sum(len(f.held_out) * (1 + min(anchors, len(f.training) - shots)) for f in split.folds)
    calls = len(selecting) * texts * (design.runs or resources.settings.runs)
    rest = cost_on(resources, replace(design, methods=others), [split]) if others else CallCounts()
    return CallCounts(plan.calls_missing + calls, plan.calls_stored) + rest


def _for_each_value(
    base: StoredResources,
    name: str,
    design: EvaluationDesign,
    values: Sequence[str],
    work: Work[Result],
) -> tuple[dict[str, Result], dict[str, str]]:
    if name not in STUDIES:
        raise UsageError(f"There is no study {name!r}.", f"Choose from {', '.join(STUDIES)}.")
    ablation = STUDIES[name]
    design = design.spelt_as_in(base.dataset.documents)
    design = replace(design, methods=design.methods or _usual_methods(base, ablation, design))
    if _using_the_matrix(design):
        base.dataset.require_build()
    split = make_split(base.dataset, design)
    values = values or [str(value) for value in ablation.values(base, design, split)]
    settings = {value: _setting(ablation, value) for value in values}
    designs = {
        value: replace(design, settings=replace(design.settings, **setting.settings))
        for value, setting in settings.items()
    }
    for setting in settings.values():
        _check_installed(base, setting.build_options)
    outcomes, skipped = {}, {}
    for value, setting in settings.items():
        log.info("%s %s", ablation.axis, value)
        try:
            sized = with_people(split, setting.people, design.seed) if setting.people else split
            outcomes[value] = _with_options(
                base, setting.build_options, designs[value], sized, work
            )
        except (TooFewTextsError, PromptTooLongError) as error:
            skipped[value] = error.problem
    if not outcomes:
        raise DeltaKnnError(f"No setting of the study fits. {next(iter(skipped.values()))}")
    return outcomes, skipped


def _usual_methods(
    base: StoredResources, ablation: Ablation, design: EvaluationDesign
) -> list[str]:
    names = [name for name in ablation.methods if not (base.settings.servers and name == "cone")]
    # If none can predict a number, the first will say so.
    return [
        name for name in names if design.settings.target and method_named(name).numbers
    ] or names


def _using_the_matrix(design: EvaluationDesign) -> list[str]:
    return [name for name in design.methods or () if "matrix" in needs_of(name, design.settings)]


def _setting(ablation: Ablation, value: str) -> AblationSetting:
    try:
        return ablation.setting(value)
    except ValueError:
        raise UsageError(
            f"--values {value} does not suit this study.", "`deltaknn study --help` has examples."
        ) from None


def _check_installed(base: StoredResources, build_options: BuildOptions) -> None:
    """Finds the named models now, so that a misspelt name does not stop the study hours in."""
    if build_options.model:
        model_sources.model_source(base.dataset, build_options.over(base.settings))
    if build_options.embedder:
        model_sources.embedder_source(base.dataset, build_options.over(base.settings))


def _with_options(
    base: StoredResources,
    build_options: BuildOptions,
    design: EvaluationDesign,
    split: Split,
    work: Work[Result],
) -> Result:
    if (settings := build_options.over(base.settings)) == base.settings:
        return work(base, design, split, None)
    # Two models at once might not fit in memory.
    base.model.close()
    varied = replace(base, settings=settings)
    needs_a_matrix = _using_the_matrix(design) and not build_options.embedder
    if needs_a_matrix and base.task.battery:
        raise UsageError(
            "This study builds a matrix for each setting, which it does for one task alone.",
            "Ingest that task as a --dataset of its own, with --gem.",
        )
    plan = plan_build(varied, Shard()) if needs_a_matrix else None
    with replace(varied, build=plan.build if plan else base.build) as resources:
        return work(resources, design, split, plan)
