import hashlib
import io
import json
import re
import tarfile
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import file_download

from deltaknn_cli import api
from deltaknn_cli.core.pretrained import SPEECH_MODELS, checkpoint_folder
from deltaknn_cli.core.settings import DEFAULT_EMBEDDER, MethodSettings
from deltaknn_cli.engines import hub as downloads
from deltaknn_cli.engines import model_files
from deltaknn_cli.engines.model_files import KNOWN_MODELS
from deltaknn_cli.workflows.installing import model_choice
from tests.cohort import cohort

SHARDS = ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"]


@pytest.fixture
def hub(monkeypatch):
    """A hub with one repository, which holds a model in two shards."""
    asked = []

    def listing(_api, repository, revision, **_):
        asked.append((repository, revision))
        if repository != "lab/split":
            raise OSError("404 Repository not found")
        files = [SimpleNamespace(rfilename=name, size=len(f"GGUF {name}")) for name in SHARDS]
        return SimpleNamespace(sha="abc", siblings=files)

    def get(url, file, resume_size, **_):
        file.write(f"GGUF {url.rpartition('/')[2]}".encode()[resume_size:])

    monkeypatch.setattr(huggingface_hub.HfApi, "model_info", listing)
    monkeypatch.setattr(file_download, "http_get", get)
    return asked


def names(result):
    return [model["name"] for model in result["models"]]


def test_every_shard_is_pulled_once_and_is_part_of_the_recipe(cli, engine, hub):
    name = f"lab/split:{SHARDS[0]}"
    [pulled] = cli.json("models", "pull", name)["models"]
    cli("models", "pull", name)
    assert hub == [("lab/split", None)] and name in names(cli.json("models", "list"))
    cli.ingest(cohort(2))
    cli("build-matrix", "--model", name)
    Path(pulled["path"]).with_name(SHARDS[1]).write_bytes(b"GGUF other")
    assert cli.json("build-matrix")["calls_reused"] == 0


def test_a_failed_pull_leaves_no_model(cli, hub):
    assert "404" in cli.fails("models", "pull", "llama-3.1-8b")
    assert hub[0][0] == "bartowski/Meta-Llama-3.1-8B-Instruct-GGUF"
    assert "has no GGUF file" in cli.fails("models", "pull", "lab/split:absent.gguf")
    assert "no safetensors" in cli.fails("models", "pull", "lab/split")
    assert cli.json("models", "list")["models"] == []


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
    assert cli.json("models", "list")["models"] == []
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
    assert lab.models_bundle("models.tar")["models"] == cli.json("models", "list")["models"]
    monkeypatch.setenv("DELTAKNN_HOME", "elsewhere")
    assert names(lab.models_install("models.tar")) == names(lab.models_list()) != []


def test_a_broken_download_goes_on_where_it_stopped(cli, monkeypatch):
    wanted = "HuggingFaceTB/SmolLM2-135M-Instruct", ["merges.txt"]
    file = downloads._download(*wanted) / "merges.txt"
    whole = file.read_bytes()
    # Were the start fetched again, the marks would be gone.
    file.write_bytes(b"#" * 1000)
    downloads._download(*wanted)
    assert file.read_bytes() == b"#" * 1000 + whole[1000:]
    assert list(file.parent.iterdir()) == [file]


def test_with_no_network_the_error_says_so(cli, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert "Check the connection" in cli.fails("models", "pull", "smollm2-360m")


@pytest.mark.parametrize(("room", "best"), [(8e9, "llama-3.1-8b"), (4e9, "smollm2-360m")])
def test_the_best_pulled_model_that_fits_is_the_default(cli, monkeypatch, room, best):
    monkeypatch.setattr(model_files, "memory_for_models", lambda: room)
    model_files.models_home().mkdir(parents=True, exist_ok=True)
    for name in ("smollm2-135m", "smollm2-360m", "llama-3.1-8b"):
        model_files.pulled_path(name).touch()
    assert model_files.locate(None).name == best == cli.json("models", "list")["choice"]["best"]
    model_files.pulled_path("our-own").touch()
    with pytest.raises(api.DeltaKnnError, match="Several models"):
        model_files.locate(None)


def test_the_forecast_is_of_the_dataset(cli, monkeypatch):
    monkeypatch.setattr(model_choice, "_operations_a_second", lambda: 1e9)
    cli.ingest(rows := cohort(10))
    choice = cli.json("models", "list")["choice"]
    tokens = 11 * sum(len(row["text"]) / 4 + 10 for row in rows)
    assert choice["texts"] == 10
    assert choice["forecasts"][0]["seconds"] == pytest.approx(14 * tokens, rel=0.05)
