import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NoReturn

import pytest

from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.served import endpoint
from deltaknn_cli.engines.served.server_engine import ServerEngine
from tests.engines.served.mock_server import MockServer
from tests.engines.served.real_server import installed


@pytest.fixture(autouse=True)
def no_keys(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("DELTAKNN_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture(autouse=True)
def pauses(monkeypatch: pytest.MonkeyPatch) -> list[float]:
    """The pauses between retries, which are noted and not taken."""
    noted: list[float] = []
    monkeypatch.setattr(endpoint.HttpEndpoint._fetch.retry, "sleep", noted.append)
    return noted


@pytest.fixture
def no_network(monkeypatch: pytest.MonkeyPatch) -> None:
    def refuse(*_: object, **__: object) -> NoReturn:
        pytest.fail("The network was touched.")

    for name in ("socket", "create_connection", "getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, refuse)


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


@pytest.fixture(scope="session")
def widened(smollm: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """In 32 bits. conda-forge's x86 build is slow at 16, and at 8 no two builds round alike."""
    path = tmp_path_factory.mktemp("served") / "smollm-f32.gguf"
    command = [installed("llama-quantize"), str(smollm), str(path), "F32", "1"]
    subprocess.run(command, check=True, capture_output=True)
    yield path
    path.unlink()
