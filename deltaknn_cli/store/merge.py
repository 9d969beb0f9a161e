"""Copies replies and embeddings from one store to another, with the files that hold its people.

Documents stay where they were ingested, and so do their corrections and their screeners.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from deltaknn_cli.store.database import Database

# Each joins on the texts that this store holds, so a merge never brings a forgotten one back.
COPY_KEYS = (
    """INSERT OR IGNORE INTO recipes (digest, description)
    SELECT digest, description FROM other.recipes""",
    "INSERT OR IGNORE INTO environments (description) SELECT description FROM other.environments",
    """INSERT OR IGNORE INTO contexts (digest)
    SELECT digest FROM other.contexts WHERE id NOT IN (
        SELECT context_id FROM other.demonstrations JOIN other.texts ON id = text_id
        WHERE digest NOT IN (SELECT digest FROM main.texts)
    )""",
    """INSERT OR IGNORE INTO demonstrations
    SELECT c.id, d.position, t.id, d.label FROM other.demonstrations d
    JOIN other.contexts oc ON oc.id = d.context_id JOIN main.contexts c ON c.digest = oc.digest
    JOIN other.texts ot ON ot.id = d.text_id JOIN main.texts t ON t.digest = ot.digest""",
    """INSERT OR IGNORE INTO embeddings
    SELECT t.id, e.embedder, e.vector FROM other.embeddings e
    JOIN other.texts ot ON ot.id = e.text_id JOIN main.texts t ON t.digest = ot.digest""",
    """INSERT OR IGNORE INTO written_files
    SELECT path, kind, owner FROM other.written_files WHERE owner IN (
        SELECT digest FROM main.texts UNION SELECT participant FROM main.documents
        UNION SELECT json_extract(details, '$.recording') FROM main.documents
    )""",
)
COPY_REPLIES = """
    INSERT OR IGNORE INTO replies
    SELECT c.id, p.id, r.run, t.id, r.score, r.label_mass, r.text, r.repaired, e.id,
        r.probabilities, r.sections
    FROM other.replies r
    JOIN other.contexts oc ON oc.id = r.context_id JOIN main.contexts c ON c.digest = oc.digest
    JOIN other.recipes op ON op.id = r.recipe_id JOIN main.recipes p ON p.digest = op.digest
    JOIN other.texts ot ON ot.id = r.target_id JOIN main.texts t ON t.digest = ot.digest
    JOIN other.environments oe ON oe.id = r.environment_id
    JOIN main.environments e ON e.description = oe.description
"""


@contextmanager
def taking_replies(database: Database, source: Database) -> Iterator[int]:
    """Copies another store's replies, and gives the number of new ones before the commit."""
    database.run_alone("ATTACH DATABASE ? AS other", source.address)
    try:
        with database.transaction(write=True) as connection:
            for statement in COPY_KEYS:
                connection.exec_driver_sql(statement)
            yield connection.exec_driver_sql(COPY_REPLIES).rowcount
    finally:
        database.run_alone("DETACH DATABASE other")
