"""The ways that people type a name at the start of a line."""

import re
from collections.abc import Iterator

from deltaknn_cli.readers.cleaning import TIME
from deltaknn_cli.readers.roles import Role, role_among_speakers, role_of

MOST_NAME_WORDS = 5

_STAMP = rf"[\[(]?{TIME}(?: ?-+>? ?{TIME})?[\])]?"
_LEAD = rf"(?:{_STAMP}(?: -)? |\d{{1,3}}[.)]? |[-*>\u2022]{{1,2}} ?)?"
_NAME = r"(?P<name>(?:[^\W\d_]|\+?\d{3})[\w.,'\u2019()/#@&| -]{0,59}?)"
_ASIDE = r"(?P<aside> ?[\[(][^][():]{1,60}[])])?"
WITH_COLON = re.compile(
    rf"{_LEAD}\[?{_NAME}\]?{_ASIDE}(?: {_STAMP})?\** ?[:\uff1a](?!//|\d\d\b)\** ?"
)
_WITH_TIME = re.compile(rf"{_NAME} {_STAMP}$")
_ROLE_ONLY = re.compile(rf"{_LEAD}[\[(]?{_NAME}(?:[\])] ?| [-\u2013\u2014] |(?<=\w)$)")
_ROLE = rf"(?i:{'|'.join(role.value for role in Role)})(?:[ _]?\d+)?"
_INLINE = re.compile(rf"(?<=\s)(?=(?:\*?{_ROLE}|\[{_ROLE}\]):)")
# Within a sentence, `I:` is the word drawn out.
_INLINE_INITIAL = re.compile(r"(?<=\s)(?=[PE]: )|(?<=[.?!]\s)(?=I: )")
_DEVICE_OR_KIN = re.compile(r"['\u2019]s (?:\w+|(?:iP|[A-Z])\w*(?: \w+){1,2})$")
_OPENER = re.compile(
    r"look|well|ok(?:ay)?|so|oh|um|uh|and|also|then|now|here|there|yes|no|first|second|third|next"
    r"|it|he|she|that",
    re.IGNORECASE,
)


def split_at_roles(line: str) -> Iterator[str]:
    """A dialogue pasted into one cell has lost its line breaks."""
    name, _ = prefix_of(line)
    start = 0
    pattern = _INLINE if role_of(name) else _INLINE_INITIAL
    for found in pattern.finditer(line) if role_among_speakers(name) else ():
        before = line[start : found.start()]
        if ":" in before and line[found.end()].islower() == name.islower():
            yield before.strip()
            start = found.start()
    yield line[start:]


def prefix_of(line: str) -> tuple[str, str]:
    """The name, which is empty if there is none, and the rest of the line."""
    found = WITH_COLON.match(line) or _WITH_TIME.match(line)
    if not found and (bare := _ROLE_ONLY.match(line)) and bare["name"][0].isupper():
        found = bare if role_of(bare["name"]) else None
    if not found:
        return "", line
    name = found["name"].strip()
    # `Patient (pointing)` is the patient, and `Jo (patient)` needs its aside.
    if not role_among_speakers(name):
        name += found.groupdict().get("aside") or ""
    if len(name.split()) > MOST_NAME_WORDS and not looks_like_a_name(name):
        return "", line
    return name, line[found.end() :]


def looks_like_a_name(prefix: str) -> bool:
    """`Jo Lee (she/her)` and `Jo's iPad` do; `Look` and `Two things` do not."""
    owner = _DEVICE_OR_KIN.sub("", re.sub(r" ?\(.*\)", "", prefix))
    words = re.sub(r"\b(?:of|de|van|von|der|da|la)\b", "", owner).split()
    capitals = all(not word[0].islower() for word in words)
    return len(prefix) == 1 or (capitals and not _OPENER.fullmatch(owner))
