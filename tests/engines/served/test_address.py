"""Where transcripts and keys may go."""

from collections.abc import Callable

import pytest

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.served.address import permitted_address
from deltaknn_cli.engines.served.embedder import ServedEmbedder
from deltaknn_cli.engines.served.server_engine import ServerEngine
from tests.engines.served.mock_server import MockServer, Response
from tests.engines.served.scripts import LABELS, conversation

Serve = Callable[..., MockServer]
Connect = Callable[..., ServerEngine]


@pytest.mark.usefixtures("no_network")
class TestWithoutANetwork:
    @pytest.mark.parametrize(
        "url",
        [
            "https://gpu.invalid/v1",
            "http://localhost.invalid",
            "http://127.0.0.1.invalid:8000",
            "http://192.0.2.1:8000",
            "http://[2001:db8::1]:8000",
        ],
    )
    def test_a_remote_address_needs_the_flag(self, url: str) -> None:
        with pytest.raises(DeltaKnnError, match="--allow-remote"):
            ServerEngine(["http://127.0.0.1:8000", url], None, Runtime())
        with pytest.raises(DeltaKnnError, match="--allow-remote"):
            ServedEmbedder(f"{url}#model", Runtime())
        assert not permitted_address(url, allow_remote=True).is_loopback

    @pytest.mark.parametrize("root", ["http://localhost:1", "http://127.0.0.2:1", "http://[::1]:1"])
    @pytest.mark.parametrize("tail", ["", "/", "/v1", "/v1/"])
    def test_loopback_needs_no_flag(self, root: str, tail: str) -> None:
        assert permitted_address(root + tail, allow_remote=False).root == root

    @pytest.mark.parametrize(
        "url",
        [
            "https://me:sesame@gpu.invalid",
            "http://sesame@localhost",
            "http://localhost/v1?key=sesame",
            "http://localhost:sesame",
            "sesame:8000",
            "ftp://sesame.invalid",
            "http://sesame.invalid:99999",
        ],
    )
    def test_a_bad_url_is_refused_and_not_quoted(self, url: str) -> None:
        with pytest.raises(UsageError) as refusal:
            permitted_address(url, allow_remote=True)
        assert "sesame" not in str(refusal.value)

    @pytest.mark.parametrize(
        ("url", "key"),
        [
            ("https://api.openai.com/v1", "for-openai"),
            ("http://api.openai.com/v1", "for-the-lab"),
            ("https://api.openai.com.invalid/v1", "for-the-lab"),
            ("http://localhost:8000", "for-the-lab"),
        ],
    )
    def test_openais_key_is_for_openai_alone(
        self, url: str, key: str, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
        monkeypatch.setenv("DELTAKNN_API_KEY", "for-the-lab")
        assert permitted_address(url, allow_remote=True).key() == key

    def test_a_garbled_key_is_refused_and_not_quoted(self, monkeypatch: pytest.MonkeyPatch) -> None:
        monkeypatch.setenv("DELTAKNN_API_KEY", "open\nsesame")
        with pytest.raises(DeltaKnnError, match="DELTAKNN_API_KEY") as refusal:
            ServerEngine(["http://127.0.0.1:8000"], None, Runtime())
        assert "sesame" not in str(refusal.value)


def test_the_key_is_sent_and_recorded_nowhere(
    serve: Serve, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("DELTAKNN_API_KEY", "sesame\n")
    server = serve()
    engine = connect(server)
    assert server.authorisations == {"Bearer sesame"}
    assert "sesame" not in f"{engine.identity} {engine.environment}"


def test_loopback_traffic_passes_no_proxy(
    serve: Serve, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    server, proxy = serve(), serve()
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    connect(server, allow_remote=True).converse([conversation(LABELS)])
    assert server.bodies()
    assert not proxy.requests


def test_a_redirect_is_not_followed(serve: Serve, connect: Connect) -> None:
    server, elsewhere = serve(), serve()
    engine = connect(server)
    server.fail_next(Response(307, headers={"Location": f"{elsewhere.url}/v1/completions"}))
    with pytest.raises(DeltaKnnError, match="redirect"):
        engine.converse([conversation(LABELS)])
    assert not elsewhere.requests
