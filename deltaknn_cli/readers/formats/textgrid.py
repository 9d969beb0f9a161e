"""Praat TextGrids. Long or short, one is a stream of values, and all else in it is comment."""

import re
from collections.abc import Iterator
from pathlib import Path

from deltaknn_cli.readers.contents import ParsedTranscript, Turn
from deltaknn_cli.readers.formats import damaged, parsing, text_of
from deltaknn_cli.readers.formats.tiers import MAX_ANNOTATIONS, Tier, transcript_of_tiers
from deltaknn_cli.readers.limits import check

SIGNATURE = re.compile(r'\s*+(?:File type = )?"ooTextFile')

_SILENCE = {"{B_TRANS}", "{E_TRANS}", "sil", "sp", "spn", "<eps>", "<p:>", "#"}
_VALUE = re.compile(
    r'(?P<value>"(?:[^"]++|"")*+"|(?<![^\s=])-?\.?\d[\d.eE+-]*+(?![^\s!])|<exists>)|!.*|(?P<open>")'
)


def read(path: Path) -> ParsedTranscript:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> ParsedTranscript:
    values = _values(text, path)
    with parsing(path, "TextGrid"):
        _, kind, _, _, _, size = (next(values) for _ in range(6))
        if kind != "TextGrid":
            raise damaged(path, "TextGrid", "Praat must save it as a text file or a short one")
        tiers = [_tier(values) for _ in range(int(size))]
        if next(values, None) is not None:
            raise damaged(path, "TextGrid", "it has more intervals or tiers than it declares")
    return transcript_of_tiers(tiers)


def _values(text: str, path: Path) -> Iterator[str]:
    for count, match in enumerate(_VALUE.finditer(text)):
        check(count // 3, MAX_ANNOTATIONS, "intervals", path)
        if match["open"]:
            raise damaged(path, "TextGrid")
        if value := match["value"]:
            yield value[1:-1].replace('""', '"') if value[0] == '"' else value


def _tier(values: Iterator[str]) -> Tier:
    kind, name, _, _, size = (next(values) for _ in range(5))
    width = 3 if kind == "IntervalTier" else 2
    items = [[next(values) for _ in range(width)] for _ in range(int(size))]
    intervals = items if kind == "IntervalTier" else []
    turns = (Turn(text.strip(), "", float(start), float(end)) for start, end, text in intervals)
    return Tier(name, [turn for turn in turns if turn.text and turn.text not in _SILENCE])
