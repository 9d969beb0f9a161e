"""The chat template that a GGUF file carries, run in a sandbox."""

from collections.abc import Callable
from typing import NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.nodes import Node
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from deltaknn_cli.core.conversation import FROZEN_DATE
from deltaknn_cli.engines.chat_format import TemplateMessages, TemplateRefusalError


class GenerationBlocks(Extension):
    """Lets Jinja read `{% generation %}`, which marks answers for training and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def renderer(source: str, bos: str, eos: str) -> Callable[[TemplateMessages], str]:
    """A function that renders messages by the template whose text is `source`."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.loopcontrols", GenerationBlocks],
    )
    settings: dict[str, object] = {
        "add_generation_prompt": True,
        "bos_token": bos,
        "enable_thinking": False,
        "eos_token": eos,
        "raise_exception": _refuse,
        "strftime_now": FROZEN_DATE.strftime,
        # FireFunction's template needs these two.
        "datetime": f"{FROZEN_DATE:%b %d %Y}",
        "functions": "",
    }
    try:
        template = environment.from_string(source, globals=settings)
    except jinja2.TemplateError as error:
        _refuse(str(error))

    def apply(turns: TemplateMessages) -> str:
        try:
            return template.render(messages=turns)
        # A template is a program, and can fail in any way that Python can.
        except Exception as error:
            _refuse(str(error))

    return apply


def _refuse(reason: str) -> NoReturn:
    raise TemplateRefusalError(" ".join(reason.split()).rstrip("."))
