"""Makes lines into turns, each with its speaker, its time, and only that speaker's words."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.dialogue.batch_statistics import SEVERAL
from deltaknn_cli.readers.dialogue.keywords import (
    is_an_event,
)
from deltaknn_cli.readers.dialogue.roles import is_numbered
from deltaknn_cli.readers.questions import QuestionKind

_INTERPOSED = re.compile(
    r"(?<!\S)//(?P<a>\w[\w ]{0,30}): ?(?P<b>(?:[^/]|/(?!/))*+)(?://)?"
    r"|[\[(（]{1,2}(?P<c>\w[\w .]{0,30})[:：] ?(?P<d>[^][()（）]{1,200})[\])）]{1,2}"
)


def with_unnamed_marked(turns: list[Turn], in_a_field: bool = False) -> list[Turn]:
    """Puts a doubt on the unnamed lines that may be someone else's.

    A recogniser names a speaker on every line, unless it could not tell whose the line is.
    """
    named = [turn for turn in turns if turn.speaker]
    if not named:
        return turns
    is_diarised = all(turn.speaker.startswith("SPEAKER_") and turn.text for turn in named)
    is_diarised |= all(is_numbered(t.speaker) and t.text and t.end is not None for t in named)
    # Where a name is repeated row after row, an empty cell does not stand for the one above.
    is_repeated = in_a_field and any(a.speaker == b.speaker != "" for a, b in pairwise(turns))
    first = turns.index(named[0])
    following, marked = "", list(turns)
    for n, turn in reversed(list(enumerate(turns))):
        if turn.speaker:
            following = turn.speaker
        elif n < first or (is_repeated and turn.start is None and len(named) > SEVERAL):
            marked[n] = turn._replace(doubt=QuestionKind.UNNAMED)
        elif is_an_event(turn.text) and turn.start is None and turns[n - 1].text:
            marked[n] = turn._replace(doubt=QuestionKind.NOTES)
        elif is_diarised and turns[n - 1].speaker not in (following, ""):
            is_wrapped = turn.start is None and turn.text[:1].islower()
            marked[n] = (
                turn if is_wrapped or turn.doubt else turn._replace(doubt=QuestionKind.UNNAMED)
            )
    return marked


def continued(turns: Sequence[Turn]) -> Iterator[Turn]:
    """Gives a line with no speaker the speaker of the turn before, and its time if it has none."""
    last = Turn("")
    for turn in turns:
        is_just_a_time = not (last.text or last.end) and last.start is not None
        if turn.start is None and (is_just_a_time or not turn.speaker):
            turn = turn._replace(start=last.start, end=turn.end or last.end)
        if turn.start is None and turn.end is not None:
            turn = turn._replace(start=last.end)
        turn = turn._replace(text=turn.text.replace("\t", " "))
        yield (last := turn if turn.speaker else turn._replace(speaker=last.speaker))


def interposed_apart(turn: Turn, names: dict[str, str]) -> Iterator[Turn]:
    """Splits off another's words within a turn, such as `//S00: mhm //` and `(Jo: mhm)`."""
    text = (
        turn.text.removeprefix(f"{turn.speaker}:").removesuffix("//") if turn.speaker else turn.text
    )
    start = 0
    for match in _INTERPOSED.finditer(text) if turn.speaker else ():
        if speaker := names.get(fold(match["a"] or match["c"]), match["a"]):
            yield turn._replace(text=text[start : match.start()], words=() if start else turn.words)
            yield Turn(match["b"] or match["d"] or "", speaker, line=turn.line)
            start = match.end()
    yield turn._replace(text=text[start:], words=() if start else turn.words)


def one_case(turns: list[Turn]) -> list[Turn]:
    """The turns with each name in one case, which typists vary."""
    names = dict.fromkeys(turn.speaker for turn in turns)
    spellings = {fold(name): name for name in names}
    if len(spellings) == len(names):
        return turns
    return [turn._replace(speaker=spellings[fold(turn.speaker)]) for turn in turns]
