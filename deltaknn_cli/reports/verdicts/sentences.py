"""What a verdict says in words: its first line, its grounds, and how far to trust it."""

from collections import defaultdict
from collections.abc import Iterator

from deltaknn_cli.core.batteries import task_and_name
from deltaknn_cli.core.errors import listed
from deltaknn_cli.methods.catalogue import method_named
from deltaknn_cli.reports.formatting import (
    group_name,
    number,
    people_of,
    probability,
)
from deltaknn_cli.reports.screener_reports import record_of
from deltaknn_cli.reports.verdicts.workings import LEAST_INFLUENCE
from deltaknn_cli.workflows.classifying.classification import Classification, Verdict, VisitVerdict

CLOSE = 0.15
"""The likeliest label's lead over the next, below which it is hardly one."""


def headline(result: Classification, judged: Verdict | VisitVerdict) -> str:
    task, prediction = result.task, judged.prediction
    if judged.withheld:
        return f"No verdict: {judged.withheld}"
    if prediction.value is not None:
        return f"Estimated {result.target}: {prediction.value:.1f}"
    label, likeliest = task.label_of(prediction), task.decide(prediction.probabilities)
    given, nearest = (f"the {group_name(task, name)} group" for name in (label, likeliest))
    best, runner_up, *_ = sorted(prediction.probabilities, reverse=True)
    if prediction.uncertain:
        sentence = f"uncertain, but closer to {given}"
    elif label != likeliest:
        flagged = f"flagged for {given}" if label == task.positive else "not flagged"
        sentence = f"{flagged}, although closer to {nearest}"
    elif best - runner_up < CLOSE:
        sentence = f"too close to call, but slightly nearer {given}"
    else:
        sentence = f"resembles {given}"
    return f"{sentence[0].upper()}{sentence[1:]}" if result.screener else f"Untested: {sentence}"


def _in_a_clinic(result: Classification) -> Iterator[str]:
    screener, prevalence = result.screener, result.prevalence
    if screener is None or prevalence is None or result.target:
        return
    found, cleared = (screener.record.figures[n] for n in ("sensitivity", "specificity"))
    people = next(n for n in (100, 1000, 10**4, 10**6) if round(n * prevalence) > 4 or n == 10**6)
    others = people - (cases := round(people * prevalence))
    yield (
        f"Of {people:,} people in such a clinic, {cases:,} are "
        f"{people_of(result.task, result.task.positive)}. It would flag {found.value * cases:,.0f} "
        f"of them, and {(1 - cleared.value) * others:,.0f} of the other {others:,}; at worst, "
        f"{found.low * cases:,.0f} and {(1 - cleared.low) * others:,.0f}."
    )


def trust(result: Classification) -> Iterator[str]:
    """How often such a verdict is right."""
    if result.screener:
        yield record_of(result.screener)
        yield from _in_a_clinic(result) if result.screener.record.beats_chance else ()
        return
    yield (
        f"This verdict is by {result.method} alone, and has no record: nothing says how often it "
        f"is right. `{result.fit_command}` makes a screener that has one."
    )


def notes(result: Classification, verdict: Verdict | VisitVerdict, in_scope: bool) -> Iterator[str]:
    task, screener, prediction = result.task, result.screener, verdict.prediction
    if verdict.withheld:
        yield (
            "More labelled texts may help. The measurements below still stand."
            if in_scope
            else "Read the transcript: it may be the wrong file, a part of one, or by someone who "
            "could not do the task."
        )
        return
    if screener and screener.method.sensitivity:
        yield (
            f"It was set to find {screener.method.sensitivity:.0%} of the "
            f"{group_name(task, task.positive)} group, so it flags from "
            f"{number(prediction.threshold)}."
        )
    if result.prevalence and not result.target:
        chance = result.probabilities(prediction)[task.positive]
        yield (
            f"In a clinic where {100 * result.prevalence:g}% are "
            f"{people_of(task, task.positive)}, the chance that this speaker is one is "
            f"{probability(chance)}."
        )


def grounds(result: Classification) -> Iterator[str]:
    influence = _influence(result)
    counted = sorted(
        (n for n in influence if influence[n] >= LEAST_INFLUENCE), key=lambda n: -influence[n]
    )
    if weighed := listed(dict.fromkeys(method_named(name).weighs for name in counted)):
        yield f"The verdict weighs {weighed}."


def examples_shown(result: Classification, verdict: Verdict) -> Iterator[str]:
    task, influence, shown = result.task, _influence(result), verdict.selection.context
    if not shown:
        return
    ids = {label: [e.transcript.id for e in shown if e.label == label] for label in task.order}
    groups = (
        f"{', '.join(names)} ({people_of(task, label, len(names)).removeprefix('in ')})"
        for label, names in ids.items()
        if names
    )
    chooser = "Delta-KNN" if "delta-knn" in (*influence, result.method) else "The method"
    unheeded = influence.get("delta-knn", 1) < LEAST_INFLUENCE
    ending = ", but its answers did not help in the test." if unheeded else "."
    yield f"{chooser} showed the language model {listed(groups)} as examples{ending}"


def _influence(result: Classification) -> dict[str, float]:
    """Each method's share in the verdict, over all tasks."""
    shares = defaultdict[str, float](float)
    for name, share in result.screener.blend.influence.items() if result.screener else ():
        shares[task_and_name(name)[1]] += share
    return dict(shares)
