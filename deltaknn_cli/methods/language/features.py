"""The columns that `lr` and its kin learn from.

A stored screener has a weight for each, so none may change. What people read is in `profiling/`.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import fmean

import regex

from deltaknn_cli.core.task import Task
from deltaknn_cli.core.timing import without_pause_marks
from deltaknn_cli.methods.language import diversity
from deltaknn_cli.methods.language.information_units import mentions
from deltaknn_cli.methods.language.lexicon import UTTERANCE_END, language_of, tokenize

FILLER = regex.compile(r"u+h+m*|u+m+|e+r+m*|e+h+m*|a+h+[mn]?|h+m+|m+h*m+|ähm?|euh|éh|hum|ãh?")
LONGEST_REPEAT = 3


def features(text: str, task: Task) -> dict[str, float]:
    """Every text of a task has the same keys, and every value is finite and not negative."""
    return dict(_features(without_pause_marks(text), tuple(task.information_units.items())))


# Each fold and each method asks about the same texts.
@lru_cache(maxsize=20_000)
def _features(text: str, units: tuple[tuple[str, tuple[str, ...]], ...]) -> dict[str, float]:
    words = tokenize(text)
    language = language_of(words)
    fluent = [
        word for word in words if word in language.function_words or not FILLER.fullmatch(word)
    ]
    content = [word for word in fluent if word not in language.function_words]
    utterances = sum(bool(tokenize(part)) for part in UTTERANCE_END.split(text))

    def per_100_words(count: int) -> float:
        return 100 * count / max(len(words), 1)

    measured = {
        "words": len(words),
        "utterance_length": len(words) / max(utterances, 1),
        "word_length": _mean(len, fluent),
        "moving_type_token_ratio": diversity.moving_type_token_ratio(fluent),
        "brunet_index": diversity.brunet_index(fluent),
        "honore_statistic": diversity.honore_statistic(fluent),
        "fillers_per_100_words": per_100_words(len(words) - len(fluent)),
        "repetitions_per_100_words": per_100_words(_repetitions(fluent)),
        "pronoun_share": _mean(language.is_pronoun, fluent),
        "function_word_share": _mean(language.function_words.__contains__, fluent),
        "word_frequency": _mean(language.zipf, content),
    }
    if units:
        named = {f"unit:{name}": bool(spans) for name, spans in mentions(text, dict(units)).items()}
        count = sum(named.values())
        measured |= {"units": count, "units_per_100_words": per_100_words(count), **named}
    return {name: float(value) for name, value in measured.items()}


def _mean(measure: Callable[[str], float], words: Sequence[str]) -> float:
    return fmean(map(measure, words)) if words else 0


def _repetitions(words: Sequence[str]) -> int:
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
