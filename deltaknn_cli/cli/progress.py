"""A progress bar, or a line now and then where stderr is a log file."""

import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

from deltaknn_cli.cli.rendering import text

SECONDS_BETWEEN_LINES = 30


class ProgressBar:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._display = Progress(
            SpinnerColumn(),
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not console.is_interactive,
        )
        self._task = self._display.add_task("Preparing", total=None)
        self._reset("Preparing", 0, None)

    def _reset(self, description: str, steps: int, calls: int | None) -> None:
        self._description, self._steps, self._calls = description, steps, calls
        self._steps_done = self._calls_done = 0
        self._started = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_interactive:
            self._display.stop()

    def start(self, description: str, steps: int, calls: int | None = None) -> None:
        self._reset(description, steps, calls)
        self.advance()

    def advance(self, steps: int = 0, calls: int = 0) -> None:
        self._steps_done += steps
        self._calls_done += calls
        now = time.monotonic()
        # Rows differ in length, so calls give the better forecast where their number is known.
        done = (
            self._calls_done / self._calls
            if self._calls
            else self._steps_done / max(self._steps, 1)
        )
        counted = f" {self._steps_done}/{self._steps}" if self._steps > 1 else ""
        parts = [f"{self._description}{counted}"]
        if self._calls_done:
            parts.append(f"{self._calls_done / max(now - self._started, 1e-3):.1f} calls/s")
        if 0 < done < 1:
            parts.append(
                f"{timedelta(seconds=round((now - self._started) * (1 - done) / done))} left"
            )
        line = ", ".join(parts)
        self._display.update(self._task, description=line, total=1, completed=min(done, 0.999))
        if not self._console.is_interactive and now - self._last_line > SECONDS_BETWEEN_LINES:
            self._last_line = now
            self._console.print(text(line), soft_wrap=True)
