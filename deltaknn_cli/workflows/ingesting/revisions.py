"""What becomes of a stored document when it is read again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from deltaknn_cli.core import transcript_sources
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.transcripts import CORRECTION, Change, Document, as_written


def conflict(old: Document, new: Document, is_recent: bool) -> DeltaKnnError | None:
    """The error for a change that needs --replace.

    No flag covers a change to what `is_recent`, which another command stored meanwhile.
    """
    fix = (
        "Run this again with --replace to overwrite it"
        if is_recent
        else "Add --replace to overwrite it"
    )
    if new.transcript.text != old.transcript.text:
        change = f"another text, from {old.source}"
        fix = f"If this is another visit, say which with --name-pattern or a column `visit`. {fix}"
    elif new.diagnosis and old.label not in (None, new.label):
        change = f"the label {old.label}, not {new.label or 'none'}"
    else:
        return None
    stored = "was stored meanwhile by another command," if is_recent else "is already stored"
    return DeltaKnnError(
        f"{new.source}: the id {new.transcript.id} {stored} with {change}.", f"{fix}."
    )


def revised(old: Document, new: Document) -> Document:
    """The stored document, updated by a second reading.

    What a second reading does not say, such as a label given by a flag, is kept.
    """
    before, after = old.transcript, new.transcript
    is_same_text = after.text == before.text
    lasting = {
        k: v
        for k, v in before.metadata.items()
        if is_same_text or k not in transcript_sources.FACTS
    }
    transcript = replace(
        after,
        metadata={**lasting, **after.metadata},
        times=after.times or (before.times if is_same_text else None),
        marks=after.marks or (before.marks if is_same_text else ()),
    )
    labelled, origin = new if new.diagnosis else old, old if is_same_text else new
    source, file, participant = origin.source, origin.file, new.given_participant
    return Document(transcript, labelled.label, source, labelled.diagnosis, file, participant)


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def changes_between(
    old: Document | None, new: Document, when: str, overruled: Mapping[str, str] | None = None
) -> Iterator[Change]:
    """The values that are overwritten, in the store or in a file. Filling one in is no change."""
    id_, participant = new.transcript.id, new.transcript.participant
    before, after, overruled = _fields(old or new), _fields(new), overruled or {}
    changes = [(name, was, after.get(name)) for name, was in before.items()]
    if diagnosis := overruled.get("diagnosis"):
        yield Change(when, id_, participant, CORRECTION, diagnosis, new.diagnosis)
        changes = [change for change in changes if change[0] != "diagnosis"]
    changes += [
        (name, was, after.get(name)) for name, was in overruled.items() if name != "diagnosis"
    ]
    for name, was, is_now in dict.fromkeys(changes):
        if was != is_now:
            yield Change(when, id_, participant, name, was, is_now)


def _fields(document: Document) -> dict[str, str]:
    transcript = document.transcript
    facts = {name: as_written(value) for name, value in transcript.metadata.items()}
    basics = {
        "text": f"version {transcript.digest[:6]}",
        "diagnosis": document.diagnosis,
        "label": document.label,
        "participant": None if transcript.participant == transcript.id else transcript.participant,
    }
    return facts | {name: value for name, value in basics.items() if value}
