"""`.txt` files: mostly typed or recognised speech, but also any other format under that name."""

import re
from pathlib import Path

from deltaknn_cli.readers.contents import Contents, bare_text
from deltaknn_cli.readers.formats import chat, damaged, delimited, subtitles, text_of
from deltaknn_cli.readers.limits import check_length
from deltaknn_cli.readers.roles import role_among_speakers

_CHAT = re.compile(r"^(?:@Begin\b|@Participants:|\*[A-Z]{3}:)", re.MULTILINE)
_NAME_AND_TAB = re.compile(r"^(?:[\d:.]+\t)?(\w+(?: \d+)?)\t(?=\s*[^\s:])", re.MULTILINE)
_SUBTITLES = re.compile(r"\s*(?:WEBVTT|\d+\s+[\d:,.]+ --> )")


def read(path: Path) -> Contents:
    text = text_of(path)
    if text.startswith("{\\rtf"):
        raise damaged(path, "text", "it is rich text (RTF), not plain text")
    if _CHAT.search(text):
        return chat.parse(text, path)
    if _SUBTITLES.match(text):
        return subtitles.parse(text, path)
    if delimited.has_header(text):
        return delimited.parse(text, path)
    check_length(text, str(path))
    # A tab after a name stands for a colon.
    return bare_text(_NAME_AND_TAB.sub(_name_or_word, text))


def _name_or_word(found: re.Match[str]) -> str:
    return f"{found[1]}: " if role_among_speakers(found[1]) else found[0]
