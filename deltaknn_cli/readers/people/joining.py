"""Entries that are about the same recording or the same person, brought together."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from deltaknn_cli.core.codes import has_digit, leading_codes, read_name
from deltaknn_cli.core.errors import DeltaKnnError, Doubt
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.cleaning import words_of
from deltaknn_cli.readers.contents import Entry
from deltaknn_cli.readers.files import MEDIA, absolute, without_extension
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.people.corpora import may_be_a_person, person_folder
from deltaknn_cli.readers.people.facts import are_equal, iso_date
from deltaknn_cli.readers.people.names import patterns_for_folders
from deltaknn_cli.readers.people.visits import is_same_visit, visit_in

SHARED_WORD_PAIRS = 0.5

_RANKS = {suffix: rank for rank, suffix in enumerate(FORMATS)}
_RANK_OF_AUDIO = 0.5


def id_key(name: str) -> str:
    """The same for a file and its id, and for `007` as a spreadsheet leaves it."""
    return _exact_key(name).lstrip("0") or name[:1]


def owners_of(entry: Entry, are_alike_names_one: bool = False) -> list[str]:
    """Codes that a table may know a file by: `p7` for `p7_retest`, and its folder's name."""
    if entry.row or entry.participant:
        return []
    code = read_name(entry.id).code
    starts = reversed(leading_codes(code))
    # Another number would leave it open which is the person's, unless the user has said.
    owners = [s for s in starts if are_alike_names_one or not has_digit(code.removeprefix(s))]
    folder = person_folder(absolute(entry.path).parent).name
    found = dict.fromkeys((code, *owners, *filter(may_be_a_person, [folder])))
    return [owner for owner in found if owner not in ("", entry.id)]


def best_copy(copies: Sequence[Entry]) -> Entry:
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
        _absorb(best, other)
    return best


def join_side_rows(
    entries: Sequence[Entry],
    rows: Sequence[Entry],
    named: Collection[Path],
    same_person: Collection[str],
) -> list[Entry]:
    """Gives each entry what the tables say of it or its participant. Returns those that got any.

    The `named` tables are those that the user pointed at, which overrule what else is said.
    """
    tables: dict[object, _SideTable] = {}
    for row in rows:
        if (sheet := (row.path, row.row.rpartition("row ")[0])) not in tables:
            tables[sheet] = _SideTable(row.path)
        tables[sheet].add(row)
    # One table may name the participants that another describes.
    naming_first = sorted(
        tables.values(), key=lambda table: (not table.names_people, table.path in named)
    )
    taken = {_exact_key(name) for entry in entries for name in (entry.id, entry.participant)}
    joined = []
    for entry in entries:
        matches, from_tables = 0, dict[str, bool]()
        for table in naming_first:
            found = table.about(entry, taken)
            found = found or table.about_the_owner(entry, taken, "names" in same_person)
            matches += len(found)
            if len(found) == 1:
                _weigh(entry, found[0], table.path in named, from_tables)
            _absorb_rows(entry, found)
        joined += [entry] if matches else []
    return joined


def part_visits(entries: Sequence[Entry]) -> None:
    """Rows of several tables that share an id, but not a date, are one person's visits."""
    dates = defaultdict(set)
    for entry in entries:
        dates[entry.id].add(entry.facts.get("date") if entry.row else None)
    for entry in entries:
        if len(own := dates[entry.id]) > 1 and None not in own:
            entry.participant = entry.participant or entry.id
            entry.id = f"{entry.id}_{entry.facts['date']}"


def settle_ids(entries: Sequence[Entry], stored: Mapping[str, Document]) -> None:
    """A visit keeps the id that it was stored under, and never takes that of another visit."""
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
            id_ = next((each for each in earlier if _is_same_visit(entry, stored.get(each))), id_)
        elif _is_same_visit(entry, stored.get(longer)) or _is_other_visit(entry, stored[id_]):
            id_ = longer
        if id_ not in taken:
            taken.add(id_)
            entry.id, entry.participant = id_, person


def _is_stored_by_its_stem(entry: Entry, stored: Mapping[str, Document], taken: set[str]) -> bool:
    """Before a folder became part of its id."""
    old = None if entry.row or entry.path.stem in taken else stored.get(entry.path.stem)
    return old is not None and old.transcript.text == entry.text


def _occasions(entry: Entry, stored: Document) -> tuple[str, str] | None:
    """The visits of both, or else their dates, if they are one person's."""
    old = stored.transcript
    if (entry.participant or entry.id) != old.participant:
        return None
    shared = (fact for fact in ("visit", "date") if fact in entry.facts and fact in old.metadata)
    pairs = ((id_key(entry.facts[fact]), id_key(str(old.metadata[fact]))) for fact in shared)
    return next(pairs, ("", ""))


def _is_same_visit(entry: Entry, stored: Document | None) -> bool:
    if stored is None or not (both := _occasions(entry, stored)):
        return False
    return both[0] == both[1] if both[0] else entry.text == stored.transcript.text


def _is_other_visit(entry: Entry, stored: Document) -> bool:
    both = _occasions(entry, stored)
    return both is not None and both[0] != both[1] and entry.text != stored.transcript.text


class _SideTable:
    def __init__(self, path: Path) -> None:
        self.path, self.names_people = path, False
        self._by_id: dict[str, list[Entry]] = defaultdict(list)
        self._by_person: dict[str, list[Entry]] = defaultdict(list)

    def add(self, row: Entry) -> None:
        self._by_id[id_key(row.id)].append(row)
        if _is_about_a_person(row):
            self._by_person[id_key(row.participant or row.id)].append(row)
        else:
            self.names_people = True
            self._by_person[id_key(row.participant)].append(row)

    def about(self, entry: Entry, taken: set[str]) -> list[Entry]:
        """The rows about this recording; else about this visit; else about its participant."""

        def fits(written: str, name: str) -> bool:
            # `7` stands for `007` only if there is no `7`.
            return _exact_key(written) == _exact_key(name) or _exact_key(written) not in taken

        if own := [row for row in self._by_id.get(id_key(entry.id), ()) if fits(row.id, entry.id)]:
            return own
        person = entry.participant or entry.id
        rows = [
            row
            for row in self._by_person.get(id_key(person), ())
            if fits(row.participant or row.id, person)
            and (_is_about_a_person(row) or person == entry.id or "visit" in row.facts)
        ]
        fact = "visit" if "visit" in entry.facts else "date"
        if not (occasion := entry.facts.get(fact)):
            return rows
        same = [row for row in rows if is_same_visit(row.facts.get(fact, ""), occasion)]
        composed = self._by_id.get(id_key(f"{person}_{occasion}"), [])
        lasting = [row for row in rows if "visit" not in row.facts or fact == "date"]
        return same or composed or lasting

    def about_the_owner(self, entry: Entry, taken: set[str], alike: bool) -> list[Entry]:
        """The rows about a code in the file's name or folder, who is then its participant."""
        for owner in owners_of(entry, alike) if not self.names_people else ():
            visit = visit_in(entry.id, owner)
            rows = self.about(replace(entry, participant=owner), taken)
            if rows := rows if "visit" in entry.facts else _at_the_visit(rows, visit):
                entry.participant = owner
                if visit and not is_same_visit(rows[0].facts.get("visit", ""), visit):
                    entry.facts.setdefault(
                        "date" if iso_date(visit) else "visit", iso_date(visit) or visit
                    )
                entry.guesses["participant"] = "the code in the name or folder that a table has"
                return rows
        return []


def _at_the_visit(rows: list[Entry], visit: str) -> list[Entry]:
    """`p7_v2` takes no row about visit 1. Of `p7_pre` it is not known which number it has."""
    fact, occasion = ("date", date) if (date := iso_date(visit)) else ("visit", visit)
    written = [row.facts.get(fact, "") for row in rows]
    are_numbered = all(map(str.isdigit, written)) and not has_digit(visit)
    if not (visit and all(written)) or are_numbered:
        return rows
    return [row for row in rows if is_same_visit(row.facts[fact], occasion)]


def _weigh(entry: Entry, row: Entry, is_named: bool, from_tables: dict[str, bool]) -> None:
    """A named table overrules the rest, but a row about a person never what is said of one visit.

    `from_tables` has the facts that tables have given so far, and whether for this very visit.
    """
    is_own = id_key(row.id) == id_key(entry.id)
    is_exact = is_own or bool(row.facts.keys() & {"visit", "date"})
    entry.named_facts |= {*row.facts, "participant"} if is_named else set()
    for fact, value in row.facts.items():
        if fact not in entry.facts:
            from_tables[fact] = is_exact
        elif are_equal(fact, value, entry.facts[fact]) or (fact == "visit" and not is_own):
            continue
        elif is_named and is_exact >= from_tables.get(fact, True):
            entry.overruled_facts.setdefault(fact, entry.facts[fact])
            entry.facts[fact] = value
        elif from_tables.get(fact) == is_exact and fact not in ("visit", "date"):
            entry.facts[fact] = ""
            entry.warn(
                f"{row.path.name} and another table differ on the {fact}, so it is left out until "
                "--labels names the right one"
            )


def _is_about_a_person(row: Entry) -> bool:
    """Such a row's id is a person's code, perhaps with a visit, and not a recording's name."""
    occasion = "visit" in row.facts or "date" in row.facts
    return row.participant in ("", row.id) or (
        occasion and row.id.startswith(f"{row.participant}_")
    )


def _absorb_rows(entry: Entry, rows: list[Entry]) -> None:
    """Where rows of several visits fit, a fact holds only if they agree on it."""
    values = defaultdict(set)
    for row in rows:
        for fact, value in row.facts.items():
            values[fact].add(value)
    doubtful = [fact for fact in values if len(values[fact]) > 1 and fact not in entry.facts]
    for row in rows:
        _absorb(entry, row)
        entry.guesses |= row.guesses
    for fact in doubtful:
        del entry.facts[fact]
        entry.warn(f"Rows of {rows[0].path.name} differ on the {fact}, so it is left out")


def _absorb(entry: Entry, other: Entry) -> None:
    entry.claims += other.claims
    entry.facts = other.facts | entry.facts
    is_same_code = id_key(other.participant) == id_key(entry.participant or entry.id)
    if other.participant and not is_same_code:
        entry.participant = other.participant


def _exact_key(name: str) -> str:
    return (without_extension(name) if "." in name else name).casefold()


def _is_other_format(first: Entry, second: Entry) -> bool:
    """Formats differ in what they keep, so their texts need only overlap."""
    if first.row or second.row or first.path.name.lower() == second.path.name.lower():
        return False
    # A recording is not transcribed to find out whether its transcript fits it.
    if MEDIA & {first.path.suffix.lower(), second.path.suffix.lower()}:
        return True
    one, two = (set(pairwise(words_of(entry.text))) for entry in (first, second))
    return len(one & two) >= SHARED_WORD_PAIRS * min(len(one), len(two))
