"""Which part of a recording is the wanted task. CHAT calls a marked part a gem."""

import re
from collections.abc import Iterator, Sequence

from deltaknn_cli.core.errors import Choice, some
from deltaknn_cli.core.task import fold, is_same_kind
from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import DocumentEntry, Turn
from deltaknn_cli.readers.dialogue.keywords import (
    ANOTHER_TASK,
    INSTRUCTION,
    PICTURE_TASK,
    TRANSCRIPT,
)
from deltaknn_cli.readers.dialogue.roles import Role, role_among_speakers
from deltaknn_cli.readers.dialogue.turns import continued
from deltaknn_cli.readers.questions import QuestionKind, UserQuestion


def within_gem(
    entry: DocumentEntry, turns: Sequence[Turn], wanted: str | None, are_headings: bool
) -> list[Turn]:
    """Keeps the turns in the wanted gem.

    Turns outside it are left blank, so that their time is not taken for a pause.
    """
    gems = list(dict.fromkeys(gem for turn in turns for gem in turn.gems))
    if not wanted or not gems:
        return list(turns)
    if chosen := _named_like(gems, wanted, are_headings):
        entry.guesses["gem"] = some(chosen)
        within = set(chosen)
        return [Turn("") if within.isdisjoint(turn.gems) else turn for turn in turns]
    if fold(entry.path.absolute().parent.name) != fold(wanted):
        choices = [Choice(f"the part {gem!r} is wanted", "gem", gem) for gem in gems[:5]]
        choices.append(Choice("all of each file is wanted", "gem", ""))
        shown = f"no part is named {wanted!r}, only {some(gems)}"
        entry.ask(UserQuestion(QuestionKind.GEM, entry.source, shown, choices))
    return list(turns)


def sections_of(turns: Sequence[Turn]) -> list[str]:
    """The headings under which the participant speaks, if there are several such parts."""
    answers = (
        turn
        for turn in continued(turns)
        if turn.text and not turn.doubt and role_among_speakers(turn.speaker) is not Role.OTHER
    )
    parts = dict.fromkeys(turn.gems for turn in answers)
    return [gem for gems in parts for gem in gems] if len(parts) > 1 else []


def within_section(entry: DocumentEntry, turns: list[Turn], wanted: str | None) -> list[Turn]:
    """Keeps the turns under the wanted task's heading.

    Headings are gems, where the participant speaks under more than one.
    """
    if not sections_of(turns):
        return turns
    headed = [turn._replace(gems=turn.gems or ("(the start)",)) for turn in continued(turns)]
    return within_gem(entry, headed, wanted, are_headings=True)


def with_other_tasks_marked(turns: Sequence[Turn], participant: str) -> Iterator[Turn]:
    """Puts a doubt on the answers to another task's instruction.

    With no heading between them, only the examiner's words show that the task has changed.
    """
    is_other = False
    for turn in turns:
        if turn.speaker == participant:
            yield turn._replace(doubt=QuestionKind.TASKS) if is_other else turn
            continue
        if is_other:
            is_other = not (INSTRUCTION.search(turn.text) and PICTURE_TASK.search(turn.text))
        else:
            is_other = word_count(turn.text) > 3 and bool(ANOTHER_TASK.search(turn.text))
        yield turn


def _named_like(gems: list[str], wanted: str, are_headings: bool) -> list[str]:
    """The gems that are the wanted one.

    A typist's heading may call the task anything, in any language.
    """
    as_a_word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}", re.IGNORECASE)
    named = [gem for gem in gems if fold(gem) == fold(wanted)] or list(
        filter(as_a_word.search, gems)
    )
    named = named or [gem for gem in gems if is_same_kind(gem, wanted)]
    if named or not are_headings:
        return named
    pictures = list(filter(PICTURE_TASK.search, gems)) if fold(wanted) == "cookie" else []
    alike = [gem for gem in gems if gem in pictures or TRANSCRIPT.fullmatch(gem)]
    return alike if len(alike) == 1 else []
