"""What an evaluation is asked to do. Each choice is declared with the flag that sets it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.flags import AnyPath, Flag, comma_separated
from deltaknn_cli.core.settings import MethodSettings, check_prevalence
from deltaknn_cli.core.transcripts import Document, spelt_among
from deltaknn_cli.methods.catalogue import method_named
from deltaknn_cli.workflows.resources.build_options import BuildOptions

REVIEW = "A reviewer's questions"
SCREENER = "screener"
"""What a frozen screener is called among the methods."""


@dataclass(frozen=True, kw_only=True)
class DesignFlags:
    """The flags that say which methods are compared, and how people are held out."""

    methods: Annotated[
        Sequence[str] | None, Flag("The methods to compare.", metavar="A,B", read=comma_separated)
    ] = None
    """None given means every cheap method that can run."""
    test: Annotated[
        str | None,
        Flag("Test on this dataset; do not cross-validate.", metavar="DATASET", not_blank=True),
    ] = None
    hold_out: Annotated[
        str | None,
        Flag(
            "Hold out each value of this fact in turn, such as site.",
            metavar="FACT",
            not_blank=True,
        ),
    ] = None
    folds: Annotated[int | None, Flag("Folds of cross-validation. Default: 10.", min=2)] = None
    seed: Annotated[int, Flag("Draws the folds and the shuffles.", min=0, max=2**31)] = 0
    runs: Annotated[int | None, Flag("Runs to average. Default: the build's.", min=1, max=100)] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class EvaluationDesign(DesignFlags):
    """The design's flags, with the settings of the methods and of the models."""

    settings: MethodSettings = field(default_factory=MethodSettings)
    build_options: BuildOptions = field(default_factory=BuildOptions)

    def __post_init__(self) -> None:
        for name in self.methods or ():
            method_named(name)
        ways = [_flag(name) for name in ("test", "hold_out", "folds") if getattr(self, name)]
        if len(ways) > 1:
            raise UsageError(f"{' and '.join(ways)} cannot be used together.", "Keep one.")

    def spelt_as_in(self, documents: Iterable[Document]) -> Self:
        """The design with its facts spelt as they are stored: `--target MMSE` means `mmse`."""
        facts = {name for document in documents for name in document.transcript.metadata}
        target, hold_out = (
            typed and spelt_among(facts, typed) for typed in (self.settings.target, self.hold_out)
        )
        return replace(self, hold_out=hold_out, settings=replace(self.settings, target=target))


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """The further questions that a reviewer may ask of an evaluation."""

    against: Annotated[
        str | None,
        Flag(
            "Give each method's paired difference from this one.", REVIEW, "METHOD", not_blank=True
        ),
    ] = None
    screener: Annotated[
        AnyPath | None,
        Flag("Test this screener on the cohort.", REVIEW, "NAME|FILE", read=str, not_blank=True),
    ] = None
    repeats: Annotated[
        int | None,
        Flag("Draw the folds N times, and show the spread.", REVIEW, "N", min=1, max=100),
    ] = None
    permutations: Annotated[
        int | None,
        Flag("Shuffle the labels N times, for a p-value.", REVIEW, "N", min=0, max=10**5),
    ] = None
    prevalence: Annotated[
        float | None, Flag("Give PPV and NPV where this share is positive.", REVIEW, "P")
    ] = None

    def __post_init__(self) -> None:
        if self.against and not (self.screener and self.against == SCREENER):
            method_named(self.against)
        check_prevalence(self.prevalence)

    def require_fit_for(self, design: EvaluationDesign) -> None:
        if (self.repeats or 1) > 1 and (design.test or design.hold_out):
            raise UsageError(
                "--repeats draws the folds again, and --test and --hold-out leave nothing to draw.",
                "Leave one out.",
            )
        if self.prevalence and design.settings.target:
            raise UsageError(
                "--prevalence is about a label, and here a number is predicted.", "Leave it out."
            )
        tuned = design.settings != MethodSettings(target=design.settings.target)
        training = design.hold_out or design.folds or design.runs or (self.repeats or 1) > 1
        if self.screener and not self.rivals(design) and (tuned or training):
            raise UsageError(
                "A screener is frozen, so it takes no folds, repeats or settings of a method.",
                "Leave them out, or name --methods to compare it with.",
            )

    def rivals(self, design: EvaluationDesign) -> list[str]:
        """The methods that were named."""
        named = [*(design.methods or ()), self.against]
        return [name for name in dict.fromkeys(named) if name and name != SCREENER]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
