"""Bytes as people save them, turned into text."""

import logging
import re
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError

ENCODINGS = ["utf-8", "windows-1252"]

# Nearly any bytes are valid Windows-1252. This is what another script, or UTF-16 without its
# mark, looks like in it.
_NO_LANGUAGE = re.compile(
    r"[\xb0-\xd6\xd8-\xff][\xa1-\xff]{3}|[\x81-\x9d\u201a\u0192][^ ]\u201a|[^\0]\0[^\0]\0"
)

# Its complaint would only come before our own.
logging.getLogger("bs4.dammit").disabled = True


def read_text(path: Path) -> str:
    """A byte-order mark decides, or else the first encoding in which the bytes are valid.

    No other encoding is guessed at, since a short text is often guessed wrong.
    """
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(path.read_bytes(), user_encodings=ENCODINGS)
    text = decoded.unicode_markup or ""
    is_guessed = not str(decoded.original_encoding).startswith(("utf", *ENCODINGS))
    if text and (is_guessed or decoded.contains_replacement_characters or _is_garbled(text)):
        raise DeltaKnnError(
            f"{path} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark.",
            "Save it again as UTF-8.",
        )
    return text


def _is_garbled(text: str) -> bool:
    sample = "" if text.isascii() and "\0" not in text else text[:20_000]
    return len(_NO_LANGUAGE.findall(sample)) > 1 + len(sample) // 500
