"""The tool's own cost on large cohorts, with the tests' scripted model in place of a real one.

    python -m benchmarks.scale [--texts 5000]

Each command is a process of its own, so start-up counts.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.cohort import cohort, write_csv
from tests.scripted import install_fake_files

ROOT = Path(__file__).resolve().parent.parent
WORDS, EMBEDDING_WIDTH = 120, 768
COMMANDS = (
    "ingest cohort.csv",
    "build-matrix --resume",
    "status",
    "status --matrix",
    "classify new.txt",
    "classify new-200.csv",
    "evaluate --methods delta-knn,knn-vote --report report.html",
    "export matrix matrix.csv",
    "import matrix matrix.csv",
)
FILES = ("deltaknn.db", "report.html", "matrix.csv")


def measure(command):
    environment = {
        "DELTAKNN_HOME": str(Path.cwd()),
        "DELTAKNN_DB": "deltaknn.db",
        "PYTHONPATH": str(ROOT),
        "SCRIPTED_WIDTH": str(EMBEDDING_WIDTH),
    }
    words = [sys.executable, "-m", "tests.scripted", *command.split()]
    started = time.perf_counter()
    with Path("log").open("w") as log:
        process = subprocess.Popen(words, env=os.environ | environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`{command}` failed:\n{Path('log').read_text()}")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(f"{command:60}{seconds:6.1f} s{cpu:6.1f} s of CPU{megabytes:6.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=5000)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch, chdir(scratch):
        install_fake_files(Path.cwd())
        write_csv("cohort.csv", cohort(given.texts, words=WORDS))
        new = cohort(200, seed=1, prefix="new", words=WORDS)
        write_csv("new-200.csv", new)
        Path("new.txt").write_text(new[0]["text"])
        for command in COMMANDS:
            measure(command)
        for name in FILES:
            print(f"{name:60}{Path(name).stat().st_size / 1e6:6.1f} MB")
        print(f"Load average: {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
