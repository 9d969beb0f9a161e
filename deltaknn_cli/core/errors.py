"""Errors that the user can mend, and lists of names for their messages.

Only a `Doubt` may quote a transcript's words.
"""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

REINSTALL = "In the folder that you installed from, run `python3 install.py`."


class DeltaKnnError(Exception):
    """What went wrong and, where there is one, the way to fix it."""

    def __init__(self, problem: str, fix: str = "") -> None:
        between = "\n" if "\n" in problem + fix else " "
        super().__init__(f"{problem}{between}{fix}".strip())
        self.problem = problem
        self.fix = fix


class UsageError(DeltaKnnError):
    """The options are wrong whatever the data."""


class PromptTooLongError(DeltaKnnError):
    """A prompt does not fit the model's context. Prompts are never cut."""


@dataclass(frozen=True)
class Choice:
    """One answer to a doubt, and the flag that gives it."""

    meaning: str
    """Completes "If ...", as in `they are notes`."""
    flag: str
    """Without its dashes, as in `leave-out`."""
    value: str | None = None

    def __str__(self) -> str:
        return f"--{self.flag}" + ("" if self.value is None else f" {shlex.quote(self.value)}")


class Doubt(DeltaKnnError):  # noqa: N818
    """A question that only the user can answer: with a flag, or when asked at a terminal."""

    def __init__(self, problem: str, choices: Sequence[Choice], otherwise: str = "") -> None:
        fixes = [f"If {choice.meaning}, add {choice}." for choice in choices]
        super().__init__(problem, "\n".join(filter(None, [*fixes, otherwise])))
        self.choices = tuple(choices)
        self.otherwise = otherwise
        """What to do if no choice is right."""


class ManyErrors(DeltaKnnError):  # noqa: N818
    """Every problem of one attempt, so that the user can fix them all before the next."""

    def __init__(self, errors: Sequence[DeltaKnnError]) -> None:
        lines = "".join("\n- " + str(error).replace("\n", "\n  ") for error in errors)
        super().__init__(f"{len(errors)} problems were found, and nothing was changed:{lines}")
        self.errors = tuple(errors)


@contextmanager
def plain_file_errors() -> Iterator[None]:
    """Turns an `OSError` into a message that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise DeltaKnnError(
            f"{place}{error.strerror or error}.", "Check the path, its permissions and the disk."
        ) from error


def raise_all(errors: Sequence[DeltaKnnError]) -> None:
    if errors:
        raise errors[0] if len(errors) == 1 else ManyErrors(errors)


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def listed(names: Iterable[str]) -> str:
    """All the names, as in `a, b and c`."""
    *others, last = [*names] or [""]
    return f"{', '.join(others)} and {last}" if others else last
