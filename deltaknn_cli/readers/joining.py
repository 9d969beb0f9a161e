"""Entries that are about the same recording, brought together."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.cleaning import words_of
from deltaknn_cli.readers.entries import Entry
from deltaknn_cli.readers.files import without_extension
from deltaknn_cli.readers.formats import FORMATS

SHARED_WORD_PAIRS = 0.5


def best_copy(copies: Sequence[Entry]) -> Entry:
    """Of the entries under one id, the one that says best who spoke."""
    suffixes = list(FORMATS)
    best, *others = sorted(
        copies, key=lambda copy: (not copy.has_speakers, suffixes.index(copy.path.suffix.lower()))
    )
    for other in others:
        if other.text != best.text and not _is_other_format(best, other):
            raise DeltaKnnError(
                f"Two different texts have the id {best.id}: {best.source} and {other.source}.",
                "Choose other ids with --id-column, or give a table of labels with --labels."
                if best.row or other.row
                else "Rename one or leave it out.",
            )
        _absorb(best, other)
    return best


def join_side_rows(entries: Sequence[Entry], rows: Sequence[Entry]) -> None:
    """From each table, give an entry the rows about it, or else those about its participant."""
    known = {_key(name) for entry in entries for name in (entry.id, entry.participant)}
    # Spreadsheets drop the zeros of `007`.
    padded = {key.lstrip("0"): key for key in sorted(known) if key.lstrip("0") not in known}
    by_id, by_participant = defaultdict(list), defaultdict(list)
    for row in rows:
        by_id[padded.get(_key(row.id), _key(row.id))].append(row)
        by_participant[_key(row.participant)].append(row)
    for entry in entries:
        visit = entry.facts.get("visit")
        own = _key(entry.id)
        person = _key(entry.participant) or own
        closest_first = (
            by_id[own],
            by_id[_key(f"{person}_{visit}")] + by_id[_key(f"{person.lstrip('0')}_{visit}")],
            [row for row in by_id[person] if not visit or row.facts.get("visit", visit) == visit],
            by_participant[own],
        )
        joined: set[Path] = set()
        for matches in closest_first:
            for row in (row for row in matches if row.path not in joined):
                _absorb(entry, row)
                entry.guesses |= row.guesses
            joined |= {row.path for row in matches}


def _absorb(entry: Entry, other: Entry) -> None:
    entry.claims += other.claims
    entry.facts = other.facts | entry.facts
    if other.participant and _key(other.participant) != _key(other.id):
        entry.participant = other.participant


def _key(name: str) -> str:
    return (without_extension(name) if "." in name else name).casefold()


def _is_other_format(first: Entry, second: Entry) -> bool:
    """Formats differ in what they keep, so their texts need only overlap."""
    if first.row or second.row or first.path.suffix.lower() == second.path.suffix.lower():
        return False
    one, two = (set(pairwise(words_of(entry.text))) for entry in (first, second))
    return len(one & two) >= SHARED_WORD_PAIRS * min(len(one), len(two))
