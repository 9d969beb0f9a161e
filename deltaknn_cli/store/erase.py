"""Erasing texts, with everything that was made from them."""

import logging

import sqlalchemy as sa

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.store import schema
from deltaknn_cli.store.database import Database, dataset_id_of, erase_unused_texts, timestamp
from deltaknn_cli.store.personal_data import PersonalData

log = logging.getLogger(__name__)

COUNTED = {
    "documents": schema.documents,
    "texts": schema.texts,
    "embeddings": schema.embeddings,
    "replies": schema.replies,
    "imported_cells": schema.imported_cells,
    "fits": schema.fits,
    "changes": schema.changes,
}
# A number in the file's header that SQLite leaves to us, and commits with the rows.
REWRITE_DUE = "PRAGMA user_version"


def erase(database: Database, data: PersonalData) -> dict[str, int]:
    """Deletes these people's rows, and counts them. `rewrite` must follow the commit."""
    theirs = sa.select(schema.texts.c.id).where(schema.texts.c.digest.in_(data.digests))
    with database.transaction(write=True) as connection:
        before = _row_counts(connection)
        for column, gone in (
            (schema.documents.c.text_id, theirs),
            (schema.changes.c.id, [change.id for change in data.changes]),
            (schema.written_files.c.owner, data.owners),
            (schema.written_files.c.path, [str(f) for f in data.files if f.suffix == ".cha"]),
        ):
            connection.execute(column.table.delete().where(column.in_(gone)))
        for row in data.learnt:
            key = {name: getattr(row, name) for name in schema.screener_people.c.keys()}  # noqa: SIM118
            connection.execute(schema.screener_people.delete().filter_by(**key))
        for dataset, name in data.participants:
            _ungroup(connection, dataset, name)
        erase_unused_texts(connection)
        connection.execute(
            schema.screeners.update()
            .where(schema.screeners.c.name.in_(data.screeners))
            .values(content=None, retired=timestamp())
        )
        connection.exec_driver_sql(f"{REWRITE_DUE} = 1")
        after = _row_counts(connection)
    return {name: before[name] - after[name] for name in COUNTED}


def rewrite(database: Database) -> bool:
    """Rewrites the file if an erasure has made that due, and says whether it was.

    secure_delete zeroes the rows, but page splits can leave copies of them behind.
    """
    with database.transaction() as connection:
        if not connection.exec_driver_sql(REWRITE_DUE).scalar():
            return False
    try:
        database.run_alone("VACUUM")
        database.run_alone(f"{REWRITE_DUE} = 0")
    except DeltaKnnError as error:
        log.warning(
            "Their rows are erased and overwritten, but the file could not be rewritten too. "
            f"{error.problem} Run the same `forget` again to finish."
        )
    return True


def _ungroup(connection: sa.Connection, dataset: str, name: str) -> None:
    """Takes an erased name off anyone who was put under it for sharing a text."""
    documents = schema.documents
    theirs = documents.update().filter_by(dataset_id=dataset_id_of(dataset), participant=name)
    connection.execute(theirs.values(participant=documents.c.given_participant))


def _row_counts(connection: sa.Connection) -> dict[str, int]:
    return {
        name: connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()
        for name, table in COUNTED.items()
    }
