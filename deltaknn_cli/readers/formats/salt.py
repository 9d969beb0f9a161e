"""SALT transcripts. Mazes were said, and `run/ing` was said as `running`."""

import re
from collections.abc import Iterator
from pathlib import Path

from deltaknn_cli.core.times import Pause
from deltaknn_cli.readers.cleaning import STRAIGHT_APOSTROPHES, one_line
from deltaknn_cli.readers.contents import ParsedTranscript, Turn
from deltaknn_cli.readers.dialogue.annotations import UNTIMED_PAUSES
from deltaknn_cli.readers.dialogue.timestamps import seconds
from deltaknn_cli.readers.formats import damaged, text_of
from deltaknn_cli.readers.limits import check_text, limited_turns

SIGNATURE = re.compile(
    r"\A\s*+(?:.{1,80}\n\s*+){0,2}?(?:[+=].*\n\s*+){0,30}"
    r"\$ ?[^\W\d].*\n(?:.*\n){0,60}?(?:\+ ?\w|[A-Za-z]\s)"
    r"|\A\s*+(?=[-+=E])(?:[-+=:;].*\s*+)*+(?:E .*\s*+)++[CP] .*\s*+(?:(?:[CEP] |[-+=:;]).*\s*+)*+\Z"
)

_ROLES = {"C": "Participant", "P": "Participant", "E": "Examiner"}
_HEADERS = {"gender": "sex", "ca": "age", "group": "group", "diagnosis": "group"}
_UNSAID = re.compile(r"\[[^][]*\]|\{[^{}]*\}|\|[\w'/]+|/\*[\w']+|(?<![^\s(<])\*[\w'/]+")
_TOKEN = re.compile(r"(?P<pause>(?<!\S)\d*:\d\d\b|(?<!\S):(?!\S))|\w[\w'/-]*|[.?!,]|[>^~]\s*$")
_ONE_SHORT_SYLLABLE = re.compile(r"(?:qu|[^aeiou])*[aeiou][^aeiouwxy]")


def read(path: Path) -> ParsedTranscript:
    return parse(text_of(path), path)


def parse(text: str, path: Path) -> ParsedTranscript:
    check_text(text, path)
    lines = [one_line(line).translate(STRAIGHT_APOSTROPHES) for line in text.split("\n")]
    named = next((line[1:].split(",") for line in lines if line.startswith("$")), [])
    # Above the line of speakers there can only be a title.
    top = next((n for n, line in enumerate(lines) if line.startswith("$")), 0)
    lines[:top] = (line if line.startswith("+") else "" for line in lines[:top])
    names = {name[0].upper(): name for name in map(str.strip, named) if name} or _ROLES
    turns = list(limited_turns(_turns(lines, names, path), path))
    if not turns:
        raise damaged(path, "SALT", "no line starts with a speaker's initial")
    fields = (line[1:].partition(":") for line in lines if line.startswith("+"))
    facts = {_HEADERS.get(name.strip().lower()): value.strip() for name, _, value in fields}
    header = {fact: value for fact, value in facts.items() if fact}
    # The speaker line starts with the one whose language is sampled.
    first = next(iter(names.values()))
    headers = {first: header | {"role": "" if first == "Examiner" else "Participant"}}
    return ParsedTranscript(turns, headers=headers, is_clean=True)


def _turns(lines: list[str], names: dict[str, str], path: Path) -> Iterator[Turn]:
    speaker, is_open = "", False
    for number, line in enumerate(lines, 1):
        initial, _, rest = line.partition(" ")
        if line[:1] in ("", "$", "+", "-", "="):
            continue
        if line[0] in ":;":
            # A colon is a pause between two speakers, and a semicolon within one's turn.
            pause = Pause(0, _pause_length(line[1:].strip()))
            yield Turn("", speaker, pauses=(pause,) if line[0] == ";" else ())
            continue
        if initial.upper().rstrip(":") in names:
            speaker, line = names[initial[0].upper()], rest
        elif not is_open:
            raise damaged(path, "SALT", f"line {number} starts with no speaker's initial")
        is_open = not _UNSAID.sub("", line).rstrip().endswith(tuple(".?!>^~"))
        yield _utterance(line, speaker, number)


def _utterance(line: str, speaker: str, number: int) -> Turn:
    words: list[str] = []
    pauses = []
    for token in _TOKEN.finditer(_UNSAID.sub("", line)):
        if token["pause"]:
            pauses.append(Pause(len(words), _pause_length(token[0])))
        elif token[0][0] in ".?!,>^~":
            mark = {">": "...", "^": ".", "~": "..."}.get(token[0][0], token[0])
            words[-1:] = [word.rstrip(".?!,") + mark for word in words[-1:]]
        elif not re.fullmatch("X{1,3}", token[0]):
            words += _inflected(token[0]).replace("_", " ").split()
    return Turn(" ".join(words), speaker, line=number, pauses=tuple(pauses))


def _pause_length(written: str) -> float:
    return seconds(f"0{written}" if written.startswith(":") else written) or UNTIMED_PAUSES[".."]


def _inflected(written: str) -> str:
    """The word as it was said.

    SALT spells the root as it stands alone, so English spelling has to be put back.
    """
    word, *endings = written.split("/")
    for ending in endings[:3]:
        if ending in ("s", "3s"):
            word = re.sub(r"(?<=[^aeiou])y$", "i", word)
            word += "es" if word.endswith(("s", "x", "z", "ch", "sh", "i", "go", "do")) else "s"
        elif ending in ("ed", "en", "ing"):
            word += word[-1] if _ONE_SHORT_SYLLABLE.fullmatch(word.lower()) else ""
            word = re.sub(r"(?<=[^aeiou])y$", "y" if ending == "ing" else "i", word)
            word = re.sub(r"(?<=\w[^eo])e$" if ending == "ing" else "e$", "", word) + ending
        elif ending == "z":
            word += "'" if word.endswith("s") else "'s"
        else:
            word += re.sub(r"^[hd]'", "'", ending)
    return word
