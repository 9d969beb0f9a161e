"""The `deltaknn` command."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from deltaknn_cli.commands import CONTENTS

SUMMARIES = {word: summary for part in CONTENTS.values() for word, summary in part.items()}


class LazyParsers(Mapping[str, Any]):
    """Each command's parser, made only when it is wanted. Loading them takes a second."""

    def __getitem__(self, word: str) -> Any:
        from deltaknn_cli.cli.arguments import parser

        return parser(word, SUMMARIES[word])

    def __iter__(self) -> Iterator[str]:
        return iter(SUMMARIES)

    def __len__(self) -> int:
        return len(SUMMARIES)


class LazyGroup(TyperGroup):
    """The commands, whose list in `--help` needs none of them loaded."""

    commands: Any

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = LazyParsers()

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.commands = {
            word: TyperCommand(word, help=summary, rich_help_panel=heading)
            for heading, part in CONTENTS.items()
            for word, summary in part.items()
        }
        super().format_help(ctx, formatter)
        self.commands = LazyParsers()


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
