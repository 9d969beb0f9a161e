"""The commands that prepare a machine, and show that it works."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import Annotated

from deltaknn_cli.commands import building, ingesting, screening
from deltaknn_cli.commands.requests import (
    RUNS_MODELS,
    Command,
    CommandOutput,
    CommandRequest,
    DatasetRequest,
    Session,
    command,
)
from deltaknn_cli.core.files import bundled
from deltaknn_cli.core.flags import AnyPath, Flag, Names, as_names
from deltaknn_cli.engines import bundle
from deltaknn_cli.engines.model_files import SHORT_NAMES, PulledModel, pulled_models
from deltaknn_cli.reports.blocks import GAP, Block, Line, Style, Table
from deltaknn_cli.reports.json_data import Record, plain
from deltaknn_cli.workflows.installing import models
from deltaknn_cli.workflows.installing.checkup import CheckResult, gigabytes, roughly
from deltaknn_cli.workflows.installing.doctor import examine
from deltaknn_cli.workflows.installing.model_choice import ModelChoice, model_choice
from deltaknn_cli.workflows.resources.build_options import BuildOptions, EmbedderName, ModelName

MODEL_NAMES = f"{SHORT_NAMES}; REPOSITORY:FILE.gguf; or an embedder's hub name."
BundleFile = Annotated[AnyPath, Flag("The bundle.", metavar="FILE.tar")]
STATE_STYLES: dict[str, Style] = {"ok": "good", "to do": "warning", "problem": "bad"}
DEMO_MODEL = "smollm2-135m"
DEMO_NOTE = """\
The sample transcripts are model-written, so this shows the workflow and not the accuracy. For \
real work, use the paper's model:
  deltaknn models pull llama-3.1-8b
  deltaknn ingest YOUR_TRANSCRIPTS
  deltaknn build-matrix --resume --model llama-3.1-8b
  deltaknn classify NEW_TRANSCRIPT"""


@dataclass(frozen=True, kw_only=True)
class DoctorRequest(DatasetRequest):
    """Check the build, device, memory, models and store, and give the fix for each.

    A model named with --model is also tried out and timed, to tell how long the matrix will take.
    The output holds no transcript, and can go into a bug report.

    It exits with status 1 if something is broken, and not if it is only yet to be done.

    Example: deltaknn doctor --model llama-3.1-8b
    """

    model: ModelName = None
    embedder: EmbedderName = None


@command("doctor", DoctorRequest, common=("model",), runtime=RUNS_MODELS)
def doctor(request: DoctorRequest, session: Session) -> CommandOutput:
    # Each check is shown as it is made, since trying a model takes a while.
    checks, again = tee(
        examine(session.db, request.dataset, request.settings_for(BuildOptions), session.runtime)
    )
    return CommandOutput(
        lambda: {"checks": list(checks)},
        lambda: (line for check in checks for line in _check_lines(check)),
        failed=lambda: any(check.state == "problem" for check in again),
    )


def _check_lines(check: CheckResult) -> Iterator[Block]:
    yield Line(f"{check.state:<8}{check.name:<10}{check.finding}", STATE_STYLES[check.state])
    if check.fix:
        yield Line(f"{'':<18}{check.fix}")


@dataclass(frozen=True)
class PullModelsRequest(CommandRequest):
    """Download models. Nothing else uses the network.

    Example: deltaknn models pull llama-3.1-8b en_core_web_sm
    """

    names: Annotated[Names, Flag(MODEL_NAMES, metavar="NAME")]


@command("models pull", PullModelsRequest, uses_store=False)
def models_pull(request: PullModelsRequest, session: Session) -> CommandOutput:
    return _models_output(models.pull(as_names(request.names)))


@dataclass(frozen=True, kw_only=True)
class ListModelsRequest(DatasetRequest):
    """List the pulled models, and say which language model is the best that fits this machine.

    Example: deltaknn models list
    """


@command("models list", ListModelsRequest)
def models_list(request: ListModelsRequest, session: Session) -> CommandOutput:
    pulled, choice = _models_output(pulled_models()), model_choice(session.db, request.dataset)
    return CommandOutput(
        lambda: plain(pulled.record()) | {"choice": choice},
        lambda: [*pulled.blocks(), GAP, *_choice_blocks(choice)],
    )


def _choice_blocks(choice: ModelChoice) -> Iterator[Block]:
    rows = [
        [
            model.name,
            gigabytes(model.size),
            gigabytes(model.memory),
            roughly(model.seconds) if model.fits else "does not fit",
            "yes" if model.pulled else "",
        ]
        for model in choice.forecasts
    ]
    columns = ["Model", ">Size", ">Memory", f"Matrix of {choice.texts:,} texts", "Pulled"]
    yield Table("Language models, the best first", columns, rows)
    if choice.best:
        yield Line(f"The best that fits this machine is {choice.best}.", "strong")
    yield Line("The times are rough. `deltaknn doctor --model NAME` times a pulled model.")


@dataclass(frozen=True)
class BundleModelsRequest(CommandRequest):
    """Pack models into one file, with checksums, to carry to an offline machine.

    There, run `deltaknn models install FILE.tar`.

    Example: deltaknn models bundle models.tar llama-3.1-8b all-mpnet-base-v2
    """

    file: BundleFile
    names: Annotated[Names, Flag("Default: every pulled model.", metavar="NAME")] = ()


@command("models bundle", BundleModelsRequest, uses_store=False)
def models_bundle(request: BundleModelsRequest, session: Session) -> CommandOutput:
    packed = models.pack(Path(request.file), as_names(request.names))
    return _models_output(packed, Line(f"Wrote {request.file}"))


@dataclass(frozen=True)
class InstallModelsRequest(CommandRequest):
    """Check a bundle and install its models. This needs no network.

    Example: deltaknn models install models.tar
    """

    file: BundleFile


@command("models install", InstallModelsRequest, uses_store=False)
def models_install(request: InstallModelsRequest, session: Session) -> CommandOutput:
    return _models_output(bundle.install(Path(request.file)))


def _models_output(found: Sequence[PulledModel], *more: Block) -> CommandOutput:
    def blocks() -> list[Block]:
        if not found:
            return [
                Line(f"No model has been pulled. `deltaknn models pull NAME` takes {MODEL_NAMES}")
            ]
        rows = [
            [model.name, gigabytes(sum(f.stat().st_size for f in model.files)), str(model.path)]
            for model in found
        ]
        return [Table("", ["Model", ">Size", "Path"], rows, has_prose=True), *more]

    return CommandOutput(lambda: {"models": found}, blocks)


@dataclass(frozen=True, kw_only=True)
class DemoRequest(CommandRequest):
    """Run the whole job on sample transcripts, with a tiny model (a 270 MB download).

    Example: deltaknn demo
    """

    db: Annotated[AnyPath, Flag("The demo's own store.")] = Path("deltaknn-demo.db")


@command("demo", DemoRequest, uses_store=False)
def demo(request: DemoRequest, session: Session) -> CommandOutput:
    session, samples = replace(session, db=Path(request.db)), bundled("sample_data")
    if samples.is_relative_to(Path.cwd()):
        samples = samples.relative_to(Path.cwd())

    def step(chosen: Command[...], asked: CommandRequest) -> Record:
        session.user.show([GAP, Line(f"$ {chosen.as_typed(asked, session)}", "strong")])
        with chosen.running(asked, session) as output:
            session.user.show(output.blocks())
            return plain(output.record())

    results = {
        "pull": step(models_pull, PullModelsRequest(DEMO_MODEL)),
        "ingest": step(ingesting.ingest, ingesting.IngestRequest(samples / "train")),
        "build": step(
            building.build_matrix, building.BuildMatrixRequest(resume=True, model=DEMO_MODEL)
        ),
    }
    session.user.show([GAP, Line(DEMO_NOTE)])
    results["classify"] = step(
        screening.classify, screening.ClassifyRequest(samples / "new" / "n2.cha")
    )
    fitted = {"screener": results["build"]["screener"]}
    return CommandOutput(lambda: results | {"fit": fitted, "note": DEMO_NOTE}, tuple)
