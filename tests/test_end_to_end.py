"""The whole job on the real models."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.cohort import cohort, write_csv
from tests.conftest import REAL_MODELS, ROOT


def test_the_job_runs_from_a_bundle_with_no_network(
    cli, smollm, minilm, whisper, unshare, monkeypatch
):
    with monkeypatch.context() as connected:
        connected.setenv("DELTAKNN_HOME", str(REAL_MODELS))
        cli("models", "bundle", "models.tar", "smollm2-135m", "all-MiniLM-L6-v2", "whisper-tiny")
    write_csv("cohort.csv", cohort(4, words=3))
    Path("new.txt").write_text("The boy is, um, on the stool.")
    commands = {
        "ingest cohort.csv": 0,
        "build-matrix --model smollm2-135m": 1,
        "models install models.tar": 0,
        "build-matrix --prompt 1 --embedder all-MiniLM-L6-v2 --gpu-layers 0": 0,
        "classify new.txt --shots 2 --details --report new.html": 0,
        "evaluate --folds 2 --shots 2 --methods cone,delta-knn,lr --report r.html": 0,
        f"classify '{ROOT}/sample_data/audio/interview.flac' --shots 2 --no-rationale --details": 0,
        "doctor": 0,
    }
    ran = subprocess.run(
        [*unshare, "--net", sys.executable, "-m", "tests.offline", *commands],
        env=os.environ | {"PYTHONPATH": str(ROOT), "HF_HOME": "no-hub-cache"},
        capture_output=True,
        text=True,
    )
    statuses = list(map(int, re.findall(r"^status (\d+)$", ran.stdout, re.MULTILINE)))
    assert statuses == list(commands.values()), ran.stderr
    assert "Fillers per 100 words" in ran.stdout and "on CPU" in ran.stderr
    assert "words a minute" in " ".join(ran.stdout.lower().split())
    for large in ("models.tar", "home/smollm2-135m.gguf"):
        Path(large).unlink()


def stored_replies(store):
    with closing(sqlite3.connect(store, timeout=60)) as connection:
        return connection.execute("SELECT count(*) FROM replies").fetchone()[0]


def test_a_real_build_stopped_twice_equals_an_unbroken_one_to_the_bit(cli, smollm):
    words = (
        "build-matrix",
        "--resume",
        "--model",
        smollm,
        "--embedder",
        "llm:mean:0",
        "--prompt",
        1,
        # Slow enough on any machine to be stopped twice.
        *("--gpu-layers", 0, "--threads", 1),
    )
    for store in ("whole.db", "deltaknn.db"):
        cli.ingest(cohort(7, words=6), "--db", store)
    cli(*words, "--db", "whole.db")
    for stop, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        before = stored_replies("deltaknn.db")
        with cli.spawn(*words, module="deltaknn_cli") as build:
            while build.poll() is None and stored_replies("deltaknn.db") == before:
                time.sleep(0.02)
            build.send_signal(stop)
            assert build.wait() == status
            assert ("build-matrix --resume" in build.stderr.read()) == (stop == signal.SIGINT)
    kept = stored_replies("deltaknn.db")
    assert cli.json(*words)["calls_computed"] == 49 - kept > 0
    assert cli.matrix() == cli.matrix("--db", "whole.db")


@pytest.mark.parametrize("words", [["--help"], ["status"]])
def test_looking_around_loads_no_heavy_library(cli, built, words):
    command = [sys.executable, "-X", "importtime", "-m", "deltaknn_cli", *words]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded and not loaded & {"torch", "llama_cpp", "sklearn", "matplotlib"}
