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
    prefixed = list(map(prefix_of, lines))
    start = 1 if lines and _is_title(prefixed[0][0], lines) else 0
    end = _closing_notes(prefixed)
    kept, fields = [], lines[:start] + lines[end:]
    talking = False
    for line, (name, rest) in zip(lines[start:end], prefixed[start:end], strict=True):
        introduces = not talking and role_of(name) and _CODE_OR_NAME.fullmatch(rest)
        if introduces or _FIELD.fullmatch(name) or _SIGN_OFF.fullmatch(line):
            fields.append(line)
        else:
            kept.append(rest if fold(name) in ("transcript", "transcription") else line)
            is_turn = name and ("?" in rest or len(rest.split()) > 2)
            talking = bool(talking or is_turn or role_among_speakers(name) is Role.PARTICIPANT)
    return kept, fields


def _closing_notes(prefixed: list[tuple[str, str]]) -> int:
    """Where notes start below the last turn of a dialogue, or else the end."""
    notes = [i for i, (name, _) in enumerate(prefixed) if NOTES.fullmatch(name)]
    turns = {
        i: rest
        for i, (name, rest) in enumerate(prefixed)
        if role_among_speakers(name) and not NOTES.fullmatch(name)
    }
    if all(map(_CODE_OR_NAME.fullmatch, turns.values())):
        return len(prefixed)
    last_turn = max(turns)
    return next((i for i in notes if i > last_turn), len(prefixed))


def _is_title(first_name: str, lines: list[str]) -> bool:
    """`Participant 14 - Cookie Theft` is no turn if the turns below it have colons."""
    is_numbered = role_of(first_name) is Role.PARTICIPANT and re.search(r"\d", first_name)
    if not is_numbered or WITH_COLON.match(lines[0]):
        return False
    return any(
        role_among_speakers(found["name"]) for found in map(WITH_COLON.match, lines) if found
    )
