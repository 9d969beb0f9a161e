from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.outputs import check_outputs
from deltaknn_cli.cli.terminal import print_json, warn
from deltaknn_cli.cli.verdict_view import show_classification
from deltaknn_cli.core.settings import MethodSettings, Runtime
from deltaknn_cli.methods.catalogue import METHODS, method_named
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.reports.pages import write_classification_page
from deltaknn_cli.reports.records import classification_record, classification_rows
from deltaknn_cli.reports.tables import write_records
from deltaknn_cli.workflows import classify as workflow
from deltaknn_cli.workflows.choices import Choices


def classify(
    paths: Annotated[list[Path], Argument(metavar="FILE...", help="Files, or folders of them.")],
    rationale: Annotated[bool, Option(help="Show the model's reasons.")] = True,
    output: o.Output = None,
    report: o.Report = None,
    method: Annotated[
        str, Option(help=f"One of {', '.join(METHODS)}.", rich_help_panel=o.METHOD)
    ] = "delta-knn",
    k: o.K = str(MethodSettings.k),
    shots: o.Shots = MethodSettings.shots,
    order: o.Order = None,
    calibrate: o.Calibrate = False,
    abstain: o.Abstain = None,
    bert_model: o.BertModel = MethodSettings.bert_model,
    lora_model: o.LoraModel = MethodSettings.lora_model,
    participant: Annotated[
        str | None,
        Option(
            help="Whose texts these are, to set their others aside.",
            rich_help_panel=o.READING,
        ),
    ] = None,
    speaker: o.Speaker = None,
    gem: o.Gem = None,
    id_column: o.IdColumn = None,
    text_column: o.TextColumn = None,
    participant_column: o.ParticipantColumn = None,
    model: o.Model = None,
    embedder: o.Embedder = None,
    gpu_layers: o.GpuLayers = None,
    threads: o.Threads = None,
    servers: o.Servers = None,
    concurrency: o.Concurrency = Runtime.concurrency,
    allow_remote: o.AllowRemote = False,
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Classify new transcripts with the last build. They are not stored.

    Example: deltaknn classify visit-2026/ --output results.csv
    """
    method_named(method)
    check_outputs(output, report, inputs=paths, db=db)
    settings = MethodSettings(
        o.neighbour_count(k),
        shots,
        order=order,
        calibrate=calibrate,
        abstain=abstain,
        bert_model=bert_model,
        lora_model=lora_model,
    )
    choices = Choices(model, o.servers_given(servers), embedder)
    reading = ReadOptions(
        speaker=speaker,
        gem=gem,
        id_column=id_column,
        text_column=text_column,
        participant_column=participant_column,
    )
    with o.working_on(
        db, dataset, Runtime(gpu_layers, threads, concurrency, allow_remote)
    ) as workspace:
        transcripts = workflow.read_targets(workspace, paths, reading, participant)
        options = workflow.ClassifyOptions(method, settings, choices, rationale)
        result = workflow.classify(workspace, transcripts, options)
    warn(
        f"{each.transcript.id}: {warning}" for each in result.verdicts for warning in each.warnings
    )
    # Files come first, as a closed pipe ends the command.
    if output:
        write_records(output, classification_rows(result))
    if report:
        write_classification_page(report, result)
    if as_json:
        print_json(classification_record(result))
    else:
        show_classification(result)
