"""Lines that describe a recording and are no part of it. They may hold a name or the label."""

import re

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.prefixes import WITH_COLON, prefix_of
from deltaknn_cli.readers.roles import Role, role_among_speakers, role_of

_FIELD = re.compile(
    r"(?:(?:participant|patient|subject|study|record|interview|recording|file|session) )?"
    r"(?:id|no\.?|number|code|name|date|time)|age|sex|gender|dob|visit|session|task|file|title"
    r"|date of \w+|duration|location|site|diagnosis|dx|group|label|mmse|moca|education"
    r"|transcriber|picture|transcribed by|notes?|comments?",
    re.IGNORECASE,
)
NOTES = re.compile(r"(?:\w+ )?(?:notes?|comments?)", re.IGNORECASE)
_CODE_OR_NAME = re.compile(
    r"(?:[#A-Za-z_-]*\d[\w-]*|(?:[A-Z][a-z]+|(?:[A-Z]|Mrs?|Ms|Dr)\.?)(?: [A-Z][a-z'-]+){1,2})"
    r"(?: \([^()]*\))?"
)
_SIGN_OFF = re.compile(
    r".{1,60} (?:started|stopped) transcription|transcribed by .{1,60}"
    r"|\W*end of (?:recording|transcript|interview)\W*",
    re.IGNORECASE,
)


def without_fields(lines: list[str]) -> tuple[list[str], list[str]]:
    """The lines of speech, and those such as `Date: ...` and `Participant: 007`."""
    start, end = int(_is_titled(lines)), _closing_notes(lines)
    kept, fields = [], lines[:start] + lines[end:]
    talking = False
    for line in lines[start:end]:
        name, rest = prefix_of(line)
        introduces = not talking and role_of(name) and _CODE_OR_NAME.fullmatch(rest)
        if introduces or _FIELD.fullmatch(name) or _SIGN_OFF.fullmatch(line):
            fields.append(line)
        else:
            kept.append(rest if fold(name) in ("transcript", "transcription") else line)
            is_turn = name and ("?" in rest or len(rest.split()) > 2)
            talking = bool(talking or is_turn or role_among_speakers(name) is Role.PARTICIPANT)
    return kept, fields


def _closing_notes(lines: list[str]) -> int:
    """Where notes start below the last turn of a dialogue, or else the end."""
    names = [prefix_of(line)[0] for line in lines]
    is_note = [bool(NOTES.fullmatch(name)) for name in names]
    turns = [i for i, name in enumerate(names) if role_among_speakers(name) and not is_note[i]]
    spoke = any(not _CODE_OR_NAME.fullmatch(prefix_of(lines[i])[1]) for i in turns)
    below = range(turns[-1], len(lines)) if spoke else ()
    return next((i for i in below if is_note[i]), len(lines))


def _is_titled(lines: list[str]) -> bool:
    """`Participant 14 - Cookie Theft` is no turn if the turns below it have colons."""
    if not lines or WITH_COLON.match(lines[0]):
        return False
    name, _ = prefix_of(lines[0])
    below = (found["name"] for found in map(WITH_COLON.match, lines) if found)
    return bool(role_of(name) is Role.PARTICIPANT and re.search(r"\d", name)) and any(
        map(role_among_speakers, below)
    )
