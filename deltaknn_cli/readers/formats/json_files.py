"""JSON and JSON Lines: a recogniser's segments, a list of utterances, or a list of records."""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from deltaknn_cli.core.transcript_sources import RECOGNISER
from deltaknn_cli.readers.contents import Contents, ParsedTranscript, Sheet, Turn
from deltaknn_cli.readers.formats import damaged, text_of
from deltaknn_cli.readers.formats.segments import (
    RECORD,
    are_timed_turns,
    has_key_for,
    recogniser_of,
    turns_in,
)
from deltaknn_cli.readers.limits import MAX_NESTING, check, check_table
from deltaknn_cli.readers.tables.columns import PROSE_WORDS, kind_of

MAX_LISTS_AND_OBJECTS = 500_000
SIGNATURE = re.compile(r'[\s\[]*+\{\s*+"[^"\n]+"\s*:')

# What `--json` printed, saved in the study's folder, is a result and no input.
_RESULT_KEYS = (
    {"documents", "guesses"},
    {"results", "method", "note"},
    {"text", "origin", "changes"},
)
_TWO_LINES = re.compile(r"\s*+[{\[][^\n]*[}\]][ \t]*+\n\s*+[{\[]")


def read(path: Path) -> Contents:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> Contents:
    opened = text.count("{") + text.count("[")
    check(opened, MAX_LISTS_AND_OBJECTS, "lists and objects", path, "Split it.")
    # Either kind is often saved under the other's extension.
    by_name = path.suffix.lower() in (".jsonl", ".ndjson") and text.lstrip()[:1] != "["
    if not (by_name or _TWO_LINES.match(text)):
        return _contents(_load(text, path), path)
    lines = enumerate(text.split("\n"))
    values = [_load(line, path, before) for before, line in lines if line.strip()]
    if _all(values, dict) and not are_timed_turns(values):
        return [_sheet(values, path)]
    return _contents(values, path)


def _load(text: str, path: Path, lines_before: int = 0) -> Any:
    too_deep = damaged(path, "JSON", f"it nests deeper than the limit of {MAX_NESTING} levels")
    try:
        # Numbers stay as written, for they may be ids.
        value = json.loads(text, parse_int=str, parse_float=lambda n: n.removesuffix(".0"))
    except json.JSONDecodeError as error:
        cause = f"it is cut short or malformed at line {lines_before + error.lineno}"
        raise damaged(path, "JSON", cause) from error
    except RecursionError as error:
        raise too_deep from error
    level = [value]
    for _ in range(MAX_NESTING):
        nested = (item for item in level if isinstance(item, dict | list))
        level = [v for item in nested for v in (item.values() if isinstance(item, dict) else item)]
    if level:
        raise too_deep
    return value


def _contents(value: Any, path: Path) -> Contents:
    if isinstance(value, dict):
        return _object(value, path)
    if _all(value, str):
        return ParsedTranscript(list(map(Turn, value)))
    if _all(value, dict) and any(map(_is_a_record, value)) and not are_timed_turns(value):
        return [_sheet(value, path)]
    if turns := turns_in({"segments": value}):
        return ParsedTranscript(turns)
    return [_sheet(value, path)] if _all(value, dict) else []


def _is_a_record(item: dict[str, Any]) -> bool:
    return has_key_for(
        {key: field for key, field in item.items() if not isinstance(field, dict)}, *RECORD
    )


def _object(value: dict[str, Any], path: Path) -> Contents:
    if any(keys <= value.keys() for keys in _RESULT_KEYS):
        return []
    turns = turns_in(value)
    if not turns and (records := _records_by_key(value)):
        return [_sheet(records, path)]
    if has_key_for(value, "label") or (has_key_for(value, *RECORD) and not turns):
        return [_sheet([value], path)]
    if turns or has_key_for(value, "text") or value.get("segments") == []:
        whole = [Turn(_cell(field)) for key, field in value.items() if kind_of(key) == "text"]
        recogniser = recogniser_of(value)
        return ParsedTranscript(
            turns or whole[-1:], facts={RECOGNISER: recogniser} if recogniser else {}
        )
    if value and all(map(_cell, value.values())):
        is_prose = all(len(_cell(field).split()) >= PROSE_WORDS for field in value.values())
        if is_prose or all(any(map(str.isdigit, key)) for key in value):
            rows = ([key, _cell(field)] for key, field in value.items())
            return [Sheet([["id", "text" if is_prose else "value"], *rows])]
    lists = [field for field in value.values() if field and _all(field, dict)]
    return _contents(lists[0], path) if len(lists) == 1 else []


def _records_by_key(value: dict[str, Any]) -> list[dict[str, Any]]:
    """The records in `{id: {column: cell}}`, or in pandas' `{column: {row: cell}}`."""
    if not _all(list(value.values()), dict):
        return []
    if not has_key_for(value, "text", "label"):
        are_records = all(
            has_key_for(record, "text", "label", "group") for record in value.values()
        )
        return [{"id": key} | record for key, record in value.items()] if are_records else []
    rows: dict[str, dict[str, Any]] = defaultdict(dict)
    for column, cells in value.items():
        for row, cell in cells.items():
            rows[row][column] = cell
    return list(rows.values())


def _sheet(records: list[dict[str, Any]], path: Path) -> Sheet:
    records = [_flattened(record) for record in records]
    names = list(dict.fromkeys(key for record in records for key in record))
    check_table(len(records), len(names), path)
    rows = ([_cell(record[name]) if name in record else "" for name in names] for record in records)
    return Sheet([names, *rows])


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """A record as one row.

    Segments become the text, and the fields of an inner `metadata` object become columns.
    """
    inner = {k: v for field in record.values() if isinstance(field, dict) for k, v in field.items()}
    # A turn on a line of its own may list its words, and is still a row.
    if has_key_for(record, "start", "speaker") or not (turns := turns_in(record)):
        return record | {key: field for key, field in inner.items() if key not in record}
    lines = [f"{turn.speaker}: {turn.text}" if turn.speaker else turn.text for turn in turns]
    others = {key: field for key, field in (inner | record).items() if kind_of(key) != "text"}
    return others | {"text": lines}


def _cell(value: Any) -> str:
    if _all(value, str):
        return "\n".join(value)
    return str(value).strip() if isinstance(value, str | bool) else ""


def _all(value: Any, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)
