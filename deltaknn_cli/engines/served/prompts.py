"""Chats turned into a server's tokens.

The server's template is applied once, to markers, and filled in here. That keeps its control tokens
apart from a transcript's words, which a server reading whole messages cannot do.
"""

import re
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

from deltaknn_cli.core.conversation import FROZEN_DATE, Chat
from deltaknn_cli.engines.served.dialect import Dialect
from deltaknn_cli.engines.served.endpoint import BadReplyError
from deltaknn_cli.engines.tokens import Tokens

SYSTEM, USER = "SYSTEMMARKER", "USERMARKER"
MARKERS = re.compile(f"{SYSTEM}|{USER}")
BRACKETED = re.compile(r"<[^\s<>\[\]]+>|\[[^\s<>\[\]]+\]")
CUT = "\ufdd0"
"""Where a text is tokenised in two parts. Unicode keeps this code point out of all texts."""

DATE_FORMATS = ("%d %b %Y", "%d %B %Y", "%B %d, %Y", "%Y-%m-%d")


class Prompts:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._is_control_token = cache(self._ask_if_control_token)
        self.user_frame = self._frame(user=USER)
        self.system_frame = self._frame(user=f"{SYSTEM}\n\n{USER}")
        # Some templates raise on a system role, and others drop it.
        with suppress(BadReplyError):
            self.system_frame = self._frame(system=SYSTEM, user=USER)

    def render(self, chat: Chat) -> str:
        return _filled(self._frame_for(chat), chat.system, chat.user)

    def tokens(self, chat: Chat, answer: str) -> Tokens:
        """The whole prompt, and the answer so far."""
        return self._tokenise(self._frame_for(chat), chat, answer)

    def tokens_through_target(self, chat: Chat) -> Tokens:
        return self._tokenise(self._frame_for(chat).partition(USER)[0] + USER, chat, "")

    def _frame_for(self, chat: Chat) -> str:
        return self.system_frame if chat.system else self.user_frame

    def _frame(self, **turns: str) -> str:
        messages = [{"role": role, "content": content} for role, content in turns.items()]
        frame = self._dialect.apply_template(messages)
        if MARKERS.findall(frame) != MARKERS.findall("".join(turns.values())):
            raise self._dialect.endpoint.bad_reply(
                "has a chat template that loses messages", "Serve an instruction-tuned model."
            )
        return _with_frozen_date(frame)

    def _tokenise(self, frame: str, chat: Chat, answer: str) -> Tokens:
        system, user, answer = map(self._cut_control_tokens, (chat.system, chat.user, answer))
        parts = (_filled(frame, system, user) + answer).split(CUT)
        return [
            token
            for place, part in enumerate(parts)
            for token in self._dialect.tokenise(part, starts_prompt=place == 0)
        ]

    def _cut_control_tokens(self, text: str) -> str:
        def cut(match: re.Match[str]) -> str:
            word = match[0]
            return word[0] + CUT + word[1:] if self._is_control_token(word) else word

        return BRACKETED.sub(cut, text)

    def _ask_if_control_token(self, word: str) -> bool:
        # SentencePiece may put a space before it. Cutting an ordinary word does no harm.
        return len(self._dialect.tokenise(word)) <= 2


def _filled(frame: str, system: str, user: str) -> str:
    return MARKERS.sub(lambda marker: system if marker[0] == SYSTEM else user, frame)


def _with_frozen_date(frame: str) -> str:
    """A template that prints today's date would make a new recipe every day."""
    for days_ahead in (-1, 0, 1):
        servers_today = date.today() + timedelta(days_ahead)
        for form in DATE_FORMATS:
            frame = frame.replace(servers_today.strftime(form), FROZEN_DATE.strftime(form))
    return frame
