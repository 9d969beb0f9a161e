"""A table's rows as entries: a document each, turns of a recording, or facts about other files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.readers.chat_codes import has_chat_codes
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import Recording, Turn, bare_text
from deltaknn_cli.readers.entries import Claim, Entry, Origin
from deltaknn_cli.readers.files import without_extension
from deltaknn_cli.readers.metadata import FACTS, is_blank
from deltaknn_cli.readers.roles import Role, role_among_speakers
from deltaknn_cli.readers.tables import Table

CHAT_SHARE = 0.25


def transcripts_in(table: Table) -> Iterator[tuple[Entry, Recording]]:
    ids = _ids(table)
    if table.has_turns:
        yield from _recordings(table, ids)
        return
    texts = table.used["text"].cells
    rows = list(zip(map(str, table.row_numbers), ids, texts, strict=True))
    if nameless := [number for number, id_, text in rows if text and not id_]:
        raise DeltaKnnError(
            f"{table.source} has a text but no id in row {some(nameless)}.", "Fill in the id."
        )
    among_chat = sum(map(has_chat_codes, texts)) >= CHAT_SHARE * len(texts)
    for index, text in enumerate(texts):
        recording = bare_text("" if is_blank(text) else text)
        yield _entry(table, index, ids[index]), replace(recording, among_chat=among_chat)


def facts_in(table: Table, origin: Origin) -> list[Entry]:
    return [_entry(table, index, id_, origin) for index, id_ in enumerate(_ids(table)) if id_]


def _recordings(table: Table, ids: list[str]) -> Iterator[tuple[Entry, Recording]]:
    whole_file = not table.has_ids
    if whole_file:
        table.choices["id"] = "the file name"
    groups: dict[str, list[int]] = defaultdict(list)
    current = table.path.stem
    for index, id_ in enumerate(ids):
        current = current if whole_file else id_ or current
        groups[current].append(index)
    for id_, indexes in groups.items():
        # An examiner's row may give the examiner's age.
        own = (i for i in indexes if role_among_speakers(table.cell("speaker", i)) != Role.OTHER)
        entry = _entry(table, indexes[0], id_)
        entry.facts |= _facts(table, next(own, indexes[0]))
        entry.claims = list(dict.fromkeys(c for i in indexes for c in _claims(table, i)))
        entry.row = "" if whole_file else entry.row
        turns = [Turn(table.cell("text", i), table.cell("speaker", i)) for i in indexes]
        yield entry, Recording(turns)


def _ids(table: Table) -> list[str]:
    rows = range(len(table.row_numbers))
    key = "id" if "id" in table.used else "participant"
    if key not in table.used or table.numbers_rows:
        table.choices["id"] = "the file name and the row's position"
        stem = "-".join(filter(None, (table.path.stem, table.sheet)))
        return [stem if len(rows) == 1 else f"{stem}-{index + 1}" for index in rows]
    names = [_name(table, key, index) for index in rows]
    if key == "participant":
        table.choices["id"] = table.used[key].name
    # REDCap events always count, so that an id stays the same when follow-ups are added.
    suffixes = ["event", "instance"]
    if "event" not in table.used and len(set(names)) < len(names):
        suffixes = ["visit", "instance"]
    if used := [table.used[each].name for each in (key, *suffixes) if each in table.used][1:]:
        table.choices["id"] = " + ".join((table.used[key].name, *used))
        table.used.setdefault("participant", table.used[key])
    return [
        "_".join(filter(None, (name, *(_name(table, each, index) for each in suffixes))))
        if name
        else ""
        for index, name in enumerate(names)
    ]


def _name(table: Table, meaning: str, index: int) -> str:
    name = one_line(table.cell(meaning, index))
    if name and table.used[meaning].kind == "file":
        return without_extension(name)
    # pandas writes whole numbers as `101.0` when a cell is missing.
    return re.sub(r"^(\d+)\.0$", r"\1", name)


def _entry(table: Table, index: int, id_: str, origin: Origin = Origin.FILE) -> Entry:
    row = f"row {table.row_numbers[index]}"
    return Entry(
        id_,
        table.path,
        f"sheet {table.sheet}, {row}" if table.sheet else row,
        participant=_name(table, "participant", index),
        claims=_claims(table, index, origin),
        facts=_facts(table, index),
        guesses=table.guesses,
    )


def _facts(table: Table, index: int) -> dict[str, str]:
    facts = {"visit": table.cell("event", index)}
    facts |= {fact: table.cell(fact, index) for fact in FACTS if fact in table.used}
    return {fact: value for fact, value in facts.items() if not is_blank(value)}


def _claims(table: Table, index: int, origin: Origin = Origin.FILE) -> list[Claim]:
    return [
        Claim(one_line(column.cells[index]), f"column {column.name} of {table.path.name}", origin)
        for column in table.labels
    ]
