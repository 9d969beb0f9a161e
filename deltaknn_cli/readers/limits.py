"""Bounds far above real use, so that a wrong or damaged file is refused quickly."""

from pathlib import Path
from zipfile import ZipFile

from deltaknn_cli.core.errors import DeltaKnnError

MEGABYTE = 1_000_000
MAX_FILE_BYTES = 50 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
MAX_NESTING = 32
MAX_WORDS = 50_000
MAX_CHARACTERS = 2_000_000
MAX_ROWS = 500_000

_ONE_EACH = "Give one transcript per file or row."


def check_file_size(path: Path) -> None:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DeltaKnnError(
            f"{path} is larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB.", "Split it."
        )


def check_unpacked_size(path: Path) -> None:
    with ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise DeltaKnnError(
            f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // MEGABYTE} MB.",
            "Save a copy that holds only the transcripts.",
        )


def check_characters(text: str, source: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise DeltaKnnError(
            f"{source} is longer than the limit of {MAX_CHARACTERS:,} characters.", _ONE_EACH
        )


def check_length(text: str, source: str) -> None:
    check_characters(text, source)
    if len(text.split()) > MAX_WORDS:
        raise DeltaKnnError(f"{source} is longer than the limit of {MAX_WORDS:,} words.", _ONE_EACH)


def check_rows(count: int, path: Path) -> None:
    if count > MAX_ROWS:
        raise DeltaKnnError(
            f"{path} has more than the limit of {MAX_ROWS:,} rows.",
            "Split it, or delete the formatted but empty rows at its end.",
        )
