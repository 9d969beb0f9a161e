"""Texts that are versions of one another, found without comparing every pair."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import chain

import numpy as np
from numpy.typing import NDArray

FEWEST_WORDS = 15
"""Two people may well give the same short answer."""
FEWEST_SHARED = 12
LEAST_SHARE = 0.3
"""Two texts are compared if they share so many, and so much, of their rare runs of three words."""
LEAST_MATCH = 0.75
"""They are versions if the longer has this much of the shorter's words, in the same order."""
MOST_COMPARED = 3000
RARE_IN = range(4, 13)
"""A run is rare if it is in at most a tenth of the texts, or in a number within these bounds."""

# Scripts that put no spaces between words are taken a character at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")
_MIX = 1_000_003

Numbers = NDArray[np.int64]


def near_copies(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of indexes, which link all the versions of a text.

    What many people say, such as a passage that all read aloud, shows nothing. So only rare runs of
    words pair two texts, and as each is in few texts, the work grows with the number of words.
    """
    places = defaultdict(list)
    for place, text in enumerate(texts):
        if len(words := tuple(map(hash, _WORD.findall(text.casefold())))) >= FEWEST_WORDS:
            places[words].append(place)
    most = min(max(len(texts) // 10, RARE_IN[0]), RARE_IN[-1])
    wordings, firsts = list(places), [same[0] for same in places.values()]
    identical = [(same[0], place) for same in places.values() for place in same[1:]]
    return identical + [(firsts[one], firsts[two]) for one, two in _alike(wordings, most)]


def _alike(wordings: Sequence[Sequence[int]], most: int) -> Iterator[tuple[int, int]]:
    if (count := len(wordings)) < 2:
        return
    runs, owners = _rare_runs(wordings, most)
    pairs = []
    for gap in range(1, most):
        shared = runs[gap:] == runs[:-gap]
        pairs.append(owners[:-gap][shared] * count + owners[gap:][shared])
    pair_codes, shares = np.unique(np.concatenate(pairs), return_counts=True)
    ones, twos = np.divmod(pair_codes, count)
    sizes = np.bincount(owners, minlength=count)
    enough = np.maximum(FEWEST_SHARED, LEAST_SHARE * np.minimum(sizes[ones], sizes[twos]))
    for one, two in zip(ones[shares >= enough], twos[shares >= enough], strict=True):
        first, second = (wordings[place][:MOST_COMPARED] for place in (one, two))
        blocks = SequenceMatcher(None, first, second).get_matching_blocks()
        if sum(block.size for block in blocks) >= LEAST_MATCH * min(len(first), len(second)):
            yield one, two


def _rare_runs(wordings: Sequence[Sequence[int]], most: int) -> tuple[Numbers, Numbers]:
    """The rare runs of three words and the texts that have them, sorted by run and then text."""
    words = np.fromiter(chain.from_iterable(wordings), np.int64)
    runs = (words[:-2] * _MIX + words[1:-1]) * _MIX + words[2:]
    owners = np.repeat(np.arange(len(wordings)), list(map(len, wordings)))
    within = owners[:-2] == owners[2:]
    # With the text's number in its lowest bits, one plain sort orders by both.
    bits = len(wordings).bit_length()
    tagged = np.sort(runs[within] << bits | owners[2:][within])
    tagged = tagged[np.append(True, tagged[1:] != tagged[:-1])]
    runs, owners = tagged >> bits, tagged & (1 << bits) - 1
    _, texts_with = np.unique(runs, return_counts=True)
    is_rare = np.repeat(texts_with <= most, texts_with)
    return runs[is_rare], owners[is_rare]
