"""Finding, checking and identifying the model files on this machine."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.hashing import digest
from deltaknn_cli.core.pretrained import SPEECH_MODELS, models_home, typed_path
from deltaknn_cli.engines.memory import memory_for_models

WORKING_MEMORY = 1.5e9


@dataclass(frozen=True)
class KnownModel:
    """A language model that has a short name."""

    source: str
    """`repository:file` is downloaded as it is; a bare repository is converted."""
    size: float
    """In bytes."""
    weights: float
    """How many are multiplied for each token, which sets its speed."""

    @property
    def memory(self) -> float:
        return self.size + WORKING_MEMORY


def _four_bit(name: str) -> str:
    return f"bartowski/{name}-GGUF:{name}-Q4_K_M.gguf"


KNOWN_MODELS = {
    "llama-3.1-8b": KnownModel(_four_bit("Meta-Llama-3.1-8B-Instruct"), 4.9e9, 7e9),
    "qwen2.5-7b": KnownModel(_four_bit("Qwen2.5-7B-Instruct"), 4.7e9, 6.5e9),
    "mistral-7b": KnownModel(_four_bit("Mistral-7B-Instruct-v0.3"), 4.4e9, 7e9),
    "smollm2-1.7b": KnownModel("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3.4e9, 1.6e9),
    "smollm2-360m": KnownModel("HuggingFaceTB/SmolLM2-360M-Instruct", 0.73e9, 0.31e9),
    "smollm2-135m": KnownModel("HuggingFaceTB/SmolLM2-135M-Instruct", 0.27e9, 0.11e9),
}
"""The best first: the paper's models, and then small ones by size."""

PARSER = "en_core_web_sm"
SHORT_NAMES = ", ".join((*KNOWN_MODELS, *SPEECH_MODELS, PARSER))
PULL_ADVICE = "Run `deltaknn models pull llama-3.1-8b`, or give a GGUF file with --model."
# Weights come as safetensors alone, because loading a pickle runs code.
CHECKPOINT_FILES = ["*.json", "*.txt", "*.model", "*.jinja", "*.safetensors"]
SHARD = re.compile(r"-(\d{5})-of-(\d{5})\.gguf$")
TAIL_BYTES = 1 << 14


class BrokenModelError(DeltaKnnError):
    """The file is damaged, or is no GGUF model."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path} is not a usable GGUF model: {cause}.",
            "Delete it and copy or pull it again, or choose another with --model.",
        )


class UnsuitableModelError(DeltaKnnError):
    """The model loads, but cannot hold a chat."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path} cannot be asked questions: {cause}.",
            "Choose an instruct or chat model with --model.",
        )


@dataclass(frozen=True)
class PulledModel:
    """A model on this machine: a GGUF file (`llm`), a folder of safetensors, or the parser."""

    name: str
    path: Path
    kind: Literal["llm", "checkpoint", "parser"]

    @property
    def files(self) -> list[Path]:
        if self.kind == "parser":
            return sorted(filter(Path.is_file, self.path.rglob("*")))
        return shards(self.path) if self.kind == "llm" else checkpoint_files(self.path)


def pulled_path(name: str) -> Path:
    repository, _, file = name.rpartition(":")
    if repository:
        return models_home() / "gguf" / repository.replace("/", "--") / file
    return models_home() / f"{name.lower()}.gguf"


def parser_folder() -> Path:
    return models_home() / "parsers" / PARSER


def pulled_models() -> list[PulledModel]:
    home = models_home()
    models = [PulledModel(path.stem, path, "llm") for path in sorted(home.glob("*.gguf"))]
    for folder in sorted(home.glob("gguf/*")):
        repository = folder.name.replace("--", "/", 1)
        models += [
            PulledModel(f"{repository}:{path.relative_to(folder)}", path, "llm")
            for path in sorted(folder.rglob("*.gguf"))
            if path == shards(path)[0]
        ]
    models += [PulledModel(PARSER, parser_folder(), "parser")] * parser_folder().is_dir()
    return models + [
        PulledModel(folder.name.replace("--", "/", 1), folder, "checkpoint")
        for folder in sorted(home.glob("checkpoints/*--*"))
    ]


def locate(model: str | None) -> PulledModel:
    """The model that a path or name means. With none given, the best pulled one that fits."""
    if model is None:
        return _best_pulled_model()
    if (path := typed_path(model)).is_file():
        return PulledModel(str(path), path, "llm")
    if (path := pulled_path(model)).is_file():
        return PulledModel(model, path, "llm")
    if model.lower() in KNOWN_MODELS or ":" in model:
        raise DeltaKnnError(
            f"The model {model} is not on this machine.", f"Run `deltaknn models pull {model}`."
        )
    raise DeltaKnnError(f"The model {model} is neither a file nor a pulled model.", PULL_ADVICE)


def _best_pulled_model() -> PulledModel:
    models = {model.name: model for model in pulled_models() if model.kind == "llm"}
    if not models:
        raise DeltaKnnError("No language model is installed.", PULL_ADVICE)
    if len(models) == 1:
        return models.popitem()[1]
    # Nothing says how a model of the user's own ranks.
    if models.keys() <= KNOWN_MODELS.keys() and (best := best_that_fits(models)):
        return models[best]
    names = ", ".join(models)
    raise DeltaKnnError(f"Several models are installed: {names}.", "Choose one with --model.")


def best_that_fits(names: Collection[str]) -> str | None:
    room = memory_for_models()
    fitting = (name for name, model in KNOWN_MODELS.items() if model.memory <= room)
    return next((name for name in fitting if name in names), None)


def shards(path: Path) -> list[Path]:
    """Every file of a model that may be split into several."""
    if not (match := SHARD.search(path.name)):
        return [path]
    return [
        path.with_name(SHARD.sub(f"-{number:05}-of-{match[2]}.gguf", path.name))
        for number in range(1, int(match[2]) + 1)
    ]


def checkpoint_files(folder: Path) -> list[Path]:
    """The files that loading reads: no download records, and no copies for other runtimes."""
    return sorted(
        path
        for pattern in CHECKPOINT_FILES
        for path in (*folder.glob(pattern), *folder.glob(f"[0-9]_*/{pattern}"))
    )


def check_whole(path: Path) -> None:
    """Refuses a file that an interrupted copy left ending in zeros, which llama.cpp would load."""
    for shard in shards(path):
        with shard.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise BrokenModelError(shard, "it does not begin as a GGUF file does")
            file.seek(max(0, shard.stat().st_size - TAIL_BYTES))
            if not any(file.read()):
                raise BrokenModelError(shard, "it ends in zeros, as after an interrupted copy")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_hash(files: list[Path]) -> str:
    hashes = [sha256(file) for file in files]
    return hashes[0] if len(hashes) == 1 else digest(hashes)


def stamp(files: list[Path]) -> str:
    """A cheap hash that changes when a file is rewritten, even if `cp -p` keeps its mtime."""
    stats = ((str(file), file.stat()) for file in files)
    return digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
