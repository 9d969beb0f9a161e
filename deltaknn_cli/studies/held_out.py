"""The one evaluation loop: fit on each fold's training texts, and predict the rest."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial

from deltaknn_cli.core.predictions import Prediction, Trial
from deltaknn_cli.core.pretrained import checkpoint_folder
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, each_text, transcripts_of
from deltaknn_cli.engines.model_files import checkpoint_files, stamp
from deltaknn_cli.methods.catalogue import make_classifier, method_named
from deltaknn_cli.methods.folds import Fold
from deltaknn_cli.methods.priors import oversampled
from deltaknn_cli.workflows.resources.stored_resources import StoredResources

# A fine-tuned BERT for each of ten folds would add gigabytes to the store.
LARGEST_FOLD_FIT = 1 << 24


def cross_predict(
    resources: StoredResources,
    names: Sequence[str],
    settings: MethodSettings,
    folds: Sequence[Fold],
) -> dict[str, dict[Example, Prediction]]:
    """Each method's prediction for each held-out text."""
    progress = resources.dataset.progress
    # If texts are too few, the poorest fold says so at once, and its advice holds for all.
    folds = sorted(folds, key=_rarest)
    predictions: dict[str, dict[Example, Prediction]] = {name: {} for name in names}
    for number, name in enumerate(names, 1):
        progress.start(f"{name} ({number} of {len(names)}), folds", len(folds))
        jobs = [(fold.training, transcripts_of(fold.held_out)) for fold in folds]
        resources.ask_ahead(make_classifier(name, resources, settings), jobs)
        for fold in folds:
            predicted = _remembered(resources, name, settings, fold)
            predictions[name].update(zip(fold.held_out, predicted, strict=True))
            progress.advance(steps=1)
    return predictions


def _rarest(fold: Fold) -> int:
    return min(Counter(example.label for example in fold.training).values(), default=0)


def predict_fold(
    resources: Resources, name: str, settings: MethodSettings, fold: Fold
) -> list[Prediction]:
    classifier = make_classifier(name, resources, settings)
    classifier.fit(fold.training)
    return classifier.predict(transcripts_of(fold.held_out))


def _remembered(
    resources: StoredResources, name: str, settings: MethodSettings, fold: Fold
) -> list[Prediction]:
    compute = partial(predict_fold, resources, name, settings, fold)
    if not (checkpoint := method_named(name).checkpoint):
        return compute()
    # A fold's fine-tuned weights are too large to keep, so its predictions are kept instead.
    files = stamp(checkpoint_files(checkpoint_folder(checkpoint(settings))))
    key = settings.key() | {"shots": settings.shots_among(len(resources.task.labels))}
    content = resources.fitted(
        ("predictions", name, files, resources.task, key, len(oversampled(fold.training))),
        each_text([*fold.training, *fold.held_out])
        if resources.task.battery
        else [*fold.training, *fold.held_out],
        lambda: json.dumps(
            [
                (prediction.probabilities[:-1], prediction.uncertain, *prediction.baseline)
                for prediction in compute()
            ]
        ).encode(),
    )
    return [
        Prediction((Trial((*others, 1 - sum(others))),), {}, tuple(baseline), uncertain)
        for others, uncertain, *baseline in json.loads(content)
    ]
