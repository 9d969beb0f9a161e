"""Carries out a script's steps on the local model, token by token."""

from typing import Generic

import numpy as np

from deltaknn_cli.core.conversation import (
    ChooseStep,
    Conversation,
    Result,
    ScoreOptionsStep,
    Step,
    WriteStep,
)
from deltaknn_cli.engines.llama.cache import OutputRows, SequenceInput
from deltaknn_cli.engines.llama.scheduler import MAX_OUTPUTS
from deltaknn_cli.engines.llama.tokeniser import Vocabulary
from deltaknn_cli.engines.llama.tree import DecodeProgram
from deltaknn_cli.engines.option_scoring import OptionScorer
from deltaknn_cli.engines.tokens import Tokens, shared_length

# A piece on its own tokenises differently from one that follows a word, so later leads follow this.
ANCHOR = "a"
# A token this many temperatures below the best is drawn less than once in 10^13 times.
NEGLIGIBLE = 30


class AnswerGenerator(Generic[Result]):
    """Generates one conversation's answer. `unfed` holds the tokens not yet given to the model."""

    def __init__(self, conversation: Conversation[Result], prompt: str, vocabulary: Vocabulary):
        self._conversation = conversation
        self._vocabulary = vocabulary
        self._random: np.random.Generator | None = None
        self._step = next(conversation.script)
        self.unfed, self._branches = self._open(prompt, self._step)

    @property
    def most_tokens(self) -> int:
        """The most tokens that the prompt and its answer can take."""
        step, longest_aside = self._step, 0
        if isinstance(step, ScoreOptionsStep):
            longest_aside = max(
                len(split.path) for split in OptionScorer(step, self._branches).splits
            )
        return len(self.unfed) + self._conversation.answer_tokens + longest_aside

    def program(self, already_fed: int) -> DecodeProgram[Result]:
        self.unfed = self.unfed[already_fed:]
        while True:
            outcome = yield from self._carry_out(self._step)
            try:
                self._step = self._conversation.script.send(outcome)
            except StopIteration as finished:
                result: Result = finished.value
                return result
            tokens, self._branches = self._open(ANCHOR, self._step)
            self.unfed += self._past_anchor(tokens)

    def _open(self, before: str, step: Step) -> tuple[Tokens, list[Tokens]]:
        """The tokens up to where the step's options part, and each option's from there."""
        options = ("",) if isinstance(step, WriteStep) else step.options
        options = step.spellings if isinstance(step, ScoreOptionsStep) else options
        as_text = self._vocabulary.as_text
        whole = [
            self._vocabulary.tokenise(before + as_text(step.lead + option)) for option in options
        ]
        shared = shared_length(whole)
        return whole[0][:shared], [tokens[shared:] for tokens in whole]

    def _past_anchor(self, tokens: Tokens) -> Tokens:
        return tokens[shared_length([tokens, self._vocabulary.tokenise(ANCHOR)]) :]

    def _carry_out(self, step: Step) -> DecodeProgram[object]:
        match step:
            case WriteStep():
                return self._write(step)
            case ChooseStep():
                return self._choose(step)
            case ScoreOptionsStep():
                return self._score_options(step)

    def _next_logits(self) -> DecodeProgram[OutputRows]:
        tokens, self.unfed = self.unfed, []
        logits: OutputRows = (yield SequenceInput(tokens))[-1]
        return logits

    def _score_options(self, step: ScoreOptionsStep) -> DecodeProgram[tuple[float, ...]]:
        scorer = OptionScorer(step, self._branches)
        for split in scorer.worth_reading():
            if split.path:
                logits = (yield SequenceInput(split.path, aside=True))[-1]
            else:
                logits = yield from self._next_logits()
            next_logits = logits[list(split.continuations)].astype(np.float64)
            scorer.report(split, next_logits - _log_total(logits))
        return scorer.weights

    def _write(self, step: WriteStep) -> DecodeProgram[str]:
        written = b""
        for count in range(step.max_tokens):
            logits = yield from self._next_logits()
            if step.one_line and not count:
                logits = np.where(self._vocabulary.words, logits, -np.inf)
            token = self._sample(logits)
            if self._vocabulary.ends_turn(token):
                break
            piece = self._vocabulary.piece(token)
            if step.one_line and b"\n" in piece:
                kept = piece.partition(b"\n")[0]
                written += kept
                line_end = self._vocabulary.tokenise(ANCHOR + kept.decode(errors="ignore"))
                self.unfed = self._past_anchor(line_end)
                break
            written += piece
            self.unfed = [token]
        return written.decode(errors="ignore")

    def _choose(self, step: ChooseStep) -> DecodeProgram[str]:
        """Lets the model write only one of the options, asking it where those left still differ."""
        left = dict(zip(step.options, self._branches, strict=True))
        while len(left) > 1 and all(left.values()):
            allowed = sorted({tokens[0] for tokens in left.values()})
            logits = yield from self._next_logits()
            token = allowed[self._sample(logits[allowed])]
            left = {option: tokens for option, tokens in left.items() if tokens[0] == token}
            shared = shared_length(list(left.values()))
            self.unfed = next(iter(left.values()))[:shared]
            left = {option: tokens[shared:] for option, tokens in left.items()}
        return min(left, key=len)

    def _sample(self, logits: OutputRows) -> int:
        sampling = self._conversation.sampling
        close = np.flatnonzero(logits >= logits.max() - NEGLIGIBLE * sampling.temperature)
        if len(close) == 1:
            return int(close[0])
        best = close[np.argsort(-logits[close], kind="stable")[: sampling.top_k]]
        weights = np.exp((logits[best] - logits[best[0]]).astype(np.float64) / sampling.temperature)
        self._random = self._random or np.random.default_rng(self._conversation.seed)
        return int(self._random.choice(best, p=weights / weights.sum()))


def surprisal_of(lead: Tokens, target: Tokens) -> DecodeProgram[float]:
    """The summed negative log-likelihood of the target's tokens, which follow the lead's."""
    total = 0.0
    for start in range(0, max(len(target), 1), MAX_OUTPUTS):
        following = target[start : start + MAX_OUTPUTS]
        logits = yield SequenceInput(lead + following[:-1], len(following))
        lead = following[-1:]
        total += sum(
            _log_total(row) - float(row[token])
            for row, token in zip(logits, following, strict=True)
        )
    return total


def _log_total(logits: OutputRows) -> float:
    highest = logits.max()
    return float(highest + np.log(np.exp(logits - highest).sum(dtype=np.float64)))
