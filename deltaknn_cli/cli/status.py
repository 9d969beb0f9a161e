from dataclasses import asdict
from typing import Annotated

from typer import Option

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.heat_map import show_heat_map
from deltaknn_cli.cli.terminal import out, print_json, say, table
from deltaknn_cli.methods.explaining.cautions import mass_warning
from deltaknn_cli.reports.formats import recipe_summary
from deltaknn_cli.reports.records import Record
from deltaknn_cli.reports.screener_records import screener_record
from deltaknn_cli.reports.verdict_words import chance_warning, record_of
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows import inspection
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.inspection import BuildStatus, DatasetStatus
from deltaknn_cli.workflows.screening.repository import ScreenerStatus


def status(
    matrix: Annotated[bool, Option("--matrix", help="Draw the last build's matrix.")] = False,
    dataset: Annotated[str | None, Option(help="Only this dataset.", callback=o.not_blank)] = None,
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Show the datasets, how complete their builds are, and their screeners.

    Example: deltaknn status --matrix
    """
    with open_store(db) as store:
        names = [dataset] if dataset else store.documents.tasks()
        opened = [OpenDataset(store, name) for name in names]
        datasets = list(map(inspection.status, opened))
    if as_json:
        print_json({"store": db, "datasets": [_record(each) for each in datasets]})
        return
    rows = (
        (each.name, each.task, each.documents, each.participants, _balance(each))
        for each in datasets
    )
    out.print(table(["Dataset", "Task", ">Texts", ">Participants", "Labels"], rows))
    for each in datasets:
        for number, build in enumerate(each.builds):
            say(f"\n{'Earlier' if number else 'Last'} build of {each.name}", "bold")
            for line in _describe(build):
                say(f"  {line}")
            if matrix and not number:
                show_heat_map(build.stored.matrix)
        for screener in each.screeners:
            say(f"\nScreener {screener.entry.name}, fitted {screener.entry.fitted}", "bold")
            for line in filter(None, _describe_screener(screener)):
                say(f"  {line}")
    if opened and not any(each.builds for each in datasets):
        ready = [opened[n] for n, each in enumerate(datasets) if all(each.labels.values())]
        say(
            f"\nNo matrix yet: run `{ready[0].build_command}`."
            if ready
            else "\nA matrix needs texts of every label. Add the labels with "
            f"`{opened[0].command('ingest')} --labels FILE`."
        )


def _record(dataset: DatasetStatus) -> Record:
    builds = [
        {
            "settings": asdict(each.build.settings),
            "started": each.build.started,
            "imported_from": each.build.imported_from,
            "calls_stored": each.stored.calls_stored,
            "calls_planned": each.stored.calls_planned,
            "finished": each.stored.finished,
            "completion_error": each.completion_error and each.completion_error[0],
            "replies_repaired": each.replies_repaired,
            "label_mass": each.label_mass,
            "reworded": each.reworded,
        }
        for each in dataset.builds
    ]
    screeners = [
        (screener_record(each.screener) if each.screener else {})
        | each.entry._asdict()
        | {"data_moved_on": each.data_moved_on, "corrected": each.corrected}
        for each in dataset.screeners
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
        f"{recipe_summary(settings).capitalize()}; budget {settings.budget}{subset}",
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


COMMANDS: o.Commands = {"status": status}
