"""A regression on the language model's middle layer, which knows more than the model says."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.supervised.tabular import LinearMethod

LOG_ODDS_VARIANCE = 40


class HiddenStateProbe(LinearMethod):
    """A regression on the mean of the model's states as it reads the text."""

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return self.resources.states(transcripts).astype(np.float64)

    def scaling(self) -> list[tuple[str, Any]]:
        return [("scale", StandardScaler())]

    def classifier(self, columns: int) -> Any:
        return LogisticRegression(C=LOG_ODDS_VARIANCE / columns, max_iter=1000)

    def regressor(self, columns: int) -> Any:
        return Ridge(alpha=columns / 2)

    def word_contributions(self, transcript: Transcript) -> Floats:
        """Each token's part of the mean score, given to the word in which the token ends."""
        spans, vectors = self.resources.token_states(transcript)
        parts = self.pipeline["scale"].transform(vectors.astype(np.float64)) @ self.slopes
        ends = [word.end() for word in re.finditer(r"\S+", transcript.text)]
        # The model is given a space before the text.
        owners = np.searchsorted(ends, [end - 1 for _, end in spans]).clip(max=len(ends) - 1)
        contributions = np.zeros((len(ends), parts.shape[1]))
        np.add.at(contributions, owners, parts / len(spans))
        return contributions
