"""Runs many continuations of one prefix side by side."""

from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Generic

from deltaknn_cli.core.conversation import Result
from deltaknn_cli.engines.llama.cache import Cache, Feed, NoRoomError, Outputs, Shape
from deltaknn_cli.engines.llama.weights import Weights
from deltaknn_cli.engines.tokens import Tokens, shared_length

MOST_PARTS = FIRST_FORK = 6
"""Sequences below the forks hold a prefix: the first its first part, the next two, and so on."""
MAX_OUTPUTS = 256
USABLE_MEMORY = 0.6

Program = Generator[Feed, Outputs, Result]


@dataclass(frozen=True)
class Tuning:
    width: int
    batch: int
    micro_batch: int


ON_CPU = Tuning(width=32, batch=256, micro_batch=256)
ON_GPU = Tuning(width=64, batch=2048, micro_batch=1024)


@dataclass(frozen=True)
class Job(Generic[Result]):
    program: Program[Result]
    cells: int
    """The most tokens that the program can feed."""


@dataclass
class Running(Generic[Result]):
    index: int
    program: Program[Result]
    feed: Feed


class Scheduler:
    """Logits depend slightly on what shares a batch. So batches depend on a call's own jobs alone,
    and a row computed after a resume is bit for bit the row of an unbroken build.
    """

    def __init__(self, weights: Weights) -> None:
        self.tokens_evaluated = 0
        self._weights = weights
        self._tuning = ON_GPU if weights.on_gpu else ON_CPU
        self._cache: Cache | None = None
        self._held: list[Tokens] = []

    def run(self, prefix: list[Tokens], jobs: Sequence[Job[Result]]) -> list[Result]:
        """Each job's result after the prefix, whose leading parts the last call may have read."""
        cache, width = self._make_room(sum(map(len, prefix)), [job.cells for job in jobs])
        try:
            self._hold(cache, prefix)
            return self._run_forks(cache, width, jobs)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._cache:
            self._cache.close()
        self._cache, self._held = None, []

    def _make_room(self, prefix: int, needs: list[int]) -> tuple[Cache, int]:
        """A cache for as many jobs at once as memory allows, and that number."""
        needs = sorted(needs, reverse=True)
        tuning = self._tuning
        width = min(tuning.width, len(needs))
        while True:
            cells = prefix + sum(needs[:width])
            if self._cache and self._cache.shape.cells >= cells:
                return self._cache, width
            self.close()
            # With room to spare, the next call seldom needs a new cache.
            cells += cells // 4 if width > 1 else 0
            shape = Shape(
                cells, FIRST_FORK + tuning.width, tuning.batch, tuning.micro_batch, MAX_OUTPUTS
            )
            size = cells * self._weights.cache_bytes_per_token
            try:
                if width == 1 or size <= self._weights.free_memory() * USABLE_MEMORY:
                    self._cache = Cache(self._weights, shape)
                    return self._cache, width
            except NoRoomError:
                if width == 1:
                    raise
            width //= 2
            # Remembered, or every later row would try the wider shape again.
            self._tuning = tuning = Tuning(width, tuning.batch, min(tuning.micro_batch, 256))

    def _hold(self, cache: Cache, prefix: list[Tokens]) -> None:
        kept, step = shared_length([self._held, prefix]), cache.shape.batch
        for sequence in range(kept, len(self._held)):
            cache.drop(sequence)
        for sequence, part in enumerate(prefix[kept:], kept):
            if sequence:
                cache.fork(sequence - 1, sequence)
            for start in range(0, len(part), step):
                self._decode(cache, [(sequence, Feed(part[start : start + step], 0))])
        self._held = prefix

    def _decode(self, cache: Cache, feeds: list[tuple[int, Feed]]) -> list[Outputs]:
        self.tokens_evaluated += sum(len(feed.tokens) for _, feed in feeds)
        return cache.decode(feeds)

    def _run_forks(self, cache: Cache, width: int, jobs: Sequence[Job[Result]]) -> list[Result]:
        waiting = deque(enumerate(jobs))
        free = deque(range(FIRST_FORK, FIRST_FORK + width))
        running: dict[int, Running[Result]] = {}
        results: dict[int, Result] = {}
        while waiting or running:
            while waiting and free:
                index, job = waiting.popleft()
                cache.fork(len(self._held) - 1, sequence := free.popleft())
                running[sequence] = Running(index, job.program, next(job.program))
            feeds = _next_batch(running, cache.shape)
            for (sequence, fed), logits in zip(feeds, self._decode(cache, feeds), strict=True):
                fork = running[sequence]
                if rest := fork.feed.tokens[len(fed.tokens) :]:
                    fork.feed = Feed(rest, fork.feed.outputs)
                    continue
                try:
                    fork.feed = fork.program.send(logits)
                except StopIteration as finished:
                    results[fork.index] = finished.value
                    del running[sequence]
                    cache.drop(sequence)
                    free.append(sequence)
        return [results[index] for index in range(len(jobs))]


def _next_batch(running: dict[int, Running[Result]], shape: Shape) -> list[tuple[int, Feed]]:
    """The oldest forks' feeds. The one that overflows gives its head, short of any output."""
    feeds: list[tuple[int, Feed]] = []
    tokens, outputs = shape.batch, shape.outputs
    for sequence, fork in running.items():
        feed = fork.feed
        if len(feed.tokens) > tokens or feed.outputs > outputs:
            if head := feed.tokens[: min(tokens, len(feed.tokens) - feed.outputs)]:
                feeds.append((sequence, Feed(head, 0)))
            break
        feeds.append((sequence, feed))
        tokens -= len(feed.tokens)
        outputs -= feed.outputs
    return feeds
