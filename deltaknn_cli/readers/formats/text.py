"""`.txt` files: mostly typed or recognised speech, but also any other format under that name."""

from pathlib import Path

from deltaknn_cli.readers.contents import Contents, bare_text
from deltaknn_cli.readers.formats import (
    chat,
    delimited,
    json_files,
    rtf,
    salt,
    subtitles,
    text_of,
    textgrid,
)
from deltaknn_cli.readers.limits import check_text


def read(path: Path) -> Contents:
    text = text_of(path)
    for kind in (rtf, chat, subtitles, salt, textgrid, json_files):
        if kind.SIGNATURE.match(text):
            contents: Contents = kind.parse(text, path)
            return contents
    if delimited.is_table(text):
        return delimited.parse(text, path)
    check_text(text, path)
    return bare_text(text)
