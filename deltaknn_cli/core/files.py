"""Writing files, and finding those that come with deltaknn.

A file appears whole or not at all, and a new one is for its owner's eyes only.
"""

import glob
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError

PRIVATE = 0o600
PACKAGE = Path(__file__).parent.parent
SYNCED_FOLDER = re.compile(
    r"(OneDrive|Dropbox|Google ?Drive|My Drive|iCloud ?Drive|Mobile Documents|Box|Nextcloud)"
    r"(?: ?[-(].*)?"
)
SERVICES = {"My Drive": "Google Drive", "Mobile Documents": "iCloud"}


def synced_by(path: Path) -> str | None:
    """The service that copies this path's folder to its servers, going by the usual names."""
    matches = map(SYNCED_FOLDER.fullmatch, path.resolve().parent.parts)
    return next((SERVICES.get(match[1], match[1]) for match in matches if match), None)


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(path: Path, mode: int = PRIVATE) -> Iterator[Path]:
    """Gives an empty file to fill, which then takes the place of `path`."""
    with _draft_of(path, mode) as draft:
        yield draft
        if draft != path:
            with draft.open("r+b") as file:
                os.fsync(file)
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path.resolve())


def require_folder_for(path: Path) -> None:
    if not path.parent.is_dir():
        raise DeltaKnnError(f"There is no folder {path.parent}.", "Make it first.")


def require_writable(path: Path) -> None:
    with _draft_of(path):
        pass


def discard_drafts(path: Path, wildcards: bool = False) -> None:
    """Deletes what killed commands left of this file."""
    target = path.resolve()
    name = target.name if wildcards else glob.escape(target.name)
    for draft in target.parent.glob(f".{name}.{'?' * 8}.unfinished*"):
        draft.unlink(missing_ok=True)


@contextmanager
def _draft_of(path: Path, mode: int = PRIVATE) -> Iterator[Path]:
    with naming_failures(path):
        if path.is_char_device() or path.is_fifo():
            yield path
            return
        if path.is_dir() or (path.exists() and not os.access(path, os.W_OK)):
            raise OSError("It is a folder" if path.is_dir() else "It is read-only")
        discard_drafts(path)
        target = path.resolve()
        draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.unfinished")
        try:
            draft.touch(mode, exist_ok=False)
            yield draft
        finally:
            with suppress(OSError):
                draft.unlink()


@contextmanager
def naming_failures(path: Path) -> Iterator[None]:
    """A full disk's error names no file."""
    try:
        yield
    except OSError as error:
        raise DeltaKnnError(
            f"{path} cannot be written. {error.strerror or error}.",
            "Any earlier file of that name is unchanged. Check the folder, its permissions and "
            "its free space, or choose another name.",
        ) from error


def bundled(folder: str) -> Path:
    """A top-level folder, which a wheel holds inside the package and a checkout beside it."""
    in_wheel = PACKAGE / "bundled" / folder
    return in_wheel if in_wheel.is_dir() else PACKAGE.parent / folder
