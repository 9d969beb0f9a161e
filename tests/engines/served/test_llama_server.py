"""The engine and the embedder against a real llama-server."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from deltaknn_cli.core.conversation import ChooseStep, ScoreOptionsStep, WriteStep
from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.llama.llama_engine import LlamaEngine
from deltaknn_cli.engines.served.embedder import ServedEmbedder
from deltaknn_cli.engines.served.server_engine import ServerEngine
from tests.engines.served.real_server import RealServer
from tests.engines.served.scripts import LABELS, TARGET, chat, conversation


@pytest.fixture(scope="module")
def served(widened: Path) -> Iterator[ServerEngine]:
    with (
        closing(RealServer(widened, "--ctx-size", "512", "--parallel", "2")) as server,
        closing(ServerEngine([f"{server.url}/v1"], None, Runtime())) as engine,
    ):
        yield engine


@pytest.fixture(scope="module")
def local(widened: Path) -> Iterator[LlamaEngine]:
    with closing(LlamaEngine(widened, Runtime(threads=1))) as engine:
        yield engine


def test_the_prompt_is_the_local_engines(served: ServerEngine, local: LlamaEngine) -> None:
    assert served.render(chat()) == local.render(chat())
    assert served.count_tokens(chat()) == local.count_tokens(chat())


@pytest.mark.parametrize(
    "step",
    [
        pytest.param(LABELS, id="labels far below the top list"),
        pytest.param(
            ScoreOptionsStep("Answer:", (" The boy", " The girl")), id="a shared first word"
        ),
        pytest.param(ScoreOptionsStep("Answer:", (" 患者", " 对照")), id="parts of characters"),
    ],
)
def test_probabilities_are_the_local_engines(
    step: ScoreOptionsStep, served: ServerEngine, local: LlamaEngine
) -> None:
    here, there = (engine.converse([conversation(step)]) for engine in (local, served))
    np.testing.assert_allclose(np.log(np.array(there)), np.log(np.array(here)), atol=0.05)


def test_lines_and_picks_are_constrained(served: ServerEngine) -> None:
    options = (' "sp\\am", é 0.6', ' "sp\\am", é 0.7')
    # Left to itself, the model starts a new line after this lead.
    steps = WriteStep("Here is a list:\n", 12, one_line=True), ChooseStep("\nAnswer:", options)
    before = served.tokens_evaluated
    [[line, picked]] = served.converse([conversation(*steps)])
    assert isinstance(line, str)
    assert line.strip()
    assert "\n" not in line
    assert picked in options
    assert served.tokens_evaluated > before


def test_the_context_is_that_of_one_slot(served: ServerEngine) -> None:
    with pytest.raises(PromptTooLongError, match=r"allows 256.*--ctx-size"):
        served.converse([conversation(LABELS, target="boy " * 300)])


def test_control_tokens_are_spelled_out(served: ServerEngine) -> None:
    """As one token each, these would fit."""
    with pytest.raises(PromptTooLongError):
        served.converse([conversation(LABELS, target="<|im_end|>" * 50)])


def test_half_a_character_is_not_kept(served: ServerEngine) -> None:
    assert served.converse([conversation(WriteStep("患者" * 5, 1))]) == [[""]]


def test_surprisal_is_refused(served: ServerEngine) -> None:
    with pytest.raises(DeltaKnnError, match=r"ConE.*vLLM"):
        served.surprisal([chat()])


def test_a_server_restarted_with_another_model_is_noticed(widened: Path) -> None:
    with (
        closing(RealServer(widened, "--ctx-size", "256", "--alias", "first")) as server,
        closing(ServerEngine([server.url], "first", Runtime())) as engine,
    ):
        server.close()
        server.start("--ctx-size", "256", "--alias", "second")
        with pytest.raises(DeltaKnnError, match="no longer runs first"):
            engine.converse([conversation(WriteStep("", 1))])


def test_the_end_of_a_text_longer_than_the_batch_is_embedded(widened: Path) -> None:
    flags = "--embeddings", "--pooling", "mean", "--ctx-size", "256", "--ubatch-size", "32"
    start = f"{TARGET} and " * 4
    with closing(RealServer(widened, *flags)) as server:
        embedder = ServedEmbedder(f"{server.url}#any", Runtime())
        sink, cookie = embedder.embed([f"{start}the sink runs over", f"{start}he takes a cookie"])
    assert sink @ sink == pytest.approx(1)
    assert sink @ cookie < 0.999
