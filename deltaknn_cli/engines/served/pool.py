"""Jobs spread over servers, so many at a time on each."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

from deltaknn_cli.engines.served.endpoint import ServerDownError

Server = TypeVar("Server")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


class ServerPool(Generic[Server]):
    """Runs jobs on several servers at once, and goes on without any that goes down."""

    def __init__(self, servers: Sequence[Server], concurrency: int) -> None:
        self.servers = list(servers)
        self._concurrency = max(concurrency, 1)

    def run(self, jobs: Sequence[Callable[[Server], Result]]) -> list[Result]:
        """Each job's outcome, in order. A job whose server goes down is called with another."""
        waiting = deque(range(len(jobs)))
        idle = deque(self.servers * self._concurrency)
        ended: SimpleQueue[tuple[Server, int, Exception | None]] = SimpleQueue()
        outcomes: dict[int, Result] = {}

        def attempt(server: Server, job: int) -> None:
            try:
                outcomes[job] = jobs[job](server)
            except Exception as error:
                ended.put((server, job, error))
            else:
                ended.put((server, job, None))

        unfinished = len(jobs)
        while unfinished:
            while waiting and idle:
                # An executor's threads are joined at exit, so Ctrl-C would wait for the server.
                Thread(
                    target=attempt, args=(idle.popleft(), waiting.popleft()), daemon=True
                ).start()
            server, job, error = ended.get()
            if error is None:
                unfinished -= 1
            else:
                self.retire(server, error)
                waiting.appendleft(job)
            idle = deque(candidate for candidate in (*idle, server) if candidate in self.servers)
        return [outcomes[job] for job in range(len(jobs))]

    def retire(self, server: Server, error: Exception) -> None:
        """Go on without a server that is down. Any other error is raised, as is the last one's."""
        if not isinstance(error, ServerDownError) or self.servers == [server]:
            raise error
        if server in self.servers:
            self.servers.remove(server)
            log.warning("%s The other servers take its work.", error.problem)
