"""Removes what a transcriber or a recogniser put around the words that were said."""

import html
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from deltaknn_cli.core.times import Pause
from deltaknn_cli.readers.cleaning import STRAIGHT_APOSTROPHES, UNSPACED, folded_words
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.dialogue.keywords import (
    CREDIT,
    ENDING,
    EVENT,
    NOTES,
    OPENER,
    is_assent,
    is_instruction,
    is_remark,
)
from deltaknn_cli.readers.dialogue.roles import Role, role_among_speakers
from deltaknn_cli.readers.dialogue.timestamps import STAMP, seconds

# Marks give these no length, so they get that of a typical short, medium and long pause.
UNTIMED_PAUSES = {".": 0.3, "..": 1.0, "...": 2.5}

_BRACKETS = "()[]<>{}*（）【】［］〔〕＜＞"
_BEST_GUESS = re.compile(r"\??(\w[\w' -]{0,40}?) ?[?？]|\?(\w[\w' -]{0,40})")
_LENGTH = r"\d+(?:[.,]\d+)?(?: ?s(?:e[ckg]\w*)?\.?| ?min(?:utes?)?)|\d+\.\d+"
_MARK = re.compile(rf"{STAMP}|{_LENGTH}|[\W\d]*|x+|h+|\d+(?:[.,]\d+)? ?\w{{1,8}}\.?")
_PAUSE = re.compile(rf"(?:(?P<size>\w+) )?pauses?|(?P<dots>\.+)|(?P<length>{_LENGTH})")
_TIMED_PAUSE = re.compile(rf"(?=.*(?:paus|silence))\D*(?P<length>{_LENGTH})\D*")
_TAG = re.compile(
    r"<(?P<closes>/)?(?P<name>[A-Za-z][\w-]{2,40})(?: \w+=[^<>]{1,80}?)? ?(?P<lone>/)?>"
)
_ANNOTATION = re.compile(
    r"(?=[(（\[<＜{【［〔*#xXyYwW\d])(?:\(\([^()]{0,300}\)\)|[(（][^()（）]{0,300}[)）]|\[[^\[\]]{0,300}\]|[<＜][^<>＜＞]{1,60}[>＞]"
    rf"|\{{[^{{}}]{{1,300}}\}}|[【［〔][^【［〔】］〕]{{1,300}}[】］〕]|\*[^*\s][^*]{{0,60}}\*|#{STAMP}#"
    r"|(?P<unheard>(?<!\S)(?:(?i:x{3,}|yyy|www)|\d\d?:\d\d:\d\d(?:[.,-]\d+)?)(?=[.,?!]*(?:\s|$))))"
)
# Conversation analysts mark drawn-out sounds, breaths, pitch, loudness and the manner of a stretch.
_PROSODY = re.compile(
    r"(?<=[^\W\d_]):+(?=[a-zß-ÿ]{1,4}\b)|(?<=[^\W\d_])::+"
    r"| [.°·]h+(?=[.,?!](?!\w))|(?<!\S)[.°·]h+\b|\bh+°|(?<!\d)°|[↑↓](?!\d)"
)
_MAY_BE_PROSODY = re.compile(r"[:°·↑↓]|\.h")
_ENTITY = re.compile(r"&(?:nbsp|amp|quot|apos|#39);")
_MANNER = re.compile(r"<<[^<>]{1,30}>([^<>]*)>|\*\*([^*]{1,200})\*\*")
_GAP = "\0"
_GAP_BEFORE_PUNCTUATION = re.compile(
    rf"(?=[.?!, {_GAP}])(?:(?P<ended>[.?!])|,)? ?(?:{_GAP} ?){{1,9}}(?P<after>[,.?!]+)"
)
_GAP_WITHOUT_SPACES = re.compile(rf"(?<=[{UNSPACED}，。、]){_GAP}+(?=[{UNSPACED}，。、])")
_SPACED_LETTER = re.compile(rf"[^\W\d_{UNSPACED}\uac00-\ud7af]")


class AnnotationCleaner:
    """Removes one transcript's bracketed remarks, and keeps brackets that hold speech."""

    def __init__(self, turns: Sequence[Turn], spoken: bool, keep_doubtful: bool | None) -> None:
        self._spoken, self._keep_doubtful = spoken, keep_doubtful
        self._text = "\n".join(turn.text for turn in turns)
        brackets = [bracket[0] for bracket in _ANNOTATION.finditer(self._text)]
        self._for_events = {
            _opening(bracket) for bracket in brackets if EVENT.search(_inside(bracket))
        }
        squares = (_inside(bracket) for bracket in brackets if bracket[0] == "[")
        self._marks_overlaps = "((" in self._for_events or any(map(is_assent, squares))
        # CHAT's mark for an unclear word is how Polish spells `um`.
        self._is_polish = bool(re.search("[ąęłśż]", self._text))
        self._doubtful: set[str] = set()

    def clean(self, text: str) -> tuple[str, tuple[Pause, ...]]:
        """The text without its annotations, and the pauses that they mark.

        In writing `xxx`, `(10:30)` and curly apostrophes are the author's own, so they stay.
        """
        lengths: list[float | None] = []

        def gap(match: re.Match[str]) -> str:
            if (kept := self._replacement(match)) is not None:
                return kept
            lengths.append(_pause_length(_inside(match[0])) if self._spoken else None)
            return _GAP

        if self._spoken:
            text = _without_tags(_MANNER.sub(r"\1\2", text)).translate(STRAIGHT_APOSTROPHES)
            text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
            text = _PROSODY.sub("", text) if _MAY_BE_PROSODY.search(text) else text
        text = _ANNOTATION.sub(gap, text)
        pauses, before = [], 0
        for index, (part, length) in enumerate(zip(text.split(_GAP), lengths, strict=False)):
            before += len((part.lstrip(" ,.?!") if index else part).split())
            pauses += [Pause(before, length)] if length else []
        if lengths:
            text = _GAP_BEFORE_PUNCTUATION.sub(_one_mark, text)
            text = (text if text.isascii() else _GAP_WITHOUT_SPACES.sub("", text)).replace(
                _GAP, " "
            )
        return " ".join(text.split()), tuple(pauses)

    def doubts(self, turns: Sequence[Turn]) -> Iterator[tuple[Turn, int]]:
        """The places in cleaned turns where brackets may or may not hold speech."""
        for turn in turns if self._doubtful else ():
            doubtful = (f for f in _ANNOTATION.finditer(turn.text) if f[0] in self._doubtful)
            yield from ((turn, match.start()) for match in doubtful)

    def _replacement(self, match: re.Match[str]) -> str | None:
        """What stands in the bracket's place, or None if it held no speech."""
        written, inside = match[0], _inside(match[0])
        if not self._spoken:
            is_event = written[0] in "[<" and " " not in inside and EVENT.match(inside)
            return None if is_event or inside in ("blank audio", "no speech") else written
        if _is_typed_text(match, self._text) or (inside == "yyy" and self._is_polish):
            return written
        if match["unheard"] or _is_no_speech(inside):
            return None
        if guess := _BEST_GUESS.fullmatch(written.strip(_BRACKETS)):
            return guess[1] or guess[2]
        opening = _opening(written)
        if opening == "(" and _is_speech(inside, match.string[match.end() :]):
            return written
        is_plain = (opening in "(({【［〔" and opening != "(") or (
            opening == "<" and " " not in inside
        )
        is_usual = opening in self._for_events or opening == "["
        if is_plain or (is_usual and not (opening == "[" and self._may_overlap(inside))):
            return None
        if self._keep_doubtful is None:
            self._doubtful.add(" ".join(written.split()))
            return written
        return written.strip(_BRACKETS) if self._keep_doubtful else None

    def _may_overlap(self, inside: str) -> bool:
        return self._marks_overlaps or bool(OPENER.match(inside))


def _opening(written: str) -> str:
    return "((" if written.startswith("((") else written[0].replace("（", "(").replace("＜", "<")


def _inside(written: str) -> str:
    return " ".join(written.strip(f"{_BRACKETS}#").replace("_", " ").casefold().split())


def _is_typed_text(match: re.Match[str], transcript: str) -> bool:
    """Whether brackets are part of the text.

    `goin(g)`, `SUM(A1)`, `<|x|>` and `[b]` with its `[/b]` are no remarks.
    """
    written, text = match[0], match.string
    beside = text[max(match.start() - 1, 0) : match.start()] + text[match.end() : match.end() + 1]
    is_in_a_word = _SPACED_LETTER.search(beside) and written[0] == "(" and len(written) <= 5
    is_closed = f"{written[0]}/{written[1:]}" in transcript[:100_000]
    is_code = written[0] in "[<" and (written[1] in "/|" or written == "[SPEAKER_TURN]")
    is_code |= written[0] == "{" and "{{" in text
    return bool(is_in_a_word and written[1:-1].isalnum()) or is_closed or is_code


@lru_cache(maxsize=4096)
def _is_no_speech(inside: str) -> bool:
    name, colon, _ = inside.partition(":")
    is_aside = colon and (role_among_speakers(name) is Role.OTHER or NOTES.fullmatch(name))
    is_known = _MARK.fullmatch(inside) or EVENT.search(inside) or ENDING.fullmatch(inside)
    is_about = (CREDIT.search(inside) or is_remark(inside)) and not OPENER.match(inside)
    return bool(is_aside or is_known or is_about or is_instruction(inside))


def _is_speech(inside: str, following: str) -> bool:
    """Whether brackets hold an aside such as `(I think)`, or a false start that is said again."""
    words = folded_words(inside)
    is_restarted = bool(words) and words[:1] == folded_words(following[:30])[:1]
    return is_restarted or bool(re.match(r"(?:i|u+[hm]+|e+rm?|[eä]+h+m*|euh|ich|je|yo)\b", inside))


def _without_tags(text: str) -> str:
    """The text without XML-like tags.

    `<UNSURE>words</UNSURE>` were said, and `<UNIN/>` stands for what was not heard.
    """
    closed = {tag["name"] for tag in _TAG.finditer(text) if tag["closes"]}

    def untagged(tag: re.Match[str]) -> str:
        if tag["lone"] or (tag["name"].isupper() and tag["name"] not in closed):
            return "<pause>" if tag["name"].lower() == "pause" else "<unk>"
        return "" if tag["name"] in closed else tag[0]

    return _TAG.sub(untagged, text)


def _one_mark(gap: re.Match[str]) -> str:
    """The punctuation mark to keep where an annotation stood.

    `a boy, [laughs].` ends as `a boy.`, and `a boy. [laughs].` does too.
    """
    return "" if gap.start() == 0 else gap["ended"] or gap["after"]


def _pause_length(inside: str) -> float | None:
    if not (match := _TIMED_PAUSE.fullmatch(inside) or _PAUSE.fullmatch(inside)):
        return None
    if match["length"]:
        return seconds(match["length"].rstrip("."))
    dots = {"short": ".", "brief": ".", "long": "..."}.get(match["size"], "..")
    return UNTIMED_PAUSES.get(match["dots"] or dots)
