"""Which of a recording's speakers is the participant. An examiner may well say the most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from deltaknn_cli.core.errors import Choice, DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.core.timing import without_pause_marks
from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import DocumentEntry, Turn
from deltaknn_cli.readers.dialogue.batch_statistics import BatchStatistics
from deltaknn_cli.readers.dialogue.keywords import (
    INSTRUCTION,
    NOTES,
    is_assent,
    is_instruction,
    is_question,
)
from deltaknn_cli.readers.dialogue.roles import Role, is_initial, is_numbered, role_among_speakers
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.questions import QuestionKind, UserQuestion, quoted

CLEAR_LEAD = 2
"""Points by which one speaker must look more like the examiner than another."""
MAIN_SHARE = 0.75
LONG_TURN_WORDS = 25


@dataclass(frozen=True, eq=False)
class Speaker:
    """One speaker of a transcript, and how far they behave like an examiner."""

    name: str
    aliases: Sequence[str]
    """The role that a header gives, the name in the turns, and the name in the header."""
    turns: Sequence[str]
    order: int

    @cached_property
    def role(self) -> Role | None:
        role = next(filter(None, map(role_among_speakers, self.aliases)), None)
        return role or (Role.OTHER if NOTES.fullmatch(self.name) else None)

    @cached_property
    def words(self) -> int:
        return sum(map(word_count, self.turns))

    @cached_property
    def instructs(self) -> bool:
        """Whether they give the instructions.

        A participant who echoes an instruction goes on to describe.
        """
        return any(map(is_instruction, self.turns)) and (self.order == 0 or self.asking >= 0.5)

    @cached_property
    def assents(self) -> bool:
        return bool(self.turns) and all(map(is_assent, self.turns))

    @cached_property
    def asking(self) -> float:
        """The share of turns that only invite someone else to speak."""
        asks = (
            is_question(text) / (1 + (word_count(text) > LONG_TURN_WORDS)) for text in self.turns
        )
        invites = (is_instruction(text) or is_assent(text) for text in self.turns)
        return sum(map(max, asks, invites)) / max(len(self.turns), 1)

    def is_called(self, names: Sequence[str]) -> bool:
        return not {fold(name) for name in names if name}.isdisjoint(map(fold, self.aliases))


class ParticipantFinder:
    """Finds which speaker of one transcript is the participant."""

    def __init__(
        self,
        entry: DocumentEntry,
        turns: Sequence[Turn],
        headers: Mapping[str, Mapping[str, str]],
        batch: BatchStatistics,
    ) -> None:
        self._entry, self._turns, self._batch = entry, turns, batch
        texts_by_name: dict[str, list[str]] = {turn.speaker: [] for turn in turns if turn.speaker}
        for name, run in groupby((t for t in turns if t.speaker and t.text), attrgetter("speaker")):
            texts_by_name[name].append(" ".join(turn.text for turn in run))
        self._speakers = [
            Speaker(name, [header.get("role", ""), name, header.get("name", "")], texts, order)
            for order, (name, texts) in enumerate(texts_by_name.items())
            for header in [headers.get(name, {})]
        ]

    def participant(self, options: ReadOptions) -> str:
        """The participant's name.

        Where doubt is left, the entry gets a question, and the likeliest speaker stands in.
        """
        if wanted := self._called(self._asked_for(options)):
            return max(wanted, key=attrgetter("words")).name
        present = [s for s in self._speakers if not s.is_called(options.examiner)]
        remembered = [
            s for s in self._called(options.known.answers.get("speaker", ())) if s in present
        ]
        # CHAT's `Target_Adult` is the one who is studied, whoever else takes part.
        targets = [s for s in present if fold(s.aliases[0]).startswith("target")]
        by_role = remembered or targets or [s for s in present if s.role is Role.PARTICIPANT]
        candidates = by_role or [s for s in present if s.role is not Role.OTHER]
        if not candidates:
            raise DeltaKnnError(
                f"{self._entry.source} has no turn by a participant, only by "
                f"{some([speaker.name for speaker in self._speakers])}.",
                "Mark the participant's turns, or choose a speaker with --speaker NAME.",
            )
        chosen = candidates[0] if len(candidates) == 1 else self._by_conduct(candidates)
        if chosen and not (len(present) > 1 and self._is_contradicted(chosen, present)):
            reason = "by role" if by_role or len(self._speakers) > 1 else "the only speaker"
            reason = "as given earlier" if remembered else reason
            reason = "who answers the others" if len(candidates) > 1 else reason
            self._entry.guesses["speaker"] = f"{chosen.name}, {reason}"
            if strangers := [s.name for s in present if by_role and not s.role and s is not chosen]:
                self._entry.guesses["other speakers"] = f"{some(strangers)}, left out"
            return chosen.name
        return self._as_stored(options) or self._ask(chosen or candidates[-1])

    def has_one_named_by(self, options: ReadOptions) -> bool:
        return bool(self._called(self._asked_for(options)))

    def _asked_for(self, options: ReadOptions) -> list[str]:
        prefix = f"{self._entry.id}="
        for_this_entry = [
            name.removeprefix(prefix) for name in options.speaker if name.startswith(prefix)
        ]
        return for_this_entry or list(options.speaker)

    def _called(self, names: Sequence[str]) -> list[Speaker]:
        return [speaker for speaker in self._speakers if speaker.is_called(names)] if names else []

    def _lead(self, one: Speaker, other: Speaker) -> int:
        """The points by which `one` looks more like the examiner than `other` does."""
        return self._signs(one, other) - self._signs(other, one)

    def _signs(self, one: Speaker, other: Speaker) -> int:
        is_first = one.order < other.order
        asks = one.asking >= 0.5 and one.asking - other.asking >= 0.35
        # A patient who is unsure answers with questions, or with a bare yes.
        is_sure = is_first or one.instructs or (one.assents and other.asking < 0.5)
        return (
            asks * (1 + is_sure)
            + 2 * one.instructs
            + 2 * self._batch.is_an_examiner(one.name)
            + is_first
            + (2 * one.words <= other.words)
        )

    def _by_conduct(self, candidates: list[Speaker]) -> Speaker | None:
        """The speaker who answers the others, if that is clear.

        Of several who answer, such as a patient and a spouse, one must clearly be the main.
        """
        speaking = [speaker for speaker in candidates if speaker.words][:20] or candidates[:1]
        answering = [
            one
            for one in speaking
            if not any(
                self._lead(one, other) >= CLEAR_LEAD for other in speaking if other is not one
            )
            or (len(self._speakers) > 2 and one.order and one.asking < 0.5)
        ]
        if len(answering) == 1:
            return answering[0]
        is_examined = len(answering) < len(self._speakers)
        total = sum(speaker.words for speaker in answering)
        addressed = self._first_to_answer(answering)
        is_main = addressed and addressed.words >= MAIN_SHARE * total
        return addressed if is_examined and is_main else None

    def _first_to_answer(self, speakers: list[Speaker]) -> Speaker | None:
        """The first to speak after the instruction, since a relative may do the greeting."""
        by_name = {speaker.name: speaker for speaker in speakers}
        asked = (n for n, turn in enumerate(self._turns) if INSTRUCTION.search(turn.text))
        later = self._turns[next(asked, 0) :]
        return next((by_name[turn.speaker] for turn in later if turn.speaker in by_name), None)

    def _is_contradicted(self, chosen: Speaker, present: list[Speaker]) -> bool:
        others = [speaker for speaker in present if speaker is not chosen and speaker.words]
        is_weak = chosen.role is not Role.PARTICIPANT or is_initial(chosen.name)
        if (
            not chosen.role
            and chosen.order == 0
            and chosen.turns
            and is_instruction(chosen.turns[0])
        ):
            return True
        rivals = (s for s in others if s.role is not Role.OTHER or is_initial(s.name))
        asks = is_weak and not chosen.aliases[0] and chosen.asking >= 0.5
        if asks and any(self._lead(chosen, rival) >= CLEAR_LEAD for rival in rivals):
            return True
        strangers = [other for other in others if other.role is None and not other.aliases[0]]
        return any(s.words > chosen.words and self._lead(s, chosen) < 1 for s in strangers)

    def _as_stored(self, options: ReadOptions) -> str | None:
        """The speaker whose words are already stored under this id.

        The stored text is the memory of an answer about one person, and is erased with them.
        """
        stored = options.known.documents.get(self._entry.id)
        text = without_pause_marks(stored.transcript.text) if stored else None
        return next((s.name for s in self._speakers if " ".join(s.turns) == text), None)

    def _ask(self, likeliest: Speaker) -> str:
        entry, speakers = self._entry, [s for s in self._speakers if s.turns][:5]
        shown = "".join(
            f"\n      {s.name} says {s.words} words, starting {quoted(s.turns[0])}"
            for s in speakers
        )
        choices = [
            Choice(f"in {entry.id} it is {s.name}", "speaker", f"{entry.id}={s.name}")
            for s in speakers
        ]
        choices += [
            Choice(f"{s.name} is never the participant", "examiner", s.name)
            for s in speakers[:1]
            if not (is_numbered(s.name) or s.role)
        ]
        entry.ask(UserQuestion(QuestionKind.SPEAKER, entry.source, shown, choices))
        return likeliest.name
