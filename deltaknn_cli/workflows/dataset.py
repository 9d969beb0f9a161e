"""Where a workflow runs: a dataset in an open store."""

import shlex
from dataclasses import dataclass, field, replace
from functools import cached_property

from deltaknn_cli.core.batteries import task_named, visits_of
from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.errors import DeltaKnnError, UsageError, listed
from deltaknn_cli.core.protocols import NoProgress, Progress
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import TASK, Document, Example, labelled
from deltaknn_cli.store.store import DEFAULT_DB, Store
from deltaknn_cli.workflows.subsets import Subset, SubsetFlags, subset_of


@dataclass(frozen=True)
class OpenDataset:
    """A dataset in an open store, with how its models run and where progress is shown."""

    store: Store
    name: str = "train"
    runtime: Runtime = field(default_factory=Runtime)
    progress: Progress = field(default_factory=NoProgress)
    screener_task: Task | None = None
    """A screener brings its own, and then the dataset need not exist."""
    subset_flags: SubsetFlags = field(default_factory=SubsetFlags)
    part: str | None = None
    """Of a battery, the one task that is in view."""

    @cached_property
    def task(self) -> Task:
        task = self.subset.task if self.subset_flags.groups else self._whole_task
        return task.battery[self.part] if self.part else task

    @cached_property
    def subset(self) -> Subset:
        task = self._whole_task
        return subset_of(self.store.documents.of(self.name), task, self.subset_flags)

    @cached_property
    def documents(self) -> list[Document]:
        everything = self.subset.documents
        return [d for d in everything if self.part in (None, d.transcript.metadata.get(TASK))]

    @cached_property
    def visits(self) -> list[Document]:
        """What gets a verdict: each document or, in a battery, each visit's documents as one."""
        return visits_of(self.documents) if self.task.battery else self.documents

    def of_task(self, name: str) -> "OpenDataset":
        """The view of one of `task.parts`."""
        return replace(self, part=name) if name else self

    def one_task(self, name: str | None) -> "OpenDataset":
        """The view of the task that the user named, for what is about one task at a time."""
        tasks = self.task.battery
        if not (tasks or name):
            return self
        if part := task_named(name, tasks) if name else len(tasks) == 1 and next(iter(tasks)):
            return self.of_task(part)
        has = f"the tasks {listed(tasks)}" if tasks else "one task"
        raise UsageError(
            f"The dataset {self.name!r} has {has}.",
            "Name one with --task." if tasks else "Leave out --task.",
        )

    @cached_property
    def _whole_task(self) -> Task:
        if self.screener_task:
            return self.screener_task
        task, conventions = (
            self.store.documents.task(self.name),
            self.store.documents.conventions(self.name),
        )
        return task.in_language(conventions.language) if conventions.language else task

    @property
    def has_fewer_labels(self) -> bool:
        return self.task.order != self._whole_task.order

    @cached_property
    def examples(self) -> list[Example]:
        """The labelled visits, in content order. There must be some of each label."""
        examples = labelled(self.visits)
        present = {example.label for example in examples}
        if len(present) < len(self.task.labels):
            state = f"only one label, {min(present)}" if present else "no labelled text"
            state = f"only {' and '.join(sorted(present))}" if len(present) > 1 else state
            state += f" for {self.part}" if self.part else ""
            raise DeltaKnnError(
                f"The dataset {self.name!r} has {state}, and needs texts of each of "
                f"{', '.join(self.task.labels)}.",
                "Ingest them with labels: `deltaknn ingest --help` shows the ways.",
            )
        return examples

    def require_every_label(self) -> None:
        _ = self.examples

    def document(self, document_id: str) -> Document:
        for document in self.documents:
            if document.transcript.id == document_id:
                return document
        raise DeltaKnnError(
            f"The dataset {self.name!r} has no document {document_id!r}.",
            "`deltaknn list` shows the ids.",
        )

    @property
    def last_build(self) -> Build | None:
        return self.store.builds.last(self.name, self.part)

    @property
    def build_command(self) -> str:
        return self.command("build-matrix")

    def command(self, command: str) -> str:
        """A command line for this store and dataset, for advice that can be pasted."""
        db = [] if self.store.path == DEFAULT_DB else ["--db", str(self.store.path)]
        dataset = [] if self.name == OpenDataset.name else ["--dataset", self.name]
        return shlex.join(["deltaknn", command, *db, *dataset])

    def require_build(self) -> Build:
        if build := self.last_build:
            return build
        raise DeltaKnnError(
            f"No delta matrix has been built for the dataset {self.name!r}.",
            f"Run `{self.build_command}` first.",
        )
