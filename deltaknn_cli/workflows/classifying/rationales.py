"""The model's own account of each verdict, and what part it had in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from deltaknn_cli.core.predictions import ReplySection
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.explaining import rationale_checks as checks
from deltaknn_cli.workflows.classifying.classification import Rationale, RationaleSection, Verdict
from deltaknn_cli.workflows.resources.caching_model import WRITING_BATCH, RationaleRequest
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.screeners.screener import Screener

AFTER = "written after the verdict, so it played no part in it"
LED = "the reasoning that led to the verdict"
PART = "the reasoning behind the model's own answer, which is only a part of the verdict"
OVERRULED = "the reasoning behind the model's own answer, which the verdict did not follow"


def with_rationales(
    resources: StoredResources,
    verdicts: Sequence[Verdict],
    screener: Screener | None,
    asked: bool | None,
) -> list[Verdict]:
    """The verdicts, each with a rationale where one is wanted.

    Unless the user asked, that is where the model has shown that it can tell the labels apart, or
    where its reasoning gave the verdict.
    """
    if tasks := resources.task.battery:
        done: dict[Transcript, Verdict] = {}
        for name in tasks:
            if ours := [verdict for verdict in verdicts if name in verdict.transcript.by_task]:
                written = with_rationales(resources.of_task(name), ours, screener, asked)
                done |= {verdict.transcript: verdict for verdict in written}
        return [done[verdict.transcript] for verdict in verdicts]
    task, settings = resources.task, resources.settings
    has_reasoned = settings.reasoning != "none" and bool(verdicts[0].prediction.replies)

    def is_wanted(verdict: Verdict) -> bool:
        if asked is not None or verdict.withheld:
            return bool(asked and not verdict.withheld)
        if screener:
            return screener.record.model_discriminates
        anchoring = verdict.prediction.anchoring
        return has_reasoned or bool(anchoring and anchoring.beats_chance)

    wanted = list(filter(is_wanted, verdicts))
    if has_reasoned:
        rationales = [_from_reasoning(verdict, task) for verdict in wanted]
    else:
        rationales = list(_written_afterwards(resources, wanted)) if wanted else []
    by_text = dict(zip((verdict.transcript for verdict in wanted), rationales, strict=True))
    return [replace(verdict, rationale=by_text.get(verdict.transcript)) for verdict in verdicts]


def _written_afterwards(
    resources: StoredResources, verdicts: Sequence[Verdict]
) -> Iterator[Rationale]:
    task, progress = resources.task, resources.dataset.progress
    recipe = resources.recipe_for(replace(resources.settings, reasoning="guided", scoring="logit"))
    progress.start("Rationales", len(verdicts))
    for start in range(0, len(verdicts), WRITING_BATCH):
        batch = verdicts[start : start + WRITING_BATCH]
        written = resources.model.justify(
            recipe, [_request_for(verdict, task) for verdict in batch]
        )
        for verdict, sections in zip(batch, written, strict=True):
            argued = checks.label_argued(" ".join(text for _, text in sections), task)
            yield _checked(verdict, task, sections, AFTER, argued)
        progress.advance(steps=len(batch))


def _request_for(verdict: Verdict, task: Task) -> RationaleRequest:
    label, attribution = task.label_of(verdict.prediction), verdict.attribution
    measured = "; ".join(
        f"{finding.measure.title} {finding.value:.3g}" for finding in verdict.evidence.highlights
    )
    facts = f"Measured in this text: {measured}." if measured else ""
    if telling := attribution.strongest_words(1 if attribution.toward == label else -1):
        facts += f"\nThe words that weighed most: {', '.join(telling)}."
    return RationaleRequest(verdict.transcript, label, facts)


def _from_reasoning(verdict: Verdict, task: Task) -> Rationale:
    """The reasoning of the first run that reached this verdict, as runs may disagree."""
    prediction, label = verdict.prediction, task.label_of(verdict.prediction)
    agreeing = [reply for reply in prediction.replies if task.decide(reply.probabilities) == label]
    reply = (agreeing or prediction.replies)[0]
    untouched = all(t.reply and t.probabilities == t.reply.probabilities for t in prediction.trials)
    origin = OVERRULED if not agreeing else LED if untouched else PART
    argued = checks.label_argued(" ".join(text for _, text in reply.sections), task)
    return _checked(
        verdict,
        task,
        reply.sections,
        origin,
        argued if agreeing else task.decide(reply.probabilities),
    )


def _checked(
    verdict: Verdict,
    task: Task,
    written: Sequence[ReplySection],
    origin: str,
    argued: str | None,
) -> Rationale:
    spoken, trials = verdict.transcript.text, verdict.prediction.trials
    if origin != AFTER:
        others = [shown.transcript.text for trial in trials for shown in trial.selection.context]
        written = [
            ReplySection(lead, checks.without_others_words(text, spoken, others))
            for lead, text in written
        ]
    bodies = [text.strip() for _, text in written]
    faults = ["it repeats itself"] if checks.loops(bodies, spoken) else []
    if all(body.endswith("?") or not body for body in bodies):
        faults.append("it answers nothing")
    if argued not in (None, task.label_of(verdict.prediction)):
        faults.append(f"it argues for {task.phrase(str(argued))}")
    passages = tuple(
        RationaleSection(
            lead.strip().rstrip(":"), body, tuple(checks.invented_quotes(body, spoken))
        )
        for (lead, _), body in zip(written, bodies, strict=True)
    )
    whole = "".join(map("".join, written))
    return Rationale(whole, passages, origin == AFTER, origin, tuple(faults))
