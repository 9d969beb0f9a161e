"""Word documents, with turns in paragraphs or in a table, and tracked changes accepted."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.oxml.ns import qn

from deltaknn_cli.readers.cleaning import TIME
from deltaknn_cli.readers.columns import kind_of
from deltaknn_cli.readers.contents import Contents, Sheet, bare_text
from deltaknn_cli.readers.fields import NOTES
from deltaknn_cli.readers.formats import parsing
from deltaknn_cli.readers.limits import check_unpacked_size
from deltaknn_cli.readers.roles import role_of

_HEADING = re.compile(r"heading|title|subtitle", re.IGNORECASE)
_TIME_OR_NUMBER = re.compile(rf"[\[(]?{TIME}(?:\s*[-\u2013>]+\s*{TIME})?[\])]?|\d+\.?")
_TEAMS_CUE = re.compile(r"^[\d:.]+ --> [\d:.]+\n(.+)\n(?=.)(?![\d:.]+ --> )", re.MULTILINE)
_BREAKS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
# `Paragraph.text` leaves out tracked insertions, and `iter_inner_content` content controls.
_LIVE_RUNS = ".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:txbxContent)]/*"
_BLOCKS = ".//*[self::w:p or self::w:tbl][not(ancestor::w:tbl or ancestor::w:p)]"


def read(path: Path) -> Contents:
    with parsing(path, "Word"):
        check_unpacked_size(path)
        document = docx.Document(str(path))
        headings = {s.style_id for s in document.styles if _HEADING.match(s.name or "")}
        lines: list[str] = []
        sheets = []
        for block in document.element.body.xpath(_BLOCKS):
            if block.tag == qn("w:p"):
                text = _text(block)
                if block.style not in headings or role_of(text):
                    lines.append(text)
                elif NOTES.fullmatch(text.rstrip(": ")):
                    lines.append("Notes:")
            elif _lists_transcripts(rows := [_cells(row) for row in block.tr_lst]):
                sheets.append(Sheet(rows))
            else:
                lines += _turns(rows)
    return sheets or bare_text(_TEAMS_CUE.sub(r"\1: ", "\n".join(lines)))


def _text(paragraph: Any) -> str:
    return "".join(
        part.text or "" if part.tag == qn("w:t") else _BREAKS.get(part.tag, "")
        for part in paragraph.xpath(_LIVE_RUNS)
    )


def _cells(row: Any) -> list[str]:
    return ["\n".join(map(_text, cell.xpath(".//w:p"))).strip() for cell in row.tc_lst]


def _lists_transcripts(rows: list[list[str]]) -> bool:
    kinds = {kind_of(cell) for row in rows[:1] for cell in row}
    return bool(kinds & {"id", "participant"} and kinds & {"text", "text-like"})


def _turns(rows: list[list[str]]) -> Iterator[str]:
    kinds = [kind_of(cell) for row in rows[:1] for cell in row]
    if "speaker" in kinds:
        said = [i for i, kind in enumerate(kinds) if kind == "text"] or [
            i for i, kind in enumerate(kinds) if kind not in ("speaker", "remark")
        ]
        kept = [kinds.index("speaker"), *said]
        rows = [[row[i] for i in kept] if len(row) == len(kinds) else row for row in rows[1:]]
    for row in rows:
        cells = [cell for cell in row if cell]
        speech = [cell for cell in cells[:-1] if not _TIME_OR_NUMBER.fullmatch(cell)] + cells[-1:]
        if len(speech) > 1 and len(speech[0].split()) <= 4:
            speech[0] = speech[0].rstrip(":") + ":"
        yield " ".join(speech)
