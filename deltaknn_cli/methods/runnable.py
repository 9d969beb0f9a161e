"""Whether a method can run on these texts, with what is installed. Every command asks here."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from deltaknn_cli.core.protocols import Need, Resources
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.timing import timing_measures
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.catalogue import USUAL_MEMBERS, method_named, needs_of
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
    needs = {need for name in names for need in needs_of(name, settings)}
    reasons = {need: _why_not(need, resources, settings, trainings) for need in sorted(needs)}
    able, left_out = [], dict[str, list[str]]()
    for name in names:
        # A method's last need is its most particular.
        unmet = (reasons[need] for need in reversed(needs_of(name, settings)))
        if (reason := next((why for why in unmet if why is not None), None)) is None:
            able.append(name)
        elif reason != NOT_WORTH_SAYING:
            left_out.setdefault(reason, []).append(name)
    return able, left_out


def with_members(
    settings: MethodSettings, resources: Resources, trainings: Sequence[Sequence[Example]]
) -> MethodSettings:
    """The settings with the usual members of `stacked` that can run, unless members are named."""
    members = settings.members or runnable(USUAL_MEMBERS, resources, settings, trainings)[0]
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
