"""Replies, keyed by recipe, context, run and target text. None is ever invalidated."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain, pairwise

import msgspec
import numpy as np
import sqlalchemy as sa

from deltaknn_cli.core.predictions import Probabilities, Reply, ReplySection
from deltaknn_cli.core.recipes import Recipe
from deltaknn_cli.core.transcripts import Context, Transcript, context_digest, transcripts_of
from deltaknn_cli.store import schema
from deltaknn_cli.store.database import Database, row_id, text_ids

# These run once for every cell of the matrix, so they bypass SQLAlchemy's row handling.
ROW = """
    FROM replies WHERE context_id = (SELECT id FROM contexts WHERE digest = ?)
    AND recipe_id = (SELECT id FROM recipes WHERE digest = ?) AND run = ?
"""
ANSWER = "score, probabilities, label_mass, text, sections, repaired"
SELECT_SCORES = f"SELECT target_id, score, probabilities {ROW}"
SELECT_ANSWERS = f"""
    SELECT target_id, {ANSWER} {ROW} AND target_id IN (SELECT value FROM json_each(?))
"""
INSERT_ANSWER = f"""
    INSERT INTO replies (context_id, recipe_id, run, environment_id, target_id, {ANSWER})
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING
"""

Answer = Reply | float
"""A reply or, for a recipe that scores by it, the target's surprisal."""


class ReplyRepository:
    """The model's stored replies."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @cached_property
    def _text_ids(self) -> dict[str, int]:
        """Each text's id, by its digest.

        An id is never reused, so one that outlives its text fails a foreign key, safely.
        """
        with self._database.transaction() as connection:
            return text_ids(connection)

    def keeps(self, context: Context, target: Transcript) -> bool:
        """Whether this reply would be stored. A text that is not in the store leaves no trace."""
        texts = (target, *transcripts_of(context))
        return all(text.digest in self._text_ids for text in texts) and self._database.writable

    def find(
        self, recipe: Recipe, context: Context, run: int, targets: Iterable[Transcript]
    ) -> dict[str, Answer]:
        """What is stored for these targets, by the target's digest."""
        digests = {self._text_ids.get(target.digest): target.digest for target in targets}
        key = (context_digest(context), recipe.digest, run, json.dumps(list(digests)))
        with self._database.transaction() as connection:
            return {
                digests[target]: answer[0] if recipe.scoring == "surprisal" else _reply(*answer)
                for target, *answer in connection.exec_driver_sql(SELECT_ANSWERS, key)
            }

    def probabilities(
        self, recipe: str, context: Context, run: int, targets: Sequence[str], labels: Sequence[int]
    ) -> list[float]:
        """For each target's digest, the probability of one label. NaN where there is no reply."""
        with self._database.transaction() as connection:
            key = (context_digest(context), recipe, run)
            rows = connection.connection.cursor().execute(SELECT_SCORES, key) or ()
            by_target = {target: _probabilities(first, every) for target, first, every in rows}
        return [
            stored[label] if (stored := by_target.get(self._text_ids.get(target))) else math.nan
            for target, label in zip(targets, labels, strict=True)
        ]

    def save(
        self,
        recipe: Recipe,
        answers: Mapping[tuple[Context, int], Mapping[str, Answer]],
        environment: Mapping[str, str],
    ) -> None:
        """Stores answers, keyed by context and run and then by target digest, in one commit."""
        with self._database.transaction(write=True) as connection:
            description = msgspec.json.encode(recipe).decode()
            recipe_id = row_id(
                connection, schema.recipes.c.digest, digest=recipe.digest, description=description
            )
            made_in = row_id(
                connection, schema.environments.c.description, description=json.dumps(environment)
            )
            for (context, run), by_target in answers.items():
                key = (self._context_id(connection, context), recipe_id, run, made_in)
                rows = [
                    (*key, self._text_ids[target], *_columns(by_target[target]))
                    for target in by_target
                ]
                connection.exec_driver_sql(INSERT_ANSWER, rows)

    def recipe(self, digest: str) -> Recipe | None:
        query = sa.select(schema.recipes.c.description).where(schema.recipes.c.digest == digest)
        with self._database.transaction() as connection:
            description = connection.scalar(query)
        return msgspec.json.decode(description, type=Recipe) if description else None

    def repaired(self, recipe: str) -> int:
        """How many of a recipe's replies stated no readable verdict."""
        query = sa.select(sa.func.count()).join_from(schema.replies, schema.recipes)
        query = query.where(schema.recipes.c.digest == recipe, schema.replies.c.repaired)
        with self._database.transaction() as connection:
            return connection.execute(query).scalar_one()

    def label_mass(self, recipe: str) -> float | None:
        """The mean probability that the model gave the labels, over a sample of its replies."""
        query = sa.select(schema.replies.c.label_mass).join(schema.recipes)
        sample = query.where(schema.recipes.c.digest == recipe).limit(1000).subquery()
        with self._database.transaction() as connection:
            mass: float | None = connection.scalar(sa.select(sa.func.avg(sample.c.label_mass)))
        return mass

    def environments(self, recipe: str) -> list[dict[str, str]]:
        """The devices and library versions that made a recipe's replies."""
        used = sa.select(schema.replies.c.environment_id).join(schema.recipes)
        query = sa.select(schema.environments.c.description).where(
            schema.environments.c.id.in_(used.where(schema.recipes.c.digest == recipe))
        )
        with self._database.transaction() as connection:
            return [json.loads(description) for description in connection.scalars(query)]

    def _context_id(self, connection: sa.Connection, context: Context) -> int:
        context_id = row_id(connection, schema.contexts.c.digest, digest=context_digest(context))
        rows = [
            (context_id, position, self._text_ids.get(example.transcript.digest, 0), example.label)
            for position, example in enumerate(context)
        ]
        if rows:
            connection.execute(schema.demonstrations.insert().prefix_with("OR IGNORE").values(rows))
        return context_id


def _columns(answer: Answer) -> tuple[object, ...]:
    if not isinstance(answer, Reply):
        return answer, None, None, None, None, False
    probabilities, mass, sections, repaired = answer
    every = np.array(probabilities, "<f8").tobytes() if len(probabilities) > 2 else None
    pieces = list(chain.from_iterable(sections))
    lengths = json.dumps(list(map(len, pieces))) if pieces else None
    return probabilities[0], every, mass, "".join(pieces) or None, lengths, repaired


def _reply(
    first: float,
    every: bytes | None,
    mass: float | None,
    text: str | None,
    lengths: str | None,
    repaired: int,
) -> Reply:
    cuts = accumulate(json.loads(lengths) if lengths else (), initial=0)
    pieces = [text[start:end] for start, end in pairwise(cuts)] if text else []
    sections = tuple(map(ReplySection, pieces[::2], pieces[1::2]))
    return Reply(_probabilities(first, every), mass, sections, bool(repaired))


def _probabilities(first: float, every: bytes | None) -> Probabilities:
    return tuple(np.frombuffer(every, "<f8").tolist()) if every else (first, 1 - first)
