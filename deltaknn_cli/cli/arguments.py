"""A command's request, as the arguments and options that Typer parses."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import MISSING, Field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.core import TyperCommand

from deltaknn_cli.cli.terminal import TerminalUser, reporting
from deltaknn_cli.commands.requests import Command, Session, every_command
from deltaknn_cli.core.flags import AnyPath, Flag, Names, Paths, flags_of, option_name
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.reports.json_data import plain
from deltaknn_cli.store.store import DEFAULT_DB

LARGEST_NUMBER = 10**6
TYPER_TYPES: dict[object, object] = {
    AnyPath: Path,
    AnyPath | None: Path | None,
    Paths: list[Path] | None,
    Names: list[str] | None,
    Sequence[str]: list[str] | None,
    Sequence[str] | None: list[str] | None,
}
Db = Annotated[Path, typer.Option("--db", envvar="DELTAKNN_DB", help="The store.")]


def _show_all_help(context: typer.Context, asked: bool) -> None:
    if asked:
        context.meta["help-all"] = True
        typer.echo(context.get_help())
        raise typer.Exit


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]
HelpAll = Annotated[
    bool,
    typer.Option("--help-all", help="Show every option.", is_eager=True, callback=_show_all_help),
]


@cache
def parser(word: str, summary: str) -> Any:
    """The parser of the command, or the group of commands, that begins with this word."""
    root, group = typer.Typer(add_completion=False), typer.Typer(no_args_is_help=True, help=summary)
    for command in every_command():
        first, _, second = command.name.partition(" ")
        if first == word:
            register = (group if second else root).command(second or word, cls=_help_class(command))
            register(_callback_of(command))
    if group.registered_commands:
        root.add_typer(group, name=word)
    return typer.main.get_group(root).commands[word]


def _help_class(command: Command[...]) -> type[TyperCommand]:
    """`--help` shows the options that most people need. The rest are still parsed and completed."""

    class BriefHelp(TyperCommand):
        def format_help(self, ctx: Any, formatter: Any) -> None:
            everything = self.params
            if command.common and not ctx.meta.get("help-all"):
                shown = (*command.common, "help_all")
                self.params = [
                    parameter
                    for parameter in everything
                    if parameter.name in shown or parameter.param_type_name == "argument"
                ]
            try:
                super().format_help(ctx, formatter)
            finally:
                self.params = everything

    return BriefHelp


def _callback_of(command: Command[...]) -> Callable[..., None]:
    flags = flags_of(command.request)
    runtime = [(field, flag) for field, flag in flags_of(Runtime) if field.name in command.runtime]

    def callback(
        db: Path = DEFAULT_DB, as_json: bool = False, yes: bool = False, **typed: Any
    ) -> None:
        with reporting():
            user = TerminalUser(as_json, yes)
            session = Session(db, Runtime(**_values(runtime, typed)), user, as_json)
            request = command.request(**_values(flags, typed | {"db": db}))
            with command.running(request, session) as output:
                if as_json:
                    print(json.dumps(plain(output.record()), indent=2))
                else:
                    user.show(output.blocks())
            if output.failed():
                raise typer.Exit(1)

    parameters = [
        *(_parameter(field, flag) for field, flag in (*flags, *runtime)),
        *[_keyword("yes", Yes, False)] * command.asks_first,
        *[_keyword("db", Db, DEFAULT_DB)] * command.uses_store,
        _keyword("as_json", Json, False),
        _keyword("help_all", HelpAll, False),
    ]
    callback.__doc__ = command.request.__doc__
    callback.__dict__["__signature__"] = inspect.Signature(parameters)
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _values(flags: Sequence[tuple[Field[Any], Flag]], typed: dict[str, Any]) -> dict[str, Any]:
    given = ((field.name, flag, typed[field.name]) for field, flag in flags)
    return {
        name: flag.read(value) if flag.read else value
        for name, flag, value in given
        if value is not None
    }


def _parameter(field: Field[Any], flag: Flag) -> inspect.Parameter:
    kind = get_args(field.type)[0]
    is_required = field.default is MISSING and field.default_factory is MISSING
    default = field.default if isinstance(field.default, int | float | str | Path) else None
    if flag.read:
        kind = list[str] | None if flag.repeated else str | None
    if field.kw_only:
        name = option_name(field, flag)
        can_be_denied = kind == bool | None or default is True
        shown: Any = typer.Option(
            f"{name}/--no-{name[2:]}" if can_be_denied else name,
            help=flag.help,
            rich_help_panel=flag.panel,
            metavar="" if kind in (bool, bool | None) else flag.metavar,
            envvar=flag.envvar,
            min=flag.min,
            max=flag.max or (LARGEST_NUMBER if flag.min is not None else None),
            hidden=flag.hidden,
        )
    else:
        shown = typer.Argument(metavar=flag.metavar, help=flag.help, show_default=False)
    annotation = Annotated[TYPER_TYPES.get(kind, kind), shown]  # type: ignore[valid-type]
    return _keyword(field.name, annotation, inspect.Parameter.empty if is_required else default)


def _keyword(name: str, annotation: object, default: object) -> inspect.Parameter:
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, annotation=annotation, default=default)
