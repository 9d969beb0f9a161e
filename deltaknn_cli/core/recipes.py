"""A recipe is all that can change a reply, and the script that gets one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from deltaknn_cli.core.conversation import (
    Chat,
    ChooseStep,
    Conversation,
    Result,
    Sampling,
    ScoreOptionsStep,
    Script,
    WriteStep,
)
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.hashing import digest, key_of
from deltaknn_cli.core.predictions import Probabilities, Reply, ReplySection, normalised
from deltaknn_cli.core.prompts import Prompt
from deltaknn_cli.core.stated_verdicts import (
    named_label,
    stated_probabilities,
    with_the_rest_shared,
)

STATED_PROBABILITIES = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class TokenLimits:
    """The most tokens that a model may write."""

    heading: int = 72
    free_reasoning: int = 400
    verdict: int = 40


@dataclass(frozen=True)
class Recipe:
    """All that can change a reply: the model, the prompt, the scoring and the sampling."""

    model: str
    """The hash of the GGUF files, which hold the chat template too, or a server's identity."""
    prompt: Prompt
    scoring: Literal["logit", "stated", "surprisal"]
    sampling: Sampling = field(default_factory=Sampling)
    lengths: TokenLimits = field(default_factory=TokenLimits)
    variants: bool = False
    """Under `logit` scoring, a label also counts with a capital letter or in bold."""

    @cached_property
    def digest(self) -> str:
        return digest(self.key())

    def key(self) -> dict[str, Any]:
        return key_of(self, ("model", "scoring"), variants=False) | {
            "prompt": self.prompt.key(),
            "sampling": key_of(self.sampling, ("temperature", "top_k")),
            "lengths": key_of(self.lengths, ("heading", "free_reasoning", "verdict")),
        }

    @property
    def for_surprisal(self) -> "Recipe":
        return replace(self, scoring="surprisal", variants=False)

    @property
    def samples(self) -> bool:
        """Whether two runs can differ."""
        return self.scoring == "stated" or self.prompt.reasoning != "none"

    @property
    def written_tokens(self) -> int:
        """The most that the model itself writes in one reply."""
        verdict = self.lengths.verdict if self.scoring == "stated" else 0
        return self._part_length * len(self.prompt.reasoning_leads) + verdict

    @cached_property
    def answer_tokens(self) -> int:
        """A bound on the answer beyond its first lead. No text has more tokens than bytes."""
        if not self.samples:
            return 0
        prompt = self.prompt
        longest_ending = max(self._endings_for(prompt.labels), key=len)
        added = (*prompt.reasoning_leads, prompt.answer_cue * 2, longest_ending)
        return self.written_tokens + sum(len(text.encode()) + 4 for text in added)

    def conversation(self, chat: Chat, script: Script[Result], seed: int) -> Conversation[Result]:
        return Conversation(chat, script, self.answer_tokens, self.sampling, seed)

    def reply(self) -> Script[Reply]:
        """The script that gets the model's reasoning, if any, and then its answer."""
        reasoning = yield from self._reason("")
        lead = f"\n\n{self.prompt.answer_cue}" if reasoning else self.prompt.answer_cue
        if self.scoring == "stated":
            return (yield from self._state(reasoning, lead))
        weights = yield ScoreOptionsStep(
            lead, self._options, self._variants if self.variants else ()
        )
        if not sum(weights) > 0:
            raise DeltaKnnError(
                "The model gives no label any probability.", "Try another model or wording."
            )
        return Reply(normalised(weights), sum(weights), reasoning)

    def justification(self, label: str) -> Script[tuple[ReplySection, ...]]:
        """Reasoning written after the verdict is given."""
        return self._reason(f"{self.prompt.answer(label)}\n\n")

    def _reason(self, before: str) -> Script[tuple[ReplySection, ...]]:
        sections: list[ReplySection] = []
        for lead in self.prompt.reasoning_leads:
            lead, before = (f"\n{lead}", "") if sections else (lead, before)
            text = yield WriteStep(
                before + lead, self._part_length, self.prompt.reasoning == "guided"
            )
            sections.append(ReplySection(lead, text))
        return tuple(sections)

    def _state(self, reasoning: tuple[ReplySection, ...], lead: str) -> Script[Reply]:
        labels, phrases = self.prompt.labels, self.prompt.phrases
        # Only the answer is read: a number in the reasoning may be about anything.
        verdict = yield WriteStep(lead, self.lengths.verdict)
        sections = (*reasoning, ReplySection(lead, verdict))
        if probabilities := stated_probabilities(verdict, labels, phrases):
            return Reply(probabilities, sections=sections)
        lead = f"\n\n{self.prompt.answer_cue}"
        # A model that named a label and no number is asked for the number alone.
        named = named_label(verdict, labels, phrases)
        endings = self._endings_for([named] if named else labels)
        ending = yield ChooseStep(lead, tuple(endings))
        return Reply(
            endings[ending], sections=(*sections, ReplySection(lead, ending)), repaired=True
        )

    @property
    def _part_length(self) -> int:
        guided = self.prompt.reasoning == "guided"
        return self.lengths.heading if guided else self.lengths.free_reasoning

    @cached_property
    def _options(self) -> tuple[str, ...]:
        return tuple(f" {phrase}" for phrase in self.prompt.phrases)

    @cached_property
    def _variants(self) -> tuple[tuple[str, int], ...]:
        spellings = {
            f" {mark}{first}{phrase[1:]}": place
            for place, phrase in enumerate(self.prompt.phrases)
            for mark in ("", "**")
            for first in (phrase[0], phrase[0].upper())
        }
        return tuple(item for item in spellings.items() if item[0] not in self._options)

    def _endings_for(self, labels: Sequence[str]) -> dict[str, Probabilities]:
        """Every ending that a repaired reply may have, with what it means."""
        return {
            f"{option}, with probability {p:.2f}": with_the_rest_shared(
                {index: p}, len(self._options)
            )
            for index, option in enumerate(self._options)
            if self.prompt.labels[index] in labels
            for p in STATED_PROBABILITIES
        }
