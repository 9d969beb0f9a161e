"""The methods by name. A new one is a module and a line in this table."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Literal

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.protocols import Classifier, Workbench
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.methods.in_context import InContext

Need = Literal["llm", "embedder", "matrix"]


@dataclass(frozen=True)
class Method:
    implementation: str
    """`module:name`, called with (workbench, settings) and imported only then."""
    needs: tuple[Need, ...] = ()
    selects: bool = False
    """It is a `Selector` for the in-context classifier, not a `Classifier`."""
    default: bool = True
    """Cheap enough for `evaluate` to run unasked."""
    trains: bool = False
    """Fitting trains a network, which takes minutes."""


METHODS = {
    "zero-shot": Method("selectors:ZeroShot", ("llm",), selects=True),
    "random": Method("selectors:RandomPick", ("llm",), selects=True),
    "top-k": Method("selectors:TopK", ("llm", "embedder"), selects=True),
    "cone": Method("selectors:ConE", ("llm", "embedder"), selects=True, default=False),
    "delta-knn": Method("delta_knn:DeltaKnn", ("llm", "embedder", "matrix"), selects=True),
    "knn-vote": Method("neighbours:KnnVote", ("embedder",)),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"There is no method {name!r}.", f"Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def make_classifier(name: str, workbench: Workbench, settings: MethodSettings) -> Classifier:
    method = method_named(name)
    made = resolve_name(f"deltaknn_cli.methods.{method.implementation}")(workbench, settings)
    classifier: Classifier = InContext(workbench, settings, made) if method.selects else made
    return classifier
