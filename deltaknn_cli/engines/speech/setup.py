"""Whether recordings can be transcribed here. Nothing in this file needs the extra."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from deltaknn_cli.core.errors import REINSTALL, DeltaKnnError
from deltaknn_cli.core.pretrained import checkpoint_folder, typed_path

PACKAGES = ("av", "resemblyzer", "silero_vad")
DEFAULT_MODELS = ("whisper-small", "whisper-large-v3-turbo", "whisper-base", "whisper-tiny")
"""The first that is on the machine is used."""


@dataclass(frozen=True)
class SpeechModel:
    """A Whisper model that is on this machine."""

    name: str
    """The same however the model was named, as it is recorded with each transcript."""
    folder: Path


def require_extra() -> None:
    if not all(map(find_spec, PACKAGES)):
        raise DeltaKnnError(
            "Reading recordings needs the speech extra, which is not installed.",
            REINSTALL,
        )


def speech_model(name: str | None) -> SpeechModel:
    if name is not None:
        folder = checkpoint_folder(name)
        last_part = folder.resolve().name if folder == typed_path(name) else Path(name).name.lower()
        return SpeechModel(" ".join(last_part.removeprefix("openai--").split()), folder)
    for default in DEFAULT_MODELS:
        with suppress(DeltaKnnError):
            return speech_model(default)
    raise DeltaKnnError(
        "No speech model is on this machine.", f"Run `deltaknn models pull {DEFAULT_MODELS[0]}`."
    )


def readiness() -> str:
    """The line on speech in `doctor`'s report.

    Nothing is amiss without a speech model, as most studies bring their transcripts.
    """
    try:
        require_extra()
        model = speech_model(None)
    except DeltaKnnError as error:
        return f"only recordings need it. {error}"
    if not any(model.folder.glob("*.safetensors")):
        raise DeltaKnnError(
            f"{model.folder} has no weights.",
            f"Delete it, and run `deltaknn models pull {model.name}`.",
        )
    return f"{model.name}, in {model.folder}"
