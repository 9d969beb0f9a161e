"""Classifying new transcripts. Nothing about them is stored."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, some
from deltaknn_cli.core.predictions import Prediction, normalised
from deltaknn_cli.core.protocols import Classifier, Need, word_contributions_of
from deltaknn_cli.core.settings import MethodSettings, check_prevalence
from deltaknn_cli.core.transcript_sources import MARKED
from deltaknn_cli.core.transcripts import Example, Transcript, transcripts_of, unrelated
from deltaknn_cli.engines.parser import installed_parser
from deltaknn_cli.methods.catalogue import STACKED, make_classifier, method_named, needs_of
from deltaknn_cli.methods.explaining import scope
from deltaknn_cli.methods.explaining.attribution import WordAttribution
from deltaknn_cli.methods.explaining.cautions import about_missing, about_the_model
from deltaknn_cli.methods.explaining.evidence import evidence_of
from deltaknn_cli.methods.explaining.norms import TrainingNorms
from deltaknn_cli.methods.profiling.profiles import profiles_of
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.workflows.classifying.classification import Classification, Verdict, VisitVerdict
from deltaknn_cli.workflows.classifying.rationales import with_rationales
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.ingesting.ingest import known_in
from deltaknn_cli.workflows.ingesting.intake import read_unstored
from deltaknn_cli.workflows.resources.build_options import BuildOptions, resources_for
from deltaknn_cli.workflows.resources.stored_resources import StoredResources
from deltaknn_cli.workflows.screeners import applying, repository
from deltaknn_cli.workflows.screeners.screener import Screener

USUAL_METHOD = "delta-knn"
SEEN_IN_TRAINING = (
    "The screener learnt from this text or this participant, so its record does not hold here, "
    "and the verdict is likely to repeat the label that it was taught."
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClassifyOptions:
    """All that the user chose for one `classify` command."""

    method: str | None = None
    settings: MethodSettings = field(default_factory=MethodSettings)
    build_options: BuildOptions = field(default_factory=BuildOptions)
    rationale: bool | None = None
    """None writes one only where the model has shown that it can tell the labels apart."""
    screener: str | None = None
    prevalence: float | None = None
    participant: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    as_table: bool = False
    """Several verdicts will be shown as a table, which has no room for rationales."""

    def __post_init__(self) -> None:
        method_named(self.method or USUAL_METHOD)
        if self.screener is not None and self.names_a_method:
            raise UsageError(
                "A screener is frozen, so it takes no --method and none of a method's settings.",
                "Leave out one or the other.",
            )
        check_prevalence(self.prevalence)

    @property
    def names_a_method(self) -> bool:
        return self.method is not None or self.settings != MethodSettings()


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


def classify(
    dataset: OpenDataset, paths: Sequence[Path], options: ClassifyOptions
) -> Classification:
    dataset, screener, examples = _chosen_screener(dataset, options)
    transcripts, how_read = _read_targets(dataset, paths, options, screener)
    with _verdict_source(dataset, screener, examples, options) as source:
        verdicts = _verdicts(source, transcripts)
        uses_model = "model" in screener.models if screener else source.needs & {"llm", "states"}
        can_explain = (
            uses_model and not screener.method.target if screener else "llm" in source.needs
        )
        if can_explain and not (options.as_table and len(verdicts) > 1):
            verdicts = with_rationales(source.resources, verdicts, screener, options.rationale)
        return Classification(
            dataset.task,
            "screener" if screener else options.method or USUAL_METHOD,
            source.resources.model.source.name if uses_model else None,
            tuple(verdicts),
            tuple(_visits(verdicts)),
            screener,
            options.prevalence,
            how_read,
            dataset.command("fit"),
        )


def _read_targets(
    dataset: OpenDataset,
    paths: Sequence[Path],
    options: ClassifyOptions,
    screener: Screener | None,
) -> tuple[list[Transcript], dict[str, list[str]]]:
    """Reads new files as the training files were read, and gives the readers' guesses by id."""
    known, flags = known_in(dataset.store, dataset.name), options.reading
    if screener and screener.reading is not None:
        others = {flag: values for flag, values in known.answers.items() if flag != "gem"}
        known = replace(known, answers=others | dict(screener.reading))
    if screener and (sources := screener.norms.sources):
        flags = replace(flags, pauses=flags.pauses or all(s.endswith(MARKED) for s in sources))
    flags = replace(flags, known=known)
    reading = read_unstored(paths, dataset.task, flags, dataset.progress, dataset.runtime.threads)
    how_read = defaultdict(list)
    for guess in reading.guesses:
        for text_id in guess.ids:
            how_read[text_id].append(f"{guess.subject}: {guess.choice}")
    transcripts = [document.transcript for document in reading.documents]
    if (participant := options.participant) is None:
        return transcripts, how_read
    if all(document.transcript.participant != participant for document in dataset.documents):
        log.warning("No stored text has the participant %s, so none is set aside.", participant)
    return [replace(text, participant=participant) for text in transcripts], how_read


def method_source(resources: StoredResources, name: str, settings: MethodSettings) -> VerdictSource:
    """A source of verdicts that fits the named method to the dataset."""
    examples, settings = resources.dataset.examples, replace(settings, runs=resources.settings.runs)
    if name == STACKED:
        from deltaknn_cli.methods.runnable import with_members

        settings = with_members(settings, resources, [examples])
    needs = frozenset(needs_of(name, settings))
    if "matrix" in needs:
        # An unfinished one should stop the command before any model loads.
        _ = resources.whole_matrix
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


def _chosen_screener(
    dataset: OpenDataset, options: ClassifyOptions
) -> tuple[OpenDataset, Screener | None, Sequence[Example]]:
    """The screener to apply, if any, with its dataset and the texts that it may be refitted on.

    Only an automatic screener has such texts: it leaves out a participant who returns.
    """
    if options.screener is not None:
        screener = repository.find(dataset.store, options.screener)
        # Its own dataset knows the pattern of the names, and whom it has seen.
        entry = dataset.store.screeners.named(options.screener)
        name = entry.dataset if entry else dataset.name
        return replace(dataset, name=name, screener_task=screener.task), screener, ()
    if options.names_a_method or not (default := repository.default_screener(dataset)):
        return dataset, None, ()
    screener = default.screener
    if default.automatic and (new := len(dataset.examples) - len(default.training)):
        log.info(
            f"Labelled texts that the screener has yet to learn from: {new}. "
            f"`{dataset.build_command} --resume` takes them in."
        )
    # One that the user fitted never changes, not even for someone whom it knows.
    examples = default.training if default.automatic else ()
    return replace(dataset, screener_task=screener.task), screener, examples


@contextmanager
def _verdict_source(
    dataset: OpenDataset,
    screener: Screener | None,
    examples: Sequence[Example],
    options: ClassifyOptions,
) -> Iterator[VerdictSource]:
    if screener is None:
        dataset.require_every_label()
        with resources_for(dataset, options.build_options) as resources:
            yield method_source(resources, options.method or USUAL_METHOD, options.settings)
        return
    with applying.resources_of(screener, dataset, options.build_options) as resources:

        def classifier_for(training: Sequence[Example]) -> Classifier:
            fewer = training if len(training) < len(examples) else None
            return applying.classifier_of(screener, resources, fewer)

        needs = frozenset(needs_of(STACKED, screener.method))
        yield VerdictSource(resources, classifier_for, examples, needs, screener)


def _verdicts(source: VerdictSource, transcripts: Sequence[Transcript]) -> list[Verdict]:
    resources, screener, task = source.resources, source.screener, source.resources.task
    blank = [text.id for text in transcripts if not text.has_demographics]
    if "demographics" in source.needs and blank and not screener:
        raise DeltaKnnError(
            f"No age, sex or education is known for {some(blank)}.", "Choose another --method."
        )
    if source.needs & {"embedder", "neighbours"}:
        resources.embed_ahead(
            [*transcripts_of(screener.examples if screener else ()), *transcripts]
        )
    norms = screener.norms if screener else TrainingNorms.of(source.examples, task)
    reasons = dict(
        zip(transcripts, scope.reasons_to_withhold(transcripts, norms, task), strict=True)
    )
    is_parsed = norms.controls and "idea_density" in norms.controls.varying
    parser = installed_parser() if is_parsed else None
    profiles = dict(
        zip(transcripts, profiles_of(transcripts, task, parser, norms.controls), strict=True)
    )
    unfit, about_training = _why_no_better_than_chance(screener), _training_cautions(source)
    verdicts = {}
    for classifier, training, targets in classifiers_for(source, transcripts):
        for target, prediction in zip(targets, classifier.predict(targets), strict=True):
            cautions = (
                *about_the_model(prediction),
                *scope.cautions(target, norms),
                *about_training(target, training),
            )
            verdicts[target] = Verdict(
                target,
                prediction,
                WordAttribution.of(
                    prediction, target.text, word_contributions_of(classifier, target), task
                ),
                evidence_of(profiles[target], norms),
                () if reasons[target] or unfit else cautions,
                reasons[target] or unfit,
                in_scope=not reasons[target],
            )
    return [verdicts[transcript] for transcript in transcripts]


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
    stored = (document.transcript for document in dataset.documents)
    return [target, *(t for t in stored if t.id == target.id or t.digest == target.digest)]


def _visits(verdicts: Sequence[Verdict]) -> Iterator[VisitVerdict]:
    by_visit = defaultdict(list)
    for verdict in verdicts:
        facts = verdict.transcript.metadata
        visit = facts.get("visit", facts.get("date"))
        by_visit[verdict.transcript.participant, visit].append(verdict)
    for (participant, visit), texts in by_visit.items():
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
