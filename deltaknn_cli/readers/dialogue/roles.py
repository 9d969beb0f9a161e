"""What a speaker's name tells about their part in the interview."""

import re
from enum import Enum
from functools import lru_cache

from deltaknn_cli.readers.cleaning import MARKS
from deltaknn_cli.readers.dialogue.keywords import pattern_for


class Role(Enum):
    """A speaker's part in the interview. Each value is a key of `keywords.toml`."""

    PARTICIPANT = "participant"
    OTHER = "examiner"
    ANONYMOUS = "anonymous"


_NAMES = {role: pattern_for(role.value, r"{}(?: [a-z]{{0,3}}\d+| [a-z])?") for role in Role}
_RELATIVE, _TITLE = pattern_for("relative"), pattern_for("title")
_WORD = re.compile(rf"(?:[^\W\d_]|[{MARKS}])+")
_CODE = re.compile(r"[A-Za-z]{1,4}[-_]?\d{1,6}")
_INITIALS = {"p": Role.PARTICIPANT, "i": Role.OTHER, "e": Role.OTHER, "q": Role.OTHER}


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    """The role that a name states, as `PAR`, `Participant 12` and `SPEAKER_00` do, in any case."""
    spaced = " ".join(re.findall(rf"{_WORD.pattern}|\d+", name[:80].lower()))
    numbered = re.sub(r"(?<= )([a-z]{1,3}) (?=\d)", r"\1", spaced)
    return next((role for role, names in _NAMES.items() if names.fullmatch(numbered)), None)


@lru_cache(maxsize=4096)
def role_among_speakers(name: str) -> Role | None:
    """The role of a name that is known to be a speaker's, such as `P`, `Dr Lee`, `Jo (patient)`."""
    words = _WORD.findall(name[:80].lower())
    if is_initial(name):
        return _INITIALS[words[0]]
    if any(map(_RELATIVE.fullmatch, words)) or any(map(_TITLE.fullmatch, words[:1])):
        # A patient may be a doctor too.
        is_titled = role_of(words[-1]) is Role.PARTICIPANT and _TITLE.fullmatch(words[0])
        return Role.PARTICIPANT if is_titled else Role.OTHER
    if re.search(r"['\u2019]s ", name):
        return None
    roles = {role_of(name), *map(role_of, words)}
    return next((role for role in (Role.OTHER, Role.PARTICIPANT) if role in roles), None)


def is_initial(name: str) -> bool:
    """Whether a name is only a role's initial.

    `P` is mostly the participant, but in Portuguese it may be the `pesquisadora`.
    """
    words = _WORD.findall(name[:80].lower())
    return len(words) == 1 and words[0] in _INITIALS


def is_code(name: str) -> bool:
    """Whether a name is a code, such as a study's `zq07` or a recogniser's `S01`."""
    return bool(_CODE.fullmatch(name))


def is_numbered(name: str) -> bool:
    """Whether a name is a recogniser's number for a voice, which means nothing in the next file."""
    return role_of(name) is Role.ANONYMOUS or bool(re.fullmatch(r"[Ss]?\d\d?", name))


def names_nobody(name: str) -> bool:
    """Whether a name identifies no person.

    `Patient`, `B` and `SPEAKER_01` could be anyone, and `Participant 12` could not.
    """
    role = role_of(name)
    return len(name) == 1 or role is Role.ANONYMOUS or bool(role and not re.search(r"\d", name))
