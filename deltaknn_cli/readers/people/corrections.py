"""Keeps a corrected fact when its old file or table is read again."""

from dataclasses import replace

from deltaknn_cli.core import transcript_sources
from deltaknn_cli.core.transcripts import Document, as_written
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.options import ReadOptions

PARTICIPANT = "participant"


def with_corrections(entry: DocumentEntry, document: Document, options: ReadOptions) -> Document:
    """The document with its earlier corrections.

    A value that the log shows as overwritten comes back only if the user asks for it.
    """
    if not (stored := options.known.documents.get(entry.id)):
        return document
    asked_for = {*transcript_sources.FACTS, *(entry.named_facts if options.correcting else ())}
    if options.date_order and options.known.answers.get("date-order") != (options.date_order,):
        asked_for.add("date")
    if options.name_pattern:
        asked_for |= {PARTICIPANT, "visit"}
    before, now = _facts(stored), _facts(document)
    kept = {
        fact: before[fact]
        for fact in sorted(now.keys() & before.keys() - asked_for)
        if now[fact] != before[fact]
        and (entry.id, fact, as_written(now[fact])) in options.known.overwritten
    }
    for fact in kept:
        entry.guesses[fact] = "an earlier correction, which `deltaknn changes` shows"
        if fact in entry.named_facts:
            entry.warn(
                f"An earlier correction of the {fact} is kept. To go back to the table's, add "
                "--replace"
            )
    participant = kept.pop(PARTICIPANT, document.given_participant or stored.given_participant)
    transcript = replace(document.transcript, metadata={**document.transcript.metadata, **kept})
    return replace(
        document, transcript=transcript, given_participant=str(participant or "") or None
    )


def _facts(document: Document) -> dict[str, str | float]:
    participant = {PARTICIPANT: document.given_participant} if document.given_participant else {}
    return {**document.transcript.metadata, **participant}
