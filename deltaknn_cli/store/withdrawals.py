"""Who has withdrawn. Only salted hashes are kept, which recognise them and do not name them."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

import msgspec
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import write_file
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.schema import withdrawals

Kind = Literal["participant", "id", "text"]
Whom = Callable[[Kind, str], bool]
"""Whether a participant, an id or a text's digest is meant."""
Mark = dict[str, str]
"""A row. `person` ties one person's marks together, so that they can be lifted together."""


class Withdrawals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def marks(self) -> list[Mark]:
        """With the spare ones, which a store that was started afresh lacks."""
        with self._database.transaction() as connection:
            stored = [dict(row) for row in connection.execute(withdrawals.select()).mappings()]
        marks = (*read_spare(self._database.path), *stored)
        return list({each["digest"]: each for each in marks}.values())

    def record(self, people: Mapping[str, Iterable[tuple[Kind, str]]]) -> None:
        """For each participant, what is to be kept out."""
        salt = next((each["salt"] for each in self.marks()), secrets.token_hex(16))
        self.add(
            {
                "digest": digest(salt, *each),
                "salt": salt,
                "datasets": "[]",
                "person": digest(salt, "participant", participant),
            }
            for participant, names in people.items()
            for each in names
        )

    def add(self, marks: Iterable[Mark]) -> None:
        with self._database.transaction(write=True) as connection:
            if rows := [*self.marks(), *marks]:
                connection.execute(insert(withdrawals).on_conflict_do_nothing(), rows)
            write_spare(self._database.path, self.marks())

    def lift(self, names: Sequence[str]) -> list[str]:
        """Undoes each participant's or id's withdrawal. If any is unknown, gives those instead."""
        with self._database.transaction(write=True) as connection:
            marks = self.marks()
            people = {name: _people_named(name, marks) for name in names}
            if unknown := [name for name in names if not people[name]]:
                return unknown
            lifted = set().union(*people.values())
            connection.execute(withdrawals.delete().where(withdrawals.c.person.in_(lifted)))
            write_spare(self._database.path, [e for e in marks if e["person"] not in lifted])
        return []


def recognising(marks: Sequence[Mark]) -> Whom:
    """Marks that came together in a restore or a merge may have several salts."""
    salts, digests = ({each[column] for each in marks} for column in ("salt", "digest"))
    return lambda kind, name: any(digest(salt, kind, name) in digests for salt in salts)


def marks_at(store: Path) -> list[Mark]:
    """As far as a store that may be damaged or gone still says."""
    marks = read_spare(store)
    if store.exists():
        with closing(Database(store)) as present:
            marks += present.salvage(withdrawals)
    return marks


def withdrawn_ids(store: Path, transcripts: Iterable[Transcript]) -> set[str]:
    """Of those whose participant, id or text was withdrawn."""
    whom = recognising(marks_at(store))
    return {
        each.id
        for each in transcripts
        if whom("participant", each.participant) or whom("id", each.id) or whom("text", each.digest)
    }


def _people_named(name: str, marks: Sequence[Mark]) -> set[str]:
    return {
        each["person"]
        for each in marks
        if each["person"] == digest(each["salt"], "participant", name)
        or each["digest"] == digest(each["salt"], "id", name)
    }


def write_spare(store: Path, marks: Sequence[Mark]) -> None:
    """A store is restored when it is lost or damaged, so the marks are also kept beside it."""
    if marks:
        write_file(_spare(store), msgspec.json.encode(marks))
    else:
        _spare(store).unlink(missing_ok=True)


def read_spare(store: Path) -> list[Mark]:
    if not (spare := _spare(store)).exists():
        return []
    try:
        marks = msgspec.json.decode(spare.read_bytes(), type=list[Mark])
        return [{"datasets": "[]"} | mark for mark in marks]
    except msgspec.DecodeError:
        raise DeltaKnnError(
            f"{spare}, the spare record of who withdrew, is damaged.",
            "Delete it and try again. Then check with `deltaknn list` that none of them is back.",
        ) from None


def _spare(store: Path) -> Path:
    return Path(f"{store.resolve()}.withdrawn")
