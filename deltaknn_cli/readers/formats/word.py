"""Word documents as a reader sees them: tracked changes accepted, struck and hidden text gone."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import docx
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml.ns import qn

from deltaknn_cli.readers.contents import Contents
from deltaknn_cli.readers.dialogue.roles import role_of
from deltaknn_cli.readers.formats import parsing
from deltaknn_cli.readers.formats.pages import (
    PageElement,
    PageParagraph,
    TextRun,
    contents_of,
    paragraph_of,
)
from deltaknn_cli.readers.limits import MAX_COLUMNS, check_xml_size

_HEADING = re.compile(r"heading|title|subtitle|caption", re.IGNORECASE)
_BREAKS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_PARAGRAPH, _TABLE, _ROW, _CELL = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc"))
_RUN, _TEXT, _VALUE = map(qn, ("w:r", "w:t", "w:val"))
_UNSEEN = set(map(qn, ("w:del", "w:moveFrom", "w:txbxContent", "w:pPr", "w:rt")))
_HIDING = set(map(qn, ("w:strike", "w:dstrike", "w:vanish")))
_OFF = ("0", "false", "off")


def read(path: Path) -> Contents:
    with parsing(path, "Word"):
        with ZipFile(path) as archive:
            check_xml_size(archive)
        document = _WordDocument(path)
        blocks = list(document.blocks(document.body))
    return contents_of(blocks, path)


class _WordDocument:
    """The paragraphs and tables of a Word document, with their styles and list labels resolved."""

    def __init__(self, path: Path) -> None:
        document = docx.Document(str(path))
        self.body = document.element.body
        self._styles = {style.style_id: style for style in document.styles}
        lists = (r for r in document.part.rels.values() if r.reltype == RELATIONSHIP_TYPE.NUMBERING)
        self._labels = {key: label for r in lists for key, label in _labels(r.target_part.element)}

    def blocks(self, element: Any) -> Iterator[PageElement]:
        for block in _live(element, {_PARAGRAPH, _TABLE}):
            if block.tag == _PARAGRAPH:
                yield self._paragraph(block)
            elif block.find(f".//{_TABLE}") is not None:
                # The outer table only lays the page out.
                yield from self.blocks(block)
            else:
                yield [list(self._cells(row)) for row in _live(block, {_ROW})]

    def _cells(self, row: Any) -> Iterator[str]:
        for cell in _live(row, {_CELL}):
            yield "\n".join(self._paragraph(p).text for p in _live(cell, {_PARAGRAPH})).strip()
            yield from [""] * min(cell.grid_span - 1, MAX_COLUMNS)

    def _paragraph(self, paragraph: Any) -> PageParagraph:
        style = self._styles.get(paragraph.style)
        name = style.name or "" if style else ""
        runs = filter(None, (self._run(run, paragraph.style) for run in _live(paragraph, {_RUN})))
        label = self._label(paragraph) or (self._label(style.element) if style else "")
        return paragraph_of(runs, bool(_HEADING.match(name)), label or name * bool(role_of(name)))

    def _label(self, element: Any) -> str:
        if (numbering := element.find(f"{qn('w:pPr')}/{qn('w:numPr')}")) is None:
            return ""
        values = {child.tag: child.get(_VALUE) for child in numbering}
        return self._labels.get((values.get(qn("w:numId")), values.get(qn("w:ilvl"), "0")), "")

    def _run(self, run: Any, paragraph_style: str | None) -> TextRun | None:
        styles = (
            self._styles[n].element for n in (paragraph_style, run.style) if n in self._styles
        )
        settings = {
            setting.tag: setting.get(_VALUE)
            for element in (*styles, run)
            for setting in element.iterfind(f"{qn('w:rPr')}/*")
        }
        on = {tag for tag, value in settings.items() if value not in _OFF}
        parts = _live(run, {_TEXT, *_BREAKS})
        text = "".join(_BREAKS.get(part.tag) or part.text or "" for part in parts)
        is_footnote = settings.get(qn("w:vertAlign")) == "superscript" and text.strip().isdigit()
        return (
            None if on & _HIDING or is_footnote else TextRun(text, qn("w:b") in on, qn("w:i") in on)
        )


def _labels(numbering: Any) -> Iterator[tuple[tuple[str | None, str | None], str]]:
    """By list and level, the words that Word puts before an item, such as `Interviewer:`."""
    kinds = {kind.get(qn("w:abstractNumId")): kind for kind in numbering.iter(qn("w:abstractNum"))}
    for instance in numbering.iter(qn("w:num")):
        kind = kinds.get(instance.find(qn("w:abstractNumId")).get(_VALUE))
        for label in (
            *(() if kind is None else kind.iter(qn("w:lvlText"))),
            *instance.iter(qn("w:lvlText")),
        ):
            # A bullet may be the letter `o` in some font.
            words = re.sub(r"%\d|^o$", "", label.get(_VALUE, ""))
            yield (instance.get(qn("w:numId")), label.getparent().get(qn("w:ilvl"))), words


def _live(element: Any, tags: set[str]) -> Iterator[Any]:
    """The elements with these tags that a reader sees.

    The library's own walks leave out tracked insertions and content controls.
    """
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _live(child, tags)
