"""Finds all that a store holds about some people."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from deltaknn_cli.core.consent import TranscriptIdentity, WithdrawalRegister
from deltaknn_cli.core.transcript_sources import RECORDING
from deltaknn_cli.store import schema, written
from deltaknn_cli.store.database import Database
from deltaknn_cli.store.documents import DOCUMENTS, Row, document_in

Person = tuple[str, str]
"""A dataset and a code in it. Another dataset may use the same code for someone else."""

_DATASET = schema.datasets.c.name.label("dataset")
_CHANGES = sa.select(schema.changes, _DATASET).join(schema.datasets)
_LEARNT = sa.select(
    schema.screener_people, *schema.screeners.c["name", "retired"], _DATASET
).select_from(schema.screener_people.join(schema.screeners).join(schema.datasets))


@dataclass(frozen=True)
class PersonalData:
    documents: list[TranscriptIdentity]
    """Theirs, and any copy of those texts under another id."""
    left: list[str]
    """The ids of the same participants' other texts, where an id was named and not the person."""
    participants: set[Person]
    """Those of whom no document will be left."""
    digests: set[str]
    changes: list[Row]
    learnt: list[Row]
    """What screeners learnt of them, including texts that have been replaced since."""
    owners: set[str]
    files: dict[Path, str]
    """What deltaknn wrote outside the store, and of what kind."""

    @property
    def ids(self) -> set[str]:
        return {each.id for each in self.documents}

    @property
    def screeners(self) -> list[str]:
        return sorted({each.name for each in self.learnt if not each.retired})

    def __bool__(self) -> bool:
        return bool(self.documents or self.changes or self.learnt or self.files)


def subjects(database: Database) -> dict[TranscriptIdentity, Row]:
    with database.transaction() as connection, database.decoding():
        rows = connection.execute(DOCUMENTS)
        return {
            TranscriptIdentity.of(row.dataset, document_in(row), row.digest): row for row in rows
        }


def of_the_withdrawn(database: Database, withdrawn: WithdrawalRegister) -> PersonalData:
    """For a copy, which stays as it is. So one who may be a namesake is left out too."""
    stored = subjects(database) if withdrawn.marks else {}
    found = withdrawn.among(stored)

    def is_meant(person: Person) -> bool:
        return any(
            person[0] in each.datasets for each in withdrawn.having("participant", person[1])
        )

    theirs = {*found.certain, *found.same_code}
    return find(
        database, stored, theirs, is_meant, lambda text: bool(withdrawn.having("text", text))
    )


def find(
    database: Database,
    stored: Mapping[TranscriptIdentity, Row],
    theirs: Collection[TranscriptIdentity],
    is_meant: Callable[[Person], bool],
    is_their_text: Callable[[str], bool] = lambda _: False,
) -> PersonalData:
    """The two tests find those who are left only in the log, a screener or a file."""
    with database.transaction() as connection:
        changes, learnt, files, datasets = (
            connection.execute(query).all()
            for query in (_CHANGES, _LEARNT, schema.written_files.select(), sa.select(_DATASET))
        )
    contents = {clue for each in theirs for clue in each.contents}
    documents = [each for each in stored if each.contents & contents]
    others = [each for each in stored if not each.contents & contents]
    digests = {stored[each].digest for each in documents}

    keys = {(each.dataset, each.id) for each in documents}
    corrections = {each for each in changes if (each.dataset, each.document) in keys}
    moves = [each for each in changes if each.field == "participant"]
    touched = {(each.dataset, each.participant) for each in documents}
    # Their texts may have been stored under another participant's name before.
    aliases = touched | {(each.dataset, each.old) for each in moves if each in corrections}
    named = {(each.dataset, each.participant) for each in (*changes, *learnt)}
    named |= {(each.dataset, each.participant) for each in stored}
    named |= {(each.dataset, each.old) for each in moves if each.old}
    owned = {each.owner for each in files if each.kind == written.TRANSCRIPTION}
    named |= {(dataset, name) for dataset in [d for (d,) in datasets] or [""] for name in owned}
    staying = {(each.dataset, each.participant) for each in others}
    participants = {each for each in named if each in aliases or is_meant(each)} - staying

    current = {row.digest for row in stored.values()}
    learnt = [
        each
        for each in learnt
        if each.text_digest in digests
        or is_their_text(each.text_digest)
        or ((each.dataset, each.participant) in aliases and each.text_digest not in current)
        or (each.dataset, each.participant) in participants
    ]
    digests |= {each.text_digest for each in learnt if each.text_digest not in current}
    recorded = {
        each: name for each in documents for kind, name in each.contents if kind == RECORDING
    }
    owners = {name for _, name in participants} - {name for _, name in staying}
    owners |= digests | {*recorded.values(), *(each.text_digest for each in learnt)}
    owners |= {each.old for each in corrections if each.field == RECORDING}
    return PersonalData(
        documents,
        [each.id for each in others if (each.dataset, each.participant) in touched],
        participants,
        digests,
        [
            each
            for each in changes
            if each in corrections
            or (each.dataset, each.participant) in participants
            or (
                each.field == "participant"
                and {(each.dataset, each.old), (each.dataset, each.new)} & participants
            )
        ],
        learnt,
        owners,
        {Path(s.file).resolve(): written.TRANSCRIPTION for s in recorded if s.file.endswith(".cha")}
        | {Path(each.path): each.kind for each in files if each.owner in owners},
    )
