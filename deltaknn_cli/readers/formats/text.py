"""`.txt` files: mostly typed or recognised speech, but also any other format under that name."""

from pathlib import Path

from deltaknn_cli.readers.contents import Contents, bare_text
from deltaknn_cli.readers.formats import FILE_FORMATS, delimited, text_of
from deltaknn_cli.readers.limits import check_text

_READERS = [format_.reader() for format_ in FILE_FORMATS if format_.has_signature]


def read(path: Path) -> Contents:
    """Reads the file as the format that it really is.

    One format may hold another, as RTF may hold CHAT, so the first signature in it decides.
    """
    text = text_of(path)
    ends = {reader: match.end() for reader in _READERS if (match := reader.SIGNATURE.match(text))}
    if ends:
        contents: Contents = min(ends, key=ends.__getitem__).parse(text, path)
        return contents
    if delimited.is_table(text):
        return delimited.parse(text, path)
    check_text(text, path)
    return bare_text(text)
