"""What a TRIPOD+AI report asks to be recorded of an evaluation."""

import platform
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from importlib.metadata import version
from statistics import fmean

from deltaknn_cli.core.errors import listed
from deltaknn_cli.core.predictions import NeighbourSpace, Prediction
from deltaknn_cli.core.settings import MethodSettings
from deltaknn_cli.core.task import Task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.methods.catalogue import needs_of
from deltaknn_cli.methods.neighbours import spaces
from deltaknn_cli.studies.evaluation.method_descriptions import decision_rule, described
from deltaknn_cli.studies.splits import Split
from deltaknn_cli.studies.statistics import metrics
from deltaknn_cli.workflows.resources.stored_resources import StoredResources

Predictions = Mapping[str, Mapping[Example, Prediction]]

INTERVALS = (
    "Wilson's for shares and Newcombe's for the AUC, which is widened where resampling people "
    "shows more spread"
)
ERROR_INTERVALS = "Student's on the logarithm, with the spread from resampling people"
SPACES = {"embedder": "the embedder", "states": "the model's states"}
NO_SELECTION = "None: no method was shown demonstrations"
LIBRARIES = (
    "deltaknn",
    "llama-cpp-python",
    "sentence-transformers",
    "scikit-learn",
    "scipy",
    "numpy",
)


@dataclass(frozen=True)
class Provenance:
    """How an evaluation was made, as sentences for a reader. One that does not apply is empty."""

    date: str
    task: str
    design: str
    training_data: str
    evaluation_data: str
    intervals: str
    seeds: str
    versions: str
    methods: Mapping[str, str]
    selection: str
    decision: str
    model: str = ""
    model_hash: str = ""
    recipe: str = ""
    replies_made_on: str = ""
    unreadable_replies: str = ""
    matrix: str = ""
    embedder: str = ""
    the_k_chosen_in_each_fold: str = ""
    what_found_the_neighbours: str = ""

    def by_title(self) -> dict[str, str]:
        """The entries under their titles in a page and in the JSON, such as `Training data`."""
        entries: dict[str, str] = {}
        for name, value in asdict(self).items():
            if name == "methods":
                entries |= {f"Method {method}": sentence for method, sentence in value.items()}
            elif value:
                entries[name.replace("_", " ").capitalize()] = value
        return entries


def provenance(
    resources: StoredResources, split: Split, settings: MethodSettings, predictions: Predictions
) -> Provenance:
    task, in_force, target = resources.task, settings.under(resources.settings), settings.target
    needs = {need for name in predictions for need in needs_of(name, settings)}
    needs.update(spaces(resources) if "neighbours" in needs else ())
    aim = f"the positive label is {task.phrase(task.positive)}"
    training = {example for fold in split.folds for example in fold.training}
    folds = "" if split.seed is None else f"Folds {split.seed}. "
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    record = Provenance(
        date=date.today().isoformat(),
        task=f"{listed(task.battery) or task.name}; {f'{target} is predicted' if target else aim}",
        design=f"Dataset {resources.dataset.name!r}, {split.description}",
        training_data=_counts(training) or "None: nothing was fitted",
        evaluation_data=_counts(split.targets),
        intervals=f"95%: {ERROR_INTERVALS if target else INTERVALS}. A person counts once, "
        "however many visits they made. They do not cover the choice of training set.",
        seeds=f"{folds}Resampling {metrics.SEED}, for {metrics.RESAMPLES} resamples of people.",
        versions=f"Python {platform.python_version()}, {libraries}",
        methods={
            name: described(name, in_force, len(task.labels), by_text.values())
            for name, by_text in predictions.items()
        },
        selection=_selection(in_force, task) if "shots" in needs else NO_SELECTION,
        decision=_decision(settings, task) if predictions and not target else "",
    )
    if needs & {"llm", "states"}:
        source = resources.model.source
        record = replace(record, model=source.name, model_hash=source.identity)
    if "llm" in needs:
        record = _with_recipe(record, next(iter(resources.parts.values())))
    if "embedder" in needs and resources.offers("embedder"):
        embedder = resources.embedder.source
        record = replace(record, embedder=f"{embedder.name} ({embedder.identity})")
    return _with_fitted_choices(record, predictions, split, settings)


def _selection(settings: MethodSettings, task: Task) -> str:
    return (
        f"{settings.shots_among(len(task.labels))} shots, k = {settings.neighbours}, "
        f"runs = {settings.runs}; order {settings.order or 'as ranked'}. Sampling and random "
        "selection are seeded by the texts' hashes and the run's number."
    )


def _decision(settings: MethodSettings, task: Task) -> str:
    return (
        f"{decision_rule(task)}; calibration "
        f"{'fitted out of fold' if settings.calibrate else 'off'}; abstention "
        f"{f'at an error rate of {settings.abstain}' if settings.abstain else 'off'}"
    )


def _with_fitted_choices(
    record: Provenance, predictions: Predictions, split: Split, settings: MethodSettings
) -> Provenance:
    """The record with the k and the space of neighbours that each fold chose for itself."""
    ks, spaces_by_fold = [], list[NeighbourSpace]()
    for name, by_text in predictions.items():
        selections = [by_text[fold.held_out[0]].trials[0].selection for fold in split.folds]
        counts = [len(selection.neighbours) for selection in selections]
        if settings.k == "auto" and any(counts):
            ks.append(f"{name} {', '.join(map(str, counts))}")
        spaces_by_fold = spaces_by_fold or [
            selection.neighbour_space for selection in selections if selection.neighbour_space
        ]
    return replace(
        record,
        the_k_chosen_in_each_fold="; ".join(ks),
        what_found_the_neighbours=_spaces_used(spaces_by_fold),
    )


def _spaces_used(by_fold: Sequence[NeighbourSpace]) -> str:
    """Says what found the neighbours. Every method chooses alike, by the training texts alone."""
    used = Counter(chosen.space for chosen in by_fold).most_common()
    sentence = listed(
        f"{SPACES[space]} in {count} of {len(by_fold)} folds" for space, count in used
    )
    if not (votes := [dict(chosen.votes) for chosen in by_fold if chosen.votes]):
        return sentence
    means = (
        f"{fmean(vote[space] for vote in votes):.2f} for {SPACES[space]}" for space in votes[0]
    )
    return (
        f"{sentence}, by how well the neighbours' vote ranked the training texts: {listed(means)}"
    )


def prompt_outline(resources: StoredResources) -> str:
    """The full prompt, with placeholders where transcripts stand."""
    prompt = resources.recipe.prompt
    context = tuple(
        Example(Transcript("", "<demonstration>", ""), label) for label in prompt.labels
    )
    [chat] = prompt.chats(context, ["<target>"])
    answer = "\n".join([*(f"{lead} ..." for lead in prompt.reasoning_leads), prompt.answer_cue])
    messages = [*chat.messages, ("assistant", answer)]
    return "\n\n".join(f"[{role}]\n{content}" for role, content in messages)


def _with_recipe(record: Provenance, resources: StoredResources) -> Provenance:
    recipe, build, replies = resources.recipe, resources.settings, resources.dataset.store.replies
    sampling = f"temperature {recipe.sampling.temperature}, top-k {recipe.sampling.top_k}"
    made_in = (
        ", ".join(map(" ".join, environment.items()))
        for environment in replies.environments(recipe.digest)
    )
    matrix = ""
    if resources.build:
        subset = f", {build.representatives} representatives" if build.representatives else ""
        computed = f"runs = {build.runs}, budget {resources.build.budget}{subset}"
        origin = resources.build.imported_from
        matrix = f"Imported from {origin}" if origin else f"Computed with {computed}"
    return replace(
        record,
        model_hash=recipe.model,
        recipe=f"{build.scoring} scoring, reasoning {build.reasoning}, layout {build.layout}, "
        f"{sampling if recipe.samples else 'no sampling'}",
        replies_made_on="; ".join(made_in),
        unreadable_replies=f"{replies.repaired(recipe.digest)} of this recipe's stored replies "
        "stated no readable verdict, and were continued with a constrained ending",
        matrix=matrix,
    )


def _counts(examples: Collection[Example]) -> str:
    def of(label: str) -> str:
        speakers = [
            example.transcript.participant for example in examples if example.label == label
        ]
        return (
            f"{label}: " * bool(label)
            + f"{len(speakers)} texts from {len(set(speakers))} participants"
        )

    return "; ".join(map(of, sorted({example.label for example in examples})))
