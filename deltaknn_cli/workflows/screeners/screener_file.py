"""A screener's bytes: JSON and arrays in one safetensors file, with no pickle.

These structs are the file formats, and never change. The classes in memory may, and then only
`encode` and `decode` follow them. A task is kept as its TOML file has it.
"""

import hashlib
from dataclasses import replace
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Arrays
from deltaknn_cli.core.settings import BuildSettings, MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.combining.blends import LabelBlend, NumberBlend
from deltaknn_cli.methods.explaining.norms import TrainingNorms
from deltaknn_cli.workflows.measuring.norms_file import ControlNormsV1
from deltaknn_cli.workflows.screeners.screener import RequiredModel, Screener, TrackRecord

FORMAT = 2
Shape = TypeVar("Shape")


class BuildV1(Struct):
    model: str | None
    servers: tuple[str, ...]
    embedder: str
    background: tuple[str, ...]
    reasoning: str
    scoring: str
    runs: int
    budget: float | str
    representatives: int | None
    layout: str
    anchors: int
    order: str | None
    neighbours: str
    borrowed: bool
    """Whether it began from the paper's preset."""


class MethodV1(Struct):
    k: int | str | None
    shots: int | None
    runs: int
    order: str | None
    anchors: int | None
    anchor_by: str | None
    target: str | None
    members: tuple[str, ...]
    fewest_people: int


class PlattV1(Struct):
    padding: float
    centre: tuple[float, ...]
    spread: float
    slope: float
    intercept: tuple[float, ...]


class LabelBlendV1(Struct, tag="labels"):
    platts: dict[str, PlattV1]
    weights: dict[str, float]
    intercept: tuple[float, ...]


class NumberBlendV1(Struct, tag="number"):
    weights: dict[str, float]
    mean: float
    lowest: float
    highest: float


class MemberV1(Struct):
    alone: float
    without: float | None


class RecordV1(Struct):
    texts: int
    people: int
    folds: int
    figures: dict[str, tuple[float, float, float]]
    beats_chance: bool
    members: dict[str, MemberV1]
    confusion: dict[str, dict[str, int]]
    floor: float | None


class RangeV1(Struct):
    low: float
    median: float
    high: float


class NormsV1(Struct):
    ranges: dict[str, dict[str, RangeV1]]
    sources: tuple[str, ...]
    lengths: tuple[float, float] | None
    languages: tuple[str, ...]


class TranscriptV1(Struct):
    id: str
    text: str
    participant: str


class ExampleV1(Struct):
    transcript: TranscriptV1
    label: str
    value: float | None


class CardV1(Struct):
    """Its probabilities expect the training cohort's mix of labels."""

    name: str
    fingerprint: str
    data: str
    task: dict[str, Any]
    settings: BuildV1
    method: MethodV1
    models: dict[Literal["model", "embedder"], tuple[str, str]]
    spaces: tuple[Literal["embedder", "states"], ...]
    blend: LabelBlendV1 | NumberBlendV1
    threshold: float | None
    sensitivity: float | None
    record: RecordV1
    norms: NormsV1
    examples: tuple[ExampleV1, ...]


class BuildV2(BuildV1):
    budget: float | str | None  # type: ignore[assignment]
    variants: bool


class MethodV2(MethodV1):
    components: int | None
    seed: int


class RecordV2(RecordV1):
    confounders: dict[str, float]
    model_discriminates: bool


class TopicV2(Struct):
    language: str
    familiarities: dict[str, float]
    mean: float
    word_variance: float
    speaker_variance: float


class NormsV2(NormsV1):
    topic: TopicV2 | None
    without_fillers: tuple[int, int] | None
    controls: ControlNormsV1 | None


class TranscriptV2(TranscriptV1):
    metadata: dict[Literal["task"], str]


class ExampleV2(ExampleV1):
    transcript: TranscriptV2


class CardV2(CardV1):
    """Its probabilities take the labels to be equally likely."""

    settings: BuildV2
    method: MethodV2
    record: RecordV2
    norms: dict[str, NormsV2]  # type: ignore[assignment]
    examples: tuple[ExampleV2, ...]
    reading: dict[str, tuple[str, ...]]
    memory: float | None
    cohort: tuple[str, ...]


CARDS: dict[int, type[CardV1]] = {1: CardV1, 2: CardV2}


def encode(screener: Screener) -> bytes:
    labelled = isinstance(screener.blend, LabelBlend)
    card = CardV2(
        name=screener.name,
        fingerprint=screener.fingerprint,
        data=screener.data_digest,
        task=msgspec.to_builtins(screener.task),
        settings=_as(BuildV2, vars(screener.build) | {"borrowed": bool(screener.build.preset)}),
        method=_as(MethodV2, screener.method),
        models={role: (model.name, model.identity) for role, model in screener.models.items()},
        spaces=screener.spaces,
        blend=_as(LabelBlendV1, screener.blend) if labelled else _as(NumberBlendV1, screener.blend),
        threshold=screener.threshold,
        sensitivity=screener.method.sensitivity,
        record=_as(RecordV2, screener.record),
        norms=_as(dict[str, NormsV2], screener.norms),
        examples=tuple(_as(ExampleV2, example) for example in screener.examples),
        reading=dict(screener.reading or {}),
        memory=screener.membership_auc,
        cohort=screener.cohort,
    )
    described = np.frombuffer(msgspec.json.encode(card), np.uint8)
    arrays = screener.arrays | {"card": described, "format": np.array([FORMAT])}
    return safetensors.numpy.save(arrays | {"checksum": _checksum(arrays)})


def decode(content: bytes, origin: object) -> Screener:
    damaged = DeltaKnnError(
        f"{origin} is not a screener, or is damaged.",
        "Get another copy: `deltaknn export screener` writes one.",
    )
    try:
        arrays = safetensors.numpy.load(content)
        if (version := int(arrays["format"].max())) > FORMAT:
            raise DeltaKnnError(
                f"{origin} was written by a newer deltaknn (screener format {version}).",
                "Upgrade deltaknn to use it.",
            )
        if not np.array_equal(arrays.pop("checksum"), _checksum(arrays)):
            raise damaged
        del arrays["format"]
        card = msgspec.json.decode(arrays.pop("card").tobytes(), type=CARDS[version])
        return _screener(card, arrays)
    except (safetensors.SafetensorError, KeyError, ValueError, msgspec.DecodeError):
        raise damaged from None


def _screener(card: CardV1, arrays: Arrays) -> Screener:
    second = card if isinstance(card, CardV2) else None
    method = _as(MethodSettings, card.method)
    labelled = isinstance(card.blend, LabelBlendV1)
    return Screener(
        name=card.name,
        fingerprint=card.fingerprint,
        data_digest=card.data,
        task=_as(Task, card.task),
        build=replace(
            _as(BuildSettings, card.settings),
            variants=second.settings.variants if second else False,
            preset="paper" if card.settings.borrowed else None,
        ),
        method=replace(method, sensitivity=card.sensitivity, equal_priors=second is not None),
        models={role: RequiredModel(*model) for role, model in card.models.items()},
        spaces=card.spaces,
        blend=_as(LabelBlend, card.blend) if labelled else _as(NumberBlend, card.blend),
        threshold=card.threshold if card.sensitivity else None,
        record=_as(TrackRecord, card.record),
        norms=_as(dict[str, TrainingNorms], card.norms) if second else {"": _first_norms(card)},
        examples=tuple(_as(Example, example) for example in card.examples),
        arrays=arrays,
        reading=second.reading if second else None,
        membership_auc=second.memory if second else None,
        cohort=second.cohort if second else (),
    )


def _first_norms(card: CardV1) -> TrainingNorms:
    """The first format's ranges are of measures that were defined otherwise, so they are made
    again from its texts, if it has them.
    """
    examples = [_as(Example, example) for example in card.examples]
    again = TrainingNorms.of(examples, _as(Task, card.task))
    return replace(_as(TrainingNorms, card.norms), ranges=again.ranges, controls=again.controls)


def _as(shape: type[Shape], value: object) -> Shape:
    """Field by field, where the names are still the same."""
    return msgspec.convert(msgspec.to_builtins(value), shape)


def _checksum(arrays: Arrays) -> np.ndarray:
    checksum = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        checksum.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return np.frombuffer(checksum.digest(), np.uint8)
