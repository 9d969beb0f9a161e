"""The methods by name: what each needs, and how it is described.

A new one is a class and an entry in `METHODS`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import Any

from deltaknn_cli.core.batteries import task_and_name, under_task
from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.protocols import Classifier, Need, Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.task import Task

FACT = "fact:"
STACKED = "stacked"
MEASURES = "measures of the language"
ANSWER, COUNTS = "a language model's answer", "measures like these"


@dataclass(frozen=True)
class MethodEntry:
    """What the commands need to know about a method before its class is imported."""

    implementation: str
    """`module:name`, called with (resources, settings) and imported only then. A module whose
    name starts with a dot is in this package."""
    description: str
    """Its words in a paper's methods section. `method_descriptions.py` fills in the braces."""
    needs: tuple[Need, ...] = ()
    weighs: str = "the wording"
    """What follows "The verdict weighs" on a verdict's screen."""
    default: bool = True
    """It is cheap enough for `evaluate` to run unasked."""
    checkpoint: Callable[[MethodSettings], str] | None = None
    """The model that it fine-tunes."""
    confounder: bool = False
    """It sees nothing of what was said, so a method that does no better has shown nothing."""
    sees_speech: bool = True
    """It reads the text, if only for its length. In a battery it is run for each task."""
    numbers: bool = False
    """It can predict a number as well as a label."""
    linear: bool = False
    """Once fitted it is a few tables of weights, and needs no training text."""
    flexible: bool = False
    """It has more weights than a cohort has people, and so can remember each of them."""
    arguments: tuple[str, ...] = ()
    """Further arguments with which the implementation is called."""


def _few_shot(implementation: str, chosen: str, *needs: Need, **traits: Any) -> MethodEntry:
    description = f"the language model, shown {{shots}} demonstrations {chosen}, in {{order}}"
    needs = ("llm", "shots", *needs)
    return MethodEntry(f".selection.{implementation}", description, needs, ANSWER, **traits)


def _supervised(implementation: str, description: str, *needs: Need, **traits: Any) -> MethodEntry:
    return MethodEntry(f".supervised.{implementation}", description, needs, numbers=True, **traits)


METHODS = {
    "zero-shot": MethodEntry(
        ".selection.selectors:ZeroShot",
        "the language model, shown no demonstration",
        ("llm",),
        ANSWER,
    ),
    "random": _few_shot("selectors:RandomSelection", "drawn at random"),
    "top-k": _few_shot("selectors:TopK", "that were most like the text", "neighbours"),
    "cone": _few_shot(
        "selectors:ConE",
        "that, of the nearest {candidates}, made the text least surprising",
        *("neighbours", "surprisal"),
    ),
    "epr": _few_shot(
        "epr:Epr",
        "chosen by a retriever that learnt from the delta matrix (EPR)",
        *("embedder", "matrix"),
        default=False,
    ),
    "ceil": _few_shot(
        "ceil:Ceil",
        "chosen as a set by a retriever that learnt from the delta matrix (CEIL)",
        *("embedder", "matrix"),
        default=False,
    ),
    "delta-knn": _few_shot(
        "delta_knn:DeltaKnn",
        "that had most helped the text's nearest neighbours ({k})",
        *("neighbours", "matrix"),
    ),
    "knn-vote": MethodEntry(
        ".neighbours:KnnVote",
        "the {vote} of the nearest training texts ({k})",
        ("neighbours",),
        numbers=True,
    ),
    "probe": _supervised(
        "probe:HiddenStateProbe",
        "{regression} on the language model's middle layer ({probe})",
        "states",
        linear=True,
        flexible=True,
    ),
    "mean": _supervised(
        "tabular:MeanBaseline",
        "a constant, the training texts' mean",
        default=False,
        confounder=True,
        sees_speech=False,
    ),
    "length": _supervised(
        "tabular:LengthBaseline",
        "{regression} on the number of words ({usual})",
        confounder=True,
        weighs="the number of words",
        linear=True,
    ),
    "demographics": _supervised(
        "from_facts:DemographicsBaseline",
        "{regression} on {demographics} ({usual})",
        "demographics",
        confounder=True,
        weighs="age, sex and education",
        sees_speech=False,
        linear=True,
    ),
    "ngram": _supervised(
        "ngram:NgramRegression",
        "{regression} on the tf-idf of character {gram}-grams ({ngram})",
        linear=True,
        flexible=True,
    ),
    "svm": _supervised(
        "tabular:FeatureSvm",
        f"a support vector machine with a radial kernel, on {MEASURES}",
        weighs=COUNTS,
        flexible=True,
    ),
    "rf": _supervised(
        "tabular:FeatureForest", f"a random forest on {MEASURES}", weighs=COUNTS, flexible=True
    ),
    "lr": _supervised(
        "tabular:FeatureRegression",
        f"{{regression}} on {MEASURES} ({{usual}})",
        weighs=COUNTS,
        linear=True,
    ),
    "nn": _supervised(
        "tabular:FeatureNetwork",
        f"a neural network with one hidden layer, on {MEASURES}",
        weighs=COUNTS,
        flexible=True,
    ),
    "timing": _supervised(
        "tabular:TimingRegression",
        "{regression} on speech rate and pauses ({usual})",
        "times",
        weighs="rate and pauses",
        linear=True,
    ),
    "embedding-svm": _supervised(
        "tabular:EmbeddingSvm",
        "a support vector machine with a radial kernel, on sentence embeddings",
        "embedder",
        flexible=True,
    ),
    "bert": MethodEntry(
        ".supervised.bert:Bert",
        "{bert}, fine-tuned",
        default=False,
        checkpoint=lambda settings: settings.bert_model,
    ),
    "lora": MethodEntry(
        ".supervised.lora:Lora",
        "{lora}, fine-tuned with LoRA",
        default=False,
        checkpoint=lambda settings: settings.lora_model,
    ),
    STACKED: MethodEntry(
        ".combining.stacked:StackedClassifier",
        "a blend of {members}, weighed in inner folds",
        default=False,
        numbers=True,
    ),
}
USUAL_MEMBERS = ("delta-knn", "probe", "ngram", "lr", "timing")
"""The default members of `stacked`, and so of a screener, where they can run."""


def method_named(name: str) -> MethodEntry:
    if name.startswith(FACT) and (fact := name.removeprefix(FACT)):
        description = "{regression} on {fact} alone ({usual})"
        return _supervised(
            "from_facts:SingleFactBaseline",
            description,
            confounder=True,
            sees_speech=False,
            arguments=(fact,),
        )
    _, name = task_and_name(name)
    if name not in METHODS:
        names = f"{', '.join(METHODS)} or {FACT}NAME"
        raise UsageError(f"There is no method {name!r}.", f"Choose from {names}.")
    return METHODS[name]


def needs_of(name: str, settings: MethodSettings) -> tuple[Need, ...]:
    """A method's own needs, as these settings change them."""
    if name == STACKED:
        return tuple(need for member in settings.members for need in needs_of(member, settings))
    needs = method_named(name).needs
    return (
        (*needs, "neighbours") if "llm" in needs and settings.anchor_by == "neighbours" else needs
    )


def require_able_to_predict(name: str, settings: MethodSettings) -> None:
    """Refuses a method or a setting that cannot predict the number that is asked for."""
    if not settings.target:
        return
    if not method_named(name).numbers:
        able = ", ".join(name for name, method in METHODS.items() if method.numbers)
        raise UsageError(
            f"{name} chooses between labels, and cannot predict a number like {settings.target}.",
            f"Choose from {able}.",
        )
    if settings.calibrate or settings.abstain is not None:
        raise UsageError(
            "--calibrate and --abstain are for labels.", "Leave them out with --target."
        )


def make_member(name: str, resources: Resources, settings: MethodSettings) -> Classifier:
    """The bare method, for a blend that calibrates it."""
    require_able_to_predict(name, settings)
    if task := task_of_member(name):
        return _of_task(task, make_member, task_and_name(name)[1], resources, settings)
    method = method_named(name)
    classifier: Classifier = _load(method.implementation)(resources, settings, *method.arguments)
    return classifier


def task_of_member(name: str) -> str:
    """`story`, of the method `story/ngram`, which sees that task of a battery alone."""
    return "" if name.startswith(FACT) else task_and_name(name)[0]


def members_for(names: Sequence[str], task: Task) -> list[str]:
    """The methods, each once for every task of a battery if it looks at what was said."""
    is_whole = {name: task_of_member(name) or not method_named(name).sees_speech for name in names}
    return list(
        dict.fromkeys(
            name if is_whole[name] else under_task(part, name)
            for part in task.parts
            for name in names
        )
    )


def _of_task(
    task: str,
    make: Callable[[str, Resources, MethodSettings], Classifier],
    name: str,
    resources: Resources,
    settings: MethodSettings,
) -> Classifier:
    if task not in resources.task.battery:
        tasks = ", ".join(resources.task.battery) or "none, as it is no battery"
        raise UsageError(f"The dataset has no task {task!r}.", f"Its tasks are {tasks}.")
    classifier = make(name, resources.of_task(task), settings)
    member: Classifier = _load(".combining.tasks:task_member")(
        task, classifier, resources.task, bool(settings.target)
    )
    return member


def _without_a_lean(name: str, resources: Resources, settings: MethodSettings) -> Classifier:
    """One task's method. Its lean toward a label would make the task's presence evidence."""
    leans = "llm" in method_named(name).needs and not settings.under(resources.settings).anchors
    return make_classifier(name, resources, replace(settings, calibrate=leans, abstain=None))


def make_classifier(name: str, resources: Resources, settings: MethodSettings) -> Classifier:
    """The method, with the calibration, rebalancing and abstention that the settings call for."""
    task, method = resources.task, method_named(name)
    is_summed = (
        bool(task.battery or task_of_member(name)) and method.sees_speech and name != STACKED
    )
    if is_summed:
        members = {
            part: _of_task(part, _without_a_lean, plain, resources, settings)
            for part, plain in map(task_and_name, members_for([name], task))
        }
        classifier: Classifier = _load(".combining.tasks:SumOfTasks")(members)
    else:
        classifier = make_member(name, resources, settings)
    if settings.calibrate:
        classifier = _load(".combining.calibration:CalibratedClassifier")(classifier, task)
    elif method.flexible and not (settings.target or is_summed):
        classifier = _load(".priors:RebalancedClassifier")(classifier, task)
    if settings.abstain is not None:
        classifier = _load(".combining.abstention:AbstainingClassifier")(
            classifier, task, settings.abstain
        )
    return classifier


def _load(implementation: str) -> Any:
    return resolve_name(f"{__package__ if implementation[0] == '.' else ''}{implementation}")
