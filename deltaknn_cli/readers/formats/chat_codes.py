"""A CHAT utterance as it was spoken. CHAT libraries drop the disfluency that matters here."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, groupby, pairwise

from deltaknn_cli.core.times import Pause, TimedSpan
from deltaknn_cli.core.transcripts import Disfluency, DisfluencyKind
from deltaknn_cli.readers.cleaning import STRAIGHT_APOSTROPHES, one_line, without_symbols
from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.dialogue.annotations import UNTIMED_PAUSES
from deltaknn_cli.readers.dialogue.timestamps import seconds
from deltaknn_cli.readers.limits import MAX_NESTING

MAX_REPEATED_LETTERS = 10_000

# Each lookahead only spares the pattern from being tried at every letter.
_BULLET = re.compile(
    r"(?=[\x15\u2022\xb7\d])(?:\x15[^\x15]*\x15|[\x15\u2022\xb7]?\b\d+_\d+\b[\x15\u2022\xb7]?)"
)
_MILLISECONDS = re.compile(r"(?=\d)(?<!\d)(\d{1,9})_(\d{1,9})-?[\x15\u2022\xb7]")
_TIMED_WORD = re.compile(
    r"(?<![^\s\x15])([^\s\x15]++)\s*+[\x15\u2022](\d{1,9})_(\d{1,9})[\x15\u2022]"
)
# Overlaps and phonological groups enclose words without changing them.
_GROUPING = re.compile(r"[\u2308-\u230b]\d?|[\u2039\u203a\u3014\u3015]")
_TOKEN = re.compile(
    r"""(?=\S)(?:
        (?P<plain>[a-z]++(?!\S))
      | (?P<code>\[[^\[\]]*\])
      | (?P<terminator>\+[./"!]*[.?!](?!\w))
      | (?P<linker>\+[<^,+"\u2248\u224b])
      | (?P<pause>\([\d:.]+\) | \#[\w#]*)
      | (?P<bracket>[<>\[\]])
      | (?P<punctuation>[.?!]+|[,;\u2021\u201e])
      | (?P<word>(?:[^\s<>\[\](,;.?!\u2021\u201e]++ | \((?![\d:.]+\)) | [.,](?=\w))+)
    )""",
    re.VERBOSE,
)
_WIDE_MARKS = str.maketrans({"\u3002": " . ", "\uff1f": " ? ", "\uff01": " ! ", "\uff0c": " , "})
_PUNCTUATION = frozenset((",", ";", ".", "?", "!", "..."))
_REPEAT = re.compile(r"\[\s*[xX\xd7]\s*(\d{1,9})\s*\]")
_RETRACINGS: dict[str, DisfluencyKind] = {
    "[/]": "repetition",
    **dict.fromkeys(("[//]", "[///]", "[/-]", "[/?]"), "revision"),
}
_UNSAID = re.compile(r"&[=*{}].*|\*?00?(?!\d).*|(?:xxx?|yyy?|www)(?:@.*)?", re.IGNORECASE)
_UNHEARD = re.compile(r"\b(?:xxx|yyy)\b", re.IGNORECASE)
_FORM_MARKER = re.compile(r"^&[-+~]?|[@$].*")
_WORD_BREAK = re.compile(r"[+_\u21ab]")
_UNMISTAKABLE = re.compile(r"(?<!\S)(?:&[-+=][a-z]|&u[hm]\b|\[/{1,3}\]|\[[+:=*] |\[x \d|\+\.\.\.)")


def has_chat_codes(text: str) -> bool:
    return bool(_UNMISTAKABLE.search(text))


class CodeError(ValueError):
    """An error in an utterance's CHAT codes. Its message completes "the utterance ..."."""


def as_spoken(turn: Turn) -> Turn:
    """The turn without its codes, and with the times and pauses that they give."""
    utterance = _BULLET.sub(" ", turn.text) if "_" in turn.text else turn.text.replace("\x15", " ")
    if not utterance.isascii():
        utterance = _GROUPING.sub("", utterance.translate(_WIDE_MARKS))
    tokens, pauses, marks = _spoken_tokens(utterance)
    text, start, end, words = _joined(tokens), turn.start, turn.end, turn.words
    if bullets := _MILLISECONDS.findall(turn.text):
        start, end = int(bullets[0][0]) / 1000, int(bullets[-1][1]) / 1000
        words = timed_words(turn.text) if len(bullets) >= len(text.split()) > 1 else words
    if words and _UNHEARD.search(utterance):
        words = tuple(_with_unheard(words, utterance, start, end))
    return turn._replace(text=text, start=start, end=end, words=words, pauses=pauses, marks=marks)


def timed_words(tier: str) -> tuple[TimedSpan, ...]:
    """The timed words of a tier.

    What was not understood has no text, and is kept because it was no silence.
    """
    return tuple(
        TimedSpan(int(start) / 1000, int(end) / 1000, " ".join(letters))
        for word, start, end in _TIMED_WORD.findall(tier)
        if (letters := _pronounced(word)) or _UNHEARD.fullmatch(word)
    )


def _with_unheard(
    words: Sequence[TimedSpan], utterance: str, start: float | None, end: float | None
) -> Iterator[TimedSpan]:
    """Gives `xxx` the whole gap that it lies in, as `%wor` leaves it out and it was no pause."""
    tokens = (match[0] for match in _TOKEN.finditer(utterance) if match["plain"] or match["word"])
    said = (" ".join(_pronounced(t)) for t in tokens if _pronounced(t) or _UNHEARD.fullmatch(t))
    runs = ["^", *(word.casefold() for word, _ in groupby(said)), "$"]
    flanks = {(runs[n - 1], runs[n + 1]) for n, word in enumerate(runs) if not word}
    first = TimedSpan(0, words[0].start if start is None else start, "^")
    last = TimedSpan(words[-1].end if end is None else end, 0, "$")
    for before, after in pairwise([first, *words, last]):
        if (before.text.casefold(), after.text.casefold()) in flanks and before.end < after.start:
            yield TimedSpan(before.end, after.start)
        if after is not last:
            yield after


def _spoken_tokens(utterance: str) -> tuple[list[str], tuple[Pause, ...], tuple[Disfluency, ...]]:
    tokens: list[str] = []
    pauses: list[tuple[int, str]] = []
    marks: list[Disfluency] = []
    open_groups: list[int] = []
    scope = 0  # Where the word or <group> starts that a following code applies to.
    repeatable = MAX_REPEATED_LETTERS
    for token in _TOKEN.finditer(utterance):
        match token.lastgroup, token[0]:
            case (("plain" | "word"), word):
                scope = len(tokens)
                tokens += _pronounced(word)
                marks += _sound(word, scope, len(tokens))
            case "code", code if repeat := _REPEAT.fullmatch(code):
                repeatable -= sum(map(len, tokens[scope:])) * max(int(repeat[1]), 1)
                size = len(tokens) - scope
                tokens += _repeats(tokens[scope:], int(repeat[1]), repeatable)
                starts = range(scope, len(tokens) - size, size or 1)
                marks += (Disfluency("repetition", start, start + size) for start in starts)
            case "code", code if code in _RETRACINGS:
                marks.append(Disfluency(_RETRACINGS[code], scope, len(tokens)))
            case "pause", mark:
                pauses.append((len(tokens), mark))
            case "bracket", ">":
                scope = open_groups.pop() if open_groups else scope
            case "bracket", bracket:
                open_groups.append(_opened(bracket, len(open_groups), len(tokens)))
            case (("terminator" | "punctuation"), mark):
                tokens.append(_punctuation(mark))
    if not (pauses or marks):
        return tokens, (), ()
    before = list(accumulate((token not in _PUNCTUATION for token in tokens), initial=0))
    placed = (Disfluency(kind, before[first], before[stop]) for kind, first, stop in marks)
    return tokens, _placed(pauses, before), tuple(m for m in placed if m.stop > m.first)


def _sound(word: str, first: int, stop: int) -> list[Disfluency]:
    """A filler or a fragment. Older files write both as `&uh`, which is marked as a fragment."""
    if not word.startswith("&") and not word.endswith("@fp"):
        return []
    is_filler = word.startswith("&-") or word.endswith("@fp")
    return [Disfluency("filler" if is_filler else "fragment", first, stop)]


def _opened(bracket: str, depth: int, position: int) -> int:
    if bracket != "<":
        raise CodeError("has a square bracket that is not opened or not closed")
    if depth >= MAX_NESTING:
        raise CodeError(f"nests more than {MAX_NESTING} groups")
    return position


def _placed(marks: list[tuple[int, str]], words_before: list[int]) -> tuple[Pause, ...]:
    inside = ((at, mark.strip("()").replace("#", ".")) for at, mark in marks)
    lengths = (
        (at, UNTIMED_PAUSES.get(mark) or seconds(mark.strip(".").replace("_", ".")))
        for at, mark in inside
    )
    return tuple(Pause(words_before[at], length) for at, length in lengths if length)


@lru_cache(maxsize=10_000)
def _pronounced(word: str) -> tuple[str, ...]:
    if _UNSAID.fullmatch(word.strip('"\u201c\u201d')):
        return ()
    parts = _WORD_BREAK.split(_FORM_MARKER.sub("", word))
    letters = (one_line(without_symbols(p)).translate(STRAIGHT_APOSTROPHES) for p in parts)
    return tuple(part for part in letters if any(map(str.isalnum, part)))


def _repeats(words: list[str], times: int, letters_left: int) -> list[str]:
    if letters_left < 0:
        raise CodeError(f"repeats more than {MAX_REPEATED_LETTERS:,} letters")
    return words * (times - 1)


def _punctuation(mark: str) -> str:
    if mark.endswith("..."):
        return "..."
    return mark[-1] if mark[-1] in ".?!;" else ","


def _joined(tokens: list[str]) -> str:
    """Joins the tokens into a text.

    Punctuation is attached to its word; where the words were dropped, so is it.
    """
    text: list[str] = []
    for token in tokens:
        if token not in _PUNCTUATION:
            text.append(token)
        elif text and text[-1][-1] not in ".?!":
            text[-1] = text[-1].rstrip(",;") + token
    return " ".join(text)
