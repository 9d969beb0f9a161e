"""The task that a dataset has after an ingest."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.task import BUILT_IN, Task, load_task
from deltaknn_cli.core.transcripts import Document


def chosen_task(
    tasks: Mapping[str, Task], dataset: str, parent: str | None, file: Path | None
) -> Task:
    """The task to read the files with.

    A dataset keeps its task, and a new one takes the task that the store's others share.
    """
    if file:
        return load_task(file)
    first = next(iter(tasks.values()), None)
    shared = first if all(task == first for task in tasks.values()) else None
    return tasks.get(dataset) or tasks.get(parent or "") or shared or load_task()


def check_change(dataset: str, old: Task, new: Task, may_replace: bool) -> None:
    """Refuses a change of task that the dataset cannot take.

    The wording may change, and a label that --map took away may come back.
    """
    is_reworded = (new.positive, set(new.labels)) == (old.positive, set(old.labels))
    is_possible = is_reworded or old == _with_only(new, old.labels)
    if old != new and not (is_possible and may_replace):
        raise DeltaKnnError(
            f"The task {new.name} differs from the one that the dataset {dataset!r} was ingested "
            f"with, {old.name}.",
            "Add --replace to take the new one, or choose another --dataset."
            if is_possible
            else "Its labels or its positive label differ, so choose another --dataset.",
        )


def without_unused_labels(
    task: Task, mapping: Mapping[str, str], documents: Iterable[Document]
) -> Task:
    """The task without the labels that --map has emptied.

    After `--map MCI=none`, no method could learn `MCI`, so the task does without it.
    """
    moved = {task.label_spelt(old) for old in mapping} - set(
        map(task.label_spelt, mapping.values())
    )
    gone = moved - {document.label for document in documents}
    return _with_only(task, [label for label in task.labels if label not in gone])


def _with_only(task: Task, labels: Collection[str]) -> Task:
    if len(labels) < 2 or not set(labels) < set(task.labels):
        return task
    built_in = list(map(load_task, BUILT_IN.values()))
    twins = (t for t in built_in if (t.gem, set(t.labels)) == (task.gem, set(labels)))
    if task in built_in and (twin := next(twins, None)):
        return twin
    kept = {name: label for name, label in task.labels.items() if name in labels}
    return replace(
        task, labels=kept, positive=task.positive if task.positive in kept else [*kept][-1]
    )
