"""Downloads models: the only network use that needs no flag."""

import logging
import tempfile
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.pretrained import hub_repository, models_home, pulled_folder
from deltaknn_cli.engines.model_files import (
    CHECKPOINT_FILES,
    KNOWN_MODELS,
    PARSER,
    SHORT_NAMES,
    PulledModel,
    parser_folder,
    pulled_path,
    sha256,
    shards,
)

OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
REVISIONS = {
    "bartowski/Meta-Llama-3.1-8B-Instruct-GGUF": "bf5b95e96dac0462e2a09145ec66cae9a3f12067",
    "bartowski/Mistral-7B-Instruct-v0.3-GGUF": "61fd4167fff3ab01ee1cfe0da183fa27a944db48",
    "bartowski/Qwen2.5-7B-Instruct-GGUF": "8911e8a47f92bac19d6f5c64a2e2095bd2f7d031",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "openai/whisper-large-v3-turbo": "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/all-mpnet-base-v2": "e8c3b32edf5434bc2275fc9bab85f82640a19130",
}
"""Pinned, so that a name means the same weights at every site, whenever it is pulled."""
PARSER_PACKAGE = (
    "https://conda.anaconda.org/conda-forge/noarch/"
    "spacy-model-en_core_web_sm-3.8.0-pyhd8ed1ab_0.conda"
)
PARSER_CHECKSUM = "27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121"

log = logging.getLogger(__name__)


def pull(name: str) -> PulledModel:
    """Fetch a model unless it is here already. It appears whole or not at all."""
    model = _destination(name)
    if model.path.exists():
        return model
    model.path.parent.mkdir(parents=True, exist_ok=True)
    source = KNOWN_MODELS[model.name].source if model.name in KNOWN_MODELS else model.name
    if model.kind == "parser":
        _download_parser(model.path)
    elif ":" in source:
        _download_gguf(source, model.path)
    elif model.kind == "llm":
        _download_and_convert(source, model.path)
    else:
        _download_checkpoint(source, model.path)
    return model


def _destination(name: str) -> PulledModel:
    if name.lower() == PARSER:
        return PulledModel(PARSER, parser_folder(), "parser")
    if name.lower() in KNOWN_MODELS:
        return PulledModel(name.lower(), pulled_path(name), "llm")
    if ":" in name:
        return PulledModel(name, pulled_path(name), "llm")
    repository = hub_repository(name)
    return PulledModel(repository, pulled_folder(repository), "checkpoint")


def _download_parser(destination: Path) -> None:
    """spaCy's models are not on PyPI. conda-forge's package holds the folder that spaCy loads."""
    import httpx
    from conda_package_streaming.extract import extract

    with tempfile.TemporaryDirectory(dir=models_home()) as scratch:
        package = Path(scratch, PARSER_PACKAGE.rpartition("/")[2])
        try:
            reply = httpx.get(PARSER_PACKAGE, follow_redirects=True, timeout=60)
            package.write_bytes(reply.raise_for_status().content)
        except httpx.HTTPError as error:
            raise _not_downloaded(PARSER, error) from error
        if sha256(package) != PARSER_CHECKSUM:
            raise DeltaKnnError(f"The download of {PARSER} is damaged.", "Run the command again.")
        extract(package, scratch)
        next(Path(scratch).rglob("config.cfg")).parent.replace(destination)


def _not_downloaded(name: str, error: Exception) -> DeltaKnnError:
    cause = str(error).strip().partition("\n")[0]
    was_answered = getattr(error, "response", None) is not None
    return DeltaKnnError(
        f"Could not download {name}: {cause}",
        f"Check the name (short names: {SHORT_NAMES})."
        if was_answered
        else "Check the connection and the disk, and run the command again: it goes on where it "
        "stopped. For a machine with no network, see `deltaknn models bundle --help`.",
    )


def _download_gguf(source: str, destination: Path) -> None:
    repository, _, file = source.partition(":")
    parts = shards(Path(file))
    folder = _download(repository, [part.as_posix() for part in parts])
    if not file.endswith(".gguf") or not all((folder / part).is_file() for part in parts):
        raise DeltaKnnError(
            f"{repository} has no GGUF file {file}.", "Check the name on the repository's page."
        )
    # The first shard comes last, as its presence says that the model is here.
    for part, target in reversed(list(zip(parts, shards(destination), strict=True))):
        (folder / part).replace(target)


def _download_and_convert(repository: str, destination: Path) -> None:
    from deltaknn_cli.engines.convert import convert

    checkpoint = pulled_folder(repository)
    with tempfile.TemporaryDirectory(dir=models_home()) as scratch:
        if not checkpoint.exists():
            checkpoint = Path(scratch, "checkpoint")
            _download_checkpoint(repository, checkpoint)
        convert(checkpoint, converted := Path(scratch, "model"))
        converted.replace(destination)


def _download_checkpoint(repository: str, destination: Path) -> None:
    folder = _download(repository, CHECKPOINT_FILES)
    if not any(folder.glob("*.safetensors")):
        raise DeltaKnnError(
            f"{repository} has no safetensors weights.",
            f"If it holds GGUF files, name one: `deltaknn models pull {repository}:FILE.gguf`.",
        )
    folder.replace(destination)


def _download(repository: str, patterns: list[str]) -> Path:
    """Downloads into a folder that outlives a failure, so that a second try resumes."""
    from huggingface_hub import HfApi
    from huggingface_hub.utils import filter_repo_objects  # type: ignore[attr-defined]

    revision = REVISIONS.get(repository)
    try:
        listing = HfApi().model_info(repository, revision=revision, files_metadata=True)
        # With the revision in its name, it never holds halves of two.
        folder = models_home() / "downloading" / f"{repository.replace('/', '--')}@{listing.sha}"
        sizes = {file.rfilename: file.size for file in listing.siblings or ()}
        for name in filter_repo_objects(
            sizes, allow_patterns=patterns, ignore_patterns=[*OTHER_RUNTIMES, "*..*", "/*"]
        ):
            _fetch(repository, listing.sha, name, sizes[name], folder / name)
    # The hub client raises its own errors, its HTTP library's and the system's.
    except Exception as error:
        raise _not_downloaded(repository, error) from error
    if revision is None:
        log.info(
            "This is today's version of %s. To give another site the very same weights, use "
            "`deltaknn models bundle`.",
            repository,
        )
    return folder


def _fetch(repository: str, revision: str | None, name: str, size: int | None, path: Path) -> None:
    """Adds what the file lacks. The hub's own download starts a broken file afresh."""
    from huggingface_hub import file_download, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file_download.http_get(
            hf_hub_url(repository, name, revision=revision),
            file,
            resume_size=file.tell(),
            expected_size=size,
            headers=build_hf_headers(),
            displayed_filename=name,
        )
