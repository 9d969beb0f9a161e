"""Checks a store, and brings it to the current format."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import sqlalchemy as sa

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import bundled
from deltaknn_cli.store import backups, schema
from deltaknn_cli.store.database import Database, UnreadableStoreError

if TYPE_CHECKING:
    from alembic.config import Config

APPLICATION_ID = int.from_bytes(b"dKNN")

log = logging.getLogger(__name__)


def revision(database: Database) -> str | None:
    """The store's format, or None for an empty file. Anything else is refused untouched."""
    with database.transaction() as connection:
        if not connection.scalar(sa.text("SELECT count(*) FROM sqlite_master")):
            return None
        if connection.scalar(sa.text("PRAGMA application_id")) != APPLICATION_ID:
            raise database.failure("NOTADB")
        if connection.scalar(sa.text("PRAGMA quick_check(1)")) != "ok":
            raise database.failure("CORRUPT")
        current = str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))
    if current != schema.REVISION and current not in _known_formats():
        raise UnreadableStoreError(
            f"The store {database.path} was written by a newer deltaknn (format {current}).",
            "It was left as it is. Upgrade deltaknn to open it.",
        )
    return current


def upgrade_with_backup(database: Database, current: str) -> None:
    backup = backups.name_beside(database.path, f"format-{current}")
    database.copy_to(backup)
    try:
        upgrade(database)
    except (DeltaKnnError, OSError):
        backup.unlink()
        raise
    backups.record(database, backup)
    log.warning("The store's format was upgraded. The old store is kept as %s.", backup)


def upgrade(database: Database) -> None:
    from alembic import command

    # With foreign keys on, rebuilding a table would delete its children's rows.
    database.run_alone("PRAGMA foreign_keys = OFF")
    with database.transaction(write=True) as connection, _ids_never_reused(connection):
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        command.upgrade(_config(connection), schema.REVISION)
        backups.note_location(database)
    database.run_alone("PRAGMA foreign_keys = ON")


@contextmanager
def _ids_never_reused(connection: sa.Connection) -> Iterator[None]:
    """Keeps each table's AUTOINCREMENT and highest id, which Alembic drops in a rebuild."""

    def declare(table: sa.Table, *_: object, **__: object) -> None:
        if (
            declared := schema.metadata.tables.get(table.name.removeprefix("_alembic_tmp_"))
        ) is None:
            return
        table.dialect_kwargs.update(declared.dialect_kwargs)

    counters = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))
    is_new = not sa.inspect(connection).has_table("texts")
    highest = [] if is_new else connection.execute(counters.select()).all()
    sa.event.listen(sa.Table, "before_create", declare)
    try:
        yield
    finally:
        sa.event.remove(sa.Table, "before_create", declare)
    for name, last in highest:
        connection.execute(counters.delete().filter_by(name=name).where(counters.c.seq < last))
        if not connection.scalar(counters.select().filter_by(name=name)):
            connection.execute(counters.insert().values(name=name, seq=last))


def _known_formats() -> set[str]:
    from alembic.script import ScriptDirectory

    return {script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()}


def _config(connection: sa.Connection | None = None) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    return config
