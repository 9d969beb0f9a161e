"""A table's layout, worked out once: from flags, an earlier table, names, and at last values."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import groupby

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.dialogue.roles import Role, role_among_speakers, role_of
from deltaknn_cli.readers.dialogue.timestamps import seconds
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.people.fact_values import FACTS
from deltaknn_cli.readers.people.joining import id_key
from deltaknn_cli.readers.people.labels import is_bare_code
from deltaknn_cli.readers.tables.columns import are_speakers, kind_of, take_turns
from deltaknn_cli.readers.tables.table import Column, InputTable

FEW_GROUPS = 5

_KEYS = ("id", "file", "participant")
_SURELY_TEXT = re.compile("text|transcri|utterance", re.IGNORECASE)
_CLASS = re.compile(
    r"(?:(?P<prefix>(?i:diagnosis|dx|label|class|group|category|condition))[\W_]*(?:choice=)?"
    r"|(?:is|has)(?:[\W_]|(?=[A-Z])))?(?P<label>.+?)(?:\)|[\W_]flag)?"
)

IsDiagnosis = Callable[[str], bool]


def named_columns(options: ReadOptions) -> dict[str, str]:
    """The columns that flags name, by their meaning."""
    names = {
        "id": options.id_column,
        "text": options.text_column,
        "label": options.label_column,
        "participant": options.participant_column,
        "visit": options.visit_column,
    }
    return {meaning: name for meaning, name in names.items() if name}


def class_of(name: str) -> str:
    """The label that a column such as `diagnosis_mci`, REDCap's `dx___2` or `MCI` stands for."""
    match = _CLASS.fullmatch(name[:100])
    return match["label"] if match else name


class LayoutFinder:
    """Works out which column of a table holds what.

    Each meaning is settled once, and a column that has one is never taken back.
    """

    def __init__(self, table: InputTable, options: ReadOptions, is_diagnosis: IsDiagnosis) -> None:
        self._table, self._options, self._is_diagnosis = table, options, is_diagnosis
        self._taken: dict[str, Column] = {}
        self._labels: list[Column] = []
        self._classes: list[Column] = []
        self._other_facts: dict[str, str] = {}
        self._passed_over: list[Column] = []

    def layout(self, file_ids: Collection[str], with_text: bool) -> TableLayout:
        """The table's layout.

        `file_ids` are those of the transcripts that are files, as `id_key` spells them.
        """
        self._take_named(with_text)
        self._take_stored(with_text)
        self._take_names_of_files(file_ids)
        self._take("start", [c for c in self._free("start") if with_text and _holds_times(c)])
        if with_text and not self._options.text_column:
            self._take_only("text", self._text_columns(file_ids))
        if "text" in self._taken:
            self._take("end", self._free("end") if "start" in self._taken else [])
            self._take("length", self._free("length") if "start" in self._taken else [])
            self._take_speakers()
            self._take("start", self._free("time") if "speaker" in self._taken else [])
            self._take("task", sorted(self._free("task"), key=lambda c: "task" not in fold(c.name)))
        self._take_ids()
        if not (self._labels or self._classes or self._options.label_column):
            self._classes = self._class_columns()
            self._labels = self._label_columns()
        groups = [c for c in self._free("group") if fold(c.name) == "group" and _is_varied(c)]
        self._take("participant", groups if "id" in self._taken else [])
        for kind in ("event", "instance", *FACTS):
            self._take(kind, self._free(kind))
        return self._finished()

    def _finished(self) -> TableLayout:
        names = {meaning: column.name for meaning, column in self._taken.items()}
        if "text" not in names:
            names.pop("start", None)
        facts = {fact: names.pop(fact) for fact in FACTS if fact in names} | self._other_facts
        labels, classes = (
            tuple(c.name for c in columns) for columns in (self._labels, self._classes)
        )
        return TableLayout(tuple(self._table.columns), names, labels, classes, facts)

    def _free(self, *kinds: str) -> list[Column]:
        taken = {*self._taken.values(), *self._labels, *self._classes, *self._passed_over}
        columns = self._table.columns.values()
        return [c for kind in kinds for c in columns if c.kind == kind and c not in taken]

    def _take(self, meaning: str, candidates: Sequence[Column]) -> None:
        if candidates:
            self._taken.setdefault(meaning, candidates[0])

    def _take_only(self, meaning: str, candidates: Sequence[Column]) -> None:
        if len(candidates) > 1 and meaning not in self._taken:
            raise DeltaKnnError(
                f"{self._table.source} has several columns that may hold the {meaning}: "
                f"{some([column.name for column in candidates])}.",
                f"Choose one with --{meaning}-column NAME.",
            )
        self._take(meaning, candidates)

    def _take_named(self, with_text: bool) -> None:
        by_name = {fold(name): column for name, column in reversed(self._table.columns.items())}
        for meaning, name in named_columns(self._options).items():
            if fold(name) in by_name and (with_text or meaning != "text"):
                self._taken[meaning] = by_name[fold(name)]
        self._labels = [self._taken.pop("label")] if "label" in self._taken else []
        for name in self._options.facts:
            if (column := by_name.get(fold(name))) and column.kind in FACTS:
                self._take(column.kind, [column])
            elif column:
                self._other_facts[name] = column.name

    def _take_stored(self, with_text: bool) -> None:
        columns = self._table.columns
        fitting = [
            layout for layout in self._options.known.layouts if _fits(layout, columns.keys())
        ]
        stored = max(fitting, key=lambda layout: len(columns.keys() & layout.header), default=None)
        if stored is None:
            return
        named = {*self._taken.values(), *self._labels}
        free = {name: column for name, column in columns.items() if column not in named}
        for meaning, name in {**stored.columns, **stored.facts}.items():
            if meaning in stored.facts and meaning not in FACTS and name in columns:
                self._other_facts.setdefault(meaning, name)
            elif name in free and (with_text or meaning != "text"):
                self._take(meaning, [free[name]])
        if not self._options.label_column:
            self._labels = [free[name] for name in stored.labels if name in free]

    def _take_names_of_files(self, file_ids: Collection[str]) -> None:
        """Takes for the id a column that names the files.

        Bare numbers may match by chance, so they count only first in a table without ids.
        """
        if self._taken.keys() & {"id", "participant"} or self._describes(file_ids):
            return
        may_be_first = not self._free(*_KEYS, "id-like")
        for column in self._free("", "remark"):
            is_first = may_be_first and column.index == 0 and not _counts_rows(column)
            if _names_files(column, file_ids) and (is_first or _has_codes(column)):
                self._take("id", [column])
                self._passed_over = self._free("id", "file")

    def _text_columns(self, file_ids: Collection[str]) -> list[Column]:
        plain, alike = self._free("text"), self._free("text-like")
        if self._describes(file_ids):
            return [c for c in plain if c.is_prose and _SURELY_TEXT.match(c.name)]
        gem, export = fold(self._options.gem or ""), self._table.export
        unnamed = [
            column for column in self._free("") if column.name not in self._other_facts.values()
        ]
        is_timed = "start" in self._taken
        by_role = [c for c in self._free("participant", "") if role_of(c.name) is Role.PARTICIPANT]
        choices = (
            # A row for each timed word may also give the sentence that it is in.
            [c for c in self._free("word") if is_timed and fold(c.name) == "word"],
            [c for c in (*alike, *unnamed) if gem and gem in fold(c.name) and c.is_prose],
            [c for c in (*plain, *alike) if c.is_prose],
            plain or (self._free("word") if is_timed or self._free("speaker") else []),
            [c for c in by_role if is_timed and c.is_prose],
            [c for c in unnamed if not (export and export.has_other_prose) and _is_speech(c)],
            [c for c in alike if not all(map(is_bare_code, c.distinct))],
            [c for c in self._free("", "remark", "label") if is_timed and _is_wordy(c)],
        )
        return next(filter(None, choices), [])

    def _describes(self, file_ids: Collection[str]) -> bool:
        """Whether the table's ids are those of files, so it is about them despite any prose."""
        named = [column for meaning, column in self._taken.items() if meaning in _KEYS]
        return any(_names_files(c, file_ids) for c in (*named, *self._free(*_KEYS, "id-like")))

    def _take_speakers(self) -> None:
        """Takes the column of speakers.

        `Participant` may head speakers, and `Speaker` may head one participant per row.
        """
        is_timed = "start" in self._taken
        for column in self._free("speaker", "participant", "id-like", *[""] * is_timed):
            roles = set(
                map(role_among_speakers if column.kind == "speaker" else role_of, column.distinct)
            )
            takes_turns = is_timed and "speaker" in fold(column.name) and _alternates(column)
            if len(column.distinct) <= FEW_GROUPS and (takes_turns or len(roles - {None}) > 1):
                return self._take("speaker", [column])
        texts = self._taken["text"].cells
        for column in self._free("", "participant", "id-like") if not self._free("speaker") else ():
            if are_speakers(column.distinct) or take_turns(column.cells, texts):
                return self._take("speaker", [column])
        speakers = [c for c in self._free("speaker") if not self._spells_labels(c)]
        has_roles = any(role_of(name) for column in speakers for name in column.distinct)
        names_rows = any(
            column.is_unique and len(column.cells) > 2 and not _counts_rows(column)
            for column in (*speakers, *self._free("id", "file"))
        )
        only_key = self._free("label", "group") and not self._free(*_KEYS)
        are_people = only_key or (names_rows and not has_roles and not is_timed)
        return self._take(
            "participant" if are_people and "speaker" not in self._taken else "speaker", speakers
        )

    def _take_ids(self) -> None:
        has_text = "text" in self._taken
        is_writing = has_text and self._options.gem is None and not self._options.id_column
        # A side table is joined to files, so it is their names that matter.
        ids = self._free("id", "file") if has_text else self._free("file", "id")
        self._take("id", [c for c in ids if not self._numbers_turns(c)])
        people = [c for c in self._free("participant") if not (is_writing and _is_subject_line(c))]
        groupings = {_grouping(column): column for column in reversed(people)}
        self._take_only("participant", [c for c in people if c in groupings.values()])
        self._take("participant", [c for c in self._free("id") if not c.is_unique])
        if not self._taken.keys() & {"id", "participant"}:
            alike = [c for c in self._free("id-like") if not self._numbers_turns(c)][:1]
            # One author writes many messages.
            is_author = is_writing and not all(c.is_unique for c in alike)
            self._take("participant" if is_author else "id", alike)

    def _numbers_turns(self, column: Column) -> bool:
        """Whether a column tells a recording's turns apart, not one recording from another."""
        if self._free("label", "group") and len(self._free(*_KEYS)) < 2:
            return False
        if "speaker" in self._taken and len(self._taken["speaker"].distinct) > 1:
            return column.is_unique
        return (
            "text" in self._taken
            and bool(self._taken.keys() & {"speaker", "start"})
            and _counts_rows(column)
        )

    def _class_columns(self) -> list[Column]:
        """The columns that each tick one label.

        Bare names, such as `stroke` and `depression`, count only where no other is the label.
        """
        candidates = [
            (column, parts["prefix"])
            for column in self._free("", "label-like", "group-like")
            if (parts := _CLASS.fullmatch(column.name[:100]))
            and (self._is_diagnosis(parts["label"]) or (parts["prefix"] and "__" in column.name))
            and all(
                is_bare_code(value) or value.lower() in ("x", "y", "n") for value in column.distinct
            )
        ]
        bare = [] if self._free("label", "group") else [column for column, _ in candidates]
        classes = [column for column, prefix in candidates if prefix] or bare
        return classes if len(classes) > 1 else []

    def _label_columns(self) -> list[Column]:
        """The columns of labels.

        Every column that spells labels counts, so that two which disagree are noticed.
        """

        def spelt(*kinds: str) -> list[Column]:
            return [c for c in self._free(*kinds) if any(map(self._is_diagnosis, c.distinct))]

        if (named := spelt("label", "group", "label-like")) or self._classes:
            return named
        coded = [
            column
            for column in self._free("group", "label-like")
            if 0 < len(column.distinct) <= FEW_GROUPS
            and (all(map(is_bare_code, column.distinct)) or not _is_varied(column))
        ]
        guessed = (
            spelt("group-like")
            or list(filter(self._spells_labels, self._free("", "speaker", "remark")))
            or coded[:1]
        )
        return self._free("label")[:1] or [
            c for c in guessed if c.name not in self._other_facts.values()
        ]

    def _spells_labels(self, column: Column) -> bool:
        return len(column.distinct) > 1 and all(map(self._is_diagnosis, column.distinct))


def _fits(stored: TableLayout, header: Collection[str]) -> bool:
    """Whether a table is the stored layout's export, perhaps with columns added or taken away."""
    added = set(header).difference(stored.header)
    shared = len(header) - len(added)
    return (
        all(name in header for name in stored.columns.values())
        and 2 * shared > len(stored.header) + len(added)
        and not any(kind_of(name) in ("speaker", "start", *_KEYS) for name in added)
    )


def _names_files(column: Column, file_ids: Collection[str]) -> bool:
    shared = sum(id_key(value) in file_ids for value in column.distinct)
    return bool(shared) and 2 * shared >= min(len(column.distinct), len(file_ids) / 2)


def _has_codes(column: Column) -> bool:
    """Whether all values are codes, as `S41` and `audio/41.wav` are, and `41` and `AD` are not."""
    return all(re.search(r"\d", value) and not is_bare_code(value) for value in column.distinct)


def _holds_times(column: Column) -> bool:
    """Whether a column's times are within a recording, and not when a form was filled in."""
    return not any(re.match(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}\b", v) for v in column.distinct)


def _is_speech(column: Column) -> bool:
    """Whether a column holds speech.

    Addresses, names and titles are prose too, but few of their words are in lower case.
    """
    words = (
        [word for value in column.distinct for word in value.split()[:50]]
        if column.is_prose
        else []
    )
    return 2 * sum(not word.istitle() and not word[0].isdigit() for word in words) > len(words)


def _is_wordy(column: Column) -> bool:
    return len(column.distinct) > 1 and all(seconds(value) is None for value in column.distinct)


def _is_subject_line(column: Column) -> bool:
    return fold(column.name) == "subject" and any(len(v.split()) > 2 for v in column.distinct)


def _grouping(column: Column) -> tuple[int, ...]:
    """Which rows share a value. It is the same for two codes of the same people."""
    first: dict[str, int] = {}
    return tuple(first.setdefault(cell, n) if cell else n for n, cell in enumerate(column.cells))


def _counts_rows(column: Column) -> bool:
    numbers = list(map(str, range(len(column.cells) + 1)))
    return column.cells in (numbers[:-1], numbers[1:])


def _alternates(column: Column) -> bool:
    return len(list(groupby(filter(None, column.cells)))) > len(column.distinct)


def _is_varied(column: Column) -> bool:
    return len(column.distinct) > FEW_GROUPS or 2 * len(column.distinct) >= len(column.cells)
