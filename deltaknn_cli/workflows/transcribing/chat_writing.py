"""What was heard, as a CHAT file that CLAN can play and a person can correct."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from deltaknn_cli.core.hashing import text_digest
from deltaknn_cli.core.recognition import (
    MOST_SPEAKERS,
    RecognisedSpeech,
    RecognisedWord,
    Sentence,
    UnusableRecordingError,
    is_prompt,
    sentences,
)
from deltaknn_cli.core.timing import SHORTEST_PAUSE
from deltaknn_cli.core.transcript_sources import (
    RECOGNISED_WORDS,
    RECOGNISER,
    notes_in,
    words_digest,
)

PARTICIPANT = "PAR"
SETTINGS, REASON, WARNING, SEAL = "settings", "participant", "warning", "file as written"
"""The names of comments."""
CLEAR_MAJORITY = 1.5
VIDEO = (".mp4", ".mov", ".avi", ".mkv", ".webm")

_FILLER = re.compile(r"u+[hm]+|e+h+m*|erm+|a+hn?|h+m+|m+m|euh+|\xe4h+m?")
# These are words in other languages: Portuguese for "a", German for "he".
_ENGLISH_ONLY = re.compile(r"um|er")
_WORD = re.compile(r"[^\W_][\w\u0300-\u036f\u0900-\u0e7f]*(?:['\u2019-][^\W_]+)*")
_RESERVED = re.compile(r"|0.*|xxx?|yyy?|www")
_COMMENT = re.compile(r"^@Comment:(.*(?:\n\t.*)*)", re.MULTILINE)
_SEAL_LINE = re.compile(rf"@Comment:\t{SEAL}: (\w+)\n")


def chat_text(
    hearing: RecognisedSpeech, path: Path, notes: Mapping[str, str], voice: int | None
) -> str:
    """`voice` is the participant's, if the user has said."""
    said = sentences(hearing.words)
    participant, reason, doubts = _participant(said, hearing, path, voice)
    voices = sorted({word.voice for word in hearing.words}, key=lambda n: (n != participant, n))
    codes = dict(zip(voices, _codes(len(voices)), strict=True))
    names = {word.text.strip(",.?!") for sentence in said for word in sentence[1:]}
    spelt = [[_spelt(w, w is s[0], names, hearing.language) for w in s] for s in said]
    utterances = [(codes[s[0].voice], _main_tier(s, w)) for s, w in zip(said, spelt, strict=True)]
    comments = [
        (RECOGNISER, hearing.recogniser),
        (REASON, reason),
        *((WARNING, warning) for warning in (*hearing.warnings, *doubts)),
        *notes.items(),
        (RECOGNISED_WORDS, words_digest(utterances)),
    ]
    head = "".join(_headers(path, hearing.language, list(codes.values())))
    head += "".join(f"@Comment:\t{name}: {value}\n" for name, value in comments)
    body = "".join(
        f"*{code}:\t{tier}\n{_word_tier(sentence, words)}"
        for (code, tier), sentence, words in zip(utterances, said, spelt, strict=True)
    )
    body += "@End\n"
    return f"{head}@Comment:\t{SEAL}: {_seal(head + body)}\n{body}"


def stand_in(recording: str) -> str:
    """A transcript with every speaker, which differs from that of any other recording."""
    return "".join(f"*{code}:\trecording x{recording} .\n" for code in _codes(MOST_SPEAKERS))


class ChatComments:
    """The comments of a transcript. One that it lacks is empty."""

    def __init__(self, text: str) -> None:
        self._comments = _COMMENT.findall(text)
        self.language = next(iter(re.findall(r"^@Languages:\s*(\w+)", text, re.MULTILINE)), "")

    def __getitem__(self, name: str) -> str:
        return notes_in(self._comments).get(name, "")

    @property
    def warnings(self) -> list[str]:
        return [found for each in self._comments if (found := notes_in([each]).get(WARNING))]


def is_as_written(text: str) -> bool:
    """False once a person has changed anything, even a header."""
    seal = _SEAL_LINE.search(text)
    return seal is not None and seal[1] == _seal(text.replace(seal[0], ""))


def _seal(text: str) -> str:
    return text_digest(text)[:16]


def _participant(
    said: Sequence[Sentence], hearing: RecognisedSpeech, path: Path, chosen: int | None
) -> tuple[int, str, list[str]]:
    """The voice, the reason and any doubt. An examiner may say more, but mostly in prompts."""
    told = Counter(dict.fromkeys(sorted({word.voice for word in hearing.words}), 0))
    told.update(w.voice for sentence in said if not is_prompt(sentence) for w in sentence if w.text)
    kind = "channel" if hearing.by_channel else "voice"
    if chosen is not None:
        if chosen not in told:
            raise UnusableRecordingError(
                f"{path} has no {kind} {chosen}, as only {len(told)} could be heard.",
                "Leave out --participant-voice, or give a lower number.",
            )
        return chosen, f"{kind} {chosen} of {len(told)}, as --participant-voice says", []
    if len(told) == 1:
        return next(iter(told)), "the only voice", []
    (voice, most), (_, next_most) = told.most_common(2)
    reason = (
        f"{kind} {voice} of {len(told)}, with the most words outside questions and instructions "
        f"({most} against {next_most})"
    )
    doubt = "It is not clear who the participant is. If it is not PAR, give --participant-voice."
    return voice, reason, [doubt] * (most <= CLEAR_MAJORITY * next_most)


def _codes(count: int) -> list[str]:
    return [PARTICIPANT, "INV", *(f"OT{number}" for number in range(1, count))][:count]


def _headers(path: Path, language: str, codes: Sequence[str]) -> Iterator[str]:
    roles = dict.fromkeys(codes, "Other") | {PARTICIPANT: "Participant", "INV": "Investigator"}
    yield f"@UTF8\n@Begin\n@Languages:\t{language}\n"
    yield f"@Participants:\t{', '.join(f'{code} {roles[code]}' for code in codes)}\n"
    for code in codes:
        yield f"@ID:\t{language}|deltaknn|{code}|||||{roles[code]}|||\n"
    name = "".join(
        letter if letter.isprintable() and letter != "," else "_" for letter in path.stem
    )
    yield f"@Media:\t{name}, {'video' if path.suffix.lower() in VIDEO else 'audio'}\n"


def _spelt(word: RecognisedWord, is_first: bool, names: set[str], language: str) -> str:
    """In CHAT a capital marks a name, and any other sign is a code."""
    text = "_".join(_WORD.findall(word.text)).replace("\u2019", "'")
    lower = text.lower()
    if _RESERVED.fullmatch(lower):
        return "xxx"
    if language == "eng" if _ENGLISH_ONLY.fullmatch(lower) else _FILLER.fullmatch(lower):
        return f"&-{lower}"
    is_name = text in names or text[1:] != lower[1:] or re.fullmatch(r"I(?:'\w+)?", text)
    return lower if is_first and not is_name else text


def _main_tier(sentence: Sentence, words: Sequence[str]) -> str:
    parts = []
    for index, (word, spelt) in enumerate(zip(sentence, words, strict=True)):
        if index and (gap := word.start - sentence[index - 1].end) >= SHORTEST_PAUSE:
            minutes, seconds = divmod(round(gap, 2), 60)
            parts.append(f"({minutes:.0f}:{seconds:05.2f})" if minutes else f"({seconds:.2f})")
        parts.append(spelt)
        if word is not sentence[-1] and word.text.endswith((",", ";", ":", "\uff0c", "\u3001")):
            parts.append(",")
    return " ".join([*parts, _terminator(sentence), _bullet(sentence[0].start, sentence[-1].end)])


def _word_tier(sentence: Sentence, words: Sequence[str]) -> str:
    timed = (
        f"{spelt.removeprefix('&-')} {_bullet(word.start, word.end)}"
        for word, spelt in zip(sentence, words, strict=True)
    )
    return f"%wor:\t{' '.join(timed)} {_terminator(sentence)}\n"


def _terminator(sentence: Sentence) -> str:
    if sentence[-1].ends_question:
        return "?"
    return "+..." if sentence[-1].text.endswith(("...", "\u2026")) else "."


def _bullet(start: float, end: float) -> str:
    return f"\x15{round(1000 * start)}_{round(1000 * end)}\x15"
