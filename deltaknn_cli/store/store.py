"""Opening a store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import synced_by
from deltaknn_cli.store import schema
from deltaknn_cli.store.build_log import BuildRepository
from deltaknn_cli.store.caches import CacheRepository
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.documents import DocumentRepository
from deltaknn_cli.store.replies import ReplyRepository
from deltaknn_cli.store.screeners import ScreenerRepository
from deltaknn_cli.store.upgrade import revision, upgrade, upgrade_with_backup
from deltaknn_cli.store.withdrawals import WithdrawalRepository
from deltaknn_cli.store.written import WrittenFileLog

DEFAULT_DB = Path("deltaknn.db")


class Store:
    """An open store: one repository for each kind of thing that it holds."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.path = database.path
        self.documents = DocumentRepository(database)
        self.replies = ReplyRepository(database)
        self.builds = BuildRepository(database)
        self.caches = CacheRepository(database)
        self.screeners = ScreenerRepository(database)
        self.withdrawals = WithdrawalRepository(database)
        self.written = WrittenFileLog(database)


class NoStoreError(DeltaKnnError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"There is no store at {path}.",
            "Run `deltaknn ingest PATH` first, or give the store's path with --db.",
        )


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(15) == b"SQLite format 3"


@contextmanager
def open_store(
    path: Path, create: bool = False, if_older: Literal["back up", "upgrade", "leave"] = "back up"
) -> Iterator[Store]:
    """Opens a store, and upgrades one of an older format.

    An older store that is to be left, or is read-only, is read through a copy in memory.
    """
    if create and not path.exists():
        if path == DEFAULT_DB and (service := synced_by(path)):
            raise DeltaKnnError(
                f"The store would hold the transcripts, and {service} copies this folder to its "
                "servers.",
                "Work in a local folder, or say where the store should be with --db.",
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    with open_as_it_is(path, create) as (database, current):
        if current == schema.REVISION:
            yield Store(database)
        elif current and (if_older == "leave" or not database.writable):
            with closing(database.in_memory()) as copy:
                upgrade(copy)
                copy.run_alone("PRAGMA query_only = ON")
                copy.writable = False
                yield Store(copy)
        else:
            database.require_writable()
            if current is None:
                path.chmod(0o600)
            if current and if_older == "back up":
                upgrade_with_backup(database, current)
            else:
                upgrade(database)
            yield Store(database)


@contextmanager
def open_as_it_is(path: Path, create: bool = False) -> Iterator[tuple[Database, str | None]]:
    """Opens a store without upgrading it, and gives its format too."""
    if not path.exists():
        raise NoStoreError(path)
    with closing(Database(path)) as database:
        current = revision(database)
        if current is None and not create:
            raise NoStoreError(path)
        yield database, current
