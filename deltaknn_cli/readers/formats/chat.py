"""CHAT files: headers, gems and main tiers. Hand-edited files are read as they were meant."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from deltaknn_cli.readers.chat_codes import CodeError, spoken_words
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import Recording, Turn
from deltaknn_cli.readers.formats import damaged, text_of
from deltaknn_cli.readers.limits import check_characters

_TIER = re.compile(
    r"\s*(?:(?P<name>[*%] ?[\w-]+|@[\w' -]+?) ?:|(?P<bare>@\w+\s*$|@New \w+|[*%][A-Za-z]{3}\s))"
    r"|(?P<starless>[A-Z]{3}\d?):"
)
_ID_FIELDS = ("language", "corpus", "code", "age", "sex", "group", "ses", "role", "education")


def read(path: Path) -> Recording:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> Recording:
    check_characters(text, str(path))
    turns = []
    headers: dict[str, dict[str, str]] = defaultdict(dict)
    gems: tuple[str, ...] = ()
    lazy_gem: tuple[str, ...] = ()
    for number, name, content in _tiers(text):
        match name:
            case "@G":
                lazy_gem = (one_line(content) or "(unnamed)",)
            case "@BG":
                gems, lazy_gem = (*gems, *filter(None, [one_line(content)])), ()
            case "@EG":
                ended = [gem for gem in gems if gem.lower() == one_line(content).lower()]
                gems, lazy_gem = tuple(g for g in gems if g not in (ended or gems[-1:])), ()
            case "@ID" | "@PARTICIPANTS":
                for header in _speaker_headers(name, one_line(content)):
                    headers[header.pop("code", "").upper()] |= header
            case _ if name.startswith("*"):
                try:
                    turns.append(Turn(spoken_words(content), name[1:], (*gems, *lazy_gem)))
                except CodeError as error:
                    raise damaged(path, "CHAT", f"line {number} {error}") from error
    if not turns:
        raise damaged(path, "CHAT", "no line starts with a speaker like *PAR:")
    return Recording(turns, headers=headers)


def _tiers(text: str) -> Iterator[tuple[int, str, str]]:
    """Each tier's line number, name and content, with continuation lines joined."""
    start, name, parts = 0, "", list[str]()
    for number, line in enumerate(text.split("\n"), 1):
        if found := _TIER.match(line):
            yield start, name, " ".join(parts)
            written = found["name"] or found["bare"] or f"*{found['starless']}"
            start, name, parts = number, "".join(written.upper().split()), [line[found.end() :]]
        else:
            parts.append(line)
    yield start, name, " ".join(parts)


def _speaker_headers(name: str, content: str) -> list[dict[str, str]]:
    if name == "@ID":
        fields = zip(_ID_FIELDS, map(str.strip, content.split("|")), strict=False)
        return [{key: value for key, value in fields if value}]
    return [
        {"code": words[0], "name": " ".join(words[1:-1]), "role": words[-1]}
        for words in map(str.split, content.split(","))
        if words
    ]
