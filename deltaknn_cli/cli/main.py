"""The `deltaknn` command."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from deltaknn_cli.commands import CONTENTS


class LazyGroup(TyperGroup):
    """Loads the commands when one is wanted. That takes a second, which `--help` is spared."""

    _commands: Any

    @property
    def commands(self) -> Any:
        if not self._commands:
            from deltaknn_cli.cli.arguments import parsers

            self._commands = parsers()
        return self._commands

    @commands.setter
    def commands(self, commands: Any) -> None:
        self._commands = commands

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.commands = {
            word: TyperCommand(word, help=summary, rich_help_panel=heading)
            for heading, part in CONTENTS.items()
            for word, summary in part.items()
        }
        super().format_help(ctx, formatter)
        self.commands = {}


# A traceback's local variables would show transcripts.
app = typer.Typer(name="deltaknn", cls=LazyGroup, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"deltaknn {version('deltaknn')}")
        raise typer.Exit


@app.callback(
    invoke_without_command=True,
    epilog="With no command, it says where your study stands and what to run next.",
)
def main(
    context: typer.Context,
    db: Annotated[Path | None, typer.Option(envvar="DELTAKNN_DB", hidden=True)] = None,
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Screen picture descriptions with a local language model. For research, not diagnosis."""
    if context.invoked_subcommand is None:
        from deltaknn_cli.cli.terminal import TerminalUser, reporting
        from deltaknn_cli.commands.looking import overview
        from deltaknn_cli.store.store import DEFAULT_DB

        with reporting():
            TerminalUser(as_json=False, yes=False).show(overview(db or DEFAULT_DB))
    elif context.get_parameter_source("db").name == "COMMANDLINE":  # type: ignore[union-attr]
        raise typer.BadParameter("Give it after the command's name.", param_hint="--db")
