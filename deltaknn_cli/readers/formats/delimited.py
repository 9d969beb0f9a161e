"""CSV and TSV, whatever the separator."""

import csv
import io
import re
from collections import Counter
from itertools import islice, pairwise
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.formats import text_of
from deltaknn_cli.readers.limits import MAX_FILE_BYTES, MAX_ROWS, check, limited_rows
from deltaknn_cli.readers.tables.columns import (
    MAX_TITLE_ROWS,
    TWO_NAMES,
    find_turns,
    header_score,
)

_SEPARATORS = ",;\t|"
_SAMPLE = 20_000
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')

csv.field_size_limit(MAX_FILE_BYTES)


def read(path: Path) -> list[Sheet]:
    return parse(text_of(path), path)


def is_table(text: str) -> bool:
    """Whether a `.txt` file is a table.

    A line of prose has longer cells than a header, or ends a sentence.
    """
    return bool(_separator_of_turns(text)) or any(
        header_score(row) >= TWO_NAMES
        and all(len(cell.split()) <= 4 and not cell.endswith((".", "?", "!")) for cell in row)
        and not any(":" in cell for cell in row)
        and (separator != "," or len(row) == len(below))
        for separator in _SEPARATORS
        if separator in text
        for row, below in pairwise([*_first_rows(text, separator), []])
    )


def parse(text: str, path: Path) -> list[Sheet]:
    separator = _separator(text)
    check(text.count("\n"), 10 * MAX_ROWS, "lines", path, "Split it.")
    return [_sheet(text, path, separator, quoted=separator != "\t" or not _is_unquoted(text))]


def _separator_of_turns(text: str) -> str | None:
    """The separator that gives steady rows with a start, and an end or a speaker, if any does."""
    # Whisper's `<|2.50|>` is a time, and no cell.
    for separator in filter(text.replace("<|", "").replace("|>", "").__contains__, _SEPARATORS):
        rows = _first_rows(text, separator)
        names = set(layout[1] if (layout := find_turns(rows)) else ())
        if "end" in names or (separator != "," and len(rows) > 2 and names >= {"start", "speaker"}):
            return separator
    return None


def _is_unquoted(text: str) -> bool:
    """Whether a tab-separated table is unquoted.

    Whisper and many scripts never quote, so their quotation marks belong to the text.
    """
    rows = [line.split("\t") for line in text.split("\n") if "\t" in line]
    cells = (cell.strip() for row in rows for cell in row)
    is_rectangular = len(set(map(len, rows))) == 1 and len(rows) == text.strip().count("\n") + 1
    return is_rectangular and any(c.startswith('"') and not _QUOTED.fullmatch(c) for c in cells)


def _sheet(text: str, path: Path, separator: str, quoted: bool) -> Sheet:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[list[str]] = []
    try:
        rows.extend([cell.strip() for cell in row] for row in limited_rows(reader, path))
    except csv.Error as error:
        raise DeltaKnnError(
            f"{path} has a quotation mark out of place in row {len(rows) + 1}.",
            'Close the quoted cell, and double any " inside it; or export the table again.',
        ) from error
    return Sheet(rows, is_delimited=True)


def _separator(text: str) -> str:
    """The separator that gives a header with known names, or else the most even rows.

    Transcripts are full of commas, and with a title above the header `csv.Sniffer` often gives up
    or chooses wrongly.
    """

    def evenness(rows: list[list[str]]) -> int:
        return max(Counter(len(row) for row in rows if row[1:]).values(), default=0)

    rows = {separator: _first_rows(text, separator) for separator in reversed(_SEPARATORS)}
    names = {
        separator: max(map(header_score, split), default=0) for separator, split in rows.items()
    }
    if max(names.values()) >= TWO_NAMES:
        return max(_SEPARATORS, key=names.__getitem__)
    return _separator_of_turns(text) or max(rows, key=lambda separator: evenness(rows[separator]))


def _first_rows(text: str, separator: str) -> list[list[str]]:
    sample = text[:_SAMPLE].splitlines()
    lines = filter(str.strip, sample[:-1] or sample if len(text) > _SAMPLE else sample)
    return list(islice(csv.reader(lines, delimiter=separator), MAX_TITLE_ROWS))
