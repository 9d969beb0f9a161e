"""The commands that put texts into a store, and show them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from deltaknn_cli.api.base import AnyPath, Commands
from deltaknn_cli.core.errors import plain_file_errors
from deltaknn_cli.core.hearing import Device
from deltaknn_cli.readers.options import DateOrder, ReadOptions
from deltaknn_cli.reports.document_records import (
    changes_record,
    ingest_record,
    list_record,
    show_record,
)
from deltaknn_cli.reports.records import Record, plain
from deltaknn_cli.workflows.ingest import IngestOptions, changes_in, ingest


class ReadingKeywords(TypedDict, total=False):
    label: str
    mapping: Mapping[str, str]
    speaker: Sequence[str]
    examiner: Sequence[str]
    keep: Sequence[str]
    leave_out: Sequence[str]
    same_person: Sequence[str]
    different_people: Sequence[str]
    withdrawn: Sequence[str]
    namesake: Sequence[str]
    gem: str
    id_column: str
    text_column: str
    label_column: str
    participant_column: str
    visit_column: str
    name_pattern: str
    date_order: DateOrder
    audio: bool
    pauses: bool
    asr_model: str
    language: str
    speakers: int
    participant_voice: int
    asr_device: Device


class DataCommands(Commands):
    def ingest(
        self,
        *paths: AnyPath,
        dataset: str = "train",
        task: AnyPath | None = None,
        labels: AnyPath | None = None,
        replace: bool = False,
        dry_run: bool = False,
        facts: Sequence[str] = (),
        from_dataset: str | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> Record:
        kept = [facts] if isinstance(facts, str) else facts
        read = ReadOptions(labels_file=Path(labels) if labels else None, facts=kept, **reading)
        task_file = Path(task) if task else None
        options = IngestOptions(dataset, task_file, read, replace, dry_run, from_dataset)
        with plain_file_errors():
            return plain(ingest_record(ingest(self.path, list(map(Path, paths)), options)))

    def documents(self, *, dataset: str = "train") -> Record:
        """The command `list`."""
        with self._open(dataset) as opened:
            return plain(list_record(opened.documents))

    def show(self, document_id: str, *, dataset: str = "train") -> Record:
        with self._open(dataset) as opened:
            return plain(show_record(opened.document(document_id), changes_in(opened)))

    def changes(self, name: str | None = None, *, dataset: str = "train") -> Record:
        with self._open(dataset) as opened:
            return plain(changes_record(changes_in(opened), name))
