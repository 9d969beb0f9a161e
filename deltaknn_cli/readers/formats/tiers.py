"""Which tiers of a Praat or ELAN annotation are speech, and whose."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from deltaknn_cli.core.errors import some
from deltaknn_cli.readers.contents import Recording, Turn
from deltaknn_cli.readers.roles import Role, role_of


def _word(names: str) -> re.Pattern[str]:
    return re.compile(rf"[\W_]*(?<![^\W_])(?:{names})(?![^\W_])[\W_]*", re.IGNORECASE)


_NOT_SPEECH = _word(
    r"phon(?:e|eme|etic)s?|syllables?|notes?|comments?|events?|noises?|pauses?|silences?"
    r"|gestures?|gaze|translation|gloss|tones?|pos|(?<!ort-)mau|kan|ref|tasks?|gems?"
)
_LAYER = _word(
    r"words?|utterances?|sentences?|transcript(?:ion)?|speech|text|tx|ort(?:-mau)?|default"
)


@dataclass(frozen=True)
class Tier:
    name: str
    texts: Sequence[str]
    speaker: str = ""


def recording_of(tiers: Sequence[Tier]) -> Recording:
    """One tier per speaker, as their `utterances` and `words` are the same speech twice."""
    filled = [tier for tier in tiers if any(tier.texts)]
    by_speaker: dict[str, Tier] = {}
    for tier in sorted(filled, key=_letters, reverse=True):
        if not _NOT_SPEECH.search(tier.name) and not _names_speakers(tier):
            name = _LAYER.sub("", tier.name)
            by_speaker.setdefault(name if role_of(name) else tier.speaker or name, tier)
    # A tier named just `words` is the speech, unless another is plainly the participant's.
    candidates = [speaker for speaker in by_speaker if role_of(speaker) is not Role.OTHER]
    if candidates[:1] == [""] and not any(map(role_of, candidates)):
        by_speaker = {"": by_speaker[""]}
    else:
        by_speaker.pop("", None)
    left_out = [tier.name for tier in filled if tier not in by_speaker.values()]
    return Recording(
        [Turn(text, speaker) for speaker, tier in by_speaker.items() for text in tier.texts],
        guesses={"tiers left out": some(left_out)} if left_out else {},
    )


def _names_speakers(tier: Tier) -> bool:
    texts = list(filter(None, tier.texts))
    short = len(set(texts)) <= 2 and all(len(text.split()) == 1 for text in texts)
    return all(map(role_of, texts)) or (short and tier.name.lower() in ("speaker", "speakers"))


def _letters(tier: Tier) -> int:
    return sum(letter.isalpha() for text in tier.texts for letter in text)
