"""The choices that a user makes. Each is declared once, with the flag that sets it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, get_args

from msgspec import Meta

from deltaknn_cli.core.conversation import Layout
from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.flags import Flag
from deltaknn_cli.core.hashing import key_of
from deltaknn_cli.core.predictions import AnchorBy

METHOD, MODELS = "Method", "Models"
Reasoning = Literal["none", "cot", "guided"]
Scoring = Literal["logit", "stated"]
Part = Literal["role", "context", "cues"]

DEFAULT_EMBEDDER = "sentence-transformers/all-mpnet-base-v2"
USUAL_K = 13
USUAL_SHOTS = 4
USUAL_ANCHORS = 12
FULL_BACKGROUND: tuple[Part, ...] = ("role", "context", "cues")

PROMPTS: dict[int, tuple[tuple[Part, ...], Reasoning]] = {
    1: ((), "none"),
    2: (("role", "context"), "none"),
    3: (("role", "cues"), "none"),
    4: (("role", "context"), "cot"),
    5: (("role", "cues"), "cot"),
    6: (FULL_BACKGROUND, "cot"),
    7: (FULL_BACKGROUND, "guided"),
}
"""The rows of the paper's Table 2."""


@dataclass(frozen=True)
class BuildSettings:
    """What defines a matrix, and how the methods use it. The store remembers every field."""

    model: str | None = None
    servers: tuple[str, ...] = ()
    embedder: str = DEFAULT_EMBEDDER
    background: tuple[Part, ...] = FULL_BACKGROUND
    reasoning: Reasoning = "none"
    scoring: Scoring = "logit"
    runs: Annotated[int, Meta(ge=1)] = 1
    budget: float | Literal["auto"] | None = None
    """None is the default: `core.builds.budget_fraction` says what that comes to."""
    representatives: Annotated[int, Meta(ge=2)] | None = None
    layout: Layout = "turns"
    anchors: int = USUAL_ANCHORS
    order: str | None = "reversed"
    neighbours: Literal["embedder", "auto"] = "auto"
    variants: bool = True
    """Under `logit` scoring, a label also counts with a capital letter or in bold."""
    preset: Literal["paper"] | None = None
    """The preset that these began from. An imported matrix is used as the paper's is."""

    def key(self) -> dict[str, Any]:
        """The settings that can change a result."""
        return {name: value for name, value in vars(self).items() if name != "preset"}

    @property
    def distinct_runs(self) -> int:
        """Runs differ only where the model writes."""
        return self.runs if self.scoring == "stated" or self.reasoning != "none" else 1


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """How and where models may run. These change speed, and are in no key and never remembered."""

    gpu_layers: Annotated[
        int | None, Flag("Layers to put on the GPU. Default: all.", MODELS, min=-1)
    ] = None
    threads: Annotated[
        int | None, Flag("CPU threads. Default: one for each core.", MODELS, min=1)
    ] = None
    concurrency: Annotated[
        int, Flag("Requests at once to each server.", MODELS, min=1, max=1024)
    ] = 8
    allow_remote: Annotated[bool, Flag("Let transcripts go to another machine.", MODELS)] = False


def check_prevalence(prevalence: float | None) -> None:
    if prevalence is not None and not 0 < prevalence < 1:
        raise UsageError(
            f"--prevalence is a share between 0 and 1, and {prevalence:g} is not.",
            "For one person in ten, give 0.1.",
        )


def _k(typed: str) -> int | str:
    if not (typed == "auto" or (typed.isdecimal() and len(typed) < 10)):
        raise UsageError(f"--k {typed} is not a number of neighbours.", "Give 1 or more, or auto.")
    return typed if typed == "auto" else int(typed)


@dataclass(frozen=True, kw_only=True)
class SelectionFlags:
    """How demonstrations and anchors are chosen."""

    k: Annotated[
        int | Literal["auto"] | None,
        Flag(f"Neighbours to consult. Default: {USUAL_K}.", METHOD, "N|auto", read=_k),
    ] = None
    shots: Annotated[
        int | None,
        Flag(
            "Demonstrations to show. Default: 4, or the next that the labels share equally.",
            METHOD,
            min=0,
        ),
    ] = None
    order: Annotated[
        str | None,
        Flag(
            "The demonstrations' order, where 1 is the method's first. Default: the build's.",
            METHOD,
            "1234|reversed",
        ),
    ] = None
    anchors: Annotated[
        int | None,
        Flag(
            "Labelled texts by which to correct and check each verdict; 0 for none. "
            "Default: the build's.",
            METHOD,
            "N",
            min=0,
        ),
    ] = None
    anchor_by: Annotated[
        AnchorBy | None,
        Flag(
            "Anchor on the nearest texts, or on a fixed few of each label. "
            "Default: the nearest, if the method has neighbours.",
            METHOD,
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class MethodFlags(SelectionFlags):
    """The settings of a method that the user can give."""

    calibrate: Annotated[bool, Flag("Calibrate the probabilities out of fold.", METHOD)] = False
    abstain: Annotated[
        float | None,
        Flag(
            'Answer "uncertain" as needed to keep each label\'s error rate below this.',
            METHOD,
            "RATE",
        ),
    ] = None
    bert_model: Annotated[str, Flag("The checkpoint that bert tunes.", METHOD)] = (
        "google-bert/bert-base-uncased"
    )
    lora_model: Annotated[str, Flag("The checkpoint that lora tunes.", METHOD)] = (
        "HuggingFaceTB/SmolLM2-135M-Instruct"
    )


@dataclass(frozen=True, kw_only=True)
class MethodSettings(MethodFlags):
    """All of a method's settings: the user's, and those that a command works out."""

    runs: int = 1
    target: str | None = None
    """The fact to predict, in place of the label."""
    members: tuple[str, ...] = ()
    """The methods that `stacked` combines, if not its usual ones."""
    fewest_people: int = 1
    """A table's column is used only if this many participants have something in it."""
    components: int | None = None
    """A regression on a few measures sees only so many of their principal components."""
    sensitivity: float | None = None
    """The share of the positive label that `stacked` sets its threshold to find."""
    seed: int = 0
    """Draws the folds in which `stacked` judges its training texts."""
    equal_priors: bool = True
    """False in a screener of file format 1, whose members expect its cohort's mix of labels."""

    def __post_init__(self) -> None:
        if (self.shots or 0) < 0 or (isinstance(self.k, int) and self.k < 1):
            raise UsageError("k must be 1 or more, or auto, and shots 0 or more.")
        if (self.anchors or 0) < 0 or self.anchor_by not in (None, *get_args(AnchorBy)):
            raise UsageError("anchors must be 0 or more, and anchor_by neighbours or balanced.")

    def under(self, build: BuildSettings) -> Self:
        """These settings, with the build's anchors and order where none were given."""
        usual = build.anchors or (USUAL_ANCHORS if self.anchor_by else 0)
        anchors = usual if self.anchors is None else self.anchors
        return replace(self, anchors=anchors, order=self.order or build.order)

    def key(self) -> dict[str, Any]:
        tuning = ("shots", "runs", "order", "calibrate", "abstain")
        return {"k": self.neighbours} | key_of(
            self,
            (*tuning, "bert_model", "lora_model"),
            anchors=None,
            anchor_by=None,
            target=None,
            members=(),
            fewest_people=1,
            components=None,
            sensitivity=None,
            seed=0,
            equal_priors=True,
        )

    @property
    def neighbours(self) -> int | Literal["auto"]:
        return self.k or USUAL_K

    def shots_among(self, labels: int) -> int:
        return -(-USUAL_SHOTS // labels) * labels if self.shots is None else self.shots

    def places(self, shots: int) -> Sequence[int]:
        """Which of the chosen demonstrations is shown first, which second, and so on."""
        if self.order in (None, "reversed"):
            return range(shots)[:: -1 if self.order else 1]
        places = ["123456789".find(digit) for digit in str(self.order)]
        if sorted(places) != list(range(shots)):
            raise UsageError(
                f"{self.order} is not an order of {shots} demonstrations.",
                "Give each number once, as in 4321 for four, or give `reversed`.",
            )
        return places
