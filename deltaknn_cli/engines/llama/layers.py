"""A layer's states, copied out of llama.cpp's graph while it runs, on any architecture."""

import ctypes

import llama_cpp
import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.engines.llama import library
from deltaknn_cli.engines.llama.cache import (
    CacheCapacity,
    CacheConfig,
    KvCache,
    OutputRows,
    SequenceInput,
)
from deltaknn_cli.engines.llama.ggml import ggml
from deltaknn_cli.engines.llama.weights import ModelWeights
from deltaknn_cli.engines.tokens import Tokens

BATCH = 256
PREFIX, TEXT = 0, 1
# Nearly every architecture calls a block's output "l_out".
BLOCK_OUTPUTS = {"deepseek4": "l_last", "qwen4exp": "l_last", "plamo2": "ffn_residual"}


class LayerReader:
    """Reads the states that one layer of the model gives each token of a text.

    Layer 0 is the token embeddings, and the last is the model's output, as in transformers.

    Each text is read alone, so its states do not depend on which others are read.
    """

    def __init__(self, weights: ModelWeights, layer: int, cells: int) -> None:
        self._weights, self._layer = weights, layer
        self._name = _tensor_name(weights, layer).encode()
        self._prefix: Tokens = []
        self._copied: OutputRows | None = None
        # With several devices, the later ones would go on, and compute with unwritten memory.
        self._can_stop_early = len(library.devices()) == 1
        self._watch = llama_cpp.ggml_backend_sched_eval_callback(self._on_tensor)
        config = CacheConfig(
            CacheCapacity(cells, sequences=2), BATCH, micro_batch=BATCH, outputs=BATCH
        )
        self._cache = KvCache(weights, config, self._watch)

    def states(self, prefix: Tokens, text: Tokens) -> OutputRows:
        """A row for each token of the text. A prefix that the last text had is not read again."""
        self._cache.drop(TEXT)
        if prefix != self._prefix:
            self._cache.drop(PREFIX)
            self._read(PREFIX, prefix)
            self._prefix = prefix
        self._cache.fork(PREFIX, TEXT)
        return self._read(TEXT, text)

    def close(self) -> None:
        self._cache.close()

    def _read(self, sequence: int, tokens: Tokens) -> OutputRows:
        width = self._weights.width
        parts = [np.empty((0, width), np.float32)]
        for start in range(0, len(tokens), BATCH):
            chunk = tokens[start : start + BATCH]
            # The last layer is computed only for the tokens whose logits are asked for.
            outputs = len(chunk) if self._layer == self._weights.layers else 0
            self._copied = None
            self._cache.decode([(sequence, SequenceInput(chunk, outputs))])
            # Some architectures carry several streams of states side by side.
            parts.append(self._checked(len(chunk)).reshape(len(chunk), -1, width).mean(axis=1))
        return np.concatenate(parts)

    def _checked(self, tokens: int) -> OutputRows:
        weights = self._weights
        if self._copied is None or self._copied.size % (tokens * weights.width):
            raise DeltaKnnError(
                f"llama.cpp does not show layer {self._layer} of {weights.path.name}, "
                f"whose architecture is {weights.architecture}.",
                "Choose another model, or name a sentence embedder and leave out `probe`.",
            )
        weights.require_numbers(self._copied)
        return self._copied

    def _on_tensor(self, tensor: int, asking: bool, _data: object) -> bool:
        """llama.cpp's callback: is this tensor wanted and, once it is computed, should it go on?"""
        if asking:
            return self._is_wanted(tensor)
        size = ggml.ggml_nbytes(tensor)
        self._copied = np.empty(size // ctypes.sizeof(ctypes.c_float), np.float32)
        ggml.ggml_backend_tensor_get(tensor, self._copied.ctypes.data, 0, size)
        return not self._can_stop_early

    def _is_wanted(self, tensor: int) -> bool:
        if self._layer:
            return bool(ggml.ggml_get_name(tensor) == self._name)
        # The embeddings go by many names, and are always the first rows to be looked up.
        return self._copied is None and ggml.ggml_op_desc(tensor) == b"GET_ROWS"


def _tensor_name(weights: ModelWeights, layer: int) -> str:
    if layer == weights.layers:
        return "result_norm"
    block_output = BLOCK_OUTPUTS.get(weights.architecture, "l_out")
    return f"{block_output}-{layer - 1}"
