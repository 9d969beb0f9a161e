import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from typer.testing import CliRunner

from deltaknn_cli.cli.main import app
from deltaknn_cli.engines import hub
from deltaknn_cli.workflows.resources import model_sources
from tests.cohort import cohort, write_csv
from tests.scripted import BagOfWords, ScriptedEngine, install_fake_files

ROOT = Path(__file__).parent.parent
REAL_MODELS = ROOT / ".tools" / "models"

# On these tiny tensors torch's threads only wait for each other, for minutes if a core is busy.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


class Cli:
    """Runs commands in this process, in a scratch folder, on a real SQLite file."""

    def __call__(self, *words, status=0, input=None):
        result = CliRunner().invoke(app, list(map(str, words)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *words):
        return json.loads(self(*words, "--json").stdout)

    def fails(self, *words, status=1):
        """The message of a command that must fail, and print no result."""
        result = self(*words, status=status)
        assert not result.stdout
        return result.stderr

    def ingest(self, rows, *words):
        return self.json("ingest", write_csv("cohort.csv", rows), *words)

    def matrix(self, *words):
        self("export", "matrix", "exported.csv", *words)
        return Path("exported.csv").read_text(encoding="utf-8")

    def spawn(self, *words, module="tests.scripted", **environment):
        return subprocess.Popen(
            [sys.executable, "-m", module, *map(str, words)],
            env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background jobs ignore Ctrl-C, and so would their children.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )


def on_screen(result):
    """What a command printed, as one line, less a panel's sides."""
    return " ".join(result.stdout.replace("│", " ").split())


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("DELTAKNN_DB", "DELTAKNN_MODEL", "DELTAKNN_EMBEDDER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DELTAKNN_HOME", str(tmp_path / "home"))
    return Cli()


@pytest.fixture
def embedder(cli, tmp_path, monkeypatch):
    """Puts a scripted embedder in place of the real one."""
    install_fake_files(tmp_path / "home")
    scripted = BagOfWords()
    monkeypatch.setattr(model_sources, "load_embedder", lambda *_: scripted)
    return scripted


@pytest.fixture
def engine(embedder, monkeypatch):
    """Puts a scripted model in place of the real one."""
    scripted = ScriptedEngine()
    monkeypatch.setattr(model_sources, "load_engine", lambda *_: scripted)
    return scripted


@pytest.fixture
def built(cli, engine):
    """A store of 12 texts with its matrix and no screener, and `new.txt`. Gives the rows."""
    rows = cohort(12)
    cli.ingest(rows)
    cli("build-matrix", "--no-fit")
    Path("new.txt").write_text("The um boy is uh on the um zebrawood thing.")
    engine.calls.clear()
    return rows


def pulled(name):
    """Downloaded once, by whichever test process asks first, and kept between runs."""
    with FileLock(REAL_MODELS.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
        patch.setenv("DELTAKNN_HOME", str(REAL_MODELS))
        return hub.pull(name).path


@pytest.fixture(scope="session")
def smollm_checkpoint():
    return pulled("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def smollm(smollm_checkpoint):
    return pulled("smollm2-135m")


@pytest.fixture(scope="session")
def minilm():
    return pulled("all-MiniLM-L6-v2")


@pytest.fixture(scope="session")
def pulled_parser():
    return pulled("en_core_web_sm")


@pytest.fixture
def parser(cli, pulled_parser, tmp_path):
    """Puts the real parser among this test's models."""
    (folder := tmp_path / "home" / "parsers").mkdir(parents=True)
    (folder / pulled_parser.name).symlink_to(pulled_parser)


@pytest.fixture(scope="session")
def whisper():
    return pulled("whisper-tiny")


@pytest.fixture(scope="session")
def unshare():
    """The words that run a command in namespaces of its own."""
    words = ["unshare", "--map-root-user"]
    if not shutil.which("unshare") or subprocess.run([*words, "--net", "true"]).returncode:
        pytest.skip("needs Linux namespaces")
    return words
