"""Whose each typed line is. A colon alone does not make a speaker: `Urgent: call me`."""

import re
from collections import Counter
from collections.abc import Sequence

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.fields import without_fields
from deltaknn_cli.readers.prefixes import looks_like_a_name, prefix_of, split_at_roles
from deltaknn_cli.readers.roles import Role, role_among_speakers, role_of

_INITIAL = re.compile(r"[Pp] ?\d*")
_TAG = re.compile(r"\d+$| [A-Za-z]$")
_NEVER_WRITING = re.compile(r"(?:PAR|INV)\b|(?i:participant|speaker[ _]\d)")


def attribute(
    turns: Sequence[Turn], spoken: bool, wanted: str | None
) -> tuple[list[Turn], list[str]]:
    """The turns with their speakers, and the lines that belong to none, such as a heading.

    A line with no speaker goes on with the turn before it.
    """
    left_out: list[str] = []
    if not any(turn.speaker for turn in turns):
        lines = [line for turn in turns for line in split_at_roles(turn.text)]
        if spoken:
            lines, left_out = without_fields(lines)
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


def _named(lines: list[str], spoken: bool, wanted: str | None) -> list[Turn]:
    prefixed = [prefix_of(line) for line in lines]
    speakers = _speakers([name for name, _ in prefixed], spoken, wanted)
    usual = _one_spelling(speakers, wanted)
    return [
        Turn(rest, usual.get(name, name)) if name in speakers else Turn(line)
        for line, (name, rest) in zip(lines, prefixed, strict=True)
    ]


def _one_spelling(speakers: set[str], wanted: str | None) -> dict[str, str]:
    """A typist's `Participant 12` soon becomes `P`. Two numbers or letters mean two people."""
    names = sorted(
        name for name in speakers if role_of(name) is Role.PARTICIPANT or _INITIAL.fullmatch(name)
    )
    tags = {tag[0].strip().lstrip("0").lower() for tag in map(_TAG.search, names) if tag}
    if not names or len(tags) > 1:
        return {}
    return dict.fromkeys(names, max(names, key=lambda name: fold(name) == fold(wanted or "")))


def _speakers(prefixes: list[str], spoken: bool, wanted: str | None) -> set[str]:
    counts = Counter(filter(None, prefixes))
    roles = set(filter(role_of, counts))
    asked = {name for name in counts if fold(name) == fold(wanted or "")}
    # In writing, a lone `Subject:` or `Doctor:` is part of the message.
    if not (spoken or asked or len(roles) > 1 or any(map(_NEVER_WRITING.match, roles))):
        return set()
    names = set(filter(looks_like_a_name, counts))
    if len(prefixes) > 1 and all(prefixes):
        # Zoom puts a name, in whatever case its owner typed it, before every cue.
        by_name = not roles and any(len(name) > 1 for name in names)
        names |= {name for name in counts if counts[name] > 1 or by_name}
    recurring = {name for name in names if counts[name] > 1}
    opens = bool(prefixes) and prefixes[0] in names
    is_dialogue = (
        roles
        or asked
        or (len(names) > 1 and (opens or recurring or any(map(role_among_speakers, names))))
        or (opens and (recurring or " " in prefixes[0] or role_among_speakers(prefixes[0])))
    )
    return roles | asked | names if is_dialogue else set()
