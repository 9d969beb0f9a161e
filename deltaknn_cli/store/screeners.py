"""Screeners, each with the people whom it learnt from, so that `forget` can retire it."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.store.database import Database, dataset_id_of, text_ids, timestamp
from deltaknn_cli.store.schema import datasets, screener_origins, screener_people, screeners


class ScreenerEntry(NamedTuple):
    """A stored screener's name, dataset and dates, without its content."""

    name: str
    dataset: str
    fitted: str
    retired: str | None
    """When someone whom it learnt from was forgotten. Its content was erased then."""
    automatic: bool
    """`build-matrix` made it, and may make it again. Nothing replaces one that the user fitted."""


class ScreenerOrigin(NamedTuple):
    """The name and the dataset under which a screener was fitted."""

    name: str
    dataset: str


class ScreenerRepository:
    """The stored screeners, and the people whom each learnt from."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[ScreenerEntry]:
        """Every dataset's screeners, newest first."""
        columns = screeners.c.name, datasets.c.name, *screeners.c["fitted", "retired", "automatic"]
        query = sa.select(*columns).join(datasets).order_by(screeners.c.id.desc())
        with self._database.transaction() as connection:
            return [ScreenerEntry(*row) for row in connection.execute(query)]

    def of(self, dataset: str) -> list[ScreenerEntry]:
        return [entry for entry in self.all() if entry.dataset == dataset]

    def named(self, name: str) -> ScreenerEntry | None:
        return next((entry for entry in self.all() if entry.name == name), None)

    def origin(self, fingerprint: str) -> ScreenerOrigin | None:
        """Where a screener came from, if it was ever fitted here, even if it is now retired."""
        query = sa.select(screener_origins.c.name, datasets.c.name).join(datasets)
        with self._database.transaction() as connection:
            row = connection.execute(query.where(screener_origins.c.fingerprint == fingerprint))
            return next((ScreenerOrigin(*columns) for columns in row), None)

    def content(self, name: str) -> bytes:
        with self._database.transaction() as connection:
            return connection.scalar(sa.select(screeners.c.content).filter_by(name=name)) or b""

    def in_use(self) -> dict[str, bytes]:
        """The content of each that is not retired, by its name."""
        return {entry.name: self.content(entry.name) for entry in self.all() if not entry.retired}

    def people(self, name: str) -> list[tuple[str, str]]:
        """The participant and the digest of each text that it learnt from."""
        query = sa.select(screener_people.c.participant, screener_people.c.text_digest)
        with self._database.transaction() as connection:
            rows = connection.execute(query.join(screeners).where(screeners.c.name == name))
            return [(participant, digest) for participant, digest in rows]

    def save(
        self,
        name: str,
        dataset: str,
        fingerprint: str,
        content: bytes,
        learnt: Collection[Transcript],
        automatic: bool = False,
    ) -> None:
        with self._database.transaction(write=True) as connection:
            if not text_ids(connection).keys() >= {text.digest for text in learnt}:
                raise DeltaKnnError(
                    "A training text was forgotten or replaced while the screener was being "
                    "fitted, so it was not kept.",
                    "Run the same command again.",
                )
            connection.execute(screeners.delete().filter_by(name=name))
            dataset_id = connection.scalar(sa.select(dataset_id_of(dataset)))
            known = {"name": name, "dataset_id": dataset_id}
            fitted = timestamp()
            new = {"fitted": fitted, "content": content, "automatic": automatic, **known}
            screener_id = connection.execute(screeners.insert(), new).lastrowid
            origin = screener_origins.insert().prefix_with("OR REPLACE")
            connection.execute(origin, {"fingerprint": fingerprint, **known})
            rows = [
                {"screener_id": screener_id, "participant": participant, "text_digest": digest}
                for participant, digest in {(text.participant, text.digest) for text in learnt}
            ]
            connection.execute(screener_people.insert(), rows)
