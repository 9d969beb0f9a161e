"""Checks an installation, and gives the fix for whatever is amiss."""

import os
import platform
import stat
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path

from deltaknn_cli.core.builds import Build, settings_of
from deltaknn_cli.core.errors import REINSTALL, DeltaKnnError, some
from deltaknn_cli.core.files import bundled, synced_by
from deltaknn_cli.core.pretrained import checkpoint_folder
from deltaknn_cli.core.settings import BuildSettings, Runtime
from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import each_text, labelled
from deltaknn_cli.engines import model_files
from deltaknn_cli.engines.memory import available_memory
from deltaknn_cli.engines.speech import setup as speech
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.reading import read_documents
from deltaknn_cli.store.store import NoStoreError, open_store
from deltaknn_cli.workflows.building.build import parts_to_build
from deltaknn_cli.workflows.building.plan import Shard, plan_build
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.installing.checkup import (
    AdviceError,
    CheckResult,
    CheckupWorkload,
    ModelCheckup,
    checked,
    gigabytes,
    roughly,
)
from deltaknn_cli.workflows.installing.model_choice import PAPERS_TEXTS, model_choice
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.upkeep.backup_and_merge import check_store, damaged_screeners


def examine(
    path: Path, dataset: str, build_options: BuildOptions, runtime: Runtime
) -> Iterator[CheckResult]:
    """Runs every check. A model that the user named is also tried out."""
    store, last = _store(path, dataset)
    settings = build_options.over(settings_of(last))
    yield from (built := _build_and_device())
    yield _memory(settings)
    model = None
    if built[0].state == "ok":
        yield (model := checked("model", partial(_model, settings)))
        yield _best_model(path, dataset)
        yield _torch()
    yield checked("embedder", partial(_embedder, settings), "to do")
    yield CheckResult("parser", "ok", _parser())
    yield checked("speech", speech.readiness)
    yield store
    if build_options.model and not settings.servers and model and model.state == "ok":
        yield from _tried(settings, _workload(path, dataset, settings), runtime)


def _build_and_device() -> list[CheckResult]:
    try:
        from llama_cpp import __version__

        from deltaknn_cli.engines.llama import library
    except (ImportError, OSError, RuntimeError) as error:
        return [CheckResult("build", "problem", f"llama.cpp does not load: {error}", REINSTALL)]
    build = CheckResult(
        "build",
        "ok",
        f"deltaknn {version('deltaknn')}, llama-cpp-python {__version__}, "
        f"Python {platform.python_version()}, {platform.platform()}",
    )
    if warning := library.unused_gpu():
        return [build, CheckResult("device", "to do", "CPU", warning)]
    gpus = [f"{gpu.name}, {gigabytes(gpu.free_bytes)} free" for gpu in library.gpus()]
    return [build, CheckResult("device", "ok", "; ".join(gpus) or "CPU; no GPU was found")]


def _memory(settings: BuildSettings) -> CheckResult:
    available = available_memory()
    finding = f"{gigabytes(available)} available"
    try:
        weights = sum(file.stat().st_size for file in model_files.locate(settings.model).files)
    except (DeltaKnnError, OSError):
        weights = 0
    if available >= (needed := weights + model_files.WORKING_MEMORY):
        return CheckResult("memory", "ok", finding)
    fix = f"The CPU needs about {gigabytes(needed)}: close programs, or use a smaller model."
    return CheckResult("memory", "to do", finding, fix)


def _model(settings: BuildSettings) -> str:
    if settings.servers:
        return f"served by {', '.join(settings.servers)} (not contacted)"
    try:
        model = model_files.locate(settings.model)
    except DeltaKnnError as error:
        raise AdviceError(error.problem, error.fix) from None
    model_sources.load_engine(model.path, Runtime(gpu_layers=0)).close()
    return str(model.path)


def _best_model(path: Path, dataset: str) -> CheckResult:
    choice = model_choice(path, dataset)
    if not (best := next((model for model in choice.forecasts if model.fits), None)):
        return CheckResult("best", "to do", "No model fits in memory.", "Use a larger machine.")
    return CheckResult(
        "best",
        "ok",
        f"{best.name} is the best model that fits ({gigabytes(best.size)}, and "
        f"{gigabytes(best.memory)} of memory). The matrix of {choice.texts:,} texts would take "
        f"{roughly(best.seconds)}. `deltaknn models list` has the others.",
    )


def _torch() -> CheckResult:
    """PyTorch runs the embedder and the speech model."""
    from deltaknn_cli.engines.llama.library import gpus

    try:
        import torch
    except (ImportError, OSError) as error:
        return CheckResult("torch", "problem", f"PyTorch does not load: {error}", REINSTALL)
    device = torch.accelerator.current_accelerator(check_available=True)
    finding = f"PyTorch {torch.__version__}, on {device or 'the CPU'}"
    if gpus() and not device:
        return CheckResult("torch", "to do", finding, f"It could use the GPU. {REINSTALL}")
    return CheckResult("torch", "ok", finding)


def _embedder(settings: BuildSettings) -> str:
    name = settings.embedder
    try:
        return name if ":" in name else str(checkpoint_folder(name))
    except DeltaKnnError:
        if settings.neighbours == "embedder" or settings.servers:
            raise
    return (
        "none, so neighbours come from the model's own states. "
        f"`deltaknn models pull {name}` adds a second way to find them."
    )


def _parser() -> str:
    if (folder := model_files.parser_folder()).is_dir():
        return str(folder)
    return f"none. `deltaknn models pull {model_files.PARSER}` adds measures of English syntax."


def _store(path: Path, dataset: str) -> tuple[CheckResult, Build | None]:
    try:
        with open_store(path) as store:
            check_store(store)
            damaged = list(damaged_screeners(store))
            last, writable = store.builds.last(dataset), store.database.writable
    except DeltaKnnError as error:
        absent = isinstance(error, NoStoreError)
        return CheckResult(
            "store", "to do" if absent else "problem", error.problem, error.fix
        ), None
    if damaged:
        finding = f"These screeners are damaged: {some(damaged)}."
        return CheckResult("store", "problem", finding, "Run `deltaknn fit NAME --replace`."), last
    if service := synced_by(path):
        finding = f"{path} is in a folder that {service} copies to its servers."
        return CheckResult("store", "to do", finding, "Move the study to a local folder."), last
    if os.name == "posix" and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return CheckResult(
            "store", "to do", f"Others can open {path}.", f"Run `chmod 600 {path}`."
        ), last
    return CheckResult(
        "store", "ok", f"{path} is sound{'' if writable else ', and read-only'}"
    ), last


def _tried(
    settings: BuildSettings, workload: CheckupWorkload, runtime: Runtime
) -> Iterator[CheckResult]:
    from deltaknn_cli.engines.llama.llama_engine import LlamaEngine

    try:
        engine = LlamaEngine(model_files.locate(settings.model).path, runtime)
    except DeltaKnnError as error:
        yield CheckResult("layers", "problem", error.problem, error.fix)
        return
    with closing(engine):
        yield from ModelCheckup(engine, settings, workload).checks()


def _workload(path: Path, dataset: str, settings: BuildSettings) -> CheckupWorkload:
    """The dataset's texts if they are ready for a build, or else the samples."""
    with suppress(DeltaKnnError), open_store(path) as store:
        opened = OpenDataset(store, dataset)
        parts = parts_to_build(StoredResources(opened, settings))
        plans = [plan_build(part, Shard()) for part in parts]
        return CheckupWorkload(
            f"the dataset's {sum(plan.documents for plan in plans):,} texts",
            parts[0].task,
            each_text(opened.examples),
            sum(plan.calls_missing for plan in plans),
            sum(len(plan.rows) for plan in plans),
        )
    task = load_task()
    samples = labelled(read_documents([bundled("sample_data")], task, ReadOptions()).documents)
    whose = f"{PAPERS_TEXTS} texts as long as the samples"
    return CheckupWorkload(whose, task, samples, PAPERS_TEXTS**2, PAPERS_TEXTS + 1)
