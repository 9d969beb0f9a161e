"""`--server` and `--embedder URL#MODEL` from the command line, on a real store."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from threading import Barrier
from typing import Any

import numpy as np
import pytest

from deltaknn_cli.engines.served.client import ServerClient
from tests.cohort import write_csv
from tests.engines.served.mock_server import EMBEDDINGS, MockServer, decode
from tests.engines.served.real_server import RealServer

Serve = Callable[..., MockServer]

MODEL_WRITTEN_TEXTS = [
    {"id": "a", "label": "P", "text": "um the boy is uh up there"},
    {"id": "b", "label": "H", "text": "The girl watches the sink overflow."},
    {"id": "c", "label": "P", "text": "that girl uh wants a thing"},
    {"id": "d", "label": "H", "text": "A boy takes cookies from a jar."},
]
ZERO_SHOT_CALLS, CALLS_A_ROW, CALLS = 4, 3, 16
FLAGS = "--ctx-size", "1024", "--parallel", "1"

pytestmark = pytest.mark.usefixtures("embedder", "ingested")


@pytest.fixture
def ingested(cli: Any) -> None:
    cli.ingest(MODEL_WRITTEN_TEXTS)


@pytest.fixture
def llama_server(widened: Path) -> Iterator[RealServer]:
    with closing(RealServer(widened, *FLAGS)) as server:
        yield server


def deltas(cli: Any) -> Any:
    return np.genfromtxt(cli.matrix().splitlines(), delimiter=",", skip_header=1)[:, 2:]


def test_a_build_outlives_a_killed_server_and_matches_a_local_one(
    cli: Any, llama_server: RealServer, widened: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    weigh, calls, finished = ServerClient.score_options, count(), ZERO_SHOT_CALLS + CALLS_A_ROW

    def killed_inside_the_second_row(*arguments: Any) -> tuple[float, ...]:
        if next(calls) == finished + 1:
            llama_server.close()
        return weigh(*arguments)

    monkeypatch.setattr(ServerClient, "score_options", killed_inside_the_second_row)
    message = cli.fails("build-matrix", "--server", llama_server.url, "--prompt", 1)
    assert llama_server.url in message
    assert "--resume" in message

    llama_server.start(*FLAGS)
    resumed = cli.json("build-matrix", "--resume")
    assert (resumed["calls_reused"], resumed["calls_computed"]) == (finished, CALLS - finished)
    assert resumed["tokens_evaluated"] > 0
    served = deltas(cli)

    local = cli.json("build-matrix", "--model", widened, "--prompt", 1, "--threads", 1)
    assert local["calls_reused"] == 0
    np.testing.assert_allclose(served, deltas(cli), atol=0.02)
    assert np.nanmax(np.abs(served)) > 0.2


def test_classify_uses_the_builds_server(cli: Any, serve: Serve) -> None:
    cli("build-matrix", "--server", serve(context_length=9000).url)
    Path("new.txt").write_text("the boy is on the stool")
    [result] = cli.json("classify", "new.txt", "--shots", 2, "--anchors", 0, "--rationale")[
        "results"
    ]
    assert result["probabilities"] == pytest.approx({"P": 0.75, "H": 0.25})
    [anchored] = cli.json("classify", "new.txt", "--shots", 2)["results"]
    assert anchored["probabilities"] == pytest.approx({"P": 0.5, "H": 0.5}), "it says so of anyone"
    assert "some words" in result["rationale"]


def test_classify_sends_its_texts_at_once_though_each_has_its_own_context(
    cli: Any, serve: Serve
) -> None:
    server, all_at_once = serve(context_length=9000), Barrier(4, timeout=30)
    cli("build-matrix", "--server", server.url, "--prompt", 1)

    def hold(body: Any) -> None:
        if "zebra" in decode(body["prompt"]):
            all_at_once.wait()

    server.intercept = hold
    again = [row | {"text": f"{row['text']} zebra"} for row in MODEL_WRITTEN_TEXTS]
    words = "--shots", 2, "--anchors", 0, "--concurrency", 4
    assert len(cli.json("classify", write_csv("again.csv", again), *words)["results"]) == 4
    assert not all_at_once.broken


def test_the_papers_preset_repairs_what_states_no_verdict(cli: Any, serve: Serve) -> None:
    url = serve(context_length=9000).url
    build = cli.json("build-matrix", "--server", url, "--preset", "paper", "--runs", 1)
    assert build["calls_computed"] == build["replies_repaired"] == CALLS


def test_a_build_moves_to_another_server_of_the_same_model(cli: Any, serve: Serve) -> None:
    cli("build-matrix", "--server", serve().url, "--prompt", 1)
    assert cli.json("build-matrix", "--resume", "--server", serve().url)["calls_reused"] == CALLS
    cli.fails("build-matrix", "--resume", "--server", serve(weights="lab/other").url)


def test_an_endpoint_embeds_and_its_key_is_not_stored(
    cli: Any, serve: Serve, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("DELTAKNN_API_KEY", "sesame")
    server = serve()
    cli("build-matrix", "--server", server.url, "--embedder", f"{server.url}/v1#e", "--prompt", 1)
    embedded = {body["input"] for body in server.bodies(EMBEDDINGS)}
    assert embedded >= {row["text"] for row in MODEL_WRITTEN_TEXTS}
    assert server.authorisations == {"Bearer sesame"}
    assert b"sesame" not in Path("deltaknn.db").read_bytes()


@pytest.mark.usefixtures("engine", "no_network")
@pytest.mark.parametrize(
    "words", [("--server", "http://gpu.invalid"), ("--embedder", "https://api.invalid/v1#large")]
)
def test_a_remote_address_needs_the_flag(words: tuple[str, str], cli: Any) -> None:
    assert "--allow-remote" in cli.fails("build-matrix", *words)
    assert b".invalid" not in Path("deltaknn.db").read_bytes()
