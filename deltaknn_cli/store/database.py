"""One SQLite connection, its transactions, and its failures in plain words."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import replacing
from deltaknn_cli.store import schema

BUSY_SECONDS = 60
RESTORE = "It was left as it is. Run `deltaknn restore BACKUP`, or give another store with --db."
FAILURES = {
    "BUSY": ("is locked by another command", "Wait for that command to finish, then try again."),
    "CANTOPEN": ("cannot be opened", "Check the path and its permissions."),
    "CONSTRAINT": ("was changed by another command meanwhile", "Run this command again."),
    "CORRUPT": ("is damaged", RESTORE),
    "FULL": ("cannot grow, as the disk is full", "Nothing stored is lost. Free space and go on."),
    "IOERR": ("could not be read or written", "Check the disk and its free space, then go on."),
    "NOTADB": ("is not a deltaknn store, or is damaged", RESTORE),
    "READONLY": ("is read-only", "Make it and its folder writable, or work on a copy."),
    "READONLY_DBMOVED": ("was moved or restored meanwhile", "Run this command again."),
}


class UnreadableStoreError(DeltaKnnError):
    """The file is damaged, or is no store that this version knows."""


class Database:
    """An open SQLite file, whose failures are reported in plain words."""

    def __init__(self, path: Path, address: str | None = None) -> None:
        """`address` is where SQLite finds the content, if not in the file that errors name."""
        self.path = path
        self.address = address or str(path.absolute())
        self.writable = os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)
        self._engine = sa.create_engine("sqlite://", creator=self._connect, hide_parameters=True)
        with self._plain_errors():
            self.connection = self._engine.connect()

    def _connect(self) -> sqlite3.Connection:
        # The driver's own transactions leave out DDL, so BEGIN is issued by hand. The journal is
        # the default one: WAL fails on network folders, and keeps erased text.
        connection = sqlite3.connect(
            self.address, timeout=BUSY_SECONDS, isolation_level=None, uri=True
        )
        for pragma in ("foreign_keys = ON", "secure_delete = ON", "temp_store = MEMORY"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sa.Connection]:
        """A transaction that commits all or nothing. One begun inside another joins it."""
        if self.connection.in_transaction():
            yield self.connection
            return
        with self._plain_errors(), self.connection.begin():
            self.connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield self.connection

    def run_alone(self, statement: str, *parameters: str) -> None:
        """Runs a statement that cannot run inside a transaction."""
        with self._plain_errors(), self.connection.begin():
            self.connection.exec_driver_sql(statement, parameters)

    def lock(self) -> None:
        """Keeps every other writer out, until this is closed."""
        with self._plain_errors():
            self.connection.exec_driver_sql("BEGIN IMMEDIATE")

    def salvage(self, table: sa.Table) -> list[dict[str, Any]]:
        """A table's rows, or none if the store is too damaged or too old to give them."""
        try:
            with self.transaction() as connection:
                rows = connection.execute(sa.select(sa.text("*")).select_from(table))
                return [dict(row) for row in rows.mappings()]
        except (sa.exc.DBAPIError, DeltaKnnError):
            return []

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Reports unreadable JSON in a cell as damage, which alone can cause it."""
        try:
            yield
        except ValueError:
            raise self.failure("CORRUPT") from None

    def require_writable(self) -> None:
        if not self.writable:
            raise self.failure("READONLY")

    def failure(self, kind: str) -> DeltaKnnError:
        cause, fix = FAILURES[kind]
        error = UnreadableStoreError if fix == RESTORE else DeltaKnnError
        return error(f"The store {self.path} {cause}.", fix)

    def copy_to(self, destination: Path) -> None:
        """A consistent copy, for its owner's eyes only, which appears whole or not at all."""
        with replacing(destination) as draft, closing(Database(destination, str(draft))) as copy:
            copy.fill_from(self)

    def in_memory(self) -> "Database":
        copy = Database(self.path, f"file:{uuid.uuid4()}?mode=memory&cache=shared")
        copy.fill_from(self)
        return copy

    def fill_from(self, source: "Database") -> None:
        """Copies another database into this draft, with no journal that a failure could leave."""
        self.run_alone("PRAGMA journal_mode = MEMORY")
        origin, target = (
            database.connection.connection.driver_connection for database in (source, self)
        )
        assert origin and target
        with self._plain_errors():
            origin.backup(target)

    def close(self) -> None:
        self.connection.close()
        self._engine.dispose()

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            name = getattr(getattr(error, "orig", error), "sqlite_errorname", "_")
            is_garbled = "Could not decode" in str(error)
            exact = "CORRUPT" if is_garbled else name.removeprefix("SQLITE_")
            if (kind := exact if exact in FAILURES else exact.split("_")[0]) not in FAILURES:
                raise
            raise self.failure(kind) from None


def timestamp() -> str:
    """The time, as the store writes it."""
    return datetime.now().isoformat(" ", "seconds")


def dataset_id_of(name: str) -> sa.ScalarSelect[int]:
    return sa.select(schema.datasets.c.id).filter_by(name=name).scalar_subquery()


def text_ids(connection: sa.Connection) -> dict[str, int]:
    rows = connection.execute(sa.select(schema.texts.c.digest, schema.texts.c.id))
    return {digest: text_id for digest, text_id in rows}  # noqa: C416


def row_id(connection: sa.Connection, key: sa.ColumnElement[str], **values: str) -> int:
    """The id of the row with this unique key, which is added if it is new."""
    table = key.table
    existing = connection.scalar(sa.select(table.c.id).where(key == values[key.name]))
    return int(existing or connection.execute(insert(table).values(values)).lastrowid)


def erase_unused_texts(connection: sa.Connection) -> None:
    """Deletes the texts that no document uses, with all that was made from them.

    Foreign keys remove the rest: embeddings, and replies by target and by context.
    """
    used = sa.select(schema.documents.c.text_id)
    for table, link in (
        (schema.contexts, schema.demonstrations.c.context_id),
        (schema.fits, schema.fit_texts.c.fit_id),
    ):
        made_from_unused = sa.select(link).where(link.table.c.text_id.not_in(used))
        connection.execute(table.delete().where(table.c.id.in_(made_from_unused)))
    connection.execute(schema.texts.delete().where(schema.texts.c.id.not_in(used)))
