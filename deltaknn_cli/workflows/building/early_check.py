"""Tells from a build's first rows whether the model can tell the labels apart at all."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from deltaknn_cli.core.predictions import Reply
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.workflows.building.plan import BuildPlan, PendingRow

CELLS_A_TEXT, MOST_CELLS = 6, 1_000
FEWEST_OF_A_LABEL = 10
"""With fewer, a good model could not be told from a guessing one."""
CHANCE = 0.05

log = logging.getLogger(__name__)


class EarlyCheck:
    """Judges each text by its one-shot replies, each less its row's mean, and says so once."""

    def __init__(self, task: Task, examples: Sequence[Example], plan: BuildPlan) -> None:
        self._positive = task.order.index(task.positive)
        self._is_case = {e.transcript.digest: e.label == task.positive for e in examples}
        self._about = f" in {plan.build.task}" * bool(plan.build.task)
        self._scores: dict[str, list[float]] = defaultdict(list)
        wanted = min(CELLS_A_TEXT * plan.documents, MOST_CELLS)
        # Near the end of a build, the screener's record will soon say more.
        self._to_come = wanted if 1.5 * wanted < plan.calls_missing else 0

    def add(self, row: PendingRow, replies: Sequence[Reply]) -> None:
        if self._to_come <= 0 or not row.context or len(replies) < 2:
            return
        scores = np.array([reply.probabilities[self._positive] for reply in replies])
        for target, score in zip(row.targets, scores - scores.mean(), strict=True):
            self._scores[target.digest].append(score)
        self._to_come -= len(replies)
        if self._to_come <= 0:
            self._tell()

    def _tell(self) -> None:
        from scipy.stats import mannwhitneyu

        cases, others = (
            [np.mean(own) for text, own in self._scores.items() if self._is_case[text] == side]
            for side in (True, False)
        )
        if min(len(cases), len(others)) < FEWEST_OF_A_LABEL:
            return
        test = mannwhitneyu(cases, others, alternative="greater")
        figure = f"AUC {test.statistic / len(cases) / len(others):.2f}, where 0.5 is guessing"
        if test.pvalue < CHANCE:
            log.info(f"So far, the model tells the groups apart{self._about} ({figure}).")
        else:
            log.warning(
                f"So far, the model does not tell the groups apart{self._about} ({figure}). The "
                "build goes on, and the screener has other methods too. To try a better model, "
                "press Ctrl-C and see `deltaknn models list`."
            )
