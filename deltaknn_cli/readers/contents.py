"""What a reader gives for a file, turns or sheets, and the entry that becomes a document."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from deltaknn_cli.core.times import Pause, TimedSpan, Times
from deltaknn_cli.core.transcripts import Disfluency
from deltaknn_cli.readers.questions import QuestionKind, UserQuestion

QUESTIONS_OF_A_KIND = 3


class LineStyle(Enum):
    """How a file lays a line out: in bold, as a heading, in a table and so on."""

    PLAIN = auto()
    BOLD = auto()
    ITALIC = auto()
    HEADING = auto()
    TABLE = auto()
    """A row of a table that is no dialogue."""
    PAGE_EDGE = auto()


class Turn(NamedTuple):
    """A speaker's turn. Until speakers are worked out, it is one line or cue of a file."""

    text: str
    speaker: str = ""
    """Empty where the format has no field for it; the text may still start with a name."""
    start: float | None = None
    end: float | None = None
    line: int = 0
    gems: tuple[str, ...] = ()
    words: tuple[TimedSpan, ...] = ()
    pauses: tuple[Pause, ...] = ()
    style: LineStyle = LineStyle.PLAIN
    is_apart: bool = False
    """There is space above it."""
    doubt: QuestionKind | None = None
    marks: tuple[Disfluency, ...] = ()


@dataclass(frozen=True)
class ParsedTranscript:
    """One transcript as its format gives it: every speaker's turns, and what its headers say."""

    turns: Sequence[Turn]
    transcribed: bool = True
    """False for bare text, which may be writing rather than speech."""
    headers: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Per speaker: `role`, `name`, `corpus`, `group`, `age`, `sex` and `education`."""
    facts: Mapping[str, str] = field(default_factory=dict)
    guesses: Mapping[str, str] = field(default_factory=dict)
    among_chat: bool = False
    """Its neighbours in a table have CHAT codes, so a fluent one is in that notation too."""
    is_clean: bool = False
    """The format has a notation of its own, which its reader has taken off."""
    among_writing: bool = False
    """Its neighbours in a table are written texts, whatever the task."""
    may_be_cut: bool = False
    """The file lacks the end that its format has."""


@dataclass(frozen=True)
class RecognisedTranscript(ParsedTranscript):
    """The turns that the speech recogniser heard in a recording."""

    participant_reason: str = ""
    """Why one voice was taken for the participant's."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sheet:
    """The cells of one worksheet or CSV file, as text, before any header is looked for."""

    rows: Sequence[Sequence[str]]
    name: str = ""
    is_delimited: bool = False
    """In a CSV file, a short row is a line that broke, not a row with empty cells at its end."""


Contents = ParsedTranscript | list[Sheet]


def bare_text(text: str) -> ParsedTranscript:
    lines = enumerate(pairwise([".", *text.splitlines()]), 1)
    turns = (Turn(line, line=n, is_apart=not above.strip()) for n, (above, line) in lines if line)
    return ParsedTranscript(list(turns), transcribed=False)


class LabelSource(IntEnum):
    """Where a label was written. With --replace, a table or a later one overrules those before."""

    FOLDER = auto()
    FILE = auto()
    TABLE = auto()
    NAMED_TABLE = auto()
    OPTION = auto()


@dataclass(frozen=True)
class LabelClaim:
    """The label that one source gives a document, spelt as it was there."""

    value: str
    where: str
    origin: LabelSource = LabelSource.FILE
    column: str = ""


@dataclass
class DocumentEntry:
    """What one file or one row says about a document that is not yet labelled or stored."""

    id: str
    path: Path
    row: str = ""
    """Where in a table the entry is; empty when it is the whole file."""
    text: str = ""
    times: Times | None = None
    marks: tuple[Disfluency, ...] = ()
    participant: str = ""
    task: str = ""
    """In a battery. Its id is then that of its visit."""
    full_id: str = ""
    """The id as the file or row has it, if that names the task too."""
    parts: list["DocumentEntry"] = field(default_factory=list)
    """Where it stands for a visit of a battery: the entries of its tasks."""
    has_speakers: bool = False
    claims: list[LabelClaim] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    named_facts: set[str] = field(default_factory=set)
    """The facts from a side table that the user named, which is the way to correct one."""
    overruled_facts: dict[str, str] = field(default_factory=dict)
    """What the file or another table had said of those facts."""
    guesses: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    """Each doubt, with the place to look."""
    questions: list[UserQuestion] = field(default_factory=list)
    """The doubts that only the user can settle. Until then, nothing is stored."""

    @property
    def source(self) -> str:
        return f"{self.path}, {self.row}" if self.row else str(self.path)

    def warn(self, doubt: str, place: str = "") -> None:
        self.warnings.setdefault(doubt, place)

    def ask(self, question: UserQuestion) -> None:
        alike = [asked for asked in self.questions if asked.cause is question.cause]
        if len(alike) < QUESTIONS_OF_A_KIND and question not in alike:
            self.questions.append(question)
