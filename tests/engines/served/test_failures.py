"""Retries, several servers, and failures that must never become replies."""

import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from threading import Barrier, BoundedSemaphore, Event

import httpx
import pytest

from deltaknn_cli.core.conversation import ChooseStep, WriteStep
from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.engines.served import endpoint
from deltaknn_cli.engines.served.server_engine import ServerEngine
from tests.engines.served.mock_server import Json, MockServer, Response, decode
from tests.engines.served.scripts import LABELS, TARGET, conversation

Serve = Callable[..., MockServer]
Connect = Callable[..., ServerEngine]

ECHO = {"error": {"message": f"Cannot handle {TARGET} with the key sesame"}}
HANG_GUARD_SECONDS = 60


def completion(text: str, finish_reason: str = "stop") -> Response:
    choice = {"text": text, "finish_reason": finish_reason}
    return Response(200, {"choices": [choice], "usage": {"total_tokens": 1}})


def test_passing_failures_are_retried_with_growing_pauses(
    serve: Serve, connect: Connect, pauses: list[float]
) -> None:
    server = serve()
    engine = connect(server)
    busy = Response(429, headers={"Retry-After": "30"})
    server.fail_next(Response(503), Response(0), Response(500), busy)
    assert engine.converse([conversation(LABELS)]) == [[pytest.approx((0.6, 0.2))]]
    assert pauses[0] < pauses[1] < pauses[2] < pauses[3] == 30


@pytest.mark.parametrize(
    ("response", "complaint", "attempts"),
    [
        (Response(500, ECHO), r"failed 6 times \(status 500\).*--resume", 6),
        (Response(0), "failed 6 times", 6),
        (Response(400, ECHO), r"refused a request .*status 400", 1),
        (Response(401, ECHO), "DELTAKNN_API_KEY", 1),
        (Response(200, ECHO), "cannot be read", 1),
        (Response(200, f"<html>{TARGET}</html>"), "cannot be read", 1),
        (Response(200, {"choices": [], "usage": {"total_tokens": 1}}), "cannot be read", 1),
        (completion(" yes", finish_reason="abort"), "cannot be read", 1),
        (completion(TARGET), "none of the answers", 1),
    ],
)
def test_a_failure_raises_and_quotes_nothing(
    response: Response, complaint: str, attempts: int, serve: Serve, connect: Connect
) -> None:
    server = serve()
    engine = connect(server)
    server.intercept = lambda _: response
    with pytest.raises(DeltaKnnError, match=complaint) as failure:
        engine.converse([conversation(ChooseStep("Answer:", (" yes", " no")))])
    told = "".join(traceback.format_exception(failure.value))
    assert TARGET not in told
    assert "sesame" not in told
    assert len(server.bodies()) == attempts


def test_the_servers_own_length_check_is_understood(serve: Serve, connect: Connect) -> None:
    server = serve()
    engine = connect(server)
    server.fail_next(Response(400, {"message": "This model's maximum context length is 9 tokens."}))
    with pytest.raises(PromptTooLongError):
        engine.converse([conversation(LABELS)])


def test_a_silent_server_times_out(
    serve: Serve, connect: Connect, monkeypatch: pytest.MonkeyPatch
) -> None:
    over = Event()
    server = serve(intercept=lambda _: Response(0) if over.wait() else None)
    monkeypatch.setattr(endpoint, "TIMEOUT", httpx.Timeout(None, read=0.05))
    with pytest.raises(DeltaKnnError, match="gave no reply"):
        connect(server)
    over.set()


def test_every_server_is_kept_busy_and_none_overloaded(serve: Serve, connect: Connect) -> None:
    servers = serve(), serve()
    engine = connect(*servers, concurrency=3)
    all_at_once = Barrier(6, timeout=HANG_GUARD_SECONDS)

    def limited_to(places: BoundedSemaphore) -> Callable[[Json], Response]:
        def answer(body: Json) -> Response:
            if not places.acquire(blocking=False):
                return Response(400)
            all_at_once.wait()
            places.release()
            return completion(decode(body["prompt"]).partition("#")[2][:2])

        return answer

    for server in servers:
        server.intercept = limited_to(BoundedSemaphore(3))
    numbers = [f"{number:02}" for number in range(18)]
    results = engine.converse([conversation(WriteStep("", 5), target=f"#{n}") for n in numbers])
    assert results == [[number] for number in numbers]


def test_another_server_takes_over_in_the_middle_of_a_script(
    serve: Serve, connect: Connect, caplog: pytest.LogCaptureFixture
) -> None:
    dying, healthy = serve(), serve()
    engine = connect(dying, healthy, concurrency=1)
    dying.fail_next(completion(" last words"), *[Response(0)] * 6)
    [outcomes] = engine.converse(
        [conversation(WriteStep("1.", 5), WriteStep("\n2.", 5, one_line=True))]
    )
    assert outcomes == [" last words", " some words"]
    assert decode(healthy.bodies()[0]["prompt"]).endswith("1. last words\n2.")
    assert dying.url in caplog.text

    dying.requests.clear()
    engine.converse([conversation(LABELS) for _ in range(3)])
    assert not dying.requests


def test_losing_every_server_is_an_error(serve: Serve, connect: Connect) -> None:
    servers = serve(), serve()
    engine = connect(*servers)
    for server in servers:
        server.intercept = lambda _: Response(0)
    with pytest.raises(DeltaKnnError, match="Check that it is running"):
        engine.converse([conversation(LABELS) for _ in range(5)])


def test_a_server_that_is_down_at_the_start_is_left_out(serve: Serve, connect: Connect) -> None:
    down, up = serve(), serve()
    down.stop()
    assert connect(down, up).converse([conversation(LABELS)]) == [[pytest.approx((0.6, 0.2))]]
    with pytest.raises(DeltaKnnError, match=down.url):
        connect(down)


def test_ctrl_c_does_not_wait_for_the_server(serve: Serve, pytestconfig: pytest.Config) -> None:
    asked, over = Event(), Event()

    def never_answer_the_script(body: Json) -> None:
        if TARGET in decode(body["prompt"]):
            asked.set()
            over.wait()

    program = f"""
import signal
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.served.server_engine import ServerEngine
from tests.engines.served.scripts import LABELS, conversation

signal.signal(signal.SIGINT, signal.default_int_handler)
engine = ServerEngine([{serve(intercept=never_answer_the_script).url!r}], None, Runtime())
try:
    engine.converse([conversation(LABELS)])
except KeyboardInterrupt:
    engine.close()
    raise SystemExit(130)
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=pytestconfig.rootpath) as client:
        try:
            assert asked.wait(HANG_GUARD_SECONDS)
            client.send_signal(signal.SIGINT)
            assert client.wait(HANG_GUARD_SECONDS) == 130
        finally:
            over.set()
