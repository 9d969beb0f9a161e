"""What only the files read together can show: who the examiners are, and what the form says."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from statistics import median_high

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import folded_shape, folded_words, word_count
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.dialogue.keywords import FILLER, INSTRUCTION, diagnoses_in, sentences
from deltaknn_cli.readers.dialogue.roles import is_numbered

SEVERAL = 3
MANY = 50
SAMPLE = 300
RARE_SHARE = 0.02
OPENING_LETTERS = 300
COMMON_SHARE = 0.15
MOST_SHARE = 0.8
LEAST_FORM_WORDS = 5
EDGE_SENTENCES = 2
LONGEST_NOTE_WORDS = 30

_ENGLISH = {"the", "you", "and", "of", "it", "my", "for", "that"}


class BatchStatistics:
    """Counts over all the transcripts that are read together, which help to read each one."""

    def __init__(
        self, dialogues: Sequence[Sequence[Turn]], is_label: Callable[[str], bool]
    ) -> None:
        self._size, self._is_label = len(dialogues), is_label
        self._named_by = lru_cache(maxsize=50_000)(self._name_in)
        self._partners: dict[str, set[frozenset[str]]] = defaultdict(set)
        self._lines: Counter[str] = Counter()
        self._edges: Counter[str] = Counter()
        self._diagnoses: Counter[str] = Counter()
        self._sample = dialogues[:: max(1, len(dialogues) // SAMPLE)]
        for turns in dialogues:
            self._add(turns)
        sizes = [word_count(" ".join(turn.text for turn in turns)) for turns in dialogues]
        self.usual_words = median_high(sizes) if len(sizes) >= SEVERAL else 0

    def _add(self, turns: Sequence[Turn]) -> None:
        names = {fold(turn.speaker) for turn in turns} - {""}
        for name in names:
            self._partners[name].add(frozenset(names - {name}))
        self._lines.update({folded_shape(turn.text) for turn in turns if turn.doubt})
        spoken = [turn for turn in turns if turn.text]
        ends = [
            sentence
            for name in list(names)[:MANY] or [""]
            for sentence in edge_sentences([turn for turn in spoken if fold(turn.speaker) == name])
        ]
        self._edges.update(() if names else set(map(folded_shape, ends[:1] + ends[-1:])))
        self._diagnoses.update({name for sentence in ends for name in self._named_in(sentence)})

    def is_an_examiner(self, name: str) -> bool:
        """Whether a speaker is heard with several different people, as an examiner is."""
        return (
            len(self._partners[fold(name)]) >= SEVERAL and not is_numbered(name) and len(name) > 1
        )

    @cached_property
    def is_free_of_prompts(self) -> bool:
        """Whether these texts were made without the examiner's words.

        An examiner who was recorded opens more than one text in fifty.
        """
        unnamed = (turns for turns in self._sample if len({turn.speaker for turn in turns}) < 2)
        openings = (
            " ".join(turn.text for turn in turns[:MANY])[:OPENING_LETTERS] for turns in unnamed
        )
        heard = (bool(INSTRUCTION.search(opening)) for opening in openings)
        return self._size >= MANY and sum(heard) <= RARE_SHARE * len(self._sample)

    def is_common(self, line: str) -> bool:
        return self._lines[folded_shape(line)] >= max(SEVERAL, COMMON_SHARE * self._size)

    def is_of_the_form(self, sentence: str) -> bool:
        """Whether nearly all the texts open or close with this sentence.

        People do end alike, with `That is all`, but not nearly all of them, nor at length.
        """
        count = self._edges[folded_shape(sentence)]
        is_long = word_count(sentence) >= LEAST_FORM_WORDS
        return is_long and count >= max(2 * SEVERAL, MOST_SHARE * self._size)

    def gives_a_label_away(self, sentence: str) -> bool:
        """Whether a sentence names a diagnosis that many other texts open or close with too."""
        least = max(SEVERAL, COMMON_SHARE * self._size)
        return any(self._diagnoses[name] >= least for name in self._named_in(sentence))

    def _named_in(self, sentence: str) -> Iterator[str]:
        words = sentence.split()
        return filter(None, map(self._named_by, words if len(words) <= LONGEST_NOTE_WORDS else ()))

    def _name_in(self, word: str) -> str:
        labels = (part for part in folded_words(word) if len(part) > 2 and self._is_label(part))
        return next(iter(diagnoses_in(word)), "") or next(labels, "")


def is_writing(texts: Sequence[str], topic: set[str]) -> bool:
    """Whether a table's texts are writing.

    Many English texts with neither fillers nor the picture's words are not the task's speech.
    """
    sample = texts[:SAMPLE]
    words = [set(folded_words(text)) for text in sample]
    english = sum(not _ENGLISH.isdisjoint(vocabulary) for vocabulary in words)
    spoken = sum(
        len(vocabulary & topic) > 2 or bool(FILLER.search(t))
        for vocabulary, t in zip(words, sample, strict=True)
    )
    return bool(topic) and len(sample) >= MANY and 2 * english > len(sample) > 10 * spoken


def edge_sentences(turns: Sequence[Turn]) -> list[str]:
    """The sentences with which a text opens and closes."""
    if not turns:
        return []
    closing = sentences(" ".join(turn.text[-400:] for turn in turns[-EDGE_SENTENCES:]))
    return [sentences(turns[0].text[:400])[0], *closing[-EDGE_SENTENCES:]]
