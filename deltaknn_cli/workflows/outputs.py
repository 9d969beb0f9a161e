"""Checks where results will go before the work is done, so that none is wasted and nothing lost."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.files import require_writable
from deltaknn_cli.core.task import load_task
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.options import StoredDataset
from deltaknn_cli.readers.reading import holds_data
from deltaknn_cli.store.store import NoStoreError, is_database, open_store
from deltaknn_cli.workflows.ingesting.ingest import known_in

TABLES = (".csv", ".xlsx", ".sav")


def check_outputs(
    *,
    inputs: Sequence[Path] = (),
    db: Path | None = None,
    **by_extension: Path | None,
) -> None:
    """Refuses an output that cannot be written, or that would overwrite data.

    For example, `check_outputs(csv=output, html=report, db=db)`.
    """
    named = [output for output in by_extension.values() if output]
    if len({output.resolve() for output in named}) < len(named):
        raise UsageError(f"{named[0]} is named for two outputs.", "Give each its own file.")
    for output in named:
        if output.is_file() and (reason := _reason_to_keep(output, inputs, db)):
            raise DeltaKnnError(f"{output} {reason}.", "Choose another name for the output.")
        require_writable(output)
    for extension, file in by_extension.items():
        if file:
            _check_extension(file, extension)


def _check_extension(file: Path, extension: str) -> None:
    suffix = file.suffix.lower().removeprefix(".")
    if suffix not in (extension, "") and (suffix, extension) != ("htm", "html"):
        raise UsageError(
            f"{file} would hold {extension.upper()}, as deltaknn does not write .{suffix} here.",
            f"Name it {file.with_suffix(f'.{extension}')}.",
        )


def _reason_to_keep(file: Path, inputs: Sequence[Path], db: Path | None) -> str | None:
    if is_database(file):
        return "is a store"
    read = file.suffix.lower() in FORMATS or file in inputs
    if read and any(file.resolve().is_relative_to(path.resolve()) for path in inputs):
        return "is also being read"
    if not (read and db):
        return None
    datasets = [(load_task(), StoredDataset())]
    with suppress(NoStoreError), open_store(db) as store:
        tasks = store.documents.tasks()
        datasets += [(task, known_in(store, name)) for name, task in tasks.items()]
    sources = {document.file for _, known in datasets for document in known.documents.values()}
    if file.resolve() in {Path(source).resolve() for source in sources}:
        return "holds transcripts that were ingested"
    if file.suffix.lower() in TABLES and any(holds_data(file, *dataset) for dataset in datasets):
        return "holds transcripts, labels or facts, and is no table that deltaknn wrote"
    return None
