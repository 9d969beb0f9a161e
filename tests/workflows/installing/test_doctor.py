"""`doctor`, and its trial of a model."""

import re
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from deltaknn_cli import api
from deltaknn_cli.engines import memory
from deltaknn_cli.engines.llama import layers
from deltaknn_cli.engines.llama.cache import KvCache
from deltaknn_cli.workflows.installing import checkup
from tests.cohort import cohort, write_csv
from tests.tiny_gguf import tiny_gguf

INSTALLATION = ["build", "device", "memory", "model", "best", "torch", "embedder", "parser"]
INSTALLATION += ["speech", "store"]
TRIAL = ["layers", "template", "labels", "batching", "speed", "in use", "matrix", "states"]
TRY = "doctor", "--model", "m.gguf", "--threads", 1


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Whatever is timed takes a minute."""
    monkeypatch.setattr(checkup, "time", SimpleNamespace(perf_counter=count(step=60).__next__))


def by_name(result):
    return {check["name"]: check for check in result["checks"]}


def test_each_thing_amiss_gets_a_fix(cli):
    checks = by_name(cli.json("doctor", "--embedder", "absent"))
    assert list(checks) == INSTALLATION
    assert "models pull" in checks["model"]["fix"] and "ingest" in checks["store"]["fix"]
    assert "models pull" in checks["embedder"]["fix"]
    assert by_name(api.open_store().doctor())["embedder"]["state"] == "ok"
    Path("m.gguf").write_bytes(tiny_gguf(Path("whole.gguf")).read_bytes()[:-5000])
    assert "not a usable GGUF" in cli(*TRY, status=1).stdout


@pytest.mark.parametrize("architecture", ["llama", "lfm2"])
def test_a_named_model_is_tried_on_the_dataset_and_nothing_is_quoted(cli, architecture):
    tiny_gguf("m.gguf", architecture=architecture)
    cli.ingest(rows := cohort(8))
    checks = by_name(result := cli.json(*TRY, "--gpu-layers", 0))
    assert list(checks) == INSTALLATION + TRIAL
    assert checks["layers"]["finding"].startswith(f"2 on CPU (architecture {architecture}")
    assert checks["template"]["finding"].endswith("'[assistant]Answer:'")
    assert checks["labels"]["finding"].startswith("'d', 'h' hold")
    assert checks["batching"]["state"] == checks["states"]["state"] == "ok"
    # 64 replies and 9 contexts, at four a minute.
    assert checks["matrix"]["finding"].endswith("8 texts: 64 calls to come, about 18 minutes")
    assert not any(row["text"][:15] in str(result) for row in rows)
    assert not cli.json("status")["datasets"][0]["builds"]


def test_stored_replies_are_not_forecast(cli):
    tiny_gguf("m.gguf")
    cli.ingest(cohort(2))
    cli("build-matrix", "--model", "m.gguf", "--prompt", 1, "--threads", 1)
    assert "every reply is stored" in cli(*TRY).stdout


def test_with_no_store_the_samples_stand_in(cli):
    tiny_gguf("m.gguf")
    assert "108 texts as long as the samples: 11,664 calls" in cli(*TRY).stdout
    assert not list(Path().glob("*.db"))


def test_a_machine_that_mixes_up_a_batch_fails(cli, monkeypatch):
    tiny_gguf("m.gguf")
    decode = KvCache.decode
    monkeypatch.setattr(
        KvCache,
        "decode",
        lambda *arguments: [logits * len(arguments[1]) ** 3 for logits in decode(*arguments)],
    )
    assert re.search("problem +batching", cli(*TRY, status=1).stdout)


def test_a_template_that_cannot_show_turns_fails_with_the_way_round(cli):
    tiny_gguf("m.gguf", "{{ messages[-1].content }}[assistant]")
    assert re.search(r"problem +template.*\s+.*--layout system", cli(*TRY, status=1).stdout)


def test_a_model_that_hides_its_states_is_still_usable(cli, monkeypatch):
    tiny_gguf("m.gguf")
    monkeypatch.setitem(layers.BLOCK_OUTPUTS, "llama", "absent")
    assert re.search("to do +states +llama.cpp does not show", cli(*TRY).stdout)


@pytest.mark.skipif(not memory.OWN_GROUPS.exists(), reason="needs Linux")
@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/job", "memory/job/memory.limit_in_bytes")],
)
def test_a_cluster_job_has_only_its_own_memory(cli, tmp_path, monkeypatch, line, file):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text("1000000000\n")
    Path("own").write_text(line)
    monkeypatch.setattr(memory, "OWN_GROUPS", Path("own"))
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    check = by_name(cli.json("doctor"))["memory"]
    assert check["state"] == "to do" and re.match(r"0\.\d GB", check["finding"])


@pytest.mark.parametrize("folder", ["OneDrive - A University", "Dropbox (Lab)", "My Drive"])
def test_no_store_is_made_unasked_in_a_synced_folder(cli, monkeypatch, folder):
    Path(folder, "study").mkdir(parents=True)
    monkeypatch.chdir(Path(folder, "study"))
    table = write_csv("a.csv", cohort(4))
    assert "to its servers" in cli.fails("ingest", table) and not list(Path().glob("*.db"))
    cli("ingest", table, "--db", "here.db")
    assert "to its servers" in by_name(cli.json("doctor", "--db", "here.db"))["store"]["finding"]
