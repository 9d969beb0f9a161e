"""CHAT files: headers, gems and main tiers. Hand-edited files are read as they were meant."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from deltaknn_cli.core.transcript_sources import provenance_facts
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import ParsedTranscript, Turn
from deltaknn_cli.readers.formats import damaged, text_of
from deltaknn_cli.readers.formats.chat_codes import CodeError, as_spoken, timed_words
from deltaknn_cli.readers.limits import check, check_text, limited_turns

MAX_OPEN_GEMS = 100
SIGNATURE = re.compile(r"(?s:.*?)^(?:@Begin\b|@Participants:|\*[A-Z]{3}:)", re.MULTILINE)

_TIER = re.compile(
    r"\s*+(?:(?P<name>[*%] ?[\w+&.#'-]+|@[\w' -]+?) ?:"
    r"|(?P<bare>@\w+\s*$|@New \w+|[*%][A-Za-z]{3}\s))"
    r"|(?P<starless>[A-Z]{3}\d?):"
)
_ID_FIELDS = ("language", "corpus", "code", "age", "sex", "group", "ses", "role", "education")

_Tier = tuple[int, str, str]


def read(path: Path) -> ParsedTranscript:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> ParsedTranscript:
    check_text(text, path)
    tiers = list(_tiers(text))
    turns = list(limited_turns(_turns(tiers, path), path))
    if not turns:
        raise damaged(path, "CHAT", "no line starts with a speaker like *PAR:")
    headers: dict[str, dict[str, str]] = defaultdict(dict)
    for _, name, content in tiers:
        for header in _speaker_headers(name, content) if name in ("@ID", "@PARTICIPANTS") else ():
            headers[header.pop("code", "").upper()] |= header
    dates = [content for _, name, content in tiers if name == "@DATE"]
    facts = {"date": dates[0]} if dates else {}
    facts |= provenance_facts(
        (content for _, name, content in tiers if name == "@COMMENT"),
        ((name[1:], content) for _, name, content in tiers if name.startswith("*")),
    )
    return ParsedTranscript(
        turns, headers=headers, facts=facts, is_clean=True, may_be_cut=_stops_short(text, tiers)
    )


def _stops_short(text: str, tiers: list[_Tier]) -> bool:
    """Whether a file may be cut off.

    A file that is typed by hand may lack its `@End`, but not one that a program laid out.
    """
    names = [name for _, name, _ in tiers]
    is_within_a_line = not re.search(r"[\n.?!\x15\]] *\Z", text[-20:])
    is_laid_out = re.search(r"^@(?:ID|Participants|Languages):\t", text, re.MULTILINE)
    return "@BEGIN" in names and "@END" not in names and bool(is_laid_out or is_within_a_line)


def _tiers(text: str) -> Iterator[_Tier]:
    """Each tier's line number, name and content, with continuation lines joined."""
    start, name, parts = 0, "", list[str]()
    for number, line in enumerate(text.split("\n"), 1):
        if match := _TIER.match(line):
            yield start, name, " ".join(parts)
            written = match["name"] or match["bare"] or f"*{match['starless']}"
            start, name, parts = number, "".join(written.upper().split()), [line[match.end() :]]
        else:
            parts.append(line)
    yield start, name, " ".join(parts)


def _turns(tiers: list[_Tier], path: Path) -> Iterator[Turn]:
    gems: tuple[str, ...] = ()
    lazy_gem: tuple[str, ...] = ()
    word_tiers = _word_tiers(tiers)
    for number, name, content in tiers:
        if name == "@G":
            lazy_gem = (one_line(content) or "(unnamed)",)
        elif name == "@BG":
            gems, lazy_gem = (*gems, *filter(None, [one_line(content)])), ()
            check(len(gems), MAX_OPEN_GEMS, "gems open at once", path, "End each with @Eg.")
        elif name == "@EG":
            closed = one_line(content).lower()
            ended = [gem for gem in gems if gem.lower() == closed] or gems[-1:]
            gems, lazy_gem = tuple(gem for gem in gems if gem not in ended), ()
        elif name.startswith("*"):
            words = timed_words(word_tiers[number]) if number in word_tiers else ()
            try:
                yield as_spoken(Turn(content, name[1:], None, None, number, gems + lazy_gem, words))
            except CodeError as error:
                raise damaged(path, "CHAT", f"line {number} {error}") from error


def _word_tiers(tiers: list[_Tier]) -> dict[int, str]:
    """The `%wor` tiers, by the line of the utterance that each belongs to."""
    utterance, word_tiers = 0, {}
    for number, name, content in tiers:
        if name.startswith("*"):
            utterance = number
        elif name in ("%WOR", "%XWOR", "%XTIMES"):
            word_tiers[utterance] = content
    return word_tiers


def _speaker_headers(name: str, content: str) -> list[dict[str, str]]:
    if name == "@ID":
        fields = zip(_ID_FIELDS, map(str.strip, one_line(content).split("|")), strict=False)
        return [{key: value for key, value in fields if value}]
    return [
        {"code": words[0], "name": " ".join(words[1:-1]), "role": words[-1]}
        for words in map(str.split, one_line(content).split(","))
        if words
    ]
