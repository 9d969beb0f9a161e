"""Which tiers of a Praat or ELAN annotation are speech, and whose."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from deltaknn_cli.readers.contents import Recording, Turn


def _word(names: str) -> re.Pattern[str]:
    return re.compile(rf"[\W_]*(?<![^\W_])(?:{names})(?![^\W_])[\W_]*", re.IGNORECASE)


_NOT_SPEECH = _word(
    r"phon(?:e|eme|etic)s?|syllables?|notes?|comments?|events?|noises?|pauses?|silences?"
    r"|gestures?|gaze|translation|gloss|tones?|pos|mau|kan|tasks?|gems?"
)
_LAYER = _word(r"words?|utterances?|sentences?|transcript(?:ion)?|speech|text|ort|default")


@dataclass(frozen=True)
class Tier:
    name: str
    texts: Sequence[str]
    speaker: str = ""


def recording_of(tiers: Iterable[Tier]) -> Recording:
    """A speaker's `utterances` and `words` are the same speech twice, so the first is kept."""
    speech: dict[str, Sequence[str]] = {}
    for tier in tiers:
        if any(tier.texts) and not _NOT_SPEECH.search(tier.name):
            speech.setdefault(tier.speaker or _LAYER.sub("", tier.name), tier.texts)
    if len(speech) > 1:
        speech.pop("", None)
    return Recording([Turn(text, speaker) for speaker, texts in speech.items() for text in texts])
