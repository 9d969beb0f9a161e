"""Jobs arranged by the prefixes that they share, so that each prefix is read once."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic

from deltaknn_cli.core.conversation import Result
from deltaknn_cli.engines.llama.cache import CacheCapacity, OutputRows, SequenceInput
from deltaknn_cli.engines.tokens import Tokens

DecodeProgram = Generator[SequenceInput, OutputRows, Result]
Prefix = tuple[tuple[int, ...], ...]
"""A context's tokens, cut into parts where other contexts are likely to branch off."""


@dataclass(frozen=True)
class DecodeJob(Generic[Result]):
    """The work on one prompt: a prefix that others may share, and a program that follows it."""

    prefix: Prefix
    program: DecodeProgram[Result]
    cells: int
    """The most tokens that the program can feed."""


@dataclass(frozen=True, eq=False)
class PrefixBranch:
    """A node in the tree of prefixes: the tokens that follow its parent's. A leaf has a job."""

    parent: "PrefixBranch | None"
    tokens: Tokens
    cells: int
    job: int | None = None

    @property
    def lineage(self) -> list["PrefixBranch"]:
        return [*(self.parent.lineage if self.parent else ()), self]


def branches_of(jobs: Sequence[DecodeJob[Result]], keep_parts: bool) -> list[PrefixBranch]:
    """The jobs' tree, depth first. Unless parts are kept, a branch ends only where jobs differ."""

    def grow(
        parent: PrefixBranch | None, tokens: Tokens, members: list[int], depth: int
    ) -> Iterator[PrefixBranch]:
        ending = [job for job in members if len(jobs[job].prefix) == depth]
        onward = defaultdict(list)
        for job in members:
            if len(jobs[job].prefix) > depth:
                onward[jobs[job].prefix[depth]].append(job)
        if tokens and (keep_parts or len(ending) + len(onward) > 1):
            yield (parent := PrefixBranch(parent, tokens, len(tokens)))
            tokens = []
        for job in ending:
            yield PrefixBranch(parent, tokens, len(tokens) + jobs[job].cells, job)
        for part, sharing in onward.items():
            yield from grow(parent, [*tokens, *part], sharing, depth + 1)

    return list(grow(None, [], list(range(len(jobs))), 0))


def capacity_for(branches: Sequence[PrefixBranch], width: int) -> CacheCapacity:
    """The capacity for any `width` jobs in a row, with their prefixes and one spare sequence."""
    lineages = [branch.lineage for branch in branches if branch.job is not None]
    users: Counter[PrefixBranch] = Counter()
    cells = most = 0
    for place, lineage in enumerate(lineages):
        if place >= width:
            users.subtract(leaving := lineages[place - width])
            cells -= sum(branch.cells for branch in leaving if not users[branch])
        cells += sum(branch.cells for branch in lineage if not users[branch])
        users.update(lineage)
        most = max(most, cells)
    return CacheCapacity(most, min(width, len(lineages)) + max(map(len, lineages)))
