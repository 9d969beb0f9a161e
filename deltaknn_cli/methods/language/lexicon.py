"""Words, and what is known about them in whichever language a text is written."""

import tomllib
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice
from math import log10
from pathlib import Path
from typing import Any

import regex

# Chinese and Japanese put no spaces between words, so each character counts as one.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
UNSPACED_LANGUAGES = ("ja", "zh")
LETTER = rf"(?:(?!{UNSPACED})\w)"
WORD = regex.compile(rf"{UNSPACED}|{LETTER}+(?:'{LETTER}+)*")
UTTERANCE_END = regex.compile(r"\p{Sentence_Terminal}+(?!\d)|\n")
DOUBLED = regex.compile(r"(.)\1+")

FUNCTION_WORDS = 100
TELLING_WORDS = 300
ENGLISH_HEAD_START = 2
PLAINLY_ENGLISH = 0.35
TEXTS_FOR_A_LANGUAGE, ENOUGH_GRAMMAR = 50, 10
CLEAR_LEAD = 1.2
RAREST = 1e-6
HESITATIONS = frozenset({"uh", "um", "uhm", "eh", "ehm", "hm", "mhm"})
"""Sounds that are no words in most languages. They are too few to count a language's fillers by."""


@dataclass(frozen=True, eq=False)
class Language:
    """A language's word frequencies, and its lists from `languages.toml`, which may be empty."""

    code: str
    frequencies: Mapping[str, float]
    function_words: frozenset[str]
    """The commonest words, which in any language are mostly its grammar."""
    fillers: frozenset[str] = frozenset()
    drawn_out: frozenset[str] = frozenset()
    pronouns: frozenset[str] = frozenset()
    empty: frozenset[str] = frozenset()
    joining: frozenset[str] = frozenset()
    doubled: frozenset[str] = frozenset()
    articles: frozenset[str] = frozenset()
    saying: frozenset[str] = frozenset()
    qualities: frozenset[str] = frozenset()
    talk: frozenset[str] = frozenset()
    alternatives: tuple[frozenset[str], ...] = ()

    @property
    def is_spaced(self) -> bool:
        return self.code not in UNSPACED_LANGUAGES

    def is_filler(self, word: str) -> bool:
        return _is_filler(self, word)

    def is_content(self, word: str) -> bool:
        return word.partition("'")[0] not in self.function_words and not self.is_filler(word)

    def is_pronoun(self, word: str) -> bool:
        return word.partition("'")[0] in self.pronouns

    def zipf(self, word: str) -> float:
        """The base-10 logarithm of the word's uses in a billion words."""
        return log10(self.frequencies.get(word, RAREST)) + 9

    def lemma(self, word: str) -> str:
        """The word as a dictionary lists it, or as it is in a language that simplemma lacks."""
        return _lemma(word, self.code)


UNKNOWN_LANGUAGE = Language("", {}, frozenset())


@lru_cache(maxsize=50_000)
def _is_filler(language: Language, word: str) -> bool:
    # `um` is an article in Portuguese, and `er` a pronoun in German.
    sounds = language.fillers or HESITATIONS - language.function_words
    parts = [(part, DOUBLED.sub(r"\1", part)) for part in word.split("-")]
    return all(
        short in sounds or (short != part and short in language.drawn_out) for part, short in parts
    )


@lru_cache(maxsize=50_000)
def _lemma(word: str, code: str) -> str:
    import simplemma

    try:
        return simplemma.lemmatize(word, code).casefold()
    except ValueError:
        return word


def folded(text: str) -> str:
    plain = unicodedata.normalize("NFKC", text).casefold()
    return plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def tokenize(text: str) -> list[str]:
    words: list[str] = WORD.findall(folded(text))
    return words


def language_of(words: Sequence[str]) -> Language:
    """The language whose common words the text uses most. With little to go on, English."""
    english = language_named("en")
    # Loading every language's list takes a second, which plain English does not need.
    if sum(word in english.function_words for word in words) > PLAINLY_ENGLISH * len(words):
        return english
    votes = Counter(en=ENGLISH_HEAD_START)
    votes.update(code for word in sorted(set(words)) for code in _languages_by_word().get(word, ()))
    return language_named(votes.most_common(1)[0][0])


def other_language(words: Sequence[str], expected: Iterable[str]) -> Language | None:
    """The text's language, if it is clearly none of those expected.

    Common words name the language. Slang can mislead them, so all its words must agree.
    """
    found, others = language_of(words), list(map(language_named, expected))
    if not others or found in others:
        return None

    def known_in(language: Language) -> int:
        return sum(word in language.frequencies for word in set(words))

    return found if known_in(found) > CLEAR_LEAD * max(map(known_in, others)) else None


def commonest_language(texts: Iterable[str]) -> str:
    """The language of most of the texts. Lists have no grammar, and are known by their nouns."""
    by_text = [tokenize(text) for text in islice(texts, TEXTS_FOR_A_LANGUAGE)]
    votes = Counter(language_of(words).code for words in by_text)
    voted = language_named(max(sorted(votes), key=votes.__getitem__, default="en"))
    words = [word for text in by_text for word in text if not voted.is_filler(word)]
    grammar = {word for word in words if word in voted.function_words}
    if len(grammar) >= min(ENOUGH_GRAMMAR, len(set(words)) / 4):
        return voted.code
    candidates = [voted, *map(language_named, _word_lists())]
    return max(candidates, key=lambda language: sum(map(language.zipf, set(words)))).code


@cache
def _word_lists() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name("languages.toml").read_text("utf-8"))


@cache
def _languages_by_word() -> dict[str, list[str]]:
    import wordfreq

    languages = defaultdict(list)
    for code in sorted(wordfreq.available_languages("small")):
        for word in filter(str.isalpha, wordfreq.top_n_list(code, TELLING_WORDS, "small")):
            languages[word].append(code)
    return languages


@cache
def language_named(code: str) -> Language:
    import wordfreq

    if code not in wordfreq.available_languages("small"):
        return UNKNOWN_LANGUAGE
    listed = dict(_word_lists().get(code, {}))
    alternatives = tuple(frozenset(words.split()) for words in listed.pop("alternatives", ()))
    return Language(
        code,
        wordfreq.get_frequency_dict(code, "small"),
        frozenset(wordfreq.top_n_list(code, FUNCTION_WORDS, "small")),
        **{name: frozenset(folded(words).split()) for name, words in listed.items()},
        alternatives=alternatives,
    )
