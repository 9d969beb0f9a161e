"""The last checks of a participant's words, for notes, prompts and unknown notations."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import DocumentEntry, Turn
from deltaknn_cli.readers.dialogue.batch_statistics import BatchStatistics, edge_sentences
from deltaknn_cli.readers.dialogue.keywords import (
    CREDIT,
    OPENER,
    PLEASE,
    diagnoses_in,
    has_a_score,
    is_clinical,
    is_instruction,
    is_prompt,
    is_question,
    sentences,
)
from deltaknn_cli.readers.dialogue.roles import role_of
from deltaknn_cli.readers.dialogue.speakers import is_speech, names_a_field
from deltaknn_cli.readers.dialogue.timestamps import CLOCK, may_be_said
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.questions import QuestionKind, UserQuestion, quoted

_TIME = re.compile(rf"{CLOCK}|-->|\b\d+ minutes? \d+ seconds?|\b\d+\.\d+s? \d+\.\d+|^\d+\.\d+")
_CODE = re.compile(r"</?\w[^<>]{0,80}>|//|\||\w=\w|%[A-Z]|https?:|(?i:speaker|spk)[ _]?\d|^\W?\d")
_PREFIX = re.compile(
    r"(?:^\W?|(?<=[.?!] ))(?:(?P<name>\w[\w ]{0,40})(?:[:：](?![\d:])|>)|[A-Z]{1,3}[);]"
    r"|[A-Za-z]+[-_]?\d+\b|>>)|^(?:[-\u2013\u2014] ?(?=\w)|[A-Z]\. |[A-Z]{2,}(?= [A-Z]?[a-z]))"
)
_CERTAIN_CODE = re.compile(r"\[SPEAKER_TURN\]|\b(?:INV|PAR)\b|\bSPEAKER_\d")
# Plain sentences have none of these, and need no closer look.
_UNLIKE_SPEECH = re.compile(r"[^a-zA-Z ,.?!'\n-]|[A-Z][A-Z.]|(?<![^\n])-")
# UTF-8, Central European, Turkish and Mac text, each read as Windows-1252.
_GARBLED = re.compile(
    r"\ufffd|Ã[\x80-\xbf]|â€|[a-z][³¹¾¿ŽÕˆ‡‰Ÿ][a-z]|[a-z]Ž|³[a-z]|\bø[ea]k|[ptd]ø[eí][a-z]*[áíé]"
    r"|[a-z][ýþð][a-z]*[ıüç]|[üç][a-z]*[ýþð]|[a-z]ý[a-z]+ý|[bdmntv]ì[a-z]|[a-z]ê [^.]*[¹³œ¿]"
)
_FIELD = re.compile(r"(?P<name>[^\W\d_][^:：.?!,]{0,40})[:：] ?\S")


class AttributionChecker:
    """Checks one participant's turns for what may not be their speech.

    Each doubt is settled by the user's answer or by the batch, or else becomes a question.
    """

    def __init__(self, entry: DocumentEntry, batch: BatchStatistics, options: ReadOptions) -> None:
        self._entry, self._batch, self._options = entry, batch, options

    def is_kept(self, cause: QuestionKind, turn: Turn, text: str = "", at: int = 0) -> bool:
        if cause in self._options.leave_out:
            self._entry.guesses[cause] = "left out, as you said"
            return False
        if cause in self._options.keep:
            self._entry.guesses[cause] = "kept, as you said"
        else:
            entry = self._entry
            place = (
                f"{entry.path}, line {turn.line}" if turn.line and not entry.row else entry.source
            )
            entry.ask(UserQuestion(cause, place, quoted(text or turn.text, at)))
        return True

    def settled(self, turns: Sequence[Turn], participant: str) -> list[Turn]:
        """The turns with their doubts settled. A line that is left out keeps its time."""
        settled = []
        for turn in turns:
            is_open = turn.doubt is QuestionKind.UNNAMED or turn.speaker == participant
            if not (turn.doubt and turn.text and is_open):
                settled.append(turn)
            elif self._is_of_the_form(turn):
                self._entry.guesses["lines that many files share"] = "left out"
            elif self.is_kept(self._cause(turn), turn):
                settled.append(turn._replace(speaker=participant))
        return settled

    def _is_of_the_form(self, turn: Turn) -> bool:
        is_a_line = turn.doubt is not QuestionKind.TASKS and turn.doubt not in self._options.keep
        return is_a_line and self._batch.is_common(turn.text)

    @staticmethod
    def _cause(turn: Turn) -> QuestionKind:
        """The kind of question to ask, so that an answer about notes never lets a diagnosis in."""
        return QuestionKind.DIAGNOSES if is_clinical(turn.text) or not turn.doubt else turn.doubt

    def without_notes(self, turns: list[Turn], spoken: bool) -> list[Turn]:
        """The turns without sentences that are notes.

        A note may share its line with speech, as in a table's cell.
        """
        text = " ".join(turn.text for turn in turns)
        ends = set(edge_sentences(turns))
        telling = set(filter(self._batch.gives_a_label_away, ends))
        has_score = has_a_score(text)
        has_field = spoken and (":" in text or "：" in text)
        if not (telling or has_score or has_field or (spoken and any(map(diagnoses_in, ends)))):
            return turns

        def cause(sentence: str) -> QuestionKind | None:
            field = _FIELD.match(sentence) if spoken else None
            is_field = field and not is_speech(field["name"])
            is_edge = spoken and sentence in ends and len(text) > len(sentence)
            is_named = (is_field or (is_edge and not OPENER.match(sentence))) and diagnoses_in(
                sentence
            )
            if sentence in telling or has_a_score(sentence) or is_named:
                return QuestionKind.DIAGNOSES
            return (
                QuestionKind.NOTES if field and is_field and names_a_field(field["name"]) else None
            )

        return [self._by_sentence(turn, cause, to_the_end=True) for turn in turns]

    def without_prompts(self, turns: list[Turn]) -> list[Turn]:
        """The turns without the examiner's prompts, where everyone's words run together."""
        all_sentences = [sentence for turn in turns for sentence in sentences(turn.text)]
        form = (
            set(filter(self._batch.is_of_the_form, all_sentences[:1] + all_sentences[-1:]))
            if all_sentences[1:]
            else set()
        )
        polite = set(filter(PLEASE.search, all_sentences[:2])) if all_sentences[2:] else set()
        has_prompts = bool(all_sentences) and self._has_prompts(
            turns, all_sentences[0], bool(polite)
        )
        credits = {
            end
            for end in all_sentences[:1] + all_sentences[-1:]
            if len(all_sentences) > 1 and CREDIT.search(end)
        }
        if not (has_prompts or form or credits):
            return turns

        def cause(sentence: str) -> QuestionKind | None:
            if has_prompts and (is_prompt(sentence) or sentence in polite):
                return QuestionKind.PROMPTS
            if sentence in credits:
                return QuestionKind.NOTES
            return QuestionKind.REPEATS if sentence in form else None

        return [self._by_sentence(turn, cause) for turn in turns]

    def _has_prompts(self, turns: list[Turn], opening: str, is_polite: bool) -> bool:
        """Whether the text has an examiner's words.

        Where nearly no text has one, only a whole instruction at the start counts.
        """
        if self._batch.is_free_of_prompts:
            return word_count(opening) > 4 and opening[0].isupper() and is_instruction(opening)
        # With a line for each turn, an examiner's first question stands alone.
        first = turns[0].text
        is_asked = len(turns) > 1 and is_question(first) and not OPENER.match(first)
        return is_polite or is_asked or is_instruction(" ".join(turn.text for turn in turns))

    def _by_sentence(
        self, turn: Turn, cause_of: Callable[[str], QuestionKind | None], to_the_end: bool = False
    ) -> Turn:
        """The turn without its doubtful sentences that the user leaves out.

        `to_the_end`: what follows a note's name in the same line is more of the note.
        """
        kept, all_sentences, cause = [], sentences(turn.text), None
        for index, sentence in enumerate(all_sentences):
            is_more = to_the_end and cause and index > 1 and _FIELD.match(all_sentences[index - 1])
            cause = cause_of(sentence) or (cause if is_more else None)
            if not cause or self.is_kept(cause, turn, sentence):
                kept.append(sentence)
        return (
            turn
            if kept == all_sentences
            else turn._replace(text=" ".join(kept), words=(), pauses=())
        )

    def without_loops(self, turns: list[Turn]) -> list[Turn]:
        """The turns without a line's repeats.

        People do say `the boy` three times over, but not a whole sentence.
        """
        texts = [turn.text for turn in turns]
        looped = {
            index + later
            for index, text in enumerate(texts[:-2])
            if text == texts[index + 1] == texts[index + 2] and word_count(text) > 3
            for later in (1, 2)
        }
        if not looped or self.is_kept(QuestionKind.LOOPS, turns[min(looped) - 1]):
            return turns
        return [t._replace(text="", words=()) if n in looped else t for n, t in enumerate(turns)]

    def look_for_marks(self, turns: Sequence[Turn]) -> None:
        if not _UNLIKE_SPEECH.search("\n".join(turn.text for turn in turns)):
            return
        for turn in turns:
            if match := _GARBLED.search(turn.text):
                self.is_kept(QuestionKind.LETTERS, turn, at=match.start())
        for turn, match in _marks(turns):
            self.is_kept(QuestionKind.MARKS, turn, at=match.start())


def _marks(turns: Sequence[Turn]) -> Iterator[tuple[Turn, re.Match[str]]]:
    """The places that show an unknown notation.

    One stray sign is the typist's own, and a notation shows on line after line.
    """

    def matches(pattern: re.Pattern[str]) -> list[tuple[Turn, re.Match[str]]]:
        return [(turn, match) for turn in turns for match in pattern.finditer(turn.text)]

    yield from matches(_CERTAIN_CODE)
    times = matches(_TIME)
    if len(times) > 2 or not all(may_be_said(match[0]) for _, match in times):
        yield times[0]
    prefixes = [(t, f) for t, f in matches(_PREFIX) if not is_speech(f["name"] or "")]
    counts = Counter(match[0] for _, match in prefixes)
    yield from ((t, f) for t, f in prefixes if counts[f[0]] > 1 or role_of(f["name"] or ""))
    coded = [(turn, match) for turn in turns if (match := _CODE.search(turn.text))]
    if len(coded) >= max(2, len(turns) / 2):
        yield coded[0]
