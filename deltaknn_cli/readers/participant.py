"""Which of a recording's speakers is the participant."""

from collections import Counter

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import words_of
from deltaknn_cli.readers.contents import Recording, Turn
from deltaknn_cli.readers.entries import Entry
from deltaknn_cli.readers.roles import Role, role_among_speakers


def participant_of(
    entry: Entry, turns: list[Turn], recording: Recording, wanted: str | None
) -> str:
    """The participant's name, folded because typists vary its case."""
    names = {fold(turn.speaker): turn.speaker for turn in turns}
    headers = {fold(name): header for name, header in recording.headers.items()}
    aliases = {
        key: [headers.get(key, {}).get("role", ""), name, headers.get(key, {}).get("name", "")]
        for key, name in names.items()
    }
    if wanted:
        candidates = [key for key in names if fold(wanted) in map(fold, aliases[key])]
        if not candidates:
            raise DeltaKnnError(
                f"{entry.source} has no speaker {wanted!r}, only {some([*names.values()])}.",
                "Give one of these to --speaker.",
            )
        return _most_talkative(entry, turns, {key: names[key] for key in candidates})
    roles = {key: next(filter(None, map(role_among_speakers, aliases[key])), None) for key in names}
    by_role = [key for key in names if roles[key] is Role.PARTICIPANT]
    candidates = by_role or [key for key in names if roles[key] is not Role.OTHER]
    if not candidates:
        raise DeltaKnnError(
            f"{entry.source} has no turn by a participant, only by {some([*names.values()])}.",
            "Mark the participant's turns, or choose a speaker with --speaker NAME.",
        )
    chosen = _most_talkative(entry, turns, {key: names[key] for key in candidates})
    reason = "by role" if by_role or len(names) > 1 else "the only speaker"
    entry.guesses["speaker"] = (
        f"{names[chosen]}, {'who has most words' if len(candidates) > 1 else reason}"
    )
    if by_role:
        _note_strangers(entry, turns, chosen, {k: n for k, n in names.items() if roles[k] is None})
    elif len(candidates) > 1 and _asks_the_questions(turns, chosen):
        entry.warnings.append("The speaker who was kept asks the questions, so check --speaker")
    return chosen


def _note_strangers(entry: Entry, turns: list[Turn], chosen: str, names: dict[str, str]) -> None:
    if names:
        entry.guesses["other speakers"] = f"{some([*names.values()])}, left out"
        counts = _word_counts(turns)
        if any(counts[key] > counts[chosen] for key in names):
            entry.warnings.append("A speaker who is left out says more than the participant")


def _asks_the_questions(turns: list[Turn], speaker: str) -> bool:
    """An examiner also speaks first, and may well say more than a patient."""
    questions = Counter(fold(turn.speaker) for turn in turns if turn.text.endswith("?"))
    return speaker == fold(turns[0].speaker) and questions[speaker] > questions.total() / 2


def _most_talkative(entry: Entry, turns: list[Turn], names: dict[str, str]) -> str:
    if len(names) == 1:
        return next(iter(names))
    counts = _word_counts(turns)
    most = max(counts[key] for key in names)
    tied = [key for key in names if counts[key] == most]
    if len(tied) > 1:
        raise DeltaKnnError(
            f"{entry.source}: cannot tell which of {some([names[key] for key in tied])} is the "
            "participant, as they say equally many words.",
            "Choose with --speaker NAME.",
        )
    return tied[0]


def _word_counts(turns: list[Turn]) -> Counter[str]:
    return Counter(fold(turn.speaker) for turn in turns for _ in words_of(turn.text))
