"""A text's words and utterances, and the fillers, fragments and repairs among them.

The transcriber's marks are trusted where there are some. Elsewhere only what shows in the words
themselves can be found, which is most repetitions and some revisions.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import regex

from deltaknn_cli.core.transcripts import Disfluency, DisfluencyKind
from deltaknn_cli.methods.language.lexicon import LETTER, UNSPACED, UTTERANCE_END, Language, folded

APOSTROPHE = "['\N{RIGHT SINGLE QUOTATION MARK}]"
# A hyphen joins two parts of a word, unless the first is a stutter, as in `c-cookie`.
SPOKEN_WORD = regex.compile(
    rf"{UNSPACED}|(?i:({LETTER}{{1,3}})(?=-\1))|{LETTER}+(?:(?:{APOSTROPHE}|-){LETTER}+)*"
)
TITLE = regex.compile(r"\b(?:Mrs?|Ms|Dr|Sra?|Mme|St)$")
LONGEST_PHRASE, LONGEST_ABANDONED = 6, 3
REAL_WORD = 5
"""The Zipf frequency from which the start of the next word is a word of its own, as `in` is."""


class Word(NamedTuple):
    form: str
    """In lower case."""
    start: int
    end: int
    place: int
    """Among the text's space-separated words, by which marks and times know it."""
    utterance: int
    after: str
    """The character that follows it."""


def words_of(text: str) -> list[Word]:
    places = [match.start() for match in regex.finditer(r"\S+", text)]
    stops = (match.start() for match in UTTERANCE_END.finditer(text))
    ends = [stop for stop in stops if not TITLE.search(text, max(stop - 4, 0), stop)]
    return [
        Word(
            folded(match[0]),
            match.start(),
            match.end(),
            bisect_right(places, match.start()) - 1,
            bisect_right(ends, match.start()),
            text[match.end() : match.end() + 1],
        )
        for match in SPOKEN_WORD.finditer(text)
    ]


def disfluencies_of(
    words: Sequence[Word], marks: Sequence[Disfluency], language: Language
) -> list[Disfluency]:
    """Each disfluency, by its place among `words`."""
    places = [word.place for word in words]
    marked = [
        Disfluency(kind, bisect_left(places, first), bisect_left(places, stop))
        for kind, first, stop in marks
    ]
    marked = [mark for mark in marked if mark.stop > mark.first]
    fillers = [mark for mark in marked if mark.kind == "filler"]
    taken = covered(fillers)
    sounds = (n for n, word in enumerate(words) if n not in taken and language.is_filler(word.form))
    fillers += [Disfluency("filler", n, n + 1) for n in sounds]
    taken = covered(fillers)
    fragments = [mark for mark in marked if mark.kind == "fragment" and mark.first not in taken]
    repairs = [mark for mark in marked if mark.kind in ("repetition", "revision")]
    if not (fragments or repairs):
        rest = [n for n in range(len(words)) if n not in taken]
        fragments = list(_fragments(words, rest, language))
    if not repairs:
        taken |= covered(fragments)
        rest = [n for n in range(len(words)) if n not in taken]
        for _, utterance in groupby(rest, lambda n: words[n].utterance):
            repairs += _repairs(words, list(utterance), language)
    return sorted((*fillers, *fragments, *repairs), key=lambda disfluency: disfluency.first)


def covered(disfluencies: Sequence[Disfluency]) -> set[int]:
    return {n for _, first, stop in disfluencies for n in range(first, stop)}


def _fragments(words: Sequence[Word], rest: list[int], language: Language) -> Iterator[Disfluency]:
    for here, following in pairwise(rest) if language.is_spaced else ():
        word, then = words[here], words[following]
        is_begun = then.form.startswith(word.form) and then.form != word.form
        is_no_word = language.zipf(word.form) < REAL_WORD or len(word.form) == 1
        is_no_word &= word.form not in language.function_words and word.form.isalpha()
        is_cut = word.after == "-" and (is_begun or then.start > word.end + 1)
        if is_cut or (is_begun and is_no_word and word.utterance == then.utterance):
            yield Disfluency("fragment", here, here + 1)


def _repairs(words: Sequence[Word], rest: list[int], language: Language) -> Iterator[Disfluency]:
    """Reads an utterance from the left, and takes back whatever the next words say again."""
    kept: list[int] = []
    for position, index in enumerate(rest):
        ahead = [words[n].form for n in rest[position : position + LONGEST_PHRASE]]
        behind = [words[n] for n in kept[-LONGEST_PHRASE:]]
        if behind and (repair := _repair(behind, ahead, index > kept[-1] + 1, language)):
            kind, length = repair
            yield Disfluency(kind, kept[-length], kept[-1] + 1)
            del kept[-length:]
        kept.append(index)


def _repair(
    behind: list[Word], ahead: list[str], hesitated: bool, language: Language
) -> tuple[DisfluencyKind, int] | None:
    """The kind of repair that starts with the words ahead, and how many words it takes back."""
    forms = [word.form for word in behind]
    last = forms[-1]
    for length in range(1, len(forms) + 1):
        # Chinese doubles characters to make words.
        is_usual = length == 1 and (last in language.doubled or not language.is_spaced)
        if forms[-length:] == ahead[:length] and not is_usual:
            return "repetition", length
    if not language.is_spaced or last == ahead[0]:
        return None
    if any({last, ahead[0]} <= alternatives for alternatives in language.alternatives):
        return ("revision", 1) if behind[-1].after != "," or hesitated else None
    if last[:3] == ahead[0][:3] and language.lemma(last) == language.lemma(ahead[0]):
        return "revision", 1
    if last in language.joining or (behind[-1].after == "," and not hesitated):
        return None
    return _restart(forms, ahead, hesitated, language)


def _restart(
    behind: list[str], ahead: list[str], hesitated: bool, language: Language
) -> tuple[DisfluencyKind, int] | None:
    """A phrase that begins again and ends otherwise, as in `she is very, she is happy`."""
    grammar = frozenset[str]().union(*language.alternatives)
    is_unfinished = hesitated or behind[-1] in grammar
    for length in range(2, len(behind) + 1):
        shared = next((n for n, word in enumerate(ahead[:length]) if word != behind[n - length]), 0)
        # `in the kitchen in the morning` is fluent, so function words alone show too little.
        is_telling = shared > 1 and (is_unfinished or any(map(language.is_content, ahead[:shared])))
        is_false_start = shared == 1 and length < 4 and ahead[0] in grammar and hesitated
        if (is_telling and length - shared <= LONGEST_ABANDONED) or is_false_start:
            return "revision", length
    return None
