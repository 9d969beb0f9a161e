"""Messages set in a model's chat template, for the local engine and the served one alike.

The template only ever sees markers, and the words are filled in here. So nothing in a transcript
can steer it, as "/think" would, and its control tokens stay apart from the transcript's words.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from deltaknn_cli.core.conversation import Chat, Message
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.engines.tokens import BREAK

TemplateMessages = Sequence[Mapping[str, str]]

SYSTEM, USER = "SYSTEMMARKER", "USERMARKER"
MARKERS = re.compile(rf"{SYSTEM}|{USER}|TURN\d+MARKER")
CLOSED_THOUGHT = re.compile(r"(</[^<>]*think[^<>]*>|<channel\|>)\s*$")
# SentencePiece puts a space after a control token by itself.
SPACE_AFTER_CONTROL_TOKEN = re.compile(r"(?<=[\]>]) +$")


class TemplateRefusalError(Exception):
    """The template cannot take these messages."""


class ChatFormatter:
    """Writes a chat as the prompt that a model's chat template gives.

    `apply` renders messages up to the start of the answer, or raises `TemplateRefusalError`.
    """

    def __init__(self, apply: Callable[[TemplateMessages], str]) -> None:
        self._apply = apply
        self._frame = cache(self._frame_uncached)
        self._has_system_role = True
        self._needs_thoughts = False
        self._prompted = self._applied(Message("user", USER)).partition(USER)[2]
        self._opening = self._opening_of_answer()
        # Some templates raise on a system role, and others drop it.
        try:
            self._applied(Message("system", SYSTEM), Message("user", USER))
        except TemplateRefusalError:
            self._has_system_role = False

    def render(self, chat: Chat, as_text: Callable[[str], str] = str) -> str:
        """The prompt up to the answer's first word. `as_text` guards each message's words."""
        words, marked = {}, []
        for place, (role, content) in enumerate(messages := chat.messages):
            marker = SYSTEM if role == "system" else f"TURN{place}MARKER"
            marker = USER if place == len(messages) - 1 else marker
            words[marker] = as_text(core := content.strip())
            # The white space around the words is left for the template to trim, or to keep.
            marked.append(Message(role, content.replace(core, marker, 1)))
        return MARKERS.sub(lambda marker: words[marker[0]], self._frame(tuple(marked)))

    def through_target(self, chat: Chat, as_text: Callable[[str], str]) -> str:
        """The prompt up to the last word of the target."""
        return self.render(replace(chat, target=chat.target + BREAK), as_text).rpartition(BREAK)[0]

    def _frame_uncached(self, messages: tuple[Message, ...]) -> str:
        if messages[0].role == "system" and not self._has_system_role:
            system, first, *rest = messages
            messages = (Message("user", f"{system.content}\n\n{first.content}"), *rest)
        try:
            frame = self._applied(*messages)
        except TemplateRefusalError as refusal:
            raise DeltaKnnError(
                f"The model's chat template cannot show demonstrations as turns: {refusal}.",
                "Build the matrix with `--layout system`, or choose another model.",
            ) from None
        return re.sub(re.escape(self._prompted) + r"\Z", lambda _: self._opening, frame, count=1)

    def _opening_of_answer(self) -> str:
        """What lies between the user's last word and the answer's first.

        A template's own prompt may stop short of that, or open a thought. An earlier answer shows
        how one begins. A thought that the prompt closes at once is its way not to think, and stays.
        """
        asked, answered = "TURN0MARKER", "TURN1MARKER"
        history = Message("user", asked), Message("assistant", answered), Message("user", USER)
        for needs_thoughts in (False, True):
            self._needs_thoughts = needs_thoughts
            with suppress(TemplateRefusalError):
                shown = self._applied(*history).partition(asked)[2].partition(answered)[0]
                if CLOSED_THOUGHT.search(self._prompted) and not shown.startswith(self._prompted):
                    break
                same = shown == self._prompted
                return shown if same else SPACE_AFTER_CONTROL_TOKEN.sub("", shown)
        return self._prompted

    def _applied(self, *messages: Message) -> str:
        thoughts = {"reasoning_content": ""} if self._needs_thoughts else {}
        frame = self._apply(
            [
                {"role": role, "content": content} | (thoughts if role == "assistant" else {})
                for role, content in messages
            ]
        )
        sent = MARKERS.findall("".join(message.content for message in messages))
        if sorted(MARKERS.findall(frame)) != sorted(sent):
            raise TemplateRefusalError("it loses or repeats messages")
        return frame
