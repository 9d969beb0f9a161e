"""The commands that give verdicts, and that make and send a screener."""

import logging
import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

from deltaknn_cli.commands.requests import (
    RUNS_MODELS,
    CommandOutput,
    DatasetRequest,
    DryRunFlag,
    PageFile,
    Session,
    TableFile,
    TargetFact,
    command,
    resumable,
    wrote,
)
from deltaknn_cli.core.flags import AnyPath, Flag, Paths, as_path, as_paths, comma_separated
from deltaknn_cli.core.settings import METHOD, MethodFlags, MethodSettings, SelectionFlags
from deltaknn_cli.methods.catalogue import METHODS, USUAL_MEMBERS
from deltaknn_cli.readers.options import READING, ReadingFlags, ReadOptions
from deltaknn_cli.reports import screener_reports
from deltaknn_cli.reports.blocks import Line
from deltaknn_cli.reports.csv_files import write_records
from deltaknn_cli.reports.html import write_page
from deltaknn_cli.reports.subset_reports import subset_blocks, subset_record
from deltaknn_cli.reports.verdicts import verdict_data, verdict_screen
from deltaknn_cli.workflows.classifying import classify as classifying
from deltaknn_cli.workflows.classifying.classification import Classification
from deltaknn_cli.workflows.outputs import check_outputs
from deltaknn_cli.workflows.resources.build_options import BuildOptions, ModelFlags
from deltaknn_cli.workflows.screeners import repository
from deltaknn_cli.workflows.subsets import SubsetFlags

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassifyRequest(DatasetRequest, ModelFlags, ReadingFlags, MethodFlags):
    """Say which group a new text resembles, why, and how far to trust that. It is not stored.

    Example: deltaknn classify transcript.txt --report page.html
    """

    paths: Annotated[Paths, Flag("Transcripts or recordings, or folders of them.", metavar="FILE")]
    _: KW_ONLY
    prevalence: Annotated[
        float | None,
        Flag(
            "Give the probabilities for a clinic where this share has the condition.", None, "SHARE"
        ),
    ] = None
    report: PageFile = None
    output: TableFile = None
    details: Annotated[bool, Flag("Show the workings too, for each text.")] = False
    rationale: Annotated[
        bool | None,
        Flag("Have the model write its reasons. Default: if it has told the labels apart."),
    ] = None
    screener: Annotated[
        AnyPath | None,
        Flag(
            "The screener to apply. Default: the latest that you fitted, else the build's.",
            metavar="NAME|FILE",
            read=str,
            not_blank=True,
        ),
    ] = None
    method: Annotated[
        str | None, Flag(f"Use this method and no screener: one of {', '.join(METHODS)}.", METHOD)
    ] = None
    participant: Annotated[
        str | None, Flag("Whose texts these are, to set their others aside.", READING)
    ] = None


@command(
    "classify",
    ClassifyRequest,
    common=("prevalence", "report", "output", "details", "screener"),
    runtime=RUNS_MODELS,
)
def classify(request: ClassifyRequest, session: Session) -> CommandOutput:
    paths, table, page = as_paths(request.paths), as_path(request.output), as_path(request.report)
    options = classifying.ClassifyOptions(
        method=request.method,
        settings=request.settings_for(MethodSettings),
        build_options=request.settings_for(BuildOptions),
        rationale=request.rationale,
        screener=os.fspath(request.screener) if request.screener else None,
        prevalence=request.prevalence,
        participant=request.participant,
        as_table=not (request.details or session.wants_data or table or page),
    )
    check_outputs(csv=table, html=page, inputs=paths, db=session.db)

    def attempt(reading: ReadOptions) -> Classification:
        with session.open(request.dataset, options.screener) as dataset:
            return classifying.classify(dataset, paths, replace(options, reading=reading))

    result = session.retry_with_answers(attempt, request.settings_for(ReadOptions))
    # A verdict's own screen has its cautions in it.
    if session.wants_data or verdict_screen.is_table(result, request.details):
        for warning in verdict_data.warnings_of(result):
            log.warning(warning)
    return CommandOutput(
        lambda: verdict_data.classification_record(result),
        lambda: verdict_screen.terminal_blocks(result, request.details),
        {
            table: lambda path: write_records(path, verdict_data.classification_rows(result)),
            page: lambda path: write_page(path, *verdict_screen.page(result, request.details)),
        },
    )


@dataclass(frozen=True)
class FitRequest(DatasetRequest, ModelFlags, SelectionFlags, SubsetFlags):
    """Make a screener of your own, which nothing ever replaces. `classify` then applies it.

    Example: deltaknn fit clinic-2027 --sensitivity 0.9
    """

    name: Annotated[
        str | None, Flag("What to call it. Default: screener-1, screener-2 and so on.")
    ] = None
    _: KW_ONLY
    methods: Annotated[
        Sequence[str],
        Flag(
            f"Its members. Default: those of {', '.join(USUAL_MEMBERS)} that can run.",
            metavar="A,B",
            read=comma_separated,
        ),
    ] = ()
    sensitivity: Annotated[
        float | None, Flag("Set the threshold to find this share of the patients.", None, "SHARE")
    ] = None
    shareable: Annotated[bool, Flag("Keep only what remembers nobody, so it can be exported.")] = (
        False
    )
    target: TargetFact = None
    seed: Annotated[int, Flag("Draws the record's folds.", min=0, max=2**32 - 1)] = 0
    replace: Annotated[bool, Flag("Take the place of a screener of the same name.")] = False
    dry_run: DryRunFlag = False


@command(
    "fit", FitRequest, common=("sensitivity", "shareable", "target", "replace"), runtime=RUNS_MODELS
)
def fit(request: FitRequest, session: Session) -> CommandOutput:
    from deltaknn_cli.studies.screeners import fitting

    options = fitting.FitOptions(
        name=request.name,
        methods=tuple(request.methods),
        sensitivity=request.sensitivity,
        shareable=request.shareable,
        target=request.target,
        seed=request.seed,
        replace=request.replace,
        settings=request.settings_for(MethodSettings),
        build_options=request.settings_for(BuildOptions),
    )
    with (
        session.open(request.dataset, subset=request.settings_for(SubsetFlags)) as dataset,
        resumable(),
    ):
        if request.dry_run:
            cost = fitting.cost(dataset, options)
            sentence = (
                f"{', '.join(cost.members)} on {cost.texts:,} texts: {cost.calls_to_compute:,} "
                f"model calls to come; {cost.calls_reused:,} are reused."
            )
            return CommandOutput(
                lambda: {"dry_run": True, **asdict(cost)}, lambda: [Line(sentence)]
            )
        screener = fitting.fit(dataset, options)
    for warning in screener_reports.confounder_warnings(screener):
        log.warning(warning)
    if request.shareable and not screener.shareable:
        log.warning(f"It cannot be exported: {repository.why_not_shareable(screener)}.")
    return CommandOutput(
        lambda: {
            "screener": screener_reports.screener_record(screener),
            "subset": subset_record(dataset.subset),
        },
        lambda: [
            *subset_blocks(dataset.subset),
            *screener_reports.fit_blocks(screener, dataset.command("classify")),
        ],
    )


@dataclass(frozen=True)
class ExportScreenerRequest(DatasetRequest):
    """Write a screener that was fitted with --shareable, for another site to apply.

    Example: deltaknn export screener clinic.screener
    """

    path: Annotated[AnyPath, Flag("The file to send.", metavar="FILE.screener")]
    _: KW_ONLY
    screener: Annotated[
        str | None, Flag("Default: the one that classify applies.", metavar="NAME", not_blank=True)
    ] = None


@command("export screener", ExportScreenerRequest)
def export_screener(request: ExportScreenerRequest, session: Session) -> CommandOutput:
    with session.open(request.dataset) as dataset:
        repository.export(dataset, Path(request.path), request.screener)
    return wrote(request.path)
