"""The commands as methods. Each returns what the command prints with `--json`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from deltaknn_cli.api.base import AnyPath
from deltaknn_cli.api.data import DataCommands
from deltaknn_cli.api.evaluation import EvaluationCommands
from deltaknn_cli.api.screening import ScreeningCommands
from deltaknn_cli.api.setup import SetupCommands
from deltaknn_cli.api.speech import SpeechCommands
from deltaknn_cli.api.upkeep import UpkeepCommands
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.reports.records import Record, plain
from deltaknn_cli.reports.screener_records import build_record
from deltaknn_cli.studies.screeners.building import build_and_fit
from deltaknn_cli.workflows.choices import Choices


@dataclass(frozen=True)
class Lab(
    DataCommands,
    EvaluationCommands,
    ScreeningCommands,
    SetupCommands,
    SpeechCommands,
    UpkeepCommands,
):
    """A store on disk. Each call opens and closes it, so there is nothing to close."""

    def build(
        self,
        *,
        dataset: str = "train",
        resume: bool = False,
        fit: bool = True,
        **recipe: Annotated[Any, Choices],
    ) -> Record:
        """The other keywords are `build-matrix`'s flags, such as `model` and `budget`."""
        with self._open(dataset) as opened:
            return plain(build_record(build_and_fit(opened, Choices(**recipe), resume, fit=fit)))


def open_store(
    path: AnyPath = "deltaknn.db",
    *,
    gpu_layers: int | None = None,
    threads: int | None = None,
    allow_remote: bool = False,
) -> Lab:
    """The first `ingest` makes the file."""
    return Lab(Path(path).absolute(), Runtime(gpu_layers, threads, allow_remote=allow_remote))
