"""Which column of a table holds the text, the id, the speaker and the label."""

import re
from collections.abc import Callable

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
        table.guess("speaker", _speaker_columns(table))
        table.guess("start", [c for c in table.unused("start") if not _holds_dates(c)])
    _assign_ids(table)
    if "label" in table.used:
        table.labels = [table.used.pop("label")]
    elif not options.label_column:
        table.labels = _label_columns(table, labeller.is_diagnosis)
    groups = [c for c in table.unused("group") if fold(c.name) == "group" and _has_many_values(c)]
    table.guess("participant", groups if "id" in table.used else [])
    for kind in ("event", "instance", *FACTS):
        table.guess(kind, table.unused(kind))


def _assign_ids(table: Table) -> None:
    # A side table is joined to files, so it is their names that matter.
    kinds = ("id", "file") if "text" in table.used else ("file", "id")
    table.guess("id", table.unused(*kinds))
    table.guess("participant", table.unused("participant"))
    if not table.has_ids:
        table.guess("id", table.unused("id-like"))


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


def _speaker_columns(table: Table) -> list[Column]:
    """`Participant` may head speakers, and `Speaker` may head one participant per row."""
    for column in table.unused("speaker", "participant", "id-like"):
        names = set(column.values)
        roles = role_among_speakers if column.kind == "speaker" else role_of
        if len(names) <= FEW_GROUPS and len(set(map(roles, names)) - {None}) > 1:
            return [column]
    speakers = table.unused("speaker")
    one_row_each = any(
        len(set(each.values)) == len(each.cells) > 2 and not any(map(role_of, each.values))
        for each in speakers
    )
    if one_row_each or (table.unused("label", "group") and not table.unused("id", "participant")):
        table.guess("participant", speakers)
        return []
    return speakers


def _label_columns(table: Table, is_diagnosis: Callable[[str], bool]) -> list[Column]:
    """Every column that spells labels counts, so that two which disagree are noticed."""
    named = table.unused("label", "group", "label-like", "group-like")
    spelt = [column for column in named if any(map(is_diagnosis, set(column.values)))]
    if spelt or table.unused("label"):
        return spelt or table.unused("label")[:1]
    unnamed = [
        column
        for column in table.unused("")
        if len(values := set(column.values)) > 1 and all(map(is_diagnosis, values))
    ]
    coded = [
        column
        for column in table.unused("group", "label-like")
        if 0 < len(values := set(column.values)) <= FEW_GROUPS
        and (all(map(is_code, values)) or not _has_many_values(column))
    ]
    return (unnamed or coded)[:1]


def _has_many_values(column: Column) -> bool:
    distinct = len(set(column.values))
    return distinct > FEW_GROUPS or 2 * distinct >= len(column.cells)
