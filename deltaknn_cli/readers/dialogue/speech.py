"""From a recording to what its participant said in the wanted task."""

import re
from collections.abc import Sequence
from dataclasses import replace
from unicodedata import normalize

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.cleaning import one_line
from deltaknn_cli.readers.contents import Claim, Entry, Recording, Turn
from deltaknn_cli.readers.dialogue.annotations import clean
from deltaknn_cli.readers.dialogue.clock import in_seconds, times_of
from deltaknn_cli.readers.dialogue.dialects import without_dialects
from deltaknn_cli.readers.dialogue.leftovers import leftovers
from deltaknn_cli.readers.dialogue.participant import participant_of
from deltaknn_cli.readers.dialogue.speakers import attribute
from deltaknn_cli.readers.formats.chat_codes import CodeError, as_spoken, has_chat_codes
from deltaknn_cli.readers.limits import limited_turns
from deltaknn_cli.readers.options import ReadOptions

LONG_HEADING_WORDS = 30

_CHAT_ASIDE = re.compile(r"%[a-z]{3,5}:|@[A-Z]")


def add_speech(entry: Entry, recording: Recording, options: ReadOptions) -> None:
    entry.guesses |= recording.guesses
    entry.facts |= recording.facts
    # Only tasks about speech name a gem.
    spoken = recording.transcribed or options.gem is not None
    turns = _within_gem(entry, recording.turns, options.gem)
    if not recording.is_clean:
        turns = in_seconds(_attributed(entry, turns, spoken, options))
        turns = _cleaned(entry, turns, recording, spoken)
    entry.has_speakers = any(turn.speaker for turn in turns)
    spoken = spoken or entry.has_speakers
    speaker = ""
    if entry.has_speakers:
        turns = _one_case(turns)
        names = {fold(turn.speaker) for turn in turns}
        known = (name for name in options.known.answers.get("speaker", ()) if fold(name) in names)
        wanted = next(iter(options.speaker or known), None)
        speaker = participant_of(entry, [t for t in turns if t.speaker], recording, wanted)
        _add_header(entry, recording, speaker)
    elif recording.transcribed or options.speaker:
        entry.warn("No speakers are marked, so an interviewer's words may be included")
    elif spoken:
        entry.guesses["speaker"] = "none is marked, so every word is kept"
    own = [turn for turn in turns if turn.speaker == speaker and turn.text]
    text = " ".join(turn.text for turn in own)
    entry.text = text if re.search(r"\w", text) or not spoken else ""
    entry.times = times_of(turns, speaker)
    for doubt, turn in leftovers(own) if spoken else ():
        has_line = turn.line and not entry.row
        entry.warn(doubt, f"{entry.path}, line {turn.line}" if has_line else entry.source)


def _attributed(
    entry: Entry, turns: Sequence[Turn], spoken: bool, options: ReadOptions
) -> list[Turn]:
    lines = (
        turn._replace(text=one_line(turn.text), speaker=one_line(normalize("NFKC", turn.speaker)))
        for turn in limited_turns(turns, entry.source)
    )
    filled = [turn for turn in lines if turn.text or turn.speaker]
    filled, tools = without_dialects(filled) if spoken else (filled, [])
    attributed, left_out = attribute(
        filled, spoken, next(iter(options.speaker), None), entry.path.stem
    )
    diarised = {(t.speaker or t.text).lstrip("[").startswith("SPEAKER_") for t in filled if t.text}
    if diarised == {True, False} and not any(re.fullmatch(r"SPEAKER_\d+", t.text) for t in filled):
        entry.warn("Segments with no speaker are taken to be the previous speaker's")
    if tools:
        entry.guesses["written by"] = ", ".join(tools)
    if left_out:
        entry.guesses["headings"] = "lines that are no speaker's turn were left out"
    if sum(len(turn.text.split()) for turn in left_out) > LONG_HEADING_WORDS:
        entry.warn("A long passage that is no speaker's turn is left out")
    return attributed


def _cleaned(entry: Entry, turns: list[Turn], recording: Recording, spoken: bool) -> list[Turn]:
    spoken = spoken or any(turn.speaker for turn in turns)
    if spoken and (recording.among_chat or any(has_chat_codes(turn.text) for turn in turns)):
        turns = _without_chat_codes(entry, turns)
    cleaned = []
    for turn in turns:
        text, pauses = clean(turn.text, spoken)
        words = (replace(word, text=clean(one_line(word.text), spoken)[0]) for word in turn.words)
        cleaned.append(turn._replace(text=text, words=tuple(words), pauses=turn.pauses or pauses))
    return cleaned


def _without_chat_codes(entry: Entry, turns: list[Turn]) -> list[Turn]:
    """CHAT utterances are often pasted into tables and annotation tiers."""
    entry.guesses["notation"] = "CHAT codes"
    said = (as_spoken(turn) for turn in turns if not _CHAT_ASIDE.match(turn.text))
    try:
        return list(limited_turns(said, entry.source))
    except CodeError as error:
        raise DeltaKnnError(
            f"{entry.source} uses CHAT codes, and an utterance {error}.", "Correct it."
        ) from error


def _one_case(turns: Sequence[Turn]) -> list[Turn]:
    """Typists vary the case of a name."""
    names = dict.fromkeys(turn.speaker for turn in turns)
    spellings = {fold(name): name for name in names}
    if len(spellings) == len(names):
        return list(turns)
    return [turn._replace(speaker=spellings[fold(turn.speaker)]) for turn in turns]


def _within_gem(entry: Entry, turns: Sequence[Turn], wanted: str | None) -> Sequence[Turn]:
    """Turns outside it are left blank, so that their time is not taken for a pause."""
    gems = list(dict.fromkeys(gem for turn in turns for gem in turn.gems))
    if not wanted or not gems:
        return turns
    as_a_word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}", re.IGNORECASE)
    chosen = [gem for gem in gems if fold(gem) == fold(wanted)] or [
        gem for gem in gems if as_a_word.search(gem)
    ]
    if chosen:
        entry.guesses["gem"] = some(chosen)
        within = set(chosen)
        return [Turn("") if within.isdisjoint(turn.gems) else turn for turn in turns]
    if fold(entry.path.absolute().parent.name) == fold(wanted):
        return turns
    raise DeltaKnnError(
        f"{entry.source} has no gem named {wanted!r}, only {some(gems)}.",
        "Choose one with --gem NAME, or read the whole file with --gem ''.",
    )


def _add_header(entry: Entry, recording: Recording, speaker: str) -> None:
    header = dict(recording.headers.get(speaker, {}))
    if group := header.pop("group", ""):
        entry.claims.append(Claim(group, "the file's header"))
    entry.facts |= {fact: value for fact, value in header.items() if value}
