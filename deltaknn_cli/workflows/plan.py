"""What a build has yet to compute: the planned replies, less those that are stored."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from deltaknn_cli.core.builds import Build, budget_fraction, planned_cells
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Mask
from deltaknn_cli.core.transcripts import Context, Example, Transcript, transcripts_of
from deltaknn_cli.methods.representatives import representatives
from deltaknn_cli.workflows.bench import Bench
from deltaknn_cli.workflows.stored_model import Row

# A template's end of turn and start of the answer, and the answer cue.
ANSWER_START_TOKENS = 9


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, from 1. It takes whole rows, so its batches are a full build's."""

    number: int = 1
    count: int = 1


@dataclass(frozen=True)
class Plan:
    build: Build
    documents: int
    rows: list[Row]
    """Only what is missing."""
    calls_stored: int

    @property
    def calls_missing(self) -> int:
        return sum(len(row.targets) for row in self.rows)


def plan_build(bench: Bench, shard: Shard) -> Plan:
    settings, workspace = bench.settings, bench.workspace
    if not settings.servers:
        settings = replace(settings, model=bench.model.source.name)
    build = Build(workspace.dataset, settings, bench.recipe.digest, 1.0, _representatives(bench))
    examples = build.members(workspace.examples)
    build = replace(build, fraction=budget_fraction(settings, len(examples)))
    contexts, targets, planned = _distinct(examples, planned_cells(examples, build.fraction))
    if not planned[1:].any():
        raise DeltaKnnError(
            f"The texts of the dataset {workspace.dataset!r} all come from one participant, so "
            "none can be another's demonstration.",
            "Ingest more participants, or check --participant-column.",
        )
    planned[np.arange(len(contexts)) % shard.count != shard.number - 1] = False
    rows, stored = [], 0
    for run in range(settings.runs):
        missing = planned & np.isnan(
            workspace.store.replies.scores(build.recipe, contexts, run, targets)
        )
        stored += int((planned & ~missing).sum())
        rows += [
            Row(context, run, [targets[j] for j in np.flatnonzero(cells).tolist()])
            for context, cells in zip(contexts, missing, strict=True)
            if cells.any()
        ]
    return Plan(build, len(examples), rows, stored)


def prompt_tokens(bench: Bench, rows: list[Row]) -> int:
    """Roughly: the background once, a context for each row, and each target with its cue."""
    prompt = bench.recipe.prompt
    with closing(bench.model.source.load()) as engine:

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


def _representatives(bench: Bench) -> frozenset[str]:
    if (count := bench.settings.representatives) is None:
        return frozenset()
    examples = bench.workspace.examples
    chosen = [examples[i] for i in representatives(bench.embed(transcripts_of(examples)), count)]
    if missing := bench.task.labels.keys() - {example.label for example in chosen}:
        raise DeltaKnnError(
            f"None of the {count} representatives is labelled {missing.pop()}.",
            "Raise --representatives, or use --budget instead.",
        )
    return frozenset(example.transcript.digest for example in chosen)


def _distinct(examples: list[Example], cells: Mask) -> tuple[list[Context], list[Transcript], Mask]:
    """The zero-shot row and the planned ones, with a text that two ids share asked only once."""
    contexts = {example.key: (example,) for example in examples}
    targets = {example.transcript.digest: example.transcript for example in examples}
    row_of = {key: index for index, key in enumerate(contexts, 1)}
    column_of = {digest: index for index, digest in enumerate(targets)}
    rows = np.array([row_of[example.key] for example in examples])
    columns = np.array([column_of[example.transcript.digest] for example in examples])
    planned = np.zeros((1 + len(contexts), len(targets)), bool)
    planned[0] = True
    i, j = np.nonzero(cells)
    planned[rows[i], columns[j]] = True
    return [(), *contexts.values()], list(targets.values()), planned
