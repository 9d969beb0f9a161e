"""External validation: a frozen screener, tested on people whom it never saw."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from deltaknn_cli.core.errors import DeltaKnnError, UsageError, listed, some
from deltaknn_cli.core.predictions import Prediction
from deltaknn_cli.core.task import fold
from deltaknn_cli.core.transcript_sources import unfamiliar_source
from deltaknn_cli.core.transcripts import Example, Transcript, each_text, transcripts_of
from deltaknn_cli.methods.explaining.cautions import about_missing, mass_warning
from deltaknn_cli.methods.explaining.scope import reasons_to_withhold
from deltaknn_cli.readers.people.near_copies import near_copies
from deltaknn_cli.studies.evaluation.design import SCREENER, EvaluationDesign
from deltaknn_cli.studies.evaluation.method_descriptions import screener_described
from deltaknn_cli.studies.evaluation.results import Evaluation, MethodResult
from deltaknn_cli.studies.splits import to_test_on
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.resources.caching_model import CallCounts
from deltaknn_cli.workflows.screeners import applying, repository
from deltaknn_cli.workflows.screeners.screener import Screener

TEXTS_AT_ONCE = 50


@dataclass(frozen=True)
class ExternalPredictions:
    """What a screener predicted for another cohort, and what that cost."""

    screener: Screener
    predictions: list[Prediction]
    call_counts: CallCounts
    warnings: list[str]

    def joining(self, evaluation: Evaluation) -> Evaluation:
        """The evaluation of other methods on the same texts, with the screener added."""
        result = MethodResult.of(evaluation.outcome.scorer(evaluation.targets), self.predictions)
        described = {**evaluation.provenance.methods, SCREENER: screener_described(self.screener)}
        return replace(
            evaluation,
            methods={SCREENER: result} | evaluation.methods,
            warnings=(*self.warnings, *evaluation.warnings),
            call_counts=evaluation.call_counts + self.call_counts,
            provenance=replace(evaluation.provenance, methods=described),
            screener=self.screener,
        )


@dataclass(frozen=True)
class ExternalTest:
    """A screener, and the cohort that it is to be tested on."""

    dataset: OpenDataset
    """The cohort that it is tested on."""
    screener: Screener

    @classmethod
    def of(cls, dataset: OpenDataset, name: str, design: EvaluationDesign) -> "ExternalTest":
        cohort = replace(dataset, name=design.test or dataset.name)
        test = cls(cohort, repository.find(dataset.store, name))
        screener, task = test.screener, cohort.task
        if (asked := design.settings.target) and fold(asked) != fold(screener.method.target or ""):
            raise UsageError(
                f"The screener {screener.name} predicts {screener.method.target or 'a label'}, "
                f"not {asked}.",
                "Leave out --target.",
            )
        alike = (screener.task.order, screener.task.positive) == (task.order, task.positive)
        if not (alike or screener.method.target):
            raise DeltaKnnError(
                f"The screener {screener.name} has the labels {', '.join(screener.task.order)}, "
                f"and the dataset {cohort.name!r} has {', '.join(task.order)}.",
                f"Ingest the cohort with the screener's --task, which is {screener.task.name}.",
            )
        theirs, ours = screener.task.parts.keys(), task.parts.keys()
        if theirs.isdisjoint(ours):
            raise DeltaKnnError(
                f"The screener {screener.name} is for {listed(theirs) or screener.task.name}, "
                f"and the dataset {cohort.name!r} has {listed(ours) or task.name}.",
                "Ingest the cohort with the same --battery.",
            )
        return test

    @cached_property
    def examples(self) -> list[Example]:
        return to_test_on(self.dataset, self.screener.method.target)

    @cached_property
    def seen(self) -> set[str]:
        """The participants whom it learnt from, by name or by a version of one of their texts."""
        people = {example.transcript.participant for example in self.examples}
        if saw := self._memory:
            stored = [document.transcript for document in self.dataset.documents]
            texts = [*stored, *self._learnt]
            known = {place for place, text in enumerate(texts) if saw(text)}
            pairs = near_copies([text.text for text in texts])
            known |= {place for pair in pairs if known.intersection(pair) for place in pair}
            seen = people & {text.participant for n, text in enumerate(stored) if n in known}
        else:
            seen = (
                people
                if repository.data_digest(self.examples) == self.screener.data_digest
                else set()
            )
        if seen == people:
            raise DeltaKnnError(
                f"The screener {self.screener.name} learnt from everyone in the dataset "
                f"{self.dataset.name!r}: {some(sorted(seen))}.",
                "Name another cohort with --test. If other people only share these ids, ingest "
                "them under new ones.",
            )
        return seen

    def run(self, targets: Sequence[Example], build_options: BuildOptions) -> ExternalPredictions:
        progress, transcripts = self.dataset.progress, transcripts_of(targets)
        predictions: list[Prediction] = []
        with applying.resources_of(self.screener, self.dataset, build_options) as resources:
            if "embedder" in self.screener.models:
                resources.embed(transcripts_of([*self.screener.examples, *each_text(targets)]))
            classifier = applying.classifier_of(self.screener, resources)
            progress.start(f"{self.screener.name}, texts", len(targets))
            for start in range(0, len(targets), TEXTS_AT_ONCE):
                predictions += classifier.predict(transcripts[start : start + TEXTS_AT_ONCE])
                progress.advance(steps=len(predictions) - start)
            cautions = list(self._cautions(targets, predictions))
            return ExternalPredictions(self.screener, predictions, resources.call_counts, cautions)

    def _cautions(
        self, targets: Sequence[Example], predictions: Sequence[Prediction]
    ) -> Iterator[str]:
        name = self.screener.name
        if self.seen:
            yield f"Left out, because {name} learnt from them: {some(sorted(self.seen))}."
        if not self._memory:
            yield (
                f"{name} was fitted in another store and names nobody, so people whom it learnt "
                "from cannot be recognised here. Ask its makers whether the cohorts overlap."
            )
        about = defaultdict(list)
        for part, norms in self.screener.norms.items():
            texts = transcripts_of(each_text(targets, part or None))
            reasons = reasons_to_withhold(texts, norms, self.screener.task.parts[part])
            for text, reason in zip(texts, reasons, strict=True):
                unfit = [f"Counted here, but `classify` gives no verdict: {reason}."] * bool(reason)
                lacking = about_missing(text, self.screener.method.members)
                for warning in (*unfit, *lacking, *unfamiliar_source(text, norms.sources)):
                    about[warning].append(text.id)
        yield from (f"{some(ids)}: {warning}" for warning, ids in about.items())
        masses = [
            reply.label_mass
            for prediction in predictions
            for reply in prediction.replies
            if reply.label_mass is not None
        ]
        yield from filter(None, [mass_warning(fmean(masses) if masses else None)])

    @cached_property
    def _memory(self) -> Callable[[Transcript], bool] | None:
        return repository.has_learnt_from(self.dataset.store, self.screener)

    @property
    def _learnt(self) -> list[Transcript]:
        store = self.dataset.store
        datasets = sorted({entry.dataset for entry in store.screeners.all()})
        stored = (document.transcript for name in datasets for document in store.documents.of(name))
        return list(filter(self._memory, stored))
