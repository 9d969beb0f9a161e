"""Who said each word, when all are on one track."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, groupby

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from deltaknn_cli.core.protocols import Vectors, unit_length
from deltaknn_cli.core.recognition import RecognisedWord, Sentence, is_prompt, sentences
from deltaknn_cli.engines.speech import timbre
from deltaknn_cli.engines.speech.tracks import AudioTrack, Floats
from deltaknn_cli.engines.speech.voice_encoder import VoiceEncoder

TELLING_SECONDS = 1.0
"""A shorter phrase says little of its speaker."""
DISTINCT, ALIKE = 0.75, 0.9
"""How like each other two voices are, as a share of how like itself each is."""
TURNS_OF_A_DIALOGUE, PHRASES_OF_A_SPEAKER = 4, 3
"""One person's odd phrase or two would also seem to take turns with the rest."""
TYPICAL_WITHIN = 0.8
"""The cosine of one person's phrases, for when each voice has only one."""

Groups = NDArray[np.intp]


def with_voices(
    words: Sequence[RecognisedWord], track: AudioTrack, encoder: VoiceEncoder, speakers: int | None
) -> tuple[list[RecognisedWord], list[str]]:
    """The words with their voices, and any doubts. Unless told, there are one or two speakers."""
    phrases = [phrase for sentence in sentences(words) for phrase in _phrases(sentence)]
    seconds = np.array([_seconds(phrase) for phrase in phrases])
    telling = seconds >= TELLING_SECONDS
    if telling.sum() < (speakers or 2):
        return list(words), ["There is too little speech to tell voices apart."] * bool(speakers)
    vectors = np.stack([encoder.embed(_sound(phrase, track)) for phrase in phrases])
    clusters = KMeans(speakers or 2, n_init=20, random_state=0)
    clusters.fit(vectors[telling], sample_weight=seconds[telling])
    likeness = _likeness(vectors[telling], seconds[telling], clusters.labels_)
    judged = list(compress(phrases, telling))
    if not speakers and not _is_dialogue(judged, clusters.labels_, likeness):
        doubt = "The voice changes, but was taken for one person's. If not, give --speakers 2."
        return list(words), [doubt] * (likeness < ALIKE)
    members = np.zeros((len(phrases), clusters.n_clusters), bool)
    members[telling, clusters.labels_] = True
    heard = members.any(axis=0)
    opinions = (
        vectors @ unit_length(clusters.cluster_centers_[heard]).T,
        timbre.log_likelihoods(
            [timbre.cepstra(_sound(phrase, track)) for phrase in phrases], members[:, heard]
        ),
    )
    groups = np.sum([_on_one_scale(scores, telling) for scores in opinions], axis=0).argmax(axis=1)
    voices = {group: voice for voice, group in enumerate(dict.fromkeys(groups), 1)}
    voiced = [
        replace(word, voice=voices[group])
        for phrase, group in zip(phrases, groups, strict=True)
        for word in phrase
    ]
    doubt = "The voices are alike, so check who says what. For one person, give --speakers 1."
    return voiced, [doubt] * (likeness >= DISTINCT)


def _phrases(sentence: Sentence) -> Iterator[Sentence]:
    """Cuts a sentence into phrases that have one speaker each.

    A sentence has one speaker, unless a pause parts it into pieces that can each be judged.
    """
    first = 0
    for index in range(1, len(sentence)):
        before, after = sentence[first:index], sentence[index:]
        if (
            after[0].start > before[-1].end
            and min(map(_seconds, (before, after))) >= TELLING_SECONDS
        ):
            yield before
            first = index
    yield sentence[first:]


def _seconds(phrase: Sentence) -> float:
    """Fillers do not count: a phrase of little else sounds like another person's."""
    return sum(word.end - word.start for word in phrase if not word.may_be_a_filler)


def _sound(phrase: Sentence, track: AudioTrack) -> Floats:
    return np.concatenate([track.clip(word.start, word.end) for word in phrase])


def _likeness(vectors: Vectors, seconds: NDArray[np.float64], groups: Groups) -> float:
    """How alike the groups' voices are, as a share of how like itself each is.

    Mean cosines over pairs of phrases, weighted by their lengths, from each group's sum.
    """
    if len(set(groups)) == 1:
        return 1.0
    # The last column, as if of vectors that all agree, sums the weights.
    weighted = np.pad(vectors, ((0, 0), (0, 1)), constant_values=1) * seconds[:, None]
    sums = np.stack([weighted[groups == group].sum(axis=0) for group in set(groups)])
    between = sums.sum(axis=0) ** 2 - (sums**2).sum(axis=0)
    within = (sums**2).sum(axis=0) - (weighted**2).sum(axis=0)
    within_voice = within[:-1].sum() / within[-1] if len(sums) < len(groups) else TYPICAL_WITHIN
    return float(between[:-1].sum() / between[-1] / within_voice)


def _on_one_scale(scores: NDArray[np.floating], telling: NDArray[np.bool_]) -> NDArray[np.floating]:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.abs(centred[telling]).mean() + 1e-9))


def _is_dialogue(phrases: Sequence[Sentence], groups: Groups, likeness: float) -> bool:
    """Whether two groups of phrases are two people's.

    One person's voice can change more than two people's differ, so sound alone cannot say.
    Splitting one person would lose much of their text, which is worse than keeping a few prompts.
    """
    turns, fewest = sum(1 for _ in groupby(groups)), np.bincount(groups).min()
    alternate = turns >= TURNS_OF_A_DIALOGUE and fewest >= PHRASES_OF_A_SPEAKER
    prompts = np.array(list(map(is_prompt, phrases)))
    one_asks = any(prompts[groups == group].mean() >= 0.5 for group in set(groups))
    return likeness < (ALIKE if alternate or one_asks else DISTINCT)
