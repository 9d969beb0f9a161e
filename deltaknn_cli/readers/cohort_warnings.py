"""Warnings that only the documents together show: missing labels, and odd facts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.collected import CollectedInputs
from deltaknn_cli.readers.contents import DocumentEntry, LabelSource
from deltaknn_cli.readers.options import StoredDataset
from deltaknn_cli.readers.people.corpora import may_be_a_person
from deltaknn_cli.readers.people.name_patterns import pattern_for_label

FEW_FOLDERS = 10


def warn_of_missing_labels(entries: Sequence[DocumentEntry], inputs: CollectedInputs) -> None:
    options, rows = inputs.options, inputs.side_rows
    named = next(
        (r.path for r in rows for c in r.claims if c.origin is LabelSource.NAMED_TABLE), None
    )
    table = next((row.path for row in rows if row.claims), None)
    stored = {
        id_
        for id_, document in options.known.documents.items()
        if document.label or document.diagnosis
    }
    bare = [e for e in entries if not (e.claims or options.label or e.id in stored)]
    if named and (bare or not options.correcting):
        for entry in entries:
            if not any(claim.origin is LabelSource.NAMED_TABLE for claim in entry.claims):
                entry.warn(f"{named} has no row")
        return
    has_groups = 1 < len({inputs.folders[entry.path][-1] for entry in entries}) <= FEW_FOLDERS
    for entry in bare:
        for hint in [f"{table} has no row"] if table else _label_hints(entry, inputs, has_groups):
            entry.warn(hint)


def warnings_of(entries: Sequence[DocumentEntry], documents: Sequence[Document]) -> tuple[str, ...]:
    """The entries' warnings, each given once with all the places that raise it."""
    places = defaultdict(list)
    for entry in entries:
        for doubt, place in entry.warnings.items():
            places[doubt, "in" if place else "for"].append(place or entry.id)
    warnings = (
        f"{doubt} {word} {some(its_places)}." for (doubt, word), its_places in places.items()
    )
    return tuple(map(one_line, (*warnings, *_half_numbers(documents))))


def _label_hints(entry: DocumentEntry, inputs: CollectedInputs, has_groups: bool) -> Iterator[str]:
    pattern = pattern_for_label(entry.id, inputs.labeller.is_diagnosis)
    if pattern and not inputs.options.name_pattern:
        yield f"If the name gives the label, add --name-pattern '{pattern}'. There is none"
    for table in inputs.side_tables.values():
        if f"table {table.name}" in entry.guesses:
            yield f"If {table} has labels, name their column with --label-column. There is none"
    folder = inputs.folders[entry.path][-1]
    if has_groups and not (entry.id.startswith(folder) or may_be_a_person(folder)):
        yield (
            f"The folder {folder!r} is no known diagnosis. If it is one, say which with "
            "--map FOLDER=LABEL. Until then there is no label"
        )


def _half_numbers(documents: Sequence[Document]) -> Iterator[str]:
    ids: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for document in documents:
        for fact, value in document.transcript.metadata.items():
            ids[fact][isinstance(value, str)].append(document.transcript.id)
    for fact, (numbers, texts) in ids.items():
        if 0 < len(texts) <= len(numbers):
            yield f"The {fact} is mostly a number, but is kept as text for {some(texts)}."


def follow_ups_in_doubt(
    entries: Sequence[DocumentEntry], documents: Sequence[Document], known: StoredDataset
) -> Iterator[DeltaKnnError]:
    """Errors for new visits whose folder contradicts a corrected diagnosis.

    A new visit may be filed beside the one whose folder was found to be wrong.
    """
    stored = (known.documents[id_] for id_ in known.corrected if id_ in known.documents)
    corrected = {(Path(d.file).parent, d.transcript.participant): d for d in stored}
    by_folder = {
        e.id for e in entries if {claim.origin for claim in e.claims} == {LabelSource.FOLDER}
    }
    for document in documents if corrected else ():
        id_, folder = document.transcript.id, Path(document.file).parent
        earlier = corrected.get((folder, document.transcript.participant), document)
        if earlier.label != document.label and id_ in by_folder and id_ not in known.documents:
            yield DeltaKnnError(
                f"{document.source} would take the diagnosis {document.diagnosis} from its folder, "
                f"but that of {earlier.transcript.id} beside it was corrected to "
                f"{earlier.diagnosis}.",
                "Move it to the right folder, or ingest it alone with --label and --replace.",
            )
