"""Prompts as token ids, for the local engine and the served one alike."""

from collections.abc import Sequence

Tokens = list[int]


def shared_length(sequences: Sequence[Tokens] | Sequence[list[Tokens]]) -> int:
    """How many leading items all the sequences have in common."""
    first, last = min(sequences), max(sequences)
    pairs = enumerate(zip(first, last, strict=False))
    return next((index for index, (a, b) in pairs if a != b), len(first))
