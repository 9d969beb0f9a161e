"""When somebody speaks, and on which channel. Pauses come from here: Whisper mistimes them."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from deltaknn_cli.core.times import TimedSpan
from deltaknn_cli.core.timing import SHORTEST_PAUSE
from deltaknn_cli.engines.speech.audio_files import RATE, Samples
from deltaknn_cli.engines.speech.tracks import FRAME, FRAME_SECONDS, AudioTrack, Floats, channels

_threads = torch.get_num_threads()
import silero_vad  # noqa: E402

# Importing it leaves all of torch with one thread.
torch.set_num_threads(_threads)

CHUNK_FRAMES = 192
CHUNKS_AT_ONCE = 20
SPEECH = 0.5
SHORTEST_SPEECH = 0.15
LONGEST_STRETCH = 27
LEAD_DECIBELS = 8
"""How much louder a speaker's own microphone is than any other."""
LEAD_SECONDS = 0.7
LEVEL_FRAMES = 7
BELOW_LOUDEST, ABOVE_NOISE = 15, 10
"""Decibels. Between these, a channel's level tells who speaks, and not how much it hisses."""


@dataclass(frozen=True)
class DetectedSpeech:
    """An audio track, and the stretches of it in which somebody speaks."""

    track: AudioTrack
    stretches: list[TimedSpan]


class SpeechDetector:
    """Finds the stretches of speech in a recording, with the Silero voice activity model."""

    def __init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):  # Of the loader that it uses.
            self._model = silero_vad.load_silero_vad()

    def speech(self, track: AudioTrack) -> DetectedSpeech:
        track = track.at_speaking_level()
        return DetectedSpeech(track, _stretches(self._probabilities(track)))

    def speech_by_channel(self, samples: Samples) -> list[DetectedSpeech]:
        """The speech on each channel, if two or more people have a microphone each."""
        if len(tracks := channels(samples)) == 1:
            return []
        smoothed = {track: _smoothed(track.levels) for track in tracks}
        if len(tracks := [track for track in tracks if _lasts(_loud(smoothed[track]))]) < 2:
            return []
        levels = _at_equal_gain(np.stack([smoothed[track] for track in tracks]))
        by_channel = []
        for at, (track, level) in enumerate(zip(tracks, levels, strict=True)):
            lead = level - np.delete(levels, at, axis=0).max(axis=0)
            if not _lasts(leading := _loud(level) & (lead > LEAD_DECIBELS)):
                continue
            raised = track.at_speaking_level()
            probabilities = self._probabilities(raised)
            if _lasts(leading & (probabilities > SPEECH)):
                # What is much louder on another channel has only leaked into this one.
                without_leaks = probabilities * (lead > -LEAD_DECIBELS / 2)
                by_channel.append(DetectedSpeech(raised, _stretches(without_leaks)))
        return by_channel if len(by_channel) > 1 else []

    def _probabilities(self, track: AudioTrack) -> Floats:
        """For each frame, the higher of two passes, whose chunks begin at different places.

        A detector that keeps its state can go deaf when the recording conditions change.
        """
        straight, shifted = (self._in_chunks(track, first) for first in (0, CHUNK_FRAMES // 2))
        overlap = straight[len(straight) - len(shifted) :]
        np.maximum(overlap, shifted, out=overlap)
        return straight

    def _in_chunks(self, track: AudioTrack, first_frame: int) -> Floats:
        chunk, parts = CHUNK_FRAMES * FRAME, [np.zeros(0, np.float32)]
        for at in range(first_frame * FRAME, len(track.samples), CHUNKS_AT_ONCE * chunk):
            sound = track.between(at, at + CHUNKS_AT_ONCE * chunk)
            chunks = np.pad(sound, (0, -len(sound) % chunk)).reshape(-1, chunk)
            with torch.inference_mode():
                probabilities = self._model.audio_forward(torch.from_numpy(chunks), RATE)
            parts.append(probabilities.numpy().ravel()[: -(-len(sound) // FRAME)])
        return np.concatenate(parts)


def _smoothed(levels: Floats) -> Floats:
    power = uniform_filter1d(10 ** (levels.astype(float) / 10), LEVEL_FRAMES)
    return np.asarray(10 * np.log10(power.clip(1e-12)), np.float32)


def _loud(level: Floats) -> NDArray[np.bool_]:
    noise, loudest = np.quantile(level, [0.05, 0.99])
    return np.asarray(level > max(loudest - BELOW_LOUDEST, noise + ABOVE_NOISE))


def _at_equal_gain(levels: Floats) -> Floats:
    """Each channel's levels, as if no microphone had been turned down.

    A channel leads the first by as much when its own speaker talks as it trails when the first's
    does. Whatever is left over is gain. How loudly each person speaks plays no part.
    """
    gains = []
    for level in levels:
        differences = np.sort((level - levels[0])[_loud(level) | _loud(levels[0])])
        extreme = round(LEAD_SECONDS / FRAME_SECONDS) // 2
        gains.append([differences[[extreme, -extreme]].mean()])
    return levels - np.array(gains, np.float32)


def _lasts(frames: NDArray[np.bool_]) -> bool:
    return bool(frames.sum() * FRAME_SECONDS >= LEAD_SECONDS)


def _stretches(probabilities: Floats) -> list[TimedSpan]:
    spans = silero_vad.get_speech_timestamps_from_probs(
        probabilities.tolist(),
        # The default lingers in speech, and so misses short pauses in a noisy room.
        threshold=SPEECH,
        neg_threshold=SPEECH,
        min_speech_duration_ms=1000 * SHORTEST_SPEECH,
        max_speech_duration_s=LONGEST_STRETCH,
        min_silence_duration_ms=1000 * SHORTEST_PAUSE,
        speech_pad_ms=0,
    )
    return [TimedSpan(span["start"] / RATE, span["end"] / RATE) for span in spans]
