"""Where the speech is on a page that names no speaker."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import Style
from deltaknn_cli.readers.dialogue import vocabulary as words
from deltaknn_cli.readers.dialogue.blocks import Block, Kind
from deltaknn_cli.readers.dialogue.lines import Line
from deltaknn_cli.readers.dialogue.oddness import (
    LEAST_PASSAGE_WORDS,
    LINES_OF_CONTEXT,
    is_a_closing_field,
    is_odd,
)
from deltaknn_cli.readers.dialogue.speakers import is_value
from deltaknn_cli.readers.questions import Cause

HEADING_WORDS = 4


def place_in_a_monologue(blocks: list[Block]) -> None:
    """The longest run of prose is the speech. Any other run is a doubt, or part of a note."""
    _find_prose(blocks)
    if not any(block.kind is Kind.PROSE for block in blocks):
        _doubt_the_longest(blocks)
        return
    _add_plain_headings(blocks)
    runs = _runs(blocks)
    for run in [run for run in runs if run.is_an_instruction] if runs[1:] else ():
        runs.remove(run)
        for block in run.blocks:
            block.kind = Kind.FURNITURE
    main = max(runs, key=_Run.weight) if runs[1:] else None
    for run in runs:
        if main is None or run is main or run.is_a_section_like(main):
            _place_in_a_passage(run)
            continue
        is_below_notes = run.notes_above > main.notes_above
        for block in run.blocks:
            if run.is_a_note or is_below_notes or words.is_remark(block.text):
                block.kind = Kind.FURNITURE
            elif not block.is_bracketed:
                block.doubt = Cause.NOTES


def _doubt_the_longest(blocks: Sequence[Block]) -> None:
    """A text with words is never called empty unasked."""
    longest = max(blocks, key=lambda block: word_count(block.content), default=None)
    if longest and word_count(longest.content) >= LEAST_PASSAGE_WORDS:
        longest.kind, longest.doubt = Kind.PROSE, Cause.NOTES if blocks[1:] else None


def _find_prose(blocks: Sequence[Block]) -> None:
    """`Transcript: ...` is the speech itself, and a last line with a name is not."""
    for above, block in zip([None, *blocks], blocks, strict=False):
        is_the_body = block.is_named and words.TRANSCRIPT.fullmatch(block.line.name)
        if is_the_body and block.content and not is_value(block.content):
            block.line, block.kind = Line(block.line.rest, "", block.line.rest), Kind.PROSE
        elif above and above.kind is Kind.PROSE and block.may_end_a_sentence:
            block.kind = Kind.PROSE
    prose = [block for block in blocks if block.kind is Kind.PROSE]
    if len(prose) > 1 and is_a_closing_field(prose[-1]):
        prose[-1].kind = Kind.FIELD


def _add_plain_headings(blocks: Sequence[Block]) -> None:
    """A report's parts each open with a word or two, on a line of their own."""
    headings = [
        block
        for block, below in pairwise(blocks)
        if block.is_open and below.kind is Kind.PROSE and not (below.is_open or block.runs_on)
        if block.kind in (Kind.PROSE, Kind.FURNITURE) and block.line.whole.style is not Style.TABLE
        if word_count(block.text) <= HEADING_WORDS or words.PICTURE_TASK.search(block.text)
        if block.text[:1].isalpha()
        if not (block.is_timed or block.is_wrapped or words.goes_on_from(block.text, ()))
    ]
    if headings and len(headings) + sum(b.kind in (Kind.HEADING, Kind.NOTES) for b in blocks) > 1:
        for block in headings:
            block.kind = Kind.HEADING


class _Run:
    """Lines of prose in a row."""

    def __init__(self, above: Block | None, first: Block, kinds_above: Counter[Kind]) -> None:
        self.blocks = [first]
        self.notes_above, self._headings_above = kinds_above[Kind.NOTES], kinds_above[Kind.HEADING]
        self.is_under_notes = above is not None and above.kind is Kind.NOTES
        is_of_a_field = above is not None and above.kind is Kind.FIELD and above.runs_on
        self.is_a_note = self.is_under_notes or is_of_a_field
        is_below_a_sentence = above and above.kind is Kind.FIELD and not above.is_open
        self.may_be_a_note = self.is_a_note or bool(is_below_a_sentence and not first.is_apart)

    @property
    def is_an_instruction(self) -> bool:
        """A form's prompt, under a heading of its own."""
        text = " ".join(block.text for block in self.blocks)
        is_brief = len(words.sentences(text)) <= 2 and self._headings_above > 0
        return is_brief and words.is_instruction(words.sentences(text)[-1])

    def weight(self) -> tuple[bool, float]:
        size = sum(word_count(b.text) / (10 if words.is_remark(b.text) else 1) for b in self.blocks)
        return not self.is_a_note, size / (10 if self.may_be_a_note else 1)

    def is_a_section_like(self, main: "_Run") -> bool:
        """Headings part tasks, and a program's credit among timed lines parts nothing."""
        headings = {self._headings_above, main._headings_above}
        is_headed = len(headings - {0}) > 1 and self.notes_above == main.notes_above
        return is_headed or self.blocks[0].is_timed


def _runs(blocks: Sequence[Block]) -> list[_Run]:
    """The further lines of a note end where its paragraph does."""
    runs: list[_Run] = []
    kinds: Counter[Kind] = Counter()
    for above, block in zip([None, *blocks], blocks, strict=False):
        kinds[block.kind] += 1
        if block.kind is not Kind.PROSE:
            continue
        is_next = runs and runs[-1].blocks[-1] is above
        if is_next and not (block.is_apart and runs[-1].may_be_a_note and len(runs) == 1):
            runs[-1].blocks.append(block)
        else:
            runs.append(_Run(above, block, kinds))
    return runs


def _place_in_a_passage(run: _Run) -> None:
    first, *others = run.blocks
    is_brief = word_count(first.text) <= HEADING_WORDS and not words.goes_on_from(first.text, ())
    is_open = first.is_open or (is_brief and first.text.endswith(","))
    is_a_title = others and is_open and (others[0].is_apart or (is_brief and not first.runs_on))
    is_about = others and words.is_remark(first.text) and not first.is_timed
    if run.is_a_note or first.is_named:
        first.doubt = Cause.NOTES
    elif (is_a_title or is_about) and not words.OPENER.match(first.text):
        first.doubt = None if first.is_bracketed or first.is_timed else Cause.NOTES
    speech = [first.text]
    for above, block in pairwise(run.blocks):
        is_last = block is run.blocks[-1] or block.is_apart
        if (above.doubt and above.runs_on) or is_odd(block, above, speech, is_last, {True, False}):
            block.doubt = Cause.NOTES
        speech = [*speech[-LINES_OF_CONTEXT:], block.text]
