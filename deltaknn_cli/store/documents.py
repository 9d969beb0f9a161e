"""Datasets, their documents, and the log of what was overwritten in them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.consent import TranscriptIdentity
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.times import Times
from deltaknn_cli.core.transcripts import Change, Disfluency, Document, Transcript
from deltaknn_cli.store.database import (
    Database,
    UnreadableStoreError,
    erase_unused_texts,
    row_id,
    text_ids,
)
from deltaknn_cli.store.schema import changes, datasets, documents, texts
from deltaknn_cli.store.withdrawals import WithdrawalRepository

Row = sa.Row[*tuple[Any, ...]]

# As bytes, since the driver refuses a damaged text with an error that quotes it.
DOCUMENTS = (
    sa.select(
        datasets.c.name.label("dataset"),
        documents,
        texts.c.digest,
        sa.cast(texts.c.body, sa.LargeBinary).label("body"),
    )
    .select_from(documents.join(texts).join(datasets))
    .order_by(datasets.c.id, documents.c.name)
)
_TIMES = msgspec.json.Decoder(Times)
_MARKS = msgspec.json.Decoder(tuple[Disfluency, ...])


@dataclass(frozen=True)
class DatasetConventions:
    """How a dataset's files are read, and where its texts came from."""

    layouts: Sequence[TableLayout] = ()
    name_pattern: str = ""
    answers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    made_from: str | None = None
    """The dataset that `--from-dataset` named."""
    language: str = ""


class DocumentRepository:
    """The datasets, with their tasks, their documents and their logs of changes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def tasks(self) -> dict[str, Task]:
        """Each dataset's task, by the dataset's name."""
        with self._database.transaction() as connection, self._database.decoding():
            rows = connection.execute(sa.select(datasets).order_by(datasets.c.id))
            return {row.name: msgspec.json.decode(row.task, type=Task) for row in rows}

    def task(self, dataset: str) -> Task:
        tasks = self.tasks()
        if dataset not in tasks:
            advice = f"Choose from {', '.join(tasks)}, or run" if tasks else "Run"
            raise DeltaKnnError(
                f"The store {self._database.path} has no dataset {dataset!r}.",
                f"{advice} `deltaknn ingest PATH --dataset {dataset}`.",
            )
        return tasks[dataset]

    def of(self, dataset: str, checked: bool = True) -> list[Document]:
        """A dataset's documents. If `checked`, a text that no longer has its hash is refused."""
        with self._database.transaction() as connection, self._database.decoding():
            rows = connection.execute(DOCUMENTS.where(datasets.c.name == dataset))
            stored = [(document_in(row), row.digest) for row in rows]
        ids = (
            document.transcript.id for document, key in stored if document.transcript.digest != key
        )
        if checked and (damaged := list(ids)):
            raise UnreadableStoreError(
                f"The store {self._database.path} is damaged, in the text of {some(damaged)} in "
                f"the dataset {dataset!r}.",
                "Run `deltaknn restore BACKUP`, or ingest their files again with --replace.",
            )
        return [document for document, _ in stored]

    def conventions(self, dataset: str) -> DatasetConventions:
        with self._database.transaction() as connection, self._database.decoding():
            if not (row := connection.execute(datasets.select().filter_by(name=dataset)).first()):
                return DatasetConventions()
            return DatasetConventions(
                msgspec.json.decode(row.layouts or "[]", type=tuple[TableLayout, ...]),
                row.name_pattern or "",
                msgspec.json.decode(row.answers or "{}", type=dict[str, tuple[str, ...]]),
                row.made_from,
                row.language or "",
            )

    def changes(self, dataset: str) -> list[Change]:
        """A dataset's log of changes, oldest first."""
        query = (
            sa.select(*(changes.c[column.name] for column in fields(Change)))
            .select_from(changes.join(datasets))
            .where(datasets.c.name == dataset)
            .order_by(changes.c.id)
        )
        with self._database.transaction() as connection:
            return [Change(*row) for row in connection.execute(query)]

    def save(
        self,
        dataset: str,
        task: Task,
        incoming: Sequence[Document],
        conventions: DatasetConventions | None = None,
        log: Sequence[Change] = (),
    ) -> None:
        """Adds or overwrites by id. A text that this leaves unused is erased."""
        encoded_task = msgspec.json.encode(task).decode()
        with self._database.transaction(write=True) as connection:
            self._refuse_the_withdrawn(dataset, incoming)
            dataset_id = row_id(connection, datasets.c.name, name=dataset, task=encoded_task)
            update = datasets.update().where(datasets.c.id == dataset_id)
            connection.execute(update.values(task=encoded_task))
            if conventions:
                encoded = {
                    "layouts": msgspec.json.encode(conventions.layouts).decode(),
                    "answers": json.dumps(dict(conventions.answers)),
                }
                connection.execute(update.values(vars(conventions) | encoded))
            if log:
                lines = [asdict(change) | {"dataset_id": dataset_id} for change in log]
                connection.execute(insert(changes), lines)
            if not incoming:
                return
            new = insert(texts)
            connection.execute(
                new.on_conflict_do_update([texts.c.digest], set_={"body": new.excluded.body}),
                [
                    {"digest": document.transcript.digest, "body": document.transcript.text}
                    for document in incoming
                ],
            )
            ids = text_ids(connection)
            rows = [
                {
                    "dataset_id": dataset_id,
                    "name": document.transcript.id,
                    "text_id": ids[document.transcript.digest],
                    "label": document.label,
                    "participant": document.transcript.participant,
                    "details": json.dumps(dict(document.transcript.metadata)),
                    "source": document.source,
                    "diagnosis": document.diagnosis,
                    "times": document.transcript.times
                    and msgspec.json.encode(document.transcript.times).decode(),
                    "origin": document.file.encode(errors="replace").decode(),
                    "given_participant": document.given_participant,
                    "marks": json.dumps(document.transcript.marks),
                }
                for document in incoming
            ]
            connection.execute(insert(documents).prefix_with("OR REPLACE"), rows)
            erase_unused_texts(connection)

    def _refuse_the_withdrawn(self, dataset: str, incoming: Sequence[Document]) -> None:
        matches = (
            WithdrawalRepository(self._database)
            .all()
            .among(TranscriptIdentity.of(dataset, d) for d in incoming)
        )
        if ids := [identity.id for identity in matches.certain]:
            raise DeltaKnnError(
                f"{some(ids)} would be stored for someone who was forgotten. Nothing was changed.",
                "Leave them out, and `deltaknn forget` any that are still in the store. "
                "`deltaknn readmit` lets the person in again.",
            )


def document_in(row: Row) -> Document:
    times = _TIMES.decode(row.times) if row.times else None
    text = row.body.decode(errors="replace")
    marks = _MARKS.decode(row.marks or "[]")
    transcript = Transcript(row.name, text, row.participant, json.loads(row.details), times, marks)
    return Document(
        transcript, row.label, row.source, row.diagnosis, row.origin, row.given_participant
    )
