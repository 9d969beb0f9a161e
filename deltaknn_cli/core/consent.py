"""Recognising the participants who have withdrawn, so that they are not stored again.

Only salted hashes are kept, which recognise them and do not name them. Every way into a store asks
`WithdrawalRegister.among`.
"""

import json
import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from deltaknn_cli.core.codes import code_key, has_digit, leading_codes, read_name, words_in
from deltaknn_cli.core.hashing import digest, text_digest
from deltaknn_cli.core.transcript_sources import RECORDING
from deltaknn_cli.core.transcripts import Document

FEWEST_WORDS = 10
"""A shorter text is known only letter for letter, as others may say much the same."""

ClueKind = Literal["participant", "id", "code", "namesake", "text", "words", "recording", "file"]
"""A `code` is a participant in any spelling. A `namesake` is someone else with that code."""
Clue = tuple[ClueKind, str]


@dataclass(frozen=True, order=True)
class WithdrawalMark:
    """A salted hash of one clue to a withdrawn person, such as their code or one of their texts."""

    digest: str
    salt: str
    person: str
    """Ties one person's marks together, so that they can be lifted together."""
    datasets: str = "[]"
    """Those in which their code and ids are theirs, as JSON."""


class Withdrawal(NamedTuple):
    """One person's withdrawal, and the datasets that it was made in."""

    person: str
    datasets: frozenset[str]


@dataclass(frozen=True)
class TranscriptIdentity:
    """All that shows whose a transcript or a recording is."""

    dataset: str
    id: str
    participant: str
    contents: frozenset[Clue]
    """Each shows it under any name."""
    file: str = ""
    """Shows it only together with the code, as a path may be used again."""

    @classmethod
    def of(cls, dataset: str, document: Document, stored_digest: str = "") -> Self:
        transcript = document.transcript
        contents: set[Clue] = {("text", stored_digest or transcript.digest)}
        if len(words := re.findall(r"[^\W_]+", transcript.text.casefold())) >= FEWEST_WORDS:
            contents.add(("words", text_digest(" ".join(words))))
        if recording := transcript.metadata.get(RECORDING):
            contents.add(("recording", str(recording)))
        file = document.file if document.is_a_file else ""
        return cls(dataset, transcript.id, document.person, frozenset(contents), file)

    @property
    def clues(self) -> set[Clue]:
        return {*self.contents, ("file", self.file)} if self.file else {*self.contents}


@dataclass(frozen=True)
class WithdrawalMatches:
    """The transcripts that are, or may be, those of someone who has withdrawn."""

    certain: list[TranscriptIdentity] = field(default_factory=list)
    same_code: list[TranscriptIdentity] = field(default_factory=list)
    """In another dataset, where nothing shows whether it is the same person."""
    like_code: list[TranscriptIdentity] = field(default_factory=list)
    """Such as `008` or `8_story`, after `8` withdrew."""


class WithdrawalRegister:
    """The marks of all who have withdrawn, against which transcripts are checked."""

    def __init__(self, marks: Iterable[WithdrawalMark]) -> None:
        self.marks = sorted(set(marks))
        self._salts = list(dict.fromkeys(mark.salt for mark in self.marks))
        self._by_digest = defaultdict[str, set[Withdrawal]](set)
        for mark in self.marks:
            self._by_digest[mark.digest].add(withdrawal_of(mark))

    @property
    def all(self) -> set[Withdrawal]:
        return set().union(*self._by_digest.values())

    def among(self, identities: Iterable[TranscriptIdentity]) -> WithdrawalMatches:
        """Finds the transcripts of withdrawn people. A match on one counts for all of theirs."""
        matches, identities = WithdrawalMatches(), list(identities) if self.marks else []
        people = {
            (identity.dataset, identity.participant)
            for identity in identities
            if self._hold_for(identity, self._by_name(identity))
        }
        for identity in identities:
            by_id = self.having("id", identity.id)
            if (
                (identity.dataset, identity.participant) in people
                or any(self.having(*clue) for clue in identity.contents)
                or self._hold_for(identity, by_id)
            ):
                matches.certain.append(identity)
            elif self.having("namesake", _place_of(identity)):
                continue
            elif self._by_name(identity) or (by_id and by_id & self.named(identity.participant)):
                matches.same_code.append(identity)
            elif self.resembling(identity.participant):
                matches.like_code.append(identity)
        return matches

    def having(self, kind: ClueKind, name: str) -> set[Withdrawal]:
        """The withdrawals that have a mark of this clue.

        Marks that came together in a restore or a merge may have several salts.
        """
        digests = (digest(salt, kind, name) for salt in self._salts)
        return set().union(*(self._by_digest.get(salted, ()) for salted in digests))

    def named(self, name: str) -> set[Withdrawal]:
        """The withdrawals of this participant, of any of their texts, or of this id."""
        people = {digest(salt, "participant", name) for salt in self._salts}
        theirs = {withdrawal for withdrawal in self.all if withdrawal.person in people}
        return theirs | self.having("id", name) | self.having("participant", name)

    def resembling(self, name: str) -> set[Withdrawal]:
        """The withdrawals whose code is in this name, in any spelling."""
        codes = {name, code := read_name(name).code, *leading_codes(code)}
        codes |= {word for word in words_in(code)[-1:] if has_digit(word) and not word.isdigit()}
        return set().union(
            *(self.having("code", code_key(candidate)) for candidate in codes if candidate)
        )

    def marks_for(
        self, participant: str, datasets: Collection[str], clues: Iterable[Clue]
    ) -> Iterator[WithdrawalMark]:
        self._salts = self._salts or [secrets.token_hex(16)]
        salt, scope = self._salts[0], json.dumps(sorted(datasets))
        person = digest(salt, "participant", participant)
        return (WithdrawalMark(digest(salt, *clue), salt, person, scope) for clue in clues)

    def namesake_marks(self, identity: TranscriptIdentity) -> set[WithdrawalMark]:
        """Marks that say that in this dataset the code is someone else's.

        They are lifted with the withdrawal.
        """
        name = _place_of(identity)
        withdrawals = self.named(identity.participant) | self.resembling(identity.participant)
        return {
            WithdrawalMark(
                digest(mark.salt, "namesake", name), mark.salt, mark.person, mark.datasets
            )
            for mark in self.marks
            if withdrawal_of(mark) in withdrawals
        }

    def _by_name(self, identity: TranscriptIdentity) -> set[Withdrawal]:
        """The withdrawals of a participant with this name.

        A transcript may have counted as a participant of its own when it was forgotten.
        """
        alone = self.having("participant", identity.id) & self.having("id", identity.id)
        return self.having("participant", identity.participant) | alone

    def _hold_for(self, identity: TranscriptIdentity, withdrawals: Collection[Withdrawal]) -> bool:
        """Whether any was made in this transcript's dataset, or shares a clue with it."""
        return any(
            identity.dataset in withdrawal.datasets
            or any(withdrawal in self.having(*c) for c in identity.clues)
            for withdrawal in withdrawals
        )


def withdrawal_of(mark: WithdrawalMark) -> Withdrawal:
    return Withdrawal(mark.person, frozenset(json.loads(mark.datasets)))


def _place_of(identity: TranscriptIdentity) -> str:
    return json.dumps([identity.dataset, identity.participant])


def clues_of(
    participant: str, identities: Sequence[TranscriptIdentity], is_whole: bool
) -> set[Clue]:
    """All that is to be kept out: these transcripts, and if they are all, the participant."""
    clues: set[Clue] = {("id", identity.id) for identity in identities}
    if is_whole:
        code = read_name(participant).code or participant
        clues |= {("participant", participant), ("code", code_key(code))}
    return clues.union(*(identity.clues for identity in identities))
