"""The turns in a recogniser's JSON. Each service nests and names them in its own way."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice, pairwise
from typing import Any

from deltaknn_cli.readers.contents import Turn
from deltaknn_cli.readers.dialogue.timestamps import (
    are_sounds,
    are_words,
    in_seconds,
    letters,
    seconds,
    with_speakers,
    with_words,
)
from deltaknn_cli.readers.tables.columns import are_speakers, header_of_turns, kind_of, take_turns

RECORD = ("id", "file", "participant", "label", "group")
_ABOUT_A_WHOLE = ("file", "label", "group")
NEARLY_ALL = 0.9

# Keys without their case and underscores, the best first. To add a service, add its keys.
_TEXT = (
    *("punctuatedword", "text", "transcript", "display", "displaytext", "utterance", "sentence"),
    *("word", "content", "value", "transcription", "speech", "message", "response", "txt"),
)
_SPEAKER = (
    *("speaker", "speakerlabel", "speakername", "speakerdisplayname", "speakertag"),
    *("speakerid", "spk", "spkr", "role", "who"),
    *("participantrole", "participantdetails", "participant", "channellabel", "channeltag", "tier"),
)
_LIKE_A_SPEAKER = re.compile(r"\w*(?:speaker|talker|spk)(?!\w*(?:conf|prob|score|change|count))\w*")
_START = (
    *("start", "starttime", "startoffset", "begin", "ts", "from", "startms", "offset"),
    *("starttimestamp", "beginaudiotime", "beginoffsetmillis", "offsetmilliseconds"),
    *("t0", "begintime", "startsec", "datastart"),
)
_END = (
    *("end", "endtime", "endoffset", "endts", "to", "endms"),
    *("endtimestamp", "endaudiotime", "endoffsetmillis", "t1", "endsec", "dataend"),
)
_LENGTH = ("duration", "durationmilliseconds")
# Where a speaker or a time is an object.
_INNER = ("participantrole", "role", "name", "label", "id", "relative")
_SPANS = ("timestamp", "timestamps")
_READINGS = ("alternatives", "nbest")
_TURN_LISTS = ("segments", "utterances", "transcription", "chunks", "turns")
_TEXT_LISTS = ("results", "transcripts", "channels")
_NO_SPEECH = ("tokens", "chapters", "entities", "summaries", "topics", "sentiments", "translation")
_NO_WORDS = ("audio_event", "spacing")

Place = tuple[str, ...]


def has_key_for(record: dict[str, Any], *kinds: str) -> bool:
    return any(kind_of(key) in kinds for key in record)


def are_timed_turns(items: list[dict[str, Any]]) -> bool:
    """Whether records are the turns of one recording.

    Records that follow each other in time are one recording, even if each has an id.
    """
    keys = {key for item in items for key in item if _plain(key) != "speakerid"}
    ids = [str(fields["id"]) for fields in map(_fields, items) if "id" in fields]
    if has_key_for(dict.fromkeys(keys), "participant", *_ABOUT_A_WHOLE) or len(set(ids)) < len(ids):
        return False
    starts = [turn.start for turn in turns_in({"segments": items}) if turn.start is not None]
    return len(starts) >= len(items) > 1 and all(a < b for a, b in pairwise(starts))


def turns_in(value: dict[str, Any]) -> list[Turn]:
    """The turns in a JSON object.

    Of the lists that hold the same speech, the one with speakers and the longest turns.
    """
    places: dict[Place, list[Turn]] = defaultdict(list)
    for place, turns in _lists(value, (), ""):
        # Google repeats every word, with its speaker, in a last list.
        places[*place, str(_has_speakers(turns))] += turns
    worded = (turns for turns in places.values() if letters(turns) and not are_sounds(turns))
    spoken = [in_seconds(_punctuated(turns)) for turns in worded]
    silent = [turns for turns in places.values() if not letters(turns) and turns[0].speaker]
    if not spoken:
        return []
    words = max(filter(_are_timed_words, spoken), key=len, default=[])
    if silent and words and not any(map(_has_speakers, spoken)):
        spoken.append(with_speakers(words, silent[0]))
    # One segment may cover a whole exchange, whose words each have their speaker.
    dialogues = [turns for turns in spoken if len({turn.speaker for turn in turns} - {""}) > 1]
    best = dialogues or [turns for turns in spoken if _has_speakers(turns)] or spoken
    most = max(map(letters, best))
    complete = [turns for turns in best if letters(turns) >= NEARLY_ALL * most]
    turns = min(complete, key=lambda candidate: (candidate[0].start is None, len(candidate)))
    if silent and not _has_speakers(turns):
        turns = with_speakers(turns, silent[0])
    if all(turn.speaker.startswith("Channel") and turn.start is not None for turn in turns):
        turns = sorted(turns, key=lambda turn: turn.start or 0)
    return turns if _are_timed_words(turns) else with_words(turns, words)


def recogniser_of(value: dict[str, Any]) -> str | None:
    """The recogniser that wrote the JSON, if one did.

    A typist's JSON has no confidences, tokens or job.
    """
    if re.search(
        r"'(?:confidence|avg_logprob|score|chunks|jobName|monologues|offsets)'", str(value)
    ):
        model = value.get("model")
        return model if isinstance(model, str) and 0 < len(model) < 60 else "an unnamed recogniser"
    return None


def _lists(
    record: dict[str, Any], place: Place, speaker: str
) -> Iterator[tuple[Place, list[Turn]]]:
    for key, value in _fields(record).items():
        if isinstance(value, dict) and key not in _NO_SPEECH:
            yield from _lists(value, (*place, key), speaker)
        if not isinstance(value, list) or key in _NO_SPEECH:
            continue
        if key in _TURN_LISTS and not place and all(isinstance(item, str) for item in value):
            yield from [((key,), list(map(Turn, value)))] if value else []
        items = [item for item in value if isinstance(item, dict)] or _named(value)
        turns = [_turn(item, speaker) for item in items]
        if not _has_speakers(turns) and (names := _other_names(key, items)):
            turns = [turn._replace(speaker=name) for turn, name in zip(turns, names, strict=True)]
        if _are_turns(key, items, turns):
            yield (*place, key), turns
        for item, turn in zip(items, turns, strict=True):
            yield from (
                ()
                if has_key_for(item, "label", "file")
                else _lists(item, (*place, key), turn.speaker)
            )


def _other_names(key: str, items: list[dict[str, Any]]) -> list[str]:
    """The speakers' names, from their channels or from roles under an unknown key."""
    channels = [str(item.get("channel", n * (key == "channels"))) for n, item in enumerate(items)]
    if len(set(channels)) > 1:
        return [f"Channel {channel}" for channel in channels]
    columns = ([str(item.get(name)) for item in items] for name in islice(chain(*items[:1]), 20))
    texts = [_first(_fields(item), _TEXT) for item in items]
    return next((names for names in columns if are_speakers(names) or take_turns(names, texts)), [])


def _named(rows: list[Any]) -> list[dict[str, Any]]:
    """Names the fields of words or turns that are bare lists, such as `["boy", 1.5, 1.9]`."""
    if not all(isinstance(row, list) and all(isinstance(v, str) for v in row) for row in rows):
        return []
    names = header_of_turns(rows) or []
    return [dict(zip(names, row, strict=False)) for row in rows] if "end" in names else []


def _are_turns(key: str, items: list[dict[str, Any]], turns: list[Turn]) -> bool:
    if not items or key in _TURN_LISTS:
        return bool(items)
    is_timed = any(turn.start is not None for turn in turns)
    # A timed turn may have an id, and its speaker may be called a participant.
    is_spoken = is_timed or (_has_speakers(turns) and are_words(turns))
    if any(has_key_for(item, *(_ABOUT_A_WHOLE if is_spoken else RECORD)) for item in items):
        return False
    return is_timed or key in _TEXT_LISTS or _has_speakers(turns)


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    """A record's fields, by their plain keys.

    Of several readings of the same speech, the first stands for them all.
    """
    fields = {_plain(key): value for key, value in record.items()}
    for key in _READINGS:
        match fields.pop(key, None):
            case [dict(first), *_]:
                fields = _fields(first) | fields
    return fields


@lru_cache(maxsize=1024)
def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


def _turn(item: dict[str, Any], speaker: str) -> Turn:
    fields = _fields(item)
    for key in _SPANS:
        match fields.get(key):
            case [start, end] | {"from": start, "to": end}:
                fields |= {"start": start, "end": end}
    alike = tuple(key for key in fields if _LIKE_A_SPEAKER.fullmatch(key))
    name = _first(fields, _SPEAKER) or _first(fields, alike) or speaker
    start, end = seconds(_first(fields, _START)), seconds(_first(fields, _END))
    if start is not None and end is None and (length := seconds(_first(fields, _LENGTH))):
        end = start + length
    text = "" if fields.get("type") in _NO_WORDS else _first(fields, _TEXT)
    return Turn(text, f"Speaker {name}" if re.fullmatch(r"\d+|[A-D]", name) else name, start, end)


def _first(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        match fields.get(key):
            case str(value):
                return value.strip()
            case dict(inner) if keys is not _TEXT and (value := _first(_fields(inner), _INNER)):
                return value
    return ""


def _punctuated(turns: list[Turn]) -> list[Turn]:
    """Joins to its word each comma and full stop that a list of words has as an item."""
    joined: list[Turn] = []
    for turn in turns:
        if turn.text in (".", ",", "?", "!", ";", "...") and joined:
            joined[-1] = joined[-1]._replace(text=joined[-1].text.rstrip(".,?!;") + turn.text)
        elif turn.text:
            joined.append(turn)
    return joined


def _are_timed_words(turns: list[Turn]) -> bool:
    return are_words(turns) and any(turn.start is not None for turn in turns)


def _has_speakers(turns: list[Turn]) -> bool:
    return any(turn.speaker for turn in turns)
