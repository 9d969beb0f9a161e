"""From a recording to what its participant said in the wanted task."""

import re
from collections.abc import Sequence

from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.chat_codes import CodeError, has_chat_codes, spoken_words
from deltaknn_cli.readers.cleaning import clean, one_line, words_of
from deltaknn_cli.readers.contents import Recording, Turn
from deltaknn_cli.readers.dialogue import attribute
from deltaknn_cli.readers.entries import Claim, Entry
from deltaknn_cli.readers.limits import check_length
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.participant import participant_of

LONG_HEADING_WORDS = 30

_CHAT_ASIDE = re.compile(r"%[a-z]{3,5}:|@[A-Z]")


def add_speech(entry: Entry, recording: Recording, options: ReadOptions) -> None:
    check_length(" ".join(turn.text for turn in recording.turns), entry.source)
    entry.guesses |= recording.guesses
    # Only tasks about speech name a gem.
    spoken = recording.transcribed or options.gem is not None
    turns = _attributed(entry, _within_gem(entry, recording.turns, options.gem), spoken, options)
    entry.has_speakers = any(turn.speaker for turn in turns)
    spoken = spoken or entry.has_speakers
    if spoken and (recording.among_chat or any(has_chat_codes(turn.text) for turn in turns)):
        turns = _without_chat_codes(entry, turns)
    turns = [Turn(clean(turn.text, spoken), turn.speaker) for turn in turns]
    if entry.has_speakers:
        speaker = participant_of(entry, turns, recording, options.speaker)
        turns = [turn for turn in turns if fold(turn.speaker) == speaker]
        _add_header(entry, recording, speaker)
    elif recording.transcribed or options.speaker:
        entry.warnings.append("No speakers are marked, so an interviewer's words may be included")
    elif spoken:
        entry.guesses["speaker"] = "none is marked, so every word is kept"
    text = " ".join(turn.text for turn in turns if turn.text)
    entry.text = text if words_of(text) or not spoken else ""
    if spoken and "[" in text:
        entry.warnings.append("Text in square brackets is not a known event, so it is kept")


def _attributed(
    entry: Entry, turns: Sequence[Turn], spoken: bool, options: ReadOptions
) -> list[Turn]:
    lines = [Turn(one_line(turn.text), one_line(turn.speaker)) for turn in turns]
    filled = [turn for turn in lines if turn.text or turn.speaker]
    attributed, left_out = attribute(filled, spoken, options.speaker)
    diarised = {(turn.speaker or turn.text).lstrip("[").startswith("SPEAKER_") for turn in filled}
    if diarised == {True, False}:
        entry.warnings.append("Segments with no speaker are taken to be the previous speaker's")
    if left_out:
        entry.guesses["headings"] = "lines that are no speaker's turn were left out"
    if sum(len(line.split()) for line in left_out) > LONG_HEADING_WORDS:
        entry.warnings.append("A long passage that is no speaker's turn is left out")
    return attributed


def _without_chat_codes(entry: Entry, turns: list[Turn]) -> list[Turn]:
    """CHAT utterances are often pasted into tables and annotation tiers."""
    entry.guesses["notation"] = "CHAT codes"
    try:
        return [
            Turn(spoken_words(turn.text), turn.speaker)
            for turn in turns
            if not _CHAT_ASIDE.match(turn.text)
        ]
    except CodeError as error:
        raise DeltaKnnError(
            f"{entry.source} uses CHAT codes, and an utterance {error}.", "Correct it."
        ) from error


def _within_gem(entry: Entry, turns: Sequence[Turn], wanted: str | None) -> Sequence[Turn]:
    gems = list(dict.fromkeys(gem for turn in turns for gem in turn.gems))
    if not wanted or not gems:
        return turns
    as_a_word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}", re.IGNORECASE)
    chosen = [gem for gem in gems if fold(gem) == fold(wanted)] or [
        gem for gem in gems if as_a_word.search(gem)
    ]
    if chosen:
        entry.guesses["gem"] = ", ".join(chosen)
        return [turn for turn in turns if not set(turn.gems).isdisjoint(chosen)]
    if fold(entry.path.absolute().parent.name) == fold(wanted):
        return turns
    raise DeltaKnnError(
        f"{entry.source} has no gem named {wanted!r}, only {some(gems)}.",
        "Choose one with --gem NAME, or read the whole file with --gem ''.",
    )


def _add_header(entry: Entry, recording: Recording, speaker: str) -> None:
    for name, header in recording.headers.items():
        if fold(name) == speaker:
            entry.facts.update({key: value for key, value in header.items() if value})
            entry.claims.append(Claim(header.get("group", ""), "the @ID group"))
