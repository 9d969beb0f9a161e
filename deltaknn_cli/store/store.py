"""Opening a store."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.store import schema
from deltaknn_cli.store.builds import Builds
from deltaknn_cli.store.caches import Caches
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.documents import Documents
from deltaknn_cli.store.replies import Replies
from deltaknn_cli.store.upgrade import revision, upgrade

DEFAULT_DB = Path("deltaknn.db")


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.path = database.path
        self.documents = Documents(database)
        self.replies = Replies(database)
        self.builds = Builds(database)
        self.caches = Caches(database)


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
def open_store(path: Path, create: bool = False) -> Iterator[Store]:
    if not path.exists():
        if not create:
            raise NoStoreError(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    with closing(Database(path)) as database:
        current = revision(database)
        if current is None:
            if not create:
                raise NoStoreError(path)
            path.chmod(0o600)
        if current != schema.REVISION:
            upgrade(database, current)
        yield Store(database)
