"""The methods by name. A new one is a module and a line in this table."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.protocols import Classifier, Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.methods.in_context import InContext

Need = Literal["llm", "shots", "embedder", "matrix", "demographics", "surprisal"]
AS_DELTA_KNN: tuple[Need, ...] = ("llm", "shots", "embedder", "matrix")


@dataclass(frozen=True)
class Method:
    implementation: str
    """`module:name`, called with (workbench, settings) and imported only then."""
    needs: tuple[Need, ...] = ()
    selects: bool = False
    """It is a `Selector` for the in-context classifier, not a `Classifier`."""
    default: bool = True
    """Cheap enough for `evaluate` to run unasked."""
    checkpoint: Callable[[MethodSettings], str] | None = None
    """The model that it fine-tunes."""
    confounder: bool = False
    """It sees nothing of what was said, so a method that does no better has shown nothing."""


METHODS = {
    "zero-shot": Method("selectors:ZeroShot", ("llm",), selects=True),
    "random": Method("selectors:RandomPick", ("llm", "shots"), selects=True),
    "top-k": Method("selectors:TopK", ("llm", "shots", "embedder"), selects=True),
    "cone": Method("selectors:ConE", ("llm", "shots", "embedder", "surprisal"), selects=True),
    "epr": Method("epr:Epr", AS_DELTA_KNN, selects=True, default=False),
    "ceil": Method("ceil:Ceil", AS_DELTA_KNN, selects=True, default=False),
    "delta-knn": Method("delta_knn:DeltaKnn", AS_DELTA_KNN, selects=True),
    "knn-vote": Method("neighbours:KnnVote", ("embedder",)),
    "length": Method("supervised:Length", confounder=True),
    "demographics": Method("supervised:Demographics", ("demographics",), confounder=True),
    "ngram": Method("supervised:Ngram"),
    "svm": Method("supervised:FeatureSvm"),
    "rf": Method("supervised:FeatureForest"),
    "lr": Method("supervised:FeatureRegression"),
    "nn": Method("supervised:FeatureNetwork"),
    "embedding-svm": Method("supervised:EmbeddingSvm", ("embedder",)),
    "bert": Method("bert:Bert", default=False, checkpoint=lambda given: given.bert_model),
    "lora": Method("lora:Lora", default=False, checkpoint=lambda given: given.lora_model),
    "stacked": Method("stacked:Stacked", AS_DELTA_KNN, default=False),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"There is no method {name!r}.", f"Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def make_classifier(name: str, workbench: Workbench, settings: MethodSettings) -> Classifier:
    method = method_named(name)
    made = _load(method.implementation)(workbench, settings)
    classifier: Classifier = InContext(workbench, settings, made) if method.selects else made
    if settings.calibrate:
        classifier = _load("calibration:Calibrated")(classifier, workbench.task)
    if settings.abstain is not None:
        classifier = _load("abstention:Abstaining")(classifier, workbench.task, settings.abstain)
    return classifier


def _load(implementation: str) -> Any:
    return resolve_name(f"deltaknn_cli.methods.{implementation}")
