"""The marks of those who have withdrawn, in the store and in a spare file beside it."""

from collections.abc import Collection, Iterable
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path

import msgspec
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.consent import Withdrawal, WithdrawalMark, WithdrawalRegister, withdrawal_of
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import write_file
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.schema import backups, locations, withdrawals

SPARE = ".withdrawn"


class WithdrawalRepository:
    """The stored marks of the people who have withdrawn."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> WithdrawalRegister:
        """The stored marks and the spare file's, which a store that was started afresh lacks."""
        with self._database.transaction() as connection:
            stored = [
                WithdrawalMark(**row) for row in connection.execute(withdrawals.select()).mappings()
            ]
        return _together([*stored, *_read_spare(self._database.path)])

    def add(self, marks: Iterable[WithdrawalMark]) -> None:
        with self._database.transaction(write=True):
            self._keep(_together([*self.all().marks, *marks]).marks)

    def lift(self, lifted: Collection[Withdrawal]) -> None:
        with self._database.transaction(write=True):
            self._keep([mark for mark in self.all().marks if withdrawal_of(mark) not in lifted])

    def _keep(self, marks: list[WithdrawalMark]) -> None:
        """Writes the marks to the store, and to a spare file that outlasts its loss or damage."""
        with self._database.transaction(write=True) as connection:
            connection.execute(withdrawals.delete())
            if marks:
                connection.execute(insert(withdrawals), list(map(asdict, marks)))
                write_file(_spare(self._database.path), msgspec.json.encode(marks))
            else:
                _spare(self._database.path).unlink(missing_ok=True)


def withdrawn_at(store: Path) -> WithdrawalRegister:
    """Who has withdrawn from the store at this path, even if it is damaged, older or gone."""
    marks = _read_spare(store)
    if store.exists():
        with closing(Database(store)) as present:
            marks += [WithdrawalMark(**row) for row in present.salvage(withdrawals)]
    return _together(marks)


def withdrawn_since(copy: Database) -> WithdrawalRegister:
    """Who has withdrawn from the store that this is a copy of, whatever the copy is called."""
    stores = {Path(row["path"]) for row in copy.salvage(locations)}
    # A copy in an older format does not know its store, but the store lists the copy.
    for spare in (*copy.path.parent.glob(f"*{SPARE}"), *Path().glob(f"*{SPARE}")):
        if (store := spare.with_suffix("")).is_file():
            with suppress(DeltaKnnError), closing(Database(store)) as neighbour:
                is_listed = {"path": str(copy.path.resolve())} in neighbour.salvage(backups)
                stores |= {store} if is_listed else set()
    marks = []
    for store in stores:
        # It may lie on a disk that is not ours to read.
        with suppress(DeltaKnnError, OSError):
            marks += withdrawn_at(store).marks
    return _together(marks)


def _together(marks: list[WithdrawalMark]) -> WithdrawalRegister:
    """Joins marks from several places, less any duplicate that names no datasets.

    The second format's spare file names no datasets, and its upgraded store does.
    """
    placed = {mark.digest for mark in marks if mark.datasets != WithdrawalMark.datasets}
    return WithdrawalRegister(
        m for m in marks if m.datasets != WithdrawalMark.datasets or m.digest not in placed
    )


def _read_spare(store: Path) -> list[WithdrawalMark]:
    if not (spare := _spare(store)).exists():
        return []
    try:
        marks = msgspec.json.decode(spare.read_bytes(), type=list[WithdrawalMark])
        list(map(withdrawal_of, marks))
    except ValueError:
        raise DeltaKnnError(
            f"{spare}, the spare record of who withdrew, is damaged.",
            "Delete it and try again. Then check with `deltaknn list` that none of them is back.",
        ) from None
    return marks


def _spare(store: Path) -> Path:
    return Path(f"{store.resolve()}{SPARE}")
