"""The commands as methods. Each returns what the command prints with `--json`."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, get_args

from deltaknn_cli.commands import (
    building,
    ingesting,
    installing,
    looking,
    measuring,
    screening,
    studying,
    upkeep,
)
from deltaknn_cli.commands.requests import Command, Session
from deltaknn_cli.core.errors import Doubt, plain_file_errors
from deltaknn_cli.core.flags import AnyPath, Names, Paths, flags_of
from deltaknn_cli.core.protocols import NoProgress, Progress
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.reports.blocks import Block
from deltaknn_cli.reports.json_data import Record, plain

Keywords = ParamSpec("Keywords")


class _Program:
    """A user who watches nothing and is asked nothing, as if given `--yes`."""

    def progress(self) -> AbstractContextManager[Progress]:
        return nullcontext(NoProgress())

    def show(self, blocks: Iterable[Block]) -> None:
        pass

    def confirms(self, question: str) -> bool:
        return True

    def settles(self, doubt: Doubt) -> None:
        return None


def _method(command: Command[Keywords]) -> Callable[Concatenate["Lab", Keywords], Record]:
    """A command as a method of `Lab`, with the request's fields as its parameters."""
    flags = flags_of(command.request)
    positional = [field for field, _ in flags if not field.kw_only]
    # Files and names can also be given one after another, as on the command line.
    takes_several = positional and get_args(positional[-1].type)[0] in (Paths, Names)

    def method(self: "Lab", /, *arguments: Any, **keywords: Any) -> Record:
        if takes_several and len(arguments) > len(positional):
            arguments = (*arguments[: len(positional) - 1], arguments[len(positional) - 1 :])
        for field, flag in flags:
            if flag.read and not flag.repeated and isinstance(keywords.get(field.name), str):
                keywords[field.name] = flag.read(keywords[field.name])
        request = command.request(*arguments, **keywords)
        session = Session(self.path, self.runtime, _Program(), wants_data=True)
        with plain_file_errors(), command.running(request, session) as output:
            return plain(output.record())

    parameters = list(inspect.signature(command.request).parameters.values())
    if takes_several:
        several = parameters[len(positional) - 1]
        parameters[len(positional) - 1] = inspect.Parameter(several.name, several.VAR_POSITIONAL)
    lab = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    method.__dict__["__signature__"] = inspect.Signature([lab, *parameters])
    method.__doc__ = command.request.__doc__
    return method


@dataclass(frozen=True)
class Lab:
    """A store on disk. Each call opens and closes it, so there is nothing to close."""

    path: Path
    runtime: Runtime

    ingest = _method(ingesting.ingest)
    transcribe = _method(ingesting.transcribe)
    build = _method(building.build_matrix)
    prompt = _method(building.prompt)
    export_matrix = _method(building.export_matrix)
    import_matrix = _method(building.import_matrix)
    classify = _method(screening.classify)
    fit = _method(screening.fit)
    export_screener = _method(screening.export_screener)
    evaluate = _method(studying.evaluate)
    study = _method(studying.study)
    history = _method(studying.history)
    status = _method(looking.status)
    documents = _method(looking.list_documents)
    show = _method(looking.show)
    tasks = _method(looking.tasks)
    changes = _method(looking.changes)
    measure = _method(measuring.measure)
    compare = _method(studying.compare)
    export_features = _method(measuring.export_features)
    export_norms = _method(measuring.export_norms)
    export_task = _method(looking.export_task)
    forget = _method(upkeep.forget)
    readmit = _method(upkeep.readmit)
    backup = _method(upkeep.backup)
    restore = _method(upkeep.restore)
    merge = _method(upkeep.merge)
    demo = _method(installing.demo)
    doctor = _method(installing.doctor)
    models_pull = _method(installing.models_pull)
    models_list = _method(installing.models_list)
    models_bundle = _method(installing.models_bundle)
    models_install = _method(installing.models_install)


def open_store(
    path: AnyPath = "deltaknn.db",
    *,
    gpu_layers: int | None = None,
    threads: int | None = None,
    allow_remote: bool = False,
) -> Lab:
    """The store at this path, as a `Lab`. The first `ingest` makes the file."""
    runtime = Runtime(gpu_layers=gpu_layers, threads=threads, allow_remote=allow_remote)
    return Lab(Path(path).absolute(), runtime)
