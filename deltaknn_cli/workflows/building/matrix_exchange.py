"""The delta matrix as a table that leaves the store, and as one that comes in."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from deltaknn_cli.core.builds import Build, settings_of
from deltaknn_cli.core.matrix import DeltaMatrix, ReadableDeltaMatrix
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.engines.model_files import locate, sha256
from deltaknn_cli.methods.selection.completion import completed
from deltaknn_cli.readers.matrix_file import ESTIMATE_MARK, HEADER, MatrixFile
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import PAPERS_METHOD, BuildOptions
from deltaknn_cli.workflows.resources.stored_matrix import stored_matrix, warn_of_uncovered

log = logging.getLogger(__name__)


def matrix_table(dataset: OpenDataset, with_estimates: bool) -> tuple[Iterator[list[Cell]], int]:
    """The last build's matrix, and its number of rows. Estimated cells start with `~`."""
    stored = stored_matrix(dataset, dataset.require_build(), dataset.examples)
    if not stored.finished:
        log.warning("The matrix is unfinished: `%s --resume` finishes it.", dataset.build_command)
    elif not stored.matrix.is_full and not with_estimates:
        log.info("Cells outside the budget are left empty. --completed gives their estimates.")
    measured = stored.matrix
    shown = completed(measured) if with_estimates else measured
    return _rows(measured, shown), len(measured.examples)


def _rows(measured: DeltaMatrix, shown: ReadableDeltaMatrix) -> Iterator[list[Cell]]:
    """The table's rows, one at a time, as a sampled matrix is far smaller than its table."""
    order = measured.order_by(lambda example: example.transcript.id)
    yield [*HEADER, *(shown.examples[j].transcript.id for j in order)]
    for row in order.tolist():
        example = shown.examples[row]
        deltas, estimated = shown.at(row, order), np.isnan(measured.at(row, order))
        cells: list[Cell] = [None] * len(order)
        for j in np.flatnonzero(np.isfinite(deltas)).tolist():
            cells[j] = f"{ESTIMATE_MARK}{deltas[j]:.6f}" if estimated[j] else float(deltas[j])
        yield [example.transcript.id, example.label, *cells]


@dataclass(frozen=True)
class ImportedMatrix:
    """What `import matrix` took in."""

    documents: int
    cells: int
    origin: str
    settings: BuildSettings


def import_matrix(dataset: OpenDataset, path: Path, build_options: BuildOptions) -> ImportedMatrix:
    """Makes a table the dataset's last build. No reply is touched."""
    matrix = MatrixFile(path, dataset.task, dataset.examples).matrix()
    origin = f"{path.name}, sha256 {sha256(path)}, on {datetime.now():%Y-%m-%d %H:%M:%S}"
    settings = settings_of(dataset.last_build)
    settings = build_options.over(replace(settings, preset="paper", **PAPERS_METHOD))
    model = locate(build_options.model).name if build_options.model else settings.model
    settings = replace(settings, model=model, representatives=None)
    build = Build(dataset.name, settings, recipe="", fraction=1.0, imported_from=origin)
    build = replace(build, task=dataset.part or "")
    dataset.store.builds.remember(build, matrix)
    covered = stored_matrix(dataset, build, dataset.examples).matrix
    warn_of_uncovered(dataset, covered)
    return ImportedMatrix(len(covered.examples), len(matrix.values), origin, settings)
