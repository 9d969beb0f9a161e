"""LibreOffice's text documents, without comments, footnotes, deletions, struck or hidden text."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from zipfile import ZipFile

from odfdo import Document, Element, Style

from deltaknn_cli.readers.contents import Contents
from deltaknn_cli.readers.formats import parsing
from deltaknn_cli.readers.formats.pages import (
    PageElement,
    PageParagraph,
    TextRun,
    contents_of,
    paragraph_of,
)
from deltaknn_cli.readers.limits import MAX_NESTING, check_xml_size

_PARAGRAPHS = ("text:p", "text:h")
_BREAKS = {"text:s": " ", "text:tab": "\t", "text:line-break": "\n"}
_UNSEEN = (
    *("office:annotation", "text:note", "text:tracked-changes", "draw:frame", "text:ruby-text"),
    *("text:hidden-text", "text:table-of-content"),
)

Typeface = dict[str, object]


def read(path: Path) -> Contents:
    with parsing(path, "OpenDocument"):
        with ZipFile(path) as archive:
            check_xml_size(archive)
        text = _OpenDocument(Document(path))
        blocks = list(text.blocks(text.body))
    return contents_of(blocks, path)


class _OpenDocument:
    """The paragraphs and tables of an OpenDocument text, with their styles resolved."""

    def __init__(self, document: Document) -> None:
        self.body = document.body
        self._document = document
        self._lineage = cache(self._styles)

    def blocks(self, element: Element) -> Iterator[PageElement]:
        for block in _live(element, (*_PARAGRAPHS, "table:table")):
            if block.tag in _PARAGRAPHS:
                yield self._paragraph(block)
            elif any(_live(block, ("table:table",))):
                # The outer table only lays the page out.
                yield from self.blocks(block)
            else:
                yield [list(self._cells(row)) for row in _live(block, ("table:table-row",))]

    def _cells(self, row: Element) -> Iterator[str]:
        for cell in row.children:
            text = "\n".join(self._paragraph(p).text for p in _live(cell, _PARAGRAPHS)).strip()
            yield from [text] * min(
                int(str(cell.get_attribute("table:number-columns-repeated") or 1)), 99
            )

    def _paragraph(self, paragraph: Element) -> PageParagraph:
        styles = self._lineage("paragraph", str(paragraph.get_attribute("text:style-name")))
        is_title = any(name.startswith(("Title", "Subtitle", "Heading")) for name in styles)
        return paragraph_of(self._runs(paragraph, {}), paragraph.tag == "text:h" or is_title)

    def _runs(self, element: Element, outer: Typeface) -> Iterator[TextRun]:
        family = "paragraph" if element.tag in _PARAGRAPHS else "text"
        styles = self._lineage(family, str(element.get_attribute("text:style-name")))
        face = outer | {
            key: v for properties in reversed(styles.values()) for key, v in properties.items()
        }
        is_struck = face.get("style:text-line-through-style", "none") != "none"
        is_seen = not is_struck and face.get("text:display") != "none"
        looks = face.get("fo:font-weight") == "bold", face.get("fo:font-style") == "italic"
        yield TextRun(_spaced(element.text) * is_seen, *looks)
        for child in element.children:
            if child.tag in _BREAKS:
                yield TextRun(_BREAKS[child.tag], *looks)
            elif child.tag not in _UNSEEN:
                yield from self._runs(child, face)
            yield TextRun(_spaced(child.tail) * is_seen, *looks)

    def _styles(self, family: str, name: str) -> dict[str, Typeface]:
        """A style and those that it is based on, each with what it sets."""
        styles: dict[str, Typeface] = {}
        while name not in styles and len(styles) < MAX_NESTING:
            style = self._document.get_style(family, name)
            if not isinstance(style, Style):
                return styles | {name: {}}
            styles[name] = dict(style.get_properties("text") or {})
            name = str(style.get_attribute("style:parent-style-name"))
        return styles


def _spaced(text: str | None) -> str:
    """The text with a space for each line break of the XML."""
    return (text or "").replace("\n", " ")


def _live(element: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    for child in element.children:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _live(child, tags)
