"""A lab's own list of a picture's items, or of a category's words: one on each line or row."""

import csv
import re
from functools import partial
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.task import InformationUnits, fold
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import ParsedTranscript
from deltaknn_cli.readers.formats import read_file, text_of
from deltaknn_cli.readers.limits import check, check_file_size

MOST_UNITS = 5000
ITEM_HEADER = re.compile(r"(?:information)?units?|items?")
FIRST_LINE_HEADER = re.compile(rf"{ITEM_HEADER.pattern}|name|word")
"""Further down, `name` and `word` may be items."""
WORDS_HEADER = re.compile(r"^$|other|synonym|also|alternat|word|form|variant|accept|term")
BETWEEN_WORDS = re.compile(r"[,;:=|/\t\n\"\u201c\u201d]")
NO_ITEM = re.compile(r"\s*(?:#|```|sep=)")
NUMBERING = re.compile(r"^(?:[-*\N{BULLET}]\s|\d+[.)]\s*)")


def read_units(path: Path) -> InformationUnits:
    """`dog, puppy` and `dog: puppy` both give the item `dog`, which either word names."""
    rows = [
        [word for cell in row for word in map(one_line, BETWEEN_WORDS.split(cell)) if word]
        for row in _under_the_header(_rows(path))
    ]
    rows = [words for row in rows if (words := [w for w in row if re.search(r"[^\W\d]", w)])]
    check(len(rows), MOST_UNITS, "items", path, "Keep the list itself, and nothing else.")
    units: InformationUnits = {}
    for row in rows:
        words = [NUMBERING.sub("", word).lower() for word in row]
        forms = (form for word in words for form in _forms(word))
        units[words[0]] = tuple(dict.fromkeys((*units.get(words[0], ()), *forms)))
    if not units:
        raise DeltaKnnError(f"{path} lists no item.", "Write one on each line, as in: dog, puppy")
    return units


def _rows(path: Path) -> list[list[str]]:
    if path.suffix.lower() in ("", ".txt", ".csv", ".tsv"):
        check_file_size(path)
        return _typed_rows(path)
    contents = read_file(path)
    if isinstance(contents, ParsedTranscript):
        return [[turn.text] for turn in contents.turns]
    return [list(row) for sheet in contents[:1] for row in sheet.rows]


def _typed_rows(path: Path) -> list[list[str]]:
    lines = [f"{line}\n" for line in text_of(path).splitlines() if not NO_ITEM.match(line)]
    delimiter = max(",;\t", key=lambda mark: sum(mark in line for line in lines))
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    try:
        return list(read(lines, strict=True))
    except csv.Error:
        # A program's quotation marks pair up. A typed one must not swallow the lines after it.
        return [row for line in lines for row in read([line])]


def _under_the_header(rows: list[list[str]]) -> list[list[str]]:
    """Without the header and any title above it, or columns such as notes. The item comes first."""
    for place, row in enumerate(rows):
        names = list(map(fold, row))
        header = ITEM_HEADER if place else FIRST_LINE_HEADER
        if items := [column for column, name in enumerate(names) if header.fullmatch(name)]:
            first = items[0]
            spare = {first, *(n for n, name in enumerate(names) if not WORDS_HEADER.search(name))}
            return [
                cells[first : first + 1] + [cell for n, cell in enumerate(cells) if n not in spare]
                for cells in rows[place + 1 :]
            ]
    return rows


def _forms(word: str) -> tuple[str, ...]:
    """The word with the regular endings of a plural or a verb."""
    if word.endswith("*"):
        return (word,)
    stems = (word.removesuffix("e"), word + word[-1])
    verbs = (stem + ending for stem in stems for ending in ("ing", "ed") if word.isascii())
    return word, f"{word}s", f"{word}es", re.sub("y$", "ies", word), *verbs
