"""Stored documents, as `ingest`, `list`, `show` and `changes` show them."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from deltaknn_cli.core.errors import listed, some
from deltaknn_cli.core.task import COOKIE
from deltaknn_cli.core.transcript_sources import source_of
from deltaknn_cli.core.transcripts import CORRECTION, TASK, Change, Document, as_written
from deltaknn_cli.reports.blocks import GAP, Block, Line, Table
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.workflows.ingesting.ingest import IngestResult

SHOWN_CHANGES = 10
LANGUAGES = {
    "de": "German",
    "el": "Greek",
    "es": "Spanish",
    "fr": "French",
    "pt": "Portuguese",
    "zh": "Mandarin",
}
LISTED = ("Id", "Label", "Diagnosis", "Participant", "Task", "Visit", "Date", ">Words", "Source")


def document_record(document: Document) -> Record:
    transcript = document.transcript
    return {
        "id": transcript.id,
        "text": transcript.text,
        "participant": transcript.participant,
        "metadata": dict(transcript.metadata),
        "label": document.label,
        "diagnosis": document.diagnosis,
        "source": document.source,
    }


def list_record(documents: Sequence[Document]) -> Record:
    """Without the words themselves. A full stop between spaces is none."""
    records = list(map(document_record, documents))
    for record in records:
        record["words"] = len(re.findall(r"\w\S*", record.pop("text")))
    return {"documents": records}


def list_blocks(documents: Sequence[Document]) -> Iterator[Block]:
    records = [record["metadata"] | record for record in list_record(documents)["documents"]]
    keys = {header: header.removeprefix(">").lower() for header in LISTED}
    shown = {h: key for h, key in keys.items() if key == "label" or any(key in r for r in records)}
    rows = [[str(record.get(key) or "-") for key in shown.values()] for record in records]
    yield Table("", list(shown), rows, has_prose=True)


def show_record(document: Document, log: Sequence[Change]) -> Record:
    made = {"origin": source_of(document.transcript), "times": document.transcript.times}
    return document_record(document) | made | {"changes": log}


def show_blocks(document: Document, log: Sequence[Change]) -> Iterator[Block]:
    record = show_record(document, log)
    text, facts, times, _ = map(record.pop, ("text", "metadata", "times", "changes"))
    for name, value in (*record.items(), *facts.items()):
        yield Line(f"{name}: {'none' if value is None else as_written(value)}")
    if times:
        timed = {"words": times.words, "turns": times.turns, "marked pauses": times.pauses}
        yield Line(f"timed: {', '.join(f'{len(items)} {name}' for name, items in timed.items())}")
    yield from (Line(f"changed {change.changed}: {_described(change)}") for change in log)
    yield from (GAP, Line(text))


def changes_blocks(log: Sequence[Change], whose: str) -> Iterator[Block]:
    rows = [[change.changed, change.document, _described(change)] for change in log]
    table = Table("", ["When", "Id", "What"], rows, has_prose=True)
    yield table if log else Line(f"No change is logged for {whose}.")


def _described(change: Change) -> str:
    what = "diagnosis corrected" if change.field == CORRECTION else f"{change.field} changed"
    return f"{what} from {change.old or 'none'} to {change.new or 'none'}"


def ingest_record(result: IngestResult) -> Record:
    reading = result.reading
    return {
        "dataset": result.dataset,
        "task": result.task.name,
        "battery": list(result.task.battery),
        "other_tasks": reading.other_tasks,
        "language": result.language,
        "documents": [document_record(document) for document in reading.documents],
        "skipped": reading.skipped,
        "guesses": reading.guesses,
        "warnings": reading.warnings,
        "layouts": reading.layouts,
        "changes": result.changes,
        "added": result.added,
        "updated": result.updated,
        "unchanged": result.unchanged,
        "dry_run": result.dry_run,
    }


def ingest_blocks(result: IngestResult) -> Iterator[Block]:
    documents = result.reading.documents
    for document in documents if result.dry_run else ():
        yield Line(f"{document.transcript.id} ({document.label or 'no label'})", "strong")
        yield from (Line(document.transcript.text), GAP)
    counts = Counter(document.label for document in documents)
    balance = [f"{counts[label]} {label}" for label in result.task.labels]
    balance += [f"{counts[None]} without a label"] if counts[None] else []
    yield Line(
        f"Read {len(documents)} for the dataset {result.dataset!r}: {', '.join(balance)}.", "strong"
    )
    yield from (Line(f"  {note}") for note in _ingest_notes(result))
    changes = f"{result.added} new, {result.updated} updated, {result.unchanged} unchanged"
    yield Line(f"{'Dry run, so nothing was stored' if result.dry_run else 'Stored'}: {changes}.")


def _about_tasks(result: IngestResult) -> Iterator[str]:
    task, reading = result.task, result.reading
    if task.battery:
        counts = Counter(document.transcript.metadata[TASK] for document in reading.documents)
        texts = listed(f"{counts[name]} {name}" for name in task.battery)
        yield f"A battery, with one verdict for each visit: {texts}."
    if others := reading.other_tasks:
        flag = shlex.quote(",".join((task.gem, *others)))
        yield f"The files also hold {listed(others)}. To use them too, add --battery {flag}."
    if result.language != "en":
        units = [part.information_units for part in task.parts.values() if part.gem == COOKIE]
        own = [part.units_in(result.language) for part in task.parts.values() if part.gem == COOKIE]
        how = (
            "The picture's items are found by a model-written list, which is not validated."
            if any(own)
            else "It has no list of the picture's items, so the controls' core words stand in."
        )
        name = LANGUAGES.get(result.language, result.language)
        yield f"The language is {name}. {how * (own != units)}".strip()


def _ingest_notes(result: IngestResult) -> Iterator[str]:
    reading = result.reading
    people = len({document.transcript.participant for document in reading.documents})
    if people < len(reading.documents):
        yield f"They are by {people} {'person' if people == 1 else 'people'}."
    yield from _about_tasks(result)
    yield from (guess.summary for guess in reading.guesses)
    by_reason = defaultdict(list)
    for skipped in reading.skipped:
        by_reason[skipped.reason].append(skipped.path)
    for reason, paths in by_reason.items():
        yield f"Skipped {len(paths)}, {reason}: {some(paths, 3)}"
    for change in result.changes[:SHOWN_CHANGES]:
        yield f"{change.document}: {_described(change)}"
    if (more := len(result.changes) - SHOWN_CHANGES) > 0:
        yield f"And {more} more changes: see `deltaknn changes`."
