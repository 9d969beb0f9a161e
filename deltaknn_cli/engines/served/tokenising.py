"""Chats turned into a server's tokens.

A server that reads whole messages cannot keep its control tokens apart from a transcript's words.
"""

import re
from datetime import date, timedelta
from functools import cache

from deltaknn_cli.core.conversation import FROZEN_DATE, Chat
from deltaknn_cli.engines.chat_format import (
    SYSTEM,
    USER,
    ChatFormatter,
    TemplateMessages,
    TemplateRefusalError,
)
from deltaknn_cli.engines.served.endpoint import BadReplyError
from deltaknn_cli.engines.served.server_api import ServerApi
from deltaknn_cli.engines.tokens import BREAK, Tokens

BRACKETED = re.compile(r"<[^\s<>\[\]]+>|\[[^\s<>\[\]]+\]")
DATE_FORMATS = ("%d %b %Y", "%d %B %Y", "%B %d, %Y", "%Y-%m-%d")


class PromptTokeniser:
    """Turns a chat into tokens, by a server's own chat template and tokeniser."""

    def __init__(self, api: ServerApi) -> None:
        self._dialect = api
        self._is_control_token = cache(self._ask_if_control_token)
        try:
            self._formatter = ChatFormatter(self._apply_template)
        except TemplateRefusalError as refusal:
            raise api.endpoint.bad_reply(
                f"has a chat template that fails on a plain question ({refusal})",
                "Serve an instruction-tuned model. The server's log may say more.",
            ) from None

    @property
    def frames(self) -> list[str]:
        """The template with a system message and without, by which a server is known."""
        return [self.render(Chat(background, (), USER, "")) for background in (SYSTEM, "")]

    def render(self, chat: Chat) -> str:
        return self._formatter.render(chat)

    def tokens(self, chat: Chat, answer: str) -> Tokens:
        """The whole prompt, and the answer so far."""
        as_text = self._cut_control_tokens
        return self._tokenise(self._formatter.render(chat, as_text) + as_text(answer))

    def tokens_through_target(self, chat: Chat) -> Tokens:
        return self._tokenise(self._formatter.through_target(chat, self._cut_control_tokens))

    def _apply_template(self, turns: TemplateMessages) -> str:
        try:
            return _with_frozen_date(self._dialect.apply_template(turns))
        except BadReplyError:
            raise TemplateRefusalError("the server refuses it") from None

    def _tokenise(self, text: str) -> Tokens:
        return [
            token
            for place, part in enumerate(text.split(BREAK))
            for token in self._dialect.tokenise(part, starts_prompt=place == 0)
        ]

    def _cut_control_tokens(self, text: str) -> str:
        def cut(match: re.Match[str]) -> str:
            word = match[0]
            return word[0] + BREAK + word[1:] if self._is_control_token(word) else word

        return BRACKETED.sub(cut, text)

    def _ask_if_control_token(self, word: str) -> bool:
        # SentencePiece may put a space before it. Cutting an ordinary word does no harm.
        return len(self._dialect.tokenise(word)) <= 2


def _with_frozen_date(frame: str) -> str:
    """The prompt with a fixed date for today's, which would make a new recipe every day."""
    for days_ahead in (-1, 0, 1):
        servers_today = date.today() + timedelta(days_ahead)
        for form in DATE_FORMATS:
            frame = frame.replace(servers_today.strftime(form), FROZEN_DATE.strftime(form))
    return frame
