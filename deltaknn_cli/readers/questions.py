"""What the readers cannot settle by themselves, put to the user once for each cause."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

from deltaknn_cli.core.errors import Choice, Doubt

SHOWN_LINES = 20
SHOWN_LETTERS = 110


class QuestionKind(StrEnum):
    """What a question to the user is about.

    All but the last two are the kinds that `--keep` and `--leave-out` take.
    """

    NOTES = "notes"
    DIAGNOSES = "diagnoses"
    UNNAMED = "unnamed"
    PROMPTS = "prompts"
    TASKS = "other-tasks"
    REPEATS = "repeats"
    BRACKETS = "brackets"
    MARKS = "marks"
    LOOPS = "loops"
    LETTERS = "odd-letters"
    SHORT = "short-texts"
    CUT = "cut-off"
    STRAYS = "strays"
    UNREAD = "unread-files"
    SPEAKER = "speaker"
    GEM = "gem"


KINDS = tuple(
    cause for cause in QuestionKind if cause not in (QuestionKind.SPEAKER, QuestionKind.GEM)
)


@dataclass(frozen=True)
class _Wording:
    """How one kind of question is put, and what each answer means."""

    problem: str
    leave_out: str = ""
    keep: str = ""
    otherwise: str = "If some are and some are not, correct those files."


_IS_SPEECH = "the participant said them"
_WORDINGS = {
    QuestionKind.NOTES: _Wording(
        "These lines may be a title or someone's notes, and not speech",
        "they are not speech",
        _IS_SPEECH,
    ),
    QuestionKind.DIAGNOSES: _Wording(
        "These sentences name a diagnosis or a test's score. If they are a clinician's notes, they "
        "would give the answer away",
        "they are notes",
        _IS_SPEECH,
    ),
    QuestionKind.UNNAMED: _Wording(
        "These lines have no speaker's name, and may be the participant's or someone else's",
        "someone else said them",
        _IS_SPEECH,
        "Or put the speaker's name before each.",
    ),
    QuestionKind.PROMPTS: _Wording(
        "These files do not tell their speakers apart, and seem to hold the examiner's words",
        "questions and instructions are the examiner's",
        _IS_SPEECH,
        "If the examiner says other things too, put a speaker's name before each turn.",
    ),
    QuestionKind.TASKS: _Wording(
        "These turns follow what sounds like the instruction for another task",
        "they belong to another task",
        "they are part of the description",
    ),
    QuestionKind.REPEATS: _Wording(
        "Most files open or close with the same sentence, which may be the examiner's or a form's",
        "it is not the participant's",
        "the participants said it",
    ),
    QuestionKind.BRACKETS: _Wording(
        "Words in brackets may be the transcriber's remarks, or speech that was hard to hear",
        "they are remarks",
        _IS_SPEECH,
    ),
    QuestionKind.MARKS: _Wording(
        "These lines have what may be speakers' names, times or codes, in a notation that is not "
        "known",
        keep="all of it is the participant's speech",
        otherwise="Or save each turn as `Name: words`, on a line of its own.",
    ),
    QuestionKind.LOOPS: _Wording(
        "A line comes three times or more in a row, as when a speech recogniser gets stuck",
        "it was said only once",
        "it was said that often",
    ),
    QuestionKind.LETTERS: _Wording(
        "Some letters look garbled, as when a file is saved in another encoding",
        keep="the letters are right",
        otherwise='Or save the file again as UTF-8; in Excel, as "CSV UTF-8".',
    ),
    QuestionKind.SHORT: _Wording(
        "These texts are far shorter than the others, and may be remarks in the place of a "
        "transcript",
        "they are remarks",
        _IS_SPEECH,
    ),
    QuestionKind.CUT: _Wording(
        "These CHAT files stop before their last line, @End, and may be cut off",
        "they are to be skipped",
        "they are whole",
        "Or copy them again from their source.",
    ),
    QuestionKind.STRAYS: _Wording(
        "These files are unlike the transcripts beside them, and may be other documents",
        "they are not transcripts",
        "they are transcripts",
        "If only some are, move the others out of the folder.",
    ),
    QuestionKind.UNREAD: _Wording(
        "These files may be transcripts, but cannot be read as they are",
        "they are not transcripts",
        otherwise="",
    ),
    QuestionKind.SPEAKER: _Wording(
        "Nothing shows for sure which speaker is the participant",
        otherwise="For other files, repeat --speaker ID=NAME. --speaker NAME and --examiner NAME "
        "hold for every file.",
    ),
    QuestionKind.GEM: _Wording("These files have several parts, or another task", otherwise=""),
}


@dataclass(frozen=True)
class UserQuestion:
    """Something about one place in a file that only the user can settle."""

    cause: QuestionKind
    place: str
    shown: str
    """The line in doubt, or what is known of the file."""
    choices: Sequence[Choice] = ()


def quoted(text: str, at: int = 0) -> str:
    """The part of a line that is around a position."""
    start = max(0, min(at - SHOWN_LETTERS // 3, len(text) - SHOWN_LETTERS))
    end = start + SHOWN_LETTERS
    return f'"{"..." * (start > 0)}{text[start:end]}{"..." * (end < len(text))}"'


def doubts_of(questions: Iterable[UserQuestion]) -> list[Doubt]:
    by_cause = defaultdict(list)
    for question in questions:
        by_cause[question.cause].append(question)
    return [_doubt(cause, by_cause[cause]) for cause in QuestionKind if cause in by_cause]


def _doubt(cause: QuestionKind, questions: list[UserQuestion]) -> Doubt:
    """The questions of one kind as one message.

    Every file is named, and lines that differ are shown first.
    """
    wording = _WORDINGS[cause]
    places = defaultdict(list)
    for question in questions:
        places[question.shown].append(question.place)
    shown = list(places)[:SHOWN_LINES]
    lines = [f"{'; '.join(places[line])}: {line}" for line in shown]
    if rest := [place for line in list(places)[SHOWN_LINES:] for place in places[line]]:
        lines.append(f"and likewise {'; '.join(rest)}")
    meanings = {"leave-out": wording.leave_out, "keep": wording.keep}
    choices = [Choice(meaning, flag, cause.value) for flag, meaning in meanings.items() if meaning]
    problem = "\n    ".join([f"{wording.problem}:", *lines])
    return Doubt(problem, choices or questions[0].choices, wording.otherwise)
