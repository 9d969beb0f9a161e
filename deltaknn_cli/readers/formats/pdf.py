"""PDFs with a text layer. One has no paragraphs or tables, only letters placed on pages."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from deltaknn_cli.readers.contents import Contents, LineStyle, ParsedTranscript, Turn
from deltaknn_cli.readers.dialogue.keywords import NOTES
from deltaknn_cli.readers.dialogue.roles import role_of
from deltaknn_cli.readers.formats import UnreadableError, parsing
from deltaknn_cli.readers.limits import MAX_CHARACTERS, MAX_PAGES, check
from deltaknn_cli.readers.tables.columns import kind_of

COLUMN_GAP = 1.2
"""In heights of a line, the least space between two columns."""
PARAGRAPH_GAP = 1.25
"""In steps from line to line, the least that starts a paragraph."""
EDGE_LINES = 2

_ORIGINAL = "give the document that it was made from"
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_UNMAPPED = re.compile(r"[\x00\ufffd\ue000-\uefff\u25a0]")
# The library joins a line that ends in a hyphen to the next, with one of these between.
_HYPHENS = "\x02\ufffe"
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


class _PrintedLine(NamedTuple):
    """A line of a PDF, and how high on its page it stands."""

    text: str
    bottom: float


def read(path: Path) -> Contents:
    with parsing(path, "PDF"), closing(_opened(path)) as document:
        if document.get_metadata_value("Producer").startswith("Matplotlib"):
            return []
        check(len(document), MAX_PAGES, "pages", path)
        pages, letters = [], 0
        for number, page in enumerate(document, 1):
            text = page.get_textpage()
            check(letters := letters + text.count_chars(), MAX_CHARACTERS, "characters", path)
            pages.append(sorted(_lines(text), key=lambda line: -round(line.bottom / 3)))
            if _is_a_scan(page, text.count_chars()):
                raise _scanned(path, f"page {number} is a scan")
    if not any(pages):
        raise _scanned(path, "it is a scan, with no text")
    _check_order(path, [line.text for page in pages for line in page])
    return ParsedTranscript(list(_turns(pages)), transcribed=False)


def _opened(path: Path) -> Any:
    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise UnreadableError(path, "save a copy without its password") from error
        raise


def _scanned(path: Path, cause: str) -> UnreadableError:
    return UnreadableError(
        path,
        "type it out, or have its text recognised (OCR) as by `ocrmypdf in.pdf out.pdf` "
        f"and proofread that, since {cause}",
    )


def _is_a_scan(page: Any, letters: int) -> bool:
    """Whether a picture fills the page, and a stamp or a page number is all its text."""
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    area = page.get_width() * page.get_height()
    return letters < 100 and any((r - l) * (t - b) > area / 2 for l, b, r, t in boxes)  # noqa: E741


def _lines(text: Any) -> Iterator[_PrintedLine]:
    """A page's lines, with a tab wherever a wide gap parts two words."""
    letters: list[str] = []
    end = baseline = 0.0
    for index in range(text.count_chars()):
        letter = chr(raw.FPDFText_GetUnicode(text, index))
        if not letter.isspace():
            left, bottom, right, top = text.get_charbox(index, loose=True)
            is_far = letters and left - end > COLUMN_GAP * (top - bottom)
            baseline = baseline if letters else bottom
            letters += ["\t"] * bool(is_far) + ["-" if letter in _HYPHENS else letter]
            end = right
        elif letters:
            letters.append(" ")
        if letter in f"\n{_HYPHENS}" and letters:
            yield _PrintedLine("".join(letters).strip().translate(_LIGATURES), baseline)
            letters = []
    yield from [_PrintedLine("".join(letters).strip().translate(_LIGATURES), baseline)] * bool(
        letters
    )


def _check_order(path: Path, lines: list[str]) -> None:
    """Refuses a PDF whose words would come out garbled or in the wrong order."""
    text = "\n".join(lines)
    if len(_RIGHT_TO_LEFT.findall(text)) > len(text) / 10:
        raise UnreadableError(path, f"{_ORIGINAL}, since a PDF jumbles right-to-left text")
    if len(_UNMAPPED.findall(text)) > 2:
        raise UnreadableError(path, f"{_ORIGINAL}, since its font does not name its letters")
    for cells in ([cell.strip() for cell in line.split("\t")] for line in lines if "\t" in line):
        has_speech = any(kind_of(cell) in ("speaker", "text") or role_of(cell) for cell in cells)
        is_remarked = any(map(NOTES.fullmatch, cells[1:])) and has_speech
        if is_remarked or sum(bool(role_of(cell)) and cell.isalpha() for cell in cells[-2:]) > 1:
            raise UnreadableError(path, f"{_ORIGINAL}, since it has several columns of text")


def _turns(pages: list[list[_PrintedLine]]) -> Iterator[Turn]:
    steps = [a.bottom - b.bottom for page in pages for a, b in pairwise(page)]
    step = min((gap for gap in steps if gap > 6), default=0)
    number = 0
    for page in pages:
        for n, line in enumerate(page):
            is_edge = len(pages) > 1 and not EDGE_LINES <= n < len(page) - EDGE_LINES
            is_apart = n > 0 and page[n - 1].bottom - line.bottom > PARAGRAPH_GAP * step
            style = LineStyle.PAGE_EDGE if is_edge else LineStyle.PLAIN
            yield Turn(line.text, line=(number := number + 1), style=style, is_apart=is_apart)
