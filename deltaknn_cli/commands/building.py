"""The commands about the delta matrix."""

import logging
import re
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated

from deltaknn_cli.commands.requests import (
    RUNS_MODELS,
    CommandOutput,
    DatasetRequest,
    DryRunFlag,
    Interrupted,
    Session,
    command,
    wrote,
)
from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.flags import AnyPath, Flag, Names, as_names
from deltaknn_cli.reports import build_reports, screener_reports
from deltaknn_cli.reports.blocks import Verbatim
from deltaknn_cli.reports.csv_files import write_table
from deltaknn_cli.workflows.building import matrix_exchange
from deltaknn_cli.workflows.building.plan import Shard
from deltaknn_cli.workflows.outputs import check_outputs
from deltaknn_cli.workflows.resources.build_options import COST, BuildOptions, RecipeFlags
from deltaknn_cli.workflows.upkeep.inspection import prompt_text

MatrixPath = Annotated[AnyPath, Flag("The table.", metavar="FILE.csv")]
BatteryTask = Annotated[
    str | None, Flag("Of a battery, the task whose matrix it is.", metavar="NAME")
]

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BuildMatrixRequest(DatasetRequest, BuildOptions):
    """Measure how much each labelled text helps the model, then make a screener and test it.

    The work is stored as it goes, so you can stop at any time and resume.

    Example: deltaknn build-matrix --resume
    """

    resume: Annotated[bool, Flag("Take the last build's settings, or start the first.")] = False
    dry_run: DryRunFlag = False
    fit: Annotated[bool, Flag("End by making a screener.")] = True
    shard: Annotated[
        str | None, Flag("Compute part I of N, from 1, to merge later.", COST, "I/N")
    ] = None


@command(
    "build-matrix",
    BuildMatrixRequest,
    common=("resume", "model", "budget", "dry_run"),
    runtime=RUNS_MODELS,
)
def build_matrix(request: BuildMatrixRequest, session: Session) -> CommandOutput:
    from deltaknn_cli.studies.screeners.build_and_fit import build_and_fit

    choices, shard = (
        request.settings_for(BuildOptions),
        _shard("1/1" if request.shard is None else request.shard),
    )
    with session.open(request.dataset) as dataset:
        before = dataset.last_build
        try:
            built = build_and_fit(
                dataset, choices, request.resume, shard, request.dry_run, request.fit
            )
        except KeyboardInterrupt:
            # Stopped before it was remembered, a build with new settings must be given them again.
            remembered = request.resume or before is None or dataset.last_build != before
            again = build_matrix.as_typed(replace(request, resume=remembered), session)
            raise Interrupted(f"The work so far is stored. To go on:\n  {again}") from None
    if repaired := built.matrix.replies_repaired:
        log.warning(
            f"{repaired:,} of this recipe's replies stated no readable verdict, and the model was "
            "made to give one."
        )
    for warning in screener_reports.confounder_warnings(built.screener):
        log.warning(warning)
    return CommandOutput(
        lambda: build_reports.build_record(built),
        lambda: build_reports.build_blocks(built, request.shard, dataset.command("classify")),
    )


def _shard(typed: str) -> Shard:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", typed)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(
            f"--shard {typed} is not a part of a whole.", "Of four parts, give 1/4 to 4/4."
        )
    return Shard(int(match[1]), int(match[2]))


@dataclass(frozen=True)
class PromptRequest(DatasetRequest, RecipeFlags):
    """Print exactly what the model is given, with its chat template applied.

    Example: deltaknn prompt S001 --demo S002
    """

    target_id: Annotated[str, Flag("The stored text to ask about.")]
    _: KW_ONLY
    demonstrations: Annotated[
        Names, Flag("Show this text first. Repeatable.", metavar="ID", name="--demo")
    ] = ()


@command("prompt", PromptRequest, common=("demonstrations", "model"), runtime=("allow_remote",))
def prompt(request: PromptRequest, session: Session) -> CommandOutput:
    on_the_cpu = replace(session, runtime=replace(session.runtime, gpu_layers=0))
    with on_the_cpu.open(request.dataset) as dataset:
        shown = as_names(request.demonstrations)
        text = prompt_text(dataset, request.target_id, shown, request.settings_for(BuildOptions))
    return CommandOutput(lambda: {"text": text}, lambda: [Verbatim(text)])


@dataclass(frozen=True)
class ExportMatrixRequest(DatasetRequest):
    """Write the last build's matrix: a row for each demonstration, a column for each target.

    Example: deltaknn export matrix matrix.csv
    """

    file: MatrixPath
    _: KW_ONLY
    completed: Annotated[bool, Flag("Include estimated cells, each marked with ~.")] = False
    task: BatteryTask = None


@command("export matrix", ExportMatrixRequest)
def export_matrix(request: ExportMatrixRequest, session: Session) -> CommandOutput:
    check_outputs(csv=(file := Path(request.file)), db=session.db)
    with session.open(request.dataset) as dataset:
        rows, count = matrix_exchange.matrix_table(
            dataset.one_task(request.task), request.completed
        )
    write_table(file, rows)
    return wrote(file, rows=count)


@dataclass(frozen=True)
class ImportMatrixRequest(DatasetRequest, RecipeFlags):
    """Use a matrix that `export matrix` wrote, matched to the ingested ids, as the last build.

    The file does not say how it was made, so give the model and recipe that it was built with.

    Example: deltaknn import matrix matrix.csv --model llama-3.1-8b --preset paper
    """

    file: MatrixPath
    _: KW_ONLY
    task: BatteryTask = None


@command("import matrix", ImportMatrixRequest, common=("model", "preset"))
def import_matrix(request: ImportMatrixRequest, session: Session) -> CommandOutput:
    with session.open(request.dataset) as dataset:
        imported = matrix_exchange.import_matrix(
            dataset.one_task(request.task), Path(request.file), request.settings_for(BuildOptions)
        )
    return CommandOutput(lambda: imported, lambda: build_reports.import_blocks(imported))
