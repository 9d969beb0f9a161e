"""The person at the terminal. Results go to stdout; progress, notices and questions to stderr."""

import io
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import typer
from rich.console import Console

from deltaknn_cli.cli.progress import ProgressBar
from deltaknn_cli.cli.rendering import draw, text
from deltaknn_cli.commands.requests import Interrupted
from deltaknn_cli.core.errors import Choice, DeltaKnnError, Doubt, UsageError, plain_file_errors
from deltaknn_cli.core.spreadsheets import visible
from deltaknn_cli.reports.blocks import Block

NOTICES = {
    logging.INFO: ("", "dim"),
    logging.WARNING: ("Warning: ", "yellow"),
    logging.ERROR: ("Error: ", "red"),
}

stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True)


class TerminalUser:
    def __init__(self, as_json: bool, yes: bool) -> None:
        self._as_json, self._yes = as_json, yes

    def progress(self) -> ProgressBar:
        return ProgressBar(stderr)

    def show(self, blocks: Iterable[Block]) -> None:
        if not self._as_json:
            draw(blocks, stdout)

    def confirms(self, question: str) -> bool:
        if self._yes:
            return True
        print(f"{visible(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def settles(self, doubt: Doubt) -> Choice | None:
        """There is no default, so that a hasty Enter settles nothing."""
        if not at_a_terminal():
            return None
        _notify(doubt.problem, "yellow")
        choices = {str(number): choice for number, choice in enumerate(doubt.choices, 1)}
        for number, choice in choices.items():
            _notify(f"  {number}. {choice.meaning[:1].upper()}{choice.meaning[1:]} ({choice})")
        _notify("  0. None of these: stop")
        while (answer := typer.prompt("Which is it?", err=True).strip()) not in choices:
            if answer == "0":
                raise DeltaKnnError("Stopped, and nothing was changed.", doubt.otherwise)
            _notify(f"Type a number from 0 to {len(choices)}.")
        return choices[answer]


def at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _notify(words: str, style: str = "") -> None:
    stderr.print(text(words, style), soft_wrap=True)


class _Notices(logging.Handler):
    """Shows each notice once."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            prefix, style = NOTICES[record.levelno]
            _notify(prefix + message, style)


@contextmanager
def reporting() -> Iterator[None]:
    """Shows the package's notices, and turns its failures into a message and an exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("deltaknn_cli")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
    try:
        with plain_file_errors():
            yield
    except DeltaKnnError as error:
        _notify(f"Error: {error.problem}", "red")
        if error.fix:
            _notify(error.fix)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
    except KeyboardInterrupt as interrupt:
        if isinstance(interrupt, Interrupted):
            _notify(f"Stopped. {interrupt}")
        raise typer.Exit(130) from None
