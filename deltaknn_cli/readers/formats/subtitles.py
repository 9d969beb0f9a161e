"""SRT and WebVTT, as Whisper, WhisperX, Teams and Zoom write them."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from deltaknn_cli.readers.contents import Recording, Turn
from deltaknn_cli.readers.formats import damaged, parsing, text_of
from deltaknn_cli.readers.limits import check_characters

_VOICE = re.compile(r"<v(?:\.[\w.-]+)?\s([^<>]*)>")
_STYLE = re.compile(r"</?(?:[biuvc]|font|lang|ruby|rt)(?:[.\s][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}")
_VTT_BLOCK = re.compile(r"\A\s*(?:WEBVTT|NOTE|STYLE|REGION)|-->")
_NEW_SPEAKER = re.compile(r"\n(?=[^\n:]{1,40}:\s)")


def read(path: Path) -> Recording:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> Recording:
    import webvtt

    check_characters(text, str(path))
    lines = [line.strip() for line in text.strip().splitlines()]
    kind = "vtt" if lines and lines[0].startswith("WEBVTT") else "srt"
    with parsing(path, "subtitle"):
        cues = [cue.raw_text for cue in webvtt.WebVTT.from_buffer(lines, format=kind).captions]
    # The library passes over what it cannot parse.
    if len(cues) < sum("-->" in line for line in lines):
        raise damaged(path, "subtitle", "a cue has a malformed number or time")
    blocks = filter(str.strip, "\n".join(lines).split("\n\n"))
    if kind == "vtt" and not all(map(_VTT_BLOCK.search, blocks)):
        raise damaged(path, "subtitle", "an empty line cuts some text off from its cue")
    return Recording([turn for cue in _without_highlight_repeats(cues) for turn in _turns(cue)])


def _without_highlight_repeats(cues: list[str]) -> Iterator[str]:
    """`--highlight_words` repeats a cue as its underline moves on; a real repeat starts again."""
    previous, underlined = "", -1
    highlighted = any("<u>" in cue for cue in cues)
    for cue in cues:
        plain, position = " ".join(re.sub("</?u>", "", cue).split()), cue.find("<u>")
        if not highlighted or plain != previous or 0 <= position <= underlined:
            yield cue
            underlined = -1
        previous, underlined = plain, max(position, underlined)


def _turns(cue: str) -> Iterator[Turn]:
    unvoiced, *voiced = _VOICE.split(cue)
    for line in _NEW_SPEAKER.split(unvoiced):
        yield Turn(_plain(line))
    for speaker, text in zip(voiced[::2], voiced[1::2], strict=True):
        yield Turn(_plain(text), html.unescape(speaker))


def _plain(text: str) -> str:
    return html.unescape(_STYLE.sub("", text))
