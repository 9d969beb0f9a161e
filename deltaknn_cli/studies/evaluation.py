"""An evaluation: from its design to held-out predictions, their metrics and their cost."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from deltaknn_cli.core.matrix import Mask
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import in_content_order, transcripts_of
from deltaknn_cli.methods.catalogue import METHODS, method_named
from deltaknn_cli.methods.folds import groups
from deltaknn_cli.studies import cautions
from deltaknn_cli.studies.held_out import cross_predict
from deltaknn_cli.studies.metrics import Scorer
from deltaknn_cli.studies.provenance import chosen_k, prompt_outline, provenance
from deltaknn_cli.studies.results import REFERENCE, Abstention, Evaluation, MethodResult
from deltaknn_cli.studies.runnable import default_methods
from deltaknn_cli.studies.splits import Split, split
from deltaknn_cli.workflows.bench import Bench
from deltaknn_cli.workflows.choices import Choices, bench_for
from deltaknn_cli.workflows.workspace import Workspace


@dataclass(frozen=True)
class Design:
    methods: tuple[str, ...] = ()
    """None given means every cheap method that can run."""
    test: str | None = None
    folds: int | None = None
    runs: int | None = None
    settings: MethodSettings = field(default_factory=MethodSettings)
    choices: Choices = field(default_factory=Choices)

    def __post_init__(self) -> None:
        for name in self.methods:
            method_named(name)


@dataclass(frozen=True)
class Cost:
    calls_to_compute: int = 0
    calls_reused: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.calls_to_compute + other.calls_to_compute, self.calls_reused + other.calls_reused
        )


def evaluate(workspace: Workspace, design: Design) -> Evaluation:
    with bench_for(workspace, design.choices) as bench:
        return evaluate_on(bench, design, split(workspace, design.test, design.folds))


def evaluate_on(bench: Bench, design: Design, made: Split) -> Evaluation:
    names, notes = _methods(bench, design, made)
    needs = {need for name in names for need in METHODS[name].needs}
    settings = _method_settings(bench, design)
    fold_of = {each: n for n, fold in enumerate(made.folds, 1) for each in fold.held_out}
    targets = in_content_order(fold_of)
    matrix = bench.whole_matrix if "matrix" in needs else None
    if "embedder" in needs:
        bench.embed_ahead(transcripts_of(targets))
    predictions = cross_predict(bench, names, settings, made.folds)
    truth = np.array([target.label == bench.task.positive for target in targets])
    scorer = Scorer(truth, groups(targets))
    aligned = {name: tuple(own[each] for each in targets) for name, own in predictions.items()}
    scores = {name: scorer(np.transpose([p.runs for p in own])) for name, own in aligned.items()}
    reference = scores.get(REFERENCE)
    model = bench.used_model
    notes += [*cautions.of_design(bench, settings, names, made), *cautions.of_confounders(scores)]
    return Evaluation(
        bench.task,
        made.description,
        tuple(targets),
        tuple(fold_of[target] for target in targets),
        {
            name: MethodResult(
                own,
                scores[name].estimates(),
                (scores[name] - reference).estimates() if reference and name != REFERENCE else None,
                _abstention(own, truth) if settings.abstain else None,
            )
            for name, own in aligned.items()
        },
        (*made.warnings, *notes),
        model.calls_computed if model else 0,
        model.calls_reused if model else 0,
        provenance(bench, made, settings, "embedder" in needs)
        | (chosen_k(predictions, made) if settings.k == "auto" else {}),
        prompt_outline(bench) if model else None,
        matrix,
    )


def cost(workspace: Workspace, design: Design) -> Cost:
    with replace(bench_for(workspace, design.choices), dry_run=True) as bench:
        return cost_on(bench, design, split(workspace, design.test, design.folds))


def cost_on(bench: Bench, design: Design, made: Split) -> Cost:
    """Where one call's answer decides the next call, as in ConE, the count is an estimate."""
    names = [name for name in _methods(bench, design, made)[0] if "llm" in METHODS[name].needs]
    if not names:
        return Cost()
    model = bench.model
    model.calls_computed = model.calls_reused = 0
    cross_predict(bench, names, _method_settings(bench, design), made.folds)
    return Cost(model.calls_computed, model.calls_reused)


def _methods(bench: Bench, design: Design, made: Split) -> tuple[list[str], list[str]]:
    if design.methods:
        return list(dict.fromkeys(design.methods)), []
    return default_methods(bench, made.folds, design.settings.shots)


def _method_settings(bench: Bench, design: Design) -> MethodSettings:
    return replace(design.settings, runs=design.runs or bench.settings.runs)


def _abstention(predictions: Sequence[Prediction], truth: Mask) -> Abstention:
    answered = np.array([not prediction.uncertain for prediction in predictions])
    wrong = np.array([prediction.probability >= 0.5 for prediction in predictions]) != truth
    return Abstention(
        float(answered.mean()), float(wrong[answered].mean()) if answered.any() else None
    )
