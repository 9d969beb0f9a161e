"""The commands that study a cohort. Each imports scikit-learn only once it runs."""

import logging
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Annotated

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
)
from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.flags import AnyPath, Flag, as_path, comma_separated
from deltaknn_cli.core.settings import MethodFlags, MethodSettings
from deltaknn_cli.reports.blocks import Line
from deltaknn_cli.reports.csv_files import write_records
from deltaknn_cli.reports.html import write_page
from deltaknn_cli.reports.studies.study_report import (
    FIGURE_FILES,
    StudyReport,
    whole_page,
    write_figures,
)
from deltaknn_cli.studies.evaluation.design import DesignFlags, EvaluationDesign, ReviewOptions
from deltaknn_cli.workflows.outputs import check_outputs
from deltaknn_cli.workflows.resources.build_options import BuildOptions, ModelFlags
from deltaknn_cli.workflows.subsets import SubsetFlags

if TYPE_CHECKING:
    from deltaknn_cli.workflows.resources.caching_model import CallCounts

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ReportingRequest(DatasetRequest):
    output: TableFile = None
    report: PageFile = None
    figures: Annotated[
        AnyPath | None, Flag("Also write each figure as SVG, PDF, PNG and CSV.", metavar="DIR")
    ] = None

    def check_files(self, session: Session) -> None:
        """Before the work, so that none is wasted."""
        output = as_path(self.output)
        if folder := as_path(self.figures):
            if folder.is_file():
                raise UsageError(f"--figures {folder} is a file.", "Name a folder.")
            folder.mkdir(parents=True, exist_ok=True)
            for table in (folder / f"{name}.csv" for name in FIGURE_FILES):
                if output and output.resolve() == table.resolve():
                    raise UsageError(f"--figures keeps {table} for itself.", "Rename --output.")
                check_outputs(csv=table, pdf=table.with_suffix(".pdf"), db=session.db)
        check_outputs(csv=output, html=as_path(self.report), db=session.db)

    def output_of(self, report: StudyReport) -> CommandOutput:
        for warning in report.warnings:
            log.warning(warning)
        return CommandOutput(
            report.record,
            report.screen,
            {
                as_path(self.output): lambda path: write_records(path, report.rows()),
                as_path(self.report): lambda path: write_page(
                    path, report.title, whole_page(report)
                ),
                as_path(self.figures): lambda folder: write_figures(folder, report),
            },
        )


@dataclass(frozen=True, kw_only=True)
class HeldOutRequest(ReportingRequest, ModelFlags, MethodFlags):
    target: TargetFact = None

    def design(self, **more: object) -> EvaluationDesign:
        settings = self.settings_for(MethodSettings, target=self.target)
        return self.settings_for(
            EvaluationDesign,
            settings=settings,
            build_options=self.settings_for(BuildOptions),
            **more,
        )


def _cost_output(cost: "CallCounts") -> CommandOutput:
    return CommandOutput(
        lambda: {"calls_to_compute": cost.computed, "calls_reused": cost.reused},
        lambda: [Line(f"About {cost.computed:,} calls to come; {cost.reused:,} reused.")],
    )


@dataclass(frozen=True, kw_only=True)
class EvaluateRequest(HeldOutRequest, ReviewOptions, DesignFlags, SubsetFlags):
    """Compare methods on your own data, holding out whole participants.

    Every method runs unless you name some, except epr, ceil, bert, lora and stacked. The method
    fact:NAME scores by one fact alone, as in fact:mmse.

    Example: deltaknn evaluate --report report.html
    """

    dry_run: DryRunFlag = False
    full: Annotated[bool, Flag("Show every table.")] = False
    include_text: Annotated[bool, Flag("Let the page quote transcripts.")] = False


@command(
    "evaluate",
    EvaluateRequest,
    common=("methods", "report", "figures", "test", "screener", "full", "dry_run"),
    runtime=RUNS_MODELS,
)
def evaluate(request: EvaluateRequest, session: Session) -> CommandOutput:
    from deltaknn_cli.reports.studies.evaluation_report import EvaluationReport
    from deltaknn_cli.studies import evaluate as evaluating

    design, review_options = request.design(), request.settings_for(ReviewOptions)
    subset = request.settings_for(SubsetFlags)
    if request.dry_run:
        with session.open(request.dataset, subset=subset) as dataset:
            return _cost_output(evaluating.cost(dataset, design, review_options))
    request.check_files(session)
    with resumable(), session.open(request.dataset, subset=subset) as dataset:
        found = evaluating.evaluate(dataset, design, review_options)
    return request.output_of(EvaluationReport(found, request.full, request.include_text))


@dataclass(frozen=True, kw_only=True)
class CompareRequest(ReportingRequest, SubsetFlags):
    """Show which measures of language differ between the groups, with effect sizes.

    Each group is compared with the controls, and each person counts once.

    Example: deltaknn compare --adjust age,education --report groups.html
    """

    adjust: Annotated[
        Sequence[str], Flag("Allow for these facts.", metavar="FACT,FACT", read=comma_separated)
    ] = ()
    full: Annotated[bool, Flag("Show every measure, and not only the clearest.")] = False


@command("compare", CompareRequest)
def compare(request: CompareRequest, session: Session) -> CommandOutput:
    from deltaknn_cli.reports.studies.comparison_report import ComparisonReport
    from deltaknn_cli.studies import comparison

    request.check_files(session)
    with session.open(request.dataset, subset=request.settings_for(SubsetFlags)) as dataset:
        compared = comparison.compare(dataset.subset, request.adjust)
    return request.output_of(ComparisonReport(compared, request.full))


@dataclass(frozen=True)
class StudyRequest(HeldOutRequest, DesignFlags):
    """Vary one thing: the number of people, or a setting as in the paper's ablations.

    The prompts and models studies build a matrix for each setting. --report draws the plot.

    Example: deltaknn study k --report k.html
    """

    name: Annotated[str, Flag("One of size, prompts, order, shots, k, encoders, models.")]
    _: KW_ONLY
    values: Annotated[
        Sequence[object],
        Flag(
            "Only these settings, such as 1,7 or 1234,4321 or llm:mean:16,all-MiniLM-L6-v2.",
            metavar="A,B",
            read=comma_separated,
        ),
    ] = ()
    dry_run: DryRunFlag = False


@command(
    "study", StudyRequest, common=("values", "methods", "report", "dry_run"), runtime=RUNS_MODELS
)
def study(request: StudyRequest, session: Session) -> CommandOutput:
    from deltaknn_cli.reports.studies.sweep_report import SweepReport
    from deltaknn_cli.studies.sweeps import sweep as sweeps

    design, values = request.design(), list(map(str, request.values))
    if request.dry_run:
        with session.open(request.dataset) as dataset:
            return _cost_output(sweeps.sweep_cost(dataset, request.name, design, values))
    request.check_files(session)
    with resumable(), session.open(request.dataset) as dataset:
        swept = sweeps.run_sweep(dataset, request.name, design, values)
    return request.output_of(SweepReport(swept))


@dataclass(frozen=True)
class HistoryRequest(HeldOutRequest):
    """Follow one person from visit to visit, scored by a fit that never saw them.

    Example: deltaknn history s01 --report s01.html
    """

    participant: Annotated[str, Flag("As `deltaknn list` shows them.")]
    _: KW_ONLY
    method: Annotated[str, Flag("The method that gives the score.")] = "ngram"


@command("history", HistoryRequest, common=("method", "target", "report"), runtime=RUNS_MODELS)
def history(request: HistoryRequest, session: Session) -> CommandOutput:
    from deltaknn_cli.reports.studies.history_report import HistoryReport
    from deltaknn_cli.studies.history import follow

    design = request.design(methods=[request.method])
    request.check_files(session)
    with resumable(), session.open(request.dataset) as dataset:
        followed = follow(dataset, str(request.participant), design)
    return request.output_of(HistoryReport(followed))
