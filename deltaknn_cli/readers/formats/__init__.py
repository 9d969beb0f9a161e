"""The file formats. To add one, write a module here and its line in `FILE_FORMATS`.

A module has `read(path)`, which gives a transcript's turns or a table's sheets.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from deltaknn_cli.core.decoding import read_text
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.cleaning import without_escapes
from deltaknn_cli.readers.contents import Contents
from deltaknn_cli.readers.limits import check_file_size


class FileFormat(NamedTuple):
    """A file format: the module that reads it, and the suffixes that it is known by."""

    module: str
    """Its name in this package. It is imported on first use, as some libraries load slowly."""
    suffixes: str
    has_signature: bool = False
    """The module has a `SIGNATURE` and `parse(text, path)`, so it is found under `.txt` too."""
    holds_other_documents: bool = False
    """Labs keep their papers, forms and protocols in this format too."""

    def reader(self) -> ModuleType:
        return import_module(f"{__name__}.{self.module}")


# Of one recording in several formats, the earliest here is kept.
FILE_FORMATS = (
    FileFormat("chat", ".cha", has_signature=True),
    FileFormat("salt", ".slt", has_signature=True),
    FileFormat("elan", ".eaf"),
    FileFormat("textgrid", ".textgrid", has_signature=True),
    FileFormat("word", ".docx"),
    FileFormat("opendocument", ".odt", holds_other_documents=True),
    FileFormat("rtf", ".rtf", has_signature=True, holds_other_documents=True),
    FileFormat("json_files", ".json", has_signature=True),
    FileFormat("subtitles", ".vtt .srt", has_signature=True),
    FileFormat("text", ".txt"),
    FileFormat("text", ".md", holds_other_documents=True),
    FileFormat("pdf", ".pdf", holds_other_documents=True),
    FileFormat("json_files", ".jsonl .ndjson"),
    FileFormat("excel", ".xlsx .xlsm"),
    FileFormat("binary_tables", ".xls .ods .sav .dta"),
    FileFormat("delimited", ".csv .tsv .tab .table"),
)
FORMATS = {suffix: format_ for format_ in FILE_FORMATS for suffix in format_.suffixes.split()}
"""By suffix, in lower case."""


class UnreadableError(DeltaKnnError):
    """An error for a sound file that must be converted before its words can be read."""

    def __init__(self, path: Path, remedy: str) -> None:
        super().__init__(f"{path} cannot be read as it is.", f"To have it read, {remedy}.")
        self.path, self.remedy = path, remedy


def read_file(path: Path, as_table: bool = False) -> Contents:
    check_file_size(path)
    if not path.stat().st_size:
        raise DeltaKnnError(f"{path} is empty.", "Fill it in or leave it out.")
    format_ = FORMATS.get(path.suffix.lower(), FORMATS[".txt"])
    if as_table and format_.module == "text":
        format_ = FORMATS[".csv"]
    contents: Contents = format_.reader().read(path)
    return contents


def text_of(path: Path) -> str:
    """A file's text, with every kind of line end as `\\n`."""
    text = without_escapes(read_text(path))
    return re.sub(r"\r\r?\n|\r", "\n", text).replace("\0", "").lstrip("\ufeff")


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turns a library's failure into our own error.

    Libraries fail on damaged files in many ways, with messages that quote the file.
    """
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
