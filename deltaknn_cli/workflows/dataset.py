"""Where a workflow runs: a dataset in an open store."""

import shlex
from dataclasses import dataclass, field
from functools import cached_property

from deltaknn_cli.core.builds import Build
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.protocols import NoProgress, Progress
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Document, Example, labelled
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

    @cached_property
    def task(self) -> Task:
        return self.subset.task if self.subset_flags.groups else self._whole_task

    @cached_property
    def subset(self) -> Subset:
        task = self._whole_task
        return subset_of(self.store.documents.of(self.name), task, self.subset_flags)

    @property
    def documents(self) -> list[Document]:
        return self.subset.documents

    @cached_property
    def _whole_task(self) -> Task:
        return self.screener_task or self.store.documents.task(self.name)

    @property
    def has_fewer_labels(self) -> bool:
        return self.task.order != self._whole_task.order

    @cached_property
    def examples(self) -> list[Example]:
        """The labelled documents, in content order. There must be some of each label."""
        examples = labelled(self.documents)
        present = {example.label for example in examples}
        if len(present) < len(self.task.labels):
            state = f"only one label, {min(present)}" if present else "no labelled text"
            state = f"only {' and '.join(sorted(present))}" if len(present) > 1 else state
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
        return self.store.builds.last(self.name)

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
