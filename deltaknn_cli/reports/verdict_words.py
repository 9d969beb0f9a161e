"""A screener's record, and the workings of a verdict, in plain words."""

import re
from collections.abc import Iterator
from statistics import fmean

from deltaknn_cli.core.predictions import Likeness, Prediction
from deltaknn_cli.core.prose import listed
from deltaknn_cli.core.task import Task
from deltaknn_cli.methods.explaining.shares import Shares
from deltaknn_cli.reports.formats import amount, number
from deltaknn_cli.workflows.classification import Classification
from deltaknn_cli.workflows.screening.screener import Screener

SPACES = {"embedder": "the sentence embedder", "states": "the model's states"}
CONFOUNDERS = {"demographics": "Age, sex and education", "length": "The number of words"}
LEAST_SAY = 0.05
LEAST_PUSH = 0.1
"""In log-odds. A member that adds less to a verdict has taken no side."""


def group_name(task: Task, label: str) -> str:
    """`dementia patient`, from `dementia patient (P)`."""
    return task.phrase(label).removesuffix(f"({label})").strip() or label


def people_of(task: Task, label: str, count: int = 2) -> str:
    """What follows a number: `dementia patients`, or `in the spam group`."""
    name = group_name(task, label)
    if re.search(r"\b(patient|control|speaker|participant)$", name):
        return name + "s" * (count != 1)
    return f"in the {name} group"


def probability(value: float) -> str:
    """Nothing here is certain, so nothing is rounded to it."""
    return "over 0.99" if value > 0.99 else "under 0.01" if value < 0.01 else number(value)


def chance_warning(screener: Screener | None) -> str | None:
    if screener is None or screener.record.beats_chance:
        return None
    floor = "always giving the mean" if screener.method.target else "chance"
    return (
        f"This screener's record is no better than {floor}, so it gives no verdicts. More "
        "labelled texts may help."
    )


def record_of(screener: Screener) -> str:
    record, task = screener.record, screener.task
    texts = "" if record.people == record.texts else f"{record.texts} texts by "
    tested = f"Tested on {texts}{record.people} people whom it had not seen, this screener"
    if target := screener.method.target:
        error = record.figures["mae"]
        return (
            f"{tested} missed {target} by {amount(error.value)} on average, and the true figure "
            f"may be as high as {amount(error.high)}."
        )
    rows = sorted(record.confusion.items(), key=lambda item: item[0] != task.positive)
    recognised = listed(
        f"{row[label]} of {sum(row.values())} {people_of(task, label)}" for label, row in rows
    )
    if len(rows) > 2:
        return f"{tested} recognised {recognised}."
    found, cleared = (record.figures[name].low for name in ("sensitivity", "specificity"))
    return (
        f"{tested} recognised {recognised}. Among others like them, it could miss up to "
        f"{1 - found:.0%} and wrongly flag up to {1 - cleared:.0%}."
    )


def confounder_warnings(screener: Screener, *only: str) -> Iterator[str]:
    for name in screener.record.confounders:
        if name in (only or CONFOUNDERS):
            yield (
                f"{CONFOUNDERS[name]} alone did about as well in its test, so that may be all "
                "that it detects."
            )


def in_a_clinic(result: Classification) -> str | None:
    screener, prevalence = result.screener, result.prevalence
    if screener is None or prevalence is None or result.target:
        return None
    found, cleared = (screener.record.figures[n] for n in ("sensitivity", "specificity"))
    people = next(n for n in (100, 1000, 10**4, 10**6) if round(n * prevalence) > 4 or n == 10**6)
    others = people - (cases := round(people * prevalence))
    return (
        f"Of {people:,} people in such a clinic, {cases:,} are "
        f"{people_of(result.task, result.task.positive)}. It would flag {found.value * cases:,.0f} "
        f"of them, and {(1 - cleared.value) * others:,.0f} of the other {others:,}; at worst, "
        f"{found.low * cases:,.0f} and {(1 - cleared.low) * others:,.0f}."
    )


def agreement(result: Classification, prediction: Prediction) -> str | None:
    """By what each added to this verdict, so that one with no say is on neither side."""
    opinions, task = prediction.opinions, result.task
    if len(opinions) < 2:
        return None
    if prediction.value is not None:
        return ", ".join(f"{name} {own.value:.1f}" for name, own in opinions.items()) + "."
    says = result.screener.blend.says if result.screener else dict.fromkeys(opinions, 1)
    sides: dict[str, list[str]] = {}
    for name in opinions:
        added = prediction.contributions[name]
        best, runner_up, *_ = sorted(added, reverse=True)
        has_side = says[name] >= LEAST_SAY and best - runner_up >= LEAST_PUSH
        side = f"For {group_name(task, task.decide(added))}" if has_side else "No say"
        sides.setdefault(side, []).append(name)
    return " ".join(f"{side}: {', '.join(names)}." for side, names in sorted(sides.items()))


def correction(task: Task, prediction: Prediction) -> str | None:
    """What the model said, what the anchors made of it, and how well it ranked them."""
    runs = [(t.reply, t.anchoring) for t in prediction.trials if t.reply and t.anchoring]
    if not (anchoring := prediction.anchoring):
        return None
    label = task.label_of(prediction)
    said, corrected = (
        probability(fmean(each[task.order.index(label)] for each in column))
        for column in zip(*((r.probabilities, a.corrected) for r, a in runs), strict=True)
    )
    kind = "similar" if anchoring.by == "neighbours" else "labelled"
    words = (
        f"It gave {label} {said}, which {len(anchoring.anchors)} {kind} texts (anchors) "
        f"corrected to {corrected}."
    )
    if anchoring.concordance is None:
        return f"{words} All had one label, so they could not check it."
    judged = {True: "better than chance", False: "as chance might", None: "too few to tell"}
    return (
        f"{words} Of {anchoring.checked} texts it ranked {anchoring.concordance:.0%} of the pairs "
        f"rightly, {judged[anchoring.beats_chance]}."
    )


def neighbourhood(likeness: Likeness | None) -> str | None:
    if likeness is None:
        return None
    found, votes = f"Found by {SPACES[likeness.space]}", dict(likeness.votes)
    if not votes:
        return f"{found}."
    own = votes.pop(likeness.space)
    [(other, theirs)] = votes.items()
    return (
        f"{found}, whose vote ranks the training texts at {number(own)}, against "
        f"{number(theirs)} by {SPACES[other]} (0.5 is chance)."
    )


def accounting(result: Classification, shares: Shares) -> str:
    words, rest = number(shares.explained, signed=True), number(shares.remainder, signed=True)
    if result.target:
        return f"The words add {words} to the {number(shares.remainder, 1)} from all else."
    sums = (
        f"Log-odds of {shares.toward}: {number(shares.total, signed=True)} = words {words} and "
        f"remainder {rest}."
    )
    part = shares.explained / shares.total if shares.total else 0
    if part <= 0:
        return f"{sums} The words point the other way."
    return f"{sums} The words explain {'all' if part >= 0.995 else f'{part:.0%}'} of it."


def telling(shares: Shares) -> list[tuple[str, int]]:
    """A phrase for each side that has words, with its sign."""
    sides = ((shares.toward, 1), (shares.against, -1))
    return [
        (f"Toward {name}: {', '.join(words)}", sign)
        for name, sign in sides
        if (words := shares.telling(sign))
    ]
