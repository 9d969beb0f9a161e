"""What a speaker's name tells about their part in the interview."""

import re
from enum import Enum
from functools import lru_cache


class Role(Enum):
    PARTICIPANT = (
        r"par|participante?|patient|subject|subj|interviewee|respondent|client|pt|ppt|pwd|pwa"
        r"|paciente|paziente|patiente|patientin|proband|probandin|sujet|deelnemer|患者"
        r"|target [a-z]+"
    )
    OTHER = (
        r"inv|investigator|examiner|exa|interviewer|int|experimenter|researcher|clinician|doctor"
        r"|therapist|tester|assessor|moderator|nurse|(?:neuro)?psychologist|physician|neurologist"
        r"|slp|research assistant|ra|caregiver|carer|spouse|partner|entrevistadora?|examinadora?"
        r"|examinat(?:eur|rice)|intervistat(?:ore|rice)|untersucher(?:in)?|onderzoeker|医生"
        r"|oth"
    )
    # `Pat` is a patient in one corpus, and may be the examiner's first name in the next.
    ANONYMOUS = (
        r"speaker|spk|spkr|unknown speaker|sprecher|locuteur|hablante|pat|(?:person|voice)(?= \d)"
    )


ANY_ROLE = rf"(?i:{'|'.join(role.value for role in Role)})(?:[ _]?\d+)?"

_NAMES = {role: re.compile(rf"(?:{role.value})(?: [a-z]?\d+| [a-z])?") for role in Role}
_CODE = re.compile(r"[A-Za-z]{1,4}[-_]?\d{1,6}")
_INITIALS = {"p": Role.PARTICIPANT, "i": Role.OTHER, "e": Role.OTHER, "q": Role.OTHER}


@lru_cache(maxsize=1024)
def role_of(name: str) -> Role | None:
    """`PAR`, `Participant 12` and `SPEAKER_00` have a role, whatever the case."""
    spaced = " ".join(re.findall(r"[^\W\d_]+|\d+", name.casefold()))
    numbered = re.sub(r"\b([a-z]) (?=\d)", r"\1", spaced)
    return next((role for role, names in _NAMES.items() if names.fullmatch(numbered)), None)


@lru_cache(maxsize=1024)
def role_among_speakers(name: str) -> Role | None:
    """Once a name is known to be a speaker's, less is needed: `P`, `Dr Lee`, `Jo (patient)`."""
    words = re.findall(r"[^\W\d_]+", name.casefold())
    if len(words) == 1 and words[0] in _INITIALS:
        return _INITIALS[words[0]]
    if re.search(r"['\u2019]s ", name):
        return None
    roles = {role_of(name), *map(role_of, words), Role.OTHER if words[:1] == ["dr"] else None}
    return next((role for role in (Role.OTHER, Role.PARTICIPANT) if role in roles), None)


def is_code(name: str) -> bool:
    """A study's `zq07`, or a recogniser's `S01`."""
    return bool(_CODE.fullmatch(name))


def names_nobody(name: str) -> bool:
    """`Patient`, `B` and `SPEAKER_01` could be anyone, and `Participant 12` could not."""
    role = role_of(name)
    return len(name) == 1 or role is Role.ANONYMOUS or bool(role and not re.search(r"\d", name))
