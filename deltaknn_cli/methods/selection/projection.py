"""The trainable part of a retriever: a light correction to the frozen embedder's vectors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import sha256

import numpy as np
import safetensors.torch
import torch
from numpy.typing import ArrayLike

from deltaknn_cli.methods.folds import SEED

RANK = 32
STEP_LENGTH = 0.04

Projection = dict[str, torch.Tensor]


def identity(dimensions: int) -> Projection:
    """A projection that changes nothing yet, so that an untrained retriever ranks by similarity."""
    down = torch.randn(dimensions, RANK, generator=torch.Generator().manual_seed(SEED))
    return {
        "down": down / RANK**0.5,
        "up": torch.zeros(RANK, dimensions),
        "shift": torch.zeros(dimensions),
    }


def project(vectors: torch.Tensor, projection: Projection) -> torch.Tensor:
    return vectors + vectors @ projection["down"] @ projection["up"] + projection["shift"]


def descend(
    projections: Sequence[Projection], loss: Callable[[], torch.Tensor], steps: int
) -> None:
    """Trains the projections in place, by so many steps of Adam."""
    parameters = [
        tensor.requires_grad_() for projection in projections for tensor in projection.values()
    ]
    # Adam moves every coordinate alike, so a longer vector would otherwise take longer steps.
    optimiser = torch.optim.Adam(parameters, STEP_LENGTH / len(projections[0]["shift"]) ** 0.5)
    # On tensors this small, threads only wait for each other, above all when a core is busy.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        for _ in range(steps):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()
    finally:
        torch.set_num_threads(threads)


def saved(projections: Mapping[str, Projection]) -> bytes:
    tensors = {
        f"{side}.{name}": tensor.detach()
        for side, projection in projections.items()
        for name, tensor in projection.items()
    }
    return safetensors.torch.save(tensors)


def loaded(weights: bytes, side: str) -> Projection:
    tensors = safetensors.torch.load(weights)
    return {name: tensors[f"{side}.{name}"] for name in ("down", "up", "shift")}


def fingerprint(arrays: Iterable[ArrayLike]) -> str:
    """Stands in a stored fit's description for the embedder or the recipe that made them."""
    hashed = sha256()
    for array in arrays:
        hashed.update(np.asarray(array).tobytes())
    return hashed.hexdigest()
