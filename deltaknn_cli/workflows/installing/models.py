"""Getting models onto a machine."""

from collections.abc import Sequence
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.engines import bundle, hub
from deltaknn_cli.engines.model_files import PulledModel, pulled_models
from deltaknn_cli.workflows.outputs import check_outputs


def pull(names: Sequence[str]) -> list[PulledModel]:
    return [hub.pull(name) for name in names]


def pack(destination: Path, names: Sequence[str]) -> list[PulledModel]:
    """The named models, pulled if need be, or else all that are here."""
    check_outputs(tar=destination)
    if not (models := pull(names) or pulled_models()):
        raise DeltaKnnError(
            "There is no model to bundle.",
            f"Name them: `deltaknn models bundle {destination} llama-3.1-8b all-mpnet-base-v2`.",
        )
    bundle.pack(models, destination)
    return models
