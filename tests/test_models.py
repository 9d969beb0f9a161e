import hashlib
import io
import json
import tarfile
from pathlib import Path

import huggingface_hub
import pytest

from tests.cohort import cohort

SHARDS = ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]


@pytest.fixture
def hub(monkeypatch):
    """A hub with one repository, which holds a model in two shards."""
    asked = []

    def download(repository, local_dir, allow_patterns, **_):
        asked.append((repository, *allow_patterns))
        if repository != "lab/split":
            raise OSError("404 Repository not found")
        local_dir.mkdir(parents=True, exist_ok=True)
        for name in set(allow_patterns) & set(SHARDS):
            (local_dir / name).write_bytes(f"GGUF {name}".encode())

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return asked


def names(result):
    return [model["name"] for model in result["models"]]


def test_every_shard_is_pulled_once_and_is_part_of_the_recipe(cli, engine, hub):
    name = f"lab/split:{SHARDS[0]}"
    [pulled] = cli.json("models", "pull", name)["models"]
    cli("models", "pull", name)
    assert hub == [("lab/split", *SHARDS)] and name in names(cli.json("models", "list"))
    cli.ingest(cohort(2))
    cli("build-matrix", "--model", name)
    Path(pulled["path"]).with_name(SHARDS[1]).write_bytes(b"GGUF other")
    assert cli.json("build-matrix")["calls_reused"] == 0


def test_a_failed_pull_leaves_no_model(cli, hub):
    assert "404" in cli.fails("models", "pull", "llama-3.1-8b")
    assert hub[0][1] == "Meta-Llama-3.1-8B-Instruct-Q4_K_M.gguf"
    assert "has no GGUF file" in cli.fails("models", "pull", "lab/split:absent.gguf")
    assert "no safetensors" in cli.fails("models", "pull", "lab/split")
    assert cli.json("models", "list") == {"models": []}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data.replace(b"GGUF scripted", b"GGUF SCRIPTED"), "checksum"),
        (lambda data: data[:2600], "cut short"),
        (lambda data: b"not a bundle", "another kind of file"),
    ],
)
def test_only_a_whole_bundle_is_installed(cli, engine, monkeypatch, damage, cause):
    packed = names(cli.json("models", "bundle", "whole.tar"))
    Path("damaged.tar").write_bytes(damage(Path("whole.tar").read_bytes()))
    monkeypatch.setenv("DELTAKNN_HOME", "elsewhere")
    assert cause in cli.fails("models", "install", "damaged.tar")
    assert cli.json("models", "list") == {"models": []}
    assert names(cli.json("models", "install", "whole.tar")) == packed and len(packed) == 2


@pytest.mark.parametrize("name", ["../outside.gguf", "{folder}/outside.gguf"])
def test_a_bundle_writes_nothing_outside_the_models_folder(cli, tmp_path, name):
    name = name.format(folder=tmp_path)
    manifest = json.dumps({name: hashlib.sha256(b"GGUF").hexdigest()}).encode()
    with tarfile.open("odd.tar", "w") as archive:
        for member, content in (("deltaknn-bundle.json", manifest), (name, b"GGUF")):
            entry = tarfile.TarInfo(member)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    assert "not a whole model bundle" in cli.fails("models", "install", "odd.tar")
    assert not list(tmp_path.rglob("outside.gguf"))
