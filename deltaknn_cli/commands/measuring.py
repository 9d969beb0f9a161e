"""The commands that measure language, with no language model."""

import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from deltaknn_cli.commands.requests import (
    CommandOutput,
    DatasetRequest,
    PageFile,
    Session,
    TaskName,
    UnitFiles,
    command,
    wrote,
)
from deltaknn_cli.core.flags import AnyPath, Flag, Paths, as_names, as_path, as_paths
from deltaknn_cli.readers.options import LABELS, ReadingFlags, ReadOptions
from deltaknn_cli.reports.html import write_page
from deltaknn_cli.reports.profiles.measures_data import measures_record, write_measures
from deltaknn_cli.reports.profiles.profile_report import profile_blocks, profile_pages
from deltaknn_cli.reports.table_files import files_of
from deltaknn_cli.workflows.measuring import measure as measuring
from deltaknn_cli.workflows.outputs import check_outputs

TABLE = "A .csv, .xlsx or .sav file of every measure, with a codebook."


@dataclass(frozen=True)
class MeasureRequest(DatasetRequest, ReadingFlags):
    """Measure content, fluency, vocabulary, syntax and coherence. It needs no labels.

    One text gives a profile, and several a table. With no PATH, it measures the stored dataset.

    Example: deltaknn measure transcripts/ --output measures.xlsx
    """

    paths: Annotated[Paths, Flag("Transcripts or recordings, or folders.", metavar="[PATH]")] = ()
    _: KW_ONLY
    output: Annotated[AnyPath | None, Flag(TABLE, metavar="FILE")] = None
    report: PageFile = None
    norms: Annotated[
        AnyPath | None,
        Flag(
            "Compare with this dataset's controls, or with a file of norms.",
            metavar="DATASET|FILE",
            read=str,
            not_blank=True,
        ),
    ] = None
    task: TaskName = None
    units: UnitFiles = ()
    labels: Annotated[
        AnyPath | None, Flag("A table of ids with facts, such as age.", LABELS, "FILE")
    ] = None


@command(
    "measure",
    MeasureRequest,
    common=("output", "report", "norms", "task", "audio"),
    runtime=("threads",),
)
def measure(request: MeasureRequest, session: Session) -> CommandOutput:
    paths, table, page = as_paths(request.paths), as_path(request.output), as_path(request.report)
    facts, norms = as_path(request.labels), os.fspath(request.norms) if request.norms else None
    inputs = [*paths, *filter(None, [facts])]
    kind, codebook = files_of(table) if table else ("csv", None)
    check_outputs(inputs=inputs, db=session.db, **{kind: table}, html=page)
    check_outputs(inputs=inputs, db=session.db, csv=codebook)

    def attempt(reading: ReadOptions) -> measuring.MeasuredTexts:
        options = measuring.MeasureOptions(
            request.dataset,
            as_path(request.task),
            norms,
            as_names(request.units),
            reading,
            session.runtime.threads,
        )
        with session.user.progress() as progress:
            return measuring.measure(session.db, paths, options, progress)

    measured = session.retry_with_answers(
        attempt, request.settings_for(ReadOptions, labels_file=facts)
    )
    return CommandOutput(
        lambda: measures_record(measured),
        lambda: profile_blocks(measured, table is not None),
        {
            table: lambda path: write_measures(path, measured),
            page: lambda path: write_page(path, "Language profile", profile_pages(measured)),
        },
    )


@dataclass(frozen=True)
class ExportFeaturesRequest(DatasetRequest):
    """Write each stored text's measures, as `measure --output` does.

    Example: deltaknn export features features.csv
    """

    file: Annotated[AnyPath, Flag(TABLE, metavar="FILE")]


@command("export features", ExportFeaturesRequest)
def export_features(request: ExportFeaturesRequest, session: Session) -> CommandOutput:
    with session.open(request.dataset) as dataset:
        rows = len(dataset.documents)
    measured = measure.run(MeasureRequest(dataset=request.dataset, output=request.file), session)
    measured.files[file := Path(request.file)](file)
    return wrote(file, rows=rows)


@dataclass(frozen=True)
class ExportNormsRequest(DatasetRequest):
    """Write the norms of the dataset's controls, for `measure --norms`. They hold no individual.

    Example: deltaknn export norms clinic.norms
    """

    file: Annotated[AnyPath, Flag("The file to keep or send.", metavar="FILE")]


@command("export norms", ExportNormsRequest)
def export_norms(request: ExportNormsRequest, session: Session) -> CommandOutput:
    with session.open(request.dataset) as dataset:
        controls = measuring.export_norms(dataset, Path(request.file))
    return wrote(request.file, controls=controls)
