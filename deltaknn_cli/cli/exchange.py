from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.outputs import check_outputs
from deltaknn_cli.cli.terminal import print_json, say
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.task import COOKIE_THEFT
from deltaknn_cli.reports.formats import recipe_summary
from deltaknn_cli.reports.tables import write_records, write_table
from deltaknn_cli.workflows import exchange
from deltaknn_cli.workflows.choices import Choices
from deltaknn_cli.workflows.inspection import feature_table
from deltaknn_cli.workflows.screening import repository

Table = Annotated[Path, Argument(metavar="FILE.csv", help="The table.")]


def export_matrix(
    file: Table,
    completed: Annotated[
        bool, Option("--completed", help="Include estimated cells, each marked with ~.")
    ] = False,
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Write the last build's matrix: a row for each demonstration, a column for each target.

    Example: deltaknn export matrix matrix.csv
    """
    check_outputs(csv=file, db=db)
    with o.working_on(db, dataset) as opened:
        rows, count = exchange.matrix_table(opened, completed)
    write_table(file, rows)
    _written(file, as_json, rows=count)


def export_features(
    file: Table, dataset: o.Dataset = "train", db: o.Db = o.DEFAULT_DB, as_json: o.Json = False
) -> None:
    """Write each text's linguistic features.

    Example: deltaknn export features features.csv
    """
    check_outputs(csv=file, db=db)
    with o.working_on(db, dataset) as opened:
        records = feature_table(opened)
    write_records(file, records)
    _written(file, as_json, rows=len(records))


def export_task(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The task file.")],
    as_json: o.Json = False,
) -> None:
    """Write the built-in Cookie Theft task, to reword or to start another from.

    Example: deltaknn export task my-task.toml
    """
    if file.exists():
        raise DeltaKnnError(f"{file} already exists.", "Choose another name.")
    check_outputs(toml=file)
    write_file(file, COOKIE_THEFT.read_bytes())
    _written(file, as_json)


def export_screener(
    file: Annotated[Path, Argument(metavar="FILE.screener", help="The file to send.")],
    screener: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Default: the one that classify applies.", callback=o.not_blank
        ),
    ] = None,
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Write a screener that was fitted with --shareable, for another site to apply.

    Example: deltaknn export screener clinic.screener
    """
    with o.working_on(db, dataset) as opened:
        repository.export(opened, file, screener)
    _written(file, as_json)


def import_matrix(
    file: Table,
    choices: Annotated[
        Choices, ("model", "embedder", "preset", "prompt", "reasoning", "scoring", "runs", "layout")
    ],
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Use a matrix that `export matrix` wrote, matched to the ingested ids, as the last build.

    The file does not say how it was made, so give the model and recipe that it was built with.

    Example: deltaknn import matrix matrix.csv --model llama-3.1-8b --preset paper
    """
    with o.working_on(db, dataset) as opened:
        result = exchange.import_matrix(opened, file, choices)
    if as_json:
        print_json(asdict(result))
    else:
        say(f"Imported {result.cells:,} cells among {result.documents} texts from {result.origin}.")
        say(f"It will be used with: {recipe_summary(result.settings)}.")


def _written(file: Path, as_json: bool, **counts: int) -> None:
    if as_json:
        print_json({"path": file, **counts})
    else:
        say(f"Wrote {file}")


EXPORTS: o.Commands = {
    "screener": export_screener,
    "matrix": export_matrix,
    "features": export_features,
    "task": export_task,
}
IMPORTS: o.Commands = {"matrix": import_matrix}
