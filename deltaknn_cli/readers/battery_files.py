"""Which of a battery's tasks a file or a row holds."""

from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from deltaknn_cli.core.batteries import MOST_TASKS, known_task_in, task_in, task_named
from deltaknn_cli.core.errors import DeltaKnnError, listed, some
from deltaknn_cli.core.task import COOKIE, fold, is_same_kind, kind_named
from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import DocumentEntry, ParsedTranscript, Turn
from deltaknn_cli.readers.file_search import InputFile, absolute

FOLDERS_ABOVE = 3
LONGEST_ITEM = 4


def tasks_in(
    entry: DocumentEntry, gems: Sequence[str], file: InputFile, battery: Sequence[str]
) -> Iterator[tuple[DocumentEntry, str]]:
    """An entry for each of the battery's tasks in a file or a row, with the gem that holds it."""
    task = entry.task
    in_id = task_in(entry.id, [task] if task else battery) if entry.row else None
    in_path = None if entry.row and (task or in_id) else _task_of_file(file, battery)
    id_ = (in_id and in_id[1]) or (in_path[1] if in_path and not entry.row else entry.id)
    task = task or next((found[0] for found in (in_id, in_path) if found), "")
    parts = {found[0]: gem for gem in reversed(gems) if (found := task_in(gem, battery))}
    if not parts and (task or (len(battery) == 1 and not other_task_in(gems, file))):
        parts = {task or battery[0]: ""}
    for name, gem in parts.items():
        full_id = entry.id if task_in(entry.id, [name]) == (name, id_) else ""
        yield replace(deepcopy(entry), id=id_, task=name, full_id=full_id), gem


def other_task_in(gems: Sequence[str], file: InputFile) -> str:
    return named[0] if (named := task_word_of(file)) else some(gems)


def without_a_task(sources: Sequence[str], battery: Sequence[str]) -> Iterator[DeltaKnnError]:
    if sources:
        yield DeltaKnnError(
            f"Nothing says which of the tasks {listed(battery)} is in {some(sources)}.",
            f"Put the task in the name, as in S01_{battery[0]}.txt, or in the folder's. If they "
            f"are all of one task, name it alone, as in --battery {battery[0]}.",
        )


def _task_of_file(file: InputFile, battery: Collection[str]) -> tuple[str, str] | None:
    """The task that a file's name or folder gives, and the id of its visit."""
    path, id_ = file.path, file.id(None)
    if named := task_in(path.stem, battery):
        task, rest = named
        bare = replace(
            file, path=path.with_stem(rest or "transcript"), depth=max(file.depth, 2 * (not rest))
        )
        return task, bare.id(None)
    folders = absolute(path).parts[-2 : -2 - min(max(file.depth, 1), FOLDERS_ABOVE) : -1]
    for place, folder in enumerate(folders):
        if named := task_in(folder, battery):
            # `S01/story/transcript.txt` is known by the folder above its task's.
            is_nameless = id_ == folder and id_ != path.stem
            return named[0], (named[1] or absolute(path).parts[-3 - place]) if is_nameless else id_
    return None


def task_word_of(file: InputFile) -> tuple[str, str] | None:
    """A word for a task in a file's name or folder, and what the file shares with its visit's."""
    if word := known_task_in(file.path.stem):
        return word, f"{file.path.parent}/{file.path.stem.replace(word, '')}"
    folder = absolute(file.path).parent
    if file.depth > 1 and kind_named(folder.name):
        return folder.name, str(folder.parent / file.path.stem)
    return None


def as_one_list(parsed: ParsedTranscript) -> ParsedTranscript:
    """A list with a word on each line as one line, so that no word is taken for a heading."""
    lines = [turn.text.strip() for turn in parsed.turns if turn.text.strip()]
    is_bare = not any(turn.speaker or turn.start is not None for turn in parsed.turns)
    if not (is_bare and lines[1:]) or any(":" in line for line in lines):
        return parsed
    if 2 * sum(word_count(line) <= LONGEST_ITEM for line in lines) <= len(lines):
        return parsed
    items = (line.lstrip("-*\N{BULLET}0123456789.) ") for line in lines)
    text = " ".join(item + "," * item[-1].isalnum() for item in items if item)
    return replace(parsed, turns=[Turn(text.rstrip(","), line=1)])


@dataclass
class TasksSeen:
    """The tasks that files name, each with the visits that have it."""

    visits: dict[str, set[str]] = field(default_factory=dict)
    loosely_named: set[str] = field(default_factory=set)
    """Those in names and headings, where any picture is taken for the Cookie Theft."""

    def add(self, task: str, visit: str, loosely: bool = False) -> None:
        name = next((known for known in self.visits if fold(known) == fold(task)), task)
        self.visits.setdefault(name, set()).add(visit)
        self.loosely_named |= {name} if loosely else set()

    def are_those_of(self, gem: str | None) -> list[str]:
        return [
            name
            for name in self.visits
            if gem
            and (
                fold(gem) in fold(name)
                or is_same_kind(name, gem)
                or (name in self.loosely_named and gem == COOKIE and task_named(name, [gem]))
            )
        ]

    @property
    def battery(self) -> tuple[str, ...]:
        """Their names, if they are few and some visit has several."""
        everyone = [visit for visits in self.visits.values() for visit in visits]
        is_one = len(self.visits) <= MOST_TASKS and len(set(everyone)) < len(everyone)
        return (
            tuple(name.replace("/", " ").replace(",", " ") for name in self.visits)
            if is_one
            else ()
        )
