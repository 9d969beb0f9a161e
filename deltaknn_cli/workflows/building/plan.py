"""What a build has yet to compute: the planned replies, less those that are stored."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from deltaknn_cli.core.builds import Build, budget_fraction, planned_cells
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Floats, Indices
from deltaknn_cli.core.predictions import ModelQuery
from deltaknn_cli.core.transcripts import Context, Example, Transcript
from deltaknn_cli.workflows.resources.stored_matrix import stored_rows
from deltaknn_cli.workflows.resources.stored_resources import StoredResources

# A template's end of turn and start of the answer, and the answer cue.
ANSWER_START_TOKENS = 9


@dataclass(frozen=True)
class Shard:
    """One machine's part of a build: part `number` of `count`, from 1.

    It takes whole rows, so its batches are those of a full build.
    """

    number: int = 1
    count: int = 1


class PendingRow(NamedTuple):
    """A row of the matrix that has yet to be computed. It is computed and committed whole."""

    context: Context
    run: int
    targets: list[Transcript]

    @property
    def queries(self) -> list[ModelQuery]:
        return [ModelQuery(self.context, target, self.run) for target in self.targets]


@dataclass(frozen=True)
class BuildPlan:
    """A build, and the rows that it has yet to compute."""

    build: Build
    documents: int
    rows: list[PendingRow]
    """Only what is missing."""
    calls_stored: int

    @property
    def calls_missing(self) -> int:
        return sum(len(row.targets) for row in self.rows)


def plan_build(resources: StoredResources, shard: Shard) -> BuildPlan:
    settings, dataset = resources.settings, resources.dataset
    if not settings.servers:
        settings = replace(settings, model=resources.model.source.name)
    build = Build(
        dataset.name,
        settings,
        resources.recipe.digest,
        1.0,
        _representatives(resources),
        task=dataset.part or "",
    )
    examples = build.members(dataset.examples)
    build = replace(build, fraction=budget_fraction(settings, len(examples)))
    cells, _ = planned_cells(examples, build.fraction)
    if not len(cells.rows):
        raise DeltaKnnError(
            f"The texts of the dataset {dataset.name!r} all come from one participant, so "
            "none can be another's demonstration.",
            "Ingest more participants, or check --participant-column.",
        )
    rows, stored = [], 0
    for run in range(settings.distinct_runs):
        run_rows = _distinct(examples, stored_rows(dataset, build, examples, cells, run))
        for context, wanted, count in run_rows[shard.number - 1 :: shard.count]:
            stored += count
            rows += [PendingRow(context, run, wanted)] if wanted else []
    return BuildPlan(build, len(examples), rows, stored)


def prompt_tokens(resources: StoredResources, rows: list[PendingRow]) -> int:
    """About how many tokens the rows take: the background once, each context, and each target."""
    prompt = resources.recipe.prompt
    with closing(resources.model.source.load()) as engine:

        @cache
        def size(context: Context = (), target: str = "") -> int:
            [chat] = prompt.chats(context, [target])
            return engine.count_tokens(chat)

        question = size((), prompt.question) - size()
        return size() + sum(
            size(context)
            - size()
            + question
            + sum(size((), target.text) - size() + ANSWER_START_TOKENS for target in targets)
            for context, _, targets in rows
        )


def _representatives(resources: StoredResources) -> frozenset[str]:
    if (count := resources.settings.representatives) is None:
        return frozenset()
    chosen = resources.representatives(resources.dataset.examples)
    if missing := resources.task.labels.keys() - {example.label for example in chosen}:
        raise DeltaKnnError(
            f"None of the {count} representatives is labelled {missing.pop()}.",
            "Raise --representatives, or use --budget instead.",
        )
    return frozenset(example.transcript.digest for example in chosen)


def _distinct(
    examples: list[Example], rows: Iterable[tuple[Context, Indices, Floats]]
) -> list[tuple[Context, list[Transcript], int]]:
    """Each row's missing targets and its count of stored ones. A text under two ids counts once."""
    _, first, text_of = np.unique(
        [example.transcript.digest for example in examples], return_index=True, return_inverse=True
    )
    distinct = []
    for _, alike in groupby(rows, lambda row: [example.key for example in row[0]]):
        contexts, columns, probabilities = zip(*alike, strict=True)
        texts, missing = (
            first[text_of[np.concatenate(columns)]],
            np.isnan(np.concatenate(probabilities)),
        )
        wanted = [examples[j].transcript for j in np.unique(texts[missing])]
        distinct.append((contexts[0], wanted, len(np.unique(texts[~missing]))))
    return distinct
