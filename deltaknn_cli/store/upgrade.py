"""Checks a store, and brings it to the current format."""

import logging
from datetime import datetime

import sqlalchemy as sa

from deltaknn_cli.core.bundled import bundled
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.store import backups, schema
from deltaknn_cli.store.database import Database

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
        return str(connection.scalar(sa.text("SELECT version_num FROM alembic_version")))


def upgrade(database: Database, current: str | None) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": database.connection})
    config.set_main_option("script_location", str(bundled("migrations")).replace("%", "%%"))
    known = {each.revision for each in ScriptDirectory.from_config(config).walk_revisions()}
    if current and current not in known:
        raise DeltaKnnError(
            f"The store {database.path} was written by a newer deltaknn (format {current}).",
            "It was left as it is. Upgrade deltaknn to open it.",
        )
    database.require_writable()
    backup = database.path.with_suffix(f".format-{current}.{datetime.now():%Y%m%d-%H%M%S}.db")
    if current:
        database.copy_to(backup)
        log.warning("Upgrading the store's format. The old store is kept as %s.", backup)
    # With foreign keys on, rebuilding a table would delete its children's rows.
    database.run_alone("PRAGMA foreign_keys = OFF")
    with database.transaction(write=True) as connection:
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        command.upgrade(config, schema.REVISION)
        if current:
            backups.record(database, backup)
    database.run_alone("PRAGMA foreign_keys = ON")
