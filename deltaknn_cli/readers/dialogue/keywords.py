"""Tests of what a line says, by the words that `keywords.toml` lists in many languages."""

import re
import tomllib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from statistics import mean

from deltaknn_cli.readers.cleaning import MARKS, folded_words, word_count

MOST_TITLE_WORDS = 14
LONG_WORD = 9

_SOURCES = tomllib.loads(Path(__file__).with_name("keywords.toml").read_text(encoding="utf-8"))
_ENDED = re.compile(r"[.?!…。？！؟।,，;،][\"'”’»)\]」*]*$")
_TRAILING = re.compile(r"(?:(?<=\S) ?(?:[\[(（<{]+[^][()（）]{1,60}[\])）>}]+|#[\d:-]+#)){1,4}$")
_SENTENCE_BREAK = re.compile(r" (?<=[.?!؟।。？！] )(?<!\b[A-Z]\. )(?<!\bDr\. )")
_UNSPACED_END = re.compile(r"[。？！](?=[^ 」”])")
# Greek ends a question with a semicolon.
_QUESTION = re.compile(r"(?:[?？؟]|(?<=[\u0370-\u03ff]);|か。)[\"'”’»)\]!]*$")
_MAY_BE_A_SCORE = re.compile(r"\d|D[xX]|dx|MRN")
_TOKEN = re.compile(rf"[\w{MARKS}]+(?:['-]\w+)*")


def pattern_for(meaning: str, form: str = "{}") -> re.Pattern[str]:
    alternatives = "|".join(_SOURCES[meaning].strip("\n").split("\n"))
    return re.compile(form.format(f"(?:{alternatives})"), re.IGNORECASE)


NOTES, TRANSCRIPT, FIELD, ENDING = map(pattern_for, ("notes", "transcript", "field", "ending"))
SCORE, _DIAGNOSIS, PAPERWORK, CREDIT = map(
    pattern_for, ("score", "diagnosis", "paperwork", "credit")
)
PICTURE_TASK, TASK, INSTRUCTION = map(pattern_for, ("picture_task", "task", "instruction"))
PLEASE, ANOTHER_TASK, TOTAL = map(pattern_for, ("please", "another_task", "total"))
EVENT = pattern_for("event", r"(?<!\w){}")
OPENER = pattern_for("opener", r"\W*{}(?![\w-])")
FILLER = pattern_for("filler", r"(?:^|\w,? ){}, \w")
_ARTICLE = pattern_for("article", r"\W*{}[ ']")
_FOLLOW_UP, _ASSENT, _REMARK = map(pattern_for, ("follow_up", "assent", "remark"))
_PARTICIPANT = pattern_for("participant", r"(?<![a-zß-ɏ])(?!par\b|subject\b|sujet\b){}(?![a-zß-ɏ])")


def sentences(text: str) -> list[str]:
    return _SENTENCE_BREAK.split(text if text.isascii() else _UNSPACED_END.sub(r"\g<0> ", text))


def _end_of(text: str) -> str:
    """The last few characters, less any time or event after the full stop."""
    return (_TRAILING.sub("", text[-120:]) if text.endswith(tuple("])）>}#")) else text)[-8:]


def is_ended(text: str) -> bool:
    return bool(_ENDED.search(_end_of(text)))


def is_question(text: str) -> bool:
    return bool(_QUESTION.search(_end_of(text)))


@lru_cache(maxsize=4096)
def is_instruction(text: str) -> bool:
    """Whether the text has words that only an examiner says."""
    return bool(INSTRUCTION.search(text)) or any(map(_FOLLOW_UP.fullmatch, sentences(text)))


def is_prompt(text: str) -> bool:
    return is_question(text) or is_instruction(text)


def is_assent(text: str) -> bool:
    words = _TOKEN.findall(text[:60])
    return bool(words) and all(map(_ASSENT.fullmatch, words))


def is_clinical(text: str) -> bool:
    return has_a_score(text) or bool(diagnoses_in(text))


def has_a_score(text: str) -> bool:
    return bool(_MAY_BE_A_SCORE.search(text) and SCORE.search(text))


def diagnoses_in(text: str) -> list[str]:
    """The diagnoses that a text names, looked up word by word so that a cache helps."""
    return list(filter(None, map(_diagnosis_in, text.split())))


@lru_cache(maxsize=50_000)
def _diagnosis_in(word: str) -> str:
    return match[0].casefold() if (match := _DIAGNOSIS.search(word)) else ""


def is_remark(text: str) -> bool:
    """Whether the text speaks of the participant, the recording or the diagnosis."""
    return is_clinical(text) or any(p.search(text) for p in (_REMARK, _PARTICIPANT, PAPERWORK))


def is_plain_speech(text: str) -> bool:
    """Whether the text opens as a spoken sentence does, and is no remark."""
    return bool(OPENER.match(text) or _ARTICLE.match(text)) and not is_remark(text)


def is_an_event(text: str) -> bool:
    """Whether a line is an event that was typed without brackets, such as `Phone rings.`"""
    if len(text) > 60 or word_count(text) > 5 or not text[:1].isupper() or is_plain_speech(text):
        return False
    return bool(EVENT.search(re.split(r"\W*$| (?:in|at) ", text)[0]))


def is_short_and_open(text: str) -> bool:
    """Whether the text is short and has no full stop, like a title or a field's value."""
    has_initials = re.search(r"\b\w\.$", text[-4:]) and text[-2].isupper()
    return word_count(text) <= MOST_TITLE_WORDS and bool(has_initials or not is_ended(text))


def is_capitalised(text: str) -> bool:
    """Whether the text is mostly names, codes and numbers."""
    words = _TOKEN.findall(text)
    upper = sum(word[0].isupper() or any(map(str.isdigit, word)) for word in words)
    return 3 * upper >= 2 * len(words) > 0 and not any(map(OPENER.fullmatch, words[:1]))


def is_formal(text: str, speech: Iterable[str]) -> bool:
    """Whether the text has far more long words than the speech, as notes do in any language."""

    def share(words: list[str]) -> float:
        return mean([len(word) >= LONG_WORD for word in words] or [0])

    words = folded_words(text)
    is_long = sum(len(word) >= LONG_WORD for word in words) > 1 and text[:1].isupper()
    return is_long and share(words) >= max(0.25, 3 * share(folded_words(" ".join(speech))))


def goes_on_from(text: str, speech: Iterable[str]) -> bool:
    """Whether the text opens as speech does, or has mostly the words of the speech before it."""
    words, known = folded_words(text), set(folded_words(" ".join(speech)))
    shared = sum(word in known for word in words)
    return text[:1].islower() or is_plain_speech(text) or 2 * shared >= len(words)
