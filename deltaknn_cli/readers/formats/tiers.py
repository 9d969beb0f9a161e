"""Which tiers of a Praat or ELAN annotation are speech, and whose."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from deltaknn_cli.core.errors import some
from deltaknn_cli.readers.contents import ParsedTranscript, Turn
from deltaknn_cli.readers.dialogue.roles import Role, is_code, role_of
from deltaknn_cli.readers.dialogue.timestamps import (
    are_sounds,
    are_words,
    letters,
    with_speakers,
    with_words,
)

MAX_ANNOTATIONS = 300_000


def _word(names: str) -> re.Pattern[str]:
    return re.compile(rf"[\W_]{{0,3}}(?<![^\W_])(?:{names})(?![^\W_])[\W_]*", re.IGNORECASE)


_NOT_SPEECH = _word(
    r"phon(?:e|eme|etic)?s?|syll?(?:able)?s?|notes?|comments?|events?|noises?|pauses?|silences?"
    r"|gestures?|gaze|translation|gloss|tones?|pos|(?<!ort-)mau|kan|ref|tasks?|gems?|ipa"
    r"|vad|lemmas?|gls|ipus?|segnum|phonalign"
)
_WHO = _word(
    r"(?:speakers?|spkr?|talker)(?:[ _]?(?:id|label|name))?|role|who|turns?|diari[sz]ation"
)
_LAYER = _word(
    r"words?|utterances?|sentences?|transcript(?:ion)?|speech|text|tx|ort(?:-mau)?|default"
    r"|txt|segments?|ortho(?:graphy)?|tokens?(?:align)?"
)


@dataclass(frozen=True, eq=False)
class Tier:
    """One tier of a Praat or ELAN annotation."""

    name: str
    turns: Sequence[Turn]
    speaker: str = ""


def names_a_layer(name: str) -> bool:
    """Whether a tier's name is a layer's, as `PAR-words` and `phones` are, not just a speaker's."""
    return bool(_LAYER.search(name) or _NOT_SPEECH.search(name))


def transcript_of_tiers(tiers: Sequence[Tier]) -> ParsedTranscript:
    """The transcript that the tiers of speech make up.

    A speaker's `utterances` and `words` are the same speech twice, so one gives only times.
    """
    filled = sorted((tier for tier in tiers if tier.turns), key=lambda t: -letters(t.turns))
    wanted = [tier for tier in filled if not _NOT_SPEECH.search(tier.name)]
    naming = dict.fromkeys(filter(_names_speakers, wanted))
    layers: dict[str, list[Tier]] = defaultdict(list)
    for tier in wanted:
        if not (tier in naming or are_sounds(tier.turns) or _holds_categories(tier)):
            name = _LAYER.sub("", tier.name)
            layers[name if role_of(name) else tier.speaker or name].append(tier)
    # A tier named just `words` is the speech, unless another is plainly the participant's.
    candidates = [speaker for speaker in layers if role_of(speaker) is not Role.OTHER]
    if candidates[:1] == [""] and not any(map(role_of, candidates)):
        layers = {"": layers[""]}
    else:
        layers.pop("", None)
    turns = [
        turn._replace(speaker=name) for name, layer in layers.items() for turn in _turns(layer)
    ]
    used = {tier for layer in layers.values() for tier in layer}
    if len(layers) == 1 and (who := next(iter(naming), None)) and len(who.turns) > 1:
        turns = with_speakers(turns, [turn._replace(speaker=turn.text) for turn in who.turns])
        used.add(who)
    left_out = [tier.name for tier in filled if tier not in used]
    return ParsedTranscript(
        sorted(turns, key=lambda turn: turn.start or 0),
        guesses={"tiers left out": some(left_out)} if left_out else {},
    )


def _turns(layers: list[Tier]) -> Sequence[Turn]:
    """The turns of the layer with most letters; of two such, the one in longer stretches."""
    most = letters(layers[0].turns)
    complete = [tier for tier in layers if letters(tier.turns) == most]
    main = min(complete, key=lambda tier: len(tier.turns))
    finer = [tier for tier in layers if tier is not main and are_words(tier.turns)]
    return with_words(main.turns, finer[0].turns) if finer else main.turns


def _names_speakers(tier: Tier) -> bool:
    texts = {turn.text for turn in tier.turns}
    short = len(texts) <= 5 and all(len(text.split()) <= 2 and text[-1].isalnum() for text in texts)
    has_roles = all(role_of(text) or is_code(text) for text in texts)
    return has_roles or (short and bool(_WHO.fullmatch(tier.name)))


def _holds_categories(tier: Tier) -> bool:
    """Whether a tier has a few words over and over, such as `sounding` and `silent`."""
    texts = {turn.text for turn in tier.turns}
    is_monotonous = len(tier.turns) > 4 * len(texts) and len(texts) <= 5
    return is_monotonous and are_words(tier.turns) and not role_of(tier.name)
