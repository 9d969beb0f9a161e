"""Corrects each line's kind by where it stands: above the speech, within it, or below it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import LineStyle
from deltaknn_cli.readers.dialogue import keywords as words
from deltaknn_cli.readers.dialogue.lines import Separator, SplitLine, looks_like_a_name
from deltaknn_cli.readers.dialogue.monologue import place_in_a_monologue
from deltaknn_cli.readers.dialogue.roles import Role, role_among_speakers, role_of
from deltaknn_cli.readers.dialogue.speakers import is_speech, is_value, names_a_field, one_spelling
from deltaknn_cli.readers.dialogue.text_blocks import (
    FIELD_WORDS,
    LEAST_PASSAGE_WORDS,
    LINES_OF_CONTEXT,
    BlockKind,
    TextBlock,
    is_a_closing_field,
    may_not_be_speech,
)
from deltaknn_cli.readers.questions import QuestionKind

FEW_TURNS = 3
MOST_RARE_SPEAKERS = 20

_ABOUT = (BlockKind.FIELD, BlockKind.HEADING, BlockKind.FURNITURE, BlockKind.NOTES)


def place(blocks: list[TextBlock]) -> None:
    """Settles each block's kind, or gives it a doubt."""
    named = [n for n, block in enumerate(blocks) if block.kind is BlockKind.TURN]
    first = next((n for n in named if not _introduces(blocks, n)), len(blocks))
    for block in blocks[:first]:
        block.kind = BlockKind.FIELD if block.kind is BlockKind.TURN else block.kind
    if first == len(blocks):
        place_in_a_monologue(blocks)
    else:
        _add_rare_speakers(blocks[first:])
        _add_unnamed_answers(blocks[first:])
        _place_above_a_dialogue(blocks[:first], blocks[first:])
        _place_in_a_dialogue(blocks[first:])
    # Nobody writes a filler in a title or a note, so no such line goes unasked.
    for block in blocks:
        is_left_out = block.kind in _ABOUT and block.line.whole.style is not LineStyle.TABLE
        if is_left_out and words.FILLER.search(block.text) and not words.is_remark(block.text):
            block.kind, block.doubt = BlockKind.PROSE, QuestionKind.UNNAMED


def _introduces(blocks: Sequence[TextBlock], index: int) -> bool:
    """Whether a line only says who a speaker is, as `Patient: Jo Smith` above the dialogue does."""
    block, below = blocks[index], blocks[index + 1 : index + 2]
    content = block.content
    is_before_more = any(other.kind in _ABOUT for other in below)
    if block.is_timed and block.line.form is not Separator.COLON:
        return False
    if not content:
        return any(other.kind is not BlockKind.PROSE for other in below) and not block.is_timed
    if _is_a_key(block, blocks[index + 1 : index + 5]):
        return True
    if words.is_prompt(content) or words.is_plain_speech(content) or words.is_assent(content):
        return is_value(content)
    is_after_more = (
        index > 0 and blocks[index - 1].kind is not BlockKind.PROSE and not block.is_apart
    )
    is_listed = is_before_more or (is_after_more and bool(below))
    is_named = words.is_capitalised(content) and any(
        other.kind is BlockKind.TURN for other in below
    )
    is_title = block.line.form is not Separator.COLON and words.is_remark(content)
    is_open = block.is_open and not block.runs_on and (is_listed or is_named or is_title)
    return is_value(content) or is_open or (is_before_more and words.is_clinical(content))


def _is_a_key(block: TextBlock, below: Sequence[TextBlock]) -> bool:
    """Whether a line such as `P: patient` explains an initial, before the examiner has begun."""
    content = block.content.rstrip(",;")
    if word_count(content) > FIELD_WORDS or words.is_assent(content) or words.OPENER.match(content):
        return False
    is_before_the_task = any(words.INSTRUCTION.search(other.content) for other in below)
    is_open = block.is_open or content != block.content
    return bool(role_of(content.rstrip("."))) or (is_open and is_before_the_task)


def _add_rare_speakers(blocks: Sequence[TextBlock]) -> None:
    """Marks the turns of those who speak once, known by standing among turns of the same form."""
    turns = [block for block in blocks if block.kind is BlockKind.TURN]
    forms, names = {turn.line.form for turn in turns}, {turn.line.name for turn in turns}
    roles = set(map(role_among_speakers, names))
    lacks_one = roles == {Role.OTHER} or (len(names) == 1 and roles != {Role.PARTICIPANT})
    last = blocks.index(turns[-1])
    is_all_named = all(block.line.is_marked for block in blocks[:last])
    rare: set[str] = set()
    for n, block in enumerate(blocks):
        name = block.line.name
        if block.kind is BlockKind.TURN or not block.line.is_marked or block.line.form not in forms:
            continue
        if names_a_field(name) or is_speech(name) or len(rare) > MOST_RARE_SPEAKERS:
            continue
        is_a_slip = one_spelling(Counter([*names, *names, name]), ())[name] in names
        is_spoken = not (words.is_clinical(block.content) or is_value(block.content))
        is_named = looks_like_a_name(name) and not block.content[:1].islower()
        is_among = n < last and (is_named or is_all_named) and not blocks[n - 1].runs_on
        if name in rare or is_a_slip or (is_spoken and (is_among or (lacks_one and not rare))):
            block.kind = BlockKind.TURN
            rare.add(name)


def _add_unnamed_answers(blocks: Sequence[TextBlock]) -> None:
    """Marks the answers on a form as the participant's turns.

    On a form only the prompts have a name, and a heading such as `Response` opens the rest.
    """
    turns = (block for block in blocks if block.kind is BlockKind.TURN)
    if {role_among_speakers(turn.line.name) for turn in turns} != {Role.OTHER}:
        return
    for block in blocks:
        name = (
            block.line.name
            if block.kind is BlockKind.FIELD
            else re.sub(r"\(.*|[:#]", "", block.text)
        )
        is_a_label = block.kind in (BlockKind.HEADING, BlockKind.FIELD, BlockKind.FURNITURE)
        if is_a_label and words.TRANSCRIPT.fullmatch(name.strip()):
            rest = block.line.rest._replace(text=block.content * (block.kind is BlockKind.FIELD))
            block.line, block.kind = (
                SplitLine(block.line.whole, "Participant", rest),
                BlockKind.TURN,
            )


def _place_above_a_dialogue(head: Sequence[TextBlock], dialogue: Sequence[TextBlock]) -> None:
    """Settles the prose above the first turn.

    An examiner's instruction opens the task, so nothing above it is the description.
    """
    is_opened = words.INSTRUCTION.search(" ".join(block.content for block in dialogue[:2]))
    for above, block in zip([None, *head], head, strict=False):
        if block.kind is not BlockKind.PROSE:
            continue
        is_passage = word_count(block.text) >= LEAST_PASSAGE_WORDS or block.is_timed
        is_passage = is_passage and (block.runs_on or block.is_timed or not block.is_open)
        is_spoken = words.OPENER.match(block.text) and not block.is_open
        is_known = words.is_remark(block.text) or words.is_prompt(block.text) or block.is_bracketed
        if above and above.kind in (BlockKind.FIELD, BlockKind.NOTES) and block.is_wrapped:
            block.kind = BlockKind.FIELD
        elif above and above.doubt and block.is_wrapped:
            block.doubt = above.doubt
        elif is_opened or is_known or not (is_passage or is_spoken):
            block.kind = BlockKind.FURNITURE
        else:
            block.doubt = QuestionKind.UNNAMED


def _place_in_a_dialogue(blocks: Sequence[TextBlock]) -> None:
    starts = [n for n, block in enumerate(blocks) if block.kind is BlockKind.TURN]
    while len(starts) > 1 and _signs_off(blocks[starts[-2] : starts[-1] + 1]):
        blocks[starts.pop()].kind = BlockKind.FIELD
    # How this typist goes on with a turn: on the next line, or in a new paragraph.
    habits = {
        block.is_apart
        for above, block in pairwise(blocks[: starts[-1]])
        if block.kind is BlockKind.PROSE and above.content
    }
    habits |= {False} if len(starts) <= FEW_TURNS else set()
    if len(starts) > FEW_TURNS and not any(block.is_apart for block in blocks[1 : starts[-1] + 1]):
        # The first empty line of a dialogue is where it ends.
        for block in blocks[starts[-1] :]:
            block.doubt = QuestionKind.NOTES if block.is_apart and not block.is_bracketed else None
    for start, end in pairwise([*starts, len(blocks)]):
        following = blocks[end] if end < len(blocks) else None
        _place_in_a_turn(blocks[start:end], following, habits)


def _signs_off(blocks: Sequence[TextBlock]) -> bool:
    """Whether the last name opens a field, as it does below the notes or the end."""
    is_below = any(block.kind not in (BlockKind.PROSE, BlockKind.HEADING) for block in blocks[1:-1])
    content = blocks[-1].content
    return is_below and (is_value(content) or words.is_remark(content))


def _place_in_a_turn(
    turn: Sequence[TextBlock], following: TextBlock | None, habits: set[bool]
) -> None:
    """Settles the lines from one speaker's name to the next."""
    speech, is_last = [turn[0].content], following is None
    cut: BlockKind | None = None
    for above, block in pairwise(turn):
        is_due = above is turn[0] and not above.content and block.kind is not BlockKind.FIELD
        if is_due or (not cut and block.may_end_a_sentence):
            block.kind = BlockKind.PROSE
        elif block.kind is not BlockKind.PROSE:
            cut = cut if cut is BlockKind.NOTES else block.kind
        elif cut and _is_more_of_a_note(block, cut, is_last):
            block.kind = BlockKind.FURNITURE
        elif is_last and is_a_closing_field(block):
            block.kind = cut = BlockKind.FIELD
        elif above.doubt and block.is_wrapped:
            block.doubt = above.doubt
        elif (cut and is_last) or may_not_be_speech(block, above, speech, is_last, habits):
            block.doubt = None if block.is_bracketed else QuestionKind.NOTES
        elif _may_be_an_answer(block, above, turn[0], None if cut else following):
            block.doubt = QuestionKind.UNNAMED
        elif block.is_apart:
            habits = habits | {True}
        speech = [*speech[-LINES_OF_CONTEXT:], block.text]


def _is_more_of_a_note(block: TextBlock, cut: BlockKind, is_last: bool) -> bool:
    """Whether a line continues the note above it.

    Within a dialogue, speech may go on below `Note: phone rang`.
    """
    is_of_a_field = cut is BlockKind.FIELD and (block.text[:1].islower() or is_last)
    is_speech = words.OPENER.match(block.text) and not block.is_wrapped
    is_a_remark = is_last and words.is_remark(block.text)
    return cut is BlockKind.NOTES or (is_of_a_field and not is_speech) or is_a_remark


def _may_be_an_answer(
    block: TextBlock, above: TextBlock, asker: TextBlock, following: TextBlock | None
) -> bool:
    """Whether a line with no name stands between two questions of the same speaker."""
    is_again = following is None or following.line.name == asker.line.name
    is_headed = above.kind in _ABOUT and words.is_prompt(asker.content)
    is_asked = words.is_prompt(above.content) or above.doubt or is_headed
    is_other = role_among_speakers(asker.line.name) is not Role.PARTICIPANT
    is_answer = word_count(block.text) > 2 and not (words.is_prompt(block.text) or block.is_wrapped)
    return bool(is_other and is_again and is_asked and is_answer and not block.is_bracketed)
