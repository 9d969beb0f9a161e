"""What has been found in the input files, with the problems, so that all are reported together."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.layouts import TableLayout
from deltaknn_cli.readers.battery_files import (
    TasksSeen,
)
from deltaknn_cli.readers.contents import DocumentEntry
from deltaknn_cli.readers.file_search import (
    CONVERTIBLE,
    unreadable,
)
from deltaknn_cli.readers.formats import UnreadableError
from deltaknn_cli.readers.options import ReadOptions, SkippedInput
from deltaknn_cli.readers.people.labels import Labeller
from deltaknn_cli.readers.people.name_patterns import NamePattern


class CollectedInputs:
    """The transcripts, side-table rows, skipped files and errors under some paths."""

    def __init__(self, options: ReadOptions, labeller: Labeller, topic: Iterable[str] = ()) -> None:
        """`topic` has words that the task's transcripts are likely to hold."""
        self.options, self.labeller = options, labeller
        self.topic = {word.rstrip("*") for word in topic}
        flag = options.name_pattern
        pattern = options.known.name_pattern if flag is None else flag
        self.name_pattern = NamePattern(pattern, options.facts, flag is None) if pattern else None
        self.transcripts: list[DocumentEntry] = []
        self.side_rows: list[DocumentEntry] = []
        self.side_tables: dict[str, Path] = {}
        self.skipped: list[SkippedInput] = []
        self.errors: list[DeltaKnnError] = []
        self.layouts: list[TableLayout] = []
        self.origins: dict[str, tuple[str, str]] = {}
        """In a battery: each text's source and file, by its id."""
        self.tasks_seen = TasksSeen()
        self.folders: dict[Path, tuple[str, ...]] = {}
        """The folders around each file, in the order in which the files were found."""

    @property
    def other_facts(self) -> list[str]:
        in_tables = (fact for layout in self.layouts for fact in layout.facts)
        in_names = self.name_pattern.other_facts if self.name_pattern else ()
        return [*self.options.facts, *in_tables, *in_names]

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except UnreadableError as error:
            self.skipped.append(SkippedInput(str(error.path), f"{CONVERTIBLE}{error.remedy}"))
        except DeltaKnnError as error:
            self.errors.append(error)
        except OSError as error:
            self.errors.append(unreadable(error))
