"""Each method in a sentence, with the settings that it had in this run and no others."""

from collections.abc import Iterable

from deltaknn_cli.core.errors import listed
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.methods.catalogue import FACT, STACKED, method_named
from deltaknn_cli.methods.selection.selectors import CONE_CANDIDATES
from deltaknn_cli.methods.supervised import ngram, probe, tabular
from deltaknn_cli.workflows.screeners.screener import Screener


def described(
    name: str, settings: MethodSettings, labels: int, predictions: Iterable[Prediction]
) -> str:
    """A method in a sentence, from the settings in force and what its predictions show it chose."""
    first, number = next(iter(predictions)), settings.target
    orders = {None: "the method's own order", "reversed": "reversed order"}
    sentence = method_named(name).description.format(
        regression="ridge regression" if number else "class-balanced logistic regression",
        vote="mean" if number else "class-balanced vote",
        usual="alpha = columns" if number else f"C = {tabular.LOG_ODDS_SPREAD**2} / columns",
        probe="alpha = width / 2" if number else f"C = {probe.LOG_ODDS_VARIANCE} / width",
        ngram=f"alpha = {ngram.ALPHA}" if number else f"C = {ngram.C}",
        k="k chosen in inner folds" if settings.k == "auto" else f"k = {settings.neighbours}",
        candidates=CONE_CANDIDATES,
        gram=ngram.GRAM,
        shots=settings.shots_among(labels),
        order=orders.get(settings.order, f"the order {settings.order}"),
        demographics=listed(fact for fact in ("age", "sex", "education") if fact != number),
        members=listed(first.member_predictions),
        fact=name.removeprefix(FACT),
        bert=settings.bert_model,
        lora=settings.lora_model,
    )
    if name != STACKED and (anchoring := first.trials[0].anchoring):
        kind = "nearest" if anchoring.by == "neighbours" else "balanced"
        sentence += f", and corrected by up to {settings.anchors} {kind} anchors"
    if name != STACKED and first.member_predictions:
        joined = "averaged" if number else "added as log-odds"
        sentence += f", for each of {listed(first.member_predictions)}, {joined}"
    return sentence


def screener_described(screener: Screener) -> str:
    models = listed(model.name for model in screener.models.values())
    rule = ""
    if (threshold := screener.threshold) is not None:
        rule = f", which gives {screener.task.positive} from a probability of {threshold:.2f}"
    return (
        f"the frozen screener {screener.name} (fingerprint {screener.fingerprint}), a blend of "
        f"{listed(screener.method.members)}{f' on {models}' * bool(models)} fitted to "
        f"{screener.record.texts} texts of {screener.record.people} people{rule}"
    )


def decision_rule(task: Task) -> str:
    if len(task.labels) > 2:
        return "The likeliest label was given"
    return f"The label {task.positive} was given from a probability of 0.5"
