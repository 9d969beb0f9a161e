"""Indices of how varied a text's words are."""

from collections import Counter
from collections.abc import Sequence
from math import comb, log
from statistics import fmean

WINDOW = 20
DRAWN = 42


def moving_type_token_ratio(words: Sequence[str]) -> float:
    width = min(WINDOW, len(words))
    windows = (words[start : start + width] for start in range(len(words) - width + 1))
    return fmean(len(set(window)) for window in windows) / max(width, 1)


def hypergeometric_diversity(words: Sequence[str]) -> float:
    """The share of different words to expect among 42 drawn at random. It needs 42."""
    draws = comb(len(words), DRAWN)
    missed = (comb(len(words) - uses, DRAWN) / draws for uses in Counter(words).values())
    return sum(1 - chance for chance in missed) / DRAWN


def brunet_index(words: Sequence[str]) -> float:
    return float(len(words) ** len(set(words)) ** -0.165) if words else 0


def honore_statistic(words: Sequence[str]) -> float:
    counts = list(Counter(words).values())
    # Adding one keeps it finite for a text in which no word recurs.
    return 100 * log(max(len(words), 1)) / (1 - counts.count(1) / (len(counts) + 1))
