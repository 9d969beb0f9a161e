"""Finds the memory for a call's jobs, runs them, and keeps a lone context for the next call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from deltaknn_cli.core.conversation import Result
from deltaknn_cli.engines.llama.batching import BatchInputs, BatchRunner
from deltaknn_cli.engines.llama.cache import (
    CacheAllocationError,
    CacheCapacity,
    CacheConfig,
    KvCache,
    KvCacheMemoryCost,
    OutputRows,
)
from deltaknn_cli.engines.llama.tree import (
    DecodeJob,
    Prefix,
    PrefixBranch,
    branches_of,
    capacity_for,
)
from deltaknn_cli.engines.llama.weights import ModelWeights
from deltaknn_cli.engines.tokens import shared_length

MAX_OUTPUTS = 256
USABLE_MEMORY = 0.6
SMALLEST_MICRO_BATCH = 256


@dataclass(frozen=True)
class BatchSizes:
    """How many jobs run at once (`width`), and how many tokens a batch holds."""

    width: int
    batch: int
    micro_batch: int
    writing_batch: int


# From 64 tokens on, the CPU's attention works in tiles, which suits reading alone.
ON_CPU = BatchSizes(width=32, batch=256, micro_batch=256, writing_batch=63)
ON_GPU = BatchSizes(width=64, batch=2048, micro_batch=1024, writing_batch=2048)


class Scheduler:
    """Runs each call's jobs in a cache that fits the memory.

    Logits depend slightly on what shares a batch. So batches depend on a call's own jobs alone, and
    a row computed after a resume is bit for bit the row of an unbroken build.
    """

    def __init__(self, weights: ModelWeights) -> None:
        self.cache: KvCache | None = None
        self._weights = weights
        self._sizes = ON_GPU if weights.on_gpu else ON_CPU
        self._held: Prefix = ()

    @cached_property
    def footprint(self) -> KvCacheMemoryCost:
        return KvCacheMemoryCost.of(self._weights)

    @cached_property
    def _budget(self) -> float:
        """The bytes that the cache may take. It is read once, so that rows are batched alike."""
        return self._weights.free_memory() * USABLE_MEMORY

    def run(self, jobs: Sequence[DecodeJob[Result]]) -> list[Result]:
        if not jobs:
            return []
        # Only a context that was read alone, part by part, gives the next call the same bits.
        lone = all(job.prefix == jobs[0].prefix for job in jobs)
        prefix = jobs[0].prefix if lone else ()
        branches = branches_of(jobs, keep_parts=lone)
        cache, capacity = self._allocate(branches)
        held = shared_length([self._held, prefix])
        try:
            for sequence in range(held, len(self._held)):
                cache.drop(sequence)
            self._held = prefix
            runner = BatchRunner(cache, capacity, jobs, self._sizes.writing_batch)
            return runner.run(branches, held, lone, self._decode)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self.cache:
            self.cache.close()
        self.cache, self._held = None, ()

    def _decode(self, inputs: BatchInputs) -> list[OutputRows]:
        assert self.cache
        outputs = self.cache.decode(inputs)
        # Some models rule tokens out with minus infinity, but none rules out every token.
        self._weights.require_numbers([logits.max() for logits in outputs if logits.size])
        return outputs

    def _allocate(self, branches: Sequence[PrefixBranch]) -> tuple[KvCache, CacheCapacity]:
        """A cache for as many jobs at once as memory allows, and the part of it that they get."""
        width = self._sizes.width
        while True:
            capacity = capacity_for(branches, width)
            if width > 1 and self.footprint.bytes_for(capacity) > self._budget:
                width //= 2
                continue
            try:
                return self._cache_with(capacity), capacity
            except CacheAllocationError:
                if width == 1 and self._sizes.micro_batch == SMALLEST_MICRO_BATCH:
                    raise
                self._budget = self.footprint.bytes_for(capacity) / 2
                self._sizes = replace(self._sizes, micro_batch=SMALLEST_MICRO_BATCH)

    def _cache_with(self, capacity: CacheCapacity) -> KvCache:
        last = self.cache.config.capacity if self.cache else CacheCapacity(0, 0)
        if self.cache and last.cells >= capacity.cells and last.sequences >= capacity.sequences:
            return self.cache
        self.close()
        # llama.cpp lays its buffers out for a batch rounded up to a multiple of the sequences.
        # Unless they divide the batch, that can misalign the buffers and slow a CPU by a third.
        sequences = 1 << (capacity.sequences - 1).bit_length()
        # With room to spare, the next call seldom needs a new cache.
        ample = CacheCapacity(
            max(last.cells, capacity.cells * 5 // 4), max(last.sequences, sequences)
        )
        if self.footprint.bytes_for(ample) <= self._budget:
            capacity = ample
        config = CacheConfig(capacity, self._sizes.batch, self._sizes.micro_batch, MAX_OUTPUTS)
        self.cache = KvCache(self._weights, config)
        return self.cache
