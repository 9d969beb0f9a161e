"""Building the delta matrix, a committed row at a time."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.core.predictions import ModelQuery
from deltaknn_cli.core.transcripts import labelled, transcripts_of
from deltaknn_cli.methods.folds import too_few_for_a_task
from deltaknn_cli.methods.neighbours import spaces
from deltaknn_cli.workflows.building.early_check import EarlyCheck
from deltaknn_cli.workflows.building.plan import BuildPlan, Shard, plan_build, prompt_tokens
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions, settings_to_build
from deltaknn_cli.workflows.resources.caching_model import naming_texts, prompt_length
from deltaknn_cli.workflows.resources.stored_resources import StoredResources, other_recipe

Plans = Sequence[tuple[StoredResources, BuildPlan]]
"""One for each task."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildResult:
    """What a build computed and reused or, for a dry run, what it would compute."""

    documents: int
    calls_computed: int
    calls_reused: int
    tokens_evaluated: int
    seconds: float
    model: str
    device: str | None
    """None if every reply was stored, so that no model ran."""
    replies_repaired: int = 0
    dry_run: bool = False
    calls_to_compute: int = 0
    tokens_to_evaluate: int = 0
    """Of a dry run: the prompts' tokens, plus the most that the model may write."""
    texts_read: int = 0
    """For their states, which find neighbours and feed the probe."""


def build_matrix(
    dataset: OpenDataset,
    build_options: BuildOptions,
    resume: bool = False,
    shard: Shard | None = None,
    dry_run: bool = False,
) -> BuildResult:
    with resources_to_build(dataset, build_options, resume, dry_run) as resources:
        return build_with(resources, resume, shard or Shard(), dry_run)


def resources_to_build(
    dataset: OpenDataset, build_options: BuildOptions, resume: bool, dry_run: bool
) -> StoredResources:
    settings = settings_to_build(build_options, dataset.store.builds.of(dataset.name), resume)
    if dry_run:
        dataset = replace(dataset, runtime=replace(dataset.runtime, gpu_layers=0))
    else:
        dataset.store.database.require_writable()
    _note_unlabelled(dataset)
    return StoredResources(dataset, settings)


def build_with(
    resources: StoredResources, resume: bool, shard: Shard, dry_run: bool
) -> BuildResult:
    dataset, settings, parts = resources.dataset, resources.settings, parts_to_build(resources)
    for part in parts if resume else ():
        last = part.dataset.last_build
        if last and not last.imported_from and last.recipe != part.recipe.digest:
            raise other_recipe(last, resources.model.source.name)
    if settings.runs > settings.distinct_runs:
        log.warning("Without reasoning, logit scoring gives the same reply in every run.")
    plans = [(part, plan_build(part, shard)) for part in parts]
    _note_sampling(plans)
    if dry_run:
        return _forecast(resources, plans)
    for part, plan in plans:
        prepare(part, plan)
    for _, plan in plans:
        dataset.store.builds.remember(plan.build)
    result = carry_out(resources, plans)
    return replace(result, texts_read=sum(_read_states(part, shard) for part in parts))


def parts_to_build(resources: StoredResources) -> list[StoredResources]:
    """The resources of each task that enough people of every label did."""
    resources.dataset.require_every_label()
    parts = []
    for name, part in resources.parts.items():
        if name and (reason := too_few_for_a_task(labelled(part.dataset.documents), part.task)):
            log.info("Left out: %s. %s", name, reason)
        else:
            parts.append(part)
    if not parts:
        raise DeltaKnnError("No task of the battery has enough people.", "Ingest more.")
    return parts


def prepare(resources: StoredResources, plan: BuildPlan) -> None:
    """Loads the models and tries the longest prompt, so that a build fails now and not hours in."""
    resources.embed_ahead([])
    if plan.rows:
        was_loaded, engine = resources.model.loaded, resources.model.engine
        # A build on the CPU of a machine with a GPU is worth stopping.
        if not was_loaded:
            log.info("Model: %s on %s", resources.model.source.name, engine.environment["device"])
        longest = max(
            (ModelQuery(c, max(targets, key=lambda t: len(t.text))) for c, _, targets in plan.rows),
            key=prompt_length,
        )
        [chat] = resources.recipe.prompt.chats(longest.context, [longest.target.text])
        tokens = engine.count_tokens(chat) + resources.recipe.answer_tokens
        with naming_texts([longest]):
            if tokens > engine.context_length:
                raise PromptTooLongError(
                    f"It needs {tokens} tokens, and the model's context is {engine.context_length}."
                )


def carry_out(resources: StoredResources, plans: Plans) -> BuildResult:
    model, progress = resources.model, resources.dataset.progress
    rows = sum(len(plan.rows) for _, plan in plans)
    progress.start("Rows", rows, sum(plan.calls_missing for _, plan in plans))
    started = time.perf_counter()
    for part, plan in plans:
        check = EarlyCheck(part.task, part.dataset.examples, plan)
        for row in plan.rows:
            # The store is asked again, because another build may be filling the same matrix.
            check.add(row, part.ask(row.queries))
            progress.advance(steps=1)
    seconds = time.perf_counter() - started
    return BuildResult(
        sum(plan.documents for _, plan in plans),
        model.call_counts.computed,
        model.call_counts.reused + sum(plan.calls_stored for _, plan in plans),
        model.loaded.tokens_evaluated if model.loaded else 0,
        seconds,
        model.source.name,
        model.loaded.environment["device"] if model.loaded else None,
        sum(resources.dataset.store.replies.repaired(part.recipe.digest) for part, _ in plans),
    )


def _read_states(resources: StoredResources, shard: Shard) -> int:
    """Reads the model's states for each text, so that `classify` need not. Counts the new ones."""
    if "states" not in spaces(resources):
        return 0
    texts = transcripts_of(resources.dataset.examples)[shard.number - 1 :: shard.count]
    new = len({text.digest for text in texts} - resources.mean_states.known.keys())
    resources.dataset.progress.start("Reading each text", 1, new)
    resources.states(texts)
    return new


def _forecast(resources: StoredResources, plans: Plans) -> BuildResult:
    tokens = sum(prompt_tokens(part, plan.rows) for part, plan in plans if plan.rows)
    calls = sum(plan.calls_missing for _, plan in plans)
    return BuildResult(
        sum(plan.documents for _, plan in plans),
        calls_computed=0,
        calls_reused=sum(plan.calls_stored for _, plan in plans),
        tokens_evaluated=0,
        seconds=0,
        model=resources.model.source.name,
        device=None,
        dry_run=True,
        calls_to_compute=calls,
        tokens_to_evaluate=tokens + calls * resources.recipe.written_tokens,
    )


def _note_sampling(plans: Plans) -> None:
    sampled = [plan.build for _, plan in plans if plan.rows and plan.build.fraction < 1]
    if sampled and sampled[0].settings.budget is None:
        percent = 100 * min(build.fraction for build in sampled)
        log.info(
            f"With this many texts, {min(percent, 99):.2g}% of the matrix is computed and the rest "
            "is estimated. `--budget 1` computes all of it."
        )


def _note_unlabelled(dataset: OpenDataset) -> None:
    if unlabelled := len(dataset.visits) - len(dataset.examples):
        log.info("Left out of the matrix for want of a label: %s.", unlabelled)
