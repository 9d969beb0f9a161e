"""Puts a backup in the store's place. At every moment one of the two is there, whole."""

import json
import os
import shutil
from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from deltaknn_cli.core.consent import WithdrawalMark, WithdrawalRegister
from deltaknn_cli.core.files import replacing
from deltaknn_cli.store import backups, erase, personal_data, schema
from deltaknn_cli.store.database import Database, UnreadableStoreError
from deltaknn_cli.store.withdrawals import WithdrawalRepository, withdrawn_at, withdrawn_since

# What happened outside the store is not undone by going back.
CARRIED_OVER = (schema.backups, schema.written_files, schema.locations)


def check_thoroughly(database: Database) -> None:
    """Checks a store's indexes and references. Opening it checks only its pages."""
    with database.transaction() as connection:
        sound = connection.scalar(sa.text("PRAGMA integrity_check(1)")) == "ok"
        if not sound or connection.execute(sa.text("PRAGMA foreign_key_check")).first():
            raise database.failure("CORRUPT")


def to_keep_out(path: Path, backup: Database) -> WithdrawalRegister:
    """Whoever has withdrawn from the store at this path, from the backup, or from its own store."""
    known = (withdrawn_at(path), WithdrawalRepository(backup).all(), withdrawn_since(backup))
    return _placed((mark for register in known for mark in register.marks), backup)


def restore(path: Path, backup: Database, more: Iterable[WithdrawalMark] = ()) -> Path | None:
    """Replaces the store by the backup, and says where the old store is kept, if any."""
    marks = [*to_keep_out(path, backup).marks, *more]
    aside = backups.name_beside(path, backups.BEFORE_RESTORE) if path.exists() else None
    with ExitStack() as held, replacing(path) as draft:
        carried: dict[sa.Table, list[dict[str, Any]]] = {table: [] for table in CARRIED_OVER}
        if aside:
            # Opened first and so closed last: closing any handle to a file drops its locks.
            old = held.enter_context(path.open("rb"))
            present = held.enter_context(closing(Database(path)))
            # Taking the lock also lets SQLite replay a killed command's journal, where it belongs.
            with suppress(UnreadableStoreError):
                present.lock()
            carried = {table: present.salvage(table) for table in CARRIED_OVER}
            marks += [WithdrawalMark(**row) for row in present.salvage(schema.withdrawals)]
        carried[schema.backups] += [{"path": str(p.resolve())} for p in (backup.path, aside) if p]
        with closing(Database(path, str(draft))) as restored:
            restored.fill_from(backup)
            _bring_up_to_date(restored, carried, _placed(marks, backup))
        if aside:
            with replacing(aside) as copy, copy.open("wb") as file:
                shutil.copyfileobj(old, file)
        backups.journal_of(path).unlink(missing_ok=True)
        if os.name == "nt":  # Windows replaces no file that is open.
            held.close()
    return aside


def _bring_up_to_date(
    restored: Database, carried: dict[sa.Table, list[dict[str, Any]]], withdrawn: WithdrawalRegister
) -> None:
    with restored.transaction(write=True) as connection:
        for table, rows in carried.items():
            if rows:
                connection.execute(insert(table).on_conflict_do_nothing(), rows)
        backups.note_location(restored)
        WithdrawalRepository(restored).add(withdrawn.marks)
        if data := personal_data.of_the_withdrawn(restored, WithdrawalRepository(restored).all()):
            erase.erase(restored, data)
    erase.rewrite(restored)


def _placed(marks: Iterable[WithdrawalMark], backup: Database) -> WithdrawalRegister:
    """The marks, where one that names no datasets holds for all.

    Spare files and damaged stores are never migrated, so they can hold marks of the second format.
    """
    every = json.dumps(sorted(row["name"] for row in backup.salvage(schema.datasets)))
    return WithdrawalRegister(
        replace(m, datasets=every) if m.datasets == WithdrawalMark.datasets else m for m in marks
    )
