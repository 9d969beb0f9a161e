"""Pulled models in one checksummed file, to carry to an offline machine."""

import io
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.files import naming_failures, replacing
from deltaknn_cli.core.pretrained import models_home
from deltaknn_cli.engines.model_files import PulledModel, pulled_models, sha256

MANIFEST = "deltaknn-bundle.json"


def pack(models: Sequence[PulledModel], destination: Path) -> None:
    """Writes the models' files to one tar file, with a checksum for each."""
    files = {
        file.relative_to(models_home()).as_posix(): file for model in models for file in model.files
    }
    manifest = msgspec.json.encode({name: sha256(file) for name, file in files.items()})
    entry = tarfile.TarInfo(MANIFEST)
    entry.size = len(manifest)
    with (
        replacing(destination, mode=0o666) as draft,
        tarfile.open(draft, "w", dereference=True) as archive,
    ):
        archive.addfile(entry, io.BytesIO(manifest))
        for name, file in files.items():
            archive.add(file, name)


def install(bundle: Path) -> list[PulledModel]:
    """Unpacks a bundle among the pulled models, but only if every file matches its checksum."""
    home = models_home()
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        names = _unpack(bundle, Path(scratch))
        # A checkpoint counts as present once its config is, so the weights go first.
        for name in sorted(names, key=lambda name: name.endswith(".json")):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(home / name)
    installed = {home / name for name in names}
    return [model for model in pulled_models() if installed.intersection(model.files)]


def _unpack(bundle: Path, folder: Path) -> list[str]:
    try:
        with tarfile.open(bundle, "r:") as archive:
            manifest = _extract(archive, MANIFEST, folder).read_bytes()
            checksums = msgspec.json.decode(manifest, type=dict[str, str])
            for name, checksum in checksums.items():
                if sha256(_extract(archive, name, folder)) != checksum:
                    raise _damaged(bundle, f"{name} does not match its checksum")
    except (tarfile.TarError, KeyError, msgspec.DecodeError) as error:
        raise _damaged(bundle, "it is cut short, or is another kind of file") from error
    return list(checksums)


def _extract(archive: tarfile.TarFile, name: str, folder: Path) -> Path:
    """Copies one file out of the archive, and refuses a name that leads outside the folder.

    `archive.extract` would do, but Debian 12's Python 3.11.2 lacks its safety filter.
    """
    member, target = archive.getmember(name), folder / name
    inside = not Path(name).anchor and ".." not in Path(name).parts
    if not (member.isfile() and inside and (source := archive.extractfile(member))):
        raise tarfile.ExtractError(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    with naming_failures(models_home() / name), target.open("wb") as file:
        shutil.copyfileobj(source, file)
    return target


def _damaged(bundle: Path, cause: str) -> DeltaKnnError:
    return DeltaKnnError(
        f"{bundle} is not a whole model bundle: {cause}. Nothing was installed.",
        "Copy it again, or make it again with `deltaknn models bundle`.",
    )
