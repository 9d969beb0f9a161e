"""The task that a dataset has after an ingest."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from deltaknn_cli.core.batteries import task_named
from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.task import (
    BUILT_IN,
    COOKIE,
    Task,
    asked_as,
    kind_named,
    load_task,
    with_battery,
)
from deltaknn_cli.core.transcripts import TASK, Document
from deltaknn_cli.readers.unit_lists import read_units


def chosen_task(
    tasks: Mapping[str, Task], dataset: str, parent: str | None, file: Path | None, gem: str | None
) -> Task:
    """The task to read the files with.

    A dataset keeps its task, and a new one takes the task that the store's others share.
    """
    first = next(iter(tasks.values()), None)
    shared = first if all(task == first for task in tasks.values()) else None
    task = tasks.get(dataset) or tasks.get(parent or "")
    if file:
        named = load_task(file)
        return (
            task
            if task and task.battery and replace(task, battery={}) == named
            else with_battery(named, task.battery if task else ())
        )
    return task or for_gem(shared or load_task(), gem)


def for_gem(task: Task, gem: str | None) -> Task:
    """A list of animals is no Cookie Theft description, so `--gem animals` chooses that task."""
    is_another = gem and task.gem == COOKIE and kind_named(gem) not in (None, COOKIE, "picture")
    return asked_as(task, gem) if gem and is_another else task


def with_units(task: Task, typed: Sequence[str]) -> Task:
    """The task with the lab's own lists, each given as FILE or, in a battery, as TASK=FILE."""
    for given in typed:
        name, _, file = ("", "", given) if Path(given).is_file() else given.rpartition("=")
        pictures = [part for part in task.battery if kind_named(part) == "picture"]
        units = read_units(Path(file))
        if not task.battery:
            task = asked_as(task, "picture") if task.gem == COOKIE else task
            task = replace(task, information_units=units)
        elif part := task_named(name, task.battery) or (
            not name and len(pictures) == 1 and pictures[0]
        ):
            listed = replace(task.battery[part], information_units=units)
            task = replace(task, battery=task.battery | {part: listed})
        else:
            raise UsageError(
                f"--units {given} does not say which of {', '.join(task.battery)} it is for.",
                f"Write it like --units {next(iter(task.battery))}={file}.",
            )
    return task


def as_a_battery(
    task: Task, names: Sequence[str], stored: Iterable[Document]
) -> tuple[Task, list[Document]]:
    """The task with these tasks too, and the stored texts that must now name their task."""
    if task.battery or not names:
        return with_battery(task, names), []
    ours = task_named(task.gem, names) or task.gem or task.name
    marked = [
        dataclasses.replace(
            d,
            transcript=dataclasses.replace(
                d.transcript, metadata={**d.transcript.metadata, TASK: ours}
            ),
        )
        for d in stored
    ]
    return with_battery(replace(task, battery={ours: task}) if marked else task, names), marked


def check_change(dataset: str, old: Task, new: Task, may_replace: bool) -> None:
    """Refuses a change of task that the dataset cannot take.

    The wording may change, and a label that --map took away may come back.
    """
    if replace(new, battery={}) == replace(old, battery={}) and all(
        new.battery.get(name) == part for name, part in old.battery.items()
    ):
        return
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
    kept = [label for label in task.labels if label in labels]
    return task.with_labels(kept, task.positive if task.positive in kept else kept[-1])
