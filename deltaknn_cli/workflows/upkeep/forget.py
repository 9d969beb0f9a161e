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
        meant = (each for each in people if not self.datasets or each & set(self.datasets))
        return set().union(*meant)


@dataclass(frozen=True)
class ErasurePlan:
    """What `forget` would remove, and the copies that it cannot."""

    path: Path
    people: set[Person]
    traces: PersonalData
    backups_holding: list[Path]
    backups_unchecked: list[Path]


def plan_erasure(path: Path, whom: NamedPeople) -> ErasurePlan:
    """Someone who is only in a backup is known too, so that a second `forget` names it again."""
    with open_store(path, if_older="leave") as store:
        copies = backups.survey(store.database)
        in_copies = set().union(*filter(None, copies.values()))
        stored, withdrawn = list(personal_data.subjects(store.database)), store.withdrawals.all()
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
        found = _traces_of(store, people)
    theirs = people | found.participants | {(each.dataset, each.id) for each in found.documents}
    theirs |= {("", each) for each in found.digests}
    holding = [copy for copy, contents in copies.items() if contents and contents & theirs]
    return ErasurePlan(path, people, found, holding, [c for c in copies if copies[c] is None])


def forget(erasure: ErasurePlan) -> dict[str, object]:
    # An older store is upgraded with no backup, which would be one more copy of their words.
    with open_store(erasure.path, if_older="upgrade") as store:
        store.database.require_writable()
        # Said first, so that no interruption can leave it unsaid.
        _warn_of_copies(erasure)
        with store.database.transaction(write=True):
            found = _traces_of(store, erasure.people)
            counts = erase.erase(store.database, found)
            store.withdrawals.add(_marks(store.withdrawals.all(), found, erasure.people))
            _settle_namesakes(store)
        for name in found.screeners:
            log.warning("The screener %r learnt from them, so it is retired: fit it again.", name)
        erase.rewrite(store.database)
    return counts | {
        "backups": erasure.backups_holding,
        "backups_unchecked": erasure.backups_unchecked,
        "screeners_retired": found.screeners,
        "files": list(found.files),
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
            chosen = {each for each in named if each.datasets <= meant}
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
    """For each, their datasets. One who has withdrawn counts, or a repeat would erase another."""
    called = (each for each in stored if name in (each.id, each.participant))
    return _joined(
        [
            *(({each.dataset}, each.clues) for each in called),
            *((set(each.datasets), set()) for each in withdrawn.named(name) if each.datasets),
        ]
    )


def _joined(sightings: Iterable[tuple[set[str], set[Clue]]]) -> list[set[str]]:
    """A shared dataset, text, recording or file shows that two sightings are of one person."""
    people: list[tuple[set[str], set[Clue]]] = []
    for datasets, clues in sightings:
        same = [each for each in people if each[0] & datasets or each[1] & clues]
        people = [each for each in people if each not in same]
        people.append(
            (datasets.union(*(each[0] for each in same)), clues.union(*(each[1] for each in same)))
        )
    return sorted((datasets for datasets, _ in people), key=min)


def _formerly_in(
    store: Store, name: str, in_copies: backups.Contents, datasets: Sequence[str]
) -> set[str]:
    """The datasets of someone who is left only in a backup, the log, a screener or a file."""
    found = personal_data.find(store.database, {}, (), lambda person: person[1] == name)
    places = {dataset for dataset, code in (*in_copies, *found.participants) if code == name}
    if store.withdrawals.all().named(name) and not (places or datasets):
        places = set(store.documents.tasks())
    return places & set(datasets) if datasets and "" not in places else places


def _traces_of(store: Store, people: Collection[Person]) -> PersonalData:
    stored = personal_data.subjects(store.database)
    theirs = [each for each in stored if _is_named(each, people)]
    return personal_data.find(store.database, stored, theirs, people.__contains__)


def _is_named(subject: TranscriptIdentity, people: Collection[Person]) -> bool:
    return (subject.dataset, subject.id) in people or (
        subject.dataset,
        subject.participant,
    ) in people


def _marks(
    withdrawn: WithdrawalRegister, found: PersonalData, people: Collection[Person]
) -> Iterator[WithdrawalMark]:
    """Someone else who merely has the same text is not kept out, nor one whose other texts stay."""
    theirs, datasets = (
        defaultdict[str, list[TranscriptIdentity]](list),
        defaultdict[str, set[str]](set),
    )
    for each in found.documents:
        if _is_named(each, people):
            theirs[each.participant].append(each)
            datasets[each.participant].add(each.dataset)
    whole = {name for _, name in found.participants}
    for dataset, name in people:
        if name not in found.ids or name in theirs:
            datasets[name].add(dataset)
    for name, places in datasets.items():
        if theirs[name]:
            yield from withdrawn.marks_for(
                name, places, clues_of(name, theirs[name], name in whole)
            )
        elif not any(places <= each.datasets for each in withdrawn.named(name)):
            yield from withdrawn.marks_for(name, places, {*clues_of(name, [], True), ("id", name)})


def _settle_namesakes(store: Store) -> None:
    """Whoever has the same code and was not chosen is someone else."""
    withdrawn = store.withdrawals.all()
    found = withdrawn.among(personal_data.subjects(store.database))
    store.withdrawals.add(
        mark for each in found.same_code for mark in withdrawn.namesake_marks(each)
    )
    if ids := [each.id for each in found.like_code]:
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
    for file, kind in erasure.traces.files.items():
        discard_drafts(file)
        log.warning(FILE_ADVICE[kind], file)
