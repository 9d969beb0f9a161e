"""How a setting is given: as a flag on the command line, and as a keyword in Python.

A dataclass field that is annotated with a `Flag` is both.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import Field, dataclass, fields
from pathlib import Path
from typing import Any, get_args

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Sequence[AnyPath]
Names = str | Sequence[str]


@dataclass(frozen=True)
class Flag:
    """How one setting appears on the command line."""

    help: str
    panel: str | None = None
    metavar: str | None = None
    envvar: str | None = None
    min: int | None = None
    max: int | None = None
    name: str | None = None
    """On the command line, if not the field's."""
    read: Callable[[Any], object] | None = None
    """From what was typed to the setting's value, where the two differ in type."""
    repeated: bool = False
    """`read` is given a list of all that was typed."""
    not_blank: bool = False
    """A script's unset variable arrives as an empty name."""
    hidden: bool = False


def flags_of(kind: Any) -> list[tuple[Field[Any], Flag]]:
    """The fields of a dataclass that have a `Flag`, each with its flag."""
    annotated = ((field, get_args(field.type)[1:]) for field in fields(kind))
    return [(field, note) for field, notes in annotated for note in notes if isinstance(note, Flag)]


def option_name(field: Field[Any], flag: Flag) -> str:
    return flag.name or f"--{field.name.replace('_', '-')}"


def comma_separated(typed: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in typed.split(",") if name.strip())


def as_names(names: Names | None) -> tuple[str, ...]:
    several = [names] if isinstance(names, str | os.PathLike) else names or ()
    return tuple(os.fspath(name) if isinstance(name, os.PathLike) else name for name in several)


def as_paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def as_path(path: AnyPath | None) -> Path | None:
    return Path(path) if path else None
