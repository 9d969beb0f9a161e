"""What only the files read together can show: who the examiners are, and what the form says."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import median_high

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import word_count, words_of
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.dialogue.roles import is_numbered
from deltaknn_cli.readers.dialogue.vocabulary import FILLER, INSTRUCTION, diagnoses_in, sentences

SEVERAL = 3
MANY = 50
RARE_SHARE = 0.01
COMMON_SHARE = 0.15
MOST_SHARE = 0.8
LEAST_FORM_WORDS = 5
EDGE_SENTENCES = 2

_ENGLISH = {"the", "you", "and", "of", "it", "my", "for", "that"}


class Batch:
    def __init__(
        self, dialogues: Sequence[Sequence[Turn]], is_label: Callable[[str], bool]
    ) -> None:
        self._size, self._is_label = len(dialogues), is_label
        self._partners: dict[str, set[frozenset[str]]] = defaultdict(set)
        self._lines: Counter[str] = Counter()
        self._edges: Counter[str] = Counter()
        self._diagnoses: Counter[str] = Counter()
        self._instructed = 0
        for turns in dialogues:
            self._add(turns)
        sizes = [word_count(" ".join(turn.text for turn in turns)) for turns in dialogues]
        self.usual_words = median_high(sizes) if len(sizes) >= SEVERAL else 0

    def _add(self, turns: Sequence[Turn]) -> None:
        names = {fold(turn.speaker) for turn in turns} - {""}
        for name in names:
            self._partners[name].add(frozenset(names - {name}))
        self._instructed += len(names) < 2 and any(INSTRUCTION.search(turn.text) for turn in turns)
        self._lines.update({_shape(turn.text) for turn in turns if turn.doubt or not turn.speaker})
        spoken = [turn for turn in turns if turn.text]
        if not names and spoken:
            ends = sentences(spoken[0].text)[0], sentences(spoken[-1].text)[-1]
            self._edges.update(set(map(_shape, ends)))
        own = ([turn for turn in spoken if fold(turn.speaker) == name] for name in names or [""])
        self._diagnoses.update({d for each in own for s in edges(each) for d in self._named_in(s)})

    def is_an_examiner(self, name: str) -> bool:
        """One name is heard with several different people."""
        return (
            len(self._partners[fold(name)]) >= SEVERAL and not is_numbered(name) and len(name) > 1
        )

    @property
    def is_free_of_prompts(self) -> bool:
        """An examiner who was recorded is heard in more than one text in a hundred."""
        return self._size >= MANY and self._instructed <= RARE_SHARE * self._size

    def is_common(self, line: str) -> bool:
        return self._lines[_shape(line)] >= max(SEVERAL, COMMON_SHARE * self._size)

    def is_of_the_form(self, sentence: str) -> bool:
        """People do end alike, with `That is all`, but not nearly all of them, nor at length."""
        count = self._edges[_shape(sentence)]
        is_long = word_count(sentence) >= LEAST_FORM_WORDS
        return is_long and count >= max(2 * SEVERAL, MOST_SHARE * self._size)

    def gives_a_label_away(self, sentence: str) -> bool:
        """It names a diagnosis that many other texts open or close with too."""
        least = max(SEVERAL, COMMON_SHARE * self._size)
        return any(self._diagnoses[name] >= least for name in self._named_in(sentence))

    def _named_in(self, sentence: str) -> Iterator[str]:
        if word_count(sentence) <= 30:
            yield from diagnoses_in(sentence)
            yield from (w for w in words_of(sentence) if len(w) > 2 and self._is_label(w))


def is_writing(texts: Sequence[str], topic: set[str]) -> bool:
    """Many English texts with neither fillers nor the picture's words are not the task's speech."""
    sample = texts[: 4 * MANY]
    words = [set(words_of(text)) for text in sample]
    english = sum(not _ENGLISH.isdisjoint(own) for own in words)
    spoken = sum(
        len(own & topic) > 2 or bool(FILLER.search(t)) for own, t in zip(words, sample, strict=True)
    )
    return bool(topic) and len(sample) >= MANY and 2 * english > len(sample) > 10 * spoken


def edges(turns: Sequence[Turn]) -> list[str]:
    """The sentences with which a text opens and closes."""
    if not turns:
        return []
    closing = sentences(" ".join(turn.text[-400:] for turn in turns[-EDGE_SENTENCES:]))
    return [sentences(turns[0].text[:400])[0], *closing[-EDGE_SENTENCES:]]


def _shape(line: str) -> str:
    """A form's line differs from file to file only in its numbers."""
    return re.sub(r"\d+", "0", line.casefold())
