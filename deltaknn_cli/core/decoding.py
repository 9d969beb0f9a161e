"""Bytes as people save them, turned into text."""

from pathlib import Path

import charset_normalizer

from deltaknn_cli.core.errors import DeltaKnnError


def read_text(path: Path) -> str:
    # Left to choose among all encodings, the library misreads short cp1252 files. The threshold
    # of oddness leaves room for CHAT's time bullets.
    matches = charset_normalizer.from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=0.3
    )
    # Its own `best` takes UTF-8 for cp1252 over one rare symbol, such as a euro sign.
    match = min(matches, key=lambda each: each.encoding == "cp1252", default=None)
    if match is None:
        raise DeltaKnnError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252.", "Save it again as UTF-8."
        )
    return str(match)
