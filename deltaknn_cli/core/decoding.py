"""Bytes as people save them, turned into text."""

import logging
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError

ENCODINGS = ["utf-8", "windows-1252"]

# Its complaint would only come before our own.
logging.getLogger("bs4.dammit").disabled = True


def read_text(path: Path) -> str:
    """A byte-order mark decides, or else the first encoding in which the bytes are valid."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS)
    is_known = str(decoded.original_encoding).startswith(("utf", *ENCODINGS))
    if decoded.unicode_markup and (decoded.contains_replacement_characters or not is_known):
        raise DeltaKnnError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252.", "Save it again as UTF-8."
        )
    return decoded.unicode_markup or ""
