"""Reasons to doubt a verdict that lie in how it was reached."""

from collections.abc import Collection
from statistics import fmean

from deltaknn_cli.core.batteries import under_task
from deltaknn_cli.core.predictions import AnchorCorrection, Prediction
from deltaknn_cli.core.timing import timing_measures
from deltaknn_cli.core.transcripts import TASK, Transcript

TINY_LABEL_MASS = 0.01
LITTLE_INFLUENCE = 0.5


def mass_warning(mass: float | None) -> str | None:
    """A warning if the model gives the labels hardly any of its probability."""
    if mass is None or mass >= TINY_LABEL_MASS:
        return None
    return (
        f"The model gives the labels only {mass:.2%} of its probability, so it would rather "
        "write something else. Its scores may mean little: check the task's wording."
    )


def about_the_model(prediction: Prediction) -> list[str]:
    """Cautions about how the language model answered."""
    replies, anchoring = prediction.replies, prediction.anchoring
    masses = [reply.label_mass for reply in replies if reply.label_mass is not None]
    cautions = [mass_warning(fmean(masses) if masses else None)]
    if repaired := sum(reply.repaired for reply in replies):
        cautions.append(
            f"In {repaired} of {len(replies)} runs the model stated no readable "
            "verdict, and was made to give one."
        )
    # In a blend the model is one voice, whose weight was learnt with its failings in view.
    if anchoring and not anchoring.beats_chance and not prediction.member_predictions:
        cautions.append(_doubt(anchoring))
    return list(filter(None, cautions))


def about_missing(transcript: Transcript, members: Collection[str]) -> list[str]:
    """Cautions about members that needed something which this text lacks."""
    task = str(transcript.metadata.get(TASK, ""))
    lacking = {
        "timing": None if timing_measures(transcript) else "times",
        "demographics": None if transcript.has_demographics else "age, sex or education",
    }
    return [
        f"This text has no {what}, so the member {name} took it for an average one."
        for name, what in lacking.items()
        if what and not {name, under_task(task, name)}.isdisjoint(members)
    ]


def _doubt(anchoring: AnchorCorrection) -> str:
    if anchoring.beats_chance is None:
        return "There were too few anchors of each label to check the model by."
    doubt = "The model ranked the labelled texts no better than chance might"
    if anchoring.say >= LITTLE_INFLUENCE:
        return f"{doubt}, so its say was cut to {anchoring.say:.0%}."
    if anchoring.by == "neighbours":
        return f"{doubt}, so it adds little: this verdict is mostly its neighbours' vote."
    return f"{doubt}, so it adds little: this verdict is near a guess."
