"""Methods that scikit-learn fits to a table with a row for each text.

No setting is searched for: on a few dozen texts a search finds noise.
"""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from scipy.stats import mode
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.class_weight import compute_sample_weight

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.matrix import Arrays, Floats, Indices
from deltaknn_cli.core.predictions import Prediction, normalised
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.timing import TIMING_MEASURES, timing_measures
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of
from deltaknn_cli.methods.folds import SEED, groups, true_labels, true_values
from deltaknn_cli.methods.language.features import features
from deltaknn_cli.methods.language.lexicon import tokenize
from deltaknn_cli.methods.profiling.samples import samples_of
from deltaknn_cli.methods.profiling.word_lists import cluster_sizes

FURTHEST = 4
"""In standard deviations: one odd value must not decide a verdict."""
LOG_ODDS_SPREAD = 2
"""The prior standard deviation of a text's log-odds, however many columns there are."""
LOG_ODDS_AT_MARGIN = 2
FITTED = (
    *("seen_", "mean_", "var_", "scale_", "idf_", "components_"),
    *("coef_", "intercept_", "classes_"),
)


class Standardiser(StandardScaler):  # type: ignore[misc]
    """Standardises and clips each column. A missing value, or a constant column, becomes 0."""

    def transform(self, table: Floats) -> Floats:
        standard = np.nan_to_num(super().transform(table)).clip(-FURTHEST, FURTHEST)
        return np.asarray(standard * (self.var_ > 1e-20))


class MarginSvm(SVC):  # type: ignore[misc]
    """A support vector machine whose probability is a fixed sigmoid of the margin.

    Platt's fitted sigmoid can invert the verdicts on few texts.
    """

    def predict_proba(self, table: Floats) -> Floats:
        margins = self.decision_function(table)
        scores = margins if margins.ndim > 1 else np.outer(margins, [0, 1])
        return np.asarray(softmax(LOG_ODDS_AT_MARGIN * scores, axis=1))


class CommonColumnFilter(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the columns in which at least so many people differ from the rest."""

    def __init__(self, fewest: int) -> None:
        self.fewest = fewest

    def fit(self, table: Any, _: object, people: Indices) -> Self:
        if not sparse.issparse(table):
            # That all but one have something tells as much of that one.
            table = np.nan_to_num(table)
            table = table - mode(table).mode
        filled = sparse.coo_array(table)
        held = np.unique_counts(filled.col * np.int64(len(people)) + people[filled.row]).values
        columns, counts = np.unique_counts(held // len(people))
        self.seen_ = columns[counts >= self.fewest]
        if not len(self.seen_):
            raise DeltaKnnError(
                f"The training texts have no feature that {self.fewest} people share.",
                "Ingest more people's texts, or choose other methods.",
            )
        return self

    def transform(self, table: Any) -> Any:
        return table[:, self.seen_]


class PrincipalComponents(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the first few principal components, which leave no room to remember one person."""

    def __init__(self, count: int) -> None:
        self.count = count

    def fit(self, table: Floats, _: object) -> Self:
        self.components_ = np.linalg.svd(table, full_matrices=False).Vh[: self.count]
        return self

    def transform(self, table: Floats) -> Floats:
        return np.asarray(table @ self.components_.T)


class TabularMethod(ABC):
    """A method that makes a row of numbers for each text, and fits a scikit-learn model to them.

    It standardises the columns and any number to predict, and weights the labels equally.
    """

    lacking: tuple[str, ...] = ()
    """The problem and its fix, for a method whose table can be empty."""

    def __init__(self, resources: Resources, settings: MethodSettings) -> None:
        self.resources = resources
        self.settings = settings
        self.task = resources.task

    @abstractmethod
    def table(self, transcripts: Sequence[Transcript]) -> Any: ...

    def scaling(self) -> list[tuple[str, Any]]:
        fewest = self.settings.fewest_people
        steps = [
            *([("seen", CommonColumnFilter(fewest))] * (fewest > 1)),
            ("scale", Standardiser()),
        ]
        if components := self.settings.components:
            steps.append(("reduce", PrincipalComponents(components)))
        return steps

    def classifier(self, columns: int) -> Any:
        return LogisticRegression(C=LOG_ODDS_SPREAD**2 / columns)

    def regressor(self, columns: int) -> Any:
        return Ridge(alpha=columns)

    def fit(self, examples: Sequence[Example]) -> None:
        table = self.table(transcripts_of(examples))
        if self.lacking and np.isnan(table).all():
            raise DeltaKnnError(*self.lacking)
        self.pipeline = self._pipeline(table.shape[1])
        fit_arguments = (
            {"seen__people": groups(examples)} if "seen" in self.pipeline.named_steps else {}
        )
        if self.settings.target:
            values = true_values(examples)
            self.unit = np.array([values.mean(), values.std() or 1])
            truth = (values - self.unit[0]) / self.unit[1]
        else:
            # scikit-learn takes the last class for the positive one, and a task has it first.
            truth = len(self.task.labels) - 1 - true_labels(examples, self.task)
            fit_arguments["model__sample_weight"] = compute_sample_weight("balanced", truth)
        quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with quietly, np.errstate(invalid="ignore"):
            self.pipeline.fit(table, truth, **fit_arguments)

    def predict(self, transcripts: Sequence[Transcript]) -> list[Prediction]:
        if not transcripts:
            return []
        table = self.table(transcripts)
        if self.settings.target:
            mean, spread = self.unit
            return list(map(Prediction.of_number, mean + spread * self.pipeline.predict(table)))
        return [Prediction.of(normalised(row[::-1])) for row in self.pipeline.predict_proba(table)]

    def _pipeline(self, columns: int) -> Pipeline:
        model = self.regressor(columns) if self.settings.target else self.classifier(columns)
        return Pipeline([*self.scaling(), ("model", model)])


class LinearMethod(TabularMethod):
    """A tabular method whose fit is a few arrays, which can be kept and sent without a pickle."""

    def weights(self) -> Arrays:
        fitted = {
            f"{name}.{attribute}": np.array(getattr(step, attribute), order="C")
            for name, step in self.pipeline.steps
            for attribute in FITTED
            if hasattr(step, attribute)
        }
        return fitted | ({"unit": self.unit} if self.settings.target else {})

    def restore(self, weights: Arrays) -> None:
        self.pipeline = self._pipeline(1)
        for name, step in self.pipeline.steps:
            for attribute in FITTED:
                if (array := weights.get(f"{name}.{attribute}")) is not None:
                    setattr(step, attribute, array)
        if self.settings.target:
            self.unit = weights["unit"]

    @property
    def slopes(self) -> Floats:
        """What a unit of each scaled column adds to the number, or to each label's log-odds."""
        slopes = np.atleast_2d(self.pipeline["model"].coef_).T
        if self.settings.target:
            return np.asarray(slopes * self.unit[1])
        by_label = slopes[:, ::-1] if slopes.shape[1] > 1 else slopes * [1, 0]
        return np.asarray(by_label - by_label[:, -1:])


class MeanBaseline(TabularMethod):
    """Predicts the training mean and ignores the text: the floor for any other method."""

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return np.zeros((len(transcripts), 1))

    def regressor(self, columns: int) -> Any:
        return DummyRegressor()


class LengthBaseline(LinearMethod):
    """A regression on the number of words alone."""

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return np.log1p([[_word_count(transcript.text)] for transcript in transcripts])


class TimingRegression(LinearMethod):
    """A regression on speech rate and pauses. A text without times counts as an average one."""

    lacking = (
        "`timing` needs the times of words or pauses, and no training text has any.",
        "Ingest recordings with --audio, or transcripts that have times, or choose another method.",
    )

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        measured = map(timing_measures, transcripts)
        return np.log1p(
            [[timing.get(name, np.nan) for name in TIMING_MEASURES] for timing in measured]
        )


class FeatureMethod(TabularMethod):
    """A method whose columns are the measures of the language."""

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        if self.task.list_of:
            return np.log1p([_list_columns(transcript, self.task) for transcript in transcripts])
        # Counts and rates are skewed; shares are too small for the logarithm to change them.
        return np.log1p(
            [list(features(transcript.text, self.task).values()) for transcript in transcripts]
        )


class FeatureRegression(FeatureMethod, LinearMethod):
    """A regression on the measures of the language."""


class SvmMethod(TabularMethod):
    """A method whose model is a support vector machine with a radial kernel."""

    def classifier(self, columns: int) -> Any:
        return MarginSvm()

    def regressor(self, columns: int) -> Any:
        return SVR()


class FeatureSvm(FeatureMethod, SvmMethod):
    """A support vector machine on the measures of the language."""


class FeatureForest(FeatureMethod):
    """A random forest on the measures of the language."""

    def classifier(self, columns: int) -> Any:
        return RandomForestClassifier(100, min_samples_leaf=2, random_state=SEED)

    def regressor(self, columns: int) -> Any:
        return RandomForestRegressor(100, min_samples_leaf=2, max_features=1 / 3, random_state=SEED)


class FeatureNetwork(FeatureMethod):
    """A small neural network on the measures of the language."""

    def classifier(self, columns: int) -> Any:
        return MLPClassifier((10,), "tanh", solver="lbfgs", alpha=2, random_state=SEED)

    def regressor(self, columns: int) -> Any:
        return MLPRegressor(
            hidden_layer_sizes=(10,), activation="tanh", solver="lbfgs", alpha=10, random_state=SEED
        )


class EmbeddingSvm(SvmMethod):
    """A support vector machine on sentence embeddings."""

    def table(self, transcripts: Sequence[Transcript]) -> Floats:
        return self.resources.embed(transcripts).astype(np.float64)


def _list_columns(transcript: Transcript, task: Task) -> list[float]:
    """The scores of a fluency task. A stored screener has a weight for each, so none may change."""
    [sample] = samples_of([transcript], task, None)
    counts = Counter(item.counted for item in sample.items)
    different = counts["correct"] + counts["unlisted"]
    errors = counts["repeat"], counts["intrusion"], counts["aside"]
    return [different, *errors, len(cluster_sizes(sample.items)), len(sample.words)]


@lru_cache(maxsize=20_000)
def _word_count(text: str) -> int:
    return len(tokenize(text))
