"""The paper's ablations, and the learning curve. Each is a list of settings to evaluate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.engines.model_files import pulled_models
from deltaknn_cli.studies.evaluation.design import EvaluationDesign
from deltaknn_cli.studies.splits import Split
from deltaknn_cli.studies.sweeps.learning_curve import sizes
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.resources.stored_resources import StoredResources

SELECTORS = ("random", "top-k", "cone", "delta-knn")
MOST_ORDERED_SHOTS = 5


@dataclass(frozen=True)
class AblationSetting:
    """What one value of an ablation changes in the evaluation."""

    build_options: BuildOptions = field(default_factory=BuildOptions)
    settings: dict[str, Any] = field(default_factory=dict)
    people: int | None = None
    """How many people each fold trains on."""


@dataclass(frozen=True)
class Ablation:
    """One thing to vary: its usual values and methods, and the setting that each value means."""

    axis: str
    in_paper: str | None
    methods: tuple[str, ...]
    values: Callable[[StoredResources, EvaluationDesign, Split], Sequence[object]]
    setting: Callable[[str], AblationSetting]


def _orders(resources: StoredResources, design: EvaluationDesign, _: Split) -> list[str]:
    shots = design.settings.shots_among(len(resources.task.labels))
    if not 2 <= shots <= MOST_ORDERED_SHOTS:
        raise UsageError(f"The order study takes --shots from 2 to {MOST_ORDERED_SHOTS}.")
    return ["".join(order) for order in permutations(map(str, range(1, shots + 1)))]


def _at_least(least: int, value: str) -> int:
    if int(value) < least:
        raise ValueError(value)
    return int(value)


def _encoders(resources: StoredResources, *_: object) -> list[str]:
    """The build's embedder, and the paper's layers: the first, the last and the quarters."""
    layers = model_sources.hidden_layers(resources.settings)
    quarters = dict.fromkeys(layers[(len(layers) - 1) * n // 4] for n in range(5)) if layers else ()
    states = (f"llm:{pooling}:{layer}" for pooling in ("mean", "end") for layer in quarters)
    return [resources.settings.embedder, *states]


def _models(resources: StoredResources, *_: object) -> list[str]:
    pulled = [model.name for model in pulled_models() if model.kind == "llm"]
    return pulled or [resources.model.source.name]


STUDIES = {
    "prompts": Ablation(
        "Prompt",
        "Table 2",
        SELECTORS,
        lambda *_: range(1, 8),
        lambda value: AblationSetting(BuildOptions(prompt=int(value))),
    ),
    "order": Ablation(
        "Order of the ranked demonstrations",
        "Table 3",
        SELECTORS,
        _orders,
        lambda value: AblationSetting(settings={"order": value}),
    ),
    "shots": Ablation(
        "Shots",
        "Figure 3 and Table 11",
        SELECTORS,
        lambda *_: [*range(13), 20, 50, 80],
        lambda value: AblationSetting(settings={"shots": _at_least(0, value)}),
    ),
    "k": Ablation(
        "k",
        "Figure 4",
        ("delta-knn", "knn-vote"),
        lambda *_: range(1, 21),
        lambda value: AblationSetting(settings={"k": _at_least(1, value)}),
    ),
    "encoders": Ablation(
        "Embedder",
        "Figure 5",
        ("delta-knn", "knn-vote"),
        _encoders,
        lambda value: AblationSetting(BuildOptions(embedder=value)),
    ),
    "models": Ablation(
        "Model",
        "Table 4",
        ("zero-shot", *SELECTORS),
        _models,
        lambda value: AblationSetting(BuildOptions(model=value)),
    ),
    "size": Ablation(
        "People trained on",
        None,
        ("ngram",),
        lambda _, __, split: sizes(split),
        lambda value: AblationSetting(people=_at_least(1, value)),
    ),
}
