"""A transcript made ready for measuring: its language, its fluent words and their parse."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice
from math import ceil

from deltaknn_cli.core.protocols import Parser, Token
from deltaknn_cli.core.task import InformationUnits, Task, kind_named
from deltaknn_cli.core.timing import onsets, timing_measures, without_pause_marks
from deltaknn_cli.core.transcripts import Disfluency, DisfluencyKind, Transcript
from deltaknn_cli.methods.language import lexicon
from deltaknn_cli.methods.language.information_units import CharacterSpan, mentions
from deltaknn_cli.methods.language.lexicon import UNKNOWN_LANGUAGE, Language, tokenize
from deltaknn_cli.methods.profiling.disfluencies import Word, covered, disfluencies_of, words_of
from deltaknn_cli.methods.profiling.word_lists import (
    Category,
    Item,
    category_items,
    english_animals,
    letter_items,
)

NO_PARSER, NO_TIMES, NO_UNITS = "a parser", "times", "a list of the picture's items"
NO_PUNCTUATION, NO_LISTS, TOO_SHORT = "full stops", "word lists for this language", "enough words"
NO_CATEGORY = "a list of the category's words"
LONGEST_UTTERANCE = 50
"""A longer text with no full stop in it was not cut into utterances."""
ENOUGH_TO_JUDGE, MOSTLY_KNOWN = 10, 0.6
CORE_SHARE, FEWEST_USERS, FEWEST_FOR_CORE_WORDS = 0.25, 3, 10
FEWEST_TO_LIST = 2
"""A word is taken to be of a category if so many people named it."""


class NotMeasurableError(Exception):
    """Its message is what the measure lacks, such as `times`."""


@dataclass(frozen=True)
class SpeechSample:
    """All that a measure may draw on. A part that the text lacks raises `NotMeasurableError`."""

    transcript: Transcript
    task: Task
    language: Language
    parse: tuple[tuple[Token, ...], ...] | None = None
    core_words: tuple[str, ...] = ()
    """They stand in for the information units of a task that lists none."""

    @cached_property
    def text(self) -> str:
        return without_pause_marks(self.transcript.text)

    @cached_property
    def words(self) -> list[Word]:
        return words_of(self.text)

    @cached_property
    def disfluencies(self) -> list[Disfluency]:
        return disfluencies_of(self.words, self.transcript.marks, self.language)

    def of_kind(self, *kinds: DisfluencyKind) -> list[Disfluency]:
        if kinds == ("filler",) and not any(mark.kind in kinds for mark in self.transcript.marks):
            self.listed(self.language.fillers)
        return [disfluency for disfluency in self.disfluencies if disfluency.kind in kinds]

    @cached_property
    def fluent(self) -> list[Word]:
        """The words less fillers, fragments and what was taken back."""
        left_out = covered(self.disfluencies)
        return [word for n, word in enumerate(self.words) if n not in left_out]

    def forms(self, fewest: int = 1) -> list[str]:
        if len(self.fluent) < fewest:
            raise NotMeasurableError(TOO_SHORT)
        return [word.form for word in self.fluent]

    @cached_property
    def stretches(self) -> list[list[Word]]:
        """The fluent words between full stops, if there are any."""
        return [list(run) for _, run in groupby(self.fluent, lambda word: word.utterance)]

    @property
    def utterances(self) -> list[list[Word]]:
        if len(self.stretches) == 1 and len(self.fluent) > LONGEST_UTTERANCE:
            raise NotMeasurableError(NO_PUNCTUATION)
        return self.stretches

    @property
    def sentences(self) -> tuple[tuple[Token, ...], ...]:
        """The parse of each utterance."""
        _ = self.tokens, self.utterances
        return self.parse or ()

    @cached_property
    def tokens(self) -> list[Token]:
        if self.parse is None:
            raise NotMeasurableError(NO_PARSER if self.language.code == "en" else NO_LISTS)
        return [token for sentence in self.parse for token in sentence]

    def listed(self, words: frozenset[str]) -> frozenset[str]:
        """One of the language's lists, which must not be empty."""
        if not words:
            raise NotMeasurableError(NO_LISTS)
        return words

    def ideas(self, words: Iterable[Word]) -> set[str]:
        """The lemmas of those words that name something."""
        language = self.language
        self.listed(language.function_words)
        content = (word.form for word in words if language.is_content(word.form))
        vague = language.empty | language.pronouns
        return {language.lemma(form) for form in content if form not in vague}

    @cached_property
    def units(self) -> dict[str, tuple[CharacterSpan, ...]]:
        """Where the text names each of the task's information units, or else each core word."""
        if self.task.list_of:
            return {}
        if listed := self.task.units_in(self.language.code):
            return mentions(self.text, listed)
        if not self.core_words:
            raise NotMeasurableError(NO_UNITS)
        spans: dict[str, tuple[CharacterSpan, ...]] = dict.fromkeys(self.core_words, ())
        for word in self.fluent:
            if (lemma := self.language.lemma(word.form)) in spans:
                spans[lemma] += ((word.start, word.end),)
        return spans

    @cached_property
    def items(self) -> list[Item]:
        """Of a fluency task: all that was said but fillers and fragments, and how it counts."""
        # In a list, `cat, caterpillar` is no false start.
        sounds = covered(
            [
                sound
                for sound in self.of_kind("filler", "fragment")
                if sound.kind == "filler"
                or self.transcript.marks
                or self.words[sound.first].after == "-"
            ]
        )
        words = [word for n, word in enumerate(self.words) if n not in sounds]
        if self.task.list_of == "letter":
            return letter_items(words, self.text, self.language)
        learnt: InformationUnits = {word: (word,) for word in self.core_words}
        return category_items(words, self.category or Category.of(learnt, False), self.language)

    @cached_property
    def category(self) -> Category | None:
        """The lab's list of the words that count, or else ours, if we have one."""
        if self.task.information_units:
            return Category.of(self.task.information_units)
        is_ours = kind_named(self.task.gem) == "animals" and self.language.code == "en"
        return english_animals() if is_ours else None

    @property
    def has_a_list(self) -> bool:
        """Whether it can be scored with no words learnt from others."""
        if self.task.list_of:
            return self.task.list_of == "letter" or self.category is not None
        return bool(self.task.units_in(self.language.code))

    @cached_property
    def _timing(self) -> dict[str, float]:
        return timing_measures(self.transcript)

    def timed(self, measure: str) -> float:
        if measure not in self._timing:
            raise NotMeasurableError(NO_TIMES)
        return self._timing[measure]

    def onset(self, word: Word) -> float:
        if word.place not in self._onsets:
            raise NotMeasurableError(NO_TIMES)
        return self._onsets[word.place]

    @cached_property
    def _onsets(self) -> dict[int, float]:
        return onsets(self.transcript)

    def quoted(self, words: Sequence[Word]) -> str:
        """From the first of these words to the last, as it was said."""
        return f'"{self.text[words[0].start : words[-1].end]}"' if words else ""

    def knowing(self, **more: object) -> "SpeechSample":
        """The sample with its parse or its core words. What is worked out already is kept."""
        sample = replace(self, **more)  # type: ignore[arg-type]
        done = ("text", "words", "disfluencies", "fluent", "stretches")
        vars(sample).update({name: vars(self)[name] for name in done if name in vars(self)})
        return sample


def samples_of(
    transcripts: Sequence[Transcript], task: Task, parser: Parser | None, language: str = ""
) -> list[SpeechSample]:
    """A text is taken to be in `language`, or in most of the others', unless it clearly is not."""
    usual = language or lexicon.commonest_language(text.text for text in transcripts)
    samples = [SpeechSample(text, task, _language(text.text, usual, task)) for text in transcripts]
    if parser is None or task.list_of:
        return samples
    parsable = [sample for sample in samples if sample.language.code == parser.language]
    parses = parser.parse(line for sample in parsable for line in _fluent_lines(sample))
    return [
        sample.knowing(parse=tuple(islice(parses, len(sample.stretches))))
        if sample.language.code == parser.language
        else sample
        for sample in samples
    ]


def _language(text: str, usual: str, task: Task) -> Language:
    words = tokenize(text)
    language = lexicon.other_language(words, [usual]) or lexicon.language_named(usual)
    spoken = [word for word in words if not language.is_filler(word)]
    known = sum(word in language.frequencies for word in spoken)
    is_foreign = len(spoken) >= ENOUGH_TO_JUDGE and known < MOSTLY_KNOWN * len(spoken)
    # A good list is full of rare words.
    return UNKNOWN_LANGUAGE if is_foreign and not task.list_of else language


def _fluent_lines(sample: SpeechSample) -> Iterator[str]:
    for words in sample.stretches:
        written = (sample.text[word.start : word.end] + "," * (word.after == ",") for word in words)
        yield " ".join(written).rstrip(",") + ("?" if words[-1].after == "?" else ".")


def with_core_words(
    samples: Sequence[SpeechSample], controls: Sequence[SpeechSample]
) -> tuple[list[SpeechSample], tuple[str, ...]]:
    """The samples with the words that a quarter of the controls use, and those words.

    Nobody is measured by a list that their own words helped to make, which would flatter them.
    """
    known = [control for control in controls if control.language is not UNKNOWN_LANGUAGE]
    if len(known) < FEWEST_FOR_CORE_WORDS:
        return list(samples), ()
    used = {control.transcript.participant: control.ideas(control.fluent) for control in known}
    users = Counter(word for words in used.values() for word in words)
    enough = (
        FEWEST_TO_LIST if known[0].task.list_of else max(ceil(CORE_SHARE * len(used)), FEWEST_USERS)
    )
    core = sorted((word for word in users if users[word] >= enough), key=lambda w: (-users[w], w))

    def for_speaker(participant: str) -> tuple[str, ...]:
        theirs = used.get(participant, set())
        return tuple(word for word in core if users[word] - (word in theirs) >= enough)

    given = [s.knowing(core_words=for_speaker(s.transcript.participant)) for s in samples]
    return given, tuple(core)
