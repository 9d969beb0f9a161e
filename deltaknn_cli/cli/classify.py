from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deltaknn_cli.cli import groups
from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.asking import asking
from deltaknn_cli.cli.outputs import check_outputs, saving
from deltaknn_cli.cli.reading_flags import READING, ReadingFlags
from deltaknn_cli.cli.terminal import print_json, warn
from deltaknn_cli.cli.verdict_view import show_classification
from deltaknn_cli.core.settings import METHOD, MethodSettings, Runtime
from deltaknn_cli.methods.catalogue import METHODS
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.reports.pages import write_classification_page
from deltaknn_cli.reports.records import classification_record, classification_rows
from deltaknn_cli.reports.tables import write_records
from deltaknn_cli.workflows import classify as workflow
from deltaknn_cli.workflows.classification import Classification


def classify(
    paths: Annotated[list[Path], Argument(metavar="FILE", help="Files, or folders of them.")],
    *,
    rationale: Annotated[
        bool | None,
        Option(
            help="Have the model write its reasons. Default: if it has shown that it can tell the "
            "labels apart.",
            show_default=False,
        ),
    ] = None,
    screener: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="The screener to apply. Default: the latest that you fitted, else the build's.",
            callback=o.not_blank,
        ),
    ] = None,
    prevalence: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Give the probabilities for a clinic where this share has the condition.",
        ),
    ] = None,
    details: Annotated[
        bool, Option("--details", help="Show the workings too, for each text.")
    ] = False,
    output: o.Output = None,
    report: o.Report = None,
    method: Annotated[
        str | None,
        Option(
            help=f"Use this method and no screener: one of {', '.join(METHODS)}.",
            rich_help_panel=METHOD,
        ),
    ] = None,
    settings: MethodSettings,
    participant: Annotated[
        str | None,
        Option(
            help="Whose texts these are, to set their others aside.",
            rich_help_panel=READING,
        ),
    ] = None,
    reading: ReadingFlags,
    choices: groups.ModelChoices,
    runtime: Runtime,
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Say which group a new text resembles, why, and how far to trust that. It is not stored.

    Example: deltaknn classify visit-2026/ --output results.csv
    """
    as_table = not (details or as_json or output or report)
    options = workflow.ClassifyOptions(
        method, settings, choices, rationale, screener, prevalence, participant, as_table=as_table
    )
    check_outputs(csv=output, html=report, inputs=paths, db=db)

    def attempt(flags: ReadOptions) -> Classification:
        with o.working_on(db, dataset, runtime, screener) as opened:
            return workflow.classify(opened, paths, replace(options, reading=flags))

    result = asking(attempt, reading.options)
    writers = {
        output: lambda path: write_records(path, classification_rows(result)),
        report: lambda path: write_classification_page(path, result, details),
    }
    with saving(writers):
        if as_json:
            print_json(classification_record(result))
        else:
            show_classification(result, details)
        # A screen has its own cautions.
        if as_json or not (details or len(result.verdicts) == 1):
            _warn_of(result)


def _warn_of(result: Classification) -> None:
    """Each warning once, with the texts that it is about."""
    ids = defaultdict(list)
    for verdict in result.verdicts:
        for warning in verdict.warnings:
            ids[warning].append(verdict.transcript.id)
    warn(f"{', '.join(own)}: {warning}" for warning, own in ids.items())


COMMANDS: o.Commands = {"classify": classify}
