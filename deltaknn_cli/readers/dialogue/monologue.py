"""Finds the speech on a page that names no speaker."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import LineStyle
from deltaknn_cli.readers.dialogue import keywords as words
from deltaknn_cli.readers.dialogue.lines import SplitLine
from deltaknn_cli.readers.dialogue.speakers import is_value
from deltaknn_cli.readers.dialogue.text_blocks import (
    LEAST_PASSAGE_WORDS,
    LINES_OF_CONTEXT,
    BlockKind,
    TextBlock,
    is_a_closing_field,
    may_not_be_speech,
)
from deltaknn_cli.readers.questions import QuestionKind

HEADING_WORDS = 4


def place_in_a_monologue(blocks: list[TextBlock]) -> None:
    """Takes the longest run of prose for the speech. Any other is a doubt, or part of a note."""
    _find_prose(blocks)
    if not any(block.kind is BlockKind.PROSE for block in blocks):
        _doubt_the_longest(blocks)
        return
    _add_plain_headings(blocks)
    runs = _runs(blocks)
    for run in [run for run in runs if run.is_an_instruction] if runs[1:] else ():
        runs.remove(run)
        for block in run.blocks:
            block.kind = BlockKind.FURNITURE
    main = max(runs, key=_ProseRun.weight) if runs[1:] else None
    for run in runs:
        if main is None or run is main or run.is_a_section_like(main):
            _place_in_a_passage(run)
            continue
        is_below_notes = run.notes_above > main.notes_above
        for block in run.blocks:
            if run.is_a_note or is_below_notes or words.is_remark(block.text):
                block.kind = BlockKind.FURNITURE
            elif not block.is_bracketed:
                block.doubt = QuestionKind.NOTES


def _doubt_the_longest(blocks: Sequence[TextBlock]) -> None:
    """Keeps the longest block as a doubt, so that a text with words is never called empty."""
    longest = max(blocks, key=lambda block: word_count(block.content), default=None)
    if longest and word_count(longest.content) >= LEAST_PASSAGE_WORDS:
        longest.kind, longest.doubt = BlockKind.PROSE, QuestionKind.NOTES if blocks[1:] else None


def _find_prose(blocks: Sequence[TextBlock]) -> None:
    """Corrects which blocks are prose.

    `Transcript: ...` is the speech itself, and a last line with a name is not.
    """
    for above, block in zip([None, *blocks], blocks, strict=False):
        is_the_body = block.is_named and words.TRANSCRIPT.fullmatch(block.line.name)
        if is_the_body and block.content and not is_value(block.content):
            block.line, block.kind = (
                SplitLine(block.line.rest, "", block.line.rest),
                BlockKind.PROSE,
            )
        elif above and above.kind is BlockKind.PROSE and block.may_end_a_sentence:
            block.kind = BlockKind.PROSE
    prose = [block for block in blocks if block.kind is BlockKind.PROSE]
    if len(prose) > 1 and is_a_closing_field(prose[-1]):
        prose[-1].kind = BlockKind.FIELD


def _add_plain_headings(blocks: Sequence[TextBlock]) -> None:
    """Marks as headings the lines of a word or two that open the parts of a report."""
    headings = [
        block
        for block, below in pairwise(blocks)
        if block.is_open and below.kind is BlockKind.PROSE and not (below.is_open or block.runs_on)
        if block.kind in (BlockKind.PROSE, BlockKind.FURNITURE)
        and block.line.whole.style is not LineStyle.TABLE
        if word_count(block.text) <= HEADING_WORDS or words.PICTURE_TASK.search(block.text)
        if block.text[:1].isalpha()
        if not (block.is_timed or block.is_wrapped or words.goes_on_from(block.text, ()))
    ]
    if (
        headings
        and len(headings) + sum(b.kind in (BlockKind.HEADING, BlockKind.NOTES) for b in blocks) > 1
    ):
        for block in headings:
            block.kind = BlockKind.HEADING


class _ProseRun:
    """Lines of prose in a row."""

    def __init__(
        self, above: TextBlock | None, first: TextBlock, kinds_above: Counter[BlockKind]
    ) -> None:
        self.blocks = [first]
        self.notes_above, self._headings_above = (
            kinds_above[BlockKind.NOTES],
            kinds_above[BlockKind.HEADING],
        )
        self.is_under_notes = above is not None and above.kind is BlockKind.NOTES
        is_of_a_field = above is not None and above.kind is BlockKind.FIELD and above.runs_on
        self.is_a_note = self.is_under_notes or is_of_a_field
        is_below_a_sentence = above and above.kind is BlockKind.FIELD and not above.is_open
        self.may_be_a_note = self.is_a_note or bool(is_below_a_sentence and not first.is_apart)

    @property
    def is_an_instruction(self) -> bool:
        """Whether it is a form's prompt, under a heading of its own."""
        text = " ".join(block.text for block in self.blocks)
        is_brief = len(words.sentences(text)) <= 2 and self._headings_above > 0
        return is_brief and words.is_instruction(words.sentences(text)[-1])

    def weight(self) -> tuple[bool, float]:
        size = sum(word_count(b.text) / (10 if words.is_remark(b.text) else 1) for b in self.blocks)
        return not self.is_a_note, size / (10 if self.may_be_a_note else 1)

    def is_a_section_like(self, main: "_ProseRun") -> bool:
        """Whether this run is speech as the main one is.

        Headings part tasks, and a program's credit among timed lines parts nothing.
        """
        headings = {self._headings_above, main._headings_above}
        is_headed = len(headings - {0}) > 1 and self.notes_above == main.notes_above
        return is_headed or self.blocks[0].is_timed


def _runs(blocks: Sequence[TextBlock]) -> list[_ProseRun]:
    """Groups the prose into runs. The further lines of a note end where its paragraph does."""
    runs: list[_ProseRun] = []
    kinds: Counter[BlockKind] = Counter()
    for above, block in zip([None, *blocks], blocks, strict=False):
        kinds[block.kind] += 1
        if block.kind is not BlockKind.PROSE:
            continue
        is_next = runs and runs[-1].blocks[-1] is above
        if is_next and not (block.is_apart and runs[-1].may_be_a_note and len(runs) == 1):
            runs[-1].blocks.append(block)
        else:
            runs.append(_ProseRun(above, block, kinds))
    return runs


def _place_in_a_passage(run: _ProseRun) -> None:
    first, *others = run.blocks
    is_brief = word_count(first.text) <= HEADING_WORDS and not words.goes_on_from(first.text, ())
    is_open = first.is_open or (is_brief and first.text.endswith(","))
    is_a_title = others and is_open and (others[0].is_apart or (is_brief and not first.runs_on))
    is_about = others and words.is_remark(first.text) and not first.is_timed
    if run.is_a_note or first.is_named:
        first.doubt = QuestionKind.NOTES
    elif (is_a_title or is_about) and not words.OPENER.match(first.text):
        first.doubt = None if first.is_bracketed or first.is_timed else QuestionKind.NOTES
    speech = [first.text]
    for above, block in pairwise(run.blocks):
        is_last = block is run.blocks[-1] or block.is_apart
        if (above.doubt and above.runs_on) or may_not_be_speech(
            block, above, speech, is_last, {True, False}
        ):
            block.doubt = QuestionKind.NOTES
        speech = [*speech[-LINES_OF_CONTEXT:], block.text]
