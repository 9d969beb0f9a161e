"""One SQLite connection, its transactions, and its failures in plain words."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.store import schema

BUSY_SECONDS = 60
RESTORE = "It was left as it is. Restore a backup, or give another store with --db."
FAILURES = {
    "BUSY": ("is locked by another command", "Wait for that command to finish, then try again."),
    "CANTOPEN": ("cannot be opened", "Check the path and its permissions."),
    "CONSTRAINT": ("was changed by another command meanwhile", "Run this command again."),
    "CORRUPT": ("is damaged", RESTORE),
    "FULL": ("cannot grow, as the disk is full", "Nothing stored is lost. Free space and go on."),
    "IOERR": ("could not be read or written", "Check the disk and its free space, then go on."),
    "NOTADB": ("is not a deltaknn store, or is damaged", RESTORE),
    "READONLY": ("is read-only", "Make it and its folder writable, or work on a copy."),
}


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.writable = os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)
        self._engine = sa.create_engine("sqlite://", creator=self._connect, hide_parameters=True)
        with self._plain_errors():
            self.connection = self._engine.connect()

    def _connect(self) -> sqlite3.Connection:
        # The driver's own transactions leave out DDL, so BEGIN is issued by hand. The journal is
        # the default one: WAL fails on network folders, and keeps erased text.
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sa.Connection]:
        """All or nothing. One begun inside another joins it."""
        if self.connection.in_transaction():
            yield self.connection
            return
        with self._plain_errors(), self.connection.begin():
            self.connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self.connection

    def run_alone(self, statement: str, *parameters: str) -> None:
        """For a statement that cannot run inside a transaction."""
        with self._plain_errors(), self.connection.begin():
            self.connection.exec_driver_sql(statement, parameters)

    def require_writable(self) -> None:
        if not self.writable:
            raise self.failure("READONLY")

    def failure(self, kind: str) -> DeltaKnnError:
        cause, fix = FAILURES[kind]
        return DeltaKnnError(f"The store {self.path} {cause}.", fix)

    def copy_to(self, destination: Path) -> None:
        """A consistent copy, for its owner's eyes only, which appears whole or not at all."""
        source = self.connection.connection.driver_connection
        assert source
        with self._plain_errors(), tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
            draft = Path(scratch, destination.name)
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as copy:
                source.backup(copy)
            draft.replace(destination)

    def close(self) -> None:
        self.connection.close()
        self._engine.dispose()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            name = getattr(getattr(error, "orig", error), "sqlite_errorname", "_")
            if (kind := name.split("_")[1]) not in FAILURES:
                raise
            raise self.failure(kind) from None


def text_ids(connection: sa.Connection) -> dict[str, int]:
    rows = connection.execute(sa.select(schema.texts.c.digest, schema.texts.c.id))
    return {digest: text_id for digest, text_id in rows}  # noqa: C416


def row_id(connection: sa.Connection, key: sa.ColumnElement[str], **values: str) -> int:
    """The id of the row with this unique key, which is added if it is new."""
    table = key.table
    found = connection.scalar(sa.select(table.c.id).where(key == values[key.name]))
    return int(found or connection.scalar(insert(table).values(values).returning(table.c.id)))
