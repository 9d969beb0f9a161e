"""One module per file format, each with `read(path) -> Contents`."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.contents import Contents
from deltaknn_cli.readers.limits import check_file_size

# Of one recording in several formats, the earliest here is kept.
FORMATS = {
    ".cha": "chat",
    ".eaf": "elan",
    ".textgrid": "textgrid",
    ".docx": "word",
    ".json": "json_files",
    ".vtt": "subtitles",
    ".srt": "subtitles",
    ".txt": "text",
    ".jsonl": "json_files",
    ".ndjson": "json_files",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".csv": "delimited",
    ".tsv": "delimited",
}


def read_file(path: Path, as_table: bool = False) -> Contents:
    check_file_size(path)
    name = FORMATS.get(path.suffix.lower(), "text")
    module = import_module(f"{__name__}.{'delimited' if as_table and name == 'text' else name}")
    contents: Contents = module.read(path)
    return contents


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
