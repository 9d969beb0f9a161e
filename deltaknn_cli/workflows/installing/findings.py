"""What `doctor` reports."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from deltaknn_cli.core.errors import DeltaKnnError

State = Literal["ok", "to do", "problem"]


@dataclass(frozen=True)
class Check:
    name: str
    state: State
    finding: str
    fix: str = ""


class AdviceError(DeltaKnnError):
    """Something that is worth doing, though nothing is broken."""


def checked(name: str, find: Callable[[], str], failure: State = "problem") -> Check:
    try:
        return Check(name, "ok", find())
    except DeltaKnnError as error:
        state = "to do" if isinstance(error, AdviceError) else failure
        return Check(name, state, error.problem, error.fix)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"
