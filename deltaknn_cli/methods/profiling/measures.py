"""Every measure of the profile, each declared once.

A function under `@measure` is in every table, codebook, norm and comparison. Its name is the
column's, and its docstring is the codebook's definition.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from inspect import getdoc
from itertools import pairwise
from statistics import fmean
from typing import Literal

from deltaknn_cli.core.errors import some
from deltaknn_cli.core.protocols import Token
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Disfluency, DisfluencyKind
from deltaknn_cli.methods.language import diversity
from deltaknn_cli.methods.profiling.disfluencies import Word, covered
from deltaknn_cli.methods.profiling.samples import (
    NO_CATEGORY,
    NO_LISTS,
    TOO_SHORT,
    NotMeasurableError,
    SpeechSample,
)
from deltaknn_cli.methods.profiling.word_lists import Count, Item, cluster_sizes

CONTENT, FLUENCY, VOCABULARY = "Content", "Fluency", "Vocabulary"
SYNTAX, COHERENCE, NAMING, STRATEGY, ERRORS = "Syntax", "Coherence", "Naming", "Strategy", "Errors"
COUNT, SHARE, RATE, INDEX = "count", "share, from 0 to 1", "per 100 words", "index"
ALSO_OF_LISTS = (
    "words",
    "fillers",
    "fillers_per_100_words",
    "silence_share",
    "mean_pause",
    "longest_pause",
    "word_frequency",
)
QUARTER = 15
QUOTED_WORDS, WORDS_BEFORE, WORDS_AFTER = 9, 2, 2
CLAUSES = frozenset({"advcl", "acl", "ccomp", "csubj", "csubjpass", "pcomp", "relcl"})
PROPOSITIONS = frozenset(
    {"advcl", "advmod", "amod", "appos", "cc", "csubj", "csubjpass", "det", "neg", "npadvmod"}
    | {"nsubj", "nsubjpass", "nummod", "poss", "preconj", "predet", "prep", "quantmod"}
)
NO_PROPOSITIONS = {"det": ("a", "an", "the"), "nsubj": ("it", "this")}

Formula = Callable[[SpeechSample], float]
Example = Callable[[SpeechSample], str]


@dataclass(frozen=True)
class Measure:
    """One number about a text, with all that is said of it to a reader."""

    name: str
    heading: str
    title: str
    unit: str
    definition: str
    formula: Formula
    phrase: str = ""
    """What follows its number on a screen. One without a phrase is for tables alone."""
    example: Example | None = None
    """The speaker's words that show it."""
    shows: Literal["high", "low"] = "high"
    """The side of the norms on which the example tells."""


MEASURES: dict[str, Measure] = {}
"""A heading's first measure with a phrase is the one that a verdict usually shows."""


def measure(
    heading: str,
    title: str,
    unit: str,
    phrase: str = "",
    example: Example | None = None,
    shows: Literal["high", "low"] = "high",
) -> Callable[[Formula], Formula]:
    def declare(formula: Formula) -> Formula:
        name, definition = formula.__name__, " ".join(str(getdoc(formula)).split())
        MEASURES[name] = Measure(
            name, heading, title, unit, definition, formula, phrase, example, shows
        )
        return formula

    return declare


def measures_for(task: Task) -> dict[str, Measure]:
    """A list has no syntax, and a description no intrusions."""
    of_lists = {n: m for n, m in MEASURES.items() if m.heading in (NAMING, STRATEGY, ERRORS)}
    if task.list_of:
        return of_lists | {name: MEASURES[name] for name in ALSO_OF_LISTS}
    return {name: measure for name, measure in MEASURES.items() if name not in of_lists}


def ratio(part: float, whole: float) -> float:
    if not whole:
        raise NotMeasurableError(TOO_SHORT)
    return part / whole


def mean(values: Iterable[float]) -> float:
    listed = list(values)
    return ratio(sum(listed), len(listed))


def per_100_words(count: float, sample: SpeechSample) -> float:
    return 100 * ratio(count, len(sample.words))


def _densest(sample: SpeechSample, telling: Collection[Word]) -> str:
    """The stretch of one utterance that holds most of these words."""
    stretches = (
        [word for word in sample.words[n : n + QUOTED_WORDS] if word.utterance == first.utterance]
        for n, first in enumerate(sample.words)
    )
    best = max(stretches, key=lambda words: sum(word in telling for word in words))
    if not (places := [n for n, word in enumerate(best) if word in telling]):
        return ""
    return sample.quoted(best[: places[-1] + 1 + WORDS_AFTER][max(places[0] - WORDS_BEFORE, 0) :])


# Content


def _missed(sample: SpeechSample) -> str:
    missed = [name for name, spans in sample.units.items() if not spans]
    return f"never mentions: {some(missed, 4)}" if missed else ""


def _first_mention(sample: SpeechSample) -> int:
    starts = [spans[0][0] for spans in sample.units.values() if spans]
    if not starts:
        raise NotMeasurableError("any mention of the picture")
    return sum(word.end <= min(starts) for word in sample.words)


@measure(CONTENT, "Information units", COUNT, "picture items", _missed, "low")
def units(sample: SpeechSample) -> float:
    """The task's information units that are named, going by their wording. If it lists none, the
    core words that are said: those that a quarter of the controls use.
    """
    return sum(map(bool, sample.units.values()))


@measure(CONTENT, "Words", COUNT, "words in all")
def words(sample: SpeechSample) -> float:
    """All that was said, with fillers and repairs. A Chinese or Japanese character is a word."""
    return len(sample.words)


@measure(CONTENT, "Units per 100 words", RATE, "items in 100 words", _missed, "low")
def units_per_100_words(sample: SpeechSample) -> float:
    """Information units for each 100 words."""
    return per_100_words(units(sample), sample)


@measure(CONTENT, "Units a minute", "per minute", "items a minute")
def units_per_minute(sample: SpeechSample) -> float:
    """Information units for each minute in which the participant had the floor."""
    return ratio(units(sample), len(sample.words)) * sample.timed("speech_rate")


@measure(CONTENT, "Words to the first unit", COUNT)
def words_to_first_unit(sample: SpeechSample) -> float:
    """The words that come before the first information unit."""
    return _first_mention(sample)


@measure(CONTENT, "Time to the first unit (s)", "seconds", "s to the first item")
def seconds_to_first_unit(sample: SpeechSample) -> float:
    """From the end of the examiner's request, or else from the first word, to the first
    information unit.
    """
    return sample.onset(sample.words[_first_mention(sample)])


# Fluency


def _runs(sample: SpeechSample, found: Sequence[Disfluency]) -> int:
    """How many there are, if those with no fluent word between them are one."""
    starts = [word.start for word in sample.fluent]
    return len({bisect_left(starts, sample.words[first].start) for _, first, _ in found})


def _disfluency(name: str, noun: str, definition: str, *kinds: DisfluencyKind) -> None:
    """Declares a count, and its rate."""

    def count(sample: SpeechSample) -> float:
        found = sample.of_kind(*kinds)
        return len(found) if len(kinds) == 1 else _runs(sample, found)

    def rate(sample: SpeechSample) -> float:
        return per_100_words(count(sample), sample)

    def example(sample: SpeechSample) -> str:
        places = covered(sample.of_kind(*kinds))
        return _densest(sample, {sample.words[n] for n in places})

    title, rated = name.capitalize(), f"{name}_per_100_words"
    MEASURES[name] = Measure(name, FLUENCY, title, COUNT, definition, count)
    MEASURES[rated] = Measure(
        *(rated, FLUENCY, f"{title} per 100 words", RATE, f"{title} for each 100 words.", rate),
        phrase=noun and f"{noun} in 100 words",
        example=example,
    )


def _timed(name: str, title: str, unit: str, definition: str, phrase: str = "") -> None:
    MEASURES[name] = Measure(
        name, FLUENCY, title, unit, definition, lambda s: s.timed(name), phrase
    )


_disfluency("fillers", "fillers", "Sounds such as uh and um, and all that CHAT marks &-.", "filler")
_disfluency("repetitions", "repeats", "Words said again at once: CHAT's [/].", "repetition")
_disfluency(
    "revisions",
    "revisions",
    "Words taken back and said otherwise: CHAT's [//]. Without such marks, many are missed.",
    "revision",
)
_disfluency(
    "repairs",
    "",
    "Places where the speaker went back. Several repetitions or revisions in a row are one.",
    "repetition",
    "revision",
)
_disfluency("fragments", "fragments", "Words that were broken off: CHAT's &+.", "fragment")
_timed("speech_rate", "Words a minute", "per minute", "Pauses included.", "words a minute")
_timed("silence_share", "Share of silence", SHARE, "Of the participant's time.", "silence")
_timed("pause_count", "Pauses", COUNT, "Silences of 0.25 s or more, and marked pauses.", "pauses")
_timed("pause_rate", "Pauses per 100 words", RATE, "For each 100 words.", "pauses in 100 words")
_timed("mean_pause", "Mean pause (s)", "seconds", "The pauses' mean length.", "s a pause")
_timed("longest_pause", "Longest pause (s)", "seconds", "The longest pause.", "s longest pause")


# Vocabulary


def _pronouns(sample: SpeechSample) -> set[Word]:
    sample.listed(sample.language.pronouns)
    return {word for word in sample.fluent if sample.language.is_pronoun(word.form)}


def _empty_words(sample: SpeechSample) -> list[Word]:
    empty = sample.listed(sample.language.empty)
    return [word for word in sample.fluent if word.form.removesuffix("'s") in empty]


def _whole_words(sample: SpeechSample) -> list[str]:
    if not sample.language.is_spaced:
        raise NotMeasurableError(NO_LISTS)
    return sample.forms()


def _of_class(sample: SpeechSample, *classes: str) -> int:
    return sum(token.word_class in classes for token in sample.tokens)


@measure(VOCABULARY, "Share of pronouns", SHARE, "pronouns", lambda s: _densest(s, _pronouns(s)))
def pronoun_share(sample: SpeechSample) -> float:
    """Of the fluent words, those such as he, it and that, going by a list."""
    return ratio(len(_pronouns(sample)), len(sample.fluent))


@measure(VOCABULARY, "Pronouns against nouns", SHARE)
def pronoun_noun_ratio(sample: SpeechSample) -> float:
    """Pronouns, as a share of pronouns and nouns together."""
    return ratio(_of_class(sample, "PRON"), _of_class(sample, "PRON", "NOUN", "PROPN"))


@measure(
    *(VOCABULARY, "Empty words per 100", RATE, "vague words in 100"),
    example=lambda sample: _densest(sample, _empty_words(sample)),
)
def empty_words_per_100_words(sample: SpeechSample) -> float:
    """Words that name nothing in particular, such as thing and stuff."""
    return per_100_words(len(_empty_words(sample)), sample)


@measure(VOCABULARY, "Word frequency", "Zipf scale")
def word_frequency(sample: SpeechSample) -> float:
    """How common the content words are: 3 is one use in a million words, and 6 one in 1,000."""
    sample.listed(sample.language.function_words)
    content = filter(sample.language.is_content, _whole_words(sample))
    return mean(fmean(map(sample.language.zipf, word.split("-"))) for word in content)


@measure(VOCABULARY, "Word length", "letters")
def word_length(sample: SpeechSample) -> float:
    """The mean length of the fluent words."""
    return mean(map(len, _whole_words(sample)))


@measure(VOCABULARY, "Share of function words", SHARE)
def function_word_share(sample: SpeechSample) -> float:
    """Of the fluent words, those among the language's 100 commonest."""
    commonest = sample.listed(sample.language.function_words)
    return mean(word in commonest for word in sample.forms())


@measure(VOCABULARY, "Different words (MATTR)", SHARE, "different words")
def moving_type_token_ratio(sample: SpeechSample) -> float:
    """The mean share of different words in each run of 20. It does not depend on length."""
    return diversity.moving_type_token_ratio(sample.forms(diversity.WINDOW))


@measure(VOCABULARY, "Different words (HD-D)", SHARE)
def hypergeometric_diversity(sample: SpeechSample) -> float:
    """The share of different words to expect among 42 drawn at random: an exact form of vocd."""
    return diversity.hypergeometric_diversity(sample.forms(diversity.DRAWN))


@measure(VOCABULARY, "Type-token ratio", SHARE)
def type_token_ratio(sample: SpeechSample) -> float:
    """Different words, as a share of the fluent words. It falls as a text grows."""
    return len(set(sample.forms())) / len(sample.fluent)


@measure(VOCABULARY, "Brunet's index", INDEX)
def brunet_index(sample: SpeechSample) -> float:
    """N ^ (V ^ -0.165), for V different words among N. Lower is richer."""
    return diversity.brunet_index(sample.forms())


@measure(VOCABULARY, "Honoré's statistic", INDEX)
def honore_statistic(sample: SpeechSample) -> float:
    """100 ln N / (1 - V1 / (V + 1)), where V1 words are said once. Higher is richer."""
    return diversity.honore_statistic(sample.forms())


# Syntax


def _clauses(sentence: Sequence[Token], relations: Collection[str]) -> int:
    return sum(t.word_class in ("VERB", "AUX") and t.relation in relations for t in sentence)


def _word_class(noun: str, *classes: str) -> None:
    def share(sample: SpeechSample) -> float:
        return ratio(_of_class(sample, *classes), len(sample.tokens))

    name, definition = f"{noun}_share", f"Of the fluent words, those that are tagged as {noun}s."
    MEASURES[name] = Measure(name, SYNTAX, f"Share of {noun}s", SHARE, definition, share)


@measure(SYNTAX, "Words per utterance", "words", "words a sentence")
def utterance_length(sample: SpeechSample) -> float:
    """Fluent words for each utterance: CLAN's MLU in words."""
    return mean(map(len, sample.utterances))


@measure(SYNTAX, "Utterances", COUNT)
def utterances(sample: SpeechSample) -> float:
    """Stretches between full stops that have a fluent word."""
    return len(sample.utterances)


@measure(SYNTAX, "Clauses per utterance", "clauses", "clauses a sentence")
def clauses_per_utterance(sample: SpeechSample) -> float:
    """Verbs that head a main, coordinate or subordinate clause, for each utterance."""
    return mean(_clauses(sentence, CLAUSES | {"ROOT", "conj"}) for sentence in sample.sentences)


@measure(SYNTAX, "Share of subordinate clauses", SHARE)
def subordinate_share(sample: SpeechSample) -> float:
    """Of the clauses, those that depend on another."""
    every = _clauses(sample.tokens, CLAUSES | {"ROOT", "conj"})
    return ratio(_clauses(sample.tokens, CLAUSES), every)


@measure(SYNTAX, "Parse depth", "levels")
def parse_depth(sample: SpeechSample) -> float:
    """The mean, over utterances, of the longest chain of words that depend on one another."""
    return mean(max((t.depth for t in sentence), default=0) for sentence in sample.sentences)


@measure(SYNTAX, "Idea density", "propositions a word", "ideas a word")
def idea_density(sample: SpeechSample) -> float:
    """Propositions for each fluent word, counted from the parse as in DEPID (Sirts, Piguet and
    Johnson, 2017).
    """
    return mean(
        token.relation in PROPOSITIONS
        and token.text.lower() not in NO_PROPOSITIONS.get(token.relation, ())
        for token in sample.tokens
    )


_word_class("noun", "NOUN", "PROPN")
_word_class("verb", "VERB")
_word_class("adjective", "ADJ")
_word_class("adverb", "ADV")
_word_class("preposition", "ADP")


# Coherence


def _several(sample: SpeechSample) -> list[list[Word]]:
    if len(sample.utterances) < 2:
        raise NotMeasurableError(TOO_SHORT)
    return sample.utterances


def _said_again(sample: SpeechSample) -> list[list[Word]]:
    earlier, again = set[str](), []
    for utterance in _several(sample):
        if (ideas := sample.ideas(utterance)) and ideas <= earlier:
            again.append(utterance)
        earlier |= ideas
    return again


def _off_the_picture(sample: SpeechSample) -> list[list[Word]]:
    starts = [start for spans in sample.units.values() for start, _ in spans]
    return [u for u in _several(sample) if not any(u[0].start <= n < u[-1].end for n in starts)]


def _longest(found: Callable[[SpeechSample], list[list[Word]]]) -> Example:
    return lambda sample: sample.quoted(max(found(sample), key=len, default=[])[:QUOTED_WORDS])


@measure(COHERENCE, "Share said again", SHARE, "said again", _longest(_said_again))
def redundant_share(sample: SpeechSample) -> float:
    """Of the utterances, those whose content words had all been said before."""
    return len(_said_again(sample)) / len(sample.utterances)


@measure(
    COHERENCE, "Share on the picture", SHARE, "on the picture", _longest(_off_the_picture), "low"
)
def global_coherence(sample: SpeechSample) -> float:
    """Of the utterances, those that name an information unit."""
    return 1 - len(_off_the_picture(sample)) / len(sample.utterances)


@measure(COHERENCE, "Share linked to the last", SHARE, "linked to the last")
def local_coherence(sample: SpeechSample) -> float:
    """Of the utterances after the first, those that share a content word with the one before."""
    return mean(bool(a & b) for a, b in pairwise(map(sample.ideas, _several(sample))))


# Fluency tasks


def _counted(sample: SpeechSample, count: Count) -> list[Item]:
    if not (sample.has_a_list or sample.core_words):
        raise NotMeasurableError(NO_CATEGORY)
    return [item for item in sample.items if item.counted == count]


def _clusters(sample: SpeechSample) -> list[int]:
    if not any(item.groups for item in _counted(sample, "correct")):
        raise NotMeasurableError("groups of related words")
    return cluster_sizes(sample.items)


@measure(NAMING, "Correct words", COUNT, "correct")
def correct(sample: SpeechSample) -> float:
    """Different words of the category or the letter. A plural or a synonym is the same word."""
    return len(_counted(sample, "correct"))


@measure(ERRORS, "Repeats", COUNT, "repeated")
def repeats(sample: SpeechSample) -> float:
    """Correct words that had been named already."""
    return len(_counted(sample, "repeat"))


@measure(ERRORS, "Intrusions", COUNT, "that do not fit")
def intrusions(sample: SpeechSample) -> float:
    """Words that are not of the category or the letter, and for a letter, proper names."""
    if not sample.has_a_list:
        raise NotMeasurableError(NO_CATEGORY)
    return len(_counted(sample, "intrusion"))


@measure(STRATEGY, "Switches", COUNT, "switches")
def switches(sample: SpeechSample) -> float:
    """Moves from one cluster to the next. A word on its own is a cluster."""
    return len(_clusters(sample)) - 1


@measure(STRATEGY, "Clusters", COUNT)
def clusters(sample: SpeechSample) -> float:
    """Runs of two or more animals of one group, or of words that begin or end alike."""
    return sum(size > 1 for size in _clusters(sample))


@measure(STRATEGY, "Mean cluster size", "words", "mean cluster size")
def cluster_size(sample: SpeechSample) -> float:
    """Counted from a cluster's second word, as Troyer, Moscovitch and Winocur (1997) do."""
    return mean(size - 1 for size in _clusters(sample))


def _quarter(start: int) -> None:
    def count(sample: SpeechSample) -> float:
        moments = [sample.onset(item.words[0]) for item in _counted(sample, "correct")]
        if not moments:
            sample.timed("speech_rate")
        return sum(start <= moment < start + QUARTER for moment in moments)

    name, span = f"correct_{start}_to_{start + QUARTER}", f"{start} to {start + QUARTER} s"
    definition = f"Correct words begun from {span} after the examiner's request."
    MEASURES[name] = Measure(
        name, NAMING, f"Correct, {span}", COUNT, definition, count, f"in {span}"
    )


for _start in range(0, 4 * QUARTER, QUARTER):
    _quarter(_start)
