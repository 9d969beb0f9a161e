"""A problem of two to ten labels, and its wording, read from a TOML file."""

import re
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import combinations
from math import inf
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from msgspec.structs import force_setattr, replace

from deltaknn_cli.core.decoding import read_text
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Indices
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.transcripts import Example, Transcript

InformationUnits = dict[str, tuple[str, ...]]
"""The things and actions of a picture, each with the words that may name it."""

ListOf = Literal["", "category", "letter"]

UNCERTAIN = "uncertain"
COOKIE_THEFT = Path(__file__).with_name("cookie_theft.toml")
COOKIE, COOKIE_NAMES = "cookie", ("cookie", "cookie theft", "CTD")
WITH_MCI = "-mci"
BUILT_IN = {
    "cookie-theft": COOKIE_THEFT,
    "cookie-theft-mci": COOKIE_THEFT.with_name("cookie_theft_mci.toml"),
}

_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
# A dash that joins no two words is a minus sign, and one between digits is a range.
_JOINING_DASH = re.compile(r"(?<=[\w)])(?:(?!(?<=\d)-\d)-|\s+-\s+)(?=\(?\w)")
_PUNCTUATION = re.compile(r"[\s_()]|\.(?!\d)|(?<=[^\W\d])\.")


class LabelNames(Struct, frozen=True, forbid_unknown_fields=True):
    """A label's phrase in a prompt, and its other spellings in files and folders."""

    phrase: str = ""
    spellings: tuple[str, ...] = ()


class RationaleHeading(Struct, frozen=True, forbid_unknown_fields=True):
    """One point that the model comments on in guided reasoning."""

    title: Annotated[str, Meta(min_length=1)]
    hint: str = ""


class PromptWording(Struct, frozen=True, forbid_unknown_fields=True):
    """The sentences and cues that a task's prompts are made of."""

    question: Annotated[str, Meta(min_length=1)]
    role: str = ""
    context: str = ""
    cues: str = ""
    cot: str = "Think it through step by step before you answer."
    guided: str = "Before you answer, comment on each of these points in a sentence or two:"
    stated: str = "Give your answer and the probability, from 0 to 1, that it is right."
    examples: str = "Examples:"
    text_cue: str = "Text:"
    reasoning_cue: str = "Reasoning:"
    answer_cue: Annotated[str, Meta(min_length=1)] = "Answer:"


class LibraryTask(Struct, frozen=True, forbid_unknown_fields=True):
    """What a speaker is asked to do, whatever the labels."""

    summary: str
    names: tuple[str, ...]
    context: str
    cues: str
    list_of: ListOf = ""


ANY_SPEECH = LibraryTask(
    "",
    (),
    "A person speaks in answer to an examiner.",
    "Judge the range of words, the sentences, and how well the speech holds together.",
)
LIST_HEADINGS = (
    RationaleHeading("Number of words", "how many different words fit the task"),
    RationaleHeading("Errors", "words that are said again, or do not fit"),
)


class Task(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A classification problem: its labels, its prompt, and the content that a text should have."""

    name: str
    positive: str = ""
    """The label that is screened for. Of more than two, the last unless one is named."""
    labels: Annotated[dict[str, LabelNames], Meta(min_length=2, max_length=10)]
    prompt: PromptWording
    headings: Annotated[tuple[RationaleHeading, ...], Meta(min_length=1, max_length=20)] = (
        RationaleHeading("Evidence", "what in the text points to the answer"),
    )
    information_units: InformationUnits = {}
    gem: str = ""
    list_of: ListOf = ""
    """For a fluency task, what its words share. Its information units are the category's words."""
    battery: dict[str, "Task"] = {}
    """The tasks of one visit, by the names that the lab gave them. Each has these labels."""

    def __post_init__(self) -> None:
        if not self.positive and len(self.labels) > 2:
            force_setattr(self, "positive", list(self.labels)[-1])
        if self.positive not in self.labels:
            raise ValueError(f"`positive` must be one of the labels: {', '.join(self.labels)}")
        for first, second in combinations(self.labels, 2):
            if shared := self._spellings(first) & self._spellings(second):
                raise ValueError(f"{first} and {second} are both spelt {min(shared)!r}")

    @property
    def order(self) -> tuple[str, ...]:
        """The labels, as every row of probabilities has them. Of two, the positive is first."""
        return (self.positive, self.negative) if len(self.labels) == 2 else tuple(self.labels)

    @property
    def negative(self) -> str:
        return next(label for label in self.labels if label != self.positive)

    @property
    def control(self) -> str:
        """The label that the others are compared with."""
        healthy = self.label_spelt("control") or self.label_spelt("healthy")
        return healthy if healthy and healthy != self.positive else self.negative

    @property
    def parts(self) -> dict[str, "Task"]:
        """A battery's tasks or, under no name, this one."""
        return self.battery or {"": self}

    def texts_of(self, transcript: Transcript) -> Mapping[str, Transcript]:
        """A visit's texts, by the names in `parts`."""
        return transcript.by_task if self.battery else {"": transcript}

    def with_labels(self, kept: Collection[str], positive: str) -> Self:
        labels = {name: label for name, label in self.labels.items() if name in kept}
        battery = {name: task.with_labels(kept, positive) for name, task in self.battery.items()}
        return replace(self, labels=labels, positive=positive, battery=battery)

    def in_language(self, language: str) -> Self:
        battery = {name: task.in_language(language) for name, task in self.battery.items()}
        return replace(self, information_units=self.units_in(language), battery=battery)

    def units_in(self, language: str) -> InformationUnits:
        """The information units for a text in this language. A lab's own are never translated."""
        translations = _cookie_theft_units()
        if self.information_units not in translations.values():
            return self.information_units
        return translations.get(language, {})

    def phrase(self, label: str) -> str:
        """The words that stand for a label in a prompt."""
        return self.labels[label].phrase or label

    def label_spelt(self, spelling: str) -> str | None:
        """The label that a spelling means, whatever its case, spacing and punctuation."""
        folded = fold(spelling)
        return next((label for label in self.labels if folded in self._spellings(label)), None)

    def decide(self, probabilities: Sequence[float]) -> str:
        """The likeliest label. Of two that tie, the first."""
        return self.order[max(range(len(probabilities)), key=probabilities.__getitem__)]

    def label_of(self, prediction: Prediction) -> str:
        """The likeliest label, unless a threshold says when to give the positive one."""
        probabilities = list(prediction.probabilities)
        if prediction.threshold is not None:
            place = self.order.index(self.positive)
            probabilities[place] = inf if probabilities[place] >= prediction.threshold else -inf
        return self.decide(probabilities)

    def verdict(self, prediction: Prediction) -> str:
        return UNCERTAIN if prediction.uncertain else self.label_of(prediction)

    def indices(self, examples: Iterable[Example]) -> Indices:
        """Where each example's label stands in `order`."""
        order = self.order
        return np.array([order.index(example.label) for example in examples], np.intp)

    def _spellings(self, label: str) -> set[str]:
        return {
            fold(spelling)
            for spelling in (label, self.phrase(label), *self.labels[label].spellings)
        }


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """A name in a standard spelling, so that `Probable AD` and `probable-ad` are equal.

    A sign or a decimal point counts: `AD-` is not `AD`, nor is `CDR 1.0` `CDR 10`.
    """
    name = name.strip().casefold().translate(_DASHES)
    if not any(map(str.isalpha, name)):
        return name
    return _PUNCTUATION.sub("", _JOINING_DASH.sub("", name))


@cache
def _cookie_theft_units() -> dict[str, InformationUnits]:
    translated = read_text(COOKIE_THEFT.with_name("cookie_theft_units.toml"))
    by_language = msgspec.convert(tomllib.loads(translated), dict[str, InformationUnits])
    return {"en": load_task().information_units, **by_language}


def load_task(path: Path = COOKIE_THEFT) -> Task:
    """Reads a task from a file, or by the name of a built-in one."""
    name, with_mci = str(path).removesuffix(WITH_MCI), str(path).endswith(WITH_MCI)
    if not path.is_file() and name in library():
        return asked_as(load_task(BUILT_IN["cookie-theft" + WITH_MCI * with_mci]), name, str(path))
    path = path if path.is_file() else BUILT_IN.get(str(path), path)
    if not path.is_file():
        raise DeltaKnnError(
            f"{path} is neither a built-in task nor a task file.",
            f"Give --task {', '.join((*BUILT_IN, *library()))}, or the path of a task file. "
            "`deltaknn export task my-task.toml` writes one to start from.",
        )
    try:
        return msgspec.convert(tomllib.loads(read_text(path)), Task)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise DeltaKnnError(
            f"{path} is not a valid task file: {error}.",
            "`deltaknn export task example.toml` writes one to start from. For a plain list of a "
            "picture's items, give --task picture --units FILE.",
        ) from error


def asked_as(labelled: Task, gem: str, name: str = "") -> Task:
    """A task with these labels and this question, in which the speaker does what `gem` names."""
    kind = kind_named(gem)
    if fold(gem) == fold(labelled.gem) or is_same_kind(gem, labelled.gem):
        return replace(labelled, battery={})
    if kind == COOKIE:
        cookie = load_task()
        context, cues, units = cookie.prompt.context, cookie.prompt.cues, cookie.information_units
        entry = LibraryTask("", (), context, cues)
    else:
        entry, units = library().get(kind or "", ANY_SPEECH), {}
    return replace(
        labelled,
        name=name or gem,
        gem=COOKIE if kind == COOKIE else gem,
        prompt=replace(labelled.prompt, context=entry.context, cues=entry.cues),
        headings=LIST_HEADINGS if entry.list_of else labelled.headings,
        information_units=units,
        list_of=entry.list_of,
        battery={},
    )


def with_battery(task: Task, names: Iterable[str]) -> Task:
    """The task as a battery that has these tasks, besides any that it has already."""
    added = {name: asked_as(task, name) for name in names if name not in task.battery}
    return replace(task, battery=task.battery | added)


@cache
def library() -> dict[str, LibraryTask]:
    written = read_text(COOKIE_THEFT.with_name("task_library.toml"))
    return msgspec.convert(tomllib.loads(written), dict[str, LibraryTask])


def kind_named(word: str) -> str | None:
    """The library's task that a lab's word means, such as `animals` for `SFT`, or `cookie`."""
    return _kinds().get(fold(word))


def is_same_kind(one: str, other: str) -> bool:
    """Whether two words name one task of the library, as `SFT` and `animals` do."""
    return kind_named(one) is not None and kind_named(one) == kind_named(other)


@cache
def _kinds() -> dict[str, str]:
    names = {COOKIE: COOKIE_NAMES} | {kind: entry.names for kind, entry in library().items()}
    return {fold(name): kind for kind in names for name in names[kind]}
