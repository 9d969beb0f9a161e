"""The files under the given paths, less the litter."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.readers.corpora import PITT_TASKS, other_task
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.limits import MAX_NESTING
from deltaknn_cli.readers.options import Skipped

AUDIO = "audio or video, which must be transcribed first"
MEDIA = {".wav", ".mp3", ".m4a", ".flac", ".ogg", ".opus", ".aac", ".wma", ".aif", ".aiff"}
MEDIA |= {".mp4", ".mov", ".avi", ".mkv", ".webm"}

_HIDDEN = "a hidden or system file"
_CONVERTIBLE = dict.fromkeys((".doc", ".rtf", ".odt", ".pages", ".pdf"), "save it as .docx or .txt")
_CONVERTIBLE |= dict.fromkeys((".xls", ".ods", ".numbers"), "save it as .xlsx or .csv")
_CONVERTIBLE |= dict.fromkeys((".zip", ".gz", ".tgz", ".tar", ".7z"), "unpack it")
_SYSTEM = re.compile(r"\..*|~\$.*|__MACOSX|Thumbs\.db|desktop\.ini", re.IGNORECASE)
_ABOUT = re.compile(r"\d*[_ -]?(?:read[_ -]?me|licen[cs]e|changelog|copying)(?![a-z]).*", re.I)


@dataclass(frozen=True)
class File:
    path: Path
    folders: tuple[str, ...]
    """The names that may give its label, outermost first."""


Found = File | Skipped | DeltaKnnError


def find_files(paths: Sequence[Path], gem: str | None) -> Iterator[Found]:
    seen: set[Path] = set()
    for path in paths:
        yield from _walk(path, _folders_around(path), gem, seen)


def without_extension(name: str) -> str:
    """The id of the recording that a table names by its file."""
    file = PureWindowsPath(name)
    return file.stem if file.suffix.lower() in (*FORMATS, *MEDIA) else name


def _walk(
    path: Path, folders: tuple[str, ...], gem: str | None, seen: set[Path]
) -> Iterator[Found]:
    try:
        is_folder = stat.S_ISDIR(path.stat().st_mode)
        children = sorted(path.iterdir()) if is_folder else []
    except OSError as error:
        yield unreadable(error)
        return
    # Links may lead in a circle, and a file may be named twice.
    if (key := path.resolve() if is_folder else path.absolute()) in seen:
        return
    seen.add(key)
    if not is_folder:
        reason = _reason_to_skip(path, gem)
        yield Skipped(str(path), reason) if reason else File(path, folders)
    elif len(folders) > MAX_NESTING:
        yield DeltaKnnError(f"{path} is over {MAX_NESTING} folders deep.", "Move it up.")
    else:
        for child in children:
            if _SYSTEM.fullmatch(child.name):
                yield Skipped(str(child), _HIDDEN)
            else:
                yield from _walk(child, (*folders, path.name), gem, seen)


def unreadable(error: OSError) -> DeltaKnnError:
    if isinstance(error, FileNotFoundError):
        return DeltaKnnError(f"{error.filename} does not exist.", "Check the path.")
    return DeltaKnnError(
        f"{error.filename} cannot be read: {error.strerror}.", "Check the path and its permissions."
    )


def _folders_around(path: Path) -> tuple[str, ...]:
    """Folders further up, such as a project named `dementia`, say nothing about a file."""
    folder = Path(os.path.normpath(path.absolute()))
    folder = folder if path.is_dir() else folder.parent
    if folder.name.casefold() in (*PITT_TASKS, "transcripts", "transcription"):
        return folder.parent.name, folder.name
    return (folder.name,)


def _reason_to_skip(path: Path, gem: str | None) -> str | None:
    suffix = path.suffix.lower()
    if _SYSTEM.fullmatch(path.name):
        return _HIDDEN
    if _ABOUT.fullmatch(path.name):
        return "a README or licence"
    if suffix in MEDIA:
        return AUDIO
    if suffix in _CONVERTIBLE:
        return f"a {suffix} file; {_CONVERTIBLE[suffix]} to have it read"
    if suffix not in FORMATS:
        return "not a known transcript format"
    if not path.is_file():
        return "not a regular file"
    if task := other_task(path, gem):
        return f"belongs to the task {task}, not {gem}; --gem {task} reads it"
    return None
