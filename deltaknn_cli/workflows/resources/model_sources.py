"""From a model's name to its identity, which keys the store, and a way to load it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.pretrained import checkpoint_folder, hub_repository, typed_path
from deltaknn_cli.core.protocols import Embedder, Engine
from deltaknn_cli.core.settings import BuildSettings, Runtime
from deltaknn_cli.engines import model_files
from deltaknn_cli.workflows.dataset import OpenDataset

Loaded = TypeVar("Loaded")

HIDDEN_STATES = re.compile(r"llm:(?P<pooling>mean|end)(?::(?P<layer>\d+))?")


@dataclass(frozen=True)
class ModelSource(Generic[Loaded]):
    """A model that has been found and not yet loaded. Its identity keys the store."""

    name: str
    identity: str
    load: Callable[[], Loaded]


def load_engine(path: Path, runtime: Runtime) -> Engine:
    from deltaknn_cli.engines.llama.llama_engine import LlamaEngine

    return LlamaEngine(path, runtime)


def load_embedder(folder: Path) -> Embedder:
    from deltaknn_cli.engines.sentence_embedder import SentenceEmbedder

    return SentenceEmbedder(folder)


def model_source(dataset: OpenDataset, settings: BuildSettings) -> ModelSource[Engine]:
    if settings.servers:
        from deltaknn_cli.engines.served.server_engine import ServerEngine

        server = ServerEngine(settings.servers, settings.model, dataset.runtime)
        return ModelSource(
            settings.model or ", ".join(settings.servers), server.identity, lambda: server
        )
    model = model_files.locate(settings.model)
    model_files.check_whole(model.path)
    identity = _content_hash(dataset, model.files)
    return ModelSource(model.name, identity, lambda: load_engine(model.path, dataset.runtime))


def embedder_source(dataset: OpenDataset, settings: BuildSettings) -> ModelSource[Embedder]:
    name = settings.embedder
    if "://" in name:
        from deltaknn_cli.engines.served.embedder import ServedEmbedder

        served = ServedEmbedder(name, dataset.runtime)
        return ModelSource(name, name, lambda: served)
    if name.startswith("llm:"):
        return _hidden_states(dataset, settings)
    folder = checkpoint_folder(name)
    identity = _content_hash(dataset, model_files.checkpoint_files(folder))
    return ModelSource(name, identity, lambda: load_embedder(folder))


def embedder_name(name: str) -> str:
    """One spelling for each embedder, which holds from any working folder."""
    if (folder := typed_path(name)).is_dir():
        return str(folder)
    return name if ":" in name else hub_repository(name)


def hidden_layers(settings: BuildSettings) -> Sequence[int]:
    """The layers whose states the model can give as embeddings."""
    from deltaknn_cli.engines.llama.hidden_states import available_layers

    return () if settings.servers else available_layers(model_files.locate(settings.model).path)


def _hidden_states(dataset: OpenDataset, settings: BuildSettings) -> ModelSource[Embedder]:
    from deltaknn_cli.engines.llama.hidden_states import HiddenStateEmbedder

    name = settings.embedder
    if not (match := HIDDEN_STATES.fullmatch(name)) or settings.servers:
        raise UsageError(
            f"--embedder {name} cannot be used.",
            "Write llm:mean or llm:end, with :LAYER if you like. It needs a GGUF file.",
        )
    model = model_files.locate(settings.model)
    layer = int(match["layer"]) if match["layer"] else None
    embedder = HiddenStateEmbedder(model.path, dataset.runtime, match["pooling"] == "end", layer)
    return ModelSource(name, f"{_content_hash(dataset, model.files)}:{name}", lambda: embedder)


def _content_hash(dataset: OpenDataset, files: list[Path]) -> str:
    stamp = model_files.stamp(files)
    return dataset.store.caches.file_hash(stamp, lambda: model_files.content_hash(files))
