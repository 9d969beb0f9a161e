"""Writes the command reference from the commands themselves. `make docs` runs it."""

import inspect
from collections import Counter
from typing import Literal, get_args, get_origin

from typer.main import get_command

from deltaknn_cli.cli.main import app


def commands(command, words=()):
    if not hasattr(command, "commands"):
        yield " ".join(words), command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*words, name))


def describe(parameter):
    if parameter.param_type_name == "argument":
        name = (parameter.metavar or parameter.name.upper()) + "..." * (parameter.nargs == -1)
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


def table(rows):
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows, "\n"]) if rows else ""


def reference():
    """An option that several commands take alike is described once, at the end."""
    found = dict(commands(get_command(app)))
    uses = Counter(describe(each) for command in found.values() for each in command.params)
    sections, shared = [], {}
    for name, command in found.items():
        about, _, example = inspect.cleandoc(command.help).partition("Example: ")
        own, flags = [], []
        for parameter in command.params:
            if parameter.hidden:
                continue
            if uses[row := describe(parameter)] > 1 and parameter.param_type_name != "argument":
                shared[row] = None
                flags.append(f"`{parameter.opts[0]}`")
            else:
                own.append(row)
        sections.append(
            f"## {name}\n\n{about}```sh\n{example}\n```\n\n{table(own)}"
            f"[Shared options](#shared-options): {', '.join(flags)}."
        )
    return "\n\n".join([*sections, f"## Shared options\n\n{table(sorted(shared))}".rstrip()])
