"""Entries that are about the same recording, brought together."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.cleaning import words_of
from deltaknn_cli.readers.entries import Entry
from deltaknn_cli.readers.files import MEDIA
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
                "Rename one or leave it out; for a table, --id-column chooses other ids.",
            )
        _absorb(best, other)
    return best


def join_side_rows(entries: Sequence[Entry], rows: Sequence[Entry]) -> list[Entry]:
    """Give each entry the rows about it, or else about its participant. Returns those with none."""
    keys = {_key(name) for entry in entries for name in (entry.id, entry.participant)}
    padded = defaultdict(list)
    for key in keys:
        padded[key.lstrip("0")].append(key)
    by_key = defaultdict(list)
    for row in rows:
        key = _key(row.id)
        # Spreadsheets drop the zeros of `007`.
        if key not in keys and len(same := padded.get(key.lstrip("0"), [])) == 1:
            key = same[0]
        by_key[key, row.path].append(row)
    tables = list(dict.fromkeys(row.path for row in rows))
    alone = []
    for entry in entries:
        visit = f"{entry.participant}_{entry.facts.get('visit', '')}"
        names = [_key(name) for name in (entry.id, visit, entry.participant) if name]
        matches = [
            row
            for table in tables
            for row in next(filter(None, (by_key.get((name, table)) for name in names)), [])
        ]
        for row in matches:
            _absorb(entry, row)
            entry.guesses[f"joined with {row.path.name}"] = ", ".join(
                f"{subject} {choice}" for subject, choice in row.guesses.items()
            )
        if not matches:
            alone.append(entry)
    return alone


def _absorb(entry: Entry, other: Entry) -> None:
    entry.claims += other.claims
    entry.facts = other.facts | entry.facts
    entry.participant = entry.participant or other.participant


def _key(name: str) -> str:
    """Tables often name a recording by its file."""
    stem, dot, suffix = re.split(r"[/\\]", name.casefold())[-1].rpartition(".")
    return stem if dot + suffix in FORMATS or dot + suffix in MEDIA else name.casefold()


def _is_other_format(first: Entry, second: Entry) -> bool:
    """Formats differ in what they keep, so their texts need only overlap."""
    if first.row or second.row or first.path.suffix.lower() == second.path.suffix.lower():
        return False
    one, two = (set(pairwise(words_of(entry.text))) for entry in (first, second))
    return len(one & two) >= SHARED_WORD_PAIRS * min(len(one), len(two))
