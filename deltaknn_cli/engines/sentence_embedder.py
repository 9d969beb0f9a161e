"""Embeddings from a sentence-transformers checkpoint."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sentence_transformers import SentenceTransformer
from transformers.utils import logging as transformers_logging

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.protocols import Vectors, unit_length

# Room for the special tokens, and for a word cut in two, which may take more tokens.
SPARE_TOKENS = 8


class SentenceEmbedder:
    """Embeds texts on the CPU. A long text is the mean of its parts."""

    def __init__(self, folder: Path) -> None:
        transformers_logging.disable_progress_bar()
        try:
            # A few hundred texts take seconds on the CPU, which leaves the GPU's memory to the LLM.
            self._model = SentenceTransformer(
                str(folder),
                device="cpu",
                local_files_only=True,
                model_kwargs={"use_safetensors": True},
            )
        # A damaged checkpoint raises whatever its damaged file's parser raises.
        except Exception as error:
            raise DeltaKnnError(
                f"{folder} is not a usable embedder: {str(error).partition(chr(10))[0]}",
                "Delete it and pull it again, or choose another with --embedder.",
            ) from error

    def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text. Each runs alone, so that no other can affect it."""
        encode = partial(self._model.encode, normalize_embeddings=True, show_progress_bar=False)
        return unit_length([encode(self._windows(text)).mean(axis=0) for text in texts])

    def _windows(self, text: str) -> list[str]:
        """Equal parts that each fit the model, which would cut a longer text in silence."""
        offsets = self._model.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )["offset_mapping"]
        count = math.ceil(len(offsets) / (self._model.max_seq_length - SPARE_TOKENS))
        cuts = [offsets[len(offsets) * part // count][0] for part in range(1, count)]
        return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
