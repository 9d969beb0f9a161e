"""A regression on the tf-idf of character 4-grams."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.extmath import safe_sparse_dot

from deltaknn_cli.core.matrix import Floats, Indices
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.folds import SEED
from deltaknn_cli.methods.supervised.tabular import CommonColumnFilter, LinearMethod

GRAM = 4
C, ALPHA = 100, 0.1
"""Rows have unit length and barely overlap, so a stronger penalty leaves every text at 0.5."""
FEW_TEXTS = 500
COUNTER = HashingVectorizer(
    analyzer="char", ngram_range=(GRAM, GRAM), alternate_sign=False, norm=None
)


class WideRegression(LogisticRegression):  # type: ignore[misc]
    """A logistic regression that is quick when the columns far outnumber the texts.

    The best weights are a sum of the rows, so few texts are fitted in as few columns.
    """

    def fit(self, table: Any, truth: Indices, sample_weight: Floats) -> Self:
        if table.shape[0] > FEW_TEXTS:
            super().fit(table, truth, sample_weight)
            return self
        kernel = safe_sparse_dot(table, table.T, dense_output=True)
        # Two equal texts would make it singular.
        narrow = np.linalg.cholesky(kernel + 1e-9 * np.eye(len(kernel)))
        super().fit(narrow, truth, sample_weight)
        self.coef_: Floats = (table.T @ solve_triangular(narrow.T, self.coef_.T)).T
        self.n_features_in_ = table.shape[1]
        return self


class NgramRegression(LinearMethod):
    """A regression on the tf-idf of a text's character 4-grams."""

    def table(self, transcripts: Sequence[Transcript]) -> Any:
        return sparse.vstack([_counts(transcript.text) for transcript in transcripts], format="csr")

    def scaling(self) -> list[tuple[str, Any]]:
        seen = CommonColumnFilter(self.settings.fewest_people)
        return [("seen", seen), ("weigh", TfidfTransformer(sublinear_tf=True))]

    def classifier(self, columns: int) -> Any:
        if len(self.task.labels) > 2:
            return WideRegression(C=C, solver="newton-cg")
        return LogisticRegression(C=C, solver="liblinear", dual=True, random_state=SEED)

    def regressor(self, columns: int) -> Any:
        return Ridge(alpha=ALPHA)

    def word_contributions(self, transcript: Transcript) -> Floats:
        """Each gram's part, split among its occurrences and then among their letters' words."""
        words = transcript.text.lower().split()
        grams = [[gram] for gram in COUNTER.build_analyzer()(_padded(transcript.text))]
        hashed = FeatureHasher(input_type="string", alternate_sign=False).transform(grams)
        occurrences = self.pipeline["seen"].transform(hashed)
        [weighed] = self.pipeline[:-1].transform(self.table([transcript])).toarray()
        parts = occurrences @ (
            self.slopes * (weighed / occurrences.sum(axis=0).A1.clip(1))[:, None]
        )
        owners = np.array(
            [-1, -1, *(n for i, w in enumerate(words) for n in [*[i] * len(w), -1]), -1]
        )
        covered = np.lib.stride_tricks.sliding_window_view(owners, GRAM)
        places, _ = letters = np.nonzero(covered >= 0)
        contributions = np.zeros((len(words), parts.shape[1]))
        np.add.at(
            contributions, covered[letters], parts[places] / np.bincount(places)[places, None]
        )
        return contributions


def _padded(text: str) -> str:
    """The text between two marks, which give even `a` a gram."""
    return f"^ {' '.join(text.split())} $"


@lru_cache(maxsize=20_000)
def _counts(text: str) -> Any:
    """The text's hashed gram counts, which all folds share."""
    return COUNTER.transform([_padded(text)])
