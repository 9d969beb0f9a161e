"""A recording as one track to listen to, made a little at a time so that memory stays small."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt

from deltaknn_cli.engines.speech.audio_files import RATE, Samples

FRAME = 512
"""The voice detector's step in samples, in which levels are measured too."""
FRAME_SECONDS = FRAME / RATE
BLOCK = 2_000 * FRAME
LOUDEST_FRAMES = 30
TARGET_DECIBELS = -15
# Rumble from a breath or a knock on the table can be far stronger than the voice.
ABOVE_RUMBLE = butter(4, 70, "highpass", fs=RATE, output="sos")
SETTLING = RATE // 10

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class AudioTrack:
    """One track of sound: a weighted sum of a recording's channels."""

    samples: Samples
    weights: tuple[float, ...]
    """The weight of each channel."""

    def between(self, first: int, stop: int) -> Floats:
        """The sound between two sample numbers, without rumble."""
        weights = np.array(self.weights, np.float32)
        early = min(first, SETTLING)
        sound = self.samples[first - early : stop] @ weights
        return np.asarray(sosfilt(ABOVE_RUMBLE, sound)[early:], np.float32)

    def clip(self, start: float, end: float) -> Floats:
        """The sound between two times in seconds."""
        return self.between(round(start * RATE), round(end * RATE))

    @cached_property
    def levels(self) -> Floats:
        """The level of each frame, in decibels relative to full scale."""
        blocks = (self.between(at, at + BLOCK) for at in range(0, len(self.samples), BLOCK))
        frames = (np.pad(block, (0, -len(block) % FRAME)).reshape(-1, FRAME) for block in blocks)
        power = np.concatenate([block.var(axis=1) for block in frames])
        return np.asarray(10 * np.log10(power + 1e-12), np.float32)

    @property
    def loudness(self) -> float:
        """The level that a second of the track reaches, so that one bang does not set it."""
        return float(np.sort(self.levels)[-LOUDEST_FRAMES:].mean())

    def at_speaking_level(self) -> "AudioTrack":
        """The same track at a standard loudness. The models miss words in a quiet recording."""
        gain = 10 ** (min(TARGET_DECIBELS - self.loudness, 60) / 20)
        return replace(self, weights=tuple(gain * weight for weight in self.weights))


def channels(samples: Samples) -> list[AudioTrack]:
    return [AudioTrack(samples, tuple(weights)) for weights in np.eye(samples.shape[1]).tolist()]


def mixed(samples: Samples) -> AudioTrack:
    """All the channels as one track.

    Channels that are wired out of phase cancel when added, so each takes its louder sign.
    """
    count = samples.shape[1]
    mix = AudioTrack(samples, (1 / count, *[0] * (count - 1)))
    for at in range(1, count):
        before, after = mix.weights[:at], mix.weights[at + 1 :]
        either = (AudioTrack(samples, (*before, sign / count, *after)) for sign in (1, -1))
        mix = max(either, key=lambda track: track.loudness)
    return mix
