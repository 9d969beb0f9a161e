import hashlib
import io
import json
import re
import tarfile
from pathlib import Path

import huggingface_hub
import pytest

from deltaknn_cli import api
from deltaknn_cli.core.pretrained import SPEECH_MODELS, checkpoint_folder
from deltaknn_cli.core.settings import DEFAULT_EMBEDDER, MethodSettings
from deltaknn_cli.engines.model_files import KNOWN_MODELS
from tests.cohort import cohort

SHARDS = ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]


@pytest.fixture
def hub(monkeypatch):
    """A hub with one repository, which holds a model in two shards."""
    asked = []

    def download(repository, local_dir, allow_patterns, revision, **_):
        asked.append((repository, *allow_patterns, revision))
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
    assert hub == [("lab/split", *SHARDS, None)] and name in names(cli.json("models", "list"))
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


def test_every_model_that_the_tool_names_is_pulled_at_a_fixed_revision(cli, hub):
    tuned = MethodSettings.bert_model, MethodSettings.lora_model
    for name in (*KNOWN_MODELS, *SPEECH_MODELS, *tuned, DEFAULT_EMBEDDER, "all-MiniLM-L6-v2"):
        cli.fails("models", "pull", name)
        assert re.fullmatch("[0-9a-f]{40}", hub.pop()[-1])
    assert "today's version" in cli("models", "pull", f"lab/split:{SHARDS[0]}").stderr


@pytest.mark.parametrize("weights", ["model.safetensors", "model.safetensors.index.json"])
def test_a_checkpoint_is_found_in_the_hubs_own_cache(cli, tmp_path, monkeypatch, weights):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    cached = tmp_path / "models--lab--large"
    for name, content in (("refs/main", "abc"), (f"snapshots/abc/{weights}", "")):
        (cached / name).parent.mkdir(parents=True)
        (cached / name).write_text(content)
    assert checkpoint_folder("lab/large") == cached / "snapshots/abc"


def test_python_carries_models_as_the_commands_do(cli, engine, hub, monkeypatch):
    lab = api.open_store()
    assert names(lab.models_pull(f"lab/split:{SHARDS[0]}")) == [f"lab/split:{SHARDS[0]}"]
    with pytest.raises(api.DeltaKnnError, match=r"models\.tar"):
        lab.models_bundle("models.zip")
    assert lab.models_bundle("models.tar") == lab.models_list() == cli.json("models", "list")
    monkeypatch.setenv("DELTAKNN_HOME", "elsewhere")
    assert names(lab.models_install("models.tar")) == names(lab.models_list()) != []
