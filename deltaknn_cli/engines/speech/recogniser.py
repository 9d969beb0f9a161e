"""The speech recogniser, which turns a recording into timed words with their voices."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import torch
from langcodes import Language

from deltaknn_cli.core.protocols import Progress
from deltaknn_cli.core.recognition import (
    RecognisedSpeech,
    RecognisedWord,
    RecognitionOptions,
    UnusableRecordingError,
)
from deltaknn_cli.core.times import TimedSpan
from deltaknn_cli.engines.speech import quality
from deltaknn_cli.engines.speech.activity import DetectedSpeech, SpeechDetector
from deltaknn_cli.engines.speech.audio_files import decode
from deltaknn_cli.engines.speech.setup import SpeechModel
from deltaknn_cli.engines.speech.tracks import AudioTrack, mixed
from deltaknn_cli.engines.speech.voice_encoder import VoiceEncoder
from deltaknn_cli.engines.speech.voices import with_voices
from deltaknn_cli.engines.speech.whisper import Whisper
from deltaknn_cli.engines.speech.windows import AudioWindow, windows


class Recogniser:
    """Finds the speech in a recording, has Whisper write it down, and tells the voices apart."""

    def __init__(
        self, model: SpeechModel, options: RecognitionOptions, threads: int | None
    ) -> None:
        if threads:
            torch.set_num_threads(threads)
        self._name, self._speakers = model.name, options.speakers
        if self._speakers is None and options.participant_voice == 2:
            self._speakers = 2
        self._whisper = Whisper(model.folder, options.asr_device)
        self._language = options.language and self._whisper.language_code(options.language)
        self._detector = SpeechDetector()

    @cached_property
    def _encoder(self) -> VoiceEncoder:
        return VoiceEncoder()

    def hear(self, path: Path, progress: Progress, description: str) -> RecognisedSpeech:
        samples, sound_tracks = decode(path)
        mix = mixed(samples)
        by_channel = self._detector.speech_by_channel(samples)
        if self._speakers not in (None, len(by_channel)):
            by_channel = []
        parts = by_channel or [self._detector.speech(mix)]
        progress.start(description, sum(1 for part in parts for _ in windows(part.stretches)))
        job = _WindowedRecognition(self._whisper, self._language, progress)
        heard = (replace(w, voice=n) for n, part in enumerate(parts, 1) for w in job.words(part))
        words = sorted(heard, key=lambda word: word.start)
        if not (job.language and any(word.text for word in words)):
            raise UnusableRecordingError(
                f"{path} holds no speech, only silence or noise.",
                "Listen to it, and check that it is the right file.",
            )
        warnings = [*quality.sound_warnings(samples, mix, words), *job.doubts]
        warnings += quality.text_warnings(words)
        if sound_tracks > 1:
            warnings.append(f"Only the first of its {sound_tracks} sound tracks was heard.")
        words = _from_first_to_last_word(words)
        if not by_channel and self._speakers != 1:
            words, doubts = with_voices(words, parts[0].track, self._encoder, self._speakers)
            warnings += doubts
        language = Language.get(job.language).to_alpha3()
        return RecognisedSpeech(
            tuple(words), self._name, language, bool(by_channel), tuple(warnings)
        )


def _from_first_to_last_word(words: list[RecognisedWord]) -> list[RecognisedWord]:
    """Noise can pass for speech. Before or after the task, it would make pauses of the wait."""
    spoken = [place for place, word in enumerate(words) if word.text]
    return words[spoken[0] : spoken[-1] + 1]


@dataclass
class _WindowedRecognition:
    """Whisper's work on one recording, which is all taken to be in its first window's language."""

    whisper: Whisper
    language: str | None
    progress: Progress
    doubts: list[str] = field(default_factory=list)

    def words(self, speech: DetectedSpeech) -> list[RecognisedWord]:
        words = []
        for window in windows(speech.stretches):
            words += self._with_second_try(self._heard(window, speech.track), speech.track)
            self.progress.advance(1)
        return words

    def _with_second_try(
        self, words: Sequence[RecognisedWord], track: AudioTrack
    ) -> list[RecognisedWord]:
        """Listens again to long stretches without words.

        Whisper may skip a sentence, or stop before the window ends.
        """
        missed = [word for word in words if quality.is_long_and_wordless(word)]
        if len(missed) == len(words):
            return missed
        again = windows([TimedSpan(word.start, word.end) for word in missed])
        recovered = [word for window in again for word in self._heard(window, track)]
        return [word for word in words if word not in missed] + recovered

    def _heard(self, window: AudioWindow, track: AudioTrack) -> list[RecognisedWord]:
        encoded = self.whisper.encode(window.sound(track))
        self.language = self.language or self.whisper.language_of(encoded)
        attempt = self.whisper.words(encoded, self.language)
        if attempt.doubt:
            start, end = window.stretches[0].start, window.stretches[-1].end
            self.doubts.append(quality.invented(start, end, attempt.doubt))
        return list(window.placed([w for w in attempt.words if any(map(str.isalnum, w.text))]))
