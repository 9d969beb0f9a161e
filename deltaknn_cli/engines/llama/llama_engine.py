"""The `Engine` for a GGUF file on this machine."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import llama_cpp

from deltaknn_cli.core.conversation import Chat, Conversation, Result, WorkedExample
from deltaknn_cli.core.errors import PromptTooLongError
from deltaknn_cli.core.protocols import TokenStates
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.chat_format import ChatFormatter, TemplateRefusalError
from deltaknn_cli.engines.llama import library
from deltaknn_cli.engines.llama.answering import AnswerGenerator, surprisal_of
from deltaknn_cli.engines.llama.layers import LayerReader
from deltaknn_cli.engines.llama.scheduler import Scheduler
from deltaknn_cli.engines.llama.template import renderer
from deltaknn_cli.engines.llama.tokeniser import Vocabulary
from deltaknn_cli.engines.llama.tree import DecodeJob, Prefix
from deltaknn_cli.engines.llama.weights import ModelWeights
from deltaknn_cli.engines.model_files import UnsuitableModelError
from deltaknn_cli.engines.tokens import BREAK, Tokens, shared_length

MOST_EXAMPLES_SHARED = 4
"""How many first demonstrations two contexts may share in the cache. Each takes a sequence."""

log = logging.getLogger(__name__)


class LlamaEngine:
    """An `Engine` that runs a GGUF file with llama.cpp."""

    def __init__(self, path: Path, runtime: Runtime) -> None:
        self.weights = ModelWeights(path, runtime)
        self.context_length = self.weights.context_length
        self.vocabulary = Vocabulary(self.weights)
        self.scheduler = Scheduler(self.weights)
        try:
            self._formatter = self._load_template()
        except BaseException:
            self.close()
            raise
        if warning := library.unused_gpu():
            log.warning(warning)

    @property
    def tokens_evaluated(self) -> int:
        return self.weights.tokens_evaluated

    @property
    def environment(self) -> Mapping[str, str]:
        return {"device": self.weights.device, "llama-cpp-python": llama_cpp.__version__}

    def render(self, chat: Chat) -> str:
        return self._prompt(chat).replace(BREAK, "")

    def tokens(self, chat: Chat) -> Tokens:
        return self.vocabulary.tokenise(self._prompt(chat))

    def count_tokens(self, chat: Chat) -> int:
        return len(self.tokens(chat))

    def converse(self, conversations: Sequence[Conversation[Result]]) -> list[Result]:
        answers = [
            AnswerGenerator(conversation, self._prompt(conversation.chat), self.vocabulary)
            for conversation in conversations
        ]
        self._check_fits([answer.most_tokens for answer in answers])
        chats = [conversation.chat for conversation in conversations]
        jobs = []
        for answer, prefix in zip(
            answers, self._prefixes(chats, [answer.unfed for answer in answers]), strict=True
        ):
            fed = sum(map(len, prefix))
            jobs.append(DecodeJob(prefix, answer.program(fed), answer.most_tokens - fed))
        return self.scheduler.run(jobs)

    def surprisal(self, chats: Sequence[Chat]) -> list[float]:
        parted = self._parted_at_targets(chats)
        prefixes = self._prefixes(chats, [before for before, _ in parted])
        jobs = []
        for (before, target), prefix in zip(parted, prefixes, strict=True):
            # The token before a target predicts its first, so it is never part of the prefix.
            lead = before[sum(map(len, prefix)) :]
            jobs.append(DecodeJob(prefix, surprisal_of(lead, target), len(lead) + len(target)))
        return self.scheduler.run(jobs)

    def states(self, chats: Sequence[Chat]) -> Iterator[TokenStates]:
        parted = self._parted_at_targets(chats)
        longest = max((len(before) + len(target) for before, target in parted), default=0)
        # The two caches need never be in memory together.
        self.scheduler.close()
        with closing(LayerReader(self.weights, self.weights.layers // 2, longest)) as reader:
            for chat, (before, target) in zip(chats, parted, strict=True):
                vectors = reader.states(before, target)
                yield TokenStates(self.vocabulary.spans(target, chat.target), vectors)

    def close(self) -> None:
        """Frees the context and the model, without which Metal aborts the process at exit."""
        self.scheduler.close()
        self.weights.close()

    def _load_template(self) -> ChatFormatter:
        if not (source := self.weights.chat_template):
            raise UnsuitableModelError(self.weights.path, "it has no chat template")
        try:
            return ChatFormatter(renderer(source, self.vocabulary.bos, self.vocabulary.eos))
        except TemplateRefusalError as refusal:
            raise UnsuitableModelError(
                self.weights.path, f"its chat template fails on a plain question ({refusal})"
            ) from None

    def _prompt(self, chat: Chat) -> str:
        return self._begun(self._formatter.render(chat, self.vocabulary.as_text))

    def _begun(self, prompt: str) -> str:
        bos = self.vocabulary.bos
        return bos + prompt if self.vocabulary.needs_bos and not prompt.startswith(bos) else prompt

    def _parted_at_targets(self, chats: Sequence[Chat]) -> list[tuple[Tokens, Tokens]]:
        """The tokens before each chat's target, and the target's own."""

        def through(chat: Chat) -> Tokens:
            text = self._formatter.through_target(chat, self.vocabulary.as_text)
            return self.vocabulary.tokenise(self._begun(text))

        prompts = [through(chat) for chat in chats]
        self._check_fits([len(prompt) for prompt in prompts])
        parted = []
        for chat, prompt in zip(chats, prompts, strict=True):
            start = shared_length([through(replace(chat, target="")), prompt])
            parted.append((prompt[:start], prompt[start:]))
        return parted

    def _prefixes(self, chats: Sequence[Chat], prompts: list[Tokens]) -> list[Prefix]:
        contexts = [replace(chat, target="") for chat in chats]
        sharing: dict[Chat, list[Tokens]] = {}
        for context, prompt in zip(contexts, prompts, strict=True):
            sharing.setdefault(context, []).append(prompt)
        prefixes = {context: self._prefix(context, shared) for context, shared in sharing.items()}
        return [prefixes[context] for context in contexts]

    def _prefix(self, context: Chat, prompts: list[Tokens]) -> Prefix:
        """What a context's prompts share, cut where another context's are likely to differ."""
        whole = self.tokens(context)
        shared = min(shared_length([whole, *prompts]), min(map(len, prompts)) - 1)

        def agreed(*probes: Chat) -> int:
            return min(shared, shared_length([whole, *map(self.tokens, probes)]))

        # The background ends in the same place with and without examples, so all rows share it.
        other = replace(context, examples=(WorkedExample("?", "?"),), examples_title="")
        cuts = {0, agreed(replace(context, examples=()), other), shared}
        for place, last in enumerate(context.examples[:MOST_EXAMPLES_SHARED]):
            head = (*context.examples[:place], last._replace(answer=f"{last.answer}?"))
            cuts.add(agreed(replace(context, examples=head)))
        return tuple(tuple(whole[start:end]) for start, end in pairwise(sorted(cuts)))

    def _check_fits(self, lengths: list[int]) -> None:
        if (tokens := max(lengths, default=0)) > self.context_length:
            raise PromptTooLongError(
                f"The prompt and its answer need {tokens} tokens, and {self.weights.path.name} "
                f"reads at most {self.context_length}."
            )
