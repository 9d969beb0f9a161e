"""The paper's ablations. Each is a list of settings for the one evaluation loop."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from statistics import fmean, pstdev
from typing import Any

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError, UsageError
from deltaknn_cli.engines.model_files import pulled_models
from deltaknn_cli.methods.catalogue import METHODS
from deltaknn_cli.methods.in_context import TooFewTextsError
from deltaknn_cli.studies.evaluation import Design, evaluate_on
from deltaknn_cli.studies.results import Evaluation
from deltaknn_cli.studies.splits import Split, split
from deltaknn_cli.workflows import build, sources
from deltaknn_cli.workflows.bench import Bench
from deltaknn_cli.workflows.choices import Choices, bench_for
from deltaknn_cli.workflows.plan import Shard, plan_build
from deltaknn_cli.workflows.workspace import Workspace

SELECTORS = ("random", "top-k", "cone", "delta-knn")
MOST_ORDERED_SHOTS = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Variant:
    choices: Choices = field(default_factory=Choices)
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Ablation:
    axis: str
    in_paper: str
    methods: tuple[str, ...]
    values: Callable[[Bench, Design], Sequence[object]]
    variant: Callable[[str, Design], Variant]


def _orders(_: Bench, design: Design) -> list[str]:
    if not 2 <= (shots := design.settings.shots) <= MOST_ORDERED_SHOTS:
        raise UsageError(f"The order study takes --shots from 2 to {MOST_ORDERED_SHOTS}.")
    return ["".join(order) for order in permutations(map(str, range(1, shots + 1)))]


def _order(value: str, design: Design) -> Variant:
    order = tuple(int(rank) - 1 for rank in value)
    if sorted(order) != list(range(design.settings.shots)):
        raise ValueError(value)
    return Variant(settings={"order": order})


def _at_least(least: int, value: str) -> int:
    if int(value) < least:
        raise ValueError(value)
    return int(value)


def _encoders(bench: Bench, _: Design) -> list[str]:
    """The paper's layers are the first, the last and the quarters between."""
    layers = sources.hidden_layers(bench.settings)
    quarters = dict.fromkeys(layers[(len(layers) - 1) * n // 4] for n in range(5)) if layers else ()
    states = (f"llm:{pooling}:{layer}" for pooling in ("mean", "end") for layer in quarters)
    return [bench.settings.embedder, *states]


def _models(bench: Bench, _: Design) -> list[str]:
    pulled = [model.name for model in pulled_models() if model.kind == "llm"]
    return pulled or [bench.model.source.name]


STUDIES = {
    "prompts": Ablation(
        "Prompt",
        "Table 2",
        SELECTORS,
        lambda *_: range(1, 8),
        lambda value, _: Variant(Choices(prompt=int(value))),
    ),
    "order": Ablation("Order of the ranked demonstrations", "Table 3", SELECTORS, _orders, _order),
    "shots": Ablation(
        "Shots",
        "Figure 3 and Table 11",
        SELECTORS,
        lambda *_: [*range(13), 20, 50, 80],
        lambda value, _: Variant(settings={"shots": _at_least(0, value)}),
    ),
    "k": Ablation(
        "k",
        "Figure 4",
        ("delta-knn", "knn-vote"),
        lambda *_: range(1, 21),
        lambda value, _: Variant(settings={"k": _at_least(1, value)}),
    ),
    "encoders": Ablation(
        "Embedder",
        "Figure 5",
        ("delta-knn", "knn-vote"),
        _encoders,
        lambda value, _: Variant(Choices(embedder=value)),
    ),
    "models": Ablation(
        "Model",
        "Table 4",
        ("zero-shot", *SELECTORS),
        _models,
        lambda value, _: Variant(Choices(model=value)),
    ),
}


@dataclass(frozen=True)
class Study:
    name: str
    ablation: Ablation
    evaluations: dict[str, Evaluation]
    skipped: dict[str, str]
    """The values that do not fit the data or the model, each with the reason."""

    @property
    def first(self) -> Evaluation:
        return next(iter(self.evaluations.values()))

    def spread(self, method: str) -> dict[str, float]:
        """Of accuracy across the values, as in the paper's Table 3."""
        found = [
            each.methods[method].metrics["accuracy"].value for each in self.evaluations.values()
        ]
        return {"min": min(found), "mean": fmean(found), "sd": pstdev(found), "max": max(found)}

    def rows(self) -> list[dict[str, str | float | None]]:
        return [
            {"value": value, "method": name}
            | {
                f"{metric}{suffix}": number
                for metric, estimate in result.metrics.items()
                for suffix, number in (
                    ("", estimate.value),
                    ("_low", estimate.low),
                    ("_high", estimate.high),
                )
            }
            for value, evaluation in self.evaluations.items()
            for name, result in evaluation.methods.items()
        ]


def study(workspace: Workspace, name: str, design: Design, values: Sequence[str] = ()) -> Study:
    """Builds whatever matrices it needs. The last build stays the last build."""
    if name not in STUDIES:
        raise UsageError(f"There is no study {name!r}.", f"Choose from {', '.join(STUDIES)}.")
    ablation = STUDIES[name]
    workspace.require_build()
    made = split(workspace, design.test, design.folds)
    evaluations, skipped = {}, {}
    with bench_for(workspace, design.choices) as base:
        usable = (m for m in ablation.methods if not (base.settings.servers and m == "cone"))
        design = replace(design, methods=design.methods or tuple(usable))
        values = values or [str(value) for value in ablation.values(base, design)]
        variants = {value: _variant(ablation, value, design) for value in values}
        for variant in variants.values():
            _check_installed(base, variant.choices)
        for value, variant in variants.items():
            log.info("%s %s", ablation.axis, value)
            try:
                evaluations[value] = _evaluate_variant(base, variant, design, made)
            except (TooFewTextsError, PromptTooLongError) as error:
                skipped[value] = error.problem
    if not evaluations:
        raise DeltaKnnError(f"No setting of the study fits. {next(iter(skipped.values()))}")
    return Study(name, ablation, evaluations, skipped)


def _variant(ablation: Ablation, value: str, design: Design) -> Variant:
    try:
        return ablation.variant(value, design)
    except ValueError:
        raise UsageError(
            f"--values {value} does not suit this study.", "`deltaknn study --help` has examples."
        ) from None


def _check_installed(base: Bench, choices: Choices) -> None:
    """A misspelt name should stop the study now, not hours in."""
    if choices.model:
        sources.model_source(base.workspace, choices.over(base.settings))
    if choices.embedder:
        sources.embedder_source(base.workspace, choices.over(base.settings))


def _evaluate_variant(base: Bench, variant: Variant, design: Design, made: Split) -> Evaluation:
    design = replace(design, settings=replace(design.settings, **variant.settings))
    if (settings := variant.choices.over(base.settings)) == base.settings:
        return evaluate_on(base, design, made)
    # Two models at once might not fit in memory.
    base.close()
    with Bench(base.workspace, settings, base.build) as bench:
        needs_matrix = any("matrix" in METHODS[name].needs for name in design.methods)
        if needs_matrix and not variant.choices.embedder:
            plan = plan_build(bench, Shard())
            build.prepare(bench, plan)
            build.carry_out(bench, plan)
            bench.build = plan.build
        return evaluate_on(bench, design, made)
