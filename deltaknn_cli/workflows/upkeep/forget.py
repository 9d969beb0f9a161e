"""Erasing participants and keeping them out, and letting them in again."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from deltaknn_cli.core.consent import (
    Clue,
    TranscriptIdentity,
    WithdrawalMark,
    WithdrawalRegister,
    clues_of,
)
from deltaknn_cli.core.errors import Choice, DeltaKnnError, Doubt, some
from deltaknn_cli.core.files import discard_drafts
from deltaknn_cli.store import backups, erase, personal_data, written
from deltaknn_cli.store.personal_data import Person, PersonalData
from deltaknn_cli.store.store import Store, open_store
from deltaknn_cli.store.withdrawals import withdrawn_at

FILE_ADVICE = {
    written.TRANSCRIPTION: "This transcription holds their words; delete it: %s",
    written.SCREENER: "This screener file learnt from them; delete it, and recall any copy: %s",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NamedPeople:
    """Participants or ids, as the user named them."""

    names: Sequence[str]
    datasets: Sequence[str] = ()
    everywhere: bool = False

    def answered(self, choice: Choice) -> Self:
        if choice.value is None:
            return replace(self, everywhere=True)
        return replace(self, datasets=(*self.datasets, choice.value))

    def choose(self, name: str, people: Sequence[set[str]]) -> set[str]:
        """The datasets in which the name is meant, of the sets in which it is one person's."""
        if len(people) > 1 and not (self.datasets or self.everywhere):
            raise Doubt(
                f"The datasets {some(sorted(set().union(*people)))} each have the code {name}, and "
                "nothing shows that it is one person's.",
                [
                    *(Choice(f"you mean the one in {min(s)}", "dataset", min(s)) for s in people),
                    Choice("it is one person", "everywhere"),
                ],
            )
        meant = (places for places in people if not self.datasets or places & set(self.datasets))
        return set().union(*meant)


@dataclass(frozen=True)
class ErasurePlan:
    """What `forget` would remove, and the copies that it cannot."""

    path: Path
    people: set[Person]
    data: PersonalData
    backups_holding: list[Path]
    backups_unchecked: list[Path]


def plan_erasure(path: Path, whom: NamedPeople) -> ErasurePlan:
    """Finds what `forget` would erase.

    Someone who is only in a backup is known too, so that a second `forget` names it again.
    """
    with open_store(path, if_older="leave") as store:
        copies = backups.survey(store.database)
        in_copies = set().union(*filter(None, copies.values()))
        stored, withdrawn = list(personal_data.identities(store.database)), store.withdrawals.all()
        people, unknown = set[Person](), []
        for name in whom.names:
            datasets = whom.choose(name, _people_called(name, stored, withdrawn))
            datasets = datasets or _formerly_in(store, name, in_copies, whom.datasets)
            people |= {(dataset, name) for dataset in datasets}
            unknown += [] if datasets else [name]
        if unknown:
            if store.database.writable and erase.rewrite(store.database):
                log.warning("An earlier `forget` had erased its rows, and stopped. It is now done.")
            place = f" in {some(whom.datasets)}" if whom.datasets else ""
            raise DeltaKnnError(
                f"The store {path} has no participant or id {some(unknown)}{place}. Nothing was "
                "erased.",
                "`deltaknn list` shows both.",
            )
        data = _data_of(store, people)
    theirs = (
        people
        | data.participants
        | {(document.dataset, document.id) for document in data.documents}
    )
    theirs |= {("", digest) for digest in data.digests}
    holding = [copy for copy, contents in copies.items() if contents and contents & theirs]
    return ErasurePlan(path, people, data, holding, [c for c in copies if copies[c] is None])


def forget(erasure: ErasurePlan) -> dict[str, object]:
    # An older store is upgraded with no backup, which would be one more copy of their words.
    with open_store(erasure.path, if_older="upgrade") as store:
        store.database.require_writable()
        # Said first, so that no interruption can leave it unsaid.
        _warn_of_copies(erasure)
        with store.database.transaction(write=True):
            data = _data_of(store, erasure.people)
            counts = erase.erase(store.database, data)
            store.withdrawals.add(_marks(store.withdrawals.all(), data, erasure.people))
            _settle_namesakes(store)
        for name in data.screeners:
            log.warning("The screener %r learnt from them, so it is retired: fit it again.", name)
        erase.rewrite(store.database)
    return counts | {
        "backups": erasure.backups_holding,
        "backups_unchecked": erasure.backups_unchecked,
        "screeners_retired": data.screeners,
        "files": list(data.files),
        "withdrawn": True,
    }


def readmit(path: Path, whom: NamedPeople) -> None:
    # The spare marks outlast a store that was deleted.
    with open_store(path, create=bool(withdrawn_at(path).marks)) as store:
        store.database.require_writable()
        withdrawn, lifted, unknown = store.withdrawals.all(), set(), []
        for name in whom.names:
            named = withdrawn.named(name)
            meant = whom.choose(
                name, _joined((set(w.datasets), set()) for w in named if w.datasets)
            )
            chosen = {withdrawal for withdrawal in named if withdrawal.datasets <= meant}
            lifted |= chosen
            unknown += [] if chosen else [name]
        if unknown:
            raise DeltaKnnError(
                f"The store {path} has no withdrawal of {some(unknown)}. Nothing was changed.",
                "Spell the participant or id, and any --dataset, as for `deltaknn forget`.",
            )
        store.withdrawals.lift(lifted)


def _people_called(
    name: str, stored: Sequence[TranscriptIdentity], withdrawn: WithdrawalRegister
) -> list[set[str]]:
    """The datasets of each person who has this name.

    One who has withdrawn counts, or a second `forget` would erase their namesake.
    """
    called = (identity for identity in stored if name in (identity.id, identity.participant))
    return _joined(
        [
            *(({identity.dataset}, identity.clues) for identity in called),
            *(
                (set(withdrawal.datasets), set())
                for withdrawal in withdrawn.named(name)
                if withdrawal.datasets
            ),
        ]
    )


def _joined(sightings: Iterable[tuple[set[str], set[Clue]]]) -> list[set[str]]:
    """Groups sightings into people, by a shared dataset, text, recording or file."""
    people: list[tuple[set[str], set[Clue]]] = []
    for datasets, clues in sightings:
        others = []
        all_datasets, all_clues = set(datasets), set(clues)
        for their_datasets, their_clues in people:
            if their_datasets & datasets or their_clues & clues:
                all_datasets |= their_datasets
                all_clues |= their_clues
            else:
                others.append((their_datasets, their_clues))
        people = [*others, (all_datasets, all_clues)]
    return sorted((datasets for datasets, _ in people), key=min)


def _formerly_in(
    store: Store, name: str, in_copies: backups.Contents, datasets: Sequence[str]
) -> set[str]:
    """The datasets of someone who is left only in a backup, the log, a screener or a file."""
    data = personal_data.find(store.database, {}, (), lambda person: person[1] == name)
    places = {dataset for dataset, code in (*in_copies, *data.participants) if code == name}
    if store.withdrawals.all().named(name) and not (places or datasets):
        places = set(store.documents.tasks())
    return places & set(datasets) if datasets and "" not in places else places


def _data_of(store: Store, people: Collection[Person]) -> PersonalData:
    stored = personal_data.identities(store.database)
    theirs = [identity for identity in stored if _is_named(identity, people)]
    return personal_data.find(store.database, stored, theirs, people.__contains__)


def _is_named(identity: TranscriptIdentity, people: Collection[Person]) -> bool:
    return any((identity.dataset, name) in people for name in (identity.id, identity.participant))


def _marks(
    withdrawn: WithdrawalRegister, data: PersonalData, people: Collection[Person]
) -> Iterator[WithdrawalMark]:
    """The marks that keep the erased people out.

    Someone else who merely has the same text is not kept out, nor one whose other texts stay.
    """
    theirs, datasets = (
        defaultdict[str, list[TranscriptIdentity]](list),
        defaultdict[str, set[str]](set),
    )
    for document in data.documents:
        if _is_named(document, people):
            theirs[document.participant].append(document)
            datasets[document.participant].add(document.dataset)
    whole = {name for _, name in data.participants}
    for dataset, name in people:
        if name not in data.ids or name in theirs:
            datasets[name].add(dataset)
    for name, places in datasets.items():
        if theirs[name]:
            yield from withdrawn.marks_for(
                name, places, clues_of(name, theirs[name], name in whole)
            )
        elif not any(places <= withdrawal.datasets for withdrawal in withdrawn.named(name)):
            yield from withdrawn.marks_for(name, places, {*clues_of(name, [], True), ("id", name)})


def _settle_namesakes(store: Store) -> None:
    """Records that whoever has the same code, and was not chosen, is someone else."""
    withdrawn = store.withdrawals.all()
    matches = withdrawn.among(personal_data.identities(store.database))
    store.withdrawals.add(
        mark for identity in matches.same_code for mark in withdrawn.namesake_marks(identity)
    )
    if ids := [identity.id for identity in matches.like_code]:
        log.warning(
            "These stay, and their names are like that of someone who was forgotten: %s. If they "
            "are that person's, forget them too.",
            some(ids),
        )


def _warn_of_copies(erasure: ErasurePlan) -> None:
    for copy in erasure.backups_holding:
        log.warning(
            "This backup still holds them; delete it, or forget them there with --db: %s", copy
        )
    for copy in erasure.backups_unchecked:
        log.warning(
            "This backup cannot be found or read. Unless it was deleted, it may hold them: %s", copy
        )
    for file, kind in erasure.data.files.items():
        discard_drafts(file)
        log.warning(FILE_ADVICE[kind], file)
