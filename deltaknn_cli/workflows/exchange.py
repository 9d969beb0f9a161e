"""The delta matrix as a table that leaves the store, and as one that comes in."""

import csv
import io
import logging
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.decoding import read_text
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.matrix import DeltaMatrix, comparable
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.spreadsheets import as_text
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.engines.model_files import sha256
from deltaknn_cli.methods.completion import completed
from deltaknn_cli.workflows.choices import Choices
from deltaknn_cli.workflows.stored_matrix import stored_matrix
from deltaknn_cli.workflows.workspace import Workspace

HEADER = ["demonstration", "label"]
ESTIMATE_MARK = "~"
LARGEST_FILE = 1 << 29

log = logging.getLogger(__name__)

Cell = str | float | None


def matrix_table(workspace: Workspace, with_estimates: bool) -> list[list[Cell]]:
    """The last build's matrix, a row for each demonstration. Estimated cells start with `~`."""
    stored = stored_matrix(workspace, workspace.require_build(), workspace.examples)
    if not stored.finished:
        log.warning("The matrix is unfinished: `deltaknn build-matrix --resume` finishes it.")
    elif stored.matrix.unmeasured.any() and not with_estimates:
        log.info("Cells outside the budget are left empty. --completed gives their estimates.")
    shown = completed(stored.matrix) if with_estimates else stored.matrix
    measured, shown = (
        each.sorted_by(lambda example: example.transcript.id) for each in (stored.matrix, shown)
    )
    table: list[list[Cell]] = [[*HEADER, *(each.transcript.id for each in shown.examples)]]
    for example, row, estimated in zip(
        shown.examples, shown.delta, measured.unmeasured, strict=True
    ):
        cells = map(_cell, row.tolist(), estimated.tolist())
        table.append([example.transcript.id, example.label, *cells])
    return table


def _cell(delta: float, estimated: bool) -> Cell:
    if math.isnan(delta):
        return None
    return f"{ESTIMATE_MARK}{delta:.6f}" if estimated else delta


@dataclass(frozen=True)
class Imported:
    documents: int
    cells: int
    origin: str


def import_matrix(workspace: Workspace, path: Path, choices: Choices) -> Imported:
    """The table becomes the last build. No reply is touched."""
    matrix = _MatrixFile(workspace, path).matrix()
    if not (cells := int(np.isfinite(matrix.delta).sum())):
        raise _not_a_matrix(path, "it holds no value")
    origin = f"{path.name}, sha256 {sha256(path)}, on {datetime.now():%Y-%m-%d %H:%M:%S}"
    last = workspace.last_build
    settings = choices.over(last.settings if last else BuildSettings())
    settings = replace(settings, budget=1.0, representatives=None)
    build = Build(workspace.dataset, settings, recipe="", fraction=1.0, imported_from=origin)
    workspace.store.builds.remember(build, matrix)
    covered = stored_matrix(workspace, build, workspace.examples).matrix.examples
    if absent := sorted(each.transcript.id for each in set(workspace.examples) - set(covered)):
        log.warning(f"Not in {path}, so Delta-KNN will not use them: {some(absent)}.")
    return Imported(len(covered), cells, origin)


class _MatrixFile:
    def __init__(self, workspace: Workspace, path: Path) -> None:
        self._path = path
        self._task = workspace.task
        self._examples = workspace.examples
        self._positions = {
            spelling: position
            for spell in (as_text, str)
            for position, example in enumerate(self._examples)
            for spelling in [spell(example.transcript.id)]
        }

    def matrix(self) -> DeltaMatrix:
        (_, _, *targets), *rows = self._rows()
        columns = self._located(targets)
        delta = np.full((len(self._examples),) * 2, np.nan)
        for position, row in zip(self._located([row[0] for row in rows]), rows, strict=True):
            if len(row) < len(HEADER) + len(columns) or any(row[len(HEADER) + len(columns) :]):
                raise _not_a_matrix(self._path, f"the row of {row[0]} has the wrong length")
            self._check_label(self._examples[position], row[1])
            delta[position, columns] = [
                self._delta(cell, row[0]) for cell in row[2:][: len(columns)]
            ]
        return DeltaMatrix(
            tuple(self._examples), np.where(comparable(self._examples), delta, np.nan)
        )

    def _rows(self) -> list[list[str]]:
        """From the header on. A spreadsheet may have changed the separator, or added rows."""
        if self._path.stat().st_size > LARGEST_FILE:
            raise _not_a_matrix(self._path, f"it is larger than {LARGEST_FILE >> 20} MB")
        text = read_text(self._path)
        for separator in ",;\t":
            try:
                read = list(csv.reader(io.StringIO(text, newline=None), delimiter=separator))
            except csv.Error:
                continue
            rows = [[cell.strip() for cell in row] for row in read if "".join(row).strip()]
            for start, row in enumerate(rows):
                if [cell.lower() for cell in row[:2]] == HEADER:
                    return [list(filter(None, row)), *rows[start + 1 :]]
        raise _not_a_matrix(self._path, f"no row begins with {','.join(HEADER)}")

    def _located(self, ids: list[str]) -> list[int]:
        if unknown := [each for each in ids if each not in self._positions]:
            raise DeltaKnnError(
                f"{self._path} has ids that are not labelled texts here: {some(unknown)}.",
                "Ingest them first. If Excel saved the file, check that it kept leading zeros.",
            )
        if len(set(ids)) < len(ids):
            raise _not_a_matrix(self._path, "an id appears twice")
        return [self._positions[each] for each in ids]

    def _check_label(self, example: Example, spelling: str) -> None:
        if self._task.label_spelt(spelling.removeprefix("'")) != example.label:
            raise DeltaKnnError(
                f"{self._path} labels {example.transcript.id} {spelling}, and the store labels it "
                f"{example.label}.",
                "A delta holds only for the labels it was measured with, so make them agree.",
            )

    def _delta(self, cell: str, row: str) -> float:
        if cell.lower() in ("", "na", "nan") or cell.startswith(ESTIMATE_MARK):
            return np.nan
        with suppress(ValueError):
            if -1 <= (delta := float(cell.replace(",", "."))) <= 1:
                return delta
        raise _not_a_matrix(self._path, f"the row of {row} has a cell that is not from -1 to 1")


def _not_a_matrix(path: Path, cause: str) -> DeltaKnnError:
    return DeltaKnnError(
        f"{path} is not a delta matrix: {cause}.",
        "Give a file as `deltaknn export matrix` writes it.",
    )
