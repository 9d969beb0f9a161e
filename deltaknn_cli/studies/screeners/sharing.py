"""Keeping only what does not remember individuals, so that a screener's file is safe to send.

A classifier that is surer of its own people than of strangers tells anyone who holds a transcript
that its speaker took part, and with which diagnosis. Its memory is the AUC of that test.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import mannwhitneyu

from deltaknn_cli.core.matrix import Floats
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.protocols import Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, transcripts_of
from deltaknn_cli.methods.catalogue import make_member, method_named
from deltaknn_cli.methods.folds import inner_folds, true_values
from deltaknn_cli.workflows.screeners.screener import MOST_MEMBERSHIP_AUC

FEWEST_TO_SHARE = 5
"""A shareable screener keeps no feature that fewer people have."""
COMPONENTS = (None, 8, 4, 2, 1)
DRAWS = 4
"""The folds are drawn this often, so that one lucky draw does not let a file out."""

log = logging.getLogger(__name__)


def shareable_settings(
    resources: Resources, method: MethodSettings, examples: Sequence[Example]
) -> tuple[MethodSettings, float]:
    """The fullest settings whose members remember nobody, and the highest memory among them.

    If every member remembers, they are all kept, and the screener cannot be exported.
    """
    method = replace(method, fewest_people=FEWEST_TO_SHARE)
    narrow = [name for name in method.members if not method_named(name).flexible]
    memories = {
        name: membership_auc(name, resources, method, examples)
        for name in method.members
        if name not in narrow
    }
    for components in COMPONENTS if narrow else ():
        method = replace(method, components=components)
        memories |= {name: membership_auc(name, resources, method, examples) for name in narrow}
        if all(memories[name] <= MOST_MEMBERSHIP_AUC for name in narrow):
            break
    kept = [
        name for name in method.members if memories[name] <= MOST_MEMBERSHIP_AUC
    ] or method.members
    if dropped := [name for name in method.members if name not in kept]:
        log.info("Left out, for remembering individuals: %s.", ", ".join(dropped))
    return replace(method, members=tuple(kept)), max(memories[name] for name in kept)


def membership_auc(
    name: str, resources: Resources, method: MethodSettings, examples: Sequence[Example]
) -> float:
    """How well a method's confidence tells the people that it was fitted to from those held out.

    A fold has fewer people than the screener will, so this errs on the safe side.
    """
    member, trained_on, others = (
        make_member(name, resources, method),
        list[Floats](),
        list[Floats](),
    )
    for draw in range(DRAWS):
        for fold in inner_folds(examples, (method.seed + draw) % 2**32):
            member.fit(fold.training)
            for tables, side in ((trained_on, fold.training), (others, fold.held_out)):
                predictions = member.predict(transcripts_of(side))
                tables.append(_confidence(predictions, side, resources.task))
    members, strangers = np.vstack(trained_on), np.vstack(others)
    surer = mannwhitneyu(members, strangers).statistic
    return float(np.max(surer) / len(members) / len(strangers))


def _confidence(
    predictions: Sequence[Prediction], examples: Sequence[Example], task: Task
) -> Floats:
    """The method's confidence in each text: in its true label, and in its likeliest one."""
    if predictions[0].value is not None:
        values = np.array([prediction.value for prediction in predictions])
        return np.column_stack([-np.abs(values - true_values(examples))])
    table = np.array([prediction.probabilities for prediction in predictions])
    return np.column_stack([table[range(len(table)), task.indices(examples)], table.max(axis=1)])
