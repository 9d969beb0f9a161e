"""From a file's blocks to what its participant said: what each is, whose it is, and a check."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from unicodedata import normalize

from deltaknn_cli.core.errors import Choice, DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import one_line, word_count
from deltaknn_cli.readers.contents import Claim, Entry, Recording, Turn
from deltaknn_cli.readers.dialogue.annotations import Annotations
from deltaknn_cli.readers.dialogue.batch import SEVERAL, Batch
from deltaknn_cli.readers.dialogue.blocks import Page
from deltaknn_cli.readers.dialogue.checks import Checks
from deltaknn_cli.readers.dialogue.clock import in_seconds, times_of
from deltaknn_cli.readers.dialogue.lines import lines_of
from deltaknn_cli.readers.dialogue.notations import in_common_notation, without_furniture
from deltaknn_cli.readers.dialogue.participant import Cast
from deltaknn_cli.readers.dialogue.placing import place
from deltaknn_cli.readers.dialogue.roles import Role, is_numbered, role_among_speakers
from deltaknn_cli.readers.dialogue.speakers import is_a_dialogue
from deltaknn_cli.readers.dialogue.vocabulary import (
    ANOTHER_TASK,
    INSTRUCTION,
    PICTURE_TASK,
    TRANSCRIPT,
    is_an_event,
)
from deltaknn_cli.readers.formats.chat_codes import CodeError, as_spoken, has_chat_codes
from deltaknn_cli.readers.limits import ONE_EACH, limited_turns
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.questions import Cause, Question

_CHAT_ASIDE = re.compile(r"%[a-z]{3,5}:|@[A-Z]")
_INTERPOSED = re.compile(
    r"(?<!\S)//(?P<a>\w[\w ]{0,30}): ?(?P<b>(?:[^/]|/(?!/))*+)(?://)?"
    r"|[\[(（]{1,2}(?P<c>\w[\w .]{0,30})[:：] ?(?P<d>[^][()（）]{1,200})[\])）]{1,2}"
)


class Dialogue:
    """One recording. Whose words to keep is left until its whole batch has been read."""

    def __init__(self, entry: Entry, recording: Recording, options: ReadOptions) -> None:
        self.entry, self.recording, self._options = entry, recording, options
        entry.guesses |= recording.guesses
        entry.facts |= recording.facts
        # Only tasks about speech name a gem.
        self.is_spoken = recording.transcribed or (
            options.gem is not None and not recording.among_writing
        )
        self.turns = self._within_gem(recording.turns)
        self._annotations: Annotations | None = None
        if not recording.is_clean:
            self.turns = in_seconds(self._attributed())
            self.is_spoken |= any(turn.speaker for turn in self.turns)
            self._clean()
        self.turns = _one_case(self.turns)
        entry.has_speakers = any(turn.speaker for turn in self.turns)
        self.has_the_named_speaker = False

    @property
    def has_a_participant(self) -> bool:
        """Someone takes turns, as in no other kind of document."""
        names = Counter(turn.speaker for turn in self.turns if turn.speaker)
        return len(names) > 1 or Role.PARTICIPANT in map(role_among_speakers, names)

    def add_speech(self, batch: Batch) -> None:
        """Gives the entry its text and times, and a question for each doubt that is left."""
        entry, checks = self.entry, Checks(self.entry, batch, self._options)
        speaker = self._participant(batch)
        turns = self.turns
        if speaker and fold(self._options.gem or "") == "cookie" and "gem" not in entry.guesses:
            turns = list(_with_other_tasks_marked(turns, speaker))
        turns = checks.settled(turns, speaker)
        indexes = [n for n, turn in enumerate(turns) if turn.speaker == speaker and turn.text]
        own = [turns[n] for n in indexes]
        if self._annotations:
            for turn, at in self._annotations.doubts(own):
                checks.is_kept(Cause.BRACKETS, turn, at=at)
        if self.is_spoken and not self.recording.is_clean:
            is_one_voice = not any(turn.speaker != speaker for turn in turns if turn.text)
            is_unsure = is_one_voice and role_among_speakers(speaker) is not Role.PARTICIPANT
            own = checks.without_loops(checks.without_prompts(own) if is_unsure else own)
        own = checks.without_notes(own, self.is_spoken)
        if self.is_spoken:
            checks.look_for_marks(own)
        # Garbled letters raise other doubts, which saving the file again would settle.
        entry.questions = [
            q for q in entry.questions if q.cause is Cause.LETTERS
        ] or entry.questions
        for index, turn in zip(indexes, own, strict=True):
            turns[index] = turn
        text = " ".join(turn.text for turn in own if turn.text)
        entry.text = text if re.search(r"\w", text) or not self.is_spoken else ""
        entry.times = times_of(turns, speaker)

    def _participant(self, batch: Batch) -> str:
        entry = self.entry
        if not entry.has_speakers:
            if self.is_spoken or self._options.speaker:
                entry.guesses["speaker"] = "none is marked, so every word is kept"
            if self.recording.transcribed:
                entry.warn("No speakers are marked, so an interviewer's words may be included")
            return ""
        is_examiner_alone = {role_among_speakers(t.speaker) for t in self.turns if t.speaker} == {
            Role.OTHER
        }
        if is_examiner_alone and any(turn.doubt is Cause.UNNAMED for turn in self.turns):
            return ""
        cast = Cast(entry, self.turns, self.recording.headers, batch)
        self.has_the_named_speaker = cast.has_one_named_by(self._options)
        speaker = cast.participant(self._options)
        header = dict(self.recording.headers.get(speaker, {}))
        if group := header.pop("group", ""):
            entry.claims.append(Claim(group, "the file's header"))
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
        turns = in_common_notation(turns) if self.is_spoken else turns
        if not any(turn.speaker for turn in turns):
            turns = self._from_the_page(turns)
        else:
            turns = _with_unnamed_marked(turns, in_a_field=True)
        names = {fold(turn.speaker): turn.speaker for turn in turns if turn.speaker}
        return [part for turn in _continued(turns) for part in _interposed_apart(turn, names)]

    def _from_the_page(self, turns: list[Turn]) -> list[Turn]:
        given = (*self._options.speaker, *self._options.examiner)
        named = {fold(name.removeprefix(f"{self.entry.id}=")) for name in given}
        if not self.is_spoken and not is_a_dialogue(lines_of(turns), named):
            return turns
        page = Page([t for t in without_furniture(turns) if t.text], named, self.entry.path.stem)
        if len(codes := page.codes()) > 1 and len({c.rstrip("0123456789") for c in codes}) == 1:
            raise DeltaKnnError(
                f"{self.entry.source} seems to hold the transcripts of {some(codes)}.", ONE_EACH
            )
        place(page.blocks)
        if page.has_more_than_speech:
            self.entry.guesses["headings"] = "lines that are no speaker's turn were left out"
        found = _with_unnamed_marked(list(page.turns()))
        spoken_under = {t.gems for t in _continued(found) if _may_be_an_answer(t)}
        if len(spoken_under) < 2:
            return found
        return self._within_gem(
            [t._replace(gems=t.gems or ("(the start)",)) for t in _continued(found)]
        )

    def _clean(self) -> None:
        turns = self.turns
        is_chat = self.recording.among_chat or any(has_chat_codes(turn.text) for turn in turns)
        if self.is_spoken and is_chat:
            turns = self._without_chat_codes(turns)
        answers = {True: self._options.keep, False: self._options.leave_out}
        keeps = next((keep for keep, kinds in answers.items() if Cause.BRACKETS in kinds), None)
        self._annotations = annotations = Annotations(turns, self.is_spoken, keeps)
        self.turns = []
        for turn in turns:
            text, pauses = annotations.clean(turn.text)
            words = (replace(w, text=annotations.clean(one_line(w.text))[0]) for w in turn.words)
            self.turns.append(
                turn._replace(text=text, words=tuple(words), pauses=turn.pauses or pauses)
            )

    def _without_chat_codes(self, turns: list[Turn]) -> list[Turn]:
        """CHAT utterances are often pasted into tables and annotation tiers."""
        self.entry.guesses["notation"] = "CHAT codes"
        said = (as_spoken(turn) for turn in turns if not _CHAT_ASIDE.match(turn.text))
        try:
            return list(limited_turns(said, self.entry.source))
        except CodeError as error:
            raise DeltaKnnError(
                f"{self.entry.source} uses CHAT codes, and an utterance {error}.", "Correct it."
            ) from error

    def _within_gem(self, turns: Sequence[Turn]) -> list[Turn]:
        """Turns outside it are left blank, so that their time is not taken for a pause."""
        entry, wanted = self.entry, self._options.gem
        gems = list(dict.fromkeys(gem for turn in turns for gem in turn.gems))
        if not wanted or not gems:
            return list(turns)
        if chosen := _named_like(gems, wanted, are_headings=not self.recording.is_clean):
            entry.guesses["gem"] = some(chosen)
            within = set(chosen)
            return [Turn("") if within.isdisjoint(turn.gems) else turn for turn in turns]
        if fold(entry.path.absolute().parent.name) != fold(wanted):
            choices = [Choice(f"the part {gem!r} is wanted", "gem", gem) for gem in gems[:5]]
            choices.append(Choice("all of each file is wanted", "gem", ""))
            shown = f"no part is named {wanted!r}, only {some(gems)}"
            entry.ask(Question(Cause.GEM, entry.source, shown, choices))
        return list(turns)


def _with_tabs(text: str) -> str:
    """On one line, with a tab for each wide gap, which may part a name from its words."""
    return "\t".join(filter(None, map(one_line, text.replace("   ", "\t").split("\t"))))


def _named_like(gems: list[str], wanted: str, are_headings: bool) -> list[str]:
    """A typist's heading may call the task anything, in any language."""
    as_a_word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}", re.IGNORECASE)
    named = [gem for gem in gems if fold(gem) == fold(wanted)] or list(
        filter(as_a_word.search, gems)
    )
    if named or not are_headings:
        return named
    pictures = list(filter(PICTURE_TASK.search, gems)) if fold(wanted) == "cookie" else []
    alike = [gem for gem in gems if gem in pictures or TRANSCRIPT.fullmatch(gem)]
    return alike if len(alike) == 1 else []


def _may_be_an_answer(turn: Turn) -> bool:
    return (
        bool(turn.text) and not turn.doubt and role_among_speakers(turn.speaker) is not Role.OTHER
    )


def _with_unnamed_marked(turns: list[Turn], in_a_field: bool = False) -> list[Turn]:
    """A recogniser names a speaker on every line, unless it could not tell whose the line is."""
    named = [turn for turn in turns if turn.speaker]
    if not named:
        return turns
    is_diarised = all(turn.speaker.startswith("SPEAKER_") and turn.text for turn in named)
    is_diarised |= all(is_numbered(t.speaker) and t.text and t.end is not None for t in named)
    # Where a name is repeated row after row, an empty cell does not stand for the one above.
    is_repeated = in_a_field and any(a.speaker == b.speaker != "" for a, b in pairwise(turns))
    first = turns.index(named[0])
    following, marked = "", list(turns)
    for n, turn in reversed(list(enumerate(turns))):
        if turn.speaker:
            following = turn.speaker
        elif n < first or (is_repeated and turn.start is None and len(named) > SEVERAL):
            marked[n] = turn._replace(doubt=Cause.UNNAMED)
        elif is_an_event(turn.text) and turn.start is None and turns[n - 1].text:
            marked[n] = turn._replace(doubt=Cause.NOTES)
        elif is_diarised and turns[n - 1].speaker not in (following, ""):
            is_wrapped = turn.start is None and turn.text[:1].islower()
            marked[n] = turn if is_wrapped or turn.doubt else turn._replace(doubt=Cause.UNNAMED)
    return marked


def _with_other_tasks_marked(turns: Sequence[Turn], participant: str) -> Iterator[Turn]:
    """With no heading between them, only the examiner's words show that the task has changed."""
    is_other = False
    for turn in turns:
        if turn.speaker == participant:
            yield turn._replace(doubt=Cause.TASKS) if is_other else turn
            continue
        if is_other:
            is_other = not (INSTRUCTION.search(turn.text) and PICTURE_TASK.search(turn.text))
        else:
            is_other = word_count(turn.text) > 3 and bool(ANOTHER_TASK.search(turn.text))
        yield turn


def _continued(turns: Sequence[Turn]) -> Iterator[Turn]:
    """A line with no speaker goes on with the turn before it, and with no time shares its time."""
    last = Turn("")
    for turn in turns:
        is_just_a_time = not (last.text or last.end) and last.start is not None
        if turn.start is None and (is_just_a_time or not turn.speaker):
            turn = turn._replace(start=last.start, end=turn.end or last.end)
        if turn.start is None and turn.end is not None:
            turn = turn._replace(start=last.end)
        turn = turn._replace(text=turn.text.replace("\t", " "))
        yield (last := turn if turn.speaker else turn._replace(speaker=last.speaker))


def _interposed_apart(turn: Turn, names: dict[str, str]) -> Iterator[Turn]:
    """`//S00: mhm //` and `(Jo: mhm)` are another's turns within this one."""
    text = (
        turn.text.removeprefix(f"{turn.speaker}:").removesuffix("//") if turn.speaker else turn.text
    )
    start = 0
    for found in _INTERPOSED.finditer(text) if turn.speaker else ():
        if speaker := names.get(fold(found["a"] or found["c"]), found["a"]):
            yield turn._replace(text=text[start : found.start()], words=() if start else turn.words)
            yield Turn(found["b"] or found["d"] or "", speaker, line=turn.line)
            start = found.end()
    yield turn._replace(text=text[start:], words=() if start else turn.words)


def _one_case(turns: list[Turn]) -> list[Turn]:
    """Typists vary the case of a name."""
    names = dict.fromkeys(turn.speaker for turn in turns)
    spellings = {fold(name): name for name in names}
    if len(spellings) == len(names):
        return turns
    return [turn._replace(speaker=spellings[fold(turn.speaker)]) for turn in turns]
