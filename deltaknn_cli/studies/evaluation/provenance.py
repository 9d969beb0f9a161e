"""What a TRIPOD+AI report asks to be recorded of an evaluation."""

import platform
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import date
from importlib.metadata import version
from statistics import fmean

from deltaknn_cli.core.predictions import Likeness, Prediction
from deltaknn_cli.core.prose import listed
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.catalogue import needs_of
from deltaknn_cli.methods.neighbours import spaces
from deltaknn_cli.studies.evaluation.wording import decision_rule, described
from deltaknn_cli.studies.splits import Split
from deltaknn_cli.studies.statistics import metrics
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources import StoredResources

Predictions = Mapping[str, Mapping[Example, Prediction]]

INTERVALS = (
    "Wilson's for shares and Newcombe's for the AUC, which is widened where resampling people "
    "shows more spread"
)
ERROR_INTERVALS = "Student's on the logarithm, with the spread from resampling people"
SPACES = {"embedder": "the embedder", "states": "the model's states"}
CHOSEN_SPACE = "What found the neighbours"
CHOSEN_K = "The k chosen in each fold"
LIBRARIES = (
    "deltaknn",
    "llama-cpp-python",
    "sentence-transformers",
    "scikit-learn",
    "scipy",
    "numpy",
)


def provenance(
    resources: StoredResources, split: Split, settings: MethodSettings, predictions: Predictions
) -> dict[str, str]:
    task, in_force = resources.task, settings.under(resources.settings)
    needs = {need for name in predictions for need in needs_of(name, settings)}
    record = design_record(resources.dataset, split, settings.target)
    record |= {
        f"Method {name}": described(name, in_force, len(task.labels), own.values())
        for name, own in predictions.items()
    }
    record["Selection"] = "None: no method was shown demonstrations"
    if "shots" in needs:
        record["Selection"] = (
            f"{settings.shots_among(len(task.labels))} shots, k = {settings.neighbours}, "
            f"runs = {settings.runs}; order {in_force.order or 'as ranked'}. Sampling and random "
            "selection are seeded by the texts' hashes and the run's number."
        )
    if predictions and not settings.target:
        record["Decision"] = (
            f"{decision_rule(task)}; calibration "
            f"{'fitted out of fold' if settings.calibrate else 'off'}; abstention "
            f"{f'at an error rate of {settings.abstain}' if settings.abstain else 'off'}"
        )
    sought = spaces(resources) if "neighbours" in needs else []
    if "llm" in needs:
        record |= _model_record(resources)
    elif "states" in needs or "states" in sought:
        source = resources.model.source
        record |= {"Model": source.name, "Model hash": source.identity}
    if resources.offers("embedder") and ("embedder" in needs or "embedder" in sought):
        embedder = resources.embedder.source
        record["Embedder"] = f"{embedder.name} ({embedder.identity})"
    return record


def design_record(dataset: OpenDataset, split: Split, target: str | None) -> dict[str, str]:
    task = dataset.task
    aim = f"the positive label is {task.phrase(task.positive)}"
    training = {each for fold in split.folds for each in fold.training}
    folds = "" if split.seed is None else f"Folds {split.seed}. "
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return {
        "Date": date.today().isoformat(),
        "Task": f"{task.name}; {f'{target} is predicted' if target else aim}",
        "Design": f"Dataset {dataset.name!r}, {split.description}",
        "Training data": _counts(training) or "None: nothing was fitted",
        "Evaluation data": _counts(split.targets),
        "Intervals": f"95%: {ERROR_INTERVALS if target else INTERVALS}. A person counts once, "
        "however many visits they made. They do not cover the choice of training set.",
        "Seeds": f"{folds}Resampling {metrics.SEED}, for {metrics.RESAMPLES} resamples of people.",
        "Versions": f"Python {platform.python_version()}, {libraries}",
    }


def fitted_choices(
    predictions: Predictions, split: Split, settings: MethodSettings
) -> dict[str, str]:
    """What each fold settled for itself, which a prediction shows by its neighbours."""
    ks, likenesses = [], list[Likeness]()
    for name, own in predictions.items():
        chosen = [own[fold.held_out[0]].trials[0].selection for fold in split.folds]
        if settings.k == "auto" and any(each.neighbours for each in chosen):
            ks.append(f"{name} {', '.join(str(len(each.neighbours)) for each in chosen)}")
        likenesses = likenesses or [each.likeness for each in chosen if each.likeness]
    found = {CHOSEN_K: "; ".join(ks), CHOSEN_SPACE: _spaces_used(likenesses)}
    return {title: said for title, said in found.items() if said}


def _spaces_used(by_fold: Sequence[Likeness]) -> str:
    """Every method makes the same choice, as it rests on the training texts alone."""
    used = Counter(each.space for each in by_fold).most_common()
    said = listed(f"{SPACES[space]} in {count} of {len(by_fold)} folds" for space, count in used)
    if not (votes := [dict(each.votes) for each in by_fold if each.votes]):
        return said
    means = (f"{fmean(own[space] for own in votes):.2f} for {SPACES[space]}" for space in votes[0])
    return f"{said}, by how well the neighbours' vote ranked the training texts: {listed(means)}"


def prompt_outline(resources: StoredResources) -> str:
    """The full prompt, with placeholders where transcripts stand."""
    prompt = resources.recipe.prompt
    context = tuple(Example(Transcript("", "<demonstration>", ""), each) for each in prompt.labels)
    [chat] = prompt.chats(context, ["<target>"])
    answer = "\n".join([*(f"{lead} ..." for lead in prompt.reasoning_leads), prompt.answer_cue])
    messages = [*chat.messages, ("assistant", answer)]
    return "\n\n".join(f"[{role}]\n{content}" for role, content in messages)


def _model_record(resources: StoredResources) -> dict[str, str]:
    recipe, build, replies = resources.recipe, resources.settings, resources.dataset.store.replies
    sampling = f"temperature {recipe.sampling.temperature}, top-k {recipe.sampling.top_k}"
    made_in = (
        ", ".join(map(" ".join, each.items())) for each in replies.environments(recipe.digest)
    )
    record = {
        "Model": resources.model.source.name,
        "Model hash": recipe.model,
        "Recipe": f"{build.scoring} scoring, reasoning {build.reasoning}, layout {build.layout}, "
        f"{sampling if recipe.samples else 'no sampling'}",
        "Replies made on": "; ".join(made_in),
        "Unreadable replies": f"{replies.repaired(recipe.digest)} of this recipe's stored replies "
        "stated no readable verdict, and were continued with a constrained ending",
    }
    if resources.build:
        subset = f", {build.representatives} representatives" if build.representatives else ""
        computed = f"runs = {build.runs}, budget {build.budget}{subset}"
        origin = resources.build.imported_from
        record["Matrix"] = f"Imported from {origin}" if origin else f"Computed with {computed}"
    return record


def _counts(examples: Collection[Example]) -> str:
    def of(label: str) -> str:
        own = [each.transcript.participant for each in examples if each.label == label]
        return f"{label}: " * bool(label) + f"{len(own)} texts from {len(set(own))} participants"

    return "; ".join(map(of, sorted({each.label for each in examples})))
