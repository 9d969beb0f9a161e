"""Delta-KNN as a scikit-learn classifier."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.flags import AnyPath
from deltaknn_cli.core.hashing import digest, text_digest
from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.settings import USUAL_K, MethodSettings
from deltaknn_cli.core.task import Task, load_task
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows.building.build import build_matrix
from deltaknn_cli.workflows.classifying.verdicts import classifiers_for, method_source
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions, resources_for


class DeltaKNNClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Delta-KNN as a scikit-learn classifier of texts.

    `X` is a sequence of texts. `y` holds the task's labels, or 1 for its positive and 0.

    Give `db` to keep replies between fits, so that cross-validation computes each cell once.
    Without it, the texts stay in a private temporary folder for as long as the classifier lives.
    """

    def __init__(
        self,
        *,
        model: str | None = None,
        embedder: str | None = None,
        task: AnyPath | None = None,
        db: AnyPath | None = None,
        k: int | Literal["auto"] = USUAL_K,
        shots: int | None = None,
        prompt: int | None = None,
        budget: float | Literal["auto"] | None = 1.0,
    ) -> None:
        self.model = model
        self.embedder = embedder
        self.task = task
        self.db = db
        self.k = k
        self.shots = shots
        self.prompt = prompt
        self.budget = budget

    def fit(self, X: Iterable[str], y: ArrayLike, groups: Iterable[object] | None = None) -> Self:  # noqa: N803
        """Builds the delta matrix of the texts. `groups` names each text's participant."""
        task = load_task(Path(self.task)) if self.task else load_task()
        self.classes_, indices = np.unique(y, return_inverse=True)
        self._labels = _labels_of(self.classes_.tolist(), task)
        documents = [
            Document(transcript, self._labels[index], "DeltaKNNClassifier")
            for transcript, index in zip(_transcripts(X, groups), indices, strict=True)
        ]
        if self.db is None:
            self._scratch = tempfile.TemporaryDirectory()
        self._path = Path(self.db or Path(self._scratch.name, "store.db")).absolute()
        self._dataset = f"fit-{digest(task, documents)[:12]}"
        build_options = BuildOptions(
            model=self.model, embedder=self.embedder, prompt=self.prompt, budget=self.budget
        )
        with open_store(self._path, create=True) as store:
            store.documents.save(self._dataset, task, documents)
            build_matrix(OpenDataset(store, self._dataset), build_options)
        return self

    def predict_proba(self, X: Iterable[str]) -> Floats:  # noqa: N803
        check_is_fitted(self)
        transcripts, settings = _transcripts(X, None), MethodSettings(k=self.k, shots=self.shots)
        with open_store(self._path) as store:
            opened = OpenDataset(store, self._dataset)
            with resources_for(opened, BuildOptions()) as resources:
                source = method_source(resources, "delta-knn", settings)
                predictions: dict[Transcript, Prediction] = {}
                for classifier, _, targets in classifiers_for(source, transcripts):
                    predictions |= dict(zip(targets, classifier.predict(targets), strict=True))
        columns = [resources.task.order.index(label) for label in self._labels]
        return np.array([predictions[text].probabilities for text in transcripts])[:, columns]

    def predict(self, X: Iterable[str]) -> NDArray[Any]:  # noqa: N803
        likelier = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likelier])


def _transcripts(texts: Iterable[str], groups: Iterable[object] | None) -> list[Transcript]:
    strings = list(texts)
    if isinstance(texts, str) or not all(
        isinstance(text, str) and text.strip() for text in strings
    ):
        raise DeltaKnnError("X must be a sequence of texts, none of them empty.")
    lines = list(map(one_line, strings))
    digests = [text_digest(line)[:12] for line in lines]
    people = digests if groups is None else list(map(str, groups))
    return [
        Transcript(f"{name}-{index}", line, person)
        for index, (name, line, person) in enumerate(zip(digests, lines, people, strict=True))
    ]


def _labels_of(classes: list[object], task: Task) -> list[str]:
    labels = [task.label_spelt(str(value)) for value in classes]
    if set(labels) == set(task.labels) and len(labels) == len(task.labels):
        return list(map(str, labels))
    if classes == [0, 1] and len(task.labels) == 2:
        return [task.negative, task.positive]
    if classes == list(range(len(task.labels))):
        return list(task.labels)
    raise DeltaKnnError(
        f"y holds {classes[:5]}, and the task {task.name} has the labels {list(task.labels)}.",
        "Use those, or their numbers from 0, or give another `task`.",
    )
