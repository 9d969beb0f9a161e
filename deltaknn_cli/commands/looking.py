"""The commands that show what a store holds, and change nothing in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from deltaknn_cli.commands.requests import (
    CommandOutput,
    CommandRequest,
    DatasetRequest,
    Session,
    command,
    wrote,
)
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.flags import AnyPath, Flag
from deltaknn_cli.core.task import COOKIE_NAMES, COOKIE_THEFT, LibraryTask, library
from deltaknn_cli.reports import document_reports, status_reports
from deltaknn_cli.reports.blocks import GAP, Block, Line, Table
from deltaknn_cli.store.store import NoStoreError
from deltaknn_cli.workflows.ingesting.ingest import changes_in
from deltaknn_cli.workflows.outputs import check_outputs
from deltaknn_cli.workflows.upkeep.inspection import store_status

USING_TASKS = """\
One task:          deltaknn ingest FOLDER --task story
With MCI too:      deltaknn ingest FOLDER --task story-mci
Several a visit:   deltaknn ingest FOLDER --battery cookie,story,animals
Your own picture:  deltaknn ingest FOLDER --task picture --units items.txt
Your own labels:   deltaknn ingest FOLDER --task labels.toml --battery story"""


@dataclass(frozen=True, kw_only=True)
class StatusRequest(CommandRequest):
    """Say where the study stands, and what to run next.

    Example: deltaknn status --matrix
    """

    matrix: Annotated[bool, Flag("Draw the last build's matrix.")] = False
    dataset: Annotated[str | None, Flag("Only this dataset.", not_blank=True)] = None


@command("status", StatusRequest)
def status(request: StatusRequest, session: Session) -> CommandOutput:
    found = store_status(session.db, request.dataset)
    return CommandOutput(
        lambda: status_reports.status_record(found),
        lambda: status_reports.status_blocks(found, request.matrix),
    )


def overview(db: Path) -> Iterator[Block]:
    """For `deltaknn` alone, which may be the first thing that a user types."""
    try:
        return status_reports.overview_blocks(store_status(db, None))
    except NoStoreError:
        return status_reports.welcome_blocks(db)


@dataclass(frozen=True)
class ListRequest(DatasetRequest):
    """List the stored documents, without their words.

    Example: deltaknn list --dataset test
    """


@command("list", ListRequest)
def list_documents(request: ListRequest, session: Session) -> CommandOutput:
    with session.open(request.dataset) as dataset:
        documents = dataset.documents
    return CommandOutput(
        lambda: document_reports.list_record(documents),
        lambda: document_reports.list_blocks(documents),
    )


@dataclass(frozen=True)
class ShowRequest(DatasetRequest):
    """Show one document as it is stored.

    Example: deltaknn show S001
    """

    document_id: Annotated[str, Flag("As `deltaknn list` shows it.", metavar="ID")]


@command("show", ShowRequest)
def show(request: ShowRequest, session: Session) -> CommandOutput:
    with session.open(request.dataset) as dataset:
        document = dataset.document(request.document_id)
        log = [change for change in changes_in(dataset) if change.document == request.document_id]
    return CommandOutput(
        lambda: document_reports.show_record(document, log),
        lambda: document_reports.show_blocks(document, log),
    )


@dataclass(frozen=True)
class ChangesRequest(DatasetRequest):
    """Show which diagnoses, facts and texts were overwritten, and when.

    Example: deltaknn changes S001
    """

    name: Annotated[str | None, Flag("Only this document or participant.", metavar="[ID]")] = None


@command("changes", ChangesRequest)
def changes(request: ChangesRequest, session: Session) -> CommandOutput:
    with session.open(request.dataset) as dataset:
        log = [c for c in changes_in(dataset) if request.name in (None, c.document, c.participant)]
    whose = request.name or f"the dataset {request.dataset!r}"
    return CommandOutput(
        lambda: {"changes": log}, lambda: document_reports.changes_blocks(log, whose)
    )


@dataclass(frozen=True)
class TasksRequest(CommandRequest):
    """List the built-in tasks.

    Example: deltaknn tasks
    """


@command("tasks", TasksRequest, uses_store=False)
def tasks(request: TasksRequest, session: Session) -> CommandOutput:
    cookie = LibraryTask("Describe the Cookie Theft picture. The default.", COOKIE_NAMES, "", "")
    known = {"cookie-theft": cookie, **library()}
    rows = [[name, task.summary, ", ".join(task.names[1:4])] for name, task in known.items()]
    return CommandOutput(
        lambda: {
            "tasks": [{"name": n, "summary": t.summary, "names": t.names} for n, t in known.items()]
        },
        lambda: [
            Table("", ["Task", "The speaker is asked to", "Also called"], rows, has_prose=True),
            GAP,
            Line(USING_TASKS),
        ],
    )


@dataclass(frozen=True)
class ExportTaskRequest(CommandRequest):
    """Write the built-in Cookie Theft task, to reword or to start another from.

    Example: deltaknn export task my-task.toml
    """

    file: Annotated[AnyPath, Flag("The task file.", metavar="FILE.toml")]


@command("export task", ExportTaskRequest, uses_store=False)
def export_task(request: ExportTaskRequest, session: Session) -> CommandOutput:
    if (file := Path(request.file)).exists():
        raise DeltaKnnError(f"{file} already exists.", "Choose another name.")
    check_outputs(toml=file)
    write_file(file, COOKIE_THEFT.read_bytes())
    return wrote(file)
