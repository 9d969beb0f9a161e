"""The chat template that a GGUF file carries, run in a sandbox."""

from typing import NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from deltaknn_cli.core.conversation import FROZEN_DATE


def _raise(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


class ChatTemplate:
    def __init__(self, source: str, bos: str, eos: str) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._template = environment.from_string(
            source,
            globals={
                "add_generation_prompt": True,
                "bos_token": bos,
                "enable_thinking": False,
                "eos_token": eos,
                "raise_exception": _raise,
                "strftime_now": FROZEN_DATE.strftime,
            },
        )
        self._render(user="?")
        try:
            self._has_system_role = "SYSTEM TEXT" in self._render(system="SYSTEM TEXT", user="?")
        except jinja2.TemplateError:
            self._has_system_role = False

    def render(self, system: str, user: str) -> str:
        if not system:
            return self._render(user=user)
        if self._has_system_role:
            return self._render(system=system, user=user)
        return self._render(user=f"{system}\n\n{user}")

    def _render(self, **turns: str) -> str:
        messages = [{"role": role, "content": content} for role, content in turns.items()]
        return self._template.render(messages=messages)
