"""Applying a screener, with nothing that the store has learnt since it was fitted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.protocols import Classifier, Resources, Restorable
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import Example
from deltaknn_cli.methods.catalogue import make_member
from deltaknn_cli.methods.combining.stacked import FrozenStack
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.resources.build_options import BuildOptions
from deltaknn_cli.workflows.resources.stored_resources import FrozenResources, StoredResources
from deltaknn_cli.workflows.screening.screener import Screener


def classifier_of(
    screener: Screener, resources: Resources, training: Sequence[Example] | None = None
) -> FrozenStack:
    """Given `training`, its members learn from those texts alone, and the blend stays."""

    def member(name: str) -> Classifier:
        made = make_member(name, resources, screener.method)
        if not isinstance(made, Restorable):
            made.fit(screener.examples if training is None else _as_kept(screener, training))
        elif training is None:
            made.restore(screener.weights(name))
        else:
            made.fit(training)
        return made

    members = {name: member(name) for name in screener.method.members}
    return FrozenStack(members, screener.blend, screener.threshold)


def _as_kept(screener: Screener, training: Sequence[Example]) -> list[Example]:
    """Its matrix knows the texts as the screener keeps them, without their facts and times."""
    wanted = {(example.transcript.id, example.key) for example in training}
    return [kept for kept in screener.examples if (kept.transcript.id, kept.key) in wanted]


@contextmanager
def resources_of(
    screener: Screener, dataset: OpenDataset, choices: BuildOptions
) -> Iterator[StoredResources]:
    """`choices` may say where the screener's models are on this machine, but not change them."""
    dataset = replace(dataset, screener_task=screener.task)
    located = replace(choices.over(screener.build), neighbours=screener.build.neighbours)
    if "model" in screener.models and not (choices.model or located.servers):
        located = _where_the_model_is(dataset, located, screener)
    frozen = FrozenResources(screener.matrix, screener.spaces)
    with StoredResources(dataset, located, frozen=frozen) as resources:
        for role, required in screener.models.items():
            fix = f"It needs the {role} {required.name}, whose hash is {required.identity}."
            try:
                found = getattr(resources, role).source
            except DeltaKnnError as error:
                problem = f"{error} The screener {screener.name} cannot run."
                raise DeltaKnnError(problem, fix) from None
            if found.identity != required.identity:
                raise DeltaKnnError(
                    f"The screener {screener.name} was fitted with another {role} than "
                    f"{found.name}.",
                    f"{fix} Give that file with --{role}.",
                )
        yield resources


def _where_the_model_is(
    dataset: OpenDataset, settings: BuildSettings, screener: Screener
) -> BuildSettings:
    """Another site may keep the same file under another name."""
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
