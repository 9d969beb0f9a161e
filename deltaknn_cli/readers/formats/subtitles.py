"""SRT and WebVTT. Subtitle libraries pass over a cue that they cannot parse, or an empty one."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from deltaknn_cli.readers.contents import ParsedTranscript, Turn
from deltaknn_cli.readers.dialogue.roles import role_of
from deltaknn_cli.readers.dialogue.timestamps import CLOCK, seconds
from deltaknn_cli.readers.formats import damaged, text_of
from deltaknn_cli.readers.limits import check_text

SIGNATURE = re.compile(r"\s*+(?:WEBVTT|\d+\s+[\d:,.]+ --> )")

_TIMES = re.compile(rf"({CLOCK}) ?--> ?({CLOCK})(?:\s.*)?")
_VOICE = re.compile(r"<v(?:\.([\w.-]{1,60}))?(?:\s([^<>]*))?>")
_STYLE = re.compile(r"</?(?:[biuvc]|font|lang|ruby|rt)(?:[.\s][^<>]*)?>|<[\d:.]+>|\{\\[^{}]*\}")
_NO_CUE = re.compile(r"WEBVTT|NOTE|STYLE|REGION")
_WEBEX_SPEAKER = re.compile(r'\d+ "([^"]+)" \(\d+\)')
_CLASS_AS_VOICE = re.compile(r"<c(?=\.([\w-]{1,30})>)", re.IGNORECASE)
_NEW_SPEAKER = re.compile(r"\n(?=[^\n:]{1,40}:\s|- |>>)")


def read(path: Path) -> ParsedTranscript:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> ParsedTranscript:
    check_text(text, path)
    cues = list(_cues([line.strip() for line in text.split("\n")], path))
    if not cues and not text.lstrip().startswith("WEBVTT"):
        raise damaged(path, "subtitle", "it has no cue")
    return ParsedTranscript(
        [turn for cue in _without_highlight_repeats(cues) for turn in _turns(cue)]
    )


def _cues(lines: list[str], path: Path) -> Iterator[Turn]:
    """The cues, whose text runs from their times to an empty line or the next cue's number."""
    cue, cue_lines, is_aside, above = None, list[str](), False, ""
    for number, (line, below) in enumerate(zip([*lines, ""], [*lines[1:], "", ""], strict=True), 1):
        is_number = "-->" in below and (cue is None or line.isdigit() or cue_lines == [""])
        times = _TIMES.fullmatch(line)
        if cue and (times or is_number or not (line or _is_text_to_come(cue_lines, below))):
            yield cue._replace(text="\n".join(cue_lines))
            cue, cue_lines = None, []
        is_aside = bool(line and not cue and (is_aside or _NO_CUE.match(line)))
        if times:
            cue = Turn("", _speaker_in_id(above), seconds(times[1]), seconds(times[2]), number + 1)
        elif "-->" in line and not is_aside:
            raise damaged(path, "subtitle", f"line {number} has a malformed time")
        elif cue:
            cue_lines.append(line)
        elif line and not (is_number or is_aside):
            raise damaged(path, "subtitle", f"an empty line cuts line {number} off from its cue")
        above = line


def _speaker_in_id(cue_id: str) -> str:
    if named := _WEBEX_SPEAKER.fullmatch(cue_id):
        return named[1]
    return cue_id if role_of(cue_id) else ""


def _is_text_to_come(cue_lines: list[str], below: str) -> bool:
    """Whether a cue's text is still to come.

    An empty line after the times ends an empty cue, unless plain words follow it.
    """
    return not any(cue_lines) and " " in below and not ("-->" in below or _NO_CUE.match(below))


def _without_highlight_repeats(cues: list[Turn]) -> list[Turn]:
    """The cues without Whisper's repeats.

    `--highlight_words` repeats a cue as its underline moves on; a real repeat starts again.
    """
    kept: list[Turn] = []
    previous, underlined = None, -1
    highlighted = any("<u>" in cue.text for cue in cues)
    for cue in cues:
        plain, position = " ".join(re.sub("</?u>", "", cue.text).split()), cue.text.find("<u>")
        if not highlighted or plain != previous or 0 <= position <= underlined:
            kept.append(cue)
            underlined = -1
        kept[-1] = kept[-1]._replace(end=cue.end)
        previous, underlined = plain, max(position, underlined)
    return kept


def _turns(cue: Turn) -> Iterator[Turn]:
    unvoiced, *voiced = _VOICE.split(
        _CLASS_AS_VOICE.sub(lambda tag: "<v" if role_of(tag[1]) else "<c", cue.text)
    )
    for line in _NEW_SPEAKER.split(unvoiced):
        yield cue._replace(text=_plain(line))
    for style, name, text in zip(voiced[::3], voiced[1::3], voiced[2::3], strict=True):
        yield cue._replace(text=_plain(text), speaker=html.unescape(name or style or ""))


def _plain(text: str) -> str:
    return html.unescape(_STYLE.sub("", text))
