"""What `--name-pattern` reads in the names of files, and which pattern to suggest."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from itertools import product

from deltaknn_cli.core.codes import LONGEST_NAME, is_occasion, is_site_or_year
from deltaknn_cli.core.errors import Choice, DeltaKnnError, UsageError
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.contents import DocumentEntry, LabelClaim
from deltaknn_cli.readers.file_search import absolute, without_extension
from deltaknn_cli.readers.people.fact_values import FACTS

MOST_PARTS = 8

_FIELDS = ("participant", "prefix", "label", "task", *FACTS)
_PART = re.compile(r"(\{[^{}]*\}|\*)")
_PARTS = {
    "*": "[^/]*?",
    "{date}": r"(\d{4}[-_.]?\d\d[-_.]?\d\d|\d\d?[-_.]\w{1,3}[-_.]\d{4})",
}
_DIGITS_END = r"(?<=\d)(?=[^\W\d_])"
_SEPARATOR = re.compile(r"([\W_]+|(?<=\d)(?=[A-Za-z]))")


class NamePattern:
    """A pattern that reads the participant, the visit and other fields in a file's name.

    `{participant}_{visit}_*`; `/` reaches into folders, and `|` parts alternatives.
    """

    def __init__(self, pattern: str, other_facts: Collection[str], is_stored: bool) -> None:
        self._pattern, self._is_stored = pattern, is_stored
        self.fields = {part[1:-1] for part in _PART.findall(pattern) if part[0] == "{"}
        self.other_facts = sorted(self.fields.difference(_FIELDS))
        if not is_stored and (unknown := set(self.other_facts).difference(other_facts)):
            raise self._wrong(f"has no field {{{min(unknown)}}}, unless --fact names it")
        if not self.fields:
            raise self._wrong("names no field")
        self._forms = list(map(self._form, pattern.replace("\\", "/").split("|")))

    def apply(self, entry: DocumentEntry, gem: str | None) -> str | None:
        """Fills in the entry, and gives its task if that is not the wanted one."""
        folders = () if entry.row else absolute(entry.path).parent.parts
        # A file with a name such as `transcript` has its folder's name as its id.
        stems = dict.fromkeys((entry.id,) if entry.row else (entry.id, entry.path.stem))
        for stem, (depth, names, form) in product(stems, self._forms):
            text = "/".join((*folders[max(len(folders) - depth, 0) :], stem[:LONGEST_NAME]))
            if match := form.fullmatch(text):
                parts = dict(zip(names, match.groups(), strict=True))
                in_name = text.rfind("/")
                above = {name for n, name in enumerate(names, 1) if match.start(n) < in_name}
                task = parts.pop("task", None)
                self._fill(entry, parts, above)
                if self._is_stored:
                    entry.guesses["name pattern"] = f"'{self._pattern}', as given earlier"
                return task if task and gem and fold(gem) not in fold(task) else None
        if entry.row or self._is_stored:
            entry.warn(f"--name-pattern '{self._pattern}' does not fit the name, and is not used")
            return None
        raise DeltaKnnError(
            f"The name of {entry.path} does not fit --name-pattern '{self._pattern}'.",
            "Rename it, or add an alternative, as in '{participant}_{visit}|{participant}'.",
        )

    def _fill(self, entry: DocumentEntry, parts: dict[str, str], in_folders: set[str]) -> None:
        """Gives the entry the fields that were read.

        What tells a file from its namesakes in other folders becomes part of its id.
        """
        before = [parts[name] for name in ("participant",) if name in in_folders]
        after = [parts[name] for name in ("visit", "date") if name in in_folders][:1]
        before = [] if before and before[0] in entry.id else before
        after = [] if after == [entry.id] else after
        entry.id = "_".join((*before, entry.id, *after))
        person = parts.pop("participant", "")
        if prefix := parts.pop("prefix", ""):
            person = person and f"{prefix}_{person}"
            entry.id = f"{prefix}_{entry.id}" if "prefix" in in_folders else entry.id
        entry.participant = entry.participant or person
        if label := parts.pop("label", ""):
            entry.claims.append(LabelClaim(label, "the file name"))
        entry.facts = parts | entry.facts if entry.row else entry.facts | parts

    def _form(self, pattern: str) -> tuple[int, list[str], re.Pattern[str]]:
        folders, slash, name = pattern.rpartition("/")
        pieces = _PART.split(folders + slash + without_extension(name.removesuffix(".*")))
        names = [piece[1:-1] for piece in pieces[1::2] if piece[0] == "{"]
        if re.search("[{}]", "".join(pieces[::2])):
            raise self._wrong("has a brace that is not opened or not closed")
        if len(set(names)) < len(names) or len(pieces) > 2 * MOST_PARTS + 1:
            raise self._wrong(f"names a field twice, or has over {MOST_PARTS} fields and stars")
        # `{participant}{visit}` parts `P01b` where the digits end.
        pieces[2:-1:2] = [re.escape(text) or _DIGITS_END for text in pieces[2:-1:2]]
        pieces[0], pieces[-1] = re.escape(pieces[0]), re.escape(pieces[-1])
        pieces[1::2] = [_PARTS.get(part, "([^/]+?)") for part in pieces[1::2]]
        return pattern.count("/"), names, re.compile("".join(pieces), re.IGNORECASE)

    def _wrong(self, cause: str) -> UsageError:
        return UsageError(
            f"--name-pattern '{self._pattern}' {cause}.",
            "For 7_delayed_Wallet.txt write '{participant}_{visit}_*'. The fields are "
            f"{', '.join(_FIELDS)}.",
        )


def patterns_for_folders(one: DocumentEntry, other: DocumentEntry) -> list[Choice]:
    """The patterns to suggest for files that only their folders tell apart."""
    if is_occasion(one.path.stem):
        return [Choice("each folder is one person's", "name-pattern", "{participant}/{visit}")]
    if one.id != one.path.stem:
        return [
            Choice("the folders are people's visits", "name-pattern", "{participant}/{visit}/*")
        ]
    visits = Choice("each folder is a visit", "name-pattern", "{visit}/{participant}")
    groups = Choice("each folder numbers its own people", "name-pattern", "{prefix}/{participant}")
    people = Choice("each folder is one person's", "name-pattern", "{participant}/*")
    if one.claims != other.claims:
        return [groups]
    return [visits] if is_occasion(one.path.parent.name) else [visits, groups, people]


def pattern_for_label(id_: str, is_diagnosis: Callable[[str], bool]) -> str | None:
    """The pattern to suggest for a name such as `AD_07`. One letter may be an initial."""
    pieces = _SEPARATOR.split(id_[:LONGEST_NAME])
    if len(pieces) > 2 and len(pieces[0]) > 1 and is_diagnosis(pieces[0]):
        return f"{{label}}{pieces[1]}*"
    if len(pieces) > 2 and len(pieces[-1]) > 1 and is_diagnosis(pieces[-1]):
        return f"*{pieces[-2]}{{label}}"
    return None


def _place_of_person(pieces: list[str]) -> int | None:
    """The first word with a digit that is no visit, site or year; or else a name beside a visit."""
    words = {n: word for n, word in enumerate(pieces) if n % 2 == 0 and word}
    others = {n: word for n, word in words.items() if not is_occasion(word)}
    numbered = [
        n
        for n, word in others.items()
        if re.search(r"\d", word)
        and not (is_site_or_year(word) and n < max(others))
        and not is_occasion(f"{words.get(n - 2, '')}{word}")
    ]
    return next(iter(numbered or (others if len(others) == 1 < len(words) else ())), None)


def pattern_for_visits(
    ids: Sequence[str], is_diagnosis: Callable[[str], bool], gem: str | None
) -> str:
    split = sorted((_SEPARATOR.split(id_) for id_ in ids), key=len, reverse=True)
    pieces, place = list(split[0]), _place_of_person(split[0]) or 0
    kinds: Counter[str] = Counter()
    for n in range(0, len(pieces), 2):
        words = {parts[n] if n < len(parts) else "" for parts in split}
        if n == place:
            pieces[n] = "{participant}"
        elif len(words) > 1 or is_diagnosis(pieces[n]):
            is_task = gem and fold(gem) in map(fold, words)
            kind = "{task}" if is_task else "{visit}" if len(words) > 1 else "{label}"
            pieces[n] = "*" if kinds[kind] else kind
            kinds[kind] += 1
        elif pieces[n] and (n > place or is_occasion(pieces[n])):
            pieces[n] = "*"
    pattern = re.sub(r"\*(?:[\W_]\*)+", "*", "".join(pieces))
    return f"{pattern}|{{participant}}" if len(split[-1]) == place + 1 < len(pieces) else pattern
