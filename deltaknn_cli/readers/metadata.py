"""Age, sex, schooling and test scores, as typed values."""

import re
import unicodedata

from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.entries import Entry

_HIGHEST = {"age": 125, "education": 40, "mmse": 30, "moca": 30}
_SEXES = {"f": "female", "female": "female", "woman": "female"}
_SEXES |= {"m": "male", "male": "male", "man": "male"}
_BLANKS = {"", "na", "n/a", "#n/a", "#name?", "#value!", "#ref!", "nan", "null", "-", ".", "?"}
# CHAT writes an age as `years;months.days`, and a score may be typed as `27/30`.
_NUMBER = re.compile(
    r"\+?(\d{1,3}(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?)(?:;[\d.]*| ?/ ?30| ?years| ?yrs)?"
)

FACTS = (*_HIGHEST, "sex", "visit")


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in _BLANKS


def metadata_of(entry: Entry) -> dict[str, str | float]:
    metadata: dict[str, str | float] = {}
    for fact in FACTS:
        if not is_blank(written := one_line(entry.facts.get(fact, ""))):
            if (value := _parse(fact, written)) is None:
                entry.warnings.append(f"The {fact} was not understood, and is left out")
            else:
                metadata[fact] = value
    return metadata


def _parse(fact: str, written: str) -> str | float | None:
    if fact == "visit":
        return written
    if fact == "sex":
        return _SEXES.get(written.casefold())
    found = _NUMBER.fullmatch(unicodedata.normalize("NFKC", written))
    number = float(found[1].replace(",", ".")) if found else None
    return number if number is not None and number <= _HIGHEST[fact] else None
