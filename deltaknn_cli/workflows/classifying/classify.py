"""Classifying new transcripts. Nothing about them is stored."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from deltaknn_cli.core.batteries import task_named
from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.protocols import Classifier
from deltaknn_cli.core.settings import MethodSettings, check_prevalence
from deltaknn_cli.core.transcript_sources import MARKED
from deltaknn_cli.core.transcripts import Example, Transcript, labelled
from deltaknn_cli.methods.catalogue import STACKED, method_named, needs_of
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.workflows.classifying.classification import Classification
from deltaknn_cli.workflows.classifying.rationales import with_rationales
from deltaknn_cli.workflows.classifying.verdicts import VerdictSource, method_source, verdicts_of
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.ingesting.ingest import known_in
from deltaknn_cli.workflows.ingesting.intake import read_unstored
from deltaknn_cli.workflows.resources.build_options import BuildOptions, resources_for
from deltaknn_cli.workflows.screeners import applying, repository
from deltaknn_cli.workflows.screeners.screener import Screener

USUAL_METHOD = "delta-knn"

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


def classify(
    dataset: OpenDataset, paths: Sequence[Path], options: ClassifyOptions
) -> Classification:
    dataset, screener, examples = _chosen_screener(dataset, options)
    transcripts, how_read = _read_targets(dataset, paths, options, screener)
    with _verdict_source(dataset, screener, examples, options) as source:
        verdicts, visits = verdicts_of(source, transcripts)
        several = len(visits if dataset.task.battery else verdicts) > 1
        if source.can_explain and not (options.as_table and several):
            verdicts = with_rationales(source.resources, verdicts, screener, options.rationale)
        return Classification(
            dataset.task,
            "screener" if screener else options.method or USUAL_METHOD,
            source.resources.model.source.name if source.uses_model else None,
            tuple(verdicts),
            tuple(visits),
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
    if screener and (sources := [s for norms in screener.norms.values() for s in norms.sources]):
        flags = replace(flags, pauses=flags.pauses or all(s.endswith(MARKED) for s in sources))
    if unknown := [name for name in flags.battery if not task_named(name, dataset.task.battery)]:
        raise UsageError(
            f"Nothing was learnt about the task {unknown[0]}.",
            f"Choose from {', '.join(dataset.task.battery)}."
            if dataset.task.battery
            else "Leave out --battery.",
        )
    names = tuple(str(task_named(name, dataset.task.battery)) for name in flags.battery)
    flags = replace(flags, known=known, battery=names)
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
    if default.automatic and (new := len(labelled(dataset.documents)) - len(default.training)):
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
