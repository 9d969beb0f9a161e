"""A resources held in memory, and generated texts whose labels are known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from deltaknn_cli.core.hashing import digest, seed
from deltaknn_cli.core.matrix import Cells, DeltaMatrix
from deltaknn_cli.core.predictions import ModelQuery, Prediction, Reply
from deltaknn_cli.core.prompts import reading_chat
from deltaknn_cli.core.protocols import Vectors
from deltaknn_cli.core.settings import BuildSettings, MethodSettings
from deltaknn_cli.core.task import Task, load_task
from deltaknn_cli.core.transcripts import Example, Transcript, in_content_order, transcripts_of
from deltaknn_cli.methods.catalogue import make_classifier
from deltaknn_cli.methods.runnable import with_members
from deltaknn_cli.workflows.resources.build_options import PAPERS_METHOD
from tests.scripted import ScriptedEngine

TASK = load_task()
SHARED = ["the", "a", "is", "and", "there", "on", "with", "little", "looks", "kitchen"]
TYPICAL = {
    "P": ["uh", "um", "thing", "it", "something", "that"],
    "H": ["mother", "stool", "overflowing", "curtains", "reaching", "cupboard", "sink", "window"],
}


def example(text: str, label: str, **metadata: str | float) -> Example:
    name = digest(text)[:8]
    return Example(Transcript(name, text, name, metadata), label)


def corpus(count: int, draw: int = 0, signal: bool = True) -> list[Example]:
    """With a signal, patients are older, say less, and use other words."""
    random = np.random.default_rng(draw)
    examples = []
    for label in "PH" * (count // 2):
        manner = label if signal else random.choice(["P", "H"])
        length, age = random.normal({"P": (20, 78), "H": (40, 62)}[manner], 4)
        text = " ".join(random.choice(SHARED + TYPICAL[manner], int(length)))
        examples.append(example(text, label, age=age))
    return in_content_order(examples)


def matrix_of(examples, delta):
    return DeltaMatrix.of(examples, Cells(*np.indices(delta.shape).reshape(2, -1)), delta.ravel())


def guessing(question: ModelQuery) -> float:
    noise = np.random.default_rng(seed(question.target.digest, [e.key for e in question.context]))
    return float(expit(noise.normal()))


@cache
def bag_of_words(text: str) -> Vectors:
    vector = sum(np.random.default_rng(seed(word)).normal(size=24) for word in set(text.split()))
    return (vector / np.linalg.norm(vector)).astype(np.float32)


@dataclass
class MemoryResources:
    model: Callable[[ModelQuery], float] = guessing
    embedder: Callable[[str], Vectors] = bag_of_words
    task: Task = TASK
    asked: list[ModelQuery] = field(default_factory=list)
    fits: dict[str, bytes] = field(default_factory=dict)
    trainings: int = 0
    settings: BuildSettings = field(default_factory=lambda: BuildSettings(**PAPERS_METHOD))

    def offers(self, space):
        return True

    def missing(self, need):
        return None

    def token_states(self, transcript):
        return next(ScriptedEngine().states([reading_chat(self.task, transcript.text)]))

    def states(self, transcripts):
        return np.array([self.token_states(each).vectors.mean(axis=0) for each in transcripts])

    def ask(self, questions: Sequence[ModelQuery]) -> list[Reply]:
        self.asked += questions
        return [Reply((p := self.model(each), 1 - p)) for each in questions]

    def embed(self, transcripts: Sequence[Transcript]) -> Vectors:
        return np.array([self.embedder(each.text) for each in transcripts])

    def matrix(self, examples: Sequence[Example]) -> DeltaMatrix:
        contexts = [(), *((each,) for each in examples)]
        targets = transcripts_of(examples)
        scores = np.array([[self.model(ModelQuery(c, t)) for t in targets] for c in contexts])
        right = np.where(truth(examples), scores, 1 - scores)
        return matrix_of(examples, right[1:] - right[0])

    def fitted(
        self, description: object, examples: Sequence[Example], train: Callable[[], bytes]
    ) -> bytes:
        key = digest(description, [each.key for each in examples])
        if key not in self.fits:
            self.trainings += 1
            self.fits[key] = train()
        return self.fits[key]


class FillerCounter:
    """The least that a method can be."""

    def __init__(self, resources, settings):
        pass

    def fit(self, examples):
        pass

    def predict(self, transcripts):
        counts = (text.text.count(" um") + text.text.count(" uh") for text in transcripts)
        return [Prediction.of((p := expit(count - 1.5), 1 - p)) for count in counts]


def predictions(
    method: str,
    training: Sequence[Example],
    test: Sequence[Example],
    resources: MemoryResources | None = None,
    **settings: object,
) -> list[Prediction]:
    resources = resources or MemoryResources()
    settled = with_members(MethodSettings(**settings), resources, [training])
    classifier = make_classifier(method, resources, settled)
    classifier.fit(training)
    return classifier.predict(transcripts_of(test))


def probabilities(found: Sequence[Prediction]) -> np.ndarray:
    return np.array([each.probabilities[0] for each in found])


def truth(examples: Sequence[Example]) -> np.ndarray:
    return np.array([each.label == "P" for each in examples])


def accuracy(found: Sequence[Prediction], test: Sequence[Example]) -> float:
    return np.mean((probabilities(found) >= 0.5) == truth(test))


def auc(found: Sequence[Prediction], test: Sequence[Example]) -> float:
    return roc_auc_score(truth(test), probabilities(found))


def brier(found: Sequence[Prediction], test: Sequence[Example]) -> float:
    return np.mean((probabilities(found) - truth(test)) ** 2)
