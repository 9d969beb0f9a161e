"""The endpoint embedder, against a mock in OpenAI's shape."""

from collections.abc import Callable

import numpy as np
import pytest

from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.served.embedder import ServedEmbedder
from tests.engines.served.mock_server import EMBEDDINGS, MockServer, Response

Serve = Callable[..., MockServer]


def embedder_on(server: MockServer) -> ServedEmbedder:
    return ServedEmbedder(f"{server.url}/v1#text-embedding-3-large", Runtime())


def test_rows_have_unit_length_and_keep_their_order(serve: Serve) -> None:
    server = serve()
    vectors = embedder_on(server).embed(["boy " * 3 + "girl " * 4, "girl girl", "boy"])
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, np.array([[0.6, 0.8], [0, 1], [1, 0]]), atol=1e-6)
    assert {body["model"] for body in server.bodies(EMBEDDINGS)} == {"text-embedding-3-large"}


@pytest.mark.parametrize("cuts", [False, True])
def test_a_long_text_is_covered_whether_the_server_refuses_or_cuts(
    cuts: bool, serve: Serve
) -> None:
    server = serve(embedding_limit=10, cuts_embeddings=cuts)
    [vector] = embedder_on(server).embed(["boy " * 40 + "girl " * 24])
    np.testing.assert_allclose(vector, [0.8, 0.6], atol=0.03)


def test_a_text_that_just_fits_is_embedded_whole(serve: Serve) -> None:
    [vector] = embedder_on(serve(embedding_limit=7)).embed(["boy " * 3 + "girl " * 4])
    np.testing.assert_allclose(vector, [0.6, 0.8], atol=1e-6)


@pytest.mark.parametrize(
    ("embedding", "usage", "complaint"),
    [
        ([1.0], {"prompt_tokens": 0}, "reads a text to its end"),
        ([1.0], None, "cannot be read"),
        ([None], {"prompt_tokens": 1}, "cannot be read"),
    ],
)
def test_a_doubtful_reply_is_an_error(
    embedding: list[float | None], usage: object, complaint: str, serve: Serve
) -> None:
    reply = Response(200, {"data": [{"embedding": embedding}], "usage": usage})
    with pytest.raises(DeltaKnnError, match=complaint):
        embedder_on(serve(intercept=lambda _: reply)).embed(["the boy takes a cookie from the jar"])


def test_a_vector_of_zeros_is_an_error(serve: Serve) -> None:
    with pytest.raises(DeltaKnnError, match="empty embedding"):
        embedder_on(serve()).embed(["the sink overflows"])


def test_the_model_must_be_named() -> None:
    with pytest.raises(UsageError, match="#MODEL"):
        ServedEmbedder("http://127.0.0.1:8000/v1", Runtime())
