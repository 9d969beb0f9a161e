"""Which of a person's visits came first, by their dates, by what they are called, or by age."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cmp_to_key
from itertools import combinations
from typing import NamedTuple

from deltaknn_cli.core.codes import read_name
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.transcripts import Document, as_written
from deltaknn_cli.readers.options import DateOrder
from deltaknn_cli.readers.people.fact_values import date_order_of, iso_date

_DAYS = {"d|days?": 1, "w|wks?|weeks?": 7, "m|mos?|months?": 365 / 12, "y|yrs?|years?": 365}
_STAGES = {
    "screening|screen|sc": -2,
    "baseline|bl|pre|pretest|preop|before|initial|immediate|immediately": -1,
    "mid|midpoint": 1,
    "post|posttest|postop|after|delayed|retest": 2,
    "follow ?up|fu": 3,
    "final|last|end|exit": 4,
}
_COUNTS = (
    ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"),
    ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x"),
    tuple("abcdefgh"),
)
_NUMBERS = {word: number for words in _COUNTS for number, word in enumerate(words, 1)}
_MEANS_VISIT = {"v", "visit", "t", "time", "point", "timepoint", "ses", "session", "wave"}
_MEANS_VISIT |= {"st", "nd", "rd", "th"}
_PART = re.compile(r"(?:(?<!\S)-)?\d{1,18}(?:\.\d+)?|[^\W\d_]+")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y", "%Y %b", "%Y %B")


class _Visit(NamedTuple):
    """A document, with all that may show when it was recorded."""

    document: Document
    name: str
    dates: tuple[str, ...]
    """With the day first, and with the month first. Empty if it has no date."""
    age: float | None


def in_order(documents: Sequence[Document], dataset: Iterable[Document]) -> list[Document]:
    """One person's documents, the earliest first.

    Any date of the dataset may show whether `01/02/2024` has the day first.
    """
    facts = (document.transcript.metadata for document in dataset)
    order = date_order_of(
        str(metadata.get(fact)) for metadata in facts for fact in ("date", "visit")
    )
    visits = sorted(
        (_visit_of(document, order) for document in documents), key=cmp_to_key(_earlier_first)
    )
    for one, two in combinations(visits, 2):
        if _compare(one, two) not in (-1, 0):
            raise DeltaKnnError(
                f"Nothing shows whether {one.document.transcript.id} or "
                f"{two.document.transcript.id} came first, and the wrong order would show a "
                "decline as a recovery.",
                "Write a table with the columns id and date (as 2024-03-31), or id and visit (as "
                "1, 2, 3), and run `deltaknn ingest --labels TABLE`.",
            )
    return [visit.document for visit in visits]


def visit_in(id_: str, code: str) -> str:
    """What an id says of the visit. A longer number may count the recordings of the whole study."""
    rest = id_.removeprefix(code).strip(" _-.") if id_.startswith(code) else ""
    is_a_count = (rest.isdigit() and len(rest) <= 2) or len(rest) == 1
    return read_name(id_).visit or (rest if is_a_count else "")


def is_same_visit(one: str, two: str) -> bool:
    """Whether two names mean one visit: `v2` and `02`, or `6 months` and `month_6_arm_1`."""
    first, second = (unicodedata.normalize("NFKC", name).casefold() for name in (one, two))
    return bool(first and second) and _by_name(first, second) == 0


def _visit_of(document: Document, order: DateOrder | None) -> _Visit:
    id_, facts = document.transcript.id, document.transcript.metadata
    name = as_written(facts.get("visit") or visit_in(id_, document.person))
    dates = _dates(str(facts.get("date", "")), order) or _dates(name, order)
    age = facts.get("age")
    return _Visit(document, name.casefold(), dates, None if isinstance(age, str) else age)


def _dates(written: str, order: DateOrder | None) -> tuple[str, ...]:
    if date := iso_date(written) or iso_date(written, order):
        return date, date
    if all(either := (iso_date(written, "dmy") or "", iso_date(written, "mdy") or "")):
        return either
    for form in _MONTHS:
        with suppress(ValueError):
            month = datetime.strptime(" ".join(re.findall(r"[^\W_]+", written)), form)
            return (f"{month:%Y-%m}",) * 2
    return ()


def _earlier_first(one: _Visit, two: _Visit) -> int:
    return _compare(one, two) or 0


def _compare(one: _Visit, two: _Visit) -> int | None:
    """-1 if the first is earlier, 1 if it is later, 0 if they are one visit, and else None."""
    # A month says nothing of the days within it.
    pairs = zip(one.dates, two.dates, strict=False)
    by_date = _agreed(_sign(first[: len(second)], second[: len(first)]) for first, second in pairs)
    are_dates = _dates(one.name, None) or _dates(two.name, None)
    by_name = _by_name(one.name, two.name) if one.name and two.name and not are_dates else None
    by_age = _sign(one.age, two.age) if one.age and two.age else None
    return by_date or by_name or by_age or (0 if 0 in (by_date, by_name) else None)


def _by_name(one: str, two: str) -> int | None:
    (first, first_numbers), (second, second_numbers) = _parts(one), _parts(two)
    days = _days(first, first_numbers), _days(second, second_numbers)
    if days[0] is not None and days[1] is not None:
        return _sign(days[0], days[1])
    if first == second and len(first_numbers) == len(second_numbers):
        pairs = list(zip(first_numbers, second_numbers, strict=True))
        years = [_sign(*pair) for pair in pairs if all(1900 < number < 2100 for number in pair)]
        signs = [*filter(None, years)] or [*filter(None, (_sign(*pair) for pair in pairs))]
        return _agreed(signs or [0])
    stages = _stage(first, first_numbers, days[0]), _stage(second, second_numbers, days[1])
    if stages[0] is None or stages[1] is None:
        return None
    # Visit 2 comes after the baseline and before the last, but `post` may be on either side.
    is_unknown = 0 in stages and 0 < max(stages[0], stages[1]) < max(_STAGES.values())
    return None if is_unknown else _sign(stages[0], stages[1]) or None


def _parts(name: str) -> tuple[list[str], list[float]]:
    """The words and the numbers in a visit's name, without REDCap's arm."""
    parts = _PART.findall(re.sub(r"[ _]arm[ _]\d+$", "", name))
    has_digits = any(part[-1].isdecimal() for part in parts)
    if not has_digits and (counts := [part for part in parts if part in _NUMBERS]):
        parts[parts.index(counts[-1])] = str(_NUMBERS[counts[-1]])
    words = [part for part in parts if not part[-1].isdecimal() and part not in _MEANS_VISIT]
    return words, [float(part) for part in parts if part[-1].isdecimal()]


def _days(words: Sequence[str], numbers: Sequence[float]) -> float | None:
    """The number of days in a name such as `6 months`, `m12` or `2 weeks before`."""
    units = [days for word in words for unit, days in _DAYS.items() if re.fullmatch(unit, word)]
    if not units or len(units) != len(numbers):
        return None
    sign = -1 if {"before", "pre", "preop", "prior", "ago"}.intersection(words) else 1
    return round(sign * sum(unit * number for unit, number in zip(units, numbers, strict=True)))


def _stage(words: Sequence[str], numbers: Sequence[float], days: float | None) -> int | None:
    if min(numbers, default=0) < 0 or (days or 0) < 0:
        return None
    name = " ".join(words)
    stages = [stage for form, stage in _STAGES.items() if re.search(rf"\b(?:{form})\b", name)]
    return stages[0] if len(stages) == 1 else 0 if numbers and not stages else None


def _sign(one: float | str, two: float | str) -> int:
    return 0 if one == two else -1 if sorted((one, two))[0] == one else 1


def _agreed(signs: Iterable[int]) -> int | None:
    distinct = set(signs)
    return distinct.pop() if len(distinct) == 1 else None
