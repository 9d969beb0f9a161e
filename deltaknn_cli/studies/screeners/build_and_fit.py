"""All that `build-matrix` does: the matrix, and then a screener with its record."""

from dataclasses import dataclass

from deltaknn_cli.core.errors import PromptTooLongError
from deltaknn_cli.core.transcript_sources import ConfoundedError
from deltaknn_cli.core.transcripts import labelled
from deltaknn_cli.methods.folds import FEWEST_TO_TEST, fewest_people
from deltaknn_cli.methods.selection.in_context import TooFewTextsError
from deltaknn_cli.studies.screeners.fitting import FitOptions, fit_with
from deltaknn_cli.workflows.building.build import BuildResult, build_with, resources_to_build
from deltaknn_cli.workflows.building.plan import Shard
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.screeners.screener import Screener


@dataclass(frozen=True)
class BuildAndFitResult:
    """The matrix that was built, and the screener or the reason why there is none."""

    matrix: BuildResult
    screener: Screener | None = None
    screener_calls: int = 0
    """The calls that the screener took or, in a dry run, about how many it will take."""
    why_no_screener: str | None = None
    overruled_by: str | None = None
    """The user's own screener, which `classify` goes on applying."""


def build_and_fit(
    dataset: OpenDataset,
    build_options: BuildOptions,
    resume: bool = False,
    shard: Shard | None = None,
    dry_run: bool = False,
    fit: bool = True,
) -> BuildAndFitResult:
    shard = shard or Shard()
    with resources_to_build(dataset, build_options, resume, dry_run) as resources:
        matrix = build_with(resources, resume, shard, dry_run)
        if not fit:
            return BuildAndFitResult(matrix)
        if reason := _why_not(resources, shard):
            return BuildAndFitResult(matrix, why_no_screener=reason)
        if dry_run:
            return BuildAndFitResult(matrix, screener_calls=_calls_to_come(resources))
        try:
            screener = fit_with(resources, FitOptions(automatic=True))
        except (TooFewTextsError, PromptTooLongError, ConfoundedError) as error:
            return BuildAndFitResult(matrix, why_no_screener=str(error))
        calls = resources.call_counts.computed - matrix.calls_computed + matrix.texts_read
    fitted = (entry for entry in dataset.store.screeners.of(dataset.name) if not entry.automatic)
    return BuildAndFitResult(
        matrix, screener, calls, overruled_by=next((e.name for e in fitted), None)
    )


def _why_not(resources: StoredResources, shard: Shard) -> str | None:
    dataset = resources.dataset
    if shard.count > 1:
        return (
            "A shard is only a part of the matrix. Merge the shards, and then run "
            f"`{dataset.build_command} --resume`."
        )
    if resources.settings.preset == "paper":
        return f"The paper's method is used alone. `{dataset.command('fit')}` makes one."
    if (people := fewest_people(dataset.examples)) < FEWEST_TO_TEST:
        return (
            f"The cohort is too small to test one: that takes {FEWEST_TO_TEST} people of each "
            f"label, and one label has {people}. Until then, verdicts are untested."
        )
    return None


def _calls_to_come(resources: StoredResources) -> int:
    """About how many calls the screener needs: each text is read once, and judged with anchors."""
    settings, texts = resources.settings, len(labelled(resources.dataset.documents))
    return texts * (1 + (1 + min(settings.anchors, texts // 2)) * settings.distinct_runs)
