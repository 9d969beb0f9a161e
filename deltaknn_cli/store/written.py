"""Files outside the store that hold something of a person, listed so that `forget` can name them.

A row's `owner` is a participant, a text's digest or a recording's.
"""

from collections.abc import Iterable
from pathlib import Path

from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.store.database import Database
from deltaknn_cli.store.schema import written_files
from deltaknn_cli.store.screeners import ScreenerRepository

TRANSCRIPTION, SCREENER = "transcription", "screener"


class WrittenFileLog:
    """The list of files written about people.

    A file is noted before it is written, so that no interruption leaves one unknown.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    def note_transcription(self, path: Path, *owners: str) -> None:
        self._note(path, TRANSCRIPTION, owners)

    def note_screener(self, path: Path, name: str) -> None:
        """Notes a screener's file under its people, as it outlives a new fit of that name."""
        rows = ScreenerRepository(self._database).people(name)
        self._note(path, SCREENER, {owner for row in rows for owner in row})

    def _note(self, path: Path, kind: str, owners: Iterable[str]) -> None:
        rows = [{"path": str(path.resolve()), "kind": kind, "owner": owner} for owner in owners]
        if rows and self._database.writable:
            with self._database.transaction(write=True) as connection:
                connection.execute(insert(written_files).on_conflict_do_nothing(), rows)
