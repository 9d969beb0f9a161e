"""Text that is safe to print, and the same however its file was saved."""

import re
import unicodedata

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-~])")
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f"
    r"\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff\ud800-\udfff]"
)
# Conversation analysts use these few letters for stress, length, breath and laughter.
_SYMBOL = re.compile(r"(?!(?<=\d):\d)[^\w'\u2019.,%-]|[\u02c8\u02cc\u02d0\u02b0\u1f29]")
_BLANKS = {"", "na", "n/a", "#n/a", "#name?", "#value!", "#ref!", "nan", "null", "-", ".", "?"}

MARKS = (
    r"\u0300-\u036f\u0591-\u05c7\u0610-\u065f\u0900-\u0963\u0981-\u0dff\u0e31-\u0e4e\u200c\u200d"
)
"""Vowel signs and accents, which are parts of words although `\\w` leaves them out."""
UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that are written without spaces."""
_UNSPACED = re.compile(f"[{UNSPACED}]")

STRAIGHT_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc", "'''")


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", text)


def one_line(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", without_escapes(text)))
    return " ".join(text.split())


def without_symbols(word: str, instead: str = "") -> str:
    """A spoken word without a notation's symbols. Accents and vowel signs stay."""
    return _SYMBOL.sub(
        lambda sign: sign[0] if unicodedata.category(sign[0])[0] == "M" else instead, word
    )


def folded_words(text: str) -> list[str]:
    """The words in lower case and without punctuation, for comparing texts."""
    return re.findall(r"\w+(?:'\w+)*", text.casefold())


def folded_shape(text: str) -> str:
    """The text in lower case with every number as 0, so that `Visit 2` is like `visit 31`."""
    return re.sub(r"\d+", "0", text.casefold())


def word_count(text: str) -> int:
    """The number of words. Where there are no spaces, two characters count as a word."""
    if text.isascii():
        return len(text.split())
    spaced, characters = _UNSPACED.subn("", text)
    return len(spaced.split()) + characters // 2


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in _BLANKS
