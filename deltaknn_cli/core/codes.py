"""Finding the participant's code in a name such as `7_delayed_Wallet` or `S001 - Copy`."""

import re
from functools import lru_cache
from typing import NamedTuple

LONGEST_NAME = 255

_GAP = r"[\W_]"
_VISIT = (
    r"(?:v|visite?|visita|besuch|ses|sess|session|sitzung|wave|time ?point|tp|fu|follow[ _-]?up"
    r"|week|month|year)[ _-]?\d{1,2}|t\d|(?<!\d)\d{1,2}[ _-]?(?:weeks?|months?|years?|mo)"
    r"|(?:pre|post)(?:[ _-]?(?:test|op))?|screening|baseline|follow(?:[ _-]?up)?|re-?test"
    r"|immediate(?:ly)?|delayed"
)
# Each of these is as likely to number the recordings of a whole study.
_MAYBE_A_VISIT = r"(?:t|time|w|take|part|rec|run|day|y)[ _-]?\d{1,2}"
_DATE = (
    r"(?:19|20)\d\d[-_.]?(?:0\d|1[0-2])[-_.]?[0-3]\d|[0-3]?\d[-_.][0-3]?\d[-_.](?:19|20)\d\d"
    r"|[0-3]?\d[-_. ]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-_. ]?(?:19|20)\d\d"
)
_OCCASION = re.compile(
    rf"(?:(?<![^\W\d_])(?P<visit>{_VISIT})|(?<![^\W_])(?:{_MAYBE_A_VISIT}|(?P<date>{_DATE})))"
    r"(?![^\W_])",
    re.IGNORECASE,
)
_COPY = (
    r"copy|kopie|copie|c[oó]pia|kopia|kopio?|копия|副本|コピー|복사본|duplicate|backup|old|new|draft"
    r"|final|original|corrected|edited|revised|checked|clean(?:ed)?|fixed"
)
_COPY_MARK = re.compile(
    rf"^(?:{_COPY}) (?:of|von|van|de|di) | ?\((?:\d\d?|[^()]*conflict[^()]*)\)$"
    rf"|{_GAP}{{1,3}}(?:{_COPY})(?:{_GAP}?\d\d?)?\)?$",
    re.IGNORECASE,
)
_NO_PERSON = re.compile(
    r"(?:site|cent(?:re|er)|study|batch|cohort|group|arm)[ _-]?\d+|(?:19|20)\d\d(?:\d{4})?",
    re.IGNORECASE,
)
# `S12b` is `S12` and `b`, but `3f2a` is a word.
_WORD = re.compile(r"(?<![^\W_])[^\W\d_]*\d+(?=[^\W\d_]+(?![^\W_]))|[^\W_]+")
_LETTER_AND_NUMBER = re.compile(r"[^\W\d_]\d+")
_LOOSE_ENDS = " _-.,"


class ParsedName(NamedTuple):
    """A file's or a row's name, split into the participant's code, the visit and the rest."""

    code: str
    """Without the visit, the marks of a copy, and words that follow them."""
    visit: str = ""
    rest: str = ""
    is_plainly_a_visit: bool = False
    """As `baseline` is, and `rec2` is not."""
    is_copy: bool = False


@lru_cache(maxsize=1 << 15)
def read_name(name: str) -> ParsedName:
    bare = name = name[:LONGEST_NAME]
    while has_digit(shorter := _COPY_MARK.sub("", bare, count=1)) and shorter != bare:
        bare = shorter
    if not (occasions := _occasions_in(bare)):
        return ParsedName(bare, is_copy=bare != name)
    first = next((match for match in occasions if match["visit"]), occasions[0])
    cuts = [0, *(place for match in occasions for place in match.span()), None]
    pieces = (bare[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    before, *later = (piece.strip(_LOOSE_ENDS) for piece in pieces)
    after = "_".join(filter(None, later))
    numbered = [word.end() for word in _WORD.finditer(after) if has_digit(word[0])]
    cut = numbered[-1] if numbered else 0 if has_digit(before) else len(after)
    code = "_".join(filter(None, (before, after[:cut])))
    is_plain = bool(first["visit"] or (first["date"] and has_digit(before)))
    return ParsedName(code, first[0], after[cut:].strip(_LOOSE_ENDS), is_plain, bare != name)


@lru_cache(maxsize=1 << 15)
def code_key(code: str) -> str:
    """A code in a standard spelling, so that `S-007`, `s007` and `S7` are equal."""
    parts = re.findall(r"\d+|[^\W\d_]+", code.casefold())
    return " ".join(part.lstrip("0") or "0" for part in parts) or code


def words_in(name: str) -> list[str]:
    return _WORD.findall(name)


def leading_codes(name: str) -> list[str]:
    """Each start of a name that ends in a number: `01` and `01-007` of `01-007b`."""
    starts = (name[: word.end()] for word in _WORD.finditer(name) if has_digit(word[0]))
    return [start for start in starts if start == name or not _ends_in_a_site(start)]


def is_occasion(word: str) -> bool:
    match = _OCCASION.fullmatch(word)
    return bool(match and not match["date"])


def is_site_or_year(word: str) -> bool:
    return bool(_NO_PERSON.fullmatch(word))


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def _occasions_in(name: str) -> list[re.Match[str]]:
    """The parts of a name that tell a visit or a date.

    `T01` is the person in `T01_pre` and `T01_2`, and the visit in `S05_T01` and `T1_05`.
    """
    matches = list(_OCCASION.finditer(name))
    if not (
        code := next((match for match in matches if _LETTER_AND_NUMBER.fullmatch(match[0])), None)
    ):
        return matches
    numbered = list(filter(has_digit, words_in(_OCCASION.sub(" ", name))))
    leads = not code.start() and len(code[0]) > 2 and all(map(str.isdigit, numbered))
    is_the_person = leads or (len(matches) > 1 and not numbered)
    return [match for match in matches if match is not code or not is_the_person]


def _ends_in_a_site(start: str) -> bool:
    words = words_in(start)
    return is_site_or_year(words[-1]) or is_site_or_year("".join(words[-2:]))
