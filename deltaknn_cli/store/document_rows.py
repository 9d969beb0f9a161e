"""A stored document, from its row."""

import json
from typing import Any

import msgspec
import sqlalchemy as sa

from deltaknn_cli.core.times import Times
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.store.schema import datasets, documents, texts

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


def document_in(row: Row) -> Document:
    times = _TIMES.decode(row.times) if row.times else None
    text = row.body.decode(errors="replace")
    transcript = Transcript(row.name, text, row.participant, json.loads(row.details), times)
    return Document(
        transcript, row.label, row.source, row.diagnosis, row.origin, row.given_participant
    )
