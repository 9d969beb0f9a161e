"""Whisper on one window of at most 30 seconds, led to write what it would tidy away."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE
from transformers.utils import logging as transformers_logging

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.recognition import Device
from deltaknn_cli.core.times import TimedSpan
from deltaknn_cli.engines.speech.audio_files import RATE
from deltaknn_cli.engines.speech.tracks import Floats

# Whisper goes on in the style of what it takes for the text so far. None is about a picture.
PROMPTS = {
    "de": "Ähm, also, äh, ich habe, ich habe gedacht, ähm, na ja, das ist, äh, das ist gut.",
    "en": "Um, well, so, uh, I was, I was thinking, um, you know, it's, uh, it's fine.",
    "es": "Eh, bueno, pues, em, yo estaba, estaba pensando, eh, o sea, está, em, está bien.",
    "fr": "Euh, alors, ben, euh, je je pensais, euh, tu vois, c'est, euh, c'est bien.",
    "it": "Ehm, allora, eh, io stavo, stavo pensando, ehm, cioè, va, eh, va bene.",
    "nl": "Eh, nou, dus, ehm, ik was, ik was aan het denken, eh, het is, ehm, het is goed.",
    "pt": "Ahn, bom, então, eh, eu estava, eu estava pensando, hum, né, está, ahn, está bem.",
}
UNSPACED = ("ja", "lo", "my", "th", "yue", "zh")
TOKENS_A_SECOND = 12
LOOPING_COMPRESSION = 2.4
UNSURE_LOG_PROBABILITY = -1.0
ECHOED_WORDS = 6


@dataclass(frozen=True)
class EncodedWindow:
    """A window of sound after Whisper's encoder, ready for its decoder."""

    states: Any
    mask: Any
    seconds: float


@dataclass(frozen=True)
class WindowText:
    """The timed words that Whisper wrote for one window."""

    words: list[TimedSpan]
    """In seconds from the start of the window."""
    doubt: str
    """Why the words may be invented, if they may."""


class Whisper:
    """A Whisper model, which writes down one window of sound at a time."""

    def __init__(self, folder: Path, device: Device) -> None:
        transformers_logging.disable_progress_bar()
        self._device = _available(device)
        try:
            self._processor = WhisperProcessor.from_pretrained(folder, local_files_only=True)
            self._model = WhisperForConditionalGeneration.from_pretrained(
                folder,
                local_files_only=True,
                use_safetensors=True,
                dtype=torch.float16 if self._device == "cuda" else torch.float32,
            )
            self._config = self._model.generation_config
            if not getattr(self._config, "alignment_heads", None):
                raise ValueError("it cannot time words")
        # A damaged checkpoint raises whatever its damaged file's parser raises.
        except Exception as error:
            raise DeltaKnnError(
                f"{folder} is not a usable Whisper model: {str(error).partition(chr(10))[0]}",
                "Delete it and pull it again, or choose another with --asr-model.",
            ) from error
        self._model.requires_grad_(False).to(self._device)
        self._tokenizer = self._processor.tokenizer
        self._multilingual = bool(getattr(self._config, "is_multilingual", False))
        # CHAT spells numbers out, as they were said.
        vocabulary = self._tokenizer.get_vocab().items()
        digits = [n for token, n in vocabulary if re.fullmatch(r"\u0120?[0-9]+", token)]
        self._suppressed = sorted({*(self._config.suppress_tokens or ()), *digits})

    def language_code(self, language: str) -> str:
        name = re.split(r"[-_]", language.lower())[0]
        code = name if name in LANGUAGES else TO_LANGUAGE_CODE.get(name, "")
        if not (f"<|{code}|>" in self._config.lang_to_id if self._multilingual else code == "en"):
            raise UsageError(
                f"--language {language} is not one that this speech model knows.",
                "Give a code such as en, es or pt, or a name in English.",
            )
        return str(code)

    def encode(self, sound: Floats) -> EncodedWindow:
        inputs = self._processor(
            sound, sampling_rate=RATE, return_tensors="pt", return_attention_mask=True
        ).to(self._device)
        # Left to `generate`, timing words would keep gigabytes of the encoder's attention.
        self._model.set_attn_implementation("sdpa")
        states = self._model.get_encoder()(inputs.input_features.to(self._model.dtype))
        return EncodedWindow(states, inputs.attention_mask, len(sound) / RATE)

    def language_of(self, window: EncodedWindow) -> str:
        if not self._multilingual:
            return "en"
        (token,) = self._model.detect_language(encoder_outputs=window.states).tolist()
        return str(self._tokenizer.convert_ids_to_tokens(token).strip("<|>"))

    def words(self, window: EncodedWindow, language: str) -> WindowText:
        """Writes down a window.

        The prompt itself can start a loop or be repeated, so a doubtful try is made without.
        """
        prompted = self._attempt(window, language, PROMPTS.get(language, ""))
        if not prompted.doubt or language not in PROMPTS:
            return prompted
        plain = self._attempt(window, language, "")
        return prompted if plain.doubt and len(prompted.words) <= len(plain.words) else plain

    def _attempt(self, window: EncodedWindow, language: str, prompt: str) -> WindowText:
        settings: dict[str, Any] = {"language": language, "task": "transcribe"}
        settings = settings if self._multilingual else {}
        if prompt:
            settings["prompt_ids"] = torch.tensor(self._processor.get_prompt_ids(prompt))
            settings["prompt_ids"] = settings["prompt_ids"].to(self._device)
        output = self._model.generate(
            encoder_outputs=window.states,
            attention_mask=window.mask,
            max_new_tokens=round(TOKENS_A_SECOND * (window.seconds + 1)),
            suppress_tokens=self._suppressed,
            num_beams=1,
            return_token_timestamps=True,
            return_dict_in_generate=True,
            output_scores=True,
            force_unique_generate_call=True,
            **settings,
        )
        scores = torch.cat(output["scores"]).float().log_softmax(dim=-1)
        tokens = output["sequences"][0, -len(scores) :].tolist()
        ends = output["token_timestamps"][0, -len(scores) :].tolist()
        # The first token comes with no length, and the second with that of both.
        ends[0] = ends[0] or sum(ends[1:2]) / 2
        words = list(self._joined(tokens, ends, language))
        confidence = float(scores.max(dim=-1).values.mean())
        finished = tokens[-1] == self._tokenizer.eos_token_id
        return WindowText(words, doubt_about(words, prompt, confidence, finished))

    def _joined(self, tokens: list[int], ends: list[float], language: str) -> Iterator[TimedSpan]:
        """Tokens as words. Each token's time is its end, and punctuation takes none."""
        word: TimedSpan | None = None
        for piece in self._pieces(tokens, ends):
            spoken = any(map(str.isalnum, piece.text))
            if word is None or piece.text[0] == " " or (spoken and language in UNSPACED):
                if word:
                    yield word
                word = TimedSpan(piece.start, piece.end, piece.text.strip())
            else:
                word = TimedSpan(
                    word.start, piece.end if spoken else word.end, word.text + piece.text
                )
        if word:
            yield word

    def _pieces(self, tokens: list[int], ends: list[float]) -> Iterator[TimedSpan]:
        """Decodes the tokens into whole characters.

        A token may hold only some of a character's bytes.
        """
        start, pending = 0.0, []
        for token, end in zip(tokens, ends, strict=True):
            if token < self._tokenizer.eos_token_id:
                pending.append(token)
                text = self._tokenizer.decode(pending, clean_up_tokenization_spaces=False)
                if text and not text.endswith("\ufffd"):
                    yield TimedSpan(start, end, text)
                    start, pending = end, []


def doubt_about(words: Sequence[TimedSpan], prompt: str, confidence: float, finished: bool) -> str:
    text = " ".join(word.text for word in words)
    if not finished or len(text.encode()) > LOOPING_COMPRESSION * len(zlib.compress(text.encode())):
        return "it goes round in a loop"
    if _runs(text) & _runs(prompt):
        return "it repeats the recogniser's prompt"
    return "the recogniser was unsure of it" if confidence < UNSURE_LOG_PROBABILITY else ""


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"[\w']+", text.casefold())
    return {tuple(words[at : at + ECHOED_WORDS]) for at in range(len(words) - ECHOED_WORDS + 1)}


def _available(device: Device) -> str:
    usable = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if device == "auto":
        return next((name for name, is_usable in usable.items() if is_usable), "cpu")
    if device != "cpu" and not usable.get(device):
        raise DeltaKnnError(
            f"torch finds no {device} device on this machine.",
            "Leave out --asr-device, or install a build of torch for your GPU.",
        )
    return device
