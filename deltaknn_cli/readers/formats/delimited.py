"""CSV and TSV, whatever the separator."""

import csv
import io
import re
from itertools import islice, pairwise
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.columns import MAX_TITLE_ROWS, header_score
from deltaknn_cli.readers.contents import Sheet
from deltaknn_cli.readers.formats import text_of
from deltaknn_cli.readers.limits import MAX_FILE_BYTES, MAX_ROWS, check_rows

_SEPARATORS = ",;\t|"
_SAMPLE = 20_000
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')
_TWO_NAMES = 3

csv.field_size_limit(MAX_FILE_BYTES)


def read(path: Path) -> list[Sheet]:
    return parse(text_of(path), path)


def has_header(text: str) -> bool:
    """Whether a text file is a table. A line of prose has longer cells, or ends a sentence."""
    return any(
        header_score(row) >= _TWO_NAMES
        and all(len(cell.split()) <= 4 and not cell.endswith((".", "?", "!")) for cell in row)
        and not any(":" in cell for cell in row)
        and (separator != "," or len(row) == len(below))
        for separator in _SEPARATORS
        for row, below in pairwise([*_first_rows(text, separator), []])
    )


def parse(text: str, path: Path) -> list[Sheet]:
    separator = _separator(text)
    return [_sheet(text, path, separator, quoted=separator != "\t" or not _is_unquoted(text))]


def _is_unquoted(text: str) -> bool:
    """Whisper and many scripts never quote, so their quotation marks belong to the text."""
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
        rows.extend([cell.strip() for cell in row] for row in islice(reader, MAX_ROWS + 1))
    except csv.Error as error:
        raise DeltaKnnError(
            f"{path} has a quotation mark out of place in row {len(rows) + 1}.",
            'Close the quoted cell, and double any " inside it; or export the table again.',
        ) from error
    check_rows(len(rows), path)
    return Sheet(rows, is_delimited=True)


def _separator(text: str) -> str:
    """Transcripts are full of commas, so a header with known names is the surest sign."""
    scores = {
        separator: max(map(header_score, _first_rows(text, separator)), default=0)
        for separator in _SEPARATORS
    }
    best = max(scores, key=scores.__getitem__)
    if scores[best] >= _TWO_NAMES:
        return best
    import clevercsv

    dialect = clevercsv.Detector().detect(text[:_SAMPLE], delimiters=list(_SEPARATORS))
    return str(dialect.delimiter) if dialect and dialect.delimiter else best


def _first_rows(text: str, separator: str) -> list[list[str]]:
    lines = filter(str.strip, text[:_SAMPLE].splitlines())
    return list(islice(csv.reader(lines, delimiter=separator), MAX_TITLE_ROWS))
