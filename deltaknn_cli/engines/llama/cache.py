"""A llama.cpp context: a key-value cache whose sequences are forked, extended and dropped."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple, Self

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.engines.llama import library
from deltaknn_cli.engines.llama.weights import ModelWeights
from deltaknn_cli.engines.tokens import Tokens

OutputRows = NDArray[np.float32]
"""A row for each output token: a view of llama.cpp's buffer, valid until the next decode."""

DECODE_FAILURES = {1: "the cache is full", -1: "the batch is invalid", -2: "memory ran out"}
# The abort callback runs once for each graph node, which is felt when a batch is this small.
SMALLEST_ABORTABLE_BATCH = 32
NO_CALLBACK = llama_cpp.ggml_abort_callback()


class CacheAllocationError(DeltaKnnError):
    """A cache of this size could not be allocated."""


class CacheCapacity(NamedTuple):
    """How many tokens (cells) and how many sequences a cache can hold."""

    cells: int
    sequences: int


@dataclass(frozen=True)
class CacheConfig:
    """A cache's capacity, and the sizes of the batches that it decodes."""

    capacity: CacheCapacity
    batch: int
    micro_batch: int
    outputs: int


class SequenceInput(NamedTuple):
    """Tokens to append to a sequence. The last `outputs` of them are read afterwards."""

    tokens: Tokens
    outputs: int = 1
    aside: bool = False
    """Whether they go to a copy of the sequence, which is then thrown away."""


class KvCache:
    """A llama.cpp context, which holds the keys and values of every sequence's tokens."""

    def __init__(
        self, weights: ModelWeights, config: CacheConfig, on_tensor: object = None
    ) -> None:
        parameters = llama_cpp.llama_context_default_params()
        # llama.cpp clamps the batch to the cache in silence, then aborts on a batch beyond that.
        parameters.n_ctx = max(config.capacity.cells, config.batch)
        parameters.n_batch = config.batch
        parameters.n_ubatch = config.micro_batch
        parameters.n_seq_max = config.capacity.sequences
        parameters.n_outputs_max = config.outputs
        parameters.n_threads = parameters.n_threads_batch = weights.threads
        parameters.kv_unified = True
        # Otherwise a GPU build borrows the card for large batches, even with no layer on it.
        parameters.op_offload = weights.on_gpu
        if on_tensor:
            parameters.cb_eval = on_tensor
        with library.watched():
            pointer = llama_cpp.llama_init_from_model(weights.pointer, parameters)
        if not pointer:
            raise CacheAllocationError(
                f"There is not enough memory to run {weights.path} on "
                f"{config.capacity.cells} tokens.",
                "Lower --gpu-layers, close other programs, or choose a smaller model.",
            )
        self.pointer = pointer
        self.config = config
        self._weights = weights
        memory = llama_cpp.llama_get_memory(pointer)
        assert memory
        self._memory = memory
        self._batch = llama_cpp.llama_batch_init(config.batch, 0, 1)
        self._lengths = [0] * config.capacity.sequences

    def fork(self, source: int, sequence: int) -> None:
        llama_cpp.llama_memory_seq_cp(self._memory, source, sequence, -1, -1)
        self._lengths[sequence] = self._lengths[source]

    def drop(self, sequence: int) -> None:
        """Removes a sequence. It is always the whole, as recurrent models refuse anything less."""
        llama_cpp.llama_memory_seq_rm(self._memory, sequence, -1, -1)
        self._lengths[sequence] = 0

    def decode(self, inputs: Sequence[tuple[int, SequenceInput]]) -> list[OutputRows]:
        """Appends each input to its sequence, all in one batch, and returns the logits of each."""
        self._fill_batch(inputs)
        self._weights.tokens_evaluated += self._batch.n_tokens
        abortable = self._batch.n_tokens >= SMALLEST_ABORTABLE_BATCH
        callback = library.should_abort if abortable else NO_CALLBACK
        llama_cpp.llama_set_abort_callback(self.pointer, callback, None)
        with library.watched() as log:
            status = llama_cpp.llama_decode(self.pointer, self._batch)
            # Metal logs a failure only once the work is awaited, and returns no status for it.
            llama_cpp.llama_synchronize(self.pointer)
        if status or log.errors:
            cause = log.errors[0] if log.errors else DECODE_FAILURES.get(status, f"status {status}")
            raise DeltaKnnError(
                f"llama.cpp failed on {self._weights.path}: {cause}.",
                "Finished rows are kept. Free some memory or lower --gpu-layers, and try again.",
            )
        ends = np.cumsum([pending.outputs for _, pending in inputs])
        size = self._weights.vocabulary_size
        if not ends[-1]:
            return [np.empty((0, size), np.float32)] * len(inputs)
        logits = np.ctypeslib.as_array(llama_cpp.llama_get_logits(self.pointer), (ends[-1], size))
        return np.split(logits, ends[:-1])

    def _fill_batch(self, inputs: Sequence[tuple[int, SequenceInput]]) -> None:
        batch = self._batch
        assert sum(len(pending.tokens) for _, pending in inputs) <= self.config.batch
        tokens, positions, counts = batch.token, batch.pos, batch.n_seq_id
        sequences, wanted = batch.seq_id, batch.logits
        index = 0
        for sequence, pending in inputs:
            first_output = len(pending.tokens) - pending.outputs
            for offset, token in enumerate(pending.tokens):
                tokens[index] = token
                positions[index] = self._lengths[sequence] + offset
                counts[index] = 1
                sequences[index][0] = sequence
                wanted[index] = offset >= first_output
                index += 1
            self._lengths[sequence] += len(pending.tokens)
        batch.n_tokens = index

    def bytes_held(self, sequence: int) -> int:
        return int(llama_cpp.llama_state_seq_get_size(self.pointer, sequence))

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self.pointer)


@dataclass(frozen=True)
class KvCacheMemoryCost:
    """The bytes that a cache needs: attention keeps each token, and recurrence each sequence."""

    per_token: int
    per_sequence: int

    @classmethod
    def of(cls, weights: ModelWeights) -> Self:
        """Measures it on a tiny cache, as no formula holds for every architecture."""
        sizes = []
        with closing(
            KvCache(weights, CacheConfig(CacheCapacity(2, 1), batch=2, micro_batch=2, outputs=1))
        ) as cache:
            for _ in range(2):
                cache.decode([(0, SequenceInput([0]))])
                sizes.append(cache.bytes_held(0))
        # This is no part of a build's cost.
        weights.tokens_evaluated -= len(sizes)
        per_token = sizes[1] - sizes[0]
        return cls(per_token, sizes[0] - per_token)

    def bytes_for(self, capacity: CacheCapacity) -> int:
        return capacity.cells * self.per_token + capacity.sequences * self.per_sequence
