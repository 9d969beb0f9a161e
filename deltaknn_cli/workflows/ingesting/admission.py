"""Whom `ingest` and `transcribe` leave out because they have withdrawn, or must ask about."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from deltaknn_cli.core.codes import read_name
from deltaknn_cli.core.consent import (
    TranscriptIdentity,
    Withdrawal,
    WithdrawalMark,
    WithdrawalRegister,
    clues_of,
)
from deltaknn_cli.core.errors import Choice, DeltaKnnError, Doubt, some
from deltaknn_cli.core.transcripts import Document
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.file_search import absolute
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.people.corpora import complete_transcript, may_be_a_person, person_folder
from deltaknn_cli.readers.people.name_patterns import NamePattern
from deltaknn_cli.store.store import open_store
from deltaknn_cli.store.withdrawals import withdrawn_at


class WithdrawalFilter:
    """Leaves out the documents of people who have withdrawn, and asks about like codes."""

    def __init__(
        self, dataset: str, withdrawn: WithdrawalRegister, options: ReadOptions, are_stored: bool
    ) -> None:
        """If the documents `are_stored` in another dataset, a like code is a namesake's."""
        self._are_stored = are_stored
        self._dataset, self._withdrawn, self._options = dataset, withdrawn, options
        self.answers: set[WithdrawalMark] = set()
        """What the store is to remember of --withdrawn and --namesake."""

    def left_out(self, documents: Sequence[Document]) -> set[str]:
        certain, in_doubt = self._recognised(documents)
        for name, identities in in_doubt.items():
            if name in self._options.withdrawn:
                datasets = {self._dataset}.union(
                    *(withdrawal.datasets for withdrawal in self._like(name))
                )
                clues = clues_of(name, identities, is_whole=True)
                self.answers |= set(self._withdrawn.marks_for(name, datasets, clues))
                certain += identities
            elif self._are_stored or name in self._options.namesake:
                self.answers |= self._withdrawn.namesake_marks(identities[0])
        ids = {identity.id for identity in certain}
        if held := sorted(ids & self._options.known.documents.keys()):
            raise DeltaKnnError(
                f"The store still holds {some(held)}, by someone who has been forgotten.",
                "Erase them with `deltaknn forget`, or let the person in with `deltaknn readmit`.",
            )
        return ids

    def doubts(self, documents: Sequence[Document]) -> Iterator[Doubt]:
        for name, identities in self._recognised(documents)[1].items():
            if not (self._are_stored or name in self._options.namesake):
                places = sorted(
                    set().union(*(withdrawal.datasets for withdrawal in self._like(name))) - {""}
                )
                ids = [identity.id for identity in identities]
                yield Doubt(
                    f"The code of {some(ids)} is like that of someone who "
                    f"was forgotten{f' in the dataset {some(places)}' if places else ''}, and "
                    "nothing shows whether it is the same person.",
                    [
                        Choice("it is, and must stay out", "withdrawn", name),
                        Choice("it is someone else", "namesake", name),
                    ],
                )

    def _recognised(
        self, documents: Sequence[Document]
    ) -> tuple[list[TranscriptIdentity], dict[str, list[TranscriptIdentity]]]:
        """The documents that are surely by them, and by participant the new ones that may be."""
        matches = self._withdrawn.among(
            TranscriptIdentity.of(self._dataset, document) for document in documents
        )
        present = {document.person for document in self._options.known.documents.values()}
        in_doubt = defaultdict(list)
        for identity in (*matches.same_code, *matches.like_code):
            if identity.participant not in present:
                in_doubt[identity.participant].append(identity)
        return matches.certain, in_doubt

    def _like(self, name: str) -> set[Withdrawal]:
        return self._withdrawn.named(name) | self._withdrawn.resembling(name)


class WithdrawnError(Exception):
    """Raised for a recording of someone who has withdrawn."""

    def __init__(self, code: str = "") -> None:
        self.code = code
        """The code in the recording's name, or empty if the recording itself was known."""


class RecordingConsent:
    """Checks that a recording is not of someone who has withdrawn.

    A recording is in no dataset yet, so a code that was withdrawn in any keeps it out.
    """

    def __init__(self, db: Path, namesakes: Collection[str]) -> None:
        self._db, self._namesakes = db, namesakes
        patterns = set[str]()
        with suppress(DeltaKnnError), open_store(db, if_older="leave") as store:
            datasets = map(store.documents.conventions, store.documents.tasks())
            patterns = {conventions.name_pattern for conventions in datasets} - {""}
        self._patterns = [NamePattern(pattern, (), is_stored=True) for pattern in sorted(patterns)]

    def require(self, audio: Path, audio_hash: str) -> None:
        withdrawn, codes = withdrawn_at(self._db), self._codes_in(audio)
        if withdrawn.having("recording", audio_hash):
            raise WithdrawnError
        datasets = {"", *(name for withdrawal in withdrawn.all for name in withdrawal.datasets)}
        matches = withdrawn.among(
            TranscriptIdentity(dataset, code, code, frozenset())
            for code in codes
            for dataset in datasets
        )
        suspects = [
            identity.id for identity in (*matches.certain, *matches.same_code, *matches.like_code)
        ]
        if suspects and not any(code in self._namesakes for code in suspects):
            raise WithdrawnError(suspects[0])

    def _codes_in(self, audio: Path) -> list[str]:
        """Every code that `ingest` might take for the recording's participant."""
        by_corpus, *by_pattern = (
            DocumentEntry(audio.stem, audio) for _ in range(len(self._patterns) + 1)
        )
        complete_transcript(by_corpus)
        for entry, pattern in zip(by_pattern, self._patterns, strict=True):
            pattern.apply(entry, None)
        codes = [entry.participant for entry in (by_corpus, *by_pattern)]
        codes += [read_name(audio.stem).code, audio.stem]
        folder = person_folder(absolute(audio).parent).name
        codes += [folder] if may_be_a_person(folder) or not folder.isdigit() else []
        return list(dict.fromkeys(filter(None, codes)))
