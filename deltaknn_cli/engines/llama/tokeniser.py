"""Text to tokens and back."""

import ctypes
import re
from functools import cached_property, lru_cache
from itertools import chain

import llama_cpp
import numpy as np

from deltaknn_cli.core.matrix import Mask
from deltaknn_cli.engines.llama.weights import ModelWeights
from deltaknn_cli.engines.tokens import BREAK, Tokens

MOST_DROPPED_BYTES = 8
SPECIAL = (
    llama_cpp.LLAMA_TOKEN_ATTR_CONTROL
    | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
    | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
)


class Vocabulary:
    """A model's tokeniser, which keeps control tokens out of users' texts."""

    def __init__(self, weights: ModelWeights) -> None:
        assert weights.vocabulary
        self._pointer = weights.vocabulary
        self._size = weights.vocabulary_size
        self.bos = self._spelling(llama_cpp.llama_vocab_bos(self._pointer))
        self.eos = self._spelling(llama_cpp.llama_vocab_eos(self._pointer))
        self.needs_bos = llama_cpp.llama_vocab_get_add_bos(self._pointer)
        spellings = (
            self._spelling(token)
            for token in range(self._size)
            if llama_cpp.llama_vocab_get_attr(self._pointer, token) & SPECIAL
        )
        # Gemma counts runs of white space among its special tokens; they control nothing.
        special = [spelling for spelling in spellings if len(spelling.strip("▁ \t\n")) > 1]
        any_special = "|".join(map(re.escape, special)) or "(?!)"
        self._special = re.compile(any_special)
        self._tokenise_span = lru_cache(maxsize=8192)(self._tokenise_uncached)

    def as_text(self, text: str) -> str:
        """Breaks up any control token in a user's text, so that it is tokenised as plain text."""
        return self._special.sub(lambda match: match[0][0] + BREAK + match[0][1:], text)

    def tokenise(self, text: str) -> Tokens:
        """The tokens of the whole text.

        llama.cpp starts afresh at each special token, so spans cut there give the same tokens, and
        each context and each target is tokenised once however many prompts hold it.
        """
        spans = self._special.sub(rf"{BREAK}\g<0>", text).split(BREAK)
        return list(chain.from_iterable(map(self._tokenise_span, spans)))

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(512)
        length = llama_cpp.llama_token_to_piece(self._pointer, token, buffer, 512, 0, False)
        return buffer.raw[:length]

    def spans(self, tokens: Tokens, text: str) -> list[tuple[int, int]]:
        """Where each token lies in the text that they end with, in characters.

        The tokens that spell one character byte by byte each get the whole character.
        """
        data = text.encode()
        owners = [place for place, character in enumerate(text) for _ in character.encode()]
        spans, end = [], len(data)
        for piece in map(self.piece, reversed(tokens)):
            # SentencePiece adds a space where a text was cut, and some vocabularies drop a byte.
            piece = piece if data.endswith(piece, 0, end) else piece.lstrip(b" ")
            start = data.rfind(piece, max(end - len(piece) - MOST_DROPPED_BYTES, 0), end)
            start = max(end - len(piece), 0) if start < 0 else start
            first = owners[start] if start < len(data) else len(text)
            spans.append((first, owners[end - 1] + 1 if start < end else first))
            end = start
        return spans[::-1]

    def ends_turn(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self._pointer, token))

    @cached_property
    def words(self) -> Mask:
        """The tokens that hold a letter and do not end the line."""
        pieces = (self.piece(token).decode(errors="ignore") for token in range(self._size))
        return np.array([any(map(str.isalpha, piece)) and "\n" not in piece for piece in pieces])

    def _spelling(self, token: int) -> str:
        if token < 0:
            return ""
        return str(llama_cpp.llama_vocab_get_text(self._pointer, token), errors="replace")

    def _tokenise_uncached(self, span: str) -> Tokens:
        data = span.encode()
        buffer = (llama_cpp.llama_token * (len(data) + 4))()
        count = llama_cpp.llama_tokenize(
            self._pointer, data, len(data), buffer, len(buffer), False, True
        )
        return list(buffer[:count])
