"""The `deltaknn` command."""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Annotated

import typer

from deltaknn_cli.cli import (
    build_matrix,
    classify,
    demo,
    doctor,
    documents,
    evaluate,
    exchange,
    ingest,
    models,
    prompt,
    status,
    study,
    upkeep,
)
from deltaknn_cli.cli.groups import with_groups_spelt_out
from deltaknn_cli.cli.terminal import reporting

Commands = Mapping[str, Callable[..., None]]

PANELS: dict[str, Commands] = {
    "The main job": {
        "ingest": ingest.ingest,
        "build-matrix": build_matrix.build_matrix,
        "classify": classify.classify,
        "evaluate": evaluate.evaluate,
        "study": study.study,
    },
    "Look": {
        "status": status.status,
        "list": documents.list_documents,
        "show": documents.show,
        "prompt": prompt.prompt,
    },
    "Set up": {"demo": demo.demo, "doctor": doctor.doctor},
    "The store": {"forget": upkeep.forget, "backup": upkeep.backup, "merge": upkeep.merge},
}
# A traceback's local variables would show transcripts.
app = typer.Typer(name="deltaknn", no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"deltaknn {version('deltaknn')}")
        raise typer.Exit


@app.callback(epilog="New here? `deltaknn demo` shows the whole job on sample transcripts.")
def main(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Screen picture descriptions with a local language model. For research, not diagnosis."""


def _add(target: typer.Typer, commands: Commands, panel: str | None = None) -> None:
    for name, function in commands.items():
        target.command(name, rich_help_panel=panel)(reporting()(with_groups_spelt_out(function)))


def _add_group(name: str, panel: str, summary: str, **commands: Callable[..., None]) -> None:
    _add(group := typer.Typer(no_args_is_help=True, help=summary), commands)
    app.add_typer(group, name=name, rich_help_panel=panel)


for panel, commands in PANELS.items():
    _add(app, commands, panel)
_add_group(
    "models",
    "Set up",
    "Get, list and carry models.",
    pull=models.pull,
    list=models.list_models,
    bundle=models.bundle,
    install=models.install,
)
_add_group(
    "export",
    "The store",
    "Write the matrix, the features or the task to a file.",
    matrix=exchange.export_matrix,
    features=exchange.export_features,
    task=exchange.export_task,
)
_add_group("import", "The store", "Read a matrix from a file.", matrix=exchange.import_matrix)
