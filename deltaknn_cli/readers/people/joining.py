"""Joins the entries that are about the same recording, and settles the id that it has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from deltaknn_cli.core.codes import has_digit, leading_codes, read_name
from deltaknn_cli.core.errors import DeltaKnnError, Doubt
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.cleaning import folded_words
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.file_search import MEDIA, absolute, without_extension
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.people.corpora import may_be_a_person, person_folder
from deltaknn_cli.readers.people.name_patterns import patterns_for_folders

SHARED_WORD_PAIRS = 0.5

_RANKS = {suffix: rank for rank, suffix in enumerate(FORMATS)}
_RANK_OF_AUDIO = 0.5


def id_key(name: str) -> str:
    """A key that is the same for a file and its id, and for `007` and a spreadsheet's `7`."""
    return exact_key(name).lstrip("0") or name[:1]


def owners_of(entry: DocumentEntry, are_alike_names_one: bool = False) -> list[str]:
    """Codes that a table may know a file by: `p7` for `p7_retest`, and its folder's name."""
    if entry.row or entry.participant:
        return []
    code = read_name(entry.id).code
    starts = reversed(leading_codes(code))
    # Another number would leave it open which is the person's, unless the user has said.
    owners = [s for s in starts if are_alike_names_one or not has_digit(code.removeprefix(s))]
    folder = person_folder(absolute(entry.path).parent).name
    codes = dict.fromkeys((code, *owners, *filter(may_be_a_person, [folder])))
    return [owner for owner in codes if owner not in ("", entry.id)]


def best_copy(copies: Sequence[DocumentEntry]) -> DocumentEntry:
    """Of the entries under one id, the one that says best who spoke."""
    best, *others = sorted(
        copies,
        key=lambda c: (not c.has_speakers, _RANKS.get(c.path.suffix.lower(), _RANK_OF_AUDIO)),
    )
    for other in others:
        if other.text != best.text and not _is_other_format(best, other):
            problem = (
                f"Two different texts have the id {best.id}: {best.source} and {other.source}."
            )
            if best.row or other.row:
                raise DeltaKnnError(
                    problem,
                    "If they are two visits, add a column `visit` or name it with --visit-column. "
                    "Else choose other ids with --id-column, or give a table of labels with "
                    "--labels.",
                )
            if best.path.parent == other.path.parent:
                raise DeltaKnnError(problem, "Rename one or leave it out.")
            raise Doubt(
                problem, patterns_for_folders(best, other), "Or rename one, or leave it out."
            )
        absorb(best, other)
    return best


def part_visits(entries: Sequence[DocumentEntry]) -> None:
    """Gives rows that share an id but not a date an id each, as one person's visits."""
    dates = defaultdict(set)
    for entry in entries:
        dates[entry.id].add(entry.facts.get("date") if entry.row else None)
    for entry in entries:
        if len(its_dates := dates[entry.id]) > 1 and None not in its_dates:
            entry.participant = entry.participant or entry.id
            entry.id = f"{entry.id}_{entry.facts['date']}"


def settle_ids(entries: Sequence[DocumentEntry], stored: Mapping[str, Document]) -> None:
    """Matches the entries' ids to the stored ones.

    A visit keeps the id that it was stored under, and never takes that of another visit.
    """
    taken = {entry.id for entry in entries}
    by_text = {(d.transcript.participant, d.transcript.text): id_ for id_, d in stored.items()}
    for entry in entries:
        if entry.id not in stored and _is_stored_by_its_stem(entry, stored, taken):
            entry.id = entry.path.stem
        person = entry.participant or entry.id
        if not (occasion := entry.facts.get("visit") or entry.facts.get("date")):
            continue
        id_, longer = entry.id, f"{entry.id}_{occasion}"
        if id_ not in stored:
            bare = person if id_ == f"{person}_{occasion}" else ""
            earlier = (bare, longer, by_text.get((person, entry.text), ""))
            id_ = next(
                (
                    candidate
                    for candidate in earlier
                    if _is_same_visit(entry, stored.get(candidate))
                ),
                id_,
            )
        elif _is_same_visit(entry, stored.get(longer)) or _is_other_visit(entry, stored[id_]):
            id_ = longer
        if id_ not in taken:
            taken.add(id_)
            entry.id, entry.participant = id_, person


def _is_stored_by_its_stem(
    entry: DocumentEntry, stored: Mapping[str, Document], taken: set[str]
) -> bool:
    """Whether the file was stored under its stem, before a folder became part of its id."""
    old = None if entry.row or entry.path.stem in taken else stored.get(entry.path.stem)
    return old is not None and old.transcript.text == entry.text


def _occasions(entry: DocumentEntry, stored: Document) -> tuple[str, str] | None:
    """The visits of both, or else their dates, if they are one person's."""
    old = stored.transcript
    if (entry.participant or entry.id) != old.participant:
        return None
    shared = (fact for fact in ("visit", "date") if fact in entry.facts and fact in old.metadata)
    pairs = ((id_key(entry.facts[fact]), id_key(str(old.metadata[fact]))) for fact in shared)
    return next(pairs, ("", ""))


def _is_same_visit(entry: DocumentEntry, stored: Document | None) -> bool:
    if stored is None or not (both := _occasions(entry, stored)):
        return False
    return both[0] == both[1] if both[0] else entry.text == stored.transcript.text


def _is_other_visit(entry: DocumentEntry, stored: Document) -> bool:
    both = _occasions(entry, stored)
    return both is not None and both[0] != both[1] and entry.text != stored.transcript.text


def absorb(entry: DocumentEntry, other: DocumentEntry) -> None:
    """Takes the other's labels and participant, and the facts that this one lacks."""
    entry.claims += other.claims
    entry.facts = other.facts | entry.facts
    is_same_code = id_key(other.participant) == id_key(entry.participant or entry.id)
    if other.participant and not is_same_code:
        entry.participant = other.participant


def exact_key(name: str) -> str:
    return (without_extension(name) if "." in name else name).casefold()


def _is_other_format(first: DocumentEntry, second: DocumentEntry) -> bool:
    """Whether two files are one recording in two formats.

    Formats differ in what they keep, so their texts need only overlap.
    """
    if first.row or second.row or first.path.name.lower() == second.path.name.lower():
        return False
    # A recording is not transcribed to find out whether its transcript fits it.
    if MEDIA & {first.path.suffix.lower(), second.path.suffix.lower()}:
        return True
    one, two = (set(pairwise(folded_words(entry.text))) for entry in (first, second))
    return len(one & two) >= SHARED_WORD_PAIRS * min(len(one), len(two))
