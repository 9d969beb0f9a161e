"""Forgetting participants, and merging stores."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.store import backups
from deltaknn_cli.store.erase import erase
from deltaknn_cli.store.merge import copy_replies
from deltaknn_cli.store.store import Store, open_store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Erasure:
    """What `forget` would remove, as (dataset, transcript)."""

    documents: tuple[tuple[str, Transcript], ...]
    left: tuple[str, ...]
    """The ids of the same participants' other texts, where an id was named and not the person."""


@dataclass(frozen=True)
class Forgotten:
    counts: dict[str, int]
    backups_holding: list[Path]
    backups_unchecked: list[Path]


def plan_erasure(store: Store, names: Sequence[str]) -> Erasure:
    """The named documents in every dataset, and any copy of their texts under another id."""
    everything = [
        (dataset, document.transcript)
        for dataset in store.documents.tasks()
        for document in store.documents.of(dataset)
    ]
    known = {name for _, each in everything for name in (each.id, each.participant)}
    if unknown := [name for name in names if name not in known]:
        raise DeltaKnnError(
            f"The store {store.path} has no participant or id {some(unknown)}. Nothing was erased.",
            "`deltaknn list` shows both.",
        )
    texts = {each.digest for _, each in everything if each.id in names or each.participant in names}
    erased = tuple((dataset, each) for dataset, each in everything if each.digest in texts)
    people = {each.participant for _, each in erased}
    left = (
        each.id for _, each in everything if each.participant in people and each.digest not in texts
    )
    return Erasure(erased, tuple(left))


def forget(store: Store, erasure: Erasure) -> Forgotten:
    store.database.require_writable()
    digests = {each.digest for _, each in erasure.documents}
    participants = {each.participant for _, each in erasure.documents}
    copies = backups.holding(store.database, digests, participants)
    return Forgotten(erase(store.database, digests), *copies)


def back_up(store: Store, destination: Path) -> None:
    backups.make(store.database, destination)


def merge(path: Path, others: Sequence[Path]) -> dict[str, int]:
    """The new replies from each other store. A store that is not there starts as the first."""
    for other in others:
        with open_store(other):
            pass
    if not path.exists():
        with open_store(others[0]) as first:
            back_up(first, path)
    with open_store(path) as store:
        store.database.require_writable()
        added = {other: _copy_from(store, other) for other in dict.fromkeys(others)}
        for dataset in store.documents.tasks():
            has_build = store.builds.last(dataset) is not None
            _take_last_build(store, dataset, [o for o in others if added[o] or not has_build])
    return {str(other): count for other, count in added.items()}


def _copy_from(store: Store, path: Path) -> int:
    if path.samefile(store.path):
        return 0
    backups.record(store.database, path)
    return copy_replies(store.database, path)


def _take_last_build(store: Store, dataset: str, shards: Sequence[Path]) -> None:
    before, recipes = store.builds.last(dataset), set()
    for shard in shards:
        with open_store(shard) as other:
            build = other.builds.last(dataset)
        if build and not build.imported_from:
            store.builds.remember(build)
            recipes.add(build.recipe)
    if len(recipes) > 1:
        log.warning(
            "The stores were built with different models or prompts, so they do not fill one "
            "matrix. `deltaknn status` shows each."
        )
    after = store.builds.last(dataset)
    if before and after and (before.recipe, before.settings) != (after.recipe, after.settings):
        log.warning("The last build of %r is now a merged one, with other settings.", dataset)
