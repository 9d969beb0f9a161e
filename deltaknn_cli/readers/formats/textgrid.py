"""Praat TextGrids, long or short: a tier per speaker, or an aligner's words and phones."""

import re
from pathlib import Path

from praatio.utilities.textgrid_io import parseTextgridStr

from deltaknn_cli.readers.contents import Recording
from deltaknn_cli.readers.formats import damaged, parsing, text_of
from deltaknn_cli.readers.formats.tiers import Tier, recording_of

_SILENCE = {"sil", "sp", "spn", "<eps>", "<p:>", "#"}
_SHORT_SIZE = re.compile(r'"IntervalTier"\s+"(?:[^"]|"")*"\s+\S+\s+\S+\s+(\d+)')
_LONG_SIZE = re.compile(r"intervals: size = (\d+)")


def read(path: Path) -> Recording:
    text = text_of(path) + "\n"
    with parsing(path, "TextGrid"):
        tiers = parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
        intervals = [(t["name"], t["entries"]) for t in tiers if t["class"] == "IntervalTier"]
    # The library returns what it has when a file ends early.
    sizes = [int(size) for size in _LONG_SIZE.findall(text) or _SHORT_SIZE.findall(text)]
    declared = re.search(r"<exists>\s+(?:size = )?(\d+)", text)
    if (
        not declared
        or int(declared[1]) != len(tiers)
        or sizes != [len(entries) for _, entries in intervals]
        or text.count('"') % 2
    ):
        raise damaged(path, "TextGrid")
    return recording_of(
        [
            Tier(name, [label for _, _, label in entries if label not in _SILENCE])
            for name, entries in intervals
        ]
    )
