"""A recognised transcript as a CHAT file, which CLAN can play and a person can correct."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from deltaknn_cli.core.hashing import text_digest
from deltaknn_cli.core.recognition import is_filler
from deltaknn_cli.core.times import TimedSpan
from deltaknn_cli.core.transcript_sources import (
    RECOGNISED_WORDS,
    RECOGNISER,
    RECORDING,
    notes_in,
    words_digest,
)
from deltaknn_cli.readers.contents import RecognisedTranscript, Turn
from deltaknn_cli.workflows.transcribing.recognised_turns import (
    PARTICIPANT,
    pause_before,
)

SETTINGS, REASON, WARNING, SEAL = "settings", "participant", "warning", "file as written"
"""The names of comments."""
VIDEO = (".mp4", ".mov", ".avi", ".mkv", ".webm")

_COMMENT = re.compile(r"^@Comment:(.*(?:\n\t.*)*)", re.MULTILINE)
_SEAL_LINE = re.compile(rf"@Comment:\t{SEAL}: (\w+)\n")


def chat_text(transcript: RecognisedTranscript, audio: Path, settings: str) -> str:
    """The file's text, which the CHAT reader turns back into the same turns."""
    language = transcript.headers[PARTICIPANT]["language"]
    utterances = [(turn.speaker, _main_tier(turn, language)) for turn in transcript.turns]
    comments = [
        (RECOGNISER, transcript.facts[RECOGNISER]),
        (REASON, transcript.participant_reason),
        *((WARNING, warning) for warning in transcript.warnings),
        (SETTINGS, settings),
        (RECORDING, transcript.facts[RECORDING]),
        (RECOGNISED_WORDS, words_digest(utterances)),
    ]
    head = "".join(_headers(transcript, audio, language))
    head += "".join(f"@Comment:\t{name}: {value}\n" for name, value in comments)
    body = "".join(
        f"*{code}:\t{tier}\n{_word_tier(turn)}\n"
        for (code, tier), turn in zip(utterances, transcript.turns, strict=True)
    )
    body += "@End\n"
    return f"{head}@Comment:\t{SEAL}: {_seal(head + body)}\n{body}"


class ChatComments:
    """The `name: value` comments of a CHAT file. One that it lacks is empty."""

    def __init__(self, text: str) -> None:
        self._comments = _COMMENT.findall(text)
        self.language = next(iter(re.findall(r"^@Languages:\s*(\w+)", text, re.MULTILINE)), "")

    def __getitem__(self, name: str) -> str:
        return notes_in(self._comments).get(name, "")

    @property
    def warnings(self) -> list[str]:
        return list(filter(None, (notes_in([comment]).get(WARNING) for comment in self._comments)))


def is_as_written(text: str) -> bool:
    """Whether nobody has changed anything in the file, not even a header."""
    seal = _SEAL_LINE.search(text)
    return seal is not None and seal[1] == _seal(text.replace(seal[0], ""))


def _seal(text: str) -> str:
    return text_digest(text)[:16]


def _headers(transcript: RecognisedTranscript, audio: Path, language: str) -> Iterator[str]:
    speakers = transcript.headers.items()
    yield f"@UTF8\n@Begin\n@Languages:\t{language}\n"
    yield "@Participants:\t{}\n".format(", ".join(f"{code} {h['role']}" for code, h in speakers))
    for code, header in speakers:
        yield f"@ID:\t{language}|{header['corpus']}|{code}|||||{header['role']}|||\n"
    name = "".join(
        letter if letter.isprintable() and letter != "," else "_" for letter in audio.stem
    )
    yield f"@Media:\t{name}, {'video' if audio.suffix.lower() in VIDEO else 'audio'}\n"


def _main_tier(turn: Turn, language: str) -> str:
    parts, punctuated = [], iter(turn.text.split())
    for index, word in enumerate(turn.words):
        if pause := pause_before(turn.words, index):
            minutes, seconds = divmod(pause, 60)
            parts.append(f"({minutes:.0f}:{seconds:05.2f})" if minutes else f"({seconds:.2f})")
        parts.append(f"&-{word.text}" if is_filler(word.text, language) else _as_one_word(word))
        if "".join(islice(punctuated, len(word.text.split()))).endswith(","):
            parts.append(",")
    return " ".join([*parts, _terminator(turn), _bullet(turn.words[0].start, turn.words[-1].end)])


def _word_tier(turn: Turn) -> str:
    """CHAT allows no `xxx` on `%wor`, and without its time the pauses around it would be lost."""
    name = "%wor" if all(word.text for word in turn.words) else "%xtimes"
    timed = (f"{_as_one_word(word)} {_bullet(word.start, word.end)}" for word in turn.words)
    return f"{name}:\t{' '.join(timed)} {_terminator(turn)}"


def _as_one_word(word: TimedSpan) -> str:
    """The word as one CHAT token. Numbers are joined with a plus, as `3_5` would be a time."""
    return re.sub(r"(?<=\d) (?=\d)", "+", word.text).replace(" ", "_") or "xxx"


def _terminator(turn: Turn) -> str:
    if turn.text.endswith("?"):
        return "?"
    return "+..." if turn.text.endswith("...") else "."


def _bullet(start: float, end: float) -> str:
    return f"\x15{round(1000 * start)}_{round(1000 * end)}\x15"
