"""Joining words into a sentence."""

from collections.abc import Iterable


def listed(names: Iterable[str]) -> str:
    *others, last = [*names] or [""]
    return f"{', '.join(others)} and {last}" if others else last
