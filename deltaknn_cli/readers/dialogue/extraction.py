"""Extracts the participant's words and their times from a parsed transcript."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from unicodedata import normalize

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.core.transcripts import Disfluency
from deltaknn_cli.readers.cleaning import one_line, word_count
from deltaknn_cli.readers.contents import DocumentEntry, LabelClaim, ParsedTranscript, Turn
from deltaknn_cli.readers.dialogue.annotations import AnnotationCleaner
from deltaknn_cli.readers.dialogue.batch_statistics import BatchStatistics
from deltaknn_cli.readers.dialogue.gems import (
    sections_of,
    with_other_tasks_marked,
    within_gem,
    within_section,
)
from deltaknn_cli.readers.dialogue.keywords import MOST_TITLE_WORDS
from deltaknn_cli.readers.dialogue.lines import split_lines
from deltaknn_cli.readers.dialogue.notations import in_common_notation, without_furniture
from deltaknn_cli.readers.dialogue.participant import ParticipantFinder
from deltaknn_cli.readers.dialogue.placing import place
from deltaknn_cli.readers.dialogue.roles import Role, role_among_speakers
from deltaknn_cli.readers.dialogue.speakers import is_a_dialogue
from deltaknn_cli.readers.dialogue.speech_checks import AttributionChecker
from deltaknn_cli.readers.dialogue.text_blocks import PlainTextDialogue
from deltaknn_cli.readers.dialogue.timestamps import in_seconds, times_of
from deltaknn_cli.readers.dialogue.turns import (
    continued,
    interposed_apart,
    one_case,
    with_unnamed_marked,
)
from deltaknn_cli.readers.formats.chat_codes import CodeError, as_spoken, has_chat_codes
from deltaknn_cli.readers.limits import ONE_EACH, limited_turns
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.questions import QuestionKind

_MAY_BE_NOTATION = re.compile(r"[\d\t:：\[(<%|#*]")
_CHAT_ASIDE = re.compile(r"%[a-z]{3,5}:|@[A-Z]")


class SpeechExtractor:
    """Extracts the participant's speech from one transcript.

    It sorts the lines into turns at once. Whose to keep is left until the whole batch is read.
    """

    def __init__(
        self, entry: DocumentEntry, parsed: ParsedTranscript, options: ReadOptions
    ) -> None:
        self.entry, self.parsed, self._options = entry, parsed, options
        entry.guesses |= parsed.guesses
        entry.facts |= parsed.facts
        # Only tasks about speech name a gem.
        self.is_spoken = parsed.transcribed or (
            options.gem is not None and not parsed.among_writing
        )
        self.gems = list(dict.fromkeys(gem for turn in parsed.turns for gem in turn.gems))
        """The parts that the file marks, or has headings for."""
        self.turns = within_gem(entry, parsed.turns, options.gem, are_headings=False)
        self._annotations: AnnotationCleaner | None = None
        if not parsed.is_clean:
            self.turns = in_seconds(self._attributed())
            self.is_spoken |= any(turn.speaker for turn in self.turns)
            self._clean()
        self.turns = one_case(self.turns)
        entry.has_speakers = any(turn.speaker for turn in self.turns)
        self.has_the_named_speaker = False

    @property
    def has_a_participant(self) -> bool:
        """Whether people take turns in it, as in no other kind of document."""
        names = Counter(turn.speaker for turn in self.turns if turn.speaker)
        return len(names) > 1 or Role.PARTICIPANT in map(role_among_speakers, names)

    def add_speech(self, batch: BatchStatistics) -> None:
        """Gives the entry its text and times, and a question for each doubt that is left."""
        entry, checks = self.entry, AttributionChecker(self.entry, batch, self._options)
        speaker = self._participant(batch)
        turns = self.turns
        if speaker and fold(self._options.gem or "") == "cookie" and "gem" not in entry.guesses:
            turns = list(with_other_tasks_marked(turns, speaker))
        turns = checks.settled(turns, speaker)
        indexes = [n for n, turn in enumerate(turns) if turn.speaker == speaker and turn.text]
        kept = [turns[n] for n in indexes]
        if self._annotations:
            for turn, at in self._annotations.doubts(kept):
                checks.is_kept(QuestionKind.BRACKETS, turn, at=at)
        if self.is_spoken and not self.parsed.is_clean:
            is_one_voice = not any(turn.speaker != speaker for turn in turns if turn.text)
            is_unsure = is_one_voice and role_among_speakers(speaker) is not Role.PARTICIPANT
            kept = checks.without_loops(checks.without_prompts(kept) if is_unsure else kept)
        kept = checks.without_notes(kept, self.is_spoken)
        if self.is_spoken:
            checks.look_for_marks(kept)
        # Garbled letters raise other doubts, which saving the file again would settle.
        garbled = [
            question for question in entry.questions if question.cause is QuestionKind.LETTERS
        ]
        entry.questions = garbled or entry.questions
        for index, turn in zip(indexes, kept, strict=True):
            turns[index] = turn
        text = " ".join(turn.text for turn in kept if turn.text)
        entry.text = text if re.search(r"\w", text) or not self.is_spoken else ""
        entry.times, entry.marks = times_of(turns, speaker), tuple(_marks_in(kept))

    def _participant(self, batch: BatchStatistics) -> str:
        entry = self.entry
        if not entry.has_speakers:
            if self.is_spoken or self._options.speaker:
                entry.guesses["speaker"] = "none is marked, so every word is kept"
            if self.parsed.transcribed:
                entry.warn("No speakers are marked, so an interviewer's words may be included")
            return ""
        roles = {role_among_speakers(turn.speaker) for turn in self.turns if turn.speaker}
        if roles == {Role.OTHER} and any(turn.doubt is QuestionKind.UNNAMED for turn in self.turns):
            return ""
        finder = ParticipantFinder(entry, self.turns, self.parsed.headers, batch)
        self.has_the_named_speaker = finder.has_one_named_by(self._options)
        speaker = finder.participant(self._options)
        header = dict(self.parsed.headers.get(speaker, {}))
        if group := header.pop("group", ""):
            entry.claims.append(LabelClaim(group, "the file's header"))
        entry.facts |= {fact: value for fact, value in header.items() if value}
        return speaker

    def _attributed(self) -> list[Turn]:
        lines = (
            turn._replace(
                text=_with_tabs(turn.text),
                speaker=one_line(normalize("NFKC", turn.speaker)),
            )
            for turn in limited_turns(self.turns, self.entry.source)
        )
        turns = [turn for turn in lines if turn.text or turn.speaker]
        if len(turns) == 1 and _is_plain_prose(turns[0]):
            return turns
        turns = in_common_notation(turns) if self.is_spoken else turns
        if not any(turn.speaker for turn in turns):
            turns = self._from_the_page(turns)
        else:
            turns = with_unnamed_marked(turns, in_a_field=True)
        names = {fold(turn.speaker): turn.speaker for turn in turns if turn.speaker}
        return [part for turn in continued(turns) for part in interposed_apart(turn, names)]

    def _from_the_page(self, turns: list[Turn]) -> list[Turn]:
        named_by_flags = (*self._options.speaker, *self._options.examiner)
        named = {fold(name.removeprefix(f"{self.entry.id}=")) for name in named_by_flags}
        if not self.is_spoken and not is_a_dialogue(split_lines(turns), named):
            return turns
        page = PlainTextDialogue(
            [t for t in without_furniture(turns) if t.text], named, self.entry.path.stem
        )
        if len(codes := page.codes()) > 1 and len({c.rstrip("0123456789") for c in codes}) == 1:
            raise DeltaKnnError(
                f"{self.entry.source} seems to hold the transcripts of {some(codes)}.", ONE_EACH
            )
        place(page.blocks)
        if page.has_more_than_speech:
            self.entry.guesses["headings"] = "lines that are no speaker's turn were left out"
        turns = with_unnamed_marked(list(page.turns()))
        self.gems += sections_of(turns)
        return within_section(self.entry, turns, self._options.gem)

    def _clean(self) -> None:
        turns = self.turns
        is_chat = self.parsed.among_chat or any(has_chat_codes(turn.text) for turn in turns)
        if self.is_spoken and is_chat:
            turns = self._without_chat_codes(turns)
        answers = {True: self._options.keep, False: self._options.leave_out}
        keeps = next(
            (keep for keep, kinds in answers.items() if QuestionKind.BRACKETS in kinds), None
        )
        self._annotations = annotations = AnnotationCleaner(turns, self.is_spoken, keeps)
        self.turns = []
        for turn in turns:
            text, pauses = annotations.clean(turn.text)
            words = (replace(w, text=annotations.clean(one_line(w.text))[0]) for w in turn.words)
            self.turns.append(
                turn._replace(text=text, words=tuple(words), pauses=turn.pauses or pauses)
            )

    def _without_chat_codes(self, turns: list[Turn]) -> list[Turn]:
        """The turns without CHAT codes.

        CHAT utterances are often pasted into tables and annotation tiers.
        """
        self.entry.guesses["notation"] = "CHAT codes"
        spoken = (as_spoken(turn) for turn in turns if not _CHAT_ASIDE.match(turn.text))
        try:
            return list(limited_turns(spoken, self.entry.source))
        except CodeError as error:
            raise DeltaKnnError(
                f"{self.entry.source} uses CHAT codes, and an utterance {error}.", "Correct it."
            ) from error


def _marks_in(turns: list[Turn]) -> Iterator[Disfluency]:
    """The turns' marks, by their places in the joined text."""
    before = 0
    for turn in turns:
        words = len(turn.text.split())
        within = (mark for mark in turn.marks if mark.stop <= words)
        yield from (Disfluency(kind, before + first, before + stop) for kind, first, stop in within)
        before += words


def _is_plain_prose(turn: Turn) -> bool:
    """Whether a line is a passage with no name, time or notation in it, as many texts are."""
    is_bare = not (turn.speaker or _MAY_BE_NOTATION.search(turn.text))
    return is_bare and word_count(turn.text) > MOST_TITLE_WORDS and not split_lines([turn])[0].name


def _with_tabs(text: str) -> str:
    """The text on one line, with a tab for each wide gap, which may part a name from its words."""
    return "\t".join(filter(None, map(one_line, text.replace("   ", "\t").split("\t"))))
