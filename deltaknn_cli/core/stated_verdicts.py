"""Reads the label and probability that a model states. In doubt, it reads nothing."""

import re
from functools import cache

from deltaknn_cli.core.predictions import Probabilities

Names = tuple[str, ...]

ROUNDING = 0.011
HAIR = 1e-12
NUMBER = re.compile(
    r"(?<![\w.,-])(?:(?P<percent>\d{1,3}(?:\.\d+)?) ?(?:%|percent)"
    r"|(?P<fraction>0?\.\d+|0,\d+|1\.0+))(?![\d%-])"
)
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")
NEGATION = re.compile(r"\b(?:not|no|never|unlikely|than)\b|n't\b", re.IGNORECASE)


def stated_probabilities(text: str, labels: Names, phrases: Names) -> Probabilities | None:
    """The probabilities that a text gives to the labels, or None if they are unclear."""
    mentions = _mentions(labels, phrases)
    stated: dict[int, float] = {}
    numbers = list(NUMBER.finditer(text))
    starts = [0, *(number.end() for number in numbers)]
    for number, start in zip(numbers, starts, strict=False):
        percent, fraction = number.group("percent", "fraction")
        value = float(percent) / 100 if percent else float(fraction.replace(",", "."))
        clause = _clause_with_label(mentions, text[start : number.start()], text[number.end() :])
        if not mentions.search(clause):
            continue
        if (label := named_label(clause, labels, phrases)) is None or value > 1:
            return None
        if abs(stated.pop(labels.index(label), value) - value) > ROUNDING:
            return None
        stated[labels.index(label)] = value
    # "Control. Probability of AD: 0.1" gives a low number to a label under another name.
    if max(stated.values(), default=0) < 1 / len(labels):
        return None
    left = 1 - sum(stated.values())
    if left < -ROUNDING or (len(stated) == len(labels) and left > ROUNDING):
        return None
    if len(stated) == len(labels):
        del stated[next(iter(stated))]
    return with_the_rest_shared(stated, len(labels))


def with_the_rest_shared(stated: dict[int, float], labels: int) -> Probabilities:
    """A probability for every label, where those not stated share what is left."""
    rest = max(1 - sum(stated.values()), 0) / (labels - len(stated))
    shares = [round(stated.get(index, rest), 6) for index in range(labels)]
    # "A healthy control, with probability 0.5" is a verdict of healthy, and must win the tie.
    named = max(stated, key=stated.__getitem__)
    if shares.index(shares[named]) < named:
        shares[shares.index(shares[named])] -= HAIR
        shares[named] += HAIR
    return (*shares[:-1], max(1 - sum(shares[:-1]), 0))


def named_label(text: str, labels: Names, phrases: Names) -> str | None:
    """The one label that a text names, unless it negates anything."""
    mentions = _mentions(labels, phrases)
    named = {str(match.lastgroup) for match in mentions.finditer(text)}
    if len(named) != 1 or NEGATION.search(mentions.sub("", text)):
        return None
    return labels[int(named.pop().removeprefix("label"))]


def _clause_with_label(mentions: re.Pattern[str], before: str, after: str) -> str:
    """The number's own sentence, before it or else after it, or else the sentence before."""
    *earlier, current = SENTENCE_END.split(before)
    clauses = (current, SENTENCE_END.split(after)[0], *earlier[-1:])
    return next((clause for clause in clauses if mentions.search(clause)), "")


@cache
def _mentions(labels: Names, phrases: Names) -> re.Pattern[str]:
    def names(index: int) -> str:
        label, phrase = labels[index], phrases[index]
        words = re.sub(r"\s*\(.*?\)", "", phrase) or phrase
        # A short label such as P counts only in its own case.
        short = f"(?-i:{re.escape(label)})" if len(label) < 3 else re.escape(label)
        return f"{re.escape(words)}|{short}"

    # The longer phrase is tried first, as it may hold the other: "spam" and "spam-free".
    longest_first = sorted(range(len(labels)), key=lambda index: -len(phrases[index]))
    either = "|".join(f"(?P<label{index}>{names(index)})" for index in longest_first)
    return re.compile(rf"(?<!\w)(?:{either})(?!\w)", re.IGNORECASE)
