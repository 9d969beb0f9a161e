"""A recording's samples, or the reason why it has none."""

from collections.abc import Iterator
from itertools import chain, groupby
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

SHORTEST_GAP = 0.1
"""Seconds. Timestamps are rounded, and some formats' wander by a frame or two."""

Samples = NDArray[np.float16]
"""A row for each instant, and a column for each channel. Full scale is 1, and a recorder that
writes floats may go far beyond it.
"""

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
            samples = _read(stream, path, promised)
    except (av.FFmpegError, ValueError, OSError) as error:
        if isinstance(error, PermissionError):
            raise
        raise UnusableRecordingError(
            f"{path} is not a recording, or is cut off or damaged.", _COPY_AGAIN
        ) from error
    if (seconds := len(samples) / RATE) < promised - SPARE_SECONDS or _is_cut_wav(path):
        raise UnusableRecordingError(
            f"{path} is cut off or damaged: it ends at {clock(seconds)}, before its header says.",
            _COPY_AGAIN,
        )
    if not len(samples):
        raise UnusableRecordingError(f"{path} is empty: it has a header but no sound.", _COPY_AGAIN)
    return samples, sound_tracks


def _read(stream: av.AudioStream, path: Path, promised: float) -> Samples:
    if (channels := stream.channels) > MOST_CHANNELS:
        raise UnusableRecordingError(
            f"{path} has {channels} channels, and the limit is {MOST_CHANNELS}.",
            "Export those in which somebody speaks, in an audio editor.",
        )
    # This grows in place, where joining a list of pieces would need twice the memory.
    sound, instant = bytearray(), channels * np.dtype(np.float16).itemsize
    for silence, piece in _pieces(stream):
        if max(promised, silence + len(sound) / (instant * RATE)) > MOST_HOURS * 3600:
            raise UnusableRecordingError(
                f"{path} is longer than the limit of {MOST_HOURS} hours.",
                "Cut out the task that you need, in an audio editor.",
            )
        sound += bytes(round(silence * RATE) * instant) + piece
    return np.frombuffer(sound, np.float16).reshape(-1, channels)


def _pieces(stream: av.AudioStream) -> Iterator[tuple[float, bytes]]:
    """The sound in pieces, each after some seconds of silence. Joined files may change format."""
    layout, top = stream.layout, np.finfo(np.float16).max
    for _, alike in groupby(_frames(stream), lambda timed: _format(timed[1])):
        resampler = av.AudioResampler("flt", layout, RATE)
        for silence, frame in chain(alike, [(0, None)]):
            parts = (np.nan_to_num(part.to_ndarray()) for part in resampler.resample(frame))
            yield silence, b"".join(part.clip(-top, top).astype(np.float16).data for part in parts)


def _format(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.rate, frame.layout.name, frame.format.name


def _frames(stream: av.AudioStream) -> Iterator[tuple[float, av.AudioFrame]]:
    """Each frame, after the seconds for which nothing was stored, as in a call's silences."""
    assert isinstance(stream.container, av.container.InputContainer)
    end = None
    for packet in stream.container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            # Players skip tags and stray bytes too. A loss is no pause, and shows in the length.
            frames, end = [], None
        for frame in frames:
            gap = 0 if end is None or frame.time is None else frame.time - end
            end = None if frame.time is None else frame.time + frame.samples / frame.rate
            yield gap * (gap > SHORTEST_GAP), frame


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
