"""Whether a method can run on these texts, with what is installed. Every command asks here."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from deltaknn_cli.core.protocols import Need, Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.timing import timing_measures
from deltaknn_cli.core.transcripts import Example, each_text
from deltaknn_cli.methods.catalogue import (
    USUAL_MEMBERS,
    members_for,
    method_named,
    needs_of,
    task_of_member,
)
from deltaknn_cli.methods.folds import too_few_for_a_task
from deltaknn_cli.methods.selection.in_context import TooFewTextsError, require_shots

MOSTLY = 0.8
"""Were fewer texts timed, having times at all might be what a method learnt."""
NOT_WORTH_SAYING = ""


def runnable(
    names: Sequence[str],
    resources: Resources,
    settings: MethodSettings,
    trainings: Sequence[Sequence[Example]],
) -> tuple[list[str], dict[str, list[str]]]:
    """The methods that can learn from each of these training sets, and the others by reason."""
    names = [name for name in names if method_named(name).numbers or not settings.target]
    reasons: dict[tuple[str, Need], str | None] = {}

    def why_not(member: str) -> str | None:
        task = task_of_member(member)
        ours = [each_text(training, task) for training in trainings] if task else trainings
        if task and (few := too_few_for_a_task(list(set().union(*ours)), resources.task)):
            return few
        # A method's last need is its most particular.
        for need in reversed(needs_of(member, settings)):
            if (task, need) not in reasons:
                part = resources.of_task(task) if task else resources
                reasons[task, need] = _why_not(need, part, settings, ours)
            if reasons[task, need] is not None:
                return reasons[task, need]
        return None

    able, left_out = [], dict[str, list[str]]()
    for name in names:
        by_task = list(map(why_not, members_for([name], resources.task)))
        if None in by_task:
            able.append(name)
        elif reason := by_task[0]:
            left_out.setdefault(reason, []).append(name)
    return able, left_out


def with_members(
    settings: MethodSettings, resources: Resources, trainings: Sequence[Sequence[Example]]
) -> MethodSettings:
    """The settings with the usual members of `stacked` that can run, unless members are named."""
    names = members_for(settings.members or USUAL_MEMBERS, resources.task)
    members = names if settings.members else runnable(names, resources, settings, trainings)[0]
    return replace(settings, members=tuple(members))


def _why_not(
    need: Need,
    resources: Resources,
    settings: MethodSettings,
    trainings: Sequence[Sequence[Example]],
) -> str | None:
    """Why a need is not met, or None if it is."""
    texts = {example.transcript for training in trainings for example in training}
    if need == "demographics":
        return None if any(text.has_demographics for text in texts) else NOT_WORTH_SAYING
    if need == "times":
        timed = fmean([bool(timing_measures(text)) for text in texts] or [0])
        reason = f"Only {timed:.0%} of the texts have times." if timed > 0.5 else NOT_WORTH_SAYING
        return None if timed >= MOSTLY else reason
    if need == "shots":
        labels = resources.task.labels
        try:
            for training in trainings:
                require_shots(training, labels, settings.shots_among(len(labels)))
        except TooFewTextsError as error:
            return str(error)
    return resources.missing(need)
