"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from deltaknn_cli.cli.progress import Bar
from deltaknn_cli.cli.terminal import tell
from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.settings import Reasoning, Runtime, Scoring
from deltaknn_cli.store.store import DEFAULT_DB as DEFAULT_DB
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows.workspace import Workspace

Db = Annotated[Path, Option("--db", envvar="DELTAKNN_DB", help="The store.")]
Dataset = Annotated[str, Option(help="The dataset's name in the store.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

READING = "Reading"
Speaker = Annotated[
    str | None, Option(help="The speaker whose words to keep.", rich_help_panel=READING)
]
Gem = Annotated[
    str | None,
    Option(help="The task to read, in a CHAT file with several.", rich_help_panel=READING),
]
IdColumn = Annotated[str | None, Option(help="A table's column of ids.", rich_help_panel=READING)]
TextColumn = Annotated[
    str | None, Option(help="A table's column of texts.", rich_help_panel=READING)
]
ParticipantColumn = Annotated[
    str | None, Option(help="A table's column of participants.", rich_help_panel=READING)
]

MODELS = "Models"
Model = Annotated[
    str | None,
    Option(
        envvar="DELTAKNN_MODEL",
        help="A GGUF file, or a pulled or served model's name. Default: the last build's.",
        rich_help_panel=MODELS,
    ),
]
Embedder = Annotated[
    str | None,
    Option(
        envvar="DELTAKNN_EMBEDDER",
        help="A hub name, a folder, llm:mean, llm:end or URL#MODEL. Default: the last build's, "
        "else all-mpnet-base-v2.",
        rich_help_panel=MODELS,
    ),
]
GpuLayers = Annotated[
    int | None,
    Option(min=-1, help="Layers to put on the GPU. Default: all.", rich_help_panel=MODELS),
]
Threads = Annotated[
    int | None,
    Option(min=1, help="CPU threads. Default: one for each core.", rich_help_panel=MODELS),
]
Servers = Annotated[
    list[str] | None,
    Option(
        "--server",
        metavar="URL",
        help="Use a vLLM or llama-server. Repeat it for several.",
        rich_help_panel=MODELS,
    ),
]
Concurrency = Annotated[
    int, Option(min=1, max=1024, help="Requests at once to each server.", rich_help_panel=MODELS)
]
AllowRemote = Annotated[
    bool,
    Option("--allow-remote", help="Let transcripts go to another machine.", rich_help_panel=MODELS),
]

RECIPE = "Recipe"
Preset = Annotated[
    Literal["paper"] | None,
    Option(help="Prompt 7, stated scoring, three runs, every cell.", rich_help_panel=RECIPE),
]
PromptNumber = Annotated[
    int | None, Option(min=1, max=7, help="A row of the paper's Table 2.", rich_help_panel=RECIPE)
]
ReasoningKind = Annotated[
    Reasoning | None,
    Option(help="What the model writes before it answers. Default: none.", rich_help_panel=RECIPE),
]
ScoringKind = Annotated[
    Scoring | None,
    Option(help="Where the probability comes from. Default: logit.", rich_help_panel=RECIPE),
]
RecipeRuns = Annotated[
    int | None, Option(min=1, max=100, help="Runs to average. Default: 1.", rich_help_panel=RECIPE)
]

METHOD = "Method"
K = Annotated[
    str, Option("--k", metavar="N|auto", help="Neighbours to consult.", rich_help_panel=METHOD)
]
Shots = Annotated[int, Option(min=0, help="Demonstrations to show.", rich_help_panel=METHOD)]
Order = Annotated[
    str | None,
    Option(
        metavar="4321|reversed",
        help="Show the demonstrations in another order than the method's own.",
        rich_help_panel=METHOD,
    ),
]
Calibrate = Annotated[
    bool,
    Option("--calibrate", help="Calibrate the probabilities out of fold.", rich_help_panel=METHOD),
]
Abstain = Annotated[
    float | None,
    Option(
        metavar="RATE",
        help='Answer "uncertain" as needed to keep each label\'s error rate below this.',
        rich_help_panel=METHOD,
    ),
]
BertModel = Annotated[str, Option(help="The checkpoint that bert tunes.", rich_help_panel=METHOD)]
LoraModel = Annotated[str, Option(help="The checkpoint that lora tunes.", rich_help_panel=METHOD)]

Methods = Annotated[str, Option(metavar="A,B", help="The methods to compare.", show_default=False)]
Test = Annotated[
    str | None, Option(metavar="DATASET", help="Test on this dataset; do not cross-validate.")
]
Folds = Annotated[int | None, Option(min=2, help="Folds of cross-validation. Default: 10.")]
Runs = Annotated[int | None, Option(min=1, max=100, help="Runs to average. Default: the build's.")]
CountCalls = Annotated[bool, Option("--dry-run", help="Count the model calls to come.")]
Output = Annotated[Path | None, Option(metavar="FILE.csv", help="Also write a table.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a printable page.")]


def neighbour_count(k: str) -> int | Literal["auto"]:
    if k == "auto":
        return "auto"
    if not k.isdecimal():
        raise UsageError(f"--k {k} is not a number of neighbours.", "Give 1 or more, or auto.")
    return int(k)


def listed(names: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in names.split(",") if name.strip())


def servers_given(servers: list[str] | None) -> tuple[str, ...] | None:
    return tuple(servers) if servers else None


@contextmanager
def working_on(db: Path, dataset: str, runtime: Runtime | None = None) -> Iterator[Workspace]:
    with open_store(db) as store, Bar() as bar:
        yield Workspace(store, dataset, runtime or Runtime(), bar)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        tell("Stopped. The replies so far are stored: run the same command to go on.")
        raise
