"""At a terminal, a doubt about the user's files is a question and not a refusal."""

import sys
from collections.abc import Callable
from typing import Protocol, Self, TypeVar

import typer

from deltaknn_cli.cli.terminal import tell
from deltaknn_cli.core.errors import Choice, DeltaKnnError, Doubt, ManyErrors


class Answerable(Protocol):
    def answered(self, choice: Choice) -> Self: ...


Options = TypeVar("Options", bound=Answerable)
Result = TypeVar("Result")


def asking(attempt: Callable[[Options], Result], options: Options) -> Result:
    """Tries again with each answer as a flag, since one answer may settle other doubts too."""
    while True:
        try:
            return attempt(options)
        except (Doubt, ManyErrors) as error:
            errors = error.errors if isinstance(error, ManyErrors) else (error,)
            doubts = [doubt for doubt in errors if isinstance(doubt, Doubt) and doubt.choices]
            # Answers would be wasted on an attempt that fails anyway.
            if len(doubts) < len(errors) or not at_a_terminal():
                raise
            options = options.answered(_ask(doubts[0]))


def at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _ask(doubt: Doubt) -> Choice:
    """There is no default, so that a hasty Enter settles nothing."""
    tell(doubt.problem, "yellow")
    choices = {str(number): choice for number, choice in enumerate(doubt.choices, 1)}
    for number, choice in choices.items():
        tell(f"  {number}. {choice.meaning[:1].upper()}{choice.meaning[1:]} ({choice})")
    tell("  0. None of these: stop")
    while (answer := typer.prompt("Which is it?", err=True).strip()) not in choices:
        if answer == "0":
            raise DeltaKnnError("Stopped, and nothing was changed.", doubt.otherwise)
        tell(f"Type a number from 0 to {len(choices)}.")
    return choices[answer]
