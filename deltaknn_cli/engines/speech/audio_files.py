"""A recording's samples, or the reason why it has none."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.recognition import UnusableRecordingError, clock

RATE = 16_000
MOST_HOURS = 3
MOST_CHANNELS = 8
SPARE_SECONDS = 0.5
"""How far a whole file may fall short of its header, as encoders pad their last frames."""
UNKNOWN_SIZE = 0x7FFF_0000
"""A recorder that writes a WAV file as a stream declares at least this many bytes."""

Samples = NDArray[np.int16]
"""A row for each instant, and a column for each channel."""

_COPY_AGAIN = "Copy or export it again, as wav, mp3, m4a, flac or mp4."


def decode(path: Path) -> tuple[Samples, int]:
    """The samples of the first sound track, and how many tracks there are."""
    if not path.stat().st_size:
        raise UnusableRecordingError(f"{path} is empty.", _COPY_AGAIN)
    try:
        # A playlist, whatever its name, would otherwise make FFmpeg fetch what it lists.
        options = {"protocol_whitelist": "none"}
        with (
            path.open("rb") as file,
            av.open(file, "r", options=options, metadata_errors="ignore") as container,
        ):
            if not (sound_tracks := len(container.streams.audio)):
                raise UnusableRecordingError(f"{path} has no sound track.", _COPY_AGAIN)
            stream = container.streams.audio[0]
            promised = _promised_seconds(stream)
            samples, seconds = _read(stream, path, promised)
    except (av.FFmpegError, ValueError, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        raise UnusableRecordingError(
            f"{path} is not a recording, or is cut off or damaged.", _COPY_AGAIN
        ) from error
    if seconds < promised - SPARE_SECONDS or _is_cut_wav(path):
        raise UnusableRecordingError(
            f"{path} is cut off or damaged: it ends at {clock(seconds)}, before its header says.",
            _COPY_AGAIN,
        )
    if not len(samples):
        raise UnusableRecordingError(f"{path} is empty: it has a header but no sound.", _COPY_AGAIN)
    return samples, sound_tracks


def _read(stream: av.AudioStream, path: Path, promised: float) -> tuple[Samples, float]:
    """The stream's samples and their seconds. A video's packets may outlast their sound."""
    if (channels := stream.channels) > MOST_CHANNELS:
        raise UnusableRecordingError(
            f"{path} has {channels} channels, and the limit is {MOST_CHANNELS}.",
            "Export those in which somebody speaks, in an audio editor.",
        )
    resampler = av.AudioResampler("s16", rate=RATE)
    # This grows in place, where joining a list of pieces would need twice the memory.
    sound, packed = bytearray(), 0.0
    for frame, seconds in chain(_frames(stream), [(None, 0)]):
        sound += b"".join(part.to_ndarray().tobytes() for part in resampler.resample(frame))
        packed += seconds
        if max(promised, len(sound) / (2 * channels * RATE)) > MOST_HOURS * 3600:
            raise UnusableRecordingError(
                f"{path} is longer than the limit of {MOST_HOURS} hours.",
                "Cut out the task that you need, in an audio editor.",
            )
    samples = np.frombuffer(sound, np.int16).reshape(-1, channels)
    return samples, max(len(samples) / RATE, packed)


def _frames(stream: av.AudioStream) -> Iterator[tuple[av.AudioFrame, float]]:
    """The stream's frames, each with its share of its packet's seconds."""
    assert isinstance(stream.container, av.container.InputContainer)
    for packet in stream.container.demux(stream):
        # Players skip tags and stray bytes too. A real loss shows in the length.
        with suppress(av.InvalidDataError):
            frames = stream.decode(packet)
            seconds = float((packet.duration or 0) * (stream.time_base or 0))
            yield from ((frame, seconds / len(frames)) for frame in frames)


def _promised_seconds(stream: av.AudioStream) -> float:
    """The length that the header states, or zero where FFmpeg only guesses it."""
    kind = stream.container.format.name
    stated = kind in ("wav", "flac") or "mp4" in kind or (kind == "mp3" and stream.start_time)
    if stated and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return 0


def _is_cut_wav(path: Path) -> bool:
    """Whether a WAV file is shorter than it declares.

    FFmpeg takes what is left of a WAV file for the whole.
    """
    with path.open("rb") as file:
        tag, declared = file.read(4), int.from_bytes(file.read(4), "little")
    return tag == b"RIFF" and path.stat().st_size < declared < UNKNOWN_SIZE
