"""Where a study stands, and what to run next."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from deltaknn_cli.core.matrix import DeltaMatrix
from deltaknn_cli.methods.explaining.cautions import mass_warning
from deltaknn_cli.reports.blocks import GAP, Block, Heading, HeatMap, Line, Paragraph, Table
from deltaknn_cli.reports.formatting import recipe_summary
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.screener_reports import chance_warning, record_of, screener_record
from deltaknn_cli.workflows.screeners.repository import ScreenerStatus
from deltaknn_cli.workflows.upkeep.inspection import (
    BuildStatus,
    DatasetStatus,
    NextStep,
    StoreStatus,
    first_step,
)

MOST_BINS_PER_LABEL = 12
HELP = Line("`deltaknn --help` lists the commands.", "quiet")


def welcome_blocks(db: Path) -> Iterator[Block]:
    yield Paragraph("deltaknn screens picture descriptions. For research, not diagnosis.", "strong")
    yield Line(f"There is no study here yet: it would be kept in {db}.")
    yield Line("`deltaknn demo` shows the whole job on sample transcripts.")
    yield from (HELP, *_next(first_step(db)))


def overview_blocks(status: StoreStatus) -> Iterator[Block]:
    yield _datasets(status)
    for dataset in status.datasets:
        for found in sorted(dataset.screeners, key=lambda found: found.entry.automatic)[:1]:
            yield from _screener(found)
    yield from (GAP, HELP, *_next(status.next_step))


def status_blocks(status: StoreStatus, with_matrix: bool) -> Iterator[Block]:
    yield _datasets(status)
    for dataset in status.datasets:
        for number, build in enumerate(dataset.builds):
            task = build.build.task
            is_last = all(later.build.task != task for later in dataset.builds[:number])
            yield Heading(
                f"{'Last' if is_last else 'Earlier'} build of {dataset.name}"
                + f", {task}" * bool(task)
            )
            yield from (Line(f"  {line}") for line in _describe(build))
            yield from _heat_map(build.stored.matrix) if with_matrix and is_last else ()
        for found in dataset.screeners:
            yield from _screener(found)
    yield from _next(status.next_step)


def status_record(status: StoreStatus) -> Record:
    datasets = list(map(_record, status.datasets))
    return {"store": status.path, "datasets": datasets, "next": status.next_step._asdict()}


def _next(step: NextStep) -> Iterator[Block]:
    yield from (
        Heading(f"Next: {step.reason[0].lower()}{step.reason[1:]}."),
        Line(f"  {step.command}"),
    )


def _datasets(status: StoreStatus) -> Block:
    rows = [
        [
            dataset.name,
            dataset.task,
            str(dataset.documents),
            str(dataset.participants),
            _balance(dataset),
        ]
        for dataset in status.datasets
    ]
    return Table("", ["Dataset", "Task", ">Texts", ">Participants", "Labels"], rows, has_prose=True)


def _screener(status: ScreenerStatus) -> Iterator[Block]:
    yield Heading(f"Screener {status.entry.name}, fitted {status.entry.fitted}")
    yield from (Paragraph(line, indent=2) for line in _describe_screener(status) if line)


def _heat_map(matrix: DeltaMatrix) -> Iterator[Block]:
    if not len(matrix.values):
        return
    labels = np.array([example.label for example in matrix.examples])
    bins = [
        (str(label), members)
        for label in sorted(set(labels))
        for members in np.array_split(np.flatnonzero(labels == label), MOST_BINS_PER_LABEL)
        if len(members)
    ]
    bin_of = np.empty(len(labels), np.intp)
    for index, (_, members) in enumerate(bins):
        bin_of[members] = index
    places = bin_of[matrix.cells.rows] * len(bins) + bin_of[matrix.cells.columns]
    sums, counts = (np.bincount(places, added, len(bins) ** 2) for added in (matrix.values, None))
    means = np.ma.divide(sums, counts).reshape(len(bins), -1)
    limit = abs(means).max() or 1
    yield HeatMap([label for label, _ in bins], (2 * means / limit).round().astype(int).tolist())
    yield Paragraph(
        "Rows are demonstrations and columns targets: ++ helps and -- harms by up to "
        f"{limit:.2f}; · is not measured.",
        "quiet",
        indent=2,
    )


def _record(dataset: DatasetStatus) -> Record:
    builds = [
        {
            "settings": asdict(status.build.settings),
            "started": status.build.started,
            "task": status.build.task or None,
            "imported_from": status.build.imported_from,
            "calls_stored": status.stored.calls_stored,
            "calls_planned": status.stored.calls_planned,
            "finished": status.stored.finished,
            "completion_error": status.completion_error and status.completion_error[0],
            "replies_repaired": status.replies_repaired,
            "label_mass": status.label_mass,
            "reworded": status.reworded,
        }
        for status in dataset.builds
    ]
    screeners = [
        (screener_record(found.screener) if found.screener else {})
        | found.entry._asdict()
        | {"data_moved_on": found.data_moved_on, "corrected": found.corrected}
        for found in dataset.screeners
    ]
    return vars(dataset) | {"builds": builds, "screeners": screeners}


def _balance(dataset: DatasetStatus) -> str:
    counts = dataset.labels | ({"unlabelled": dataset.unlabelled} if dataset.unlabelled else {})
    return ", ".join(f"{count} {label}" for label, count in counts.items())


def _describe(status: BuildStatus) -> list[str]:
    build, settings, stored = status.build, status.build.settings, status.stored
    model = " at ".join(filter(None, [settings.model, ", ".join(settings.servers)]))
    subset = f"; {settings.representatives} representatives" if settings.representatives else ""
    or_states = ", or the model's states" if settings.neighbours == "auto" else ""
    state = "complete" if stored.finished else "unfinished"
    share = stored.calls_stored * 100 // max(stored.calls_planned, 1)
    lines = [
        f"Model {model or 'not chosen'}; embedder {settings.embedder}{or_states}",
        f"{recipe_summary(settings).capitalize()}; budget {build.budget}{subset}",
        f"{stored.calls_stored:,} cells imported from {build.imported_from}"
        if build.imported_from
        else f"{stored.calls_stored:,} of {stored.calls_planned:,} replies ({share}%): {state}",
    ]
    if status.reworded:
        lines.append("The task has been reworded since, so this matrix cannot be used.")
    if status.completion_error:
        error, baseline = status.completion_error
        lines.append(
            f"The other cells are estimated. On held-back cells the error (RMSE) is {error:.3f}, "
            f"against {baseline:.3f} for their mean."
        )
    if status.replies_repaired:
        lines.append(f"{status.replies_repaired:,} replies stated no readable verdict at first.")
    return [*lines, *filter(None, [mass_warning(status.label_mass)])]


def _describe_screener(status: ScreenerStatus) -> list[str | None]:
    if not (screener := status.screener):
        return [f"Retired on {status.entry.retired}: it learnt from someone since forgotten."]
    moved_on = "The data have moved on: texts or labels have changed since, and it has not."
    if status.corrected:
        moved_on += " What it learnt from was corrected, so only --screener applies it."
    return [
        chance_warning(screener),
        f"Members {', '.join(screener.method.members)}{'; shareable' * screener.shareable}",
        record_of(screener),
        moved_on if status.data_moved_on else None,
    ]
