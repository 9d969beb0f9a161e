"""Copies of the store. They are listed, so that `forget` can name those that hold a participant."""

import glob
import logging
from contextlib import closing
from datetime import datetime
from itertools import count
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import discard_drafts, require_folder_for, require_writable
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.schema import backups, datasets, documents, locations, texts

Contents = set[tuple[str, str]]
"""Each participant and id with its dataset, and each text's digest with none."""
# These are made while the store cannot list them, so they are also found by their names.
BEFORE_RESTORE = "before-restore"
AUTOMATIC = ("format-*", BEFORE_RESTORE)

log = logging.getLogger(__name__)


def name_beside(store: Path, *reason: str) -> Path:
    """A free name for a dated copy, in the store's folder."""
    store = store.resolve() if store.is_symlink() else store
    stem = ".".join([store.stem, *reason, f"{datetime.now():%Y%m%d-%H%M%S}"])
    names = (store.with_name(f"{stem}-{n}.db" if n > 1 else f"{stem}.db") for n in count(1))
    return next(name for name in names if not name.exists())


def record(database: Database, path: Path) -> None:
    with database.transaction(write=True) as connection:
        connection.execute(
            insert(backups).values(path=str(path.resolve())).on_conflict_do_nothing()
        )


def note_location(database: Database) -> None:
    with database.transaction(write=True) as connection:
        if sa.inspect(connection).has_table(locations.name):
            here = insert(locations).values(path=str(database.path.resolve()))
            connection.execute(here.on_conflict_do_nothing())


def make(database: Database, destination: Path) -> None:
    if destination.exists():
        raise DeltaKnnError(f"{destination} already exists.", "Choose another name for the copy.")
    require_folder_for(destination)
    require_writable(destination)
    # Listed first, so that no interruption leaves a copy that the store does not know of.
    if database.writable:
        record(database, destination)
        note_location(database)
    else:
        log.warning("The store is read-only, so `forget` will not know of this copy.")
    # SQLite would replay the journal of a store that once had this name.
    journal_of(destination).unlink(missing_ok=True)
    database.copy_to(destination)


def journal_of(store: Path) -> Path:
    return Path(f"{store.resolve()}-journal")


def survey(database: Database) -> dict[Path, Contents | None]:
    """Who is in each copy, or None if it cannot be read. Unfinished copies are deleted."""
    paths, contents = copies_of(database), dict[Path, Contents | None]()
    columns = datasets.c.name, documents.c.participant, documents.c.name, texts.c.digest
    query = sa.select(*columns).select_from(documents.join(texts).join(datasets))
    # The list grows as it is read, because a copy may have been copied.
    for path in paths:
        try:
            discard_drafts(path)
            if not path.samefile(database.path):
                with closing(Database(path)) as copy, copy.transaction() as connection:
                    contents[path] = {
                        entry
                        for dataset, person, id_, digest in connection.execute(query)
                        for entry in ((dataset, person), (dataset, id_), ("", digest))
                    }
                    paths += [other for other in copies_of(copy) if other not in paths]
        except (DeltaKnnError, OSError, sa.exc.OperationalError):
            contents[path] = None
    return contents


def copies_of(database: Database) -> list[Path]:
    """The store's own path, and then those of its copies."""
    with database.transaction() as connection:
        paths = [Path(path) for path in connection.scalars(sa.select(backups.c.path))]
    store = database.path.resolve()
    for reason in AUTOMATIC:
        pattern = store.with_name(f"{glob.escape(store.stem)}.{reason}.*.db")
        discard_drafts(pattern, wildcards=True)
        paths += sorted(store.parent.glob(pattern.name))
    return list(dict.fromkeys([store, *paths]))
