"""Classifiers that scikit-learn fits to a table with a row for each text.

No setting is searched for: on a few dozen texts a search finds noise.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Metadata, Transcript, transcripts_of
from deltaknn_cli.methods.features import features
from deltaknn_cli.methods.folds import SEED
from deltaknn_cli.methods.labels import positives
from deltaknn_cli.methods.lexicon import words_of

FURTHEST = 4
"""In standard deviations: one odd value must not decide a verdict."""
LOG_ODDS_SPREAD = 2
"""The prior standard deviation of a text's log-odds, however many columns there are."""
LOG_ODDS_AT_MARGIN = 2


class Supervised(ABC):
    """Standardises the columns, and weights the labels equally."""

    def __init__(self, workbench: Workbench, settings: MethodSettings) -> None:
        self.workbench = workbench

    @abstractmethod
    def table(self, transcripts: Sequence[Transcript]) -> Any: ...

    def estimator(self, columns: int) -> Any:
        return LogisticRegression(C=LOG_ODDS_SPREAD**2 / columns)

    def fit(self, examples: Sequence[Example]) -> None:
        truth = positives(examples, self.workbench.task)
        table = self.table(transcripts_of(examples))
        self.fit_scale(table)
        scaled = self.scaled(table)
        self._fitted = self.estimator(scaled.shape[1])
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._fitted.fit(scaled, truth, sample_weight=compute_sample_weight("balanced", truth))

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        if not transcripts:
            return []
        probabilities = self._fitted.predict_proba(self.scaled(self.table(transcripts)))[:, 1]
        return [Prediction((float(each),)) for each in probabilities]

    def fit_scale(self, table: Any) -> None:
        with np.errstate(invalid="ignore"):
            self._scaler = StandardScaler().fit(table)

    def scaled(self, table: Any) -> Any:
        """A missing value, or one whose column never varied in training, counts as the mean."""
        standard = np.nan_to_num(self._scaler.transform(table)).clip(-FURTHEST, FURTHEST)
        return standard * (self._scaler.var_ > 1e-20)


class MarginSvm(SVC):  # type: ignore[misc]
    """A fixed sigmoid of the margin. Platt's fitted one can invert the verdicts on few texts."""

    def predict_proba(self, table: Floats) -> Floats:
        positive = expit(LOG_ODDS_AT_MARGIN * self.decision_function(table))
        return np.column_stack([1 - positive, positive])


class Length(Supervised):
    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return np.log1p([[_word_count(each.text)] for each in transcripts])


class Demographics(Supervised):
    """Age, sex and education. Never a cognitive score, which is all but the diagnosis."""

    def fit(self, examples: Sequence[Example]) -> None:
        if np.isnan(self.table(transcripts_of(examples))).all():
            raise DeltaKnnError(
                "`demographics` needs age, sex or education, and no training text has any.",
                "Ingest a --labels table with those columns, or choose another method.",
            )
        super().fit(examples)

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return np.array([_demographics(each.metadata) for each in transcripts])


class Ngram(Supervised):
    """Logistic regression on the tf-idf of character 4-grams."""

    def table(self, transcripts: Sequence[Transcript]) -> Any:
        return sparse.vstack([_four_grams(each.text) for each in transcripts], format="csr")

    def fit_scale(self, table: Any) -> None:
        self._seen = np.flatnonzero(table.getnnz(axis=0))
        self._tfidf = TfidfTransformer(sublinear_tf=True).fit(table[:, self._seen])

    def scaled(self, table: Any) -> Any:
        return self._tfidf.transform(table[:, self._seen])

    def estimator(self, columns: int) -> Any:
        # Rows have unit length and barely overlap, so a stronger penalty leaves every text at 0.5.
        return LogisticRegression(C=100, solver="liblinear", dual=True, random_state=SEED)


class FeatureRegression(Supervised):
    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        task = self.workbench.task
        # Counts and rates are skewed; shares are too small for the logarithm to change them.
        return np.log1p([list(features(each.text, task).values()) for each in transcripts])


class FeatureSvm(FeatureRegression):
    def estimator(self, columns: int) -> Any:
        return MarginSvm()


class FeatureForest(FeatureRegression):
    def estimator(self, columns: int) -> Any:
        return RandomForestClassifier(100, min_samples_leaf=2, random_state=SEED)


class FeatureNetwork(FeatureRegression):
    def estimator(self, columns: int) -> Any:
        return MLPClassifier((10,), "tanh", solver="lbfgs", alpha=2, random_state=SEED)


class EmbeddingSvm(Supervised):
    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return self.workbench.embed(transcripts).astype(np.float64)

    def estimator(self, columns: int) -> Any:
        return MarginSvm()


def _demographics(metadata: Metadata) -> list[float]:
    female = {"female": 1, "male": 0}.get(str(metadata.get("sex")))
    values = (metadata.get("age"), female, metadata.get("education"))
    return [value if isinstance(value, int | float) else np.nan for value in values]


@lru_cache(maxsize=20_000)
def _word_count(text: str) -> int:
    return len(words_of(text))


@lru_cache(maxsize=20_000)
def _four_grams(text: str) -> Any:
    """Hashed, so that a text is counted once for all folds. The padding gives even `a` a gram."""
    counter = HashingVectorizer(
        analyzer="char", ngram_range=(4, 4), alternate_sign=False, norm=None
    )
    return counter.transform([f"^ {' '.join(text.split())} $"])
