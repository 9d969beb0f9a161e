"""Finds the things and actions that a task lists, by the words that may name them."""

from collections.abc import Mapping
from functools import cache

import regex

from deltaknn_cli.methods.language.lexicon import LETTER

CharacterSpan = tuple[int, int]
"""The start and end of a stretch of characters, as in a slice."""

WITHIN_SENTENCE = r"[^\w.!?]+"
UP_TO_FOUR_WORDS = rf"(?:[\w'\N{{RIGHT SINGLE QUOTATION MARK}}]+{WITHIN_SENTENCE}){{0,4}}?"
EDGE = rf"(?:(?<!{LETTER})|(?!{LETTER}))"


def mentions(
    text: str, units: Mapping[str, tuple[str, ...]]
) -> dict[str, tuple[CharacterSpan, ...]]:
    """Where the text names each unit. A unit that it misses has no spans."""
    return {
        name: tuple(match.span() for match in _pattern(phrases).finditer(text) if match[0])
        for name, phrases in units.items()
    }


@cache
def _pattern(phrases: tuple[str, ...]) -> regex.Pattern:
    alternatives = "|".join(map(_phrase, sorted(phrases, key=len, reverse=True)))
    return regex.compile(rf"{EDGE}(?:{alternatives}){EDGE}", regex.IGNORECASE)


def _phrase(phrase: str) -> str:
    """A phrase as a pattern. `*` ends a stem, and `...` is up to four words in a sentence."""
    stretches = (
        WITHIN_SENTENCE.join(regex.escape(word).replace(r"\*", r"\w*") for word in stretch.split())
        for stretch in phrase.split("...")
        if stretch.strip()
    )
    return (WITHIN_SENTENCE + UP_TO_FOUR_WORDS).join(stretches)
