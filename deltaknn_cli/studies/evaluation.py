"""The one evaluation loop: fit on each fold's training texts, and predict the rest."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Mask
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.pretrained import checkpoint_folder
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, in_content_order, transcripts_of
from deltaknn_cli.engines.model_files import checkpoint_files, stamp
from deltaknn_cli.methods.catalogue import METHODS, Need, make_classifier, method_named
from deltaknn_cli.methods.folds import Fold, groups
from deltaknn_cli.studies.metrics import Scorer, Scores
from deltaknn_cli.studies.provenance import prompt_outline, provenance
from deltaknn_cli.studies.results import REFERENCE, Abstention, Evaluation, MethodResult
from deltaknn_cli.studies.splits import Split, split
from deltaknn_cli.workflows.bench import Bench
from deltaknn_cli.workflows.choices import Choices, bench_for
from deltaknn_cli.workflows.workspace import Workspace

# A fine-tuned BERT for each of ten folds would add gigabytes to the store.
LARGEST_FOLD_FIT = 1 << 24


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
    calls_to_compute: int
    calls_reused: int


def evaluate(workspace: Workspace, design: Design) -> Evaluation:
    with bench_for(workspace, design.choices) as bench:
        return evaluate_on(bench, design, split(workspace, design.test, design.folds))


def evaluate_on(bench: Bench, design: Design, made: Split) -> Evaluation:
    names, notes = _runnable(bench, design)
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
        (*made.warnings, *notes, *_cautions(bench, design, names, made), *_confounding(scores)),
        model.calls_computed if model else 0,
        model.calls_reused if model else 0,
        provenance(bench, made, settings, "embedder" in needs),
        prompt_outline(bench) if model else None,
        matrix,
    )


def cost(workspace: Workspace, design: Design) -> Cost:
    """Where one call's answer decides the next call, as in ConE, the count is an estimate."""
    made = split(workspace, design.test, design.folds)
    with replace(bench_for(workspace, design.choices), dry_run=True) as bench:
        names = [name for name in _runnable(bench, design)[0] if "llm" in METHODS[name].needs]
        cross_predict(bench, names, _method_settings(bench, design), made.folds)
        model = bench.used_model
    return Cost(model.calls_computed, model.calls_reused) if model else Cost(0, 0)


def cross_predict(
    bench: Bench, names: Sequence[str], settings: MethodSettings, folds: Sequence[Fold]
) -> dict[str, dict[Example, Prediction]]:
    bench.largest_fit = LARGEST_FOLD_FIT
    progress = bench.workspace.progress
    predictions: dict[str, dict[Example, Prediction]] = {name: {} for name in names}
    for number, name in enumerate(names, 1):
        progress.start(f"{name} ({number} of {len(names)}), folds", len(folds))
        fine_tunes = METHODS[name].trains and not METHODS[name].needs
        for fold in folds:
            made = (_remembered if fine_tunes else _predict)(bench, name, settings, fold)
            predictions[name].update(zip(fold.held_out, made, strict=True))
            progress.advance(steps=1)
    return predictions


def _predict(bench: Bench, name: str, settings: MethodSettings, fold: Fold) -> list[Prediction]:
    classifier = make_classifier(name, bench, settings)
    classifier.fit(fold.training)
    return classifier.predict(transcripts_of(fold.held_out))


def _remembered(bench: Bench, name: str, settings: MethodSettings, fold: Fold) -> list[Prediction]:
    """A fold's fine-tuned weights are too large to keep, so its predictions are kept instead."""

    def compute() -> bytes:
        made = _predict(bench, name, settings, fold)
        return json.dumps([(each.runs, each.uncertain) for each in made]).encode()

    checkpoint = stamp(checkpoint_files(checkpoint_folder(getattr(settings, f"{name}_model"))))
    description = ("predictions", name, checkpoint, settings, len(fold.training))
    content = bench.fitted(description, [*fold.training, *fold.held_out], compute)
    return [Prediction(tuple(runs), uncertain=uncertain) for runs, uncertain in json.loads(content)]


def _method_settings(bench: Bench, design: Design) -> MethodSettings:
    return replace(design.settings, runs=design.runs or bench.settings.runs)


def _runnable(bench: Bench, design: Design) -> tuple[list[str], list[str]]:
    """The methods asked for, or else the default ones that can run, and a note on the rest."""
    if design.methods:
        return list(dict.fromkeys(design.methods)), []
    lacking = _lacking(bench)
    names = [name for name, method in METHODS.items() if method.default]
    notes = []
    for need, reason in lacking.items():
        if dropped := [name for name in names if need in METHODS[name].needs]:
            names = [name for name in names if name not in dropped]
            notes += [f"Not run: {', '.join(dropped)}. {reason}"] if reason else []
    return names, notes


def _lacking(bench: Bench) -> dict[Need, str]:
    lacking: dict[Need, str] = {}
    if bench.build is None:
        lacking["matrix"] = f"No matrix has been built: run `{bench.workspace.build_command}`."
        resources: dict[Need, str] = {"llm": "model", "embedder": "embedder"}
        for need, resource in resources.items():
            try:
                getattr(bench, resource)
            except DeltaKnnError as error:
                lacking[need] = str(error)
    if bench.settings.servers:
        lacking["surprisal"] = "Ask for it with --methods if the server gives prompt logprobs."
    if not any(each.transcript.has_demographics for each in bench.workspace.examples):
        lacking["demographics"] = ""
    return lacking


def _abstention(predictions: Sequence[Prediction], truth: Mask) -> Abstention:
    answered = np.array([not prediction.uncertain for prediction in predictions])
    wrong = np.array([prediction.probability >= 0.5 for prediction in predictions]) != truth
    return Abstention(
        float(answered.mean()), float(wrong[answered].mean()) if answered.any() else None
    )


def _cautions(bench: Bench, design: Design, names: list[str], made: Split) -> Iterator[str]:
    fewest = min(len(fold.training) for fold in made.folds)
    if "knn-vote" in names and design.settings.k != "auto" and design.settings.k >= fewest:
        yield f"With {fewest} training texts, all are neighbours and knn-vote is blind. Lower --k."
    if bench.settings.representatives and not design.test:
        yield (
            "The representatives were clustered from all the texts, held-out ones included, though "
            "not from their labels. --test avoids that."
        )


def _confounding(scores: dict[str, Scores]) -> list[str]:
    """Says so when Delta-KNN, or else the first real method, does not clearly beat a confounder."""
    real = [name for name in scores if not METHODS[name].confounder]
    if not real:
        return []
    lead = REFERENCE if REFERENCE in real else real[0]
    return [
        f"{name.capitalize()} alone does as well as {lead}, within the noise: AUC "
        f"{scores[name].estimates()['auc'].value:.2f} against "
        f"{scores[lead].estimates()['auc'].value:.2f}. The result need not be about language."
        for name in scores
        if name not in real and (scores[lead] - scores[name]).estimates()["auc"].low <= 0
    ]
