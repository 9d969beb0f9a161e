"""What the training texts are about, and whether a new text is about something else.

A very impaired description names little of the picture, but it names little else either. So only
specific words count, and it takes several that the training speakers do not use.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean
from typing import Self

import numpy as np

from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.language.information_units import mentions
from deltaknn_cli.methods.language.lexicon import commonest_language, language_named, tokenize

EVERYDAY = 3e-4
"""The frequency from which a word, such as `thing` or `going`, could be about anything."""
LEAST_FAMILIARITY = 0.1
"""Below this the training texts share no topic, as with text messages."""
FAMILIARITY_OF_A_UNIT = 0.5
KEY_WORD, RARE = 0.1, 1e-4
"""A word is strange if fewer training speakers than this use it, and it is this rare."""
STRANGE_WORDS, STRANGE_WORDS_IF_VAGUE = 5, 8
VAGUE = 0.22
"""A text is vague if more than this share of its words are pronouns."""
UNITS_THAT_HINT, UNITS_THAT_SETTLE = 2, 6
STANDARD_ERRORS = 1.5


@dataclass(frozen=True)
class TopicVocabulary:
    """The specific words of the training texts, each with its familiarity.

    A word's familiarity is the share of the training speakers who use it.
    """

    language: str
    familiarities: dict[str, float]
    mean: float
    """The mean familiarity of a training text's words, each judged without its own speaker."""
    word_variance: float
    speaker_variance: float

    @classmethod
    def of(cls, transcripts: Sequence[Transcript], task: Task, fewest_people: int) -> Self | None:
        language = commonest_language(text.text for text in transcripts)
        spoken = [(text.participant, _specific_words(text.text, language)) for text in transcripts]
        vocabularies = defaultdict[str, set[str]](set)
        for person, words in spoken:
            vocabularies[person] |= words
        users = Counter(word for words in vocabularies.values() for word in words)
        units, others = _naming_units(users, task), len(vocabularies) - 1

        def held_out(word: str) -> float:
            share = (users[word] - 1) / others if users[word] > fewest_people else 0
            return max(share, FAMILIARITY_OF_A_UNIT * (word in units))

        texts = [[held_out(word) for word in sorted(words)] for _, words in spoken if words]
        if not texts or (pooled := np.concatenate(texts)).mean() < LEAST_FAMILIARITY:
            return None
        mean, variance = float(pooled.mean()), float(pooled.var())
        beyond_words = fmean((fmean(text) - mean) ** 2 - variance / len(text) for text in texts)
        familiarities = {
            word: round(count / len(vocabularies), 3)
            for word, count in sorted(users.items())
            if count >= fewest_people
        }
        return cls(language, familiarities, mean, variance, max(beyond_words, 0))

    def excludes(self, text: str, task: Task) -> bool:
        """Whether the text is about something else.

        It is if it has several strange words, and its specific words are under half as familiar as
        is usual, beyond the noise.
        """
        language, words = language_named(self.language), tokenize(text)
        units = _naming_units(specific := _specific_words(text, self.language), task)
        familiarities = {
            word: max(self.familiarities.get(word, 0), FAMILIARITY_OF_A_UNIT * (word in units))
            for word in specific
        }
        # A word that is said again is the subject. One that is said often may be perseveration.
        strange = sum(
            min(words.count(word), 2)
            for word, familiarity in familiarities.items()
            if familiarity < KEY_WORD and language.frequencies[word] < RARE
        )
        named = sum(map(bool, mentions(text, task.information_units).values()))
        vague = sum(map(language.is_pronoun, words)) > VAGUE * len(words)
        enough = STRANGE_WORDS_IF_VAGUE if vague or named >= UNITS_THAT_HINT else STRANGE_WORDS
        if strange < enough or named >= UNITS_THAT_SETTLE:
            return False
        error = sqrt(self.word_variance / len(familiarities) + self.speaker_variance)
        return fmean(familiarities.values()) < min(
            self.mean / 2, self.mean - STANDARD_ERRORS * error
        )


def _specific_words(text: str, code: str) -> set[str]:
    """The words that could show a topic: no everyday word, fragment, filler or made-up word."""
    language = language_named(code)
    return {
        word
        for word in tokenize(text)
        if 0 < language.frequencies.get(word, 0) < EVERYDAY
        and (len(word) > 2 or not word.isascii())
        and language.is_content(word)
    }


def _naming_units(words: Collection[str], task: Task) -> set[str]:
    """Those of the words that name one of the task's information units."""
    listed = ". ".join(words)
    spans_by_unit = mentions(listed, task.information_units).values()
    return {listed[start:end] for spans in spans_by_unit for start, end in spans}
