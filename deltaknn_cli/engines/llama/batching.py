"""Runs one call's branches side by side, in full batches."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Generic

from deltaknn_cli.core.conversation import Result
from deltaknn_cli.engines.llama.cache import CacheCapacity, KvCache, OutputRows, SequenceInput
from deltaknn_cli.engines.llama.tree import DecodeJob, PrefixBranch

BatchInputs = list[tuple[int, SequenceInput]]


@dataclass
class ActiveBranch:
    """A branch that has its sequence in the cache, and tokens still to decode."""

    sequence: int
    pending: SequenceInput | None = None
    """None until the parent has been read."""
    writing: bool = False
    """Whether the input is a few tokens of an answer, and not a text to read."""
    aside: int | None = None


class BatchRunner(Generic[Result]):
    """Decodes the branches of one call, and gathers their jobs' results.

    Branches start in order, as capacity allows, so one that waits never holds up its parent.
    """

    def __init__(
        self,
        cache: KvCache,
        capacity: CacheCapacity,
        jobs: Sequence[DecodeJob[Result]],
        writing: int,
    ) -> None:
        self._cache, self._jobs, self._writing_batch = cache, jobs, writing
        self._free_cells = capacity.cells
        self._free_sequences = list(range(capacity.sequences))
        self._active: dict[PrefixBranch, ActiveBranch] = {}
        self._read: dict[PrefixBranch, int] = {}
        self._to_fork: Counter[PrefixBranch | None] = Counter()
        self._to_finish: Counter[PrefixBranch | None] = Counter()
        self._results: dict[int, Result] = {}

    def run(
        self,
        branches: Sequence[PrefixBranch],
        held: int,
        keep: bool,
        decode: Callable[[BatchInputs], list[OutputRows]],
    ) -> list[Result]:
        """Each job's result, in order.

        The first `held` branches are in the cache already. With `keep`, prefixes stay there.
        """
        self._to_fork.update(branch.parent for branch in branches[held:])
        self._to_finish.update(branch.parent for branch in branches)
        if keep:
            self._to_fork.update(branch for branch in branches if branch.job is None)
        for branch in branches[:held]:
            self._read[branch] = self._reserve(branch)
        waiting = deque(branches[held:])
        while waiting or self._active:
            while waiting and self._has_room_for(waiting[0]):
                branch = waiting.popleft()
                self._active[branch] = ActiveBranch(self._reserve(branch))
            self._start_those_ready()
            batch = self._next_batch()
            outputs = decode([(sequence, pending) for _, sequence, pending in batch])
            for (branch, _, pending), logits in zip(batch, outputs, strict=True):
                self._advance(branch, len(pending.tokens), logits)
        return [self._results[job] for job in range(len(self._jobs))]

    def _has_room_for(self, branch: PrefixBranch) -> bool:
        # The last sequence is for inputs that go aside, which would otherwise wait for ever.
        return len(self._free_sequences) > 1 and branch.cells <= self._free_cells

    def _reserve(self, branch: PrefixBranch) -> int:
        self._free_cells -= branch.cells
        return heappop(self._free_sequences)

    def _release(self, sequence: int) -> None:
        self._cache.drop(sequence)
        heappush(self._free_sequences, sequence)

    def _start_those_ready(self) -> None:
        for branch, active in self._active.items():
            parent = branch.parent
            if active.pending or (parent and parent not in self._read):
                continue
            if parent:
                self._cache.fork(self._read[parent], active.sequence)
                self._to_fork[parent] -= 1
                if not self._to_fork[parent]:
                    self._release(self._read.pop(parent))
            first = (
                SequenceInput([], 0) if branch.job is None else next(self._jobs[branch.job].program)
            )
            active.pending = SequenceInput(branch.tokens + first.tokens, first.outputs)

    def _next_batch(self) -> list[tuple[PrefixBranch, int, SequenceInput]]:
        """The oldest inputs that fit in a batch. One that overflows gives its first tokens only.

        Reading and writing never share a batch: in a large batch, the CPU's attention makes each
        token pay for the contexts of all the tokens beside it.
        """
        writing = all(active.writing for active in self._active.values() if active.pending)
        tokens = self._writing_batch if writing else self._cache.config.batch
        outputs = self._cache.config.outputs
        batch = []
        for branch, active in self._active.items():
            if not (pending := active.pending) or active.writing != writing:
                continue
            if (sequence := self._sequence_for(active, pending)) is None:
                continue
            if len(pending.tokens) > tokens or pending.outputs > outputs:
                if head := pending.tokens[: min(tokens, len(pending.tokens) - pending.outputs)]:
                    batch.append((branch, sequence, SequenceInput(head, 0)))
                break
            batch.append((branch, sequence, pending))
            tokens -= len(pending.tokens)
            outputs -= pending.outputs
        return batch

    def _sequence_for(self, active: ActiveBranch, pending: SequenceInput) -> int | None:
        if not pending.aside:
            return active.sequence
        if active.aside is None and self._free_sequences:
            active.aside = heappop(self._free_sequences)
            self._cache.fork(active.sequence, active.aside)
        return active.aside

    def _advance(self, branch: PrefixBranch, fed: int, logits: OutputRows) -> None:
        active = self._active[branch]
        assert active.pending
        if rest := active.pending.tokens[fed:]:
            active.pending = active.pending._replace(tokens=rest)
            return
        if active.aside is not None:
            self._release(active.aside)
            active.aside = None
        if branch.job is None:
            self._read[branch] = self._active.pop(branch).sequence
            return
        try:
            active.pending = self._jobs[branch.job].program.send(logits)
            active.writing = active.pending.outputs == 1
        except StopIteration as finished:
            self._results[branch.job] = finished.value
            self._release(self._active.pop(branch).sequence)
            self._free_cells_of(branch)

    def _free_cells_of(self, branch: PrefixBranch) -> None:
        """Frees a branch's cells, and its parent's once the parent's last fork is dropped."""
        self._free_cells += branch.cells
        self._to_finish[branch.parent] -= 1
        if branch.parent and not self._to_finish[branch.parent]:
            self._free_cells_of(branch.parent)
