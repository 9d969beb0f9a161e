"""From a screener or a method to a verdict on each text, and on each visit."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from deltaknn_cli.core.batteries import as_visit, by_visit
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.predictions import Prediction, normalised
from deltaknn_cli.core.protocols import Classifier, Need, word_contributions_of
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of, unrelated
from deltaknn_cli.engines.parser import installed_parser
from deltaknn_cli.methods.catalogue import STACKED, make_classifier, needs_of
from deltaknn_cli.methods.combining.tasks import of_tasks
from deltaknn_cli.methods.explaining import scope
from deltaknn_cli.methods.explaining.attribution import WordAttribution
from deltaknn_cli.methods.explaining.cautions import about_missing, about_the_model
from deltaknn_cli.methods.explaining.evidence import Evidence, evidence_of
from deltaknn_cli.methods.explaining.norms import TrainingNorms, norms_by_task
from deltaknn_cli.methods.profiling.profiles import profiles_of
from deltaknn_cli.workflows.classifying.classification import Verdict, VisitVerdict
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.screeners import repository
from deltaknn_cli.workflows.screeners.screener import Screener

MOST_FOR_NORMS = 300
"""With no screener, norms are made at each verdict, and more texts would barely move them."""
SEEN_IN_TRAINING = (
    "The screener learnt from this text or this participant, so its record does not hold here, "
    "and the verdict is likely to repeat the label that it was taught."
)


@dataclass(frozen=True)
class VerdictSource:
    """What gives the verdicts: a screener, or a method that is fitted now."""

    resources: StoredResources
    classifier_for: Callable[[Sequence[Example]], Classifier]
    examples: Sequence[Example]
    """The training texts, where a target's own can be set aside from them."""
    needs: frozenset[Need]
    screener: Screener | None = None
    method: Classifier | None = None
    """Where there is no screener: the classifier that `classifier_for` fits."""

    @property
    def uses_model(self) -> bool:
        return bool(
            "model" in self.screener.models if self.screener else self.needs & {"llm", "states"}
        )

    @property
    def can_explain(self) -> bool:
        """Whether there is a language model to write a rationale, and a label to write it for."""
        if self.screener:
            return self.uses_model and not self.screener.method.target
        return "llm" in self.needs


def method_source(resources: StoredResources, name: str, settings: MethodSettings) -> VerdictSource:
    """A source of verdicts that fits the named method to the dataset."""
    examples, settings = resources.dataset.examples, replace(settings, runs=resources.settings.runs)
    if name == STACKED:
        from deltaknn_cli.methods.runnable import with_members

        settings = with_members(settings, resources, [examples])
    needs = frozenset(needs_of(name, settings))
    if "matrix" in needs:
        resources.require_matrices()
    classifier = make_classifier(name, resources, settings)

    def classifier_for(training: Sequence[Example]) -> Classifier:
        classifier.fit(training)
        return classifier

    return VerdictSource(resources, classifier_for, examples, needs, method=classifier)


def classifiers_for(
    source: VerdictSource, transcripts: Sequence[Transcript]
) -> Iterator[tuple[Classifier, Sequence[Example], list[Transcript]]]:
    """Groups the targets, each with a classifier fitted without their texts and participants."""
    resources, dataset = source.resources, source.resources.dataset
    by_training: dict[tuple[Example, ...], list[Transcript]] = defaultdict(list)
    for target in transcripts:
        by_training[tuple(unrelated(source.examples, _aliases(dataset, target)))].append(target)
    dataset.progress.start("Classifying", len(transcripts))
    jobs = list(by_training.items())
    if source.method:
        resources.ask_ahead(source.method, jobs)
    for training, targets in jobs:
        yield source.classifier_for(training), training, targets
        dataset.progress.advance(steps=len(targets))


def verdicts_of(
    source: VerdictSource, transcripts: Sequence[Transcript]
) -> tuple[list[Verdict], list[VisitVerdict]]:
    """In a battery the visit is judged, less any text that is out of scope, and a text's verdict
    is its part in that. Otherwise each text is judged, and a visit pools its texts.
    """
    screener, task = source.screener, source.resources.task
    _prepare(source, transcripts)
    norms = screener.norms if screener else norms_by_task(source.examples[:MOST_FOR_NORMS], task)
    examined = _examined(transcripts, task, norms)
    at_chance, about_training = _why_no_better_than_chance(screener), _training_cautions(source)
    groups = by_visit(transcripts) if task.battery else [[text] for text in transcripts]
    targets = {_target(texts, examined, task): texts for texts in groups}
    verdicts, visits = {}, {}
    for classifier, training, batch in classifiers_for(source, list(targets)):
        for target, joint in zip(batch, classifier.predict(batch), strict=True):
            for text in targets[target]:
                name, evidence, reason = examined[text]
                prediction = of_tasks(joint, [name]) if joint.member_predictions and name else joint
                words = word_contributions_of(classifier, text)
                cautions = (
                    *about_the_model(prediction),
                    *scope.cautions(text, norms[name]),
                    *about_training(text, training),
                )
                verdicts[text] = Verdict(
                    text,
                    prediction,
                    WordAttribution.of(prediction, text.text, words, task),
                    evidence,
                    () if reason or at_chance else cautions,
                    reason or at_chance,
                    in_scope=not reason,
                )
            visits[target] = joint
    in_order = [verdicts[transcript] for transcript in transcripts]
    if not task.battery:
        return in_order, list(_pooled_visits(in_order))
    return in_order, [
        _battery_visit(target, visits[target], [verdicts[text] for text in texts])
        for target, texts in targets.items()
    ]


class _Examined(NamedTuple):
    task: str
    evidence: Evidence
    reason_to_withhold: str | None


def _prepare(source: VerdictSource, transcripts: Sequence[Transcript]) -> None:
    screener = source.screener
    blank = [text.id for text in transcripts if not text.has_demographics]
    if "demographics" in source.needs and blank and not screener:
        raise DeltaKnnError(
            f"No age, sex or education is known for {some(blank)}.", "Choose another --method."
        )
    if source.needs & {"embedder", "neighbours"}:
        kept = transcripts_of(screener.examples if screener else ())
        source.resources.embed_ahead([*kept, *transcripts])


def _examined(
    transcripts: Sequence[Transcript], task: Task, norms: Mapping[str, TrainingNorms]
) -> dict[Transcript, _Examined]:
    """Each text's measures, and whether it is the kind of text that its task's were."""
    examined = {}
    for name, part in task.parts.items():
        usual, texts = norms[name], [text for text in transcripts if name in task.texts_of(text)]
        is_parsed = usual.controls and "idea_density" in usual.controls.varying
        profiles = profiles_of(
            texts, part, installed_parser() if is_parsed else None, usual.controls
        )
        reasons = scope.reasons_to_withhold(texts, usual, part)
        for text, profile, reason in zip(texts, profiles, reasons, strict=True):
            examined[text] = _Examined(name, evidence_of(profile, usual), reason)
    return examined


def _target(
    texts: list[Transcript], examined: Mapping[Transcript, _Examined], task: Task
) -> Transcript:
    in_scope = [text for text in texts if not examined[text].reason_to_withhold]
    return as_visit(in_scope or texts) if task.battery else texts[0]


def _battery_visit(target: Transcript, joint: Prediction, texts: list[Verdict]) -> VisitVerdict:
    counted = [verdict for verdict in texts if verdict.transcript in target.parts]
    withheld, members = counted[0].withheld, joint.member_predictions.values()
    if members and all(member.absent for member in members):
        withheld = withheld or "too few people did these tasks for anything to be learnt from them"
    facts, ids = target.metadata, tuple(verdict.transcript.id for verdict in texts)
    visit = facts.get("visit", facts.get("date"))
    return VisitVerdict(target.participant, visit, ids, joint, withheld)


def _why_no_better_than_chance(screener: Screener | None) -> str | None:
    if screener is None or screener.record.beats_chance:
        return None
    floor = "always giving the mean" if screener.method.target else "chance"
    return f"in its test, this screener did no better than {floor}"


def _training_cautions(
    source: VerdictSource,
) -> Callable[[Transcript, Sequence[Example]], list[str]]:
    dataset, screener = source.resources.dataset, source.screener
    knows = screener and not source.examples and repository.has_learnt_from(dataset.store, screener)

    def cautions(target: Transcript, training: Sequence[Example]) -> list[str]:
        warnings = about_missing(target, screener.method.members) if screener else []
        if knows and any(map(knows, _aliases(dataset, target))):
            warnings.append(SEEN_IN_TRAINING)
        if aside := len(source.examples) - len(training):
            warnings.append(
                f"Training texts set aside for having this text or this participant: {aside}."
            )
        return warnings

    return cautions


def _aliases(dataset: OpenDataset, target: Transcript) -> list[Transcript]:
    """The target, and the stored transcripts that have its id or its text.

    A file seldom names its participant, but the store knows whose its id or its text is.
    """
    ids = {text.id for text in target.texts}
    stored = (document.transcript for document in dataset.documents)
    return [target, *(text for text in stored if text.id in ids or text.digest in target.digests)]


def _pooled_visits(verdicts: Sequence[Verdict]) -> Iterator[VisitVerdict]:
    together = defaultdict(list)
    for verdict in verdicts:
        facts = verdict.transcript.metadata
        visit = facts.get("visit", facts.get("date"))
        together[verdict.transcript.participant, visit].append(verdict)
    for (participant, visit), texts in together.items():
        counted = [verdict for verdict in texts if not verdict.withheld] or texts
        ids = tuple(verdict.transcript.id for verdict in counted)
        pooled = _pooled([verdict.prediction for verdict in counted])
        yield VisitVerdict(participant, visit, ids, pooled, counted[0].withheld)


def _pooled(predictions: Sequence[Prediction]) -> Prediction:
    """One prediction from several, by the mean of their log-odds.

    Their sum would count one person's voice several times.
    """
    if len(predictions) == 1:
        return predictions[0]
    if predictions[0].value is not None:
        return Prediction.of_number(np.mean([p.value or 0 for p in predictions]).item())
    logs = np.log(np.clip([p.probabilities for p in predictions], 1e-12, 1))
    return replace(
        Prediction.of(normalised(np.exp(logs.mean(axis=0)))),
        threshold=predictions[0].threshold,
        uncertain=all(p.uncertain for p in predictions),
    )
