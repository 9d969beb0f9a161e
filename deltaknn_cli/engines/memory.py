"""The memory that this process may still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By controller: versions 2 and 1 of Linux's control groups."""


def available_memory() -> int:
    """The bytes that are free, within any limit on a cluster job or a container."""
    available = int(psutil.virtual_memory().available)
    if limits := list(_limits()):
        used = psutil.Process().memory_info()
        # Mapped files, such as the weights, can be read again, and so count as available.
        return max(min(available, min(limits) - int(used.rss - used.shared)), 0)
    return available


def memory_for_models() -> int:
    """The GPUs' bytes or, with no GPU, the machine's. Other programs' use changes no choice."""
    from deltaknn_cli.engines.llama.library import gpus

    on_gpus = sum(gpu.total_bytes for gpu in gpus())
    return on_gpus or min([int(psutil.virtual_memory().total), *_limits()])


def _limits() -> Iterator[int]:
    """The memory limits of this process's control groups, and of the groups that hold them."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for ancestor in (group, *group.parents) if controller in LIMIT_FILES else ():
            # A group with no limit has no such file, or the word "max" in it.
            with suppress(OSError, ValueError):
                yield int((GROUPS / controller / ancestor / LIMIT_FILES[controller]).read_text())
