"""An evaluation: from its design to held-out predictions, their metrics and their cost."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcript_sources import require_alike_sources
from deltaknn_cli.core.transcripts import transcripts_of
from deltaknn_cli.methods.catalogue import STACKED, needs_of, require_able_to_predict
from deltaknn_cli.methods.explaining.cautions import mass_warning
from deltaknn_cli.methods.folds import Fold
from deltaknn_cli.methods.runnable import with_members
from deltaknn_cli.studies.evaluation.design import EvaluationDesign
from deltaknn_cli.studies.evaluation.provenance import prompt_outline, provenance
from deltaknn_cli.studies.evaluation.results import FLOOR, Evaluation, MethodResult, OutcomeVariable
from deltaknn_cli.studies.held_out import LARGEST_FOLD_FIT, cross_predict
from deltaknn_cli.studies.splits import Split
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.build_options import resources_for
from deltaknn_cli.workflows.resources.caching_model import CallCounts
from deltaknn_cli.workflows.resources.stored_resources import StoredResources


def resources_of(dataset: OpenDataset, design: EvaluationDesign) -> StoredResources:
    return replace(resources_for(dataset, design.build_options), largest_fit=LARGEST_FOLD_FIT)


def evaluate_on(resources: StoredResources, design: EvaluationDesign, split: Split) -> Evaluation:
    names, settings = _names(design), method_settings(resources, design, split.folds)
    needs = {need for name in names for need in needs_of(name, settings)}
    about_sources = require_alike_sources([*split.targets, *split.only_training])
    if "matrix" in needs:
        resources.require_matrices()
    matrix = resources.whole_matrix if "matrix" in needs and not resources.task.battery else None
    if needs & {"embedder", "neighbours"}:
        resources.embed_ahead(transcripts_of(split.targets))
    predictions = cross_predict(resources, names, settings, split.folds)
    in_order = {
        name: [by_text[target] for target in split.targets] for name, by_text in predictions.items()
    }
    scorer = OutcomeVariable(resources.task, settings.target).scorer(split.targets)
    return Evaluation(
        resources.task,
        settings,
        split,
        {name: MethodResult.of(scorer, predicted) for name, predicted in in_order.items()},
        (*split.warnings, *_cautions(resources, settings, names, needs, split), *about_sources),
        resources.call_counts,
        provenance(resources, split, settings, predictions),
        "\n\n".join(map(prompt_outline, resources.parts.values())) if "llm" in needs else None,
        matrix,
    )


def cost_on(
    resources: StoredResources, design: EvaluationDesign, splits: Sequence[Split]
) -> CallCounts:
    """The model calls to come. Where one answer decides the next call, as in ConE, an estimate."""
    settings = method_settings(resources, design, splits[0].folds)
    asking = [name for name in _names(design) if "llm" in needs_of(name, settings)]
    with resources.dry_run() as dry_run:
        for split in splits:
            cross_predict(dry_run, asking, settings, split.folds)
        return dry_run.call_counts


def method_settings(
    resources: StoredResources, design: EvaluationDesign, folds: Sequence[Fold]
) -> MethodSettings:
    settings = replace(design.settings, runs=design.runs or resources.settings.runs)
    if STACKED not in (design.methods or ()):
        return settings
    return with_members(settings, resources, [fold.training for fold in folds])


def _names(design: EvaluationDesign) -> list[str]:
    floor = [FLOOR] if design.settings.target else []
    names = list(dict.fromkeys([*(design.methods or ()), *floor]))
    for name in names:
        require_able_to_predict(name, design.settings)
    return names


def _cautions(
    resources: StoredResources,
    settings: MethodSettings,
    names: Sequence[str],
    needs: Collection[str],
    split: Split,
) -> Iterator[str]:
    fewest = min(len(fold.training) for fold in split.folds)
    if "knn-vote" in names and settings.neighbours != "auto" and settings.neighbours >= fewest:
        yield f"With {fewest} training texts, all are neighbours and knn-vote is blind. Lower --k."
    if "llm" in needs:
        masses = (
            resources.dataset.store.replies.label_mass(p.recipe.digest)
            for p in resources.parts.values()
        )
        yield from dict.fromkeys(filter(None, map(mass_warning, masses)))
