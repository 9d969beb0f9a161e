"""The matrix of a build, derived from the stored replies."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from deltaknn_cli.core.builds import Build, planned_cells
from deltaknn_cli.core.errors import some
from deltaknn_cli.core.matrix import Cells, DeltaMatrix, Floats, Indices
from deltaknn_cli.core.transcripts import Context, Example
from deltaknn_cli.workflows.dataset import OpenDataset

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredMatrix:
    """A build's matrix as far as it is stored, and how much of it that is."""

    matrix: DeltaMatrix
    calls_stored: int
    calls_planned: int
    finished: bool


def stored_matrix(dataset: OpenDataset, build: Build, examples: Sequence[Example]) -> StoredMatrix:
    """Derives a build's matrix from the stored replies.

    Only the build's own cells count, so the matrix does not depend on what else was built.
    """
    examples = build.members(examples)
    if not examples:
        nowhere = Cells(*np.empty((2, 0), np.intp))
        return StoredMatrix(DeltaMatrix((), nowhere, np.empty(0)), 0, 0, finished=False)
    if build.imported_from:
        matrix = dataset.store.builds.imported_matrix(build, examples)
        covered, count = np.union1d(*matrix.cells).tolist(), len(matrix.values)
        return StoredMatrix(matrix.take(covered), count, count, finished=bool(covered))
    cells, sampled = planned_cells(examples, build.fraction)
    by_run = [
        np.concatenate(
            [
                probabilities
                for _, _, probabilities in stored_rows(dataset, build, examples, cells, run)
            ]
        )
        for run in range(build.settings.distinct_runs)
    ]
    zero_shot, one_shot = np.split(np.mean(by_run, axis=0), [len(examples)])
    return StoredMatrix(
        DeltaMatrix.from_probabilities(examples, cells, zero_shot, one_shot),
        calls_stored=int(np.isfinite(by_run).sum()),
        calls_planned=np.size(by_run),
        # Which cells cover a row depends on the other texts, so a missing one is estimated.
        finished=bool(np.isfinite(zero_shot).all() and np.isfinite(one_shot[sampled]).all()),
    )


def stored_rows(
    dataset: OpenDataset, build: Build, examples: Sequence[Example], cells: Cells, run: int
) -> Iterator[tuple[Context, Indices, Floats]]:
    """The zero-shot row and then the others, each with its columns and their true labels'
    probabilities. NaN marks a reply that is not stored.
    """
    digests = np.array([example.transcript.digest for example in examples], object)
    truth, everyone = dataset.task.indices(examples), np.arange(len(examples))
    contexts: list[Context] = [(), *((example,) for example in examples)]
    rows = [everyone, *np.split(cells.columns, np.searchsorted(cells.rows, everyone[1:]))]
    with dataset.store.database.transaction():
        for context, columns in zip(contexts, rows, strict=True):
            asked = digests[columns].tolist(), truth[columns].tolist()
            probabilities = dataset.store.replies.probabilities(build.recipe, context, run, *asked)
            yield context, columns, np.array(probabilities)


def warn_of_uncovered(dataset: OpenDataset, imported: DeltaMatrix) -> None:
    if absent := set(dataset.examples) - set(imported.examples):
        ids = some(sorted(example.transcript.id for example in absent))
        log.warning("Not in the imported matrix, so Delta-KNN does not use them: %s.", ids)
