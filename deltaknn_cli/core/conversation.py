"""What an engine is asked to do: follow a script through the answer to each of many chats.

A script is a generator. It yields one step at a time and is sent that step's outcome, so the rules
of a recipe are written once, and an engine can run many scripts side by side.
"""

from collections.abc import Generator
from dataclasses import dataclass
from datetime import date
from typing import Any, Generic, Literal, NamedTuple, TypeVar

Result = TypeVar("Result")
Layout = Literal["system", "turns"]
"""Demonstrations are listed in the system message, or each is a question and its answer."""

# Templates that write today's date would give a different prompt each day.
FROZEN_DATE = date(2024, 7, 26)


class Message(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


class WorkedExample(NamedTuple):
    """A demonstration as the prompt shows it: its text and its answer, each after its cue."""

    text: str
    answer: str


@dataclass(frozen=True)
class Chat:
    """A prompt in its parts, from the one that varies least to the one that varies most."""

    background: str
    examples: tuple[WorkedExample, ...]
    question: str
    """What the last message holds before the target."""
    target: str
    layout: Layout = "system"
    examples_title: str = ""

    @property
    def messages(self) -> list[Message]:
        system, turns = self.background, []
        if self.layout == "turns":
            for text, answer in self.examples:
                turns += [Message("user", text), Message("assistant", answer)]
        elif self.examples:
            listed = "\n\n".join(map("\n".join, self.examples))
            titled = f"{self.examples_title.strip()}\n{listed.strip()}".lstrip()
            system = f"{system}\n\n{titled}" if system else titled
        opening = [Message("system", system)] if system else []
        return [*opening, *turns, Message("user", self.question + self.target)]

    @property
    def system(self) -> str:
        first = self.messages[0]
        return first.content if first.role == "system" else ""

    @property
    def user(self) -> str:
        return self.messages[-1].content


@dataclass(frozen=True)
class Sampling:
    """How the next token is drawn when the model writes."""

    temperature: float = 0.01
    top_k: int = 50


@dataclass(frozen=True)
class WriteStep:
    """Add `lead` to the answer and let the model go on. The outcome is the text it wrote.

    With `one_line` it must write some words, and stops at the end of the line.
    """

    lead: str
    max_tokens: int
    one_line: bool = False


@dataclass(frozen=True)
class ChooseStep:
    """Add `lead`, then let the model write nothing but one of `options`, which is the outcome."""

    lead: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class ScoreOptionsStep:
    """Add `lead`, and read the probability of each option at the first token where they differ.

    Options that are still alike there share that token's probability, by the odds where they part.
    The outcome is a tuple of probabilities, not normalised. This is always a script's last step.
    """

    lead: str
    options: tuple[str, ...]
    variants: tuple[tuple[str, int], ...] = ()
    """Other ways to write an option, each with the place of the option that it counts for."""

    @property
    def spellings(self) -> tuple[str, ...]:
        return (*self.options, *(variant for variant, _ in self.variants))


Step = WriteStep | ChooseStep | ScoreOptionsStep
Script = Generator[Step, Any, Result]
"""Every lead but the first begins with white space."""


@dataclass(frozen=True)
class Conversation(Generic[Result]):
    """A chat, and the script that the engine follows to get its answer."""

    chat: Chat
    script: Script[Result]
    answer_tokens: int
    """The most that the script can add to the prompt."""
    sampling: Sampling
    seed: int
