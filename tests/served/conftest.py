from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from types import SimpleNamespace
from typing import Any

import pytest

from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.served import endpoint
from deltaknn_cli.engines.served.engine import ServerEngine
from tests.served.mock_server import MockServer


@pytest.fixture(autouse=True)
def no_keys(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("DELTAKNN_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture(autouse=True)
def pauses(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """The pauses between retries, which are noted and not taken."""
    noted: list[float] = []
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=noted.append))
    return noted


@pytest.fixture
def serve() -> Iterator[Callable[..., MockServer]]:
    with ExitStack() as stack:

        def start(**settings: Any) -> MockServer:
            server = MockServer(**settings)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture
def connect() -> Iterator[Callable[..., ServerEngine]]:
    """An engine on these mocks, which forget the probe's requests."""
    with ExitStack() as stack:

        def start(*servers: MockServer, model: str | None = None, **runtime: Any) -> ServerEngine:
            engine = ServerEngine([server.url for server in servers], model, Runtime(**runtime))
            for server in servers:
                server.requests.clear()
            return stack.enter_context(closing(engine))

        yield start
