"""Which of the default methods can run on these texts, with what is installed."""

from collections.abc import Sequence

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.methods.catalogue import METHODS, Need
from deltaknn_cli.methods.folds import Fold
from deltaknn_cli.methods.in_context import TooFewTextsError, require_shots
from deltaknn_cli.workflows.bench import Bench


def default_methods(bench: Bench, folds: Sequence[Fold], shots: int) -> tuple[list[str], list[str]]:
    """Those that can run, and notes on the rest."""
    names = [name for name, method in METHODS.items() if method.default]
    notes = []
    for need, reason in _lacking(bench, folds, shots).items():
        if dropped := [name for name in names if need in METHODS[name].needs]:
            names = [name for name in names if name not in dropped]
            notes += [f"Not run: {', '.join(dropped)}. {reason}"] if reason else []
    return names, notes


def _lacking(bench: Bench, folds: Sequence[Fold], shots: int) -> dict[Need, str]:
    lacking: dict[Need, str] = {}
    if bench.build is None:
        lacking["matrix"] = f"No matrix has been built: run `{bench.workspace.build_command}`."
        resources: dict[Need, str] = {"llm": "model", "embedder": "embedder"}
        for need, resource in resources.items():
            try:
                getattr(bench, resource)
            except DeltaKnnError as error:
                lacking[need] = str(error)
    try:
        for fold in folds:
            require_shots(fold.training, bench.task.labels, shots)
    except TooFewTextsError as error:
        lacking["shots"] = str(error)
    if bench.settings.servers:
        lacking["surprisal"] = "Ask for it with --methods if the server gives prompt logprobs."
    if not any(each.transcript.has_demographics for each in bench.workspace.examples):
        lacking["demographics"] = ""
    return lacking
