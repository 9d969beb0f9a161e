"""The language model's own hidden states as embeddings (the paper's section 6.1)."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import llama_cpp
import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.core.protocols import Vectors, unit_length
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.llama.cache import Cache, Feed, Shape
from deltaknn_cli.engines.llama.vocabulary import Vocabulary
from deltaknn_cli.engines.llama.weights import Weights
from deltaknn_cli.engines.tokens import Tokens

BATCH = 256
# On an architecture that does not expose its inner layers, asking for one aborts the process.
EXPOSE_INNER_LAYERS = {"llama"}


class HiddenStateEmbedder:
    """Layer 0 is the token embeddings, and the last layer, the default, is the model's output."""

    def __init__(self, path: Path, runtime: Runtime, at_end: bool, layer: int | None) -> None:
        self._path, self._runtime, self._at_end, self._layer = path, runtime, at_end, layer

    def embed(self, texts: Sequence[str]) -> Vectors:
        with closing(Weights(self._path, self._runtime)) as weights:
            inner_layer = self._inner_layer(weights)
            vocabulary = Vocabulary(weights)
            start = vocabulary.bos if vocabulary.needs_bos else ""
            end = vocabulary.eos if self._at_end else ""
            inputs = [vocabulary.tokenise(start + vocabulary.as_text(text) + end) for text in texts]
            if (longest := max(map(len, inputs))) > weights.context_length:
                raise PromptTooLongError(
                    f"A text has {longest} tokens, more than {self._path.name} reads.",
                    "Choose another --embedder.",
                )
            shape = Shape(longest, sequences=1, batch=BATCH, micro_batch=BATCH, outputs=BATCH)
            with closing(Cache(weights, shape, embeddings=True)) as cache:
                if inner_layer is not None:
                    llama_cpp.llama_set_embeddings_layer_inp(cache.pointer, inner_layer, True)
                states = (_states(cache, weights, tokens, inner_layer) for tokens in inputs)
                # A start token's state is the same for every text, and would swamp a mean.
                first = -1 if self._at_end else bool(start)
                return unit_length([each[first:].mean(axis=0) for each in states])

    def _inner_layer(self, weights: Weights) -> int | None:
        if self._layer is None or self._layer == weights.layers:
            return None
        if self._layer > weights.layers:
            raise DeltaKnnError(
                f"{self._path.name} has no layer {self._layer}.",
                f"Choose a layer from 0 to {weights.layers}.",
            )
        if weights.architecture not in EXPOSE_INNER_LAYERS:
            raise DeltaKnnError(
                f"llama.cpp cannot give the inner layers of {self._path.name}, "
                f"whose architecture is {weights.architecture}.",
                "Leave out the layer to use the last, or use a Llama-architecture model.",
            )
        return self._layer


def available_layers(path: Path) -> range:
    with closing(Weights(path, Runtime(gpu_layers=0))) as weights:
        first = 0 if weights.architecture in EXPOSE_INNER_LAYERS else weights.layers
        return range(first, weights.layers + 1)


def _states(cache: Cache, weights: Weights, tokens: Tokens, inner_layer: int | None) -> Vectors:
    cache.drop(0)
    parts = []
    for start in range(0, len(tokens), BATCH):
        chunk = tokens[start : start + BATCH]
        cache.decode([(0, Feed(chunk, len(chunk)))])
        if inner_layer is None:
            states = llama_cpp.llama_get_embeddings(cache.pointer)
        else:
            states = llama_cpp.llama_get_embeddings_layer_inp(cache.pointer, inner_layer)
        parts.append(np.ctypeslib.as_array(states, (len(chunk), weights.width)).copy())
    return np.concatenate(parts)
