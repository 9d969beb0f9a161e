"""Sorts the lines of a typed page by their looks into turns, prose, fields and headings."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import LineStyle, Turn
from deltaknn_cli.readers.dialogue import keywords as words
from deltaknn_cli.readers.dialogue.lines import Separator, SplitLine, split_lines
from deltaknn_cli.readers.dialogue.speakers import (
    is_speech,
    is_value,
    names_a_field,
    one_spelling,
    speakers_of,
    with_turns_marked,
)
from deltaknn_cli.readers.questions import QuestionKind

FIELD_WORDS = 3
LEAST_PASSAGE_WORDS = 5
LINES_OF_CONTEXT = 30

_FOOTNOTE = re.compile(r"[*†‡¹²³]+ ?\w[^*]*$|\[\d\] ")
_ABOUT_SOMEONE = re.compile(r"(?:She|He|Sie|Il|Elle) ")
_RULE = re.compile(r"(?:[-=_*~#\u2013\u2014\u2500-\u257f] ?){3,}")
_CODE_FIELD = re.compile(r"(?:(?:participant|subject|patient|study) )?(?:id|code)|c[oó]digo", re.I)
_NUMBER = re.compile(r"^(?:\d{1,2}|[IVX]{1,4})[.)] ")
_FRAME = "-=_*#:：[]()【】 \u2014\u2500"
_FRAMED = re.compile(r"#{1,4} .*|[-=_*#\u2014\u2500]{2,} ?\w.*[-=_*#\u2014\u2500]{2}")
_BRACKETED = re.compile(r"[\[(（【<{].*[\])）】>}]\W?")


class BlockKind(Enum):
    """What a line of a typed page is."""

    TURN = auto()
    """A speaker's name opens it."""
    PROSE = auto()
    FIELD = auto()
    """Such as `Age: 78`. It may hold the diagnosis."""
    HEADING = auto()
    NOTES = auto()
    """A heading above notes, or the mark that the transcript ends."""
    FURNITURE = auto()
    """A title, a banner, a rule, or a row of a table that is no dialogue."""


@dataclass(eq=False)
class TextBlock:
    """One line of a typed page, with what it is taken to be."""

    line: SplitLine
    kind: BlockKind = BlockKind.PROSE
    doubt: QuestionKind | None = None
    is_wrapped: bool = False
    """It may end a sentence that the line above began."""
    runs_on: bool = False
    """Its sentence goes on in the line below."""
    is_open: bool = False
    """What follows its name is short and no sentence, in a file that has sentences."""

    @property
    def text(self) -> str:
        return self.line.whole.text

    @property
    def content(self) -> str:
        """The text after the name, if there is one."""
        return self.line.rest.text

    @property
    def is_apart(self) -> bool:
        return self.line.whole.is_apart

    @property
    def is_timed(self) -> bool:
        return self.line.rest.start is not None

    @property
    def is_named(self) -> bool:
        """Whether something other than speech stands before its colon."""
        return self.line.form is Separator.COLON and not is_speech(self.line.name)

    @property
    def is_bracketed(self) -> bool:
        return bool(_BRACKETED.fullmatch(self.text))

    @property
    def may_end_a_sentence(self) -> bool:
        """Whether it may end a wrapped sentence, as the seeming title `Cookie Jar` may."""
        is_rule = self.line.whole.style is LineStyle.TABLE or _RULE.fullmatch(self.text)
        is_title = self.kind is BlockKind.FURNITURE and not is_rule
        return is_title and self.is_wrapped and not words.is_remark(self.text)


class PlainTextDialogue:
    """The lines of a transcript whose format does not say who speaks."""

    def __init__(self, turns: Sequence[Turn], named: Collection[str], file_name: str) -> None:
        lines = with_turns_marked(split_lines(turns))
        self.blocks = list(map(TextBlock, lines))
        self._speakers = speakers_of(lines, named)
        self._named, self._file_name = named, fold(file_name)
        self._is_punctuated = any(words.is_ended(block.text) for block in self.blocks)
        self._is_in_capitals = all(block.content == block.content.upper() for block in self.blocks)
        for above, block in zip([None, *self.blocks], self.blocks, strict=False):
            block.is_open = self._is_punctuated and words.is_short_and_open(block.content)
            if above and not block.is_apart:
                is_unended = bool(above.content) and not words.is_ended(above.text)
                is_lower = block.text[:1].islower()
                block.is_wrapped = is_lower or (is_unended and self._is_punctuated)
                is_cut = is_unended and is_lower and not block.line.is_marked
                above.runs_on = is_cut and not words.is_capitalised(above.text)
        for index, block in enumerate(self.blocks):
            block.kind = self._kind(block, self.blocks[max(index - 1, 0) : index + 2])

    def turns(self) -> Iterator[Turn]:
        """The speech, under its headings. A line that goes on with a turn has no speaker."""
        names = Counter(block.line.name for block in self.blocks if block.kind is BlockKind.TURN)
        usual = one_spelling(names, self._named)
        heading: tuple[str, ...] = ()
        for block in self.blocks:
            if block.kind is BlockKind.HEADING:
                heading = (_NUMBER.sub("", block.text.strip(_FRAME)),)
            elif block.kind is BlockKind.TURN:
                yield block.line.rest._replace(speaker=usual[block.line.name], gems=heading)
            elif block.kind is BlockKind.PROSE:
                yield block.line.whole._replace(gems=heading, doubt=block.doubt)

    def codes(self) -> list[str]:
        """The participants' codes that the fields give. One file may hold several transcripts."""
        named = (b for b in self.blocks if b.is_named and _CODE_FIELD.fullmatch(b.line.name))
        return list(dict.fromkeys(b.content for b in named if re.fullmatch(r"\S*\d\S*", b.content)))

    @property
    def has_more_than_speech(self) -> bool:
        return any(block.kind not in (BlockKind.TURN, BlockKind.PROSE) for block in self.blocks)

    def _kind(self, block: TextBlock, around: list[TextBlock]) -> BlockKind:
        line = block.line
        if line.whole.style is LineStyle.TABLE or _RULE.fullmatch(block.text):
            return BlockKind.FURNITURE
        if line.name in self._speakers and _opens_a_turn(line):
            return BlockKind.TURN
        if block.is_timed and not line.is_marked:
            return BlockKind.FURNITURE if self._is_a_credit(block) else BlockKind.PROSE
        if kind := self._heading(block):
            return kind
        if block.is_named and self._is_field(block, around):
            return BlockKind.FIELD
        return (
            BlockKind.FURNITURE
            if len(self.blocks) > 1 and self._is_title(block)
            else BlockKind.PROSE
        )

    def _heading(self, block: TextBlock) -> BlockKind | None:
        text, style, bare = (
            block.text,
            block.line.whole.style,
            _NUMBER.sub("", block.text.strip(_FRAME)),
        )
        if words.ENDING.fullmatch(text) and not text[0].islower():
            # `Fine.` and `The end.` may be said.
            return BlockKind.NOTES if " " in bare.removeprefix("The ") or text[-1] != "." else None
        is_label = block.is_named and not block.content
        is_set_off = style is LineStyle.HEADING or is_label or _FRAMED.fullmatch(text)
        if not words.is_short_and_open(bare) or block.runs_on or words.has_a_score(text):
            return BlockKind.HEADING if is_set_off and not words.is_prompt(bare) else None
        if block.is_named and words.TASK.match(f"{block.line.name} 0") and block.content:
            return BlockKind.HEADING
        has_colon = block.line.form is Separator.COLON
        is_brief = word_count(bare) <= 4 and not (has_colon or bare[:1].islower())
        if words.NOTES.fullmatch(bare) and (is_set_off or is_brief):
            return BlockKind.NOTES
        is_named = words.TASK.match(bare) or (is_brief and words.TRANSCRIPT.fullmatch(bare))
        is_shouted = text.isupper() and len(text) > 5 and not self._is_in_capitals
        is_loud = (is_shouted or style is LineStyle.BOLD) and not (has_colon or block.is_bracketed)
        return BlockKind.HEADING if is_set_off or is_named or is_loud else None

    def _is_field(self, block: TextBlock, around: list[TextBlock]) -> bool:
        """Whether a line is a field: no speaker's name, before a value or among such lines."""
        fields = sum(b.is_named and b.line.name not in self._speakers for b in around)
        is_a_value = is_value(block.content) or (block.is_open and not block.runs_on)
        is_known = names_a_field(block.line.name) or words.is_remark(block.text)
        is_a_prompt = words.INSTRUCTION.search(block.content) and len(self.blocks) > 1
        return is_known or is_a_value or bool(is_a_prompt) or fields > 1

    def _is_title(self, block: TextBlock) -> bool:
        text = block.text
        if self._is_a_credit(block) or fold(text) == self._file_name:
            return True
        if words.OPENER.match(text) or block.runs_on:
            return False
        if words.has_a_score(text):
            return not any(map(words.is_plain_speech, words.sentences(text)[:1]))
        if block.is_bracketed:
            return words.is_remark(text)
        is_coded = words.is_capitalised(text) and (" " in text or any(map(str.isdigit, text)))
        is_about = words.is_remark(text) and not text[0].islower()
        return words.is_short_and_open(text) and (is_coded or is_about)

    @staticmethod
    def _is_a_credit(block: TextBlock) -> bool:
        is_alone = not any(map(words.is_plain_speech, words.sentences(block.text)[:1]))
        return bool(words.CREDIT.search(block.text)) and is_alone


def may_not_be_speech(
    block: TextBlock, above: TextBlock, speech: list[str], is_last: bool, habits: set[bool]
) -> bool:
    """Whether a line with no speaker's name may be something other than more speech."""
    text, style = block.text, block.line.whole.style
    if not text or block.is_bracketed or block.is_timed or above.runs_on:
        return False
    if block.is_named:
        return True
    is_spoken = words.OPENER.match(text)
    if words.is_clinical(text) or (
        words.is_remark(text) and (not is_spoken or _ABOUT_SOMEONE.match(text))
    ):
        return True
    if style in (LineStyle.BOLD, LineStyle.ITALIC) and style is not above.line.whole.style:
        return True
    if (is_last or block.is_apart) and not is_spoken and words.is_formal(text, speech):
        return True
    if block.is_apart and _FOOTNOTE.match(text):
        return True
    is_unusual = is_last and block.is_apart not in habits and not block.is_wrapped
    is_a_title = block.is_apart and block.is_open and not block.runs_on
    return (is_unusual or is_a_title) and not words.goes_on_from(text, speech)


def is_a_closing_field(block: TextBlock) -> bool:
    """Whether a line has a short name and is set apart, as a field below the speech is."""
    return block.is_named and block.is_apart and word_count(block.line.name) <= FIELD_WORDS


def _opens_a_turn(line: SplitLine) -> bool:
    """Whether a speaker's name opens a turn here.

    `Patient was tired` is no turn, where turns have colons.
    """
    if line.is_marked or line.form not in (Separator.SPACE, Separator.LINE_END):
        return True
    return len(line.name) > 1 and not line.rest.text[:1].islower()
