"""Applying a screener, with nothing that the store has learnt since it was fitted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.protocols import Classifier, Resources, Restorable
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import Example, each_text
from deltaknn_cli.methods.catalogue import make_member
from deltaknn_cli.methods.combining.stacked import FrozenStack
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.resources.stored_resources import ScreenerOverrides, StoredResources
from deltaknn_cli.workflows.screeners.screener import Screener


def classifier_of(
    screener: Screener, resources: Resources, training: Sequence[Example] | None = None
) -> FrozenStack:
    """The screener as a classifier.

    Given `training`, its members learn from those texts alone, and the blend stays.
    """

    def member(name: str) -> Classifier:
        classifier = make_member(name, resources, screener.method)
        if not isinstance(classifier, Restorable):
            classifier.fit(screener.examples if training is None else _as_kept(screener, training))
        elif training is None:
            classifier.restore(screener.weights(name))
        else:
            classifier.fit(training)
        return classifier

    members = {name: member(name) for name in screener.method.members}
    return FrozenStack(members, screener.blend, screener.threshold)


def _as_kept(screener: Screener, training: Sequence[Example]) -> list[Example]:
    """The screener's copies of these texts, without facts and times, as its matrix knows them."""
    wanted = {(example.transcript.id, example.key) for example in each_text(training)}
    return [kept for kept in screener.examples if (kept.transcript.id, kept.key) in wanted]


@contextmanager
def resources_of(
    screener: Screener, dataset: OpenDataset, build_options: BuildOptions
) -> Iterator[StoredResources]:
    """The screener's models and matrix.

    `build_options` may say where the screener's models are on this machine, but not change them.
    """
    dataset = replace(dataset, screener_task=screener.task)
    located = replace(build_options.over(screener.build), neighbours=screener.build.neighbours)
    if "model" in screener.models and not (build_options.model or located.servers):
        located = _where_the_model_is(dataset, located, screener)
    frozen = ScreenerOverrides(screener.matrices, screener.spaces)
    with StoredResources(dataset, located, frozen=frozen) as resources:
        for role, required in screener.models.items():
            fix = f"It needs the {role} {required.name}, whose hash is {required.identity}."
            try:
                source = getattr(resources, role).source
            except DeltaKnnError as error:
                problem = f"{error} The screener {screener.name} cannot run."
                raise DeltaKnnError(problem, fix) from None
            if source.identity != required.identity:
                raise DeltaKnnError(
                    f"The screener {screener.name} was fitted with another {role} than "
                    f"{source.name}.",
                    f"{fix} Give that file with --{role}.",
                )
        yield resources


def _where_the_model_is(
    dataset: OpenDataset, settings: BuildSettings, screener: Screener
) -> BuildSettings:
    """Settings that find the screener's model, which another site may keep under another name."""
    last = dataset.last_build
    for name in (settings.model, last.settings.model if last else None, None):
        with suppress(DeltaKnnError):
            tried = replace(settings, model=name)
            if (
                model_sources.model_source(dataset, tried).identity
                == screener.models["model"].identity
            ):
                return tried
    return settings
