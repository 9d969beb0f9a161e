"""The linguistic features that studies of picture descriptions commonly measure."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import log
from statistics import fmean

import regex

from deltaknn_cli.core.task import Task
from deltaknn_cli.core.timing import without_pause_marks
from deltaknn_cli.methods.language.information_units import mentions
from deltaknn_cli.methods.language.lexicon import language_of, tokenize

UTTERANCE_END = regex.compile(r"\p{Sentence_Terminal}+(?!\d)|\n")
WINDOW = 20
LONGEST_REPEAT = 3


def features(text: str, task: Task) -> dict[str, float]:
    """Every text of a task has the same keys, and every value is finite and not negative."""
    return dict(_features(without_pause_marks(text), tuple(task.information_units.items())))


# Each fold and each method asks about the same texts.
@lru_cache(maxsize=20_000)
def _features(text: str, units: tuple[tuple[str, tuple[str, ...]], ...]) -> dict[str, float]:
    words = tokenize(text)
    language = language_of(words)
    fluent = [word for word in words if not language.is_filler(word)]
    content = [word for word in fluent if word not in language.function_words]
    utterances = len(utterances_of(text))

    def per_100_words(count: int) -> float:
        return 100 * count / max(len(words), 1)

    measured = {
        "words": len(words),
        "utterance_length": len(words) / max(utterances, 1),
        "word_length": _mean(len, fluent),
        "moving_type_token_ratio": _moving_type_token_ratio(fluent),
        "brunet_index": _brunet_index(fluent),
        "honore_statistic": _honore_statistic(fluent),
        "fillers_per_100_words": per_100_words(len(words) - len(fluent)),
        "repetitions_per_100_words": per_100_words(repetitions(fluent)),
        "pronoun_share": _mean(language.is_pronoun, fluent),
        "function_word_share": _mean(language.function_words.__contains__, fluent),
        "word_frequency": _mean(language.zipf, content),
    }
    if units:
        named = {f"unit:{name}": bool(spans) for name, spans in mentions(text, dict(units)).items()}
        count = sum(named.values())
        measured |= {"units": count, "units_per_100_words": per_100_words(count), **named}
    return {name: float(value) for name, value in measured.items()}


def utterances_of(text: str) -> list[str]:
    parts = UTTERANCE_END.split(without_pause_marks(text))
    return [part.strip() for part in parts if tokenize(part)]


def redundant_utterances(text: str) -> list[str]:
    """Those that have content words, all of which were said before."""
    language, seen, redundant = language_of(tokenize(text)), set[str](), []
    for utterance in utterances_of(text):
        content = {word for word in tokenize(utterance) if language.is_content(word)}
        if content and content <= seen:
            redundant.append(utterance)
        seen |= content
    return redundant


def _mean(measure: Callable[[str], float], words: Sequence[str]) -> float:
    return fmean(map(measure, words)) if words else 0


def _moving_type_token_ratio(words: Sequence[str]) -> float:
    width = min(WINDOW, len(words))
    windows = (words[start : start + width] for start in range(len(words) - width + 1))
    return fmean(len(set(window)) for window in windows) / max(width, 1)


def _brunet_index(words: Sequence[str]) -> float:
    return float(len(words) ** len(set(words)) ** -0.165) if words else 0


def _honore_statistic(words: Sequence[str]) -> float:
    counts = list(Counter(words).values())
    # Adding one keeps it finite for a text in which no word recurs.
    return 100 * log(max(len(words), 1)) / (1 - counts.count(1) / (len(counts) + 1))


def repetitions(words: Sequence[str]) -> int:
    """How often a word or a short phrase is said again at once: `the the`, `she is she is`."""
    count = position = 0
    while position < len(words):
        repeated = (
            length
            for length in range(1, min(LONGEST_REPEAT, position) + 1)
            if words[position - length : position] == words[position : position + length]
        )
        length = next(repeated, 0)
        count += bool(length)
        position += length or 1
    return count
