"""A model that answers from the store where it can, and stores what it computes."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import fmean
from typing import NamedTuple, cast

from deltaknn_cli.core.errors import PromptTooLongError, some
from deltaknn_cli.core.hashing import seed
from deltaknn_cli.core.predictions import ModelQuery, Reply, ReplySection, normalised
from deltaknn_cli.core.protocols import Engine
from deltaknn_cli.core.recipes import Recipe
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import Context, Transcript, context_digest
from deltaknn_cli.methods.explaining.cautions import mass_warning
from deltaknn_cli.store.replies import Answer, ReplyRepository
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import model_sources

TOO_LONG_FIX = "Prompts are never cut: give the model a longer context, or use fewer --shots."

SCORING_BATCH, WRITING_BATCH = 256, 64

RowKey = tuple[Context, int]
"""A context, and a run."""
Rows = dict[RowKey, dict[str, Transcript]]
"""Targets, by their digests."""
RowAnswers = dict[str, Answer]
Answers = dict[RowKey, RowAnswers]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CallCounts:
    """How many replies were computed, and how many were found in the store."""

    computed: int = 0
    reused: int = 0

    def __add__(self, other: "CallCounts") -> "CallCounts":
        return CallCounts(self.computed + other.computed, self.reused + other.reused)


class RationaleRequest(NamedTuple):
    """What the model is told when it is to write the reasons for a verdict."""

    transcript: Transcript
    label: str
    facts: str


class StoredReplies:
    """The store's replies and, for as long as a command runs, those about texts that it lacks."""

    def __init__(self, replies: ReplyRepository) -> None:
        self._replies = replies
        self._unkept: dict[tuple[str, Context, int], dict[str, Answer]] = defaultdict(dict)

    def find(self, recipe: Recipe, key: RowKey, targets: Collection[Transcript]) -> RowAnswers:
        unkept = self._unkept.get((recipe.digest, *key), {})
        held = {text.digest: unkept[text.digest] for text in targets if text.digest in unkept}
        return self._replies.find(recipe, *key, targets) | held

    def save(
        self, recipe: Recipe, batch: list[ModelQuery], answers: Answers, engine: Engine
    ) -> None:
        # A new text's anchors are not kept either: which they were says something of it.
        new = {context for context, target, _ in batch if not self._replies.keeps(context, target)}
        if kept := {key: row for key, row in answers.items() if key[0] not in new}:
            self._replies.save(recipe, kept, engine.environment)
        for key in answers.keys() - kept.keys():
            self._unkept[recipe.digest, *key] |= answers[key]


class CachingModel:
    """The language model, behind the store: it computes only the replies that are missing.

    Nothing loads until a reply is missing, so a method with no LLM needs none installed. For a
    screener, no reply is read or saved.
    """

    def __init__(
        self, dataset: OpenDataset, settings: BuildSettings, replies: StoredReplies | None
    ) -> None:
        """A reply's last digits depend on what was computed beside it. With no `replies`, each
        context is computed afresh and apart, so that nothing in the store can move a verdict.
        """
        self.loaded: Engine | None = None
        self._dataset, self._settings, self._replies = dataset, settings, replies
        self._warned_of_mass = False
        self._asked = self._computed = 0

    @property
    def call_counts(self) -> CallCounts:
        return CallCounts(self._computed, self._asked - self._computed)

    @cached_property
    def source(self) -> model_sources.ModelSource[Engine]:
        return model_sources.model_source(self._dataset, self._settings)

    @property
    def engine(self) -> Engine:
        if self.loaded is None:
            self.loaded = self.source.load()
        return self.loaded

    def ask(self, recipe: Recipe, queries: Sequence[ModelQuery]) -> list[Reply]:
        replies = cast(list[Reply], self._answer(recipe, queries))
        masses = [reply.label_mass for reply in replies if reply.label_mass is not None]
        if masses and not self._warned_of_mass and (warning := mass_warning(fmean(masses))):
            self._warned_of_mass = True
            log.warning(warning)
        return replies

    def surprisals(self, recipe: Recipe, queries: Sequence[ModelQuery]) -> list[float]:
        return cast(list[float], self._answer(recipe.for_surprisal, queries))

    def justify(
        self, recipe: Recipe, requests: Sequence[RationaleRequest]
    ) -> list[tuple[ReplySection, ...]]:
        """Reasoning for verdicts already reached. It is never stored.

        The model is shown no demonstration, so it cannot quote anyone but the speaker.
        """
        conversations = []
        for target, label, facts in requests:
            [chat] = recipe.prompt.chats((), [f"{target.text}\n\n{facts}"])
            conversations.append(
                recipe.conversation(chat, recipe.justification(label), target.seed)
            )
        with naming_texts([ModelQuery((), request.transcript) for request in requests]):
            return self.engine.converse(conversations)

    def wants_full_batches(self, recipe: Recipe) -> bool:
        """Whether gathering more queries would be faster.

        A few prompts to read already fill a local model's batch. Writing and servers do not.
        """
        return self._replies is not None and bool(recipe.samples or self._settings.servers)

    def ask_ahead(self, recipe: Recipe, queries: Sequence[ModelQuery]) -> None:
        """Computes in full batches what will later be asked a few at a time."""
        self._fill(recipe, *self.look_up(recipe, queries))

    def close(self) -> None:
        """Frees the model. It loads again if it is asked for."""
        if self.loaded:
            self.loaded.close()
        self.loaded = None

    def look_up(
        self, recipe: Recipe, queries: Iterable[ModelQuery]
    ) -> tuple[Answers, list[ModelQuery]]:
        """The stored answers, and the missing queries: each once, sorted by context."""
        rows: Rows = defaultdict(dict)
        for context, target, run in queries:
            rows[context, run if recipe.samples else 0][target.digest] = target
        stored = {
            key: self._replies.find(recipe, key, targets.values()) if self._replies else {}
            for key, targets in rows.items()
        }
        missing = [
            ModelQuery(context, rows[context, run][digest], run)
            for context, run in sorted(rows, key=lambda key: [example.key for example in key[0]])
            for digest in sorted(rows[context, run].keys() - stored[context, run].keys())
        ]
        return stored, missing

    def _answer(self, recipe: Recipe, queries: Sequence[ModelQuery]) -> list[Answer]:
        answers, missing = self.look_up(recipe, queries)
        self._asked += len(missing) + sum(map(len, answers.values()))
        self._fill(recipe, answers, missing)
        return [answers[c, run if recipe.samples else 0][t.digest] for c, t, run in queries]

    def _fill(self, recipe: Recipe, answers: Answers, missing: list[ModelQuery]) -> None:
        for batch in self._batches(recipe, missing):
            for key, computed in self._compute(recipe, batch).items():
                answers[key] |= computed

    def _batches(self, recipe: Recipe, queries: list[ModelQuery]) -> Iterator[list[ModelQuery]]:
        """Splits the queries into batches, each of which is one call and one commit.

        A context's queries stay together, so that a row of the matrix is computed alike however its
        build was cut up.
        """
        full = WRITING_BATCH if recipe.samples else SCORING_BATCH
        # A server batches as it pleases, so keeping contexts apart would gain nothing there.
        full = full if self._replies or self._settings.servers else 1
        batch: list[ModelQuery] = []
        for _, row in groupby(queries, lambda query: (query.context, query.run)):
            batch += row
            if len(batch) >= full:
                yield batch
                batch = []
        if batch:
            yield batch

    def _compute(self, recipe: Recipe, batch: list[ModelQuery]) -> Answers:
        chats = [recipe.prompt.chats(context, [target.text])[0] for context, target, _ in batch]
        computed: Sequence[Answer]
        with naming_texts(batch):
            if recipe.scoring == "surprisal":
                computed = self.engine.surprisal(chats)
            else:
                seeds = {
                    key: seed(context_digest(key[0]), key[1]) for key in {q[::2] for q in batch}
                }
                computed = self.engine.converse(
                    [
                        recipe.conversation(chat, recipe.reply(), seeds[context, run] ^ target.seed)
                        for chat, (context, target, run) in zip(chats, batch, strict=True)
                    ]
                )
        answers: Answers = defaultdict(dict)
        for (context, target, run), answer in zip(batch, computed, strict=True):
            answers[context, run][target.digest] = answer
        if self._replies:
            self._replies.save(recipe, batch, answers, self.engine)
        self._computed += len(batch)
        self._dataset.progress.advance(calls=len(batch))
        return answers


class CallCounter:
    """A stand-in for the model in a dry run. It counts the calls, and computes none."""

    def __init__(self, model: CachingModel) -> None:
        self._model = model
        self._wanted: list[tuple[str, ModelQuery]] = []
        self._found = 0

    @property
    def call_counts(self) -> CallCounts:
        distinct = len(set(self._wanted))
        return CallCounts(distinct, self._found + len(self._wanted) - distinct)

    def ask(self, recipe: Recipe, queries: Sequence[ModelQuery]) -> list[Reply]:
        self._count(recipe, queries)
        return [Reply(normalised([1] * len(recipe.prompt.labels)))] * len(queries)

    def surprisals(self, recipe: Recipe, queries: Sequence[ModelQuery]) -> list[float]:
        stored = self._count(recipe.for_surprisal, queries)
        return self._model.surprisals(recipe, queries) if stored else [0] * len(queries)

    def _count(self, recipe: Recipe, queries: Sequence[ModelQuery]) -> bool:
        """Counts the queries, and says whether all their replies are stored."""
        stored, missing = self._model.look_up(recipe, queries)
        self._found += sum(map(len, stored.values()))
        self._wanted += ((recipe.digest, query) for query in missing)
        return not missing


@contextmanager
def naming_texts(queries: Sequence[ModelQuery]) -> Iterator[None]:
    """Adds the texts' ids to an engine's error that a prompt is too long."""
    try:
        yield
    except PromptTooLongError as error:
        context, target, _ = max(queries, key=prompt_length)
        shown = some([example.transcript.id for example in context])
        after = f", after {shown}," if shown else ""
        raise PromptTooLongError(
            f"The text {target.id}{after} is too long for the model. {error.problem}",
            error.fix or TOO_LONG_FIX,
        ) from None


def prompt_length(query: ModelQuery) -> int:
    return len(query.target.text) + sum(len(example.transcript.text) for example in query.context)
