"""Bounds far above real use, so that a wrong or damaged file is refused quickly."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar
from zipfile import ZipFile

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.contents import Turn

MEGABYTE = 1_000_000
MAX_FILE_BYTES = 50 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_NESTING = 32
MAX_WORDS = 50_000
MAX_CHARACTERS = 2_000_000
MAX_LINES = 200_000
MAX_PARAGRAPHS = 50_000
MAX_TAGS = 2_000_000
MAX_PAGES = 500
MAX_ROWS = 500_000
MAX_COLUMNS = 16_384
MAX_CELLS = 10_000_000

ONE_EACH = "Give one transcript per file or row."
_TRIM = "Split it, or delete the rows and columns that are not needed, even if they look empty."

Row = TypeVar("Row", bound=Sequence[object])


def check(count: int, limit: int, unit: str, source: object, fix: str = ONE_EACH) -> None:
    if count > limit:
        raise DeltaKnnError(f"{source} has more than the limit of {limit:,} {unit}.", fix)


def check_file_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DeltaKnnError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB.", "Split it."
        )


def check_unpacked_size(archive: ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise DeltaKnnError(
            f"{archive.filename} unpacks to more than the limit of "
            f"{MAX_UNPACKED_BYTES // MEGABYTE} MB.",
            "Save a copy that holds only the transcripts.",
        )


def check_xml_size(archive: ZipFile) -> None:
    """Refuses a word processor's file that is too large, before a library builds a tree of it."""
    check_unpacked_size(archive)
    parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
    paragraphs = sum(part.count(tag) for part in parts for tag in (b":p>", b":p/>")) // 2
    check(paragraphs, MAX_PARAGRAPHS, "paragraphs", archive.filename)
    check(sum(part.count(b"<") for part in parts), MAX_TAGS, "XML tags", archive.filename)


def check_text(text: str, source: object) -> None:
    check(len(text), MAX_CHARACTERS, "characters", source)
    check(text.count("\n"), MAX_LINES, "lines", source)


def limited_turns(turns: Iterable[Turn], source: object) -> Iterator[Turn]:
    """Passes the turns on, up to the limits.

    Counts as they come, since a short file can spell out a great many words.
    """
    characters = words = 0
    for count, turn in enumerate(turns, 1):
        check(characters := characters + len(turn.text), MAX_CHARACTERS, "characters", source)
        check(words := words + len(turn.text.split()), MAX_WORDS, "words", source)
        check(count, MAX_LINES, "lines", source)
        yield turn


def check_table(rows: int, columns: int, source: object) -> None:
    check(rows, MAX_ROWS, "rows", source, _TRIM)
    check(columns, MAX_COLUMNS, "columns", source, _TRIM)
    check(rows * columns, MAX_CELLS, "cells", source, _TRIM)


def limited_rows(rows: Iterable[Row], source: object) -> Iterator[Row]:
    cells = 0
    for count, row in enumerate(rows, 1):
        check(count, MAX_ROWS, "rows", source, _TRIM)
        check(len(row), MAX_COLUMNS, "columns", source, _TRIM)
        check(cells := cells + len(row), MAX_CELLS, "cells", source, _TRIM)
        yield row
