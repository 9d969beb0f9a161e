"""The words of a prompt. They are joined, never formatted, so a transcript stays text."""

from dataclasses import dataclass
from typing import Any, Self

from deltaknn_cli.core.conversation import Chat, Layout, WorkedExample
from deltaknn_cli.core.hashing import key_of
from deltaknn_cli.core.settings import BuildSettings, Reasoning
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Context


@dataclass(frozen=True)
class Prompt:
    """The wording of a prompt. It holds only what a recipe uses, so unused wording is in no key."""

    background: str
    examples_title: str
    question: str
    text_cue: str
    answer_cue: str
    labels: tuple[str, ...]
    """In the task's order."""
    phrases: tuple[str, ...]
    reasoning: Reasoning
    reasoning_leads: tuple[str, ...]
    """What the answer's parts begin with: the headings, or the one cue for free reasoning."""
    layout: Layout = "system"

    @classmethod
    def of(cls, task: Task, settings: BuildSettings) -> Self:
        wording = task.prompt
        headings = [f"{n}. {heading.title}:" for n, heading in enumerate(task.headings, 1)]
        points = (
            f"{lead} {heading.hint}".rstrip(": ")
            for lead, heading in zip(headings, task.headings, strict=True)
        )
        request, leads = {
            "none": ("", []),
            "cot": (wording.cot, [wording.reasoning_cue]),
            "guided": (_lines(wording.guided, *points), headings),
        }[settings.reasoning]
        stated = wording.stated if settings.scoring == "stated" else ""
        return cls(
            background=_lines(*(getattr(wording, part) for part in settings.background)),
            examples_title=wording.examples if settings.layout == "system" else "",
            question=_lines(wording.question, request, stated),
            text_cue=wording.text_cue,
            answer_cue=wording.answer_cue,
            labels=task.order,
            phrases=tuple(map(task.phrase, task.order)),
            reasoning=settings.reasoning,
            reasoning_leads=tuple(leads),
            layout=settings.layout,
        )

    def key(self) -> dict[str, Any]:
        words = ("background", "examples_title", "question", "text_cue", "answer_cue", "phrases")
        return key_of(self, (*words, "labels", "reasoning", "reasoning_leads"), layout="system")

    def answer(self, label: str) -> str:
        return f"{self.answer_cue} {self.phrases[self.labels.index(label)]}"

    def chats(self, context: Context, targets: list[str]) -> list[Chat]:
        shown = tuple(
            WorkedExample(f"{self.text_cue} {example.transcript.text}", self.answer(example.label))
            for example in context
        )
        if self.layout == "turns":
            background, lead = _lines(self.background, self.question), self.text_cue
        else:
            background, lead = self.background, f"{self.question}\n\n{self.text_cue}"
        return [
            Chat(background, shown, lead, f" {target}", self.layout, self.examples_title)
            for target in targets
        ]


def reading_chat(task: Task, text: str) -> Chat:
    """The text after the question alone, so that every recipe shares the states that it gives."""
    return Chat(task.prompt.question, (), task.prompt.text_cue, f" {text}", "turns")


def _lines(*parts: str) -> str:
    return "\n".join(part.strip() for part in parts if part.strip())
