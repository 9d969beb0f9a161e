"""Writes the command reference from the commands themselves. `make docs` runs it."""

import inspect
from typing import Literal, get_args, get_origin

from typer.main import get_command

from deltaknn_cli.cli.main import app

COMMON = {"--db", "--dataset", "--json"}


def commands(command, words=()):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*words, name))


def describe(parameter):
    if parameter.param_type_name == "argument":
        name = parameter.metavar or parameter.name.upper()
    else:
        name = " / ".join([*parameter.opts, *parameter.secondary_opts])
        name += f" {parameter.metavar}" if parameter.metavar else ""
    meaning = parameter.help
    annotation = parameter.type_descriptor.annotation
    if choices := get_args(annotation) if get_origin(annotation) is Literal else ():
        meaning = f"{' or '.join(f'`{choice}`' for choice in choices)}. {meaning}"
    if parameter.default not in (None, "") and not isinstance(parameter.default, bool):
        meaning += f" Default: `{parameter.default}`."
    return f"| `{name.replace('|', ' or ')}` | {meaning} |"


def reference():
    sections = []
    for name, command in commands(get_command(app)):
        about, _, example = inspect.cleandoc(command.help).partition("Example: ")
        common = [each.opts[0] for each in command.params if each.opts[0] in COMMON]
        rows = [describe(each) for each in command.params if each.opts[0] not in COMMON]
        table = "\n".join(["| Option | Meaning |", "|---|---|", *rows, "\n"]) if rows else ""
        sections.append(
            f"## {name}\n\n{about}```sh\n{example}\n```\n\n{table}"
            f"It also takes {', '.join(f'`{flag}`' for flag in common)}."
        )
    return "\n\n".join(sections)
