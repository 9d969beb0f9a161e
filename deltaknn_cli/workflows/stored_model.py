"""A model that answers from the store where it can, and stores what it computes."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import NamedTuple

from deltaknn_cli.core.conversation import Conversation
from deltaknn_cli.core.errors import PromptTooLongError, some
from deltaknn_cli.core.hashing import seed
from deltaknn_cli.core.predictions import Question, Reply
from deltaknn_cli.core.protocols import Engine
from deltaknn_cli.core.recipes import Recipe
from deltaknn_cli.core.transcripts import Context, Transcript, context_digest
from deltaknn_cli.workflows.sources import Source
from deltaknn_cli.workflows.workspace import Workspace

TINY_LABEL_MASS = 0.01
TOO_LONG_FIX = "Prompts are never cut: give the model a longer context, or use fewer --shots."

log = logging.getLogger(__name__)


class Row(NamedTuple):
    """One context and its targets: the unit of computing, and of committing."""

    context: Context
    run: int
    targets: Sequence[Transcript]


class StoredModel:
    def __init__(self, workspace: Workspace, source: Source[Engine]) -> None:
        self.source = source
        self.calls_computed = 0
        self.calls_reused = 0
        self.loaded: Engine | None = None
        self._replies = workspace.store.replies
        self._progress = workspace.progress
        self._warned_of_mass = False

    @property
    def engine(self) -> Engine:
        if self.loaded is None:
            self.loaded = self.source.load()
            log.info("Model: %s on %s", self.source.name, self.loaded.environment["device"])
        return self.loaded

    def ask(self, recipe: Recipe, questions: Sequence[Question]) -> list[Reply]:
        """Questions that share a context are asked together, and like contexts in turn."""
        keys = [(each.context, each.run if recipe.samples else 0) for each in questions]
        targets: dict[tuple[Context, int], dict[str, Transcript]] = defaultdict(dict)
        for key, question in zip(keys, questions, strict=True):
            targets[key][question.target.digest] = question.target
        replies = {
            key: self.answer(recipe, Row(*key, [own[digest] for digest in sorted(own)]))
            for key, own in sorted(targets.items(), key=lambda each: [e.key for e in each[0][0]])
        }
        return [replies[key][each.target.digest] for key, each in zip(keys, questions, strict=True)]

    def answer(self, recipe: Recipe, row: Row) -> Mapping[str, Reply]:
        """A reply for each target, by its digest."""
        replies = self._replies.find(recipe.digest, *row)
        self.calls_reused += len(replies)
        if missing := [target for target in row.targets if target.digest not in replies]:
            replies |= self.compute(recipe, row._replace(targets=missing))
            self.calls_computed += len(missing)
            self._progress.advance(calls=len(missing))
        return replies

    def compute(self, recipe: Recipe, row: Row) -> dict[str, Reply]:
        chats = recipe.prompt.chats(row.context, [target.text for target in row.targets])
        with naming_texts(row):
            if recipe.scoring == "surprisal":
                computed = [Reply(score) for score in self.engine.surprisal(chats)]
            else:
                row_seed = seed(context_digest(row.context), row.run)
                computed = self.engine.converse(
                    [
                        recipe.conversation(chat, recipe.reply(), row_seed ^ target.seed)
                        for chat, target in zip(chats, row.targets, strict=True)
                    ]
                )
        self._warn_of_tiny_mass(computed)
        replies = {
            target.digest: reply for target, reply in zip(row.targets, computed, strict=True)
        }
        self._replies.save(recipe, row.context, row.run, replies, self.engine.environment)
        return replies

    def justify(self, recipe: Recipe, question: Question, label: str) -> str:
        """Reasoning for a verdict already reached. It is never stored."""
        context, target, _ = question
        [chat] = recipe.prompt.chats(context, [target.text])
        conversation: Conversation[str] = recipe.conversation(
            chat, recipe.justification(label), target.seed
        )
        with naming_texts(Row(context, 0, [target])):
            return self.engine.converse([conversation])[0]

    def close(self) -> None:
        if self.loaded:
            self.loaded.close()

    def _warn_of_tiny_mass(self, replies: list[Reply]) -> None:
        masses = [reply.label_mass for reply in replies if reply.label_mass is not None]
        if masses and not self._warned_of_mass and (mass := fmean(masses)) < TINY_LABEL_MASS:
            self._warned_of_mass = True
            log.warning(
                f"The model gives the two labels only {mass:.2%} of its probability, so it would "
                "rather write something else. Scores may mean little: check the task's wording."
            )


class RehearsedModel(StoredModel):
    """Counts the calls that would be computed, for a dry run, and computes none."""

    def __init__(self, workspace: Workspace, source: Source[Engine]) -> None:
        super().__init__(workspace, source)
        self._counted: set[tuple[str, Context, int, str]] = set()

    def compute(self, recipe: Recipe, row: Row) -> dict[str, Reply]:
        keys = {(recipe.digest, row.context, row.run, target.digest) for target in row.targets}
        repeats = len(keys & self._counted)
        self.calls_computed -= repeats
        self.calls_reused += repeats
        self._counted |= keys
        return {target.digest: Reply(0.5) for target in row.targets}


@contextmanager
def naming_texts(row: Row) -> Iterator[None]:
    """An engine knows that a prompt is too long, but not whose texts are in it."""
    try:
        yield
    except PromptTooLongError as error:
        target = max(row.targets, key=lambda each: len(each.text))
        shown = some([example.transcript.id for example in row.context])
        after = f", after {shown}," if shown else ""
        raise PromptTooLongError(
            f"The text {target.id}{after} is too long for the model. {error.problem}",
            error.fix or TOO_LONG_FIX,
        ) from None
