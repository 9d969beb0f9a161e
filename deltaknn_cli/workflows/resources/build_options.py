"""From the options that a user gave, and the last build, to the settings in force."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal

import msgspec

from deltaknn_cli.core.builds import Build, settings_of
from deltaknn_cli.core.conversation import Layout
from deltaknn_cli.core.errors import DeltaKnnError, UsageError
from deltaknn_cli.core.flags import Flag
from deltaknn_cli.core.settings import (
    DEFAULT_EMBEDDER,
    MODELS,
    PROMPTS,
    BuildSettings,
    Reasoning,
    Scoring,
)
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.resources.model_sources import embedder_name
from deltaknn_cli.workflows.resources.stored_resources import StoredResources

RECIPE, COST = "Recipe", "Cost"

PAPERS_METHOD: dict[str, Any] = {
    "layout": "system",
    "anchors": 0,
    "order": None,
    "neighbours": "embedder",
    "variants": False,
}
"""How the paper shows demonstrations and reads answers, whatever the prompt."""
INHERITED = tuple(PAPERS_METHOD)
"""What a dataset's builds keep from one to the next, so that its stored replies stay of use."""
PAPER: dict[str, Any] = PAPERS_METHOD | {
    "background": PROMPTS[7][0],
    "reasoning": PROMPTS[7][1],
    "scoring": "stated",
    "runs": 3,
    "budget": 1.0,
}
PRESETS = {"paper": PAPER}

log = logging.getLogger(__name__)


def _budget(typed: str) -> float | str:
    try:
        return typed if typed == "auto" else float(typed)
    except ValueError:
        raise UsageError(
            f"--budget {typed} is not a number.", "Give one like 0.2, or auto."
        ) from None


ModelName = Annotated[
    str | None,
    Flag(
        "A GGUF file, or a pulled or served model's name. Default: the last build's, else the "
        "best pulled one that fits.",
        MODELS,
        envvar="DELTAKNN_MODEL",
    ),
]
EmbedderName = Annotated[
    str | None,
    Flag(
        "A hub name, a folder, llm:mean, llm:end or URL#MODEL. Default: the last build's, "
        "else the better of all-mpnet-base-v2 and the model's own states.",
        MODELS,
        envvar="DELTAKNN_EMBEDDER",
    ),
]


@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    """The flags that say which models to use."""

    model: ModelName = None
    servers: Annotated[
        Sequence[str] | None,
        Flag("Use a vLLM or llama-server. Repeat it for several.", MODELS, "URL", name="--server"),
    ] = None
    embedder: EmbedderName = None


@dataclass(frozen=True, kw_only=True)
class RecipeFlags(ModelFlags):
    """The flags that say how the model is asked."""

    preset: Annotated[
        Literal["paper"] | None,
        Flag("As published: prompt 7, stated scoring, three runs, every cell, no anchors.", RECIPE),
    ] = None
    prompt: Annotated[int | None, Flag("A row of the paper's Table 2.", RECIPE, min=1, max=7)] = (
        None
    )
    reasoning: Annotated[
        Reasoning | None, Flag("What the model writes before it answers. Default: none.", RECIPE)
    ] = None
    scoring: Annotated[
        Scoring | None, Flag("Where the probability comes from. Default: logit.", RECIPE)
    ] = None
    runs: Annotated[int | None, Flag("Runs to average. Default: 1.", RECIPE, min=1, max=100)] = None
    layout: Annotated[
        Layout | None,
        Flag(
            "Show each demonstration as a question and its answer, or list them in the system "
            "message. Default: as the dataset's earlier builds did, else turns.",
            RECIPE,
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class BuildOptions(RecipeFlags):
    """Build options as given: None is one that was left out."""

    budget: Annotated[
        float | Literal["auto"] | None,
        Flag(
            "Compute this fraction of the cells, and estimate the rest. Default: all, up to "
            "about 110 texts.",
            COST,
            "F|auto",
            read=_budget,
        ),
    ] = None
    representatives: Annotated[
        int | None, Flag("Build on one text from each of N clusters.", COST, "N", min=2)
    ] = None

    def __post_init__(self) -> None:
        if self.prompt is not None and self.prompt not in PROMPTS:
            raise UsageError(f"There is no prompt {self.prompt}.", "Choose from 1 to 7.")
        if self.budget not in (None, "auto") and not 0 < float(self.budget or 0) <= 1:
            raise UsageError(
                f"--budget {self.budget} is out of range.",
                "Give a fraction above 0 and up to 1, or auto.",
            )
        # The store remembers these, so a slip in a Python call must not get that far.
        try:
            msgspec.json.decode(msgspec.json.encode(self.over(BuildSettings())), type=BuildSettings)
        except (msgspec.ValidationError, TypeError, KeyError) as error:
            raise UsageError(f"A build option is wrong: {error}.") from None

    def over(self, settings: BuildSettings) -> BuildSettings:
        """The settings, with these options laid over them.

        A flag beats --prompt, which beats --preset, which beats the settings.
        """
        changes = dict(PRESETS[self.preset]) if self.preset else {}
        if self.prompt:
            changes["background"], changes["reasoning"] = PROMPTS[self.prompt]
        if self.model and self.model != settings.model:
            changes["servers"] = ()
        if self.servers and not settings.servers:
            changes["model"] = None
        for field in fields(BuildSettings):
            if (value := getattr(self, field.name, None)) is not None:
                changes[field.name] = value
        if self.embedder:
            changes |= {"embedder": embedder_name(self.embedder), "neighbours": "embedder"}
        changes |= {"servers": tuple(self.servers)} if self.servers else {}
        return replace(settings, **changes)


def resources_for(dataset: OpenDataset, build_options: BuildOptions) -> StoredResources:
    """The resources of the last build, or of the defaults if there is none."""
    build = dataset.last_build
    return StoredResources(dataset, build_options.over(settings_of(build)), build)


def settings_to_build(
    build_options: BuildOptions, earlier: Sequence[Build], resume: bool
) -> BuildSettings:
    """The settings of a new or a resumed build. `earlier` is the dataset's builds, newest first."""
    if not earlier:
        return build_options.over(BuildSettings())
    old = earlier[0].settings
    new = build_options.over(old if resume else _inherited(earlier))
    # The model may move, so it is compared later, by content.
    flagged = {*vars(build_options), "background"} - {"model", "servers"}
    differences = [
        f"{_spell(name, new)}, but the last build had {_spell(name, old)}"
        for name in new.key()
        if name in flagged and getattr(new, name) != getattr(old, name)
    ]
    if differences and not resume:
        log.info("This is a new build: it has %s.", "; and ".join(differences))
    elif differences:
        raise DeltaKnnError(
            f"--resume cannot go on with {'; and with '.join(differences)}.",
            "Leave that out to resume, or leave out --resume to build with new settings. "
            "Stored replies are reused either way.",
        )
    return new


def _inherited(earlier: Sequence[Build]) -> BuildSettings:
    """Where a new build starts from. A preset holds for its own build, and is not handed on."""
    last = earlier[0].settings
    settings = BuildSettings(last.model, last.servers, last.embedder)
    if plain := next((build.settings for build in earlier if not build.settings.preset), None):
        settings = replace(settings, **{name: getattr(plain, name) for name in INHERITED})
    if last.embedder != DEFAULT_EMBEDDER:
        settings = replace(settings, neighbours="embedder")
    return settings


def _spell(setting: str, settings: BuildSettings) -> str:
    value = getattr(settings, setting)
    if setting == "background":
        return f"a --prompt of {' + '.join(value) or 'no background'}"
    return f"no --{setting}" if value is None else f"--{setting} {value}"
