"""Which language model suits this machine, and about how long a matrix would take with each."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from deltaknn_cli.core.builds import budget_fraction
from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.settings import BuildSettings
from deltaknn_cli.core.transcripts import each_text
from deltaknn_cli.engines.memory import memory_for_models
from deltaknn_cli.engines.model_files import KNOWN_MODELS, best_that_fits, pulled_path
from deltaknn_cli.store.store import open_store
from deltaknn_cli.workflows.dataset import OpenDataset

PAPERS_TEXTS, USUAL_LETTERS = 108, 550
LETTERS_A_TOKEN, TOKENS_AROUND_A_TEXT = 4, 10
CPU_SHARE = 0.5
"""Of numpy's speed at multiplying, what llama.cpp reaches."""
APPLE_OPERATIONS, NVIDIA_OPERATIONS = 5e12, 30e12
"""A second, assumed for a middling GPU. Only `doctor --model` times the one at hand."""


@dataclass(frozen=True)
class ModelForecast:
    """What a known model would need here. Sizes are in bytes."""

    name: str
    size: float
    memory: float
    fits: bool
    pulled: bool
    seconds: float


@dataclass(frozen=True)
class ModelChoice:
    """The known models on this machine, for the matrix of so many texts."""

    best: str | None
    texts: int
    forecasts: list[ModelForecast]


def model_choice(path: Path, dataset: str) -> ModelChoice:
    """With no labelled texts in the store, a cohort like the paper's stands in."""
    texts, tokens = PAPERS_TEXTS, _matrix_tokens([USUAL_LETTERS] * PAPERS_TEXTS)
    with suppress(DeltaKnnError), open_store(path, if_older="leave") as store:
        opened = OpenDataset(store, dataset)
        if examples := each_text(opened.examples):
            letters, tasks = [len(e.transcript.text) for e in examples], len(opened.task.parts)
            texts, tokens = len(letters), tasks * _matrix_tokens(sorted(letters)[::tasks])
    room, speed = memory_for_models(), _operations_a_second()
    forecasts = [
        ModelForecast(
            name,
            model.size,
            model.memory,
            fits=model.memory <= room,
            pulled=pulled_path(name).is_file(),
            seconds=2 * model.weights * tokens / speed,
        )
        for name, model in KNOWN_MODELS.items()
    ]
    return ModelChoice(best_that_fits(KNOWN_MODELS), texts, forecasts)


def _matrix_tokens(letters: list[int]) -> float:
    """Each text is read once alone, once as a demonstration, and once in each of its cells."""
    readings = 2 + (len(letters) - 1) * budget_fraction(BuildSettings(), len(letters))
    return readings * sum(count / LETTERS_A_TOKEN + TOKENS_AROUND_A_TEXT for count in letters)


def _operations_a_second() -> float:
    from deltaknn_cli.engines.llama.library import gpus

    if found := gpus():
        return APPLE_OPERATIONS if "Apple" in found[0].name else NVIDIA_OPERATIONS
    square, seconds = np.ones((1024, 1024), np.float32), []
    for _ in range(5):
        started = time.perf_counter()
        square @ square
        seconds.append(time.perf_counter() - started)
    return CPU_SHARE * 2 * len(square) ** 3 / min(seconds)
