"""One call's branches, read and continued side by side in full batches."""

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
    sequence: int
    feed: SequenceInput | None = None
    """None until the parent has been read."""
    writing: bool = False
    """Whether the feed is a few tokens of an answer, and not a text to read."""
    aside: int | None = None


class BatchRunner(Generic[Result]):
    """Branches start in order, as room allows, so one that waits never holds up its parent."""

    def __init__(
        self, cache: KvCache, room: CacheCapacity, jobs: Sequence[DecodeJob[Result]], writing: int
    ) -> None:
        self._cache, self._jobs, self._writing_batch = cache, jobs, writing
        self._free_cells = room.cells
        self._free_sequences = list(range(room.sequences))
        self._running: dict[PrefixBranch, ActiveBranch] = {}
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
        """The first `held` branches are in the cache already. With `keep`, prefixes stay there."""
        self._to_fork.update(branch.parent for branch in branches[held:])
        self._to_finish.update(branch.parent for branch in branches)
        if keep:
            self._to_fork.update(branch for branch in branches if branch.job is None)
        for branch in branches[:held]:
            self._read[branch] = self._reserve(branch)
        waiting = deque(branches[held:])
        while waiting or self._running:
            while waiting and self._has_room_for(waiting[0]):
                branch = waiting.popleft()
                self._running[branch] = ActiveBranch(self._reserve(branch))
            self._start_those_ready()
            batch = self._next_batch()
            outputs = decode([(sequence, feed) for _, sequence, feed in batch])
            for (branch, _, feed), logits in zip(batch, outputs, strict=True):
                self._advance(branch, len(feed.tokens), logits)
        return [self._results[job] for job in range(len(self._jobs))]

    def _has_room_for(self, branch: PrefixBranch) -> bool:
        # The last sequence is for feeds aside, which would otherwise wait for ever.
        return len(self._free_sequences) > 1 and branch.cells <= self._free_cells

    def _reserve(self, branch: PrefixBranch) -> int:
        self._free_cells -= branch.cells
        return heappop(self._free_sequences)

    def _release(self, sequence: int) -> None:
        self._cache.drop(sequence)
        heappush(self._free_sequences, sequence)

    def _start_those_ready(self) -> None:
        for branch, running in self._running.items():
            parent = branch.parent
            if running.feed or (parent and parent not in self._read):
                continue
            if parent:
                self._cache.fork(self._read[parent], running.sequence)
                self._to_fork[parent] -= 1
                if not self._to_fork[parent]:
                    self._release(self._read.pop(parent))
            own = (
                SequenceInput([], 0) if branch.job is None else next(self._jobs[branch.job].program)
            )
            running.feed = SequenceInput(branch.tokens + own.tokens, own.outputs)

    def _next_batch(self) -> list[tuple[PrefixBranch, int, SequenceInput]]:
        """The oldest feeds. The one that overflows gives its head, short of any output.

        Reading and writing never share a batch: in a large batch, the CPU's attention makes each
        token pay for the contexts of all the tokens beside it.
        """
        writing = all(each.writing for each in self._running.values() if each.feed)
        tokens = self._writing_batch if writing else self._cache.shape.batch
        outputs = self._cache.shape.outputs
        batch = []
        for branch, running in self._running.items():
            if not (feed := running.feed) or running.writing != writing:
                continue
            if (sequence := self._sequence_for(running, feed)) is None:
                continue
            if len(feed.tokens) > tokens or feed.outputs > outputs:
                if head := feed.tokens[: min(tokens, len(feed.tokens) - feed.outputs)]:
                    batch.append((branch, sequence, SequenceInput(head, 0)))
                break
            batch.append((branch, sequence, feed))
            tokens -= len(feed.tokens)
            outputs -= feed.outputs
        return batch

    def _sequence_for(self, running: ActiveBranch, feed: SequenceInput) -> int | None:
        if not feed.aside:
            return running.sequence
        if running.aside is None and self._free_sequences:
            running.aside = heappop(self._free_sequences)
            self._cache.fork(running.sequence, running.aside)
        return running.aside

    def _advance(self, branch: PrefixBranch, fed: int, logits: OutputRows) -> None:
        running = self._running[branch]
        assert running.feed
        if rest := running.feed.tokens[fed:]:
            running.feed = running.feed._replace(tokens=rest)
            return
        if running.aside is not None:
            self._release(running.aside)
            running.aside = None
        if branch.job is None:
            self._read[branch] = self._running.pop(branch).sequence
            return
        try:
            running.feed = self._jobs[branch.job].program.send(logits)
            running.writing = running.feed.outputs == 1
        except StopIteration as finished:
            self._results[branch.job] = finished.value
            self._release(self._running.pop(branch).sequence)
            self._free_cells_of(branch)

    def _free_cells_of(self, branch: PrefixBranch) -> None:
        """A prefix's cells outlive its own sequence, until its last fork is dropped."""
        self._free_cells += branch.cells
        self._to_finish[branch.parent] -= 1
        if branch.parent and not self._to_finish[branch.parent]:
            self._free_cells_of(branch.parent)
