"""The matrix of a build, derived from the stored replies."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deltaknn_cli.core.builds import Build, planned_cells, sampled_cells
from deltaknn_cli.core.errors import some
from deltaknn_cli.core.matrix import DeltaMatrix
from deltaknn_cli.core.transcripts import Example, transcripts_of
from deltaknn_cli.workflows.workspace import Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredMatrix:
    matrix: DeltaMatrix
    calls_stored: int
    calls_planned: int
    finished: bool


def stored_matrix(workspace: Workspace, build: Build, examples: Sequence[Example]) -> StoredMatrix:
    """Only the build's own cells count, so the matrix does not depend on what else was built."""
    examples = build.members(examples)
    if not examples:
        return StoredMatrix(DeltaMatrix((), np.empty((0, 0))), 0, 0, finished=False)
    if build.imported_from:
        matrix = workspace.store.builds.imported_matrix(build, examples)
        known = np.isfinite(matrix.delta)
        covered = np.flatnonzero(known.any(axis=0) | known.any(axis=1)).tolist()
        cells = int(known.sum())
        return StoredMatrix(matrix.take(covered), cells, cells, finished=bool(covered))
    contexts = [(), *((example,) for example in examples)]
    scores = np.array(
        [
            workspace.store.replies.scores(build.recipe, contexts, run, transcripts_of(examples))
            for run in range(build.settings.runs)
        ]
    )
    zero_shot_row = np.ones(len(examples), bool)
    planned = np.vstack([zero_shot_row, planned_cells(examples, build.fraction)])
    # Which cells cover a row depends on the other texts, so a missing one is left to completion.
    required = np.vstack([zero_shot_row, sampled_cells(examples, build.fraction)])
    stored = np.isfinite(scores)
    mean = np.where(planned, scores.mean(axis=0), np.nan)
    return StoredMatrix(
        DeltaMatrix.from_probabilities(examples, workspace.task.positive, mean[0], mean[1:]),
        calls_stored=int((stored & planned).sum()),
        calls_planned=int(planned.sum()) * build.settings.runs,
        finished=bool(stored[:, required].all()),
    )


def warn_of_uncovered(workspace: Workspace, imported: DeltaMatrix) -> None:
    if absent := set(workspace.examples) - set(imported.examples):
        ids = some(sorted(example.transcript.id for example in absent))
        log.warning("Not in the imported matrix, so Delta-KNN does not use them: %s.", ids)
