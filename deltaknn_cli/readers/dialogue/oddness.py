"""Whether a line with no speaker's name is more of the speech above it."""

import re

from deltaknn_cli.readers.cleaning import word_count
from deltaknn_cli.readers.contents import Style
from deltaknn_cli.readers.dialogue import vocabulary as words
from deltaknn_cli.readers.dialogue.blocks import Block

FIELD_WORDS = 3
LEAST_PASSAGE_WORDS = 5
LINES_OF_CONTEXT = 30

_FOOTNOTE = re.compile(r"[*†‡¹²³]+ ?\w[^*]*$|\[\d\] ")
_ABOUT_SOMEONE = re.compile(r"(?:She|He|Sie|Il|Elle) ")


def is_odd(block: Block, above: Block, speech: list[str], is_last: bool, habits: set[bool]) -> bool:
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
    if style in (Style.BOLD, Style.ITALIC) and style is not above.line.whole.style:
        return True
    if (is_last or block.is_apart) and not is_spoken and words.is_formal(text, speech):
        return True
    if block.is_apart and _FOOTNOTE.match(text):
        return True
    is_unusual = is_last and block.is_apart not in habits and not block.is_wrapped
    is_a_title = block.is_apart and block.is_open and not block.runs_on
    return (is_unusual or is_a_title) and not words.goes_on_from(text, speech)


def is_a_closing_field(block: Block) -> bool:
    """A name that comes once, set apart below the speech."""
    return block.is_named and block.is_apart and word_count(block.line.name) <= FIELD_WORDS
