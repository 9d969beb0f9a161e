"""Tables of labels and facts, joined to the transcripts that they are about."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.codes import has_digit
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.people.fact_values import are_equal, iso_date
from deltaknn_cli.readers.people.joining import absorb, exact_key, id_key, owners_of
from deltaknn_cli.readers.people.visits import is_same_visit, visit_in


def join_side_rows(
    entries: Sequence[DocumentEntry],
    rows: Sequence[DocumentEntry],
    named: Collection[Path],
    same_person: Collection[str],
) -> list[DocumentEntry]:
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
    taken = {exact_key(name) for entry in entries for name in (entry.id, entry.participant)}
    joined = []
    for entry in entries:
        matches, from_tables = 0, dict[str, bool]()
        for table in naming_first:
            its_rows = table.about(entry, taken)
            its_rows = its_rows or table.about_the_owner(entry, taken, "names" in same_person)
            matches += len(its_rows)
            if len(its_rows) == 1:
                _weigh(entry, its_rows[0], table.path in named, from_tables)
            _absorb_rows(entry, its_rows)
        joined += [entry] if matches else []
    return joined


class _SideTable:
    """The rows of one table of labels or facts, indexed by id and by participant."""

    def __init__(self, path: Path) -> None:
        self.path, self.names_people = path, False
        self._by_id: dict[str, list[DocumentEntry]] = defaultdict(list)
        self._by_person: dict[str, list[DocumentEntry]] = defaultdict(list)

    def add(self, row: DocumentEntry) -> None:
        self._by_id[id_key(row.id)].append(row)
        if _is_about_a_person(row):
            self._by_person[id_key(row.participant or row.id)].append(row)
        else:
            self.names_people = True
            self._by_person[id_key(row.participant)].append(row)

    def about(self, entry: DocumentEntry, taken: set[str]) -> list[DocumentEntry]:
        """The rows about this recording; else about this visit; else about its participant."""

        def fits(written: str, name: str) -> bool:
            # `7` stands for `007` only if there is no `7`.
            return exact_key(written) == exact_key(name) or exact_key(written) not in taken

        if exact := [
            row for row in self._by_id.get(id_key(entry.id), ()) if fits(row.id, entry.id)
        ]:
            return exact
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

    def about_the_owner(
        self, entry: DocumentEntry, taken: set[str], alike: bool
    ) -> list[DocumentEntry]:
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


def _at_the_visit(rows: list[DocumentEntry], visit: str) -> list[DocumentEntry]:
    """The rows about this visit.

    `p7_v2` takes no row about visit 1. Of `p7_pre` it is not known which number it has.
    """
    fact, occasion = ("date", date) if (date := iso_date(visit)) else ("visit", visit)
    written = [row.facts.get(fact, "") for row in rows]
    are_numbered = all(map(str.isdigit, written)) and not has_digit(visit)
    if not (visit and all(written)) or are_numbered:
        return rows
    return [row for row in rows if is_same_visit(row.facts[fact], occasion)]


def _weigh(
    entry: DocumentEntry, row: DocumentEntry, is_named: bool, from_tables: dict[str, bool]
) -> None:
    """Settles the facts on which a row and an entry differ.

    A named table overrules the rest, but a row about a person never what is said of one visit.
    `from_tables` has the facts that tables have given so far, and whether for this very visit.
    """
    is_same_id = id_key(row.id) == id_key(entry.id)
    is_exact = is_same_id or bool(row.facts.keys() & {"visit", "date"})
    entry.named_facts |= {*row.facts, "participant"} if is_named else set()
    for fact, value in row.facts.items():
        if fact not in entry.facts:
            from_tables[fact] = is_exact
        elif are_equal(fact, value, entry.facts[fact]) or (fact == "visit" and not is_same_id):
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


def _is_about_a_person(row: DocumentEntry) -> bool:
    """Whether a row's id is a person's code, perhaps with a visit, and not a recording's name."""
    occasion = "visit" in row.facts or "date" in row.facts
    return row.participant in ("", row.id) or (
        occasion and row.id.startswith(f"{row.participant}_")
    )


def _absorb_rows(entry: DocumentEntry, rows: list[DocumentEntry]) -> None:
    """Gives the entry what the rows say.

    Where rows of several visits fit, a fact holds only if they agree on it.
    """
    values = defaultdict(set)
    for row in rows:
        for fact, value in row.facts.items():
            values[fact].add(value)
    doubtful = [fact for fact in values if len(values[fact]) > 1 and fact not in entry.facts]
    for row in rows:
        absorb(entry, row)
        entry.guesses |= row.guesses
    for fact in doubtful:
        del entry.facts[fact]
        entry.warn(f"Rows of {rows[0].path.name} differ on the {fact}, so it is left out")
