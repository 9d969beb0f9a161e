"""The `deltaknn` command."""

from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from deltaknn_cli.cli.arguments import callback_of, help_class
from deltaknn_cli.cli.terminal import TerminalUser, reporting
from deltaknn_cli.commands import COMMANDS, GROUPS
from deltaknn_cli.commands.looking import overview
from deltaknn_cli.store.store import DEFAULT_DB

# A traceback's local variables would show transcripts.
app = typer.Typer(name="deltaknn", pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"deltaknn {version('deltaknn')}")
        raise typer.Exit


@app.callback(
    invoke_without_command=True,
    epilog="With no command, it says where your study stands and what to run next.",
)
def main(
    context: typer.Context,
    db: Annotated[Path, typer.Option(envvar="DELTAKNN_DB", hidden=True)] = DEFAULT_DB,
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Screen picture descriptions with a local language model. For research, not diagnosis."""
    if context.invoked_subcommand is None:
        with reporting():
            TerminalUser(as_json=False, yes=False).show(overview(db))
    elif context.get_parameter_source("db").name == "COMMANDLINE":  # type: ignore[union-attr]
        raise typer.BadParameter("Give it after the command's name.", param_hint="--db")


def _add_commands() -> None:
    groups: dict[str, typer.Typer] = {}
    for panel, commands in COMMANDS.items():
        for command in commands:
            group, _, name = command.name.rpartition(" ")
            if group and group not in groups:
                groups[group] = typer.Typer(no_args_is_help=True, help=GROUPS[group])
                app.add_typer(groups[group], name=group, rich_help_panel=panel)
            groups.get(group, app).command(
                name, cls=help_class(command), rich_help_panel=None if group else panel
            )(callback_of(command))


_add_commands()
