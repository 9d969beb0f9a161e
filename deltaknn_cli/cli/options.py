"""Options that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from deltaknn_cli.cli.progress import Bar
from deltaknn_cli.cli.terminal import tell
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.store.store import DEFAULT_DB as DEFAULT_DB
from deltaknn_cli.workflows.choices import EmbedderName as EmbedderName
from deltaknn_cli.workflows.choices import ModelName as ModelName
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.screening.repository import store_for

Commands = dict[str, Callable[..., None]]


def not_blank(name: str | None) -> str | None:
    """A script's unset variable arrives as an empty name."""
    if name is not None and not name.strip():
        raise BadParameter("The name is empty.")
    return name


Db = Annotated[Path, Option("--db", envvar="DELTAKNN_DB", help="The store.")]
Dataset = Annotated[str, Option(help="The dataset's name in the store.", callback=not_blank)]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


CountCalls = Annotated[bool, Option("--dry-run", help="Count the model calls to come.")]
Output = Annotated[Path | None, Option(metavar="FILE.csv", help="Also write a table.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a printable page.")]


def listed(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",") if name.strip())


@contextmanager
def working_on(
    db: Path, dataset: str, runtime: Runtime | None = None, screener: str | None = None
) -> Iterator[OpenDataset]:
    with store_for(db, screener) as store, Bar() as bar:
        yield OpenDataset(store, dataset, runtime or Runtime(), bar)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell("Stopped. The replies so far are stored: run the same command to go on.")
        raise
