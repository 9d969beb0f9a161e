"""What can be wrong with a rationale: it may loop, name another label, or misquote."""

import re
from collections.abc import Sequence

import regex

from deltaknn_cli.core.stated_verdicts import SENTENCE_END, named_label
from deltaknn_cli.core.task import Task
from deltaknn_cli.methods.language.information_units import CharacterSpan
from deltaknn_cli.methods.language.lexicon import language_of, tokenize

LOOPING_RUN = 5
LOOPING_SHARE = 0.4
COPIED_RUN = 4
WITHHELD = "[words from a training text]"

# A single mark inside a word is an apostrophe.
QUOTATION = regex.compile(
    r"""(?|
        "([^"\n]*)" | \u201c([^\u201d\n]*)\u201d | \u00ab([^\u00bb\n]*)\u00bb
        | \u201e([^\u201c\u201d\n]*)[\u201c\u201d]
        | (?<!\w)['\u2018](?=\S)((?:[^'\u2018\u2019\n]|(?<=\w)['\u2019](?=\w))*+)['\u2019](?!\w)
    )""",
    regex.VERBOSE,
)
NAME = regex.compile(r"(?<=[\p{L},] )\p{Lu}\p{Ll}+")
"""A capital within a sentence."""
OMISSION = regex.compile(r"\.{3,}|\N{HORIZONTAL ELLIPSIS}|\[[^\]]*\]")


def loops(parts: Sequence[str], text: str) -> bool:
    """Whether the rationale, or one part of it, mostly repeats itself.

    A speaker's own repetitions may be quoted freely.
    """
    spoken = set(_runs(text))
    for rationale in (*parts, " ".join(parts)):
        runs = [run for run in _runs(rationale) if run not in spoken]
        if len(runs) - len(set(runs)) > max(LOOPING_SHARE * len(runs), LOOPING_RUN):
            return True
    return False


def label_argued(rationale: str, task: Task) -> str | None:
    """The label of the last sentence that plainly names one."""
    phrases = tuple(map(task.phrase, task.order))
    named = (
        named_label(sentence, task.order, phrases)
        for sentence in SENTENCE_END.split(rationale)[::-1]
    )
    return next(filter(None, named), None)


def invented_quotes(rationale: str, text: str) -> list[CharacterSpan]:
    """Where the rationale quotes words that the text lacks, less the quotation marks."""
    spoken = _plain(text)
    return [
        quote.span(1)
        for quote in QUOTATION.finditer(rationale)
        if any(_plain(part) not in spoken for part in OMISSION.split(quote[1]) if tokenize(part))
    ]


def without_others_words(rationale: str, text: str, others: Sequence[str]) -> str:
    """Withholds what the model took from its demonstrations: a quotation, four words in a row,
    or a word that could be a name.
    """
    spoken, theirs = _plain(text), "|".join(map(_plain, others))
    words = [word.span() for word in regex.finditer(r"\w\S*", rationale)]
    runs = [
        (first[0], last[1]) for first, last in zip(words, words[COPIED_RUN - 1 :], strict=False)
    ]
    known = language_of(tokenize(text)).frequencies
    names = {word for other in others for word in tokenize(" ".join(NAME.findall(other)))}
    singular = [
        (start, end)
        for start, end in words
        if any(word in names or word not in known for word in tokenize(rationale[start:end]))
    ]
    letters = list(rationale)
    for start, end in (*runs, *singular, *invented_quotes(rationale, text)):
        if (phrase := _plain(rationale[start:end])) in theirs and phrase not in spoken:
            letters[start:end] = "\0" * (end - start)
    return re.sub(r"\0[\0\s]*(?<=\0)", WITHHELD, "".join(letters))


def _plain(text: str) -> str:
    """The words alone, with a space at both ends to keep `cook` from being found in `cookie`."""
    return f" {' '.join(tokenize(text))} ".replace("'", "")


def _runs(text: str) -> list[tuple[str, ...]]:
    words = tokenize(text)
    return list(zip(*(words[start:] for start in range(LOOPING_RUN)), strict=False))
