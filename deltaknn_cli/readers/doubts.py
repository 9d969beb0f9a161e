"""What looks wrong only beside the other documents: strays, missing labels, one person as two."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from deltaknn_cli.core.errors import some
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import Entry, Origin
from deltaknn_cli.readers.gathering import Gathering
from deltaknn_cli.readers.options import Known
from deltaknn_cli.readers.people.corpora import may_be_a_person
from deltaknn_cli.readers.people.joining import id_key
from deltaknn_cli.readers.people.names import look_alike, pattern_for_label, share_a_folder

FEW_FOLDERS = 10


def warn_of_missing_labels(entries: Sequence[Entry], gathering: Gathering) -> None:
    options, rows = gathering.options, gathering.side_rows
    named = next((r.path for r in rows for c in r.claims if c.origin is Origin.NAMED_TABLE), None)
    found = next((row.path for row in rows if row.claims), None)
    stored = {id_ for id_, each in options.known.documents.items() if each.label or each.diagnosis}
    bare = [e for e in entries if not (e.claims or options.label or e.id in stored)]
    if named and (bare or not options.correcting):
        for entry in entries:
            if not any(claim.origin is Origin.NAMED_TABLE for claim in entry.claims):
                entry.warn(f"{named} has no row")
        return
    has_groups = 1 < len({gathering.folders[entry.path][-1] for entry in entries}) <= FEW_FOLDERS
    for entry in bare:
        for hint in (
            [f"{found} has no row"] if found else _label_hints(entry, gathering, has_groups)
        ):
            entry.warn(hint)


def warnings_of(
    entries: Sequence[Entry], documents: Sequence[Document], gathering: Gathering
) -> tuple[str, ...]:
    """Each doubt once, with all the places that raise it."""
    places = defaultdict(list)
    for entry in entries:
        for doubt, place in entry.warnings.items():
            places[doubt, "in" if place else "for"].append(place or entry.id)
    own = (f"{doubt} {word} {some(each)}." for (doubt, word), each in places.items())
    known = gathering.options.known
    others = (
        *_half_numbers(documents),
        *_one_as_two(entries, gathering),
        *_spelt_twice(documents, known),
        *_two_as_one(documents),
        *_after_a_correction(documents, known),
    )
    return tuple(map(one_line, (*own, *others)))


def _label_hints(entry: Entry, gathering: Gathering, has_groups: bool) -> Iterator[str]:
    pattern = pattern_for_label(entry.id, gathering.labeller.is_diagnosis)
    if pattern and not gathering.options.name_pattern:
        yield f"If the name gives the label, add --name-pattern '{pattern}'. There is none"
    for table in gathering.side_tables.values():
        if f"table {table.name}" in entry.guesses:
            yield f"If {table} has labels, name their column with --label-column. There is none"
    folder = gathering.folders[entry.path][-1]
    if has_groups and not (entry.id.startswith(folder) or may_be_a_person(folder)):
        yield (
            f"The folder {folder!r} is no known diagnosis. If it is one, say which with "
            "--map FOLDER=LABEL. Until then there is no label"
        )


def _half_numbers(documents: Sequence[Document]) -> Iterator[str]:
    ids: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for each in documents:
        for fact, value in each.transcript.metadata.items():
            ids[fact][isinstance(value, str)].append(each.transcript.id)
    for fact, (numbers, texts) in ids.items():
        if 0 < len(texts) <= len(numbers):
            yield f"The {fact} is mostly a number, but is kept as text for {some(texts)}."


def _one_as_two(entries: Sequence[Entry], gathering: Gathering) -> list[str]:
    options = gathering.options
    stored = {id_: each.transcript.participant for id_, each in options.known.documents.items()}
    new = {e.id for e in entries if not e.participant and stored.get(e.id, e.id) == e.id}
    others = {entry.id for entry in entries if entry.participant not in ("", entry.id)}
    people = {*stored.values(), *new} - others
    by_name = look_alike(people, new, gathering.labeller.is_diagnosis, options.gem)
    return by_name or share_a_folder([entry for entry in entries if entry.id in new])


def _two_as_one(documents: Sequence[Document]) -> list[str]:
    """A diagnosis may change between visits, but not within one."""
    labels = defaultdict(set)
    for each in documents:
        occasion = tuple(map(each.transcript.metadata.get, ("visit", "date")))
        if each.diagnosis and each.diagnosis.casefold() in each.transcript.id.casefold():
            labels[each.transcript.participant, occasion].add(each.label)
    people = sorted({person for (person, _), own in labels.items() if len(own) > 1})
    if not people:
        return []
    return [
        f"The participants {some(people)} each have two labels. If every group numbers its own "
        "people, they are not the same, so make the group a part of the participant's code."
    ]


def _spelt_twice(documents: Sequence[Document], known: Known) -> list[str]:
    """A spreadsheet saves `007` as `7`."""
    spellings = defaultdict(set)
    for each in (*documents, *known.documents.values()):
        spellings[id_key(each.transcript.participant)].add(each.transcript.participant)
    keys = dict.fromkeys(id_key(each.transcript.participant) for each in documents)
    doubles = [" and ".join(sorted(spellings[key])) for key in keys if len(spellings[key]) > 1]
    if not doubles:
        return []
    return [
        f"The participants {some(doubles)} count as different people. If they are not, spell "
        "their codes alike."
    ]


def _after_a_correction(documents: Sequence[Document], known: Known) -> list[str]:
    """A follow-up may be filed beside the visit whose folder was found to be wrong."""
    stored = [known.documents[id_] for id_ in known.corrected if id_ in known.documents]
    corrected = {(each.transcript.participant, each.label) for each in stored}
    people = {person for person, _ in corrected}
    ids = [
        each.transcript.id
        for each in documents
        if each.transcript.id not in known.documents
        and each.transcript.participant in people
        and (each.transcript.participant, each.label) not in corrected
    ]
    if not ids:
        return []
    return [
        f"Another visit's diagnosis was corrected, so check that of {some(ids)}, which differs."
    ]
