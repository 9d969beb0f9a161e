"""Speakers typed at the start of lines. A colon alone does not make one: `Urgent: call me`."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import TIME
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.roles import Role, role_among_speakers, role_of

_STAMP = rf"[\[(]?{TIME}(?: ?-+>? ?{TIME})?[\])]?"
_LEAD = rf"(?:{_STAMP}(?: -)? |\d{{1,3}}[.)]? |[-*>\u2022]{{1,2}} ?)?"
_NAME = r"(?P<name>[^\W\d_][\w.,'\u2019()/#@ -]{0,39}?)"
_WITH_COLON = re.compile(rf"{_LEAD}\[?{_NAME}\]?(?: {_STAMP})?\** ?[:\uff1a](?!//|\d\d\b)\** ?")
_WITH_TIME = re.compile(rf"{_NAME} {_STAMP}$")
_ROLE_ONLY = re.compile(rf"{_LEAD}[\[(]?{_NAME}(?:[\])] ?| [-\u2013\u2014] |(?<=\w)$)")
_INLINE = re.compile(
    rf"(?<=\s)(?=[*\[]?(?:{'|'.join(role.value for role in Role)})(?:[ _]?\d+)?\]?:)", re.IGNORECASE
)
_FIELD = re.compile(
    r"(?:(?:participant|patient|subject|study|record|interview|recording|file|session) )?"
    r"(?:id|no\.?|number|code|name|date|time)|age|sex|gender|dob|visit|session|task|file|title"
    r"|date of \w+|duration|location|site|diagnosis|dx|group|label|mmse|moca|education"
    r"|transcriber|picture|transcribed by|notes?|comments?",
    re.IGNORECASE,
)
_OPENER = re.compile(
    r"look|well|ok(?:ay)?|so|oh|um|uh|and|also|then|now|here|there|yes|no|first|second|third|next",
    re.IGNORECASE,
)
_NEVER_WRITING = re.compile(r"(?:PAR|INV)\b|(?i:participant|speaker[ _]\d)")
_CODE = re.compile(r"[#A-Za-z_-]*\d[\w-]*")


def attribute(
    turns: Sequence[Turn], spoken: bool, wanted: str | None
) -> tuple[list[Turn], list[str]]:
    """The turns with their speakers, and the lines that belong to none, such as a heading.

    A line with no speaker goes on with the turn before it.
    """
    left_out: list[str] = []
    if not any(turn.speaker for turn in turns):
        lines = [line for turn in turns for line in _split_at_roles(turn.text)]
        if spoken:
            lines, left_out = _without_fields(lines)
        turns = _named(lines, spoken, wanted)
        if not any(turn.speaker for turn in turns):
            return turns, left_out
    attributed: list[Turn] = []
    for turn in turns:
        if turn.speaker or attributed:
            attributed.append(turn if turn.speaker else Turn(turn.text, attributed[-1].speaker))
        else:
            left_out.append(turn.text)
    return attributed, left_out


def _split_at_roles(line: str) -> Iterator[str]:
    """A dialogue pasted into one cell has lost its line breaks."""
    name, _ = _prefix(line)
    start = 0
    for found in _INLINE.finditer(line) if role_of(name) else ():
        before = line[start : found.start()]
        if ":" in before and line[found.end()].islower() == name.islower():
            yield before.strip()
            start = found.start()
    yield line[start:]


def _prefix(line: str) -> tuple[str, str]:
    found = _WITH_COLON.match(line) or _WITH_TIME.match(line)
    if not found and (bare := _ROLE_ONLY.match(line)) and bare["name"][0].isupper():
        found = bare if role_of(bare["name"]) else None
    if not found or len(found["name"].split()) > 5:
        return "", line
    return found["name"].strip(), line[found.end() :]


def _without_fields(lines: list[str]) -> tuple[list[str], list[str]]:
    """`Date: ...` and `Participant: 007` describe the recording, and may hold its label."""
    kept, fields = [], []
    talking = False
    for line in lines:
        name, rest = _prefix(line)
        if _FIELD.fullmatch(name) or (not talking and role_of(name) and _CODE.fullmatch(rest)):
            fields.append(line)
        else:
            kept.append(rest if fold(name) in ("transcript", "transcription") else line)
            talking = talking or role_of(name) is Role.PARTICIPANT or (bool(name) and "?" in rest)
    return kept, fields


def _named(lines: list[str], spoken: bool, wanted: str | None) -> list[Turn]:
    prefixed = [_prefix(line) for line in lines]
    speakers = _speakers([name for name, _ in prefixed], spoken, wanted)
    return [
        Turn(rest, name) if name in speakers else Turn(line)
        for line, (name, rest) in zip(lines, prefixed, strict=True)
    ]


def _speakers(prefixes: list[str], spoken: bool, wanted: str | None) -> set[str]:
    counts = Counter(filter(None, prefixes))
    roles = set(filter(role_of, counts))
    asked = {name for name in counts if fold(name) == fold(wanted or "")}
    # In writing, a lone `Subject:` or `Doctor:` is part of the message.
    if not (spoken or asked or len(roles) > 1 or any(map(_NEVER_WRITING.match, roles))):
        return set()
    names = set(filter(_looks_like_a_name, counts))
    if len(prefixes) > 1 and all(prefixes):
        # Zoom puts a name, in whatever case its owner typed it, before every cue.
        names |= {name for name in counts if counts[name] > 1 or (names and not roles)}
    recurring = {name for name in names if counts[name] > 1}
    opens = bool(prefixes) and prefixes[0] in names
    is_dialogue = (
        roles
        or asked
        or (len(names) > 1 and (opens or recurring))
        or (opens and (recurring or " " in prefixes[0] or role_among_speakers(prefixes[0])))
    )
    return roles | asked | names if is_dialogue else set()


def _looks_like_a_name(prefix: str) -> bool:
    """`Jo Lee (she/her)` and `Jo's iPad` do; `Look` and `Two things` do not."""
    words = re.sub(r"\(.*\)|['\u2019]s .*|\b(?:de|van|von|der|da|la)\b", "", prefix).split()
    capitals = all(not word[0].islower() for word in words)
    return len(prefix) == 1 or (capitals and not _OPENER.fullmatch(prefix))
