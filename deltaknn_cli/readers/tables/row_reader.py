"""A table's rows as entries: a document each, turns of a recording, or facts about other files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from unicodedata import normalize

from deltaknn_cli.core.batteries import task_in
from deltaknn_cli.core.errors import Choice, DeltaKnnError, Doubt, some
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.core.task import fold, is_same_kind
from deltaknn_cli.readers.cleaning import folded_words, is_blank, one_line, word_count
from deltaknn_cli.readers.contents import (
    DocumentEntry,
    LabelClaim,
    LabelSource,
    ParsedTranscript,
    Turn,
    bare_text,
)
from deltaknn_cli.readers.dialogue.batch_statistics import is_writing
from deltaknn_cli.readers.dialogue.keywords import ANOTHER_TASK, is_remark
from deltaknn_cli.readers.dialogue.roles import Role, role_among_speakers
from deltaknn_cli.readers.dialogue.timestamps import in_seconds, seconds, span
from deltaknn_cli.readers.file_search import without_extension
from deltaknn_cli.readers.formats.chat_codes import has_chat_codes
from deltaknn_cli.readers.formats.tiers import Tier, names_a_layer, transcript_of_tiers
from deltaknn_cli.readers.options import ReadOptions, SkippedInput
from deltaknn_cli.readers.people.corpora import not_in_the_battery, of_another_task
from deltaknn_cli.readers.people.fact_values import date_order_of, iso_date
from deltaknn_cli.readers.questions import quoted
from deltaknn_cli.readers.tables.columns import is_a_total, kind_of
from deltaknn_cli.readers.tables.layout import class_of
from deltaknn_cli.readers.tables.table import InputTable

CHAT_SHARE = 0.25
LEAST_GUESSED_WORDS = 10

_TICKED = re.compile(r"1(?:[.,]0+)?|true|y(?:es)?|x|checked", re.IGNORECASE)


class RowReader:
    """Reads a table's rows, by its layout, as transcripts or as facts about them."""

    def __init__(self, table: InputTable, layout: TableLayout, options: ReadOptions) -> None:
        self._table, self._layout, self._options = table, layout, options
        self._names = {**layout.facts, **layout.columns}
        self._numbers = list(table.rows)
        self._guesses = {f"table {table.path.name}": layout.summary}
        dates = table.columns[layout.facts["date"]].distinct if "date" in layout.facts else ()
        self._date_order = date_order_of(dates) or options.date_order

    def transcripts(self, topic: set[str]) -> Iterator[tuple[DocumentEntry, ParsedTranscript]]:
        by_task = defaultdict(list)
        for index in self._of_the_task():
            by_task[self._battery_task(index) if self._layout.has_ids else ""].append(index)
        for indexes in by_task.values():
            yield from self._transcripts(self._ids(indexes), topic)

    def tasks_named(self) -> Iterator[tuple[str, str]]:
        """Each row's task, with whose row it is."""
        for index, task in enumerate(self._tasks if self._layout.has_ids else ()):
            name = self._name("participant", index) or self._name("id", index)
            if task and name:
                yield one_line(task), named[1] if (named := task_in(name, [task])) else name

    def _battery_task(self, index: int) -> str:
        named = task_in(self._tasks[index], self._options.battery)
        return named[0] if named else ""

    def _transcripts(
        self, ids: dict[int, tuple[str, str]], topic: set[str]
    ) -> Iterator[tuple[DocumentEntry, ParsedTranscript]]:
        if self._layout.has_turns or self._lists_utterances:
            yield from self._recordings(ids)
            return
        texts = {index: self._cell("text", index) for index in ids}
        if nameless := [str(self._numbers[n]) for n in ids if texts[n] and not ids[n][0]]:
            raise DeltaKnnError(
                f"{self._table.source} has a text but no id in row {some(nameless)}.",
                "Fill in the id.",
            )
        among_chat = sum(map(has_chat_codes, texts.values())) >= CHAT_SHARE * len(texts)
        among_writing = is_writing(list(texts.values()), topic)
        for index, text in texts.items():
            parsed = bare_text("" if is_blank(text) else text)
            entry = self._entry(index, *ids[index])
            yield entry, replace(parsed, among_chat=among_chat, among_writing=among_writing)

    def side_rows(self, origin: LabelSource) -> list[DocumentEntry]:
        ids = self._ids(list(range(len(self._numbers))))
        return [self._entry(n, id_, person, origin) for n, (id_, person) in ids.items() if id_]

    def of_other_tasks(self) -> list[SkippedInput]:
        wanted, source = set(self._of_the_task()), self._table.source
        return [
            SkippedInput(
                f"{source}, row {number}",
                not_in_the_battery(task)
                if self._options.battery
                else of_another_task(task or "(none)", self._options.gem),
            )
            for index, (number, task) in enumerate(zip(self._numbers, self._tasks, strict=True))
            if index not in wanted
        ]

    def check_guess(self, topic: set[str]) -> None:
        """Asks where a guessed text column may hold remarks.

        Remarks on each person are sentences too, but short ones, and on another subject.
        """
        name = self._names["text"]
        texts = sorted(self._table.columns[name].distinct, key=word_count)
        if not (self.is_guessed and texts) or self._layout.has_turns:
            return
        middle = texts[len(texts) // 2]
        is_long = word_count(middle) >= LEAST_GUESSED_WORDS and not all(map(is_remark, texts[:20]))
        if not (is_long or len(topic.intersection(folded_words(" ".join(texts[:20])))) > 1):
            raise Doubt(
                f"Only the column {name!r} of {self._table.source} has sentences, and they may be "
                f"remarks and not transcripts: {quoted(middle)}",
                [Choice("they are the transcripts", "text-column", name)],
                "If the table only has labels, give it with --labels beside the transcripts.",
            )

    @property
    def _lists_utterances(self) -> bool:
        """Whether the rows, with neither ids nor labels, are the utterances of one recording."""
        layout = self._layout
        is_bare = not (
            layout.has_ids or layout.labels or layout.classes or self._options.gem is None
        )
        return is_bare and fold(self._names["text"]).startswith(("utterance", "sentence"))

    @cached_property
    def is_guessed(self) -> bool:
        """Whether nothing but its sentences says that a column holds the transcripts."""
        name, options = self._names["text"], self._options
        is_stored = any(layout.columns.get("text") == name for layout in options.known.layouts)
        is_named = self._table.columns[name].kind or fold(options.gem or "\0") in fold(name)
        return not (is_named or is_stored or options.text_column)

    def _cell(self, meaning: str, index: int) -> str:
        name = self._names.get(meaning)
        return self._table.columns[name].cells[index] if name else ""

    def _name(self, meaning: str, index: int) -> str:
        name = one_line(self._cell(meaning, index))
        if name and kind_of(self._names[meaning]) == "file":
            return without_extension(name)
        name = normalize("NFKC", name) if name.isdecimal() else name
        # pandas writes whole numbers as `101.0` when a cell is missing.
        return name[:-2] if name.endswith(".0") and name[:-2].isdigit() else name

    @cached_property
    def _tasks(self) -> list[str]:
        """Each row's task. One that is named once holds for the rows below it."""
        task = ""
        return [task := self._cell("task", n) or task for n in range(len(self._numbers))]

    def _of_the_task(self) -> list[int]:
        tasks, gem = self._tasks, self._options.gem or ""
        if self._options.battery:
            return [n for n, task in enumerate(tasks) if not task or self._battery_task(n)]
        others = list(dict.fromkeys(filter(None, tasks)))
        exact = {task for task in others if fold(gem) == fold(task)}
        matching = exact or {task for task in others if fold(gem) in fold(task)}
        matching = matching or {t for t in others if is_same_kind(t, gem)}
        is_another = fold(gem) == "cookie" and any(map(ANOTHER_TASK.search, others))
        if gem and (len(others) > 1 or is_another) and not matching:
            choices = [Choice(f"the task {task!r} is wanted", "gem", task) for task in others[:5]]
            raise Doubt(
                f"{self._table.source} has no task {gem!r}, only {some(others)}.",
                [*choices, Choice("every row is wanted", "gem", "")],
            )
        return [n for n, task in enumerate(tasks) if not (gem and matching) or task in matching]

    def _ids(self, indexes: list[int]) -> dict[int, tuple[str, str]]:
        """Each row's id and participant. A person's code becomes an id together with the visit."""
        key = "id" if "id" in self._names else "participant"
        names = {index: self._name(key, index) for index in indexes}
        repeats = len(set(names.values())) < len(names)
        is_written = self._options.gem is None and not self._options.id_column
        are_authors = is_written and key == "participant" and "text" in self._names
        if not self._layout.has_ids or (
            are_authors
            and repeats
            and not self._names.keys() & {"visit", "event", "speaker", "start"}
        ):
            stem = "-".join(filter(None, (self._table.path.stem, self._table.sheet)))
            ids = [f"{stem}-{n + 1}" for n in range(len(names))] if len(names) > 1 else [stem]
            return {n: (id_, names[n]) for n, id_ in zip(names, ids, strict=False)}
        dates = defaultdict(set)
        for index in indexes if repeats and "date" in self._names else ():
            dates[names[index]].add(self._date(index))
        return {
            index: self._id(index, name, repeats, len(dates[name] - {""}) > 1)
            for index, name in names.items()
        }

    def _id(self, index: int, name: str, repeats: bool, by_date: bool) -> tuple[str, str]:
        person, visit = self._name("participant", index), self._visit(index)
        is_file = kind_of(self._names.get("id", "")) == "file" or self._options.id_column
        says_visit = re.split(r"[\W_][A-Za-z]*", name)[1:][-1:] == [visit] or name.endswith(
            f"_{visit}"
        )
        is_person = name == person or not (person or is_file or says_visit)
        occasion = self._name("event", index) or (visit if repeats or is_person else "")
        parts = (
            name,
            occasion or (self._date(index) if by_date else ""),
            self._name("instance", index),
        )
        id_ = "_".join(filter(None, parts)) if name else ""
        return id_, person or (name if id_ != name else "")

    def _visit(self, index: int) -> str:
        return "" if is_blank(visit := self._name("visit", index)) else visit

    def _date(self, index: int) -> str:
        written = self._name("date", index)
        return "" if is_blank(written) else iso_date(written, self._date_order) or written

    def _recordings(
        self, ids: dict[int, tuple[str, str]]
    ) -> Iterator[tuple[DocumentEntry, ParsedTranscript]]:
        groups: dict[str, list[int]] = defaultdict(list)
        current = self._table.path.stem
        for index, (id_, _) in ids.items():
            if is_a_total(self._table.rows[self._numbers[index]]) and not self._cell(
                "speaker", index
            ):
                continue
            current = (self._layout.has_ids and id_) or current
            groups[current].append(index)
        for id_, indexes in groups.items():
            turns = in_seconds(list(map(self._turn, indexes)))
            # An examiner's row may give the examiner's age.
            participant_rows = (
                n for n in indexes if role_among_speakers(self._cell("speaker", n)) != Role.OTHER
            )
            entry = self._entry(indexes[0], id_, ids[indexes[0]][1])
            entry.facts |= self._facts(next(participant_rows, indexes[0]))
            entry.claims = list(dict.fromkeys(c for n in indexes for c in self._claims(n)))
            entry.row = entry.row if self._layout.has_ids else ""
            yield entry, _transcript_of(turns)

    def _turn(self, index: int) -> Turn:
        start, end = (self._cell(meaning, index) for meaning in ("start", "end"))
        times = span(start) if seconds(start) is None else (seconds(start), seconds(end))
        length = seconds(self._cell("length", index))
        if times[0] is not None and times[1] is None and length:
            times = times[0], times[0] + length
        speaker = self._name("speaker", index)
        return Turn(self._cell("text", index), speaker, *times, line=self._numbers[index])

    def _entry(
        self, index: int, id_: str, person: str, origin: LabelSource = LabelSource.FILE
    ) -> DocumentEntry:
        row = f"row {self._numbers[index]}"
        return DocumentEntry(
            id_,
            self._table.path,
            f"sheet {self._table.sheet}, {row}" if self._table.sheet else row,
            participant=person,
            task=self._battery_task(index),
            claims=self._claims(index, origin),
            facts=self._facts(index),
            guesses=dict(self._guesses),
        )

    def _facts(self, index: int) -> dict[str, str]:
        columns = self._table.columns
        facts = {fact: columns[name].cells[index] for fact, name in self._layout.facts.items()}
        facts["visit"] = self._visit(index) or self._name("event", index)
        facts["date"] = self._date(index)
        return {fact: value for fact, value in facts.items() if not is_blank(value)}

    def _claims(self, index: int, origin: LabelSource = LabelSource.FILE) -> list[LabelClaim]:
        columns, layout = self._table.columns, self._layout
        written = {name: one_line(columns[name].cells[index]) for name in layout.labels}
        ticked = (name for name in layout.classes if _TICKED.fullmatch(columns[name].cells[index]))
        written |= {name: class_of(name) for name in ticked}
        return [
            LabelClaim(value, f"column {name} of {self._table.path.name}", origin, name)
            for name, value in written.items()
        ]


def _transcript_of(turns: list[Turn]) -> ParsedTranscript:
    """One recording's rows as a transcript.

    ELAN and Praat export one tier after another, and not every tier is a speaker.
    """
    tiers = defaultdict(list)
    for turn in turns:
        tiers[turn.speaker].append(turn)
    if not all(turn.start is not None and turn.speaker for turn in turns):
        return ParsedTranscript(turns)
    if any(map(names_a_layer, tiers)):
        return transcript_of_tiers(
            [Tier(name, [t for t in tier if t.text]) for name, tier in tiers.items()]
        )
    # A clock that starts again is no reason to shuffle the turns.
    is_rising = all(tier == sorted(tier, key=attrgetter("start")) for tier in tiers.values())
    return ParsedTranscript(sorted(turns, key=attrgetter("start")) if is_rising else turns)
