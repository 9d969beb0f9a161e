"""Which of the names that open lines are speakers'. A colon alone makes none: `Age: 78`."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import LineStyle
from deltaknn_cli.readers.dialogue.keywords import (
    EVENT,
    FIELD,
    NOTES,
    OPENER,
    SCORE,
    TASK,
    TRANSCRIPT,
    is_capitalised,
    is_clinical,
    is_prompt,
    is_short_and_open,
)
from deltaknn_cli.readers.dialogue.lines import Separator, SplitLine, looks_like_a_name
from deltaknn_cli.readers.dialogue.roles import Role, is_code, role_among_speakers, role_of

MISTYPED = 0.8

_INITIAL = re.compile(r"[Pp] ?\d*")
_TAG = re.compile(r"\d+$| [A-Za-z]$")
_NEVER_WRITING = re.compile(r"(?:PAR|INV)\b|(?i:participant|speaker[ _]\d)")
_DASH = re.compile(r"(?:[-\u2013\u2014]|>>) ?(?=[^\W\d]|¿)")
_WEAK_FORMS = (
    Separator.LINE_END,
    Separator.BRACKETS,
    Separator.DASH,
    Separator.SIGN,
    Separator.SPACE,
)


def with_turns_marked(lines: list[SplitLine]) -> list[SplitLine]:
    """Marks as turns the lines whose names alternate in one form, in any script."""
    marked = Counter(line.name for line in lines if line.is_marked)
    best = sum(count for name, count in marked.items() if count > 1 or role_of(name))
    for form in _WEAK_FORMS:
        openers = {n for n in range(len(lines)) if _may_open_a_turn(lines, n, form)}
        if len(openers) >= best and _take_turns(lines, sorted(openers)):
            return [
                ln._replace(is_marked=True) if n in openers else ln for n, ln in enumerate(lines)
            ]
    return lines if best else _by_looks(lines)


@lru_cache(maxsize=4096)
def names_a_field(name: str) -> bool:
    words = (NOTES, FIELD, TRANSCRIPT)
    is_listed = any(pattern.fullmatch(name) for pattern in words) or TASK.match(name)
    # `HC-102` and `AD` may be a participant's code or initials.
    is_a_code = is_code(name) or (name.isupper() and len(name) < 4)
    is_about_health = SCORE.match(f"{name} 0") or (is_clinical(name) and not is_a_code)
    return not role_of(name) and bool(is_listed or is_about_health)


def is_speech(name: str) -> bool:
    """Whether the words before a colon are speech, as `Look` and `and she says` are."""
    return bool(OPENER.match(name)) and not (looks_like_a_name(name) or names_a_field(name))


def is_value(text: str) -> bool:
    """Whether the text is a field's value, such as `P014 (Control)` or `Mrs Lee, 78 years`."""
    if not text or not is_short_and_open(text) or (OPENER.match(text) and not text.isupper()):
        return False
    has_code = re.match(
        r"[^\s\[(]*\d|[^ ,]+(?: [^ a-z,][^ ,]*)*[,、 ]? ?[,、(（] ?\d|.*[^\W\d][:：] ?\w", text
    )
    return bool(has_code or (is_capitalised(text) and (" " in text or text.isupper())))


def is_a_dialogue(lines: Sequence[SplitLine], named: Collection[str]) -> bool:
    """Whether a written text has speakers. A lone `Subject:` or `Doctor:` is part of a message."""
    roles = {line.name for line in lines if line.is_marked and role_of(line.name)}
    is_asked = any(line.name and fold(line.name) in named for line in lines)
    return is_asked or len(roles) > 1 or any(map(_NEVER_WRITING.match, roles))


def speakers_of(lines: Sequence[SplitLine], named: Collection[str]) -> set[str]:
    """The names that are surely speakers': by their role, by recurring, or by a question."""
    turns = _turns(lines)
    counts = Counter(line.name for line, _ in turns)
    asked = {line.name for line in lines if line.name and fold(line.name) in named}
    roles = {name for name in counts if role_of(name)}
    times = Counter(map(fold, counts.elements()))
    names = {name for name in counts if not (names_a_field(name) or is_speech(name))}
    recurring = {name for name in names if times[fold(name)] > 1}
    # Numbers that never come again count the lines.
    names -= set() if roles or recurring else {name for name in names if name.isdigit()}
    asking = (
        n
        for n, (line, content) in enumerate(turns[:-1])
        if line.name in names and is_prompt(content)
    )
    opening = next(asking, len(turns))
    sure = {
        line.name
        for n, (line, content) in enumerate(turns)
        if line.name in names
        and line.name not in recurring
        and not is_clinical(content)
        and (
            role_among_speakers(line.name)
            or is_code(line.name)
            or line.rest.start is not None
            or opening <= n <= opening + 1
        )
    }
    return asked | roles | recurring | sure or _sole_speaker(lines, names)


def one_spelling(counts: Counter[str], named: Collection[str]) -> dict[str, str]:
    """The usual spelling of each name.

    A typist varies the case, slips, or shortens `Participant 12` to `P` and `Jo Lee` to `JL`.
    """
    names = sorted(
        counts, key=lambda name: (fold(name) not in named, -counts[name], not role_of(name))
    )
    usual: dict[str, str] = {}
    for name in names:
        same = [other for other in dict.fromkeys(usual.values()) if _is_same(name, other, counts)]
        usual[name] = same[0] if len(same) == 1 else name
    participant_names = [
        n for n in names if role_of(usual[n]) is Role.PARTICIPANT or _INITIAL.fullmatch(usual[n])
    ]
    # Two numbers or letters mean two people.
    tags = {
        tag[0].strip().lstrip("0").lower() for tag in map(_TAG.search, participant_names) if tag
    }
    return usual | (
        dict.fromkeys(participant_names, participant_names[0])
        if participant_names and len(tags) < 2
        else {}
    )


def _is_same(name: str, other: str, counts: Counter[str]) -> bool:
    if fold(name) == fold(other):
        return True
    short, long = sorted((name, other), key=len)
    tags = [tag[0] for tag in map(_TAG.search, (name, other)) if tag]
    if counts[name] > 1 or len(tags) > 1 or role_among_speakers(long) is Role.OTHER:
        return False
    words = re.findall(r"\w+", long)
    shortened = ("".join(word[0] for word in words), *words[:1], *words[-1:]) if words[1:] else ()
    # Names that are nearly alike may be a couple's, so only a role can be mistyped.
    is_slip = len(short) > 3 and SequenceMatcher(None, fold(name), fold(other)).ratio() >= MISTYPED
    return fold(short) in map(fold, shortened) or (is_slip and bool(role_of(other)))


def _turns(lines: Sequence[SplitLine]) -> list[tuple[SplitLine, str]]:
    """The marked lines that give no mere value, each with the words that follow its name."""
    marked = [
        (line, line.rest.text or ("" if below.is_marked else below.whole.text))
        for line, below in zip(lines, [*lines[1:], *lines[-1:]], strict=True)
        if line.is_marked
    ]
    speaking = {line.name for line, content in marked if content and not is_value(content)}
    return [
        (line, content)
        for line, content in marked
        if content and (line.name in speaking or line.rest.start is not None)
    ]


def _sole_speaker(lines: Sequence[SplitLine], names: set[str]) -> set[str]:
    """The name before most of the file's words, if there is one."""
    total = sum(word_count(line.rest.text) for line in lines)
    for line in (line for line in lines if line.name in names):
        is_most = 2 * word_count(line.rest.text) > total and not is_clinical(line.rest.text)
        is_first_and_full = line is lines[0] and " " in line.name and looks_like_a_name(line.name)
        if (is_most or is_first_and_full) and not is_value(line.rest.text):
            return set() if is_clinical(line.rest.text) else {line.name}
    return set()


def _may_open_a_turn(lines: Sequence[SplitLine], index: int, form: Separator) -> bool:
    line = lines[index]
    if line.form is not form or names_a_field(line.name):
        return False
    if form is Separator.BRACKETS and EVENT.search(line.name):
        return False
    below = lines[index + 1 : index + 2]
    return bool(
        line.rest.text or (below and (below[0].whole.text or form is not Separator.LINE_END))
    )


def _take_turns(lines: Sequence[SplitLine], indexes: list[int]) -> bool:
    counts = Counter(lines[n].name for n in indexes)
    recurring = [n for n in indexes if counts[lines[n].name] > 1 or role_of(lines[n].name)]
    contents = [lines[n].rest.text or lines[n + 1].whole.text for n in recurring or indexes]
    if len(counts) < 2 or not (recurring or is_prompt(contents[0])):
        return False
    form = lines[indexes[0]].form
    if form is Separator.LINE_END:
        # Names that never come again are headings. In a list, one short line follows another.
        return bool(recurring) and 2 * sum(text not in counts for text in contents) > len(contents)
    if form is Separator.SPACE and any(len(name) == 1 for name in counts):
        # `I` and `A` are words too.
        is_every_line = len(indexes) == indexes[-1] - indexes[0] + 1
        return is_every_line and any(map(is_prompt, contents)) and set(counts) != {"I", "A"}
    return len(recurring) > 1 or is_prompt(contents[0])


def _by_looks(lines: list[SplitLine]) -> list[SplitLine]:
    """Marks turns by their typeface or their dashes.

    With no names, the examiner's questions may be in bold, or each turn may follow a dash.
    """
    for style in (LineStyle.BOLD, LineStyle.ITALIC):
        styled = [line.whole.text for line in lines if line.whole.style is style]
        if any(map(is_prompt, styled)) and len(styled) < len(lines):
            first = next(n for n, line in enumerate(lines) if is_prompt(line.whole.text))
            names = [
                "Examiner" if line.whole.style is style else "Participant" for line in lines[first:]
            ]
            changes = {n + 1 for n, pair in enumerate(pairwise(names)) if len(set(pair)) > 1}
            named = {first + n: names[n] for n in (0, *changes)}
            return [_named(line, named[n]) if n in named else line for n, line in enumerate(lines)]
    dashed = [n for n, line in enumerate(lines) if _DASH.match(line.whole.text)]
    asking = [is_prompt(_DASH.sub("", lines[n].whole.text, 1)) for n in dashed]
    if len(dashed) > 1 and all(asking[:-1:2]) and not any(asking[1::2]):
        named = {n: ("Examiner", "Participant")[order % 2] for order, n in enumerate(dashed)}
        return [_named(line, named[n]) if n in named else line for n, line in enumerate(lines)]
    return lines


def _named(line: SplitLine, name: str) -> SplitLine:
    if line.is_marked:
        return line
    text = _DASH.sub("", line.whole.text, 1) if _DASH.match(line.whole.text) else line.whole.text
    return SplitLine(
        line.whole, name, line.whole._replace(text=text), Separator.DASH, is_marked=True
    )
