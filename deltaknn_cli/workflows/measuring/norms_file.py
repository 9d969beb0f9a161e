"""A file of norms: JSON with means and covariances, and nothing of any one person.

These structs are the file's format, and never change.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.task import Task
from deltaknn_cli.methods.profiling.control_norms import ControlNorms

LARGEST_FILE = 1 << 24


class MomentsV1(Struct):
    people: int
    facts: tuple[Literal["age", "education", "sex"], ...]
    means: tuple[float, ...]
    covariances: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        sizes = {len(self.facts) + 1, *map(len, (self.means, self.covariances, *self.covariances))}
        if len(sizes) > 1 or self.people <= len(self.means):
            raise ValueError("the moments do not fit together")


class RegressionNormV1(Struct):
    scale: float
    power: float
    everyone: MomentsV1
    adjusted: MomentsV1 | None


class ConstantNormV1(Struct):
    value: float
    below: int
    equal: int
    above: int


class ControlNormsV1(Struct):
    people: int
    language: str
    sources: tuple[str, ...]
    core_words: tuple[str, ...]
    varying: dict[str, RegressionNormV1]
    constant: dict[str, ConstantNormV1]


class NormsFileV1(Struct, kw_only=True):
    deltaknn_norms: Literal[1]
    task: dict[str, Any]
    controls: dict[str, ControlNormsV1]


@dataclass(frozen=True)
class TaskNorms:
    """Norms, with the task that the controls were given."""

    task: Task
    controls: dict[str, ControlNorms]
    """For those of `task.parts` that enough controls did."""


def encode(norms: TaskNorms) -> bytes:
    file = msgspec.convert({"deltaknn_norms": 1, **msgspec.to_builtins(norms)}, NormsFileV1)
    return msgspec.json.format(msgspec.json.encode(file))


def read(path: Path) -> TaskNorms:
    try:
        with path.open("rb") as stream:
            file = msgspec.json.decode(stream.read(LARGEST_FILE), type=NormsFileV1)
        return msgspec.convert(msgspec.to_builtins(file), TaskNorms)
    except msgspec.DecodeError as error:
        raise DeltaKnnError(
            f"{path} is not a file of norms that this deltaknn can read: {error}.",
            "Get another copy, which `deltaknn export norms` writes, or upgrade deltaknn.",
        ) from None
