"""Keeps a user's text from becoming a formula, or a command to a terminal."""

import re

Cell = str | float | None

FORMULA_STARTS = ("=", "+", "-", "@")
CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def visible(text: str) -> str:
    """Control characters spelt out, so that none can move a cursor or reorder a line."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def as_text(cell: str) -> str:
    """A cell that a spreadsheet will show as text, and never run as a formula."""
    shown = visible(cell)
    starts_formula = shown.lstrip().startswith(FORMULA_STARTS) or shown.startswith("\t")
    return f"'{shown}" if starts_formula else shown
