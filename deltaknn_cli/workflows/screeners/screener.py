"""A screener: a frozen `stacked` classifier, with its record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from deltaknn_cli.core.batteries import under_task
from deltaknn_cli.core.matrix import Arrays, Cells, DeltaMatrix
from deltaknn_cli.core.predictions import Space
from deltaknn_cli.core.settings import BuildSettings, MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.combining.blends import Blend
from deltaknn_cli.methods.explaining.norms import TrainingNorms

MOST_MEMBERSHIP_AUC = 0.57
"""A screener that tells its own people from others with a higher AUC stays in its store."""

ModelRole = Literal["model", "embedder"]


class MetricEstimate(NamedTuple):
    """A metric's value, with its 95% interval."""

    value: float
    low: float
    high: float


class RequiredModel(NamedTuple):
    """A model that a screener needs, known by its hash."""

    name: str
    identity: str


@dataclass(frozen=True)
class MemberRecord:
    """How well one member did, by AUC or, for a number, by RMSE."""

    alone: float
    without: float | None
    """The screener's figure when the other members are blended without this one."""


@dataclass(frozen=True)
class TrackRecord:
    """How well a screener did on its training texts, each judged by a fit that had not seen it."""

    texts: int
    people: int
    folds: int
    figures: dict[str, MetricEstimate]
    beats_chance: bool
    members: dict[str, MemberRecord]
    confusion: dict[str, dict[str, int]]
    """Texts by their true label, and then by the label given."""
    floor: float | None
    """For a number: the RMSE of always giving the mean."""
    confounders: dict[str, float] = field(default_factory=dict)
    """Methods that see nothing of what was said, and did as well within the noise."""
    model_discriminates: bool = False
    """The language model's own answers told the labels apart."""


@dataclass(frozen=True)
class Screener:
    """The saved state of a fitted stack, with its settings, its norms and its track record.

    `applying.classifier_of` makes a classifier of it again.
    """

    name: str
    fingerprint: str
    """Of the texts, labels, models and settings that made it."""
    data_digest: str
    """The same, of the texts and labels alone."""
    task: Task
    build: BuildSettings
    method: MethodSettings
    models: dict[ModelRole, RequiredModel]
    spaces: tuple[Space, ...]
    blend: Blend
    threshold: float | None
    """From where it gives the positive label, if that was set for a sensitivity."""
    record: TrackRecord
    norms: Mapping[str, TrainingNorms]
    """For each of `task.parts` that it learnt from."""
    examples: tuple[Example, ...]
    """The training texts, if a member consults them for each verdict."""
    arrays: Arrays = field(repr=False)
    """Named `member/array`."""
    reading: Mapping[str, tuple[str, ...]] | None
    """The flags that its training files were read with, where they are known."""
    membership_auc: float | None
    """If it was fitted to be shared: the AUC with which it tells its own people from others."""
    cohort: tuple[str, ...] = ()
    """The flags that chose its people, if it did not learn from the whole dataset."""

    @property
    def shareable(self) -> bool:
        return self.membership_auc is not None and self.membership_auc <= MOST_MEMBERSHIP_AUC

    @property
    def priors(self) -> tuple[float, ...]:
        """How common its probabilities take each label to be."""
        if self.method.equal_priors or self.method.target:
            return (1,) * len(self.task.labels)
        return tuple(sum(self.record.confusion[label].values()) for label in self.task.order)

    def weights(self, member: str) -> Arrays:
        named = {tuple(path.rsplit("/", 1)): array for path, array in self.arrays.items()}
        return {name: array for (owner, name), array in named.items() if owner == member}

    @property
    def matrices(self) -> dict[str, DeltaMatrix]:
        """By task."""
        matrices = {}
        for name in self.task.parts:
            if arrays := self.weights(matrix_name(name)):
                examples = tuple(self.examples[i] for i in arrays["members"])
                cells = Cells(arrays["rows"], arrays["columns"])
                matrices[name] = DeltaMatrix(examples, cells, arrays["values"])
        return matrices


def matrix_name(task: str) -> str:
    return under_task(task, "matrix")
