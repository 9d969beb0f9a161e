"""The language model's own hidden states as embeddings (the paper's section 6.1)."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError, PromptTooLongError
from deltaknn_cli.core.protocols import Vectors, unit_length
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.engines.llama.layers import LayerReader
from deltaknn_cli.engines.llama.tokeniser import Vocabulary
from deltaknn_cli.engines.llama.weights import ModelWeights


class HiddenStateEmbedder:
    """Embeds a text by the language model's states at one layer: their mean, or the last token's.

    Layer 0 is the token embeddings, and the last layer, the default, is the model's output.
    """

    def __init__(self, path: Path, runtime: Runtime, at_end: bool, layer: int | None) -> None:
        self._path, self._runtime, self._at_end, self._layer = path, runtime, at_end, layer

    def embed(self, texts: Sequence[str]) -> Vectors:
        with closing(ModelWeights(self._path, self._runtime)) as weights:
            layer = self._layer_of(weights)
            vocabulary = Vocabulary(weights)
            start = vocabulary.bos if vocabulary.needs_bos else ""
            end = vocabulary.eos if self._at_end else ""
            inputs = [vocabulary.tokenise(start + vocabulary.as_text(text) + end) for text in texts]
            if (longest := max(map(len, inputs))) > weights.context_length:
                raise PromptTooLongError(
                    f"A text has {longest} tokens, more than {self._path.name} reads.",
                    "Choose another --embedder.",
                )
            with closing(LayerReader(weights, layer, longest)) as reader:
                states = (reader.states([], tokens) for tokens in inputs)
                # A start token's state is the same for every text, and would swamp a mean.
                first = -1 if self._at_end else bool(start)
                return unit_length([vectors[first:].mean(axis=0) for vectors in states])

    def _layer_of(self, weights: ModelWeights) -> int:
        layer = weights.layers if self._layer is None else self._layer
        if layer > weights.layers:
            raise DeltaKnnError(
                f"{self._path.name} has no layer {layer}.",
                f"Choose a layer from 0 to {weights.layers}.",
            )
        return layer


def available_layers(path: Path) -> range:
    with closing(ModelWeights(path, Runtime(gpu_layers=0))) as weights:
        return range(weights.layers + 1)
