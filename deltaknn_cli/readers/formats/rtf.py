"""Rich text, as f4, MAXQDA, TextEdit and WordPad save it."""

import re
from collections.abc import Iterator
from pathlib import Path

from striprtf.striprtf import rtf_to_text

from deltaknn_cli.readers.contents import Contents
from deltaknn_cli.readers.formats import damaged, parsing, text_of
from deltaknn_cli.readers.formats.pages import Grid, PageElement, TextRun, contents_of, paragraph_of

SIGNATURE = re.compile(r"\s*\{\\rtf")

# The library gives plain text, so typefaces and tables pass through it as private characters.
_FACES = {
    "\ue000": (False, False),
    "\ue001": (True, False),
    "\ue002": (False, True),
    "\ue003": (True, True),
}
_MARKS = {face: mark for mark, face in _FACES.items()}
_CELL, _ROW, _IN_TABLE = "\ue004", "\ue005", "\ue006"
_TABLE_WORDS = {"cell": _CELL, "row": f"{_ROW}\\par ", "trowd": _IN_TABLE, "intbl": _IN_TABLE}
_HIDING = {"strike", "striked", "v", "deleted"}
_TOKEN = re.compile(r"\\(?P<word>[a-z]+)(?P<number>-?\d+)? ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL)


def read(path: Path) -> Contents:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> Contents:
    if not SIGNATURE.match(text):
        raise damaged(path, "RTF", "it does not begin as rich text does")
    with parsing(path, "RTF"):
        plain: str = rtf_to_text("".join(_marked(text)))  # type: ignore[no-untyped-call]
        plain = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return contents_of(list(_blocks(plain)), path)


def _marked(text: str) -> Iterator[str]:
    """The source without struck or hidden text, and with a mark where the typeface may change."""
    groups: list[set[str]] = [set()]
    is_new_face = False
    for token in _TOKEN.finditer(text):
        word, written = token["word"], token[0]
        if written in "{}":
            groups = [*groups[-99:], set(groups[-1])] if written == "{" else groups[:-1]
        elif word in ("b", "i", *_HIDING):
            (groups[-1].discard if token["number"] == "0" else groups[-1].add)(word)
        elif word == "plain":
            groups[-1] = set()
        elif word in _TABLE_WORDS:
            written = _TABLE_WORDS[word]
        elif word in (None, "u") and written not in ("\\*", "\\\n") and written.strip("\n"):
            mark = _MARKS["b" in groups[-1], "i" in groups[-1]] * is_new_face
            yield "" if groups[-1] & _HIDING else mark + written
            is_new_face = False
            continue
        is_new_face = True
        yield written
    if len(groups) != 1:
        raise ValueError("A group is never closed.")


def _blocks(text: str) -> Iterator[PageElement]:
    grid: Grid = []
    row = ""
    for line in text.split("\n"):
        if row or (_IN_TABLE in line and line.strip(_IN_TABLE)) or _CELL in line:
            row += f"{line}\n"
        else:
            yield from [grid] * bool(grid)
            yield paragraph_of(_runs(line))
            grid = []
        if _ROW in line:
            grid.append([re.sub("[\ue000-\ue006]", "", c).strip() for c in row.split(_CELL)[:-1]])
            row = ""
    yield grid
    yield paragraph_of(_runs(row))


def _runs(line: str) -> Iterator[TextRun]:
    first, *parts = re.split("([\ue000-\ue003])", re.sub("[\ue004-\ue006]", "", line))
    yield TextRun(first)
    yield from (
        TextRun(text, *_FACES[mark]) for mark, text in zip(parts[::2], parts[1::2], strict=True)
    )
