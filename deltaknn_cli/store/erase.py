"""Erasing texts, with everything that was made from them."""

import logging
from collections.abc import Collection

import sqlalchemy as sa

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.store import schema
from deltaknn_cli.store.database import Database

log = logging.getLogger(__name__)

COUNTED = {
    "documents": schema.documents,
    "texts": schema.texts,
    "embeddings": schema.embeddings,
    "replies": schema.replies,
    "imported_cells": schema.imported_cells,
    "fits": schema.fits,
}


def erase_unused_texts(connection: sa.Connection) -> None:
    """Foreign keys remove the rest: embeddings, and replies by target and by context."""
    used = sa.select(schema.documents.c.text_id)
    for table, link in (
        (schema.contexts, schema.demonstrations.c.context_id),
        (schema.fits, schema.fit_texts.c.fit_id),
    ):
        made_from_unused = sa.select(link).where(link.table.c.text_id.not_in(used))
        connection.execute(table.delete().where(table.c.id.in_(made_from_unused)))
    connection.execute(schema.texts.delete().where(schema.texts.c.id.not_in(used)))


def erase(database: Database, digests: Collection[str]) -> dict[str, int]:
    """Removes every document with one of these texts, and counts the rows that went."""
    theirs = sa.select(schema.texts.c.id).where(schema.texts.c.digest.in_(digests))
    with database.transaction(write=True) as connection:
        before = _row_counts(connection)
        connection.execute(schema.documents.delete().where(schema.documents.c.text_id.in_(theirs)))
        erase_unused_texts(connection)
        after = _row_counts(connection)
    # secure_delete zeroes the rows. Rewriting the file also drops what page splits left behind.
    try:
        database.run_alone("VACUUM")
    except DeltaKnnError as error:
        log.warning(
            "Their rows are erased and overwritten, but the file could not be rewritten too. "
            f"{error.problem} The next `forget` rewrites it, as does SQLite's VACUUM."
        )
    return {name: before[name] - after[name] for name in COUNTED}


def _row_counts(connection: sa.Connection) -> dict[str, int]:
    return {
        name: connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
        for name, table in COUNTED.items()
    }
