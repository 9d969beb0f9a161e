"""Passes a correction on to the datasets that were made from the corrected one."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from deltaknn_cli.core.errors import some
from deltaknn_cli.core.task import fold
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.store.store import Store
from deltaknn_cli.workflows.ingesting.revisions import changes_between, now

Revision = tuple[Document, Document]
"""A stored document, before and after."""


def pass_on(
    store: Store, parent: str, revisions: Sequence[Revision], above: Sequence[str] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Corrects the derived datasets, and yields each one's name with the ids that changed."""
    for name, task in store.documents.tasks().items() if revisions else ():
        if name in (parent, *above) or store.documents.conventions(name).made_from != parent:
            continue
        stored = {
            document.transcript.id: document for document in store.documents.of(name, checked=False)
        }
        labels = {
            fold(document.diagnosis): document.label
            for document in stored.values()
            if document.diagnosis
        }
        followed = []
        for old, new in revisions:
            copy = stored.get(old.transcript.id)
            if copy and copy.person == old.person:
                written = new.diagnosis or ""
                label = labels.get(fold(written), task.label_spelt(written))
                followed.append((copy, _following(copy, old, new, label)))
        if followed := [(old, new) for old, new in followed if old != new]:
            log = [line for pair in followed for line in changes_between(*pair, now())]
            store.documents.save(name, task, [new for _, new in followed], log=log)
            yield name, [new.transcript.id for _, new in followed]
            yield from pass_on(store, name, followed, (*above, parent))


def left_behind(store: Store, corrected: str, revisions: Sequence[Revision]) -> Iterator[str]:
    """Warnings of other datasets that hold the same text under its old diagnosis."""
    moved = {
        new.transcript.digest: old.diagnosis
        for old, new in revisions
        if old.diagnosis not in (None, new.diagnosis)
    }
    for name in sorted(store.documents.tasks().keys() - {corrected}) if moved else ():
        others = store.documents.of(name, checked=False)
        if ids := [
            d.transcript.id for d in others if moved.get(d.transcript.digest, "") == d.diagnosis
        ]:
            words = ("--from-dataset", corrected, "--dataset", name, "--replace")
            yield (
                f"The dataset {name!r} still has the old diagnosis of {some(ids)}. To correct it "
                f"too, give the same correction with --dataset, or if it was made from this one, "
                f"run `deltaknn ingest {shlex.join(words)}`."
            )


def _following(copy: Document, old: Document, new: Document, label: str | None) -> Document:
    """The copy with the same correction, in whatever it had not changed for itself."""
    was, is_now, transcript = old.transcript, new.transcript, copy.transcript
    facts = {
        fact: is_now.metadata.get(fact) if value == was.metadata.get(fact) else value
        for fact in (*transcript.metadata, *is_now.metadata)
        for value in [transcript.metadata.get(fact)]
    }
    metadata = {fact: value for fact, value in facts.items() if value is not None}
    transcript = replace(transcript, participant=is_now.participant, metadata=metadata)
    if transcript.text == was.text != is_now.text:
        transcript = replace(transcript, text=is_now.text, times=is_now.times, marks=is_now.marks)
        copy = replace(copy, source=new.source, file=new.file)
    if copy.diagnosis == (old.diagnosis or old.label) and old.diagnosis != new.diagnosis:
        copy = replace(copy, diagnosis=new.diagnosis, label=label)
    return replace(copy, transcript=transcript, given_participant=new.given_participant)
