"""Keeps a user's text from becoming a formula."""

Cell = str | float | None

FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(cell: str) -> str:
    starts_formula = cell.lstrip().startswith(FORMULA_STARTS) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if starts_formula else cell
