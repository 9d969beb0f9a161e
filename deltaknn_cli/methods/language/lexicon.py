"""Words, and what is known about them in whichever language a text is written."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import log10

import regex

# Chinese and Japanese put no spaces between words, so each character counts as one.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
LETTER = rf"(?:(?!{UNSPACED})\w)"
WORD = regex.compile(rf"{UNSPACED}|{LETTER}+(?:'{LETTER}+)*")
FILLER = regex.compile(r"u+h+m*|u+m+|e+r+m*|e+h+m*|a+h+[mn]?|h+m+|m+h*m+|ähm?|euh|éh|hum|ãh?")

FUNCTION_WORDS = 100
TELLING_WORDS = 300
ENGLISH_HEAD_START = 2
PLAINLY_ENGLISH = 0.35
RAREST = 1e-6

PRONOUNS = {
    "en": "i me you he him she her it we us they them this that these those something somebody",
    "es": "yo me tú te usted él ella le nosotros nos ellos ellas les esto eso algo alguien",
    "fr": "je me moi tu te toi il elle lui on nous vous ils elles eux ça cela c quelqu",
    "de": "ich mich mir du dich dir er ihn ihm sie es wir uns ihnen man etwas jemand",
    "pt": "eu me tu te você ele ela lhe nós eles elas isto isso aquilo algo alguém",
}


@dataclass(frozen=True)
class Language:
    """A language's word frequencies, function words and pronouns."""

    code: str
    frequencies: Mapping[str, float]
    function_words: frozenset[str]
    """The commonest words, which in any language are mostly its grammar."""
    pronouns: frozenset[str]

    def is_filler(self, word: str) -> bool:
        # `um` is an article in Portuguese, and `er` a pronoun in German.
        return word not in self.function_words and FILLER.fullmatch(word) is not None

    def is_content(self, word: str) -> bool:
        return word.partition("'")[0] not in self.function_words and not self.is_filler(word)

    def is_pronoun(self, word: str) -> bool:
        return word.partition("'")[0] in self.pronouns

    def zipf(self, word: str) -> float:
        """The base-10 logarithm of the word's uses in a billion words."""
        return log10(self.frequencies.get(word, RAREST)) + 9


def tokenize(text: str) -> list[str]:
    plain = unicodedata.normalize("NFKC", text).casefold()
    words: list[str] = WORD.findall(plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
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

    return Language(
        code,
        wordfreq.get_frequency_dict(code, "small"),
        frozenset(wordfreq.top_n_list(code, FUNCTION_WORDS, "small")),
        frozenset(PRONOUNS.get(code, "").split()),
    )
