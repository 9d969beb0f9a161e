"""Scoring a fluency task: each word is correct, a repeat, an intrusion or an aside."""

import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal

from deltaknn_cli.core.task import InformationUnits
from deltaknn_cli.methods.language.lexicon import Language, tokenize
from deltaknn_cli.methods.profiling.disfluencies import Word

Count = Literal["correct", "repeat", "intrusion", "unlisted", "aside"]
LONGEST_NAME, RUN_FOR_A_NEW_LETTER = 3, 3
PLURALS = {
    "mice": "mouse",
    "geese": "goose",
    "oxen": "ox",
    "lice": "louse",
    "hippopotami": "hippopotamus",
    "octopi": "octopus",
}


@dataclass(frozen=True)
class Item:
    """One name in a list, or a remark between names, and how it was counted."""

    words: tuple[Word, ...]
    counted: Count
    name: str = ""
    """The same for every way of saying it."""
    groups: frozenset[str] = frozenset()
    """Items in a row that share one are a cluster."""

    @property
    def text(self) -> str:
        return " ".join(word.form for word in self.words)

    def as_data(self) -> dict[str, str]:
        return {"text": self.text, "counted": self.counted}


@dataclass(frozen=True)
class Category:
    """The names that count, each as its words, with the item that it is and that item's groups."""

    names: Mapping[tuple[str, ...], str]
    groups: Mapping[str, frozenset[str]]
    is_complete: bool = True
    """False if it was learnt from a cohort, so that a word which it lacks may still be right."""

    @classmethod
    def of(cls, units: InformationUnits, is_complete: bool = True) -> "Category":
        names = {tuple(tokenize(form)): item for item, forms in units.items() for form in forms}
        return cls(names, {}, is_complete)


@cache
def english_animals() -> Category:
    listed = tomllib.loads(Path(__file__).with_name("animals.toml").read_text("utf-8"))
    entries = [
        (group, entry.split("/")) for group, line in listed.items() for entry in line.split()
    ]
    longest_first = sorted((forms for _, forms in entries), key=len, reverse=True)
    names: dict[tuple[str, ...], str] = {}
    for forms in longest_first:
        for form in forms:
            names.setdefault(tuple(form.split("_")), forms[0])
    groups = defaultdict(set)
    for group, forms in entries:
        groups[names[tuple(forms[0].split("_"))]].add(group)
    return Category(names, {name: frozenset(its) for name, its in groups.items()})


def category_items(words: Sequence[Word], category: Category, language: Language) -> list[Item]:
    """`words` has no fillers. The longest name wins, so `guinea pig` is no pig."""
    pieces: list[Item | Word] = []
    place = 0
    while place < len(words):
        runs = (words[place : place + size] for size in range(LONGEST_NAME, 0, -1))
        found = next(
            ((run, name) for run in runs if (name := _name(run, category, language))), None
        )
        if found:
            run, name = found
            pieces.append(Item(tuple(run), "correct", name, category.groups.get(name, frozenset())))
        else:
            pieces.append(words[place])
        place += len(found[0]) if found else 1
    stray: Count = "intrusion" if category.is_complete else "unlisted"
    items = _compounded(list(_between_names(pieces, stray, language)), words)
    return _with_repeats(items, language)


def letter_items(words: Sequence[Word], text: str, language: Language) -> list[Item]:
    """The letter is the one that most words begin with. A run of another, as in FAS, changes it."""
    items = list(_between_names(list(words), "correct", language, _initial(words, language)))
    for place, (last, item) in enumerate(pairwise(items), 1):
        # An everyday word goes on the run of any letter, as `sea` does after `sun`.
        if len(item.words) == 1 and last.counted == "correct" and last.text[0] == item.text[0]:
            items[place] = replace(item, counted="correct", name=language.lemma(item.words[0].form))
    items = _compounded(items, words, of_a_letter=True)
    offered = [item for item in items if item.counted == "correct"]
    runs = [(first, len(list(run))) for first, run in groupby(item.text[0] for item in offered)]
    letter = _initial([item.words[0] for item in offered], language)
    letter = next((first for first, length in runs if length >= RUN_FOR_A_NEW_LETTER), letter)
    lengths = (length for _, length in runs for _ in range(length))
    is_cased = 2 * sum(text[item.words[0].start].islower() for item in offered) > len(offered)
    judged = {}
    for item, length in zip(offered, lengths, strict=True):
        word, form = item.words[0], item.text
        letter = form[0] if length >= RUN_FOR_A_NEW_LETTER else letter
        opens = not text[: word.start].strip() or text[: word.start].rstrip()[-1] in ".?!"
        is_a_name = is_cased and text[word.start].isupper() and not opens
        groups = frozenset({form[:2], f"-{form[-3:]}"})
        counted: Count = "correct" if form[0] == letter and not is_a_name else "intrusion"
        judged[item] = replace(item, counted=counted, groups=groups)
    return _with_repeats([judged.get(item, item) for item in items], language)


def cluster_sizes(items: Sequence[Item]) -> list[int]:
    """The length of each run of items that share a group. Errors count, by Troyer's rules."""
    sizes: list[int] = []
    shared: frozenset[str] = frozenset()
    for item in (item for item in items if item.counted != "aside"):
        if shared := shared & item.groups:
            sizes[-1] += 1
        else:
            shared = item.groups
            sizes.append(1)
    return sizes


def _compounded(
    items: Sequence[Item], words: Sequence[Word], of_a_letter: bool = False
) -> list[Item]:
    """Where commas part the items, two words between them are one name: `snapping turtle`."""
    if 3 * sum(word.after in (",", ".", ";") for word in words) < len(words):
        return list(items)
    joined: list[Item] = []
    for item in items:
        last = joined[-1] if joined else None
        is_beside = (
            last and last.words[-1].after == " " and last.words[-1].end + 1 == item.words[0].start
        )
        # Two names of the category with no comma between them are still two.
        are_listed = (
            last
            and last.counted == item.counted == "correct"
            and (not of_a_letter or last.text[0] == item.text[0])
        )
        if last and is_beside and not are_listed and "aside" not in (last.counted, item.counted):
            known = item if item.counted == "correct" else last
            joined[-1] = replace(
                known, words=(*last.words, *item.words), name=f"{last.name} {item.name}"
            )
        else:
            joined.append(item)
    return joined


def _initial(words: Sequence[Word], language: Language) -> str:
    content = [word for word in words if word.form not in language.talk] or words
    return max(
        initials := Counter(word.form[0] for word in content), key=initials.__getitem__, default=""
    )


def _name(run: Sequence[Word], category: Category, language: Language) -> str | None:
    if any(word.after not in " -" and language.is_spaced for word in run[:-1]):
        return None
    *before, last = (part for word in run for part in word.form.split("-"))
    singulars = (last, PLURALS.get(last, last), last.removesuffix("s"), last.removesuffix("es"))
    for form in (
        *singulars,
        language.lemma(last) if last.endswith("s") or language.code != "en" else last,
    ):
        spellings = (*before, form), ("".join((*before, form)),)
        if name := next(filter(None, map(category.names.get, spellings)), None):
            return name
    return None


def _between_names(
    pieces: Sequence[Item | Word], stray: Count, language: Language, letter: str = ""
) -> Iterator[Item]:
    """The items, and between them each phrase as an aside, or its words as strays."""
    phrase: list[Word] = []
    for piece, following in pairwise([*pieces, None]):
        if not isinstance(piece, Word):
            yield from [piece] if piece else ()
            continue
        phrase.append(piece)
        goes_on = piece.after == " " or (piece.after.isalpha() and not language.is_spaced)
        if not (goes_on and isinstance(following, Word)):
            yield from _phrase(phrase, stray, language, letter, goes_on and following is not None)
            phrase = []


def _phrase(
    words: Sequence[Word], stray: Count, language: Language, letter: str, before_a_name: bool
) -> Iterator[Item]:
    """A phrase with talk in it is an aside, and so is `big` in `big dog`."""
    # In a list with no commas, a remark reaches only as far as its own words.
    initials = sum(word.form[0] == letter for word in words)
    grammar = sum(word.form in language.function_words for word in words)
    is_run_on = initials > 2 and (5 * initials > len(words) or 4 * grammar < len(words))

    def is_talk(word: Word) -> bool:
        common = (
            "'" in word.form or word.form in language.function_words or word.form in language.talk
        )
        is_in_a_remark = word.form in language.talk and len(words) > 1 and not is_run_on
        return (common and (word.form[0] != letter or is_in_a_remark)) or word.form == letter

    def is_link(word: Word) -> bool:
        return word.form in language.joining or word.form in language.articles

    is_remark = any(is_talk(word) and not is_link(word) for word in words)

    def is_aside(word: Word) -> bool:
        if is_run_on:
            return is_talk(word)
        return is_remark or is_talk(word) or (before_a_name and word.form in language.qualities)

    for aside, run in groupby(words, is_aside):
        if aside:
            yield Item(tuple(run), "aside")
        else:
            yield from (Item((word,), stray, language.lemma(word.form)) for word in run)


def _with_repeats(items: Sequence[Item], language: Language) -> list[Item]:
    """`Did I say cat?` asks, and does not name a cat again."""
    named, judged = set[str](), list[Item]()
    for item, following in pairwise([*items, None]):
        assert item
        around = [*judged[-1:], *filter(None, [following])]
        remarks = (w for near in around if near.counted == "aside" for w in near.words)
        sentence = item.words[0].utterance
        is_recalled = any(w.form in language.saying and w.utterance == sentence for w in remarks)
        if item.counted in ("correct", "unlisted") and item.name in named:
            item = replace(
                item, counted="aside" if is_recalled and judged[-1].counted == "aside" else "repeat"
            )
        named.add(item.name)
        judged.append(item)
    return judged
