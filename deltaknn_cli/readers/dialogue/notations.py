"""Rewrites programs' notations in a common one, and removes line numbers and page headers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

from deltaknn_cli.readers.contents import LineStyle, Turn
from deltaknn_cli.readers.dialogue.keywords import is_remark, is_short_and_open
from deltaknn_cli.readers.dialogue.speakers import is_value
from deltaknn_cli.readers.dialogue.timestamps import CLOCK

NUMBERED_SHARE = 0.5


def _timed_word(match: re.Match[str]) -> str:
    return f"[{match[1]} - {float(match[1]) + float(match[2]):.3f}] {match[3]}"


_NAME = r"(?:[A-Z][\w.,'-]* ){0,4}"
_Rewrite = str | Callable[[re.Match[str]], str]
_NOTATIONS: dict[str, tuple[str, _Rewrite]] = {
    "NIST STM": (r"^\S+ [A-B\d] (\S+) (\d+\.\d+) (\d+\.\d+) (?:<[^<>]*> )?", r"[\2 - \3] \1: "),
    "NIST CTM": (r"^\S+ [A-B\d] (\d{1,5}\.\d+) (\d{1,5}\.\d+) (\S+)(?: [\d.]+)?$", _timed_word),
    "named times": (
        r"^(?i:start[=:] ?(\d[\d.:]*)s?,? (?:stop|end)[=:] ?(\d[\d.:]*)s?,? "
        r"speaker[_=:] ?(\w+),?(?: text[=:])?)",
        r"[\1 - \2] \3:",
    ),
    "a name and a time in one bracket": (
        rf"^[\[(](?:([A-Z]\w*(?: \w+)?) ({CLOCK})|({CLOCK}) ([A-Z]\w*(?: \w+)?))[\])] ?(?=.)",
        r"[\2\3] \1\4: ",
    ),
    "pyannote": (r"(?<=\d\]) [A-Z_]{1,2}(?= SPEAKER_\d)", ""),
    "Speechmatics": (r"^SPEAKER: (\w+)$", r"\1:"),
    "TEI": (r'^<(?:u|turn) (?:who|speaker)="#?([^"<>]{1,40})"[^<>]{0,200}>', r"\1: "),
    "Transana": (r"^\xa4<(\d+)>", r"\1ms "),
    "Teams' initials": (r"^[A-Z]{2}(?=\n.{1,60}\n\d+ (?:minute|second))", ""),
    "Teams' times": (
        rf"^({_NAME})(?=\d\d? [ms])(?:(\d+) minutes? ?)?(?:(\d+) seconds?)?(?:{CLOCK})?$",
        lambda match: f"{match[1]}{match[2] or 0} minutes {match[3] or 0} seconds",
    ),
    "recognisers' tokens": (
        r"</(?:u|turn)>|\xa4<\d+>|%HESITATION\b|\[_(?:BEG|TT)_\d*\]|^\(speaker \?\)"
        r"|^(?:(?:whisper|ggml)_\w+: |system_info: |main: processing ).*"
        r"|<\|(?:\d+\.\d\d|startoftranscript|[a-z]{2}|transcribe|endoftext)\|>",
        " ",
    ),
}
_REWRITES = [(re.compile(pattern, re.MULTILINE), to) for pattern, to in _NOTATIONS.values()]
_LINE_NUMBER = re.compile(r"[\[(]?(\d{1,4})[.)\]]?(?:[ \t]+|$)")
_PAGE_NUMBER = re.compile(
    r"\W*(?:(?i:page|pg?|seite|p[aá]g(?:ina)?|sida|strona|стр(?:аница)?|sayfa)\.? \d{1,3}"
    r"(?: ?(?:\w{1,4}|/) ?\d{1,3})?|\d{1,3} ?/ ?\d{1,3}"
    r"|(?![a-z])[^\W\d]{4,10} \d\d? (?:[^\W\d]{1,3}|/) \d\d?|[-\u2013] ?\d{1,3} ?[-\u2013]"
    r"|第 ?\d+ ?[页頁].{0,8}|\d+ ?ページ)\W*"
)


def in_common_notation(turns: Sequence[Turn]) -> list[Turn]:
    """Rewrites every known notation as `[start - end] Name: words`. Each turn is one line."""
    text = written = "\n".join(turn.text for turn in turns)
    for pattern, rewrite in _REWRITES:
        text = pattern.sub(rewrite, text)
    if "noScribe" in text:
        # It writes a dot for each second of silence.
        text = re.sub(r"\((\.{1,20})\)", lambda dots: f"({len(dots[1])} seconds)", text)
    if text == written:
        return list(turns)
    lines = zip(turns, text.split("\n"), strict=True)
    return [turn._replace(text=re.sub(" +", " ", line).strip()) for turn, line in lines]


def without_furniture(turns: Sequence[Turn]) -> list[Turn]:
    """The turns without line numbers, page numbers and lines that recur at each page's edge."""
    turns = _without_line_numbers(turns)
    shapes = [re.sub(r"\d+", "0", turn.text) for turn in turns]
    counts = Counter(shapes)
    edges = {n for n, turn in enumerate(turns) if _is_page_number(turn)}
    edges |= {n for n, turn in enumerate(turns) if turn.style is LineStyle.PAGE_EDGE}
    furniture = {n for n in edges if _is_page_number(turns[n])}
    running = {shapes[n] for n in furniture}
    for n in {near for edge in edges for near in (edge - 1, edge, edge + 1)} - {-1, len(turns)}:
        if counts[shapes[n]] > 1 and _is_running_title(turns[n].text):
            running.add(shapes[n])
    kept: list[Turn] = []
    for n, turn in enumerate(turns):
        if shapes[n] not in running:
            # The space around a page's foot does not end a paragraph.
            is_cut = n and shapes[n - 1] in running and kept
            kept.append(turn._replace(is_apart=False) if is_cut else turn)
    return kept


def _is_page_number(turn: Turn) -> bool:
    if turn.start is not None or len(turn.text) > 120:
        return False
    *title, last = re.split(r"\t| [-\u2013\u2014|\xb7] (?=\D)|(?<=\S) (?=Page \d)", turn.text)
    is_bare = turn.text.isdigit() and (turn.is_apart or turn.style is LineStyle.PAGE_EDGE)
    is_titled = title and not re.match(r"[^:]{1,20}:.*[.?!]", turn.text)
    return is_bare or bool((is_titled or not title) and _PAGE_NUMBER.fullmatch(last))


def _is_running_title(text: str) -> bool:
    is_name = len(text.split()) < 3 and not any(map(str.isdigit, text))
    has_time = re.search(CLOCK, text)
    name, colon, rest = text.partition(":")
    if colon and len(name.split()) < 3:
        return is_value(rest.strip()) and not has_time
    return not (is_name or has_time) and (is_short_and_open(text) or is_remark(text))


def _without_line_numbers(turns: Sequence[Turn]) -> list[Turn]:
    """The turns without the numbers that open many lines and rise by a steady step."""
    numbered = {n: m for n, turn in enumerate(turns) if (m := _LINE_NUMBER.match(turn.text))}
    steps = [int(b[1]) - int(a[1]) for a, b in pairwise(numbered.values())]
    step, count = next(iter(Counter(steps).most_common(1)), (0, 0))
    span = max(numbered, default=0) - min(numbered, default=0) + 1
    is_steady = step in (1, 2, 5, 10) and count >= max(2, len(steps) * NUMBERED_SHARE)
    if not is_steady or len(numbered) * step < span * NUMBERED_SHARE:
        return list(turns)
    numbers = {int(number[1]) for number in numbered.values()}
    counted = {n: m for n, m in numbered.items() if {int(m[1]) - step, int(m[1]) + step} & numbers}
    return [
        turn._replace(text=turn.text[counted[n].end() :]) if n in counted else turn
        for n, turn in enumerate(turns)
    ]
