"""Checks where results will go before the work is done, so that none is wasted and nothing lost."""

from collections.abc import Sequence
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.store.store import is_database
from deltaknn_cli.workflows.ingest import ingested_files


def check_outputs(
    *outputs: Path | None, inputs: Sequence[Path] = (), db: Path | None = None
) -> None:
    named = [output for output in outputs if output]
    if len({output.resolve() for output in named}) < len(named):
        raise UsageError(f"{named[0]} is named for two outputs.", "Give each its own file.")
    for output in named:
        if output.is_dir() or not output.parent.is_dir():
            raise DeltaKnnError(
                f"{output} cannot be written.", "Name a file in a folder that exists."
            )
        if output.is_file() and (reason := _reason_to_keep(output, inputs, db)):
            raise DeltaKnnError(f"{output} {reason}.", "Choose another name for the output.")


def _reason_to_keep(file: Path, inputs: Sequence[Path], db: Path | None) -> str | None:
    if is_database(file):
        return "is a store"
    read = file.suffix.lower() in FORMATS or file in inputs
    if read and any(file.resolve().is_relative_to(each.resolve()) for each in inputs):
        return "is also being read"
    if read and db and file.resolve() in ingested_files(db):
        return "holds transcripts that were ingested"
    return None
