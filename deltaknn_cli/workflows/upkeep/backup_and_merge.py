"""Backing up, restoring and merging stores."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.consent import WithdrawalRegister
from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.files import require_folder_for
from deltaknn_cli.core.transcripts import Change, Document
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.store import backups, personal_data, restore
from deltaknn_cli.store.database import UnreadableStoreError
from deltaknn_cli.store.merge import taking_replies
from deltaknn_cli.store.store import NoStoreError, Store, open_as_it_is, open_store
from deltaknn_cli.store.withdrawals import SPARE, withdrawn_since
from deltaknn_cli.workflows.ingesting.revisions import changes_between, now
from deltaknn_cli.workflows.screeners.screener_file import decode

OTHER_KINDS_OF_FILE = (*FORMATS, ".html", ".pdf", ".zip", ".gz", ".tar", ".sql", ".screener")

log = logging.getLogger(__name__)


def check_store(store: Store) -> None:
    """Checks a store's pages, indexes and references, and each text against its hash."""
    restore.check_thoroughly(store.database)
    for dataset in store.documents.tasks():
        store.documents.of(dataset)
        store.documents.conventions(dataset)
        store.documents.changes(dataset)


def damaged_screeners(store: Store) -> Iterator[str]:
    """The names of screeners that cannot be read. Each can be fitted again, and spoils no other."""
    for name, content in store.screeners.in_use().items():
        try:
            decode(content, name)
        except DeltaKnnError:
            yield name


def back_up(path: Path, destination: Path | None) -> Path:
    """Copies the store, and gives the copy's path. An older store is copied in its own format."""
    destination = destination or backups.name_beside(path)
    if destination.name.lower().endswith((*OTHER_KINDS_OF_FILE, "-journal", SPARE)):
        raise UsageError(
            f"{destination} would hold a store, and its name says otherwise.",
            "End the name with .db.",
        )
    with open_store(path, if_older="leave") as store:
        check_store(store)
    with open_as_it_is(path) as (database, _):
        backups.make(database, destination)
    return destination


@dataclass(frozen=True)
class RestorePlan:
    """What restoring a backup would change, for the user to confirm."""

    path: Path
    backup: Path
    documents: int
    """How many the restored store has."""
    withheld: int
    """The backup's documents that stay out, because they were withdrawn."""
    dropped: list[str]
    """Ids that only the present store has."""
    returning: list[str]
    """Participants that only the backup has."""
    screeners_dropped: list[str]
    """Those that the backup lacks, or has from another fit."""
    screeners_retired: list[str]
    """The backup's that learnt from someone who has withdrawn."""
    corrections_undone: dict[str, list[Change]]
    """By dataset, each diagnosis, label, fact and text that goes back to what it was."""


def plan_restoration(path: Path, backup: Path) -> RestorePlan:
    with _checked_backup(path, backup) as source:
        withheld = personal_data.of_the_withdrawn(
            source.database, restore.to_keep_out(path, source.database)
        )
        gone = {(document.dataset, document.id) for document in withheld.documents}
        kept = {key: document for key, document in _documents(source).items() if key not in gone}
        screeners = source.screeners.in_use()
        if damaged := list(damaged_screeners(source)):
            log.warning(
                "These screeners are damaged in the backup; fit them again: %s", some(damaged)
            )
    present, lost = kept, []
    try:
        with open_store(path, if_older="leave") as store:
            present, lost = _documents(store), _screeners_beyond(screeners, store)
    except NoStoreError:
        pass
    except UnreadableStoreError as error:
        log.warning("%s What has changed in it since the backup cannot be listed.", error.problem)
    dropped = sorted(name for _, name in present.keys() - kept.keys())
    returning = sorted({name for _, name in _people(kept) - _people(present)})
    undone, when = defaultdict(list), now()
    for key in sorted(kept.keys() & present.keys()):
        for change in changes_between(present[key], kept[key], when):
            undone[key[0]].append(change)
    return RestorePlan(
        path, backup, len(kept), len(gone), dropped, returning, lost, withheld.screeners, {**undone}
    )


def carry_out(restoration: RestorePlan) -> dict[str, object]:
    with _checked_backup(restoration.path, restoration.backup) as source:
        aside = restore.restore(restoration.path, source.database)
    if restoration.withheld:
        log.warning("The backup itself still holds people who withdrew: %s", restoration.backup)
    return vars(restoration) | {"kept_aside": aside}


@contextmanager
def _checked_backup(path: Path, backup: Path) -> Iterator[Store]:
    if path.exists() and backup.exists() and path.samefile(backup):
        raise DeltaKnnError(f"{backup} is the store itself.", "Name one of its backups.")
    try:
        with open_store(backup, if_older="leave") as source:
            check_store(source)
            yield source
    except (NoStoreError, UnreadableStoreError) as error:
        raise DeltaKnnError(
            f"{error.problem} Nothing was restored.", "Check the name, or choose another backup."
        ) from None


def _documents(store: Store) -> dict[tuple[str, str], Document]:
    """Every stored document, by dataset and id."""
    return {
        (dataset, document.transcript.id): document
        for dataset in store.documents.tasks()
        for document in store.documents.of(dataset, checked=False)
    }


def _people(documents: Mapping[tuple[str, str], Document]) -> set[tuple[str, str]]:
    return {(dataset, document.person) for (dataset, _), document in documents.items()}


def _screeners_beyond(known: Mapping[str, bytes], store: Store) -> list[str]:
    return sorted(name for name, _ in store.screeners.in_use().items() - known.items())


def merge(path: Path, others: Sequence[Path]) -> dict[str, int]:
    """Takes in other stores' replies, and counts the new ones from each.

    A store that is not there yet starts as a copy of the first.
    """
    if not others:
        raise UsageError("There is no store to merge.", "Name the shards' stores.")
    withdrawn = {}
    for other in others:
        with open_store(other, if_older="leave") as shard:
            withdrawn[other] = shard.withdrawals.all()
    if not path.exists():
        _start(path, others, withdrawn.values())
    added, taken = dict.fromkeys(others, 0), list[Build]()
    with open_store(path) as store:
        store.database.require_writable()
        for other in others:
            _refuse_if_still_held(store, other, withdrawn[other])
        before = {dataset: store.builds.last(dataset) for dataset in store.documents.tasks()}
        for other in added:
            if other.samefile(path):
                continue
            with open_store(other, if_older="leave") as shard:
                _note_what_stays_behind(store, shard)
                builds = [
                    build for name in before for build in shard.builds.last_of_each_task(name)
                ]
                with taking_replies(store.database, shard.database) as added[other]:
                    store.withdrawals.add(withdrawn[other].marks)
                    for build in builds:
                        if not build.imported_from and (added[other] or not before[build.dataset]):
                            store.builds.remember(build)
                            taken.append(build)
    for dataset, last in before.items():
        _warn_of_other_settings(last, [build for build in taken if build.dataset == dataset])
    return {str(other): count for other, count in added.items()}


def _note_what_stays_behind(store: Store, shard: Store) -> None:
    """Lists a shard's backups and names its screeners, as shards are deleted once merged."""
    for copy in filter(Path.exists, backups.copies_of(shard.database)):
        backups.record(store.database, copy)
    if left := _screeners_beyond(store.screeners.in_use(), shard):
        log.warning("A merge takes no screener, so %s keeps: %s.", shard.path, some(left))


def _start(path: Path, shards: Sequence[Path], withdrawn: Iterable[WithdrawalRegister]) -> None:
    """Makes a new store by restoring the first shard, less whoever has withdrawn from any."""
    marks = [mark for register in withdrawn for mark in register.marks]
    require_folder_for(path)
    for other in shards[1:]:
        with open_store(other, if_older="leave") as shard:
            marks += withdrawn_since(shard.database).marks
    with open_as_it_is(shards[0]) as (database, _):
        if database.writable:
            backups.record(database, path)
    with open_store(shards[0], if_older="leave") as first:
        check_store(first)
        held = len(_documents(first))
        restore.restore(path, first.database, marks)
    with open_store(path) as store:
        if withheld := held - len(_documents(store)):
            log.warning("Documents left out, as their participants have withdrawn: %d.", withheld)


def _refuse_if_still_held(store: Store, shard: Path, withdrawn: WithdrawalRegister) -> None:
    """Stops if the store holds someone whom the shard forgot, since a merge erases no one."""
    new = WithdrawalRegister(set(withdrawn.marks).difference(store.withdrawals.all().marks))
    if new.marks and (held := new.among(personal_data.identities(store.database)).certain):
        raise DeltaKnnError(
            f"Someone was forgotten in {shard}, and {store.path} still holds them: "
            f"{some([identity.id for identity in held])}. Nothing was merged.",
            "Run `deltaknn forget` for them here too. If they have been readmitted, run "
            f"`deltaknn readmit` with --db {shard}.",
        )


def _warn_of_other_settings(before: Build | None, taken: Sequence[Build]) -> None:
    if len({build.recipe for build in taken}) > 1:
        log.warning(
            "The stores were built with different models or prompts, so they do not fill one "
            "matrix. `deltaknn status` shows each."
        )
    if (
        before
        and taken
        and (before.recipe, before.settings) != (taken[-1].recipe, taken[-1].settings)
    ):
        log.warning(
            "The last build of %r is now a merged one, with other settings.", before.dataset
        )
