"""A delta matrix as `export matrix` writes it, matched to a dataset's examples."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from deltaknn_cli.core.decoding import read_text
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.matrix import Cells, DeltaMatrix
from deltaknn_cli.core.spreadsheets import as_text
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example

HEADER = ["demonstration", "label"]
ESTIMATE_MARK = "~"
LARGEST_FILE = 1 << 29

_HEADER_ROW = re.compile(
    rf'(?<![^\r\n])[ "]*{HEADER[0]}[ "]*(?P<separator>[,;\t])[ "]*{HEADER[1]}\b', re.IGNORECASE
)


class MatrixFile:
    """Reads a delta matrix from a CSV file, and checks its ids and labels against a dataset."""

    def __init__(self, path: Path, task: Task, examples: Sequence[Example]) -> None:
        self._path = path
        self._task = task
        self._examples = examples
        ids = [example.transcript.id for example in examples]
        # An id that a spreadsheet would take for a formula was exported with an apostrophe.
        self._positions = {spell(id_): i for spell in (as_text, str) for i, id_ in enumerate(ids)}

    def matrix(self) -> DeltaMatrix:
        """The matrix, read a row at a time, as the table of a sampled one is mostly empty."""
        header, rows = self._table()
        columns = np.array(self._located(header[len(HEADER) :]), np.intp)
        ids, parts = [], [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
        for row in rows:
            ids.append(row[0])
            [position] = self._located(row[:1])
            if len(row) < len(HEADER) + len(columns) or any(row[len(HEADER) + len(columns) :]):
                raise _not_a_matrix(self._path, f"the row of {row[0]} has the wrong length")
            self._check_label(self._examples[position], row[1])
            cells = row[len(HEADER) :]
            filled = [j for j, cell in enumerate(cells) if cell and cell[0] != ESTIMATE_MARK]
            deltas = np.array([self._delta(cells[j], row[0]) for j in filled])
            parts.append((np.full(len(filled), position), columns[filled], deltas))
        self._located(ids)
        demonstrations, targets, values = map(np.concatenate, zip(*parts, strict=True))
        matrix = DeltaMatrix.of(self._examples, Cells(demonstrations, targets), values)
        if not len(matrix.values):
            raise _not_a_matrix(self._path, "it holds no value")
        return matrix

    def _table(self) -> tuple[list[str], Iterator[list[str]]]:
        """The header and the rest. A spreadsheet may have changed the separator, or added rows."""
        if self._path.stat().st_size > LARGEST_FILE:
            raise _not_a_matrix(self._path, f"it is larger than {LARGEST_FILE >> 20} MB")
        text = read_text(self._path)
        if not (header := _HEADER_ROW.search(text)):
            raise _not_a_matrix(self._path, f"no row begins with {','.join(HEADER)}")
        rows = self._rows(text[header.start() :], header["separator"])
        return list(filter(None, next(rows))), rows

    def _rows(self, text: str, separator: str) -> Iterator[list[str]]:
        try:
            # StringIO would copy the text, at four bytes a letter.
            lines = (line[0] + "\n" for line in re.finditer(r"[^\r\n]+", text))
            for row in csv.reader(lines, delimiter=separator):
                if any(cells := list(map(str.strip, row))):
                    yield cells
        except csv.Error:
            raise _not_a_matrix(self._path, "a quotation mark is never closed") from None

    def _located(self, ids: list[str]) -> list[int]:
        if unknown := [id_ for id_ in ids if id_ not in self._positions]:
            raise DeltaKnnError(
                f"{self._path} has ids that are not labelled texts here: {some(unknown)}.",
                "Ingest them first. If Excel saved the file, check that it kept leading zeros.",
            )
        if len(set(ids)) < len(ids):
            raise _not_a_matrix(self._path, "an id appears twice")
        return [self._positions[id_] for id_ in ids]

    def _check_label(self, example: Example, spelling: str) -> None:
        if self._task.label_spelt(spelling.removeprefix("'")) != example.label:
            raise DeltaKnnError(
                f"{self._path} labels {example.transcript.id} {spelling}, and the store labels it "
                f"{example.label}.",
                "A delta holds only for the labels it was measured with, so make them agree.",
            )

    def _delta(self, cell: str, row: str) -> float:
        if cell.lower() in ("na", "nan"):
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
