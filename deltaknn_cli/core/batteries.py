"""A battery: several tasks at one visit. Which task a name means, and which texts are one visit."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from deltaknn_cli.core.errors import DeltaKnnError, listed
from deltaknn_cli.core.task import COOKIE, fold, is_same_kind, kind_named
from deltaknn_cli.core.transcripts import TASK, Document, Transcript

MOST_TASKS = 8
WORD = re.compile(r"[^\W\d_]+")
LONGEST_TASK_NAME = 2
"""In words."""


def task_named(word: str, battery: Collection[str]) -> str | None:
    """The battery's task that a word means: by its name, or else as the only one of its kind."""
    if same := [name for name in battery if fold(name) == fold(word)]:
        return same[0]
    kind = kind_named(word)
    alike = [name for name in battery if is_same_kind(name, word)]
    if kind in (COOKIE, "picture"):
        alike = alike or [name for name in battery if kind_named(name) in (COOKIE, "picture")]
    # Fruits are not vegetables.
    return alike[0] if len(alike) == 1 and kind != "category" else None


def task_in(name: str, battery: Collection[str]) -> tuple[str, str] | None:
    """The battery's task that is named within a longer name, and the rest of that name."""
    for task in sorted(battery, key=len, reverse=True):
        if match := re.search(rf"(?<![^\W\d_]){re.escape(task)}(?![^\W_])", name, re.IGNORECASE):
            whole = (span for span in _phrases(name) if span[0] <= match.start() < span[1])
            longer = [(a, b) for a, b in whole if task_named(name[a:b], battery) == task]
            return task, _without(name, *(longer[0] if longer else match.span()))
    for start, end in _phrases(name):
        if named := task_named(name[start:end], battery):
            return named, _without(name, start, end)
    return None


def known_task_in(name: str) -> str | None:
    """The words within a name that labs use for a task."""
    return next((name[a:b] for a, b in _phrases(name) if kind_named(name[a:b])), None)


def _phrases(name: str) -> Iterator[tuple[int, int]]:
    words = list(WORD.finditer(name[:200]))
    for length in range(LONGEST_TASK_NAME, 0, -1):
        yield from ((a.start(), b.end()) for a, b in zip(words, words[length - 1 :], strict=False))


def _without(name: str, start: int, end: int) -> str:
    before, after = name[:start].rstrip(" _-."), name[end:]
    return before + after if before else after.lstrip(" _-.")


def under_task(task: str, name: str) -> str:
    """`story/ngram`: the name of a method, a measure or a matrix that is one task's."""
    return f"{task}/{name}" if task else name


def task_and_name(name: str) -> tuple[str, str]:
    """The reverse of `under_task`."""
    task, _, plain = name.rpartition("/")
    return task, plain


def visit_id(text: Transcript) -> str:
    named = task_in(text.id, [str(text.metadata.get(TASK, ""))])
    return named[1] or text.id if named else text.id


def as_visit(texts: Sequence[Transcript]) -> Transcript:
    """One transcript that stands for a visit's texts."""
    parts = tuple(sorted(texts, key=lambda text: str(text.metadata[TASK])))
    facts = {name: fact for text in parts for name, fact in text.metadata.items() if name != TASK}
    words = "\n".join(text.text for text in parts)
    return Transcript(visit_id(parts[0]), words, parts[0].participant, facts, parts=parts)


def by_visit(texts: Iterable[Transcript]) -> list[list[Transcript]]:
    """A participant's texts are one visit's if they agree on it, and no task comes twice."""
    together = defaultdict(list)
    for text in texts:
        facts = text.metadata
        together[text.participant, facts.get("visit", facts.get("date"))].append(text)
    visits: list[list[Transcript]] = []
    for alike in together.values():
        is_one = len({text.metadata[TASK] for text in alike}) == len(alike)
        by_name = defaultdict(list)
        for text in alike:
            by_name["" if is_one else visit_id(text)].append(text)
        visits += by_name.values()
    return visits


def visits_of(documents: Sequence[Document]) -> list[Document]:
    by_id = {document.transcript.id: document for document in documents}
    visits = []
    for texts in by_visit(document.transcript for document in documents):
        theirs = [by_id[text.id] for text in texts]
        labelled = [document for document in theirs if document.label] or theirs
        if len({document.label for document in labelled}) > 1:
            raise DeltaKnnError(
                f"{listed(text.id for text in texts)} are one visit, and have different labels.",
                "Correct the wrong one with `deltaknn ingest --labels TABLE --replace`.",
            )
        visits.append(replace(labelled[0], transcript=as_visit(texts)))
    return visits
