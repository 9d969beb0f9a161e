"""Which column of a table holds the text, the id, the speaker and the label."""

import re
from collections.abc import Callable
from itertools import groupby

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.labels import Labeller, is_code
from deltaknn_cli.readers.metadata import FACTS
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.roles import role_among_speakers, role_of
from deltaknn_cli.readers.tables import Column, Table, named_columns

FEW_GROUPS = 5


def assign_columns(table: Table, options: ReadOptions, labeller: Labeller, with_text: bool) -> None:
    """The user's names come first, then the usual names, then what the values look like."""
    by_name = {fold(column.name): column for column in reversed(table.columns)}
    for meaning, name in named_columns(options).items():
        if fold(name) in by_name and (with_text or meaning != "text"):
            table.used[meaning] = by_name[fold(name)]
    if with_text and not options.text_column:
        table.guess("text", _text_columns(table, options.gem))
    if "text" in table.used:
        table.guess("start", [c for c in table.unused("start") if not _holds_dates(c)])
        table.guess("speaker", _speaker_columns(table, labeller.is_diagnosis))
    _assign_ids(table)
    if "label" in table.used:
        table.labels = [table.used.pop("label")]
    elif not options.label_column:
        table.labels = _label_columns(table, labeller.is_diagnosis)
    if "text" in table.used and options.gem is None and not options.id_column:
        _reassign_for_writing(table)
    groups = [c for c in table.unused("group") if fold(c.name) == "group" and _has_many_values(c)]
    table.guess("participant", groups if "id" in table.used else [])
    for kind in ("event", "instance", *FACTS):
        table.guess(kind, table.unused(kind))


def _assign_ids(table: Table) -> None:
    # A side table is joined to files, so it is their names that matter.
    kinds = ("id", "file") if "text" in table.used else ("file", "id")
    table.guess("id", [c for c in table.unused(*kinds) if not _numbers_turns(table, c)])
    repeated_ids = [c for c in table.unused("id") if len(set(c.values)) < len(c.values)]
    table.guess("participant", table.unused("participant") + repeated_ids)
    if not table.has_ids:
        table.guess("id", [c for c in table.unused("id-like") if not _numbers_turns(table, c)])


def _reassign_for_writing(table: Table) -> None:
    """A subject of several words is no person, and one author writes many messages."""
    is_subject = fold(table.choices.get("participant", "")) == "subject"
    if is_subject and any(len(value.split()) > 2 for value in table.used["participant"].values):
        del table.used["participant"], table.choices["participant"]
    key = table.used.get("id")
    if key and key.kind == "id-like" and not _is_unique(key) and "participant" not in table.used:
        del table.used["id"], table.choices["id"]
        table.guess("participant", [key])
    authors = table.used.get("participant")
    table.numbers_rows = bool(authors and not _is_unique(authors)) and not (
        "id" in table.used or table.has_turns or table.unused("visit", "event")
    )


def _numbers_turns(table: Table, column: Column) -> bool:
    """Such a column tells a recording's turns apart, not one recording from another."""
    if table.unused("label", "group") and len(table.unused("id", "file", "participant")) < 2:
        return False
    if "speaker" in table.used and len(set(table.used["speaker"].values)) > 1:
        return _is_unique(column)
    return table.has_turns and _counts_rows(column)


def _holds_dates(column: Column) -> bool:
    """A form's `Timestamp` is when it was filled in, not a time within a recording."""
    return any(re.match(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}\b", value) for value in column.values)


def _text_columns(table: Table, gem: str | None) -> list[Column]:
    named = table.unused("text", "text-like")
    for_gem = [c for c in table.unused("text-like", "") if gem and fold(gem) in fold(c.name)]
    choices = (
        [column for column in for_gem if column.is_prose],
        [column for column in named if column.is_prose],
        table.unused("text"),
        [column for column in table.unused("") if column.is_prose],
        [column for column in named if not all(map(is_code, column.values))],
    )
    found = next(filter(None, choices), [])
    if len(found) > 1:
        raise DeltaKnnError(
            f"{table.source} has several columns that may hold the text: "
            f"{some([column.name for column in found])}.",
            "Choose one with --text-column NAME.",
        )
    return found


def _speaker_columns(table: Table, is_diagnosis: Callable[[str], bool]) -> list[Column]:
    """`Participant` may head speakers, and `Speaker` may head one participant per row."""
    timed = "start" in table.used
    for column in table.unused("speaker", "participant", "id-like"):
        names = set(column.values)
        roles = role_among_speakers if column.kind == "speaker" else role_of
        takes_turns = timed and "speaker" in fold(column.name) and _alternates(column)
        if len(names) <= FEW_GROUPS and (takes_turns or len(set(map(roles, names)) - {None}) > 1):
            return [column]
    speakers = [c for c in table.unused("speaker") if not _spells_labels(c, is_diagnosis)]
    has_roles = any(role_of(name) for column in speakers for name in set(column.values))
    names_rows = any(
        _is_unique(column) and len(column.cells) > 2 and not _counts_rows(column)
        for column in (*speakers, *table.unused("id", "file"))
    )
    only_key = table.unused("label", "group") and not table.unused("id", "file", "participant")
    if only_key or (names_rows and not has_roles and not timed):
        table.guess("participant", speakers)
        return []
    return speakers


def _label_columns(table: Table, is_diagnosis: Callable[[str], bool]) -> list[Column]:
    """Every column that spells labels counts, so that two which disagree are noticed."""

    def spelt(*kinds: str) -> list[Column]:
        return [c for c in table.unused(*kinds) if any(map(is_diagnosis, set(c.values)))]

    unnamed = [c for c in table.unused("", "speaker") if _spells_labels(c, is_diagnosis)]
    coded = [
        column
        for column in table.unused("group", "label-like")
        if 0 < len(values := set(column.values)) <= FEW_GROUPS
        and (all(map(is_code, values)) or not _has_many_values(column))
    ]
    return (
        spelt("label", "group", "label-like")
        or table.unused("label")[:1]
        or spelt("group-like")
        or (unnamed or coded)[:1]
    )


def _spells_labels(column: Column, is_diagnosis: Callable[[str], bool]) -> bool:
    return len(values := set(column.values)) > 1 and all(map(is_diagnosis, values))


def _is_unique(column: Column) -> bool:
    return len(set(column.values)) == len(column.cells)


def _counts_rows(column: Column) -> bool:
    numbers = list(map(str, range(len(column.cells) + 1)))
    return list(column.cells) in (numbers[:-1], numbers[1:])


def _alternates(column: Column) -> bool:
    return len(list(groupby(column.values))) > len(set(column.values))


def _has_many_values(column: Column) -> bool:
    distinct = len(set(column.values))
    return distinct > FEW_GROUPS or 2 * distinct >= len(column.cells)
