"""A typed line taken apart: its time, what may be a speaker's or a field's name, and the rest."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from deltaknn_cli.readers.cleaning import MARKS, word_count
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.dialogue.keywords import OPENER
from deltaknn_cli.readers.dialogue.roles import is_code, role_among_speakers, role_of
from deltaknn_cli.readers.dialogue.timestamps import ENCLOSED_STAMP, STAMP, may_be_said, span

MOST_NAME_WORDS = 6
LONGEST_STAMP = 50


class Separator(Enum):
    """What sets a name off from the rest of its line."""

    NONE = auto()
    COLON = auto()
    TIME = auto()
    DASH = auto()
    SIGN = auto()
    BRACKETS = auto()
    LINE_END = auto()
    SPACE = auto()


_LEADING_STAMP = re.compile(
    rf"(?:\d{{1,3}}[.)]? )?(?P<stamp>{STAMP})(?: ?[-\u2013\u2014|:](?!\d))?(?: |$|(?<=[\])]))"
)
_CLOSING_STAMP = re.compile(rf" ?(?P<stamp>{ENCLOSED_STAMP}|(?<=[.?!] ){STAMP})$")
_DIGIT = re.compile(r"\d")
_BULLET = r"(?:\d{1,4}[.)]? |[-*>#@\u2022\u2013\u2014]{1,3} ?)?"
_NAME = (
    rf"(?P<name>(?:[^\W\d_]|\+?\d{{3}})[\w{MARKS}.,'\u2019()（）/#@&|°・ -]{{0,59}}?|\d\d?(?=:))"
)
_ASIDE = r"(?P<aside> ?[\[(（][^][():]{1,60}[])）])??"
_WORD = rf"[\w{MARKS}]+(?:[ _]\d+)?"
_FORMS = {
    Separator.COLON: rf"{_BULLET}[\[【]?{_NAME}[\]】]?{_ASIDE}"
    rf"(?:,? (?:[-\u2013] )?(?P<stamp>{STAMP}))?\** ?[:：](?!//|\d\d\b|:)\** ?",
    Separator.TIME: rf"\**\[?{_NAME}\]?\**(?: [-\u2013|\u2022\xb7]| at(?= [\d:]+$))? ?(?<!\w)"
    rf"(?P<stamp>{STAMP})(?: -)?(?: |$)",
    Separator.LINE_END: rf"{_BULLET}{_NAME}(?<![.,])\**$",
    Separator.DASH: rf"{_BULLET}{_NAME}(?: [-\u2013\u2014] |\.?[-\u2013\u2014] |\u2014)",
    Separator.SIGN: rf"(?P<name>{_WORD})(?:[>＞);」]|[./](?= )| =(?= )|(?=「)) ?",
    Separator.BRACKETS: rf"{_BULLET}[\[(<{{【〔（［*]{{1,2}}{_NAME}[:：]?"
    rf"[\])>}}】〕）］*]{{1,2}} ?",
    Separator.SPACE: rf"{_BULLET}(?P<name>{_WORD}) ",
}
_PATTERNS = {form: re.compile(pattern) for form, pattern in _FORMS.items()}
_INLINE = re.compile(
    rf"(?:(?<=\s)|(?<=[。？！]))\*?(?P<open>\[)?(?P<name>{_WORD})(?(open)\])[:：](?![:\d/])"
)
_QUOTED_TURN = re.compile(r"^「([^「」]*)」$")
_DEVICE_OR_KIN = re.compile(r"['\u2019]s (?:\w+|(?:iP|[A-Z])\w*(?: \w+){1,2})$")
_PARTICLE = re.compile(r"\b(?:of|d[aeio]s?|del|van|von|de[nr]|l[ae]|y|bin|al)\b")
_TIMES_AND_NAME = re.compile(
    rf"(?:\d+\.?\t)?(?P<times>(?:{STAMP}\s+){{0,2}})(?P<name>[^\t:：]{{1,40}}?):?\t+"
)


class SplitLine(NamedTuple):
    """A line split into the name that opens it and the rest."""

    whole: Turn
    """The line, should the name turn out to be none."""
    name: str
    rest: Turn
    form: Separator = Separator.NONE
    is_marked: bool = False
    """A colon, a time or a role leaves no doubt that the name is set off."""


def split_lines(turns: Sequence[Turn]) -> list[SplitLine]:
    """Splits each line into its time, its name and the rest.

    A time such as `10:30` opens a line as a stamp only if others do too, or a name follows.
    """
    turns = [_untabbed(turn) if "\t" in turn.text else turn for turn in turns]
    stamped = sum(bool(_LEADING_STAMP.match(turn.text)) for turn in turns) > 1
    lines = [_parsed(_untimed(turn, stamped)) for turn in turns]
    if not any(":" in line.rest.text or "：" in line.rest.text for line in lines):
        return _with_lone_times_joined(lines)
    inline = Counter(f["name"] for t in turns for f in _INLINE.finditer(f" {t.text}"))
    names = {n for n, count in inline.items() if count > 1 and looks_like_a_name(n)}
    return _with_lone_times_joined([part for line in lines for part in _split(line, names)])


@lru_cache(maxsize=4096)
def looks_like_a_name(prefix: str) -> bool:
    """Whether what opens a line looks like a name.

    `Jo Lee (she/her)`, `zq07` and `Jo's iPad` do; `Look` and `Two things` do not.
    """
    owner = _DEVICE_OR_KIN.sub("", re.sub(r" ?\(.*\)", "", prefix))
    capitals = all(not word[0].islower() for word in _PARTICLE.sub("", owner).split())
    is_short = word_count(owner) <= MOST_NAME_WORDS or "|" in owner
    is_speech = OPENER.fullmatch(owner.split(",")[0]) and not owner.isupper()
    return len(prefix) == 1 or is_code(prefix) or (capitals and is_short and not is_speech)


def _untabbed(turn: Turn) -> Turn:
    """The line with a colon in the place of a tab after a name."""
    match, text = _TIMES_AND_NAME.match(turn.text), turn.text
    if match and not re.search(STAMP, match["name"]) and _may_be_a_name(match["name"].strip()):
        rest = text[match.end() :]
        text = f"{match['times']}{match['name']}{' ' if re.match(STAMP, rest) else ': '}{rest}"
    return turn._replace(text=" ".join(text.split()))


def _may_be_a_name(name: str) -> bool:
    return bool(role_of(name)) or (looks_like_a_name(name) and not name.endswith((",", "?", "!")))


def _untimed(turn: Turn, stamped: bool) -> Turn:
    if not _DIGIT.search(turn.text):
        return turn
    match = _CLOSING_STAMP.search(turn.text, max(len(turn.text) - LONGEST_STAMP, 0))
    if match and turn.text[: match.start()].endswith((".", "?", "!")) | (match[0][-1] == "#"):
        turn = turn._replace(text=turn.text[: match.start()], end=span(match["stamp"])[0])
    if match := _LEADING_STAMP.match(turn.text):
        rest = _timed(turn, match["stamp"], turn.text[match.end() :])
        if stamped or not may_be_said(match["stamp"]) or not rest.text or _parsed(rest).is_marked:
            # An end may follow the start, with nothing between them.
            end = _LEADING_STAMP.match(rest.text) if rest.end is None else None
            if end and not may_be_said(end["stamp"]):
                return rest._replace(text=rest.text[end.end() :], end=span(end["stamp"])[0])
            return rest
    return turn


def _timed(turn: Turn, stamp: str | None, text: str) -> Turn:
    start, end = span(stamp) if stamp and turn.start is None else (turn.start, None)
    return turn._replace(text=text, start=start, end=turn.end if end is None else end)


def _with_lone_times_joined(lines: list[SplitLine]) -> list[SplitLine]:
    """Joins a time on its own line to the name beside it.

    If most times on lines of their own have a name on the same side, that is the speaker.
    """
    lone = [
        n for n, line in enumerate(lines) if not line.whole.text and line.whole.start is not None
    ]
    sides = [
        [
            n
            for n in lone
            if 0 <= n + side < len(lines) and lines[n + side].form is Separator.LINE_END
        ]
        for side in (-1, 1)
    ]
    side, named = (-1, sides[0]) if len(sides[0]) >= len(sides[1]) else (1, sides[1])
    joined: list[SplitLine | None] = list(lines)
    for n in named if 2 * len(named) > len(lone) else ():
        name, time = lines[n + side], lines[n].whole
        joined[n] = SplitLine(name.whole, name.name, time, Separator.TIME, is_marked=True)
        joined[n + side] = None
    return [line for line in joined if line and (line.whole.text or line.whole.start is not None)]


def _split(line: SplitLine, names: Collection[str]) -> Iterator[SplitLine]:
    """Splits a line at each speaker's name, as a dialogue in one cell has no line breaks."""
    text, start = line.whole.text, 0
    for match in _INLINE.finditer(text) if line.form is Separator.COLON else ():
        name, before = match["name"], text[start : match.start()].strip()
        # Within a sentence, `I:` is the word drawn out.
        is_word = name == "I" and not before.endswith((".", "?", "!"))
        is_name = role_of(name) or name in names or name in ("I", "P", "E")
        is_alike = name.islower() == line.name.islower()
        if is_name and is_alike and not is_word and re.search("[:：]", before):
            yield _parsed(line.whole._replace(text=before, is_apart=line.whole.is_apart > start))
            start = match.start()
    yield _parsed(line.whole._replace(text=text[start:], is_apart=False)) if start else line


def _parsed(turn: Turn) -> SplitLine:
    for form, pattern in _PATTERNS.items():
        if not (match := pattern.match(turn.text)):
            continue
        parts = match.groupdict("")
        name, aside = parts["name"].strip(), parts.get("aside", "")
        # `Patient (pointing)` is the patient, and `Jo (patient)` needs its aside.
        name += aside if role_among_speakers(aside) and not role_among_speakers(name) else ""
        if _is_name(name, form):
            stamp = parts.get("stamp") or _stamp_in(aside)
            text = turn.text[match.end() :]
            # A Japanese script puts each whole turn in quotation marks.
            text = _QUOTED_TURN.sub(r"\1", text) if form is Separator.SIGN else text
            rest = _untimed(_timed(turn, stamp, text), stamped=False)
            return SplitLine(turn, name, rest, form, _is_marked(name, stamp, rest, form))
    return SplitLine(turn, "", turn)


def _is_name(name: str, form: Separator) -> bool:
    if form is Separator.COLON:
        # In `Jo - She says: stop`, the name ends at the dash.
        is_short = word_count(name) <= MOST_NAME_WORDS and not re.search(r" - ", name)
        return is_short or looks_like_a_name(name)
    if form in (Separator.SIGN, Separator.SPACE):
        is_initials = (
            name.isupper() and len(name) <= 4 and (name.isascii() or form is Separator.SIGN)
        )
        is_caseless = form is Separator.SIGN and name.lower() == name.upper() and name.isalpha()
        return bool(role_of(name)) or is_code(name) or is_initials or is_caseless
    return bool(role_of(name)) or looks_like_a_name(name)


def _stamp_in(aside: str) -> str | None:
    return aside if re.fullmatch(r" ?\(\d+\.\d+s?\)", aside) else None


def _is_marked(name: str, stamp: str | None, rest: Turn, form: Separator) -> bool:
    if form is Separator.TIME:
        return not rest.text or bool(role_of(name)) or not may_be_said(stamp or "")
    if form is Separator.SPACE:
        return bool(role_of(name)) and (name.isupper() or name[-1].isdigit())
    is_cased = not name[0].islower() or name[-1].isdigit() or form is Separator.BRACKETS
    return form is Separator.COLON or (is_cased and bool(role_of(name)))
