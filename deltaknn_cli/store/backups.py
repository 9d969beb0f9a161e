"""Copies of the store. They are listed, so that `forget` can name those that hold a participant."""

import logging
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.schema import backups, documents, texts

log = logging.getLogger(__name__)


def record(database: Database, path: Path) -> None:
    with database.transaction(write=True) as connection:
        connection.execute(
            insert(backups).values(path=str(path.resolve())).on_conflict_do_nothing()
        )


def make(database: Database, destination: Path) -> None:
    if destination.exists():
        raise DeltaKnnError(f"{destination} already exists.", "Choose another name for the copy.")
    if not destination.parent.is_dir():
        raise DeltaKnnError(f"There is no folder {destination.parent}.", "Make it first.")
    # Listed first, so that no interruption leaves a copy that the store does not know of.
    if database.writable:
        record(database, destination)
    else:
        log.warning("The store is read-only, so `forget` will not know of this copy.")
    database.copy_to(destination)


def holding(
    database: Database, digests: Collection[str], participants: Collection[str]
) -> tuple[list[Path], list[Path]]:
    """The copies that hold these texts or participants, and those that could not be checked."""
    theirs = texts.c.digest.in_(digests) | documents.c.participant.in_(participants)
    query = sa.select(texts.c.id).join(documents).where(theirs).limit(1)
    paths, found, unchecked = _listed(database), [], []
    # The list grows as it is read, because a copy may have been copied.
    for path in paths:
        if not path.is_file():
            unchecked.append(path)
        elif not path.samefile(database.path):
            try:
                with closing(Database(path)) as copy, copy.transaction() as connection:
                    found += [path] if connection.scalar(query) else []
                    paths += [each for each in _listed(copy) if each not in paths]
            except DeltaKnnError:
                unchecked.append(path)
    return found, unchecked


def _listed(database: Database) -> list[Path]:
    with database.transaction() as connection:
        return [Path(path) for path in connection.scalars(sa.select(backups.c.path))]
