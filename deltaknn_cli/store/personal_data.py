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
    """All that a store holds about some people, and the files that it wrote about them."""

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
        return {document.id for document in self.documents}

    @property
    def screeners(self) -> list[str]:
        return sorted({row.name for row in self.learnt if not row.retired})

    def __bool__(self) -> bool:
        return bool(self.documents or self.changes or self.learnt or self.files)


def identities(database: Database) -> dict[TranscriptIdentity, Row]:
    """Each stored document's identity, with its row."""
    with database.transaction() as connection, database.decoding():
        rows = connection.execute(DOCUMENTS)
        return {
            TranscriptIdentity.of(row.dataset, document_in(row), row.digest): row for row in rows
        }


def of_the_withdrawn(database: Database, withdrawn: WithdrawalRegister) -> PersonalData:
    """What a copy of the store holds about people who have withdrawn.

    Someone who may be only a namesake is included, since the copy itself is left as it is.
    """
    stored = identities(database) if withdrawn.marks else {}
    matches = withdrawn.among(stored)

    def is_meant(person: Person) -> bool:
        return any(
            person[0] in withdrawal.datasets
            for withdrawal in withdrawn.having("participant", person[1])
        )

    theirs = {*matches.certain, *matches.same_code}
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
    """Gathers all that is tied to the documents in `theirs`.

    `is_meant` and `is_their_text` find people who are left only in the log, a screener or a file.
    """
    with database.transaction() as connection:
        changes, learnt, files, datasets = (
            connection.execute(query).all()
            for query in (_CHANGES, _LEARNT, schema.written_files.select(), sa.select(_DATASET))
        )
    contents = {clue for document in theirs for clue in document.contents}
    documents = [document for document in stored if document.contents & contents]
    others = [document for document in stored if not document.contents & contents]
    digests = {stored[document].digest for document in documents}

    keys = {(document.dataset, document.id) for document in documents}
    corrections = {change for change in changes if (change.dataset, change.document) in keys}
    moves = [change for change in changes if change.field == "participant"]
    touched = {(document.dataset, document.participant) for document in documents}
    # Their texts may have been stored under another participant's name before.
    aliases = touched | {(move.dataset, move.old) for move in moves if move in corrections}
    named = {(row.dataset, row.participant) for row in (*changes, *learnt)}
    named |= {(document.dataset, document.participant) for document in stored}
    named |= {(move.dataset, move.old) for move in moves if move.old}
    owned = {file.owner for file in files if file.kind == written.TRANSCRIPTION}
    named |= {(dataset, name) for dataset in [d for (d,) in datasets] or [""] for name in owned}
    staying = {(document.dataset, document.participant) for document in others}
    participants = {person for person in named if person in aliases or is_meant(person)} - staying

    current = {row.digest for row in stored.values()}
    learnt = [
        row
        for row in learnt
        if row.text_digest in digests
        or is_their_text(row.text_digest)
        or ((row.dataset, row.participant) in aliases and row.text_digest not in current)
        or (row.dataset, row.participant) in participants
    ]
    digests |= {row.text_digest for row in learnt if row.text_digest not in current}
    recorded = {
        document: name
        for document in documents
        for kind, name in document.contents
        if kind == RECORDING
    }
    owners = {name for _, name in participants} - {name for _, name in staying}
    owners |= digests | {*recorded.values(), *(row.text_digest for row in learnt)}
    owners |= {change.old for change in corrections if change.field == RECORDING}
    return PersonalData(
        documents,
        [document.id for document in others if (document.dataset, document.participant) in touched],
        participants,
        digests,
        [
            change
            for change in changes
            if change in corrections
            or (change.dataset, change.participant) in participants
            or (
                change.field == "participant"
                and {(change.dataset, change.old), (change.dataset, change.new)} & participants
            )
        ],
        learnt,
        owners,
        {Path(s.file).resolve(): written.TRANSCRIPTION for s in recorded if s.file.endswith(".cha")}
        | {Path(file.path): file.kind for file in files if file.owner in owners},
    )
