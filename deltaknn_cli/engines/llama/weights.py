"""A GGUF model in memory."""

import ctypes
import os
import re
from collections import Counter
from pathlib import Path

import llama_cpp
import numpy as np
import psutil
from numpy.typing import ArrayLike

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.llama import library
from deltaknn_cli.engines.memory import available_memory
from deltaknn_cli.engines.model_files import BrokenModelError, check_whole

ALL_LAYERS = -1
LAYER_ASSIGNED = re.compile(r"layer +(\d+) assigned to device ([^,\s]+)")

LONG_ROPE = ("phi3", "phimoe")
ORIGINAL_CONTEXT = "{}.rope.scaling.original_context_length"
"""These architectures encode positions in another way once the cache is larger than this, however
short the prompt. Raising it keeps them to the way that they were trained in for short ones.
"""


class ModelWeights:
    """A GGUF model that llama.cpp has loaded, with its sizes and the device that it runs on."""

    def __init__(self, path: Path, runtime: Runtime) -> None:
        check_whole(path)
        self.path = path
        self.tokens_evaluated = 0
        self.threads = runtime.threads or _physical_cores()
        gpus = library.gpus()
        gpu_layers = ALL_LAYERS if runtime.gpu_layers is None else runtime.gpu_layers
        self.on_gpu = bool(gpus) and gpu_layers != 0
        self.pointer, log = self._load(gpu_layers if self.on_gpu else 0)
        self.layers: int = llama_cpp.llama_model_n_layer(self.pointer)
        assigned = dict(LAYER_ASSIGNED.findall("".join(log.lines)))
        self.layers_on = Counter(assigned[layer] for layer in assigned if int(layer) < self.layers)
        self.size: int = llama_cpp.llama_model_size(self.pointer)
        self.width = llama_cpp.llama_model_n_embd(self.pointer)
        self.context_length: int = llama_cpp.llama_model_n_ctx_train(self.pointer)
        if self.architecture in LONG_ROPE:
            original = self._metadata(ORIGINAL_CONTEXT.format(self.architecture))
            self.context_length = int(original or self.context_length)
        self.vocabulary = llama_cpp.llama_model_get_vocab(self.pointer)
        assert self.vocabulary
        self.vocabulary_size = llama_cpp.llama_vocab_n_tokens(self.vocabulary)
        if self.on_gpu:
            layers = "all" if gpu_layers == ALL_LAYERS else gpu_layers
            self.device = f"{' and '.join(gpu.name for gpu in gpus)}, {layers} layers"
        else:
            self.device = f"CPU, {self.threads} thread{'s' * (self.threads > 1)}"

    def _load(self, gpu_layers: int) -> tuple[llama_cpp.llama_model_p, library.CallLog]:
        parameters = llama_cpp.llama_model_default_params()
        parameters.n_gpu_layers = gpu_layers
        # An empty entry ends the list.
        overrides = (llama_cpp.llama_model_kv_override * (len(LONG_ROPE) + 1))()
        for override, architecture in zip(overrides, LONG_ROPE, strict=False):
            override.key = ORIGINAL_CONTEXT.format(architecture).encode()
            override.tag, override.value.val_i64 = llama_cpp.LLAMA_KV_OVERRIDE_TYPE_INT, 2**30
        parameters.kv_overrides = overrides
        parameters.progress_callback = library.should_keep_loading
        with library.watched() as log:
            pointer = llama_cpp.llama_model_load_from_file(os.fsencode(self.path), parameters)
        if pointer:
            return llama_cpp.llama_model_p(pointer), log
        cause = (log.errors or ["unknown cause"])[0].rpartition("error loading model: ")[2]
        if "alloc" in cause:
            raise DeltaKnnError(
                f"There is not enough memory to load {self.path}: {cause}.",
                "Lower --gpu-layers, close other programs, or choose a smaller model.",
            )
        raise BrokenModelError(self.path, cause)

    @property
    def architecture(self) -> str:
        return self._metadata("general.architecture")

    def _metadata(self, key: str) -> str:
        buffer = ctypes.create_string_buffer(64)
        llama_cpp.llama_model_meta_val_str(self.pointer, key.encode(), buffer, 64)
        return buffer.value.decode()

    @property
    def chat_template(self) -> str | None:
        template = llama_cpp.llama_model_chat_template(self.pointer, None)
        return template.decode() if template else None

    def require_numbers(self, computed: ArrayLike) -> None:
        if not np.isfinite(computed).all():
            raise BrokenModelError(self.path, "it computes values that are not numbers")

    def free_memory(self) -> int:
        if self.on_gpu:
            return sum(gpu.free_bytes for gpu in library.gpus())
        # Mapped weights count as available, and the cache must not push them out.
        return available_memory() - self.size

    def close(self) -> None:
        llama_cpp.llama_model_free(self.pointer)


def _physical_cores() -> int:
    """The cores that this process may use. More threads than cores slow llama.cpp down."""
    cores = int(psutil.cpu_count(logical=False) or 1)
    return min(cores, len(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else cores
