"""Speakers typed at the start of lines. A colon alone does not make one: `Urgent: call me`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import TIME
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.roles import Role, role_among_speakers, role_of

_STAMP = rf"[\[(]?{TIME}(?: ?-+>? ?{TIME})?[\])]?"
_LEAD = rf"(?:{_STAMP}(?: -)? |\d{{1,3}}[.)]? |[-*>\u2022]{{1,2}} ?)?"
_NAME = r"(?P<name>[^\W\d_][\w.,'\u2019()/#@ -]{0,39}?)"
_WITH_COLON = re.compile(rf"{_LEAD}\[?{_NAME}\]?(?: {_STAMP})?\** ?[:\uff1a](?!//|\d\d\b)\** ?")
_WITH_TIME = re.compile(rf"{_NAME} {_STAMP}$")
_ROLE_ONLY = re.compile(rf"{_LEAD}[\[(]?{_NAME}(?:[\])] ?| [-\u2013\u2014] |$)")
_INLINE = re.compile(
    rf"(?<=\s)(?=[*\[]?(?:{'|'.join(role.value for role in Role)})(?:[ _]?\d+)?\]?:)", re.IGNORECASE
)
_FIELD = re.compile(
    r"(?:(?:participant|patient|subject|study|record|interview|recording|file|session) )?"
    r"(?:id|no\.?|number|code|name|date|time)|age|sex|gender|dob|visit|session|task|file|title"
    r"|date of \w+|duration|location|site|diagnosis|dx|group|label|mmse|moca|education"
    r"|transcriber|transcribed by|notes?|comments?",
    re.IGNORECASE,
)
_CODE = re.compile(r"[#A-Za-z_-]*\d[\w-]*")


def attribute(turns: Sequence[Turn], spoken: bool, wanted: str | None) -> tuple[list[Turn], bool]:
    """The turns with their speakers, and whether lines such as a heading were left out.

    A line with no speaker goes on with the turn before it.
    """
    if not any(turn.speaker for turn in turns):
        lines = [line for turn in turns for line in _split_at_roles(turn.text)]
        body = _without_fields(lines) if spoken else lines
        turns = _named(body, spoken, wanted)
        headed = len(body) < len(lines)
    else:
        headed = False
    if not any(turn.speaker for turn in turns):
        return list(turns), headed
    attributed: list[Turn] = []
    for turn in turns:
        if turn.speaker or attributed:
            attributed.append(replace(turn, speaker=turn.speaker or attributed[-1].speaker))
    return attributed, headed or len(attributed) < len(turns)


def _split_at_roles(line: str) -> Iterator[str]:
    """A dialogue pasted into one cell has lost its line breaks."""
    name, _ = _prefix(line)
    start = 0
    for found in _INLINE.finditer(line) if role_of(name) else ():
        before = line[start : found.start()]
        if ":" in before and not line[found.end()].islower():
            yield before.strip()
            start = found.start()
    yield line[start:]


def _prefix(line: str) -> tuple[str, str]:
    found = _WITH_COLON.match(line) or _WITH_TIME.match(line)
    if not found and (found := _ROLE_ONLY.match(line)) and not role_of(found["name"]):
        found = None
    if not found or len(found["name"].split()) > 5:
        return "", line
    return found["name"].strip(), line[found.end() :]


def _without_fields(lines: list[str]) -> list[str]:
    """`Date: ...` and `Participant: 007` describe the recording, and may hold its label."""
    kept: list[str] = []
    talking = False
    for line in lines:
        name, rest = _prefix(line)
        names_participant = not talking and role_of(name) and _CODE.fullmatch(rest)
        if not (names_participant or _FIELD.fullmatch(name)):
            kept.append(rest if fold(name) in ("transcript", "transcription") else line)
            talking = talking or (bool(name) and len(rest.split()) > 3)
    return kept


def _named(lines: list[str], spoken: bool, wanted: str | None) -> list[Turn]:
    prefixed = [_prefix(line) for line in lines]
    speakers = _speakers([name for name, _ in prefixed], spoken, wanted)
    return [
        Turn(rest, name) if name in speakers else Turn(line)
        for line, (name, rest) in zip(lines, prefixed, strict=True)
    ]


def _speakers(prefixes: list[str], spoken: bool, wanted: str | None) -> set[str]:
    counts = Counter(filter(None, prefixes))
    certain = {name for name in counts if role_of(name) or fold(name) == fold(wanted or "")}
    if not counts or not (certain or spoken):
        return certain
    body = prefixes[prefixes.index(next(iter(counts))) :]
    every_line = len(body) > 1 and all(body)
    names = {name for name in counts if all(word[0].isupper() for word in _letters(name))}
    likely = {name for name in names if role_among_speakers(name)}
    likely |= {name for name in counts if counts[name] > 1 and (every_line or name in names)}
    if every_line or certain:
        likely |= {name for name in names if every_line or name.isupper() or " " in name}
    return certain | likely


def _letters(name: str) -> list[str]:
    return re.findall(r"(?<![\w'\u2019(/])[^\W\d_]+", name)
