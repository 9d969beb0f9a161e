"""What is kept only because it is slow to compute. A read-only store keeps nothing new."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.protocols import Vectors
from deltaknn_cli.store.database import Database, text_ids
from deltaknn_cli.store.schema import embeddings, file_hashes, fit_texts, fits, texts

VECTOR_TYPE = "<f4"


class CacheRepository:
    """Embeddings, fitted models and files' hashes, kept so that each is computed once."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def embeddings(self, embedder: str) -> dict[str, Vectors]:
        query = sa.select(texts.c.digest, embeddings.c.vector).join(embeddings)
        with self._database.transaction() as connection:
            rows = connection.execute(query.where(embeddings.c.embedder == embedder))
            return {digest: np.frombuffer(vector, VECTOR_TYPE) for digest, vector in rows}

    def save_embeddings(self, embedder: str, vectors: Mapping[str, Vectors]) -> None:
        """Keeps the vectors of stored texts only, so that a new text leaves no trace."""
        with self._database.transaction() as connection:
            ids = text_ids(connection)
        rows = [
            {
                "text_id": ids[digest],
                "embedder": embedder,
                "vector": v.astype(VECTOR_TYPE).tobytes(),
            }
            for digest, v in vectors.items()
            if digest in ids
        ]
        if rows and self._database.writable:
            with self._database.transaction(write=True) as connection:
                connection.execute(insert(embeddings).on_conflict_do_nothing(), rows)

    def fit(self, key: str) -> bytes | None:
        with self._database.transaction() as connection:
            content: bytes | None = connection.scalar(
                sa.select(fits.c.content).where(fits.c.digest == key)
            )
        return content

    def save_fit(self, key: str, made_from: Collection[str], content: bytes) -> None:
        """Keeps a fit with the texts it was made from, so that it is erased with any of them."""
        if not self._database.writable:
            return
        with self._database.transaction(write=True) as connection:
            ids = text_ids(connection)
            if not all(digest in ids for digest in made_from):
                return
            new = insert(fits).values(digest=key, content=content).on_conflict_do_nothing()
            if (added := connection.execute(new)).rowcount:
                fit_id = added.lastrowid
                rows = [{"fit_id": fit_id, "text_id": ids[digest]} for digest in set(made_from)]
                connection.execute(fit_texts.insert(), rows)

    def file_hash(self, stamp: str, compute: Callable[[], str]) -> str:
        with self._database.transaction() as connection:
            query = sa.select(file_hashes.c.digest).where(file_hashes.c.stamp == stamp)
            if known := connection.scalar(query):
                return str(known)
        digest = compute()
        if self._database.writable:
            with self._database.transaction(write=True) as connection:
                new = insert(file_hashes).values(stamp=stamp, digest=digest)
                connection.execute(new.on_conflict_do_nothing())
        return digest
