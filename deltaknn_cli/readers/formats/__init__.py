"""One module per file format, each with `read(path) -> Contents`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from deltaknn_cli.core.decoding import read_text
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.cleaning import without_escapes
from deltaknn_cli.readers.contents import Contents
from deltaknn_cli.readers.limits import check_file_size

# Of one recording in several formats, the earliest here is kept.
FORMATS = {
    ".cha": "chat",
    ".slt": "salt",
    ".eaf": "elan",
    ".textgrid": "textgrid",
    ".docx": "word",
    ".odt": "opendocument",
    ".rtf": "rtf",
    ".json": "json_files",
    ".vtt": "subtitles",
    ".srt": "subtitles",
    ".txt": "text",
    ".md": "text",
    ".pdf": "pdf",
    ".jsonl": "json_files",
    ".ndjson": "json_files",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".xls": "binary_tables",
    ".ods": "binary_tables",
    ".sav": "binary_tables",
    ".dta": "binary_tables",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".tab": "delimited",
    ".table": "delimited",
}
# Words of another script, or UTF-16 without its mark, read as Windows-1252.
_NO_LANGUAGE = re.compile(r"[\xb0-\xd6\xd8-\xff][\xa1-\xff]{3}|[\x81-\x9d‚ƒ][^ ]‚|[^\0]\0[^\0]\0")


class UnreadableError(DeltaKnnError):
    """The file is sound, but must be converted before its words can be read."""

    def __init__(self, path: Path, remedy: str) -> None:
        super().__init__(f"{path} cannot be read as it is.", f"To have it read, {remedy}.")
        self.path, self.remedy = path, remedy


def read_file(path: Path, as_table: bool = False) -> Contents:
    check_file_size(path)
    if not path.stat().st_size:
        raise DeltaKnnError(f"{path} is empty.", "Fill it in or leave it out.")
    name = FORMATS.get(path.suffix.lower(), "text")
    module = import_module(f"{__name__}.{'delimited' if as_table and name == 'text' else name}")
    contents: Contents = module.read(path)
    return contents


def text_of(path: Path) -> str:
    """A text file with every kind of line end as `\\n`."""
    text = read_text(path)
    sample = "" if text.isascii() and "\0" not in text else text[:20_000]
    if len(_NO_LANGUAGE.findall(sample)) > 1 + len(sample) // 500:
        raise DeltaKnnError(
            f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark.",
            "Save it again as UTF-8.",
        )
    return re.sub(r"\r\r?\n|\r", "\n", without_escapes(text)).replace("\0", "").lstrip("\ufeff")


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Libraries fail on damaged files in many ways, with messages that quote the file."""
    try:
        yield
    except (DeltaKnnError, PermissionError):
        raise
    except Exception as error:
        raise damaged(path, kind) from error


def damaged(path: Path, kind: str, cause: str = "it is cut short or damaged") -> DeltaKnnError:
    return DeltaKnnError(
        f"{path} is not a valid {kind} file: {cause}.", "Correct it, or export it again."
    )
