"""What every command is made of: its request, the session that it runs in, and its output."""

import logging
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, fields
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Annotated, Any, Generic, ParamSpec, Protocol, Self, TypeVar

from deltaknn_cli import commands
from deltaknn_cli.core.errors import Choice, DeltaKnnError, Doubt, ManyErrors, UsageError
from deltaknn_cli.core.flags import AnyPath, Flag, Names, flags_of, option_name
from deltaknn_cli.core.protocols import Progress
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.reports.blocks import Block, Line
from deltaknn_cli.store.store import DEFAULT_DB
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.screeners.repository import store_for
from deltaknn_cli.workflows.subsets import SubsetFlags

Keywords = ParamSpec("Keywords")
Group = TypeVar("Group")
Result = TypeVar("Result")

RUNS_MODELS = tuple(setting.name for setting in fields(Runtime))
DryRunFlag = Annotated[bool, Flag("Count the model calls to come, and make none.")]
TableFile = Annotated[AnyPath | None, Flag("Also write a table.", metavar="FILE.csv")]
PageFile = Annotated[AnyPath | None, Flag("Also write a printable page.", metavar="FILE.html")]
TaskName = Annotated[
    AnyPath | None,
    Flag(
        "One that `deltaknn tasks` lists, or a task file. Default: cookie-theft.",
        metavar="NAME|FILE",
    ),
]
UnitFiles = Annotated[
    Names,
    Flag(
        "Your picture's items, or a category's words, one on each line or row.",
        metavar="[TASK=]FILE",
    ),
]
TargetFact = Annotated[
    str | None, Flag("Predict this number, such as mmse.", metavar="FACT", not_blank=True)
]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CommandRequest:
    """A command's arguments and flags. A subclass's docstring is that command's help.

    A field that is not keyword-only is an argument.
    """

    def __post_init__(self) -> None:
        """Calls from Python bypass Typer's checks, so they are repeated here."""
        for setting, flag in flags_of(self):
            value, name = getattr(self, setting.name), option_name(setting, flag)
            if flag.not_blank and isinstance(value, str) and not value.strip():
                raise UsageError(f"{name}: The name is empty.")
            if None not in (value, flag.min) and not flag.min <= value <= (flag.max or value):
                raise UsageError(f"{name} {value} is out of range.")

    def settings_for(self, group: Callable[..., Group], **more: object) -> Group:
        """A dataclass of settings, with those of its flags that this request has."""
        names = (setting.name for setting, _ in flags_of(group))
        return group(**{name: getattr(self, name) for name in names if hasattr(self, name)} | more)


@dataclass(frozen=True, kw_only=True)
class DatasetRequest(CommandRequest):
    dataset: Annotated[str, Flag("The dataset's name in the store.", not_blank=True)] = "train"


class User(Protocol):
    """The person at the terminal, or a program."""

    def progress(self) -> AbstractContextManager[Progress]: ...

    def show(self, blocks: Iterable[Block]) -> None: ...

    def confirms(self, question: str) -> bool: ...

    def settles(self, doubt: Doubt) -> Choice | None:
        """None if nobody is there to ask."""


class Answerable(Protocol):
    def answered(self, choice: Choice) -> Self: ...


Options = TypeVar("Options", bound=Answerable)


class Interrupted(KeyboardInterrupt):
    """Its message says how to go on."""


@dataclass(frozen=True)
class Session:
    db: Path
    runtime: Runtime
    user: User
    wants_data: bool
    """The result will be read by a program."""

    @contextmanager
    def open(
        self, dataset: str, screener: str | None = None, subset: SubsetFlags | None = None
    ) -> Iterator[OpenDataset]:
        with store_for(self.db, screener) as store, self.user.progress() as progress:
            yield OpenDataset(
                store, dataset, self.runtime, progress, subset_flags=subset or SubsetFlags()
            )

    def retry_with_answers(self, attempt: Callable[[Options], Result], options: Options) -> Result:
        """Tries again with each answer as a flag, since one answer may settle other doubts too."""
        while True:
            try:
                return attempt(options)
            except (Doubt, ManyErrors) as error:
                errors = error.errors if isinstance(error, ManyErrors) else (error,)
                doubts = [doubt for doubt in errors if isinstance(doubt, Doubt) and doubt.choices]
                # Answers would be wasted on an attempt that fails anyway.
                if len(doubts) < len(errors) or not (choice := self.user.settles(doubts[0])):
                    raise
                options = options.answered(choice)


@contextmanager
def resumable(
    advice: str = "The replies so far are stored: run the same command to go on.",
) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(advice) from None


@dataclass(frozen=True)
class CommandOutput:
    """Only the form that is asked for is made."""

    record: Callable[[], object]
    """For JSON and Python. Scripts rely on its keys, so none is ever removed."""
    blocks: Callable[[], Iterable[Block]]
    files: Mapping[Path | None, Callable[[Path], None]] = field(default_factory=dict)
    failed: Callable[[], bool] = lambda: False
    """Asked once the result is shown. The exit status is then 1."""


def wrote(path: AnyPath, **counts: int) -> CommandOutput:
    return CommandOutput(lambda: {"path": path, **counts}, lambda: [Line(f"Wrote {path}")])


@dataclass(frozen=True)
class Command(Generic[Keywords]):
    name: str
    request: Callable[Keywords, CommandRequest]
    run: Callable[[Any, Session], CommandOutput]
    common: tuple[str, ...]
    """The fields that `--help` shows, if it does not show all."""
    runtime: tuple[str, ...]
    """The fields of `Runtime` that it takes."""
    uses_store: bool
    asks_first: bool

    @contextmanager
    def running(self, request: CommandRequest, session: Session) -> Iterator[CommandOutput]:
        """Runs the command, writes its files, and yields its output to be shown.

        Files come first, as a closed pipe ends the command. One that cannot be written is reported
        last, so that nothing else is lost.
        """
        output, failures = self.run(request, session), []
        for path, write in output.files.items():
            if path:
                try:
                    write(path)
                    log.info("Wrote %s", path)
                except DeltaKnnError as error:
                    failures.append(error)
        try:
            yield output
        finally:
            if failures:
                raise DeltaKnnError(" ".join(error.problem for error in failures), failures[0].fix)

    def as_typed(self, request: CommandRequest, session: Session) -> str:
        """The command line that would make this request."""
        words = ["deltaknn", *self.name.split(), *_words(request)]
        words += _words(session.runtime) if self.runtime else ()
        words += ["--db", str(session.db)] if self.uses_store and session.db != DEFAULT_DB else ()
        return shlex.join(words)


def _words(settings: object) -> Iterator[str]:
    for setting, flag in sorted(flags_of(settings), key=lambda pair: pair[0].name != "resume"):
        value, name = getattr(settings, setting.name), option_name(setting, flag)
        if value == setting.default or value in (None, (), {}):
            continue
        if isinstance(value, bool):
            yield name if value else f"--no-{name[2:]}"
            continue
        for item in value if isinstance(value, tuple | list) else [value]:
            yield from [name, str(item)] if setting.kw_only else [str(item)]


def every_command() -> list[Command[...]]:
    """The commands that the modules of this package declare."""
    modules = (import_module(f"{__package__}.{m.name}") for m in iter_modules(commands.__path__))
    return [
        value for module in modules for value in vars(module).values() if isinstance(value, Command)
    ]


def command(
    name: str,
    request: Callable[Keywords, CommandRequest],
    *,
    common: tuple[str, ...] = (),
    runtime: tuple[str, ...] = (),
    uses_store: bool = True,
    asks_first: bool = False,
) -> Callable[[Callable[[Any, Session], CommandOutput]], Command[Keywords]]:
    return lambda run: Command(name, request, run, common, runtime, uses_store, asks_first)
