"""Age, sex, schooling, test scores, the visit and its date, as typed values."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from deltaknn_cli.core import transcript_sources
from deltaknn_cli.readers.cleaning import is_blank, one_line
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.options import DateOrder

_HIGHEST = {"age": 125, "education": 40, "mmse": 30, "moca": 30}
_SEXES = {"f": "female", "female": "female", "woman": "female"}
_SEXES |= {"m": "male", "male": "male", "man": "male"}
# CHAT writes an age as `years;months.days`, and a score may be typed as `27/30`.
_SCORE = re.compile(
    r"\+?(\d{1,3}(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?)(?:;[\d.]*| ?/ ?30| ?years| ?yrs)?"
)
# `007` is a code, and `1,234` may be either of two numbers.
_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,14})(?:\.\d+|,\d\d?|,\d{4,})?(?:[eE][-+]\d\d?)?")
_THOUSANDS = re.compile(r"-?\d{1,3}(?P<mark>[ ,.'])\d{3}(?:(?P=mark)\d{3})*(?!(?P=mark))[.,]\d+")
_TIME_OF_DAY = re.compile(r"[ T]\d\d?:\d\d.*")
# A spreadsheet's own count of days, from 1982 to 2064.
_SERIAL = re.compile(r"[345]\d{4}(?:\.\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_ORDERS: dict[DateOrder, tuple[str, ...]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
}

FACTS = (*_HIGHEST, "sex", "visit", "date")


def metadata_of(
    entry: DocumentEntry, others: Collection[str], order: DateOrder | None
) -> dict[str, str | float]:
    metadata: dict[str, str | float] = {}
    for fact in dict.fromkeys((*FACTS, *transcript_sources.FACTS, *others)):
        if fact not in entry.facts or is_blank(written := one_line(entry.facts[fact])):
            continue
        if fact == "date" and not (date := iso_date(written, order)):
            entry.warn(
                "Write dates as 2024-03-31, or add --date-order. The date is kept as written"
            )
        if (value := date or written if fact == "date" else _parse(fact, written)) is None:
            entry.warn(f"The {fact} was not understood, and is left out")
        else:
            metadata[fact] = value
    return metadata


@lru_cache(maxsize=4096)
def iso_date(written: str, order: DateOrder | None = None) -> str | None:
    """The date in ISO form, if it can be read in just one way. With full stops, days come first."""
    day = _TIME_OF_DAY.sub("", written[:40])
    if _SERIAL.fullmatch(day):
        return (_SPREADSHEET_EPOCH + timedelta(int(day[:5]))).date().isoformat()
    order = order or ("dmy" if "." in day else None)
    spaced = " ".join(re.findall(r"\d+|[^\W\d_]{3,}", day))
    if re.fullmatch(r"(?:19|20)\d{6}", spaced):
        spaced = f"{spaced[:4]} {spaced[4:6]} {spaced[6:]}"
    readings = set()
    for form in (*_DATES, *(_ORDERS[order] if order else (*_ORDERS["dmy"], *_ORDERS["mdy"]))):
        with suppress(ValueError):
            readings.add(datetime.strptime(spaced, form).date().isoformat())
    return readings.pop() if len(readings) == 1 else None


def date_order_of(dates: Iterable[str]) -> DateOrder | None:
    """The order of a column's days and months, which any day past the twelfth gives away."""
    pairs = [match for date in dates if (match := re.match(r"(\d\d?)[-/](\d\d?)[-/]", date))]
    day_first, month_first = (any(int(pair[n]) > 12 for pair in pairs) for n in (1, 2))
    return None if day_first == month_first else "dmy" if day_first else "mdy"


def are_equal(fact: str, one: str, other: str) -> bool:
    """Whether two values of a fact mean the same, as `F` and `female` do."""
    first, second = (
        str(_parse(fact, one_line(written)) or written).casefold() for written in (one, other)
    )
    return first == second


def _parse(fact: str, written: str) -> str | float | None:
    if fact == "sex":
        return _SEXES.get(written.casefold())
    if fact in _HIGHEST:
        match = _SCORE.fullmatch(unicodedata.normalize("NFKC", written))
        number = float(match[1].replace(",", ".")) if match else None
        return number if number is not None and number <= _HIGHEST[fact] else None
    if fact in ("visit", *transcript_sources.FACTS):
        return written
    plain = unicodedata.normalize("NFKC", written).replace("\u2212", "-")
    if grouped := _THOUSANDS.fullmatch(plain):
        plain = plain.replace(grouped["mark"], "")
    return float(plain.replace(",", ".")) if _NUMBER.fullmatch(plain) else written
