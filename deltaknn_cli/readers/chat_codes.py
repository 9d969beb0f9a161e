"""A CHAT utterance as it was spoken. CHAT libraries drop the disfluency that matters here."""

import re
from functools import lru_cache

from deltaknn_cli.readers.limits import MAX_NESTING

MAX_REPEATED_WORDS = 1_000

_BULLET = re.compile(r"\x15[^\x15]*\x15|[\x15\u2022\xb7]?\b\d+_\d+\b[\x15\u2022\xb7]?")
_OVERLAP = re.compile(r"[\u2308-\u230b]\d?")
_TOKEN = re.compile(
    r"""(?=\S)(?:
        (?P<code>\[[^\[\]]*\])
      | (?P<terminator>\+[./"!]*[.?!](?!\w))
      | (?P<silent>\+[<^,+"\u2248\u224b] | \([\d:.]+\) | \#[\w#]*)
      | (?P<bracket>[<>\[\]])
      | (?P<punctuation>[.?!]+|[,;\u2021\u201e])
      | (?P<word>(?:[^\s<>\[\](,;.?!\u2021\u201e]++ | \((?![\d:.]+\)) | [.,](?=\w))+)
    )""",
    re.VERBOSE,
)
_WIDE_MARKS = str.maketrans({"\u3002": " . ", "\uff1f": " ? ", "\uff01": " ! ", "\uff0c": " , "})
_REPEAT = re.compile(r"\[\s*[xX\xd7]\s*(\d{1,9})\s*\]")
_UNSAID = re.compile(r"&[=*{}].*|\*?00?(?!\d).*|(?:xxx?|yyy?|www)(?:@.*)?", re.IGNORECASE)
_FORM_MARKER = re.compile(r"^&[-+~]?|[@$].*")
_WORD_BREAK = re.compile(r"[+_\u21ab]")
_NOT_A_LETTER = re.compile(
    r"(?!(?<=\d):\d)[^\w'\u2019.,%\u0300-\u036f-]|[\u02c8\u02cc\u02d0\u02b0\u1f29]"
)
_UNMISTAKABLE = re.compile(r"(?<!\S)(?:&[-+=][a-z]|&u[hm]\b|\[/{1,3}\]|\[[+:=*] |\[x \d|\+\.\.\.)")


def has_chat_codes(text: str) -> bool:
    return bool(_UNMISTAKABLE.search(text))


class CodeError(ValueError):
    """Completes a sentence whose subject is the utterance."""


def spoken_words(utterance: str) -> str:
    said: list[str] = []
    open_groups: list[int] = []
    scope = 0  # Where the word or <group> starts that a following code applies to.
    utterance = utterance.translate(_WIDE_MARKS)
    for token in _TOKEN.finditer(_OVERLAP.sub("", _BULLET.sub(" ", utterance))):
        match token.lastgroup, token[0]:
            case "word", word:
                scope = len(said)
                said += _pronounced(word)
            case "code", code if repeat := _REPEAT.fullmatch(code):
                said += _repeats(said[scope:], int(repeat[1]))
            case "bracket", "<" if len(open_groups) < MAX_NESTING:
                open_groups.append(len(said))
            case "bracket", ">":
                scope = open_groups.pop() if open_groups else scope
            case "bracket", "<":
                raise CodeError(f"nests more than {MAX_NESTING} groups")
            case "bracket", _:
                raise CodeError("has a square bracket that is not opened or not closed")
            case (("terminator" | "punctuation"), mark):
                said.append(_punctuation(mark))
    return _joined(said)


@lru_cache(maxsize=10_000)
def _pronounced(word: str) -> tuple[str, ...]:
    if _UNSAID.fullmatch(word.strip('"\u201c\u201d')):
        return ()
    parts = _WORD_BREAK.split(_FORM_MARKER.sub("", word))
    letters = (_NOT_A_LETTER.sub("", part) for part in parts)
    return tuple(part for part in letters if any(map(str.isalnum, part)))


def _repeats(words: list[str], times: int) -> list[str]:
    if len(words) * times > MAX_REPEATED_WORDS:
        raise CodeError(f"repeats more than {MAX_REPEATED_WORDS:,} words")
    return words * (times - 1)


def _punctuation(mark: str) -> str:
    if mark.endswith("..."):
        return "..."
    return mark[-1] if mark[-1] in ".?!;" else ","


def _joined(tokens: list[str]) -> str:
    """Punctuation is attached to its word; where the words were dropped, so is it."""
    text: list[str] = []
    for token in tokens:
        if token not in (",", ";", ".", "?", "!", "..."):
            text.append(token)
        elif text and text[-1][-1] not in ".?!":
            text[-1] = text[-1].rstrip(",;") + token
    return " ".join(text)
