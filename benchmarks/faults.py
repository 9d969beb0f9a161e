"""Kills every command that writes, fills its disk, and checks that nothing is lost.

    python -m benchmarks.faults --kills 1000 --full-disks 50 --restores 20

Commands run with the scripted model, each in a fork of this process. Every other kill waits for a
write to be under way. Full disks are real ones, and need Linux namespaces.
"""

import argparse
import gc
import io
import json
import multiprocessing
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from functools import cached_property
from itertools import cycle
from pathlib import Path

from typer.main import get_command

from deltaknn_cli.cli.main import app
from deltaknn_cli.workflows.resources import model_sources
from deltaknn_cli.workflows.transcribing.transcribe import Transcriber
from tests.cohort import cohort, write_csv
from tests.scripted import BagOfWords, ScriptedEngine, install_fake_files
from tests.workflows.transcribing.conftest import INTERVIEW, ScriptedRecogniser, record

ROOT = Path(__file__).resolve().parent.parent
CLI = get_command(app)
ROWS = cohort(12)
WITNESS = ROWS[5]
"""Is forgotten after every fault, to find unknown copies. The first format's store has them too."""

BUILT = ["ingest cohort.csv", "build-matrix"]
SHARDS = ["ingest cohort.csv", "backup a.db", "build-matrix --db a.db"]
FITTED = [*BUILT, "fit clinic --methods probe"]
SHAREABLE = ["ingest many.csv", "fit clinic --shareable --methods lr"]
OUTPUTS = "--output out.csv --report out.html"
CASES = {
    "ingest cohort.csv": [],
    "ingest changed.csv --replace": [*BUILT, "ingest --from-dataset train --dataset derived"],
    "build-matrix --resume": ["ingest cohort.csv"],
    "build-matrix": [*BUILT, "backup a.db", "ingest more.csv"],
    "forget s03 --yes": [*SHAREABLE, "backup a.db", "export screener out.screener"],
    "forget s03 --dataset train --yes": [*BUILT, "ingest namesakes.csv --dataset other"],
    "readmit s03": [*BUILT, "forget s03 --yes"],
    "backup a.db": BUILT,
    "restore a.db --yes": [*FITTED, "backup a.db", "forget s03 --yes"],
    "merge a.db": SHARDS,
    "merge a.db --db merged.db": [*SHARDS, "forget s03 --yes"],
    "status --db old.db": [],
    "fit clinic --methods delta-knn,probe --replace": FITTED,
    "export screener out.screener": SHAREABLE,
    "history s03 --method delta-knn --output out.csv --figures figures": BUILT,
    f"classify more.csv {OUTPUTS}": BUILT,
    f"evaluate --methods delta-knn --folds 2 {OUTPUTS}": BUILT,
    "study k --values 1,3 --methods delta-knn --folds 2 --output out.csv": BUILT,
    "import matrix out.csv": [*BUILT, "export matrix out.csv"],
    "export matrix out.csv": BUILT,
    "export features out.csv": BUILT,
    "export norms out.norms": ["ingest many.csv"],
    "measure cohort.csv --output out.csv": ["ingest cohort.csv"],
    "compare --output out.csv": ["ingest many.csv"],
    "export task task.toml": [],
    "transcribe in --output out": ["ingest cohort.csv"],
    "models bundle out.tar": [],
    "models install out.tar": ["models bundle out.tar"],
}
"""Each command, and those that come before it."""
SLOW, SPARED = ("fit", "history", "evaluate"), 6
"""These take twenty times as long as the others, so they get one fault in this many rounds."""

ALL_OR_NOTHING = [
    "SELECT name, label, participant, digest FROM documents JOIN texts ON id = text_id",
    "SELECT count(*) FROM imported_cells",
    "SELECT count(*) FROM withdrawals",
    "SELECT document, field, old, new FROM changes",
    "SELECT name, content FROM screeners",
]
REPLIES = """
    SELECT c.digest, p.digest, run, t.digest, score FROM replies
    JOIN contexts c ON c.id = context_id JOIN recipes p ON p.id = recipe_id
    JOIN texts t ON t.id = target_id
"""
MODEL = Path("home/scripted.gguf")
MID_WRITE = Counter()


def deltaknn(command):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = CLI.main(command.split(), "deltaknn", standalone_mode=False) or 0
    return subprocess.CompletedProcess(command, status, out.getvalue(), err.getvalue())


def succeed(command):
    result = deltaknn(command)
    assert result.returncode == 0, f"`{command}` failed: {result.stderr}"
    return result


def contents_of_store(path):
    """The facts that change together, and the replies, which come a row at a time."""
    with closing(sqlite3.connect(path)) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)], f"{path} is damaged"
        assert not store.execute("PRAGMA foreign_key_check").fetchall(), f"{path} has orphans"
        tables = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
        if not tables or not store.execute("SELECT * FROM documents").fetchall():
            return None, set()
        queries = ALL_OR_NOTHING if "screeners" in tables else ALL_OR_NOTHING[:2]
        return [set(store.execute(each)) for each in queries], set(store.execute(REPLIES))


def contents():
    """Of each file, but drafts and the dated copies."""
    found = {}
    for path in Path().rglob("[!.]*"):
        if path.suffix == ".db" and "." not in path.stem:
            found[path.name] = contents_of_store(path)
        elif path.suffix in (".html", ".pdf", ".svg", ".tar"):
            # These hold the time of day, or random names.
            found[path.name] = (path.stat().st_size // 512, path.read_bytes()[-6:]), set()
        elif path.suffix in (".csv", ".toml", ".cha", ".png", ".screener") or path == MODEL:
            found[path.name] = path.read_bytes(), set()
    return found


class Case:
    def __init__(self, command, scratch):
        self.command = command
        self._work = scratch / "work"
        self._template = scratch / "template"

    @contextmanager
    def prepared(self):
        """Also runs the command once undisturbed, to learn what it does and how long it takes."""
        self._work.mkdir()
        os.environ["DELTAKNN_HOME"] = str(self._work / "home")
        with chdir(self._work):
            install_fake_files(self._work / "home")
            write_csv("cohort.csv", ROWS)
            write_csv("changed.csv", [ROWS[0] | {"text": "Other words."}, ROWS[1] | {"label": "P"}])
            write_csv("namesakes.csv", cohort(4, seed=2))
            write_csv("many.csv", cohort(60))
            write_csv("more.csv", cohort(2, seed=1, prefix="m"))
            for name in ("a", "b"):
                record(f"in/{name}.wav", f"{INTERVIEW}2 20 {name}")
            (speech_model := Path("home/checkpoints/openai--whisper-small")).mkdir()
            (speech_model / "config.json").write_text("{}")
            for earlier in ("out.csv", "out.html", "out.tar", "out.screener"):
                Path(earlier).write_text("An earlier result.")
            if "old.db" in self.command:
                shutil.copy(ROOT / "tests/stores/format-0001.sqlite", "old.db")
            for command in CASES[self.command]:
                succeed(command)
            if "install" in self.command:
                MODEL.write_bytes(b"GGUF earlier")
            shutil.copytree(self._work, self._template)
            self.before = contents()
            succeed(self.command)
            self.after = contents()
            # Else each fork's collector would copy all of this process's memory.
            gc.freeze()
            yield self
        shutil.rmtree(self._work)
        shutil.rmtree(self._template)

    def start(self, room=None):
        self._reset_to(self._template)
        self._full = room is not None
        if self._full:
            Path("ballast").write_bytes(bytes(shutil.disk_usage(".").free - room))
        child = multiprocessing.get_context("fork").Process(target=self._run, args=[room])
        # Python would swallow a Ctrl-C that came while it was still forking.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        child.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        return child

    def _run(self, room):
        """Exits with 0 if the command finished, and with 3 if it said what went wrong."""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if room is None:
            sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        result = deltaknn(self.command)
        named = re.search(r"\w\.[a-z]{2,8}\b", result.stderr)
        sys.exit(3 if result.returncode == 1 and named else result.returncode)

    @cached_property
    def seconds(self):
        child, started = self.start(), time.perf_counter()
        child.join()
        return time.perf_counter() - started

    def interrupt(self, chance, wait_for=None):
        """Whether the command was stopped before it finished."""
        delay = chance.uniform(0, self.seconds)
        child = self.start()
        child.join(delay)
        while wait_for and child.is_alive() and not wait_for():
            time.sleep(0.0002)
        if child.is_alive():
            os.kill(child.pid, chance.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
        child.join(60)
        assert not child.is_alive(), "it went on after the signal"
        return child.exitcode != 0

    def check(self):
        """Each check starts from what the fault left, journals and all."""
        shutil.copytree(self._work, left := self._work.with_name("left"))
        try:
            now = self._check_whole()
            if now != self.after:
                self._reset_to(left)
                succeed(self.command)
                assert contents() == self.after, "running it again gave another result"
            self._reset_to(left)
            self._check_that_forget_knows_every_copy(now)
        finally:
            shutil.rmtree(left)

    def _reset_to(self, folder):
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(folder, self._work, dirs_exist_ok=True)

    def _check_whole(self):
        now = contents()
        for name in {*self.before, *self.after, *now}:
            (old, had), (facts, has), (new, will_have) = (
                each.get(name, (None, set())) for each in (self.before, now, self.after)
            )
            assert facts in (old, new), f"{name} is neither as it was nor as it should be"
            assert had & will_have <= has <= had | will_have, f"{name} lost or invented a reply"
        # On a full disk, `transcribe` warns that it could not list a file, and goes on.
        if (transcripts := {str(p.resolve()) for p in Path().glob("out/*.cha")}) and not self._full:
            with closing(sqlite3.connect("deltaknn.db")) as store:
                listed = {path for (path,) in store.execute("SELECT path FROM written_files")}
            assert transcripts <= listed, "a transcript is unknown to forget"
        return now

    def _check_that_forget_knows_every_copy(self, now):
        store = "old.db" if "old.db" in now else "deltaknn.db"
        if not now.get(store, [None])[0]:
            return
        word = WITNESS["text"].split()[-1].encode()
        result = json.loads(succeed(f"forget {WITNESS['id']} --yes --json --db {store}").stdout)
        known = {"cohort.csv", "many.csv", *(Path(path).name for path in result["backups"])}
        for path in Path().iterdir():
            if path.is_file() and path.name not in known:
                assert word not in path.read_bytes(), f"{path} is a copy unknown to forget"


def writing():
    try:
        patterns = ("*-journal", "*.unfinished", "*/*.unfinished")
        return any(path.stat().st_size for each in patterns for path in Path().glob(each))
    except FileNotFoundError:
        return False


def journal_is_live():
    """SQLite starts the journal with zeros, and marks it just before it changes the store."""
    try:
        return any(Path("deltaknn.db-journal").read_bytes()[:8])
    except FileNotFoundError:
        return False


def kill(case, chance):
    if stopped := case.interrupt(chance, chance.choice([writing, None])):
        MID_WRITE[case.command] += writing()
        case.check()
    return stopped


def fill_disk(case, chance):
    child = case.start(room=int(2 ** chance.uniform(0, 7) - 1) * 4096)
    child.join()
    assert child.exitcode in (0, 3), "it failed without naming the file"
    Path("ballast").unlink()
    case.check()
    return child.exitcode == 3


def restore_after_kill(case, chance):
    if not (case.interrupt(chance, journal_is_live) and journal_is_live()):
        return False
    succeed("restore a.db --yes")
    assert contents_of_store("deltaknn.db") == case.before["a.db"], "the restored store differs"
    [aside] = Path().glob("deltaknn.before-restore.*.db")
    assert contents_of_store(aside)[1] >= case.before["deltaknn.db"][1], "the old one lost replies"
    return True


def inflict(fault, times, commands, scratch, seed):
    """Gives how many faults did harm. Those that miss the command are not counted."""
    chance, harmful = random.Random(seed), 0
    everything = chance.sample(commands, len(commands))
    quick = [each for each in everything if not each.startswith(SLOW)]
    order = cycle([*everything, *quick * (SPARED - 1)])
    for command, wanted in Counter(next(order) for _ in range(times)).items():
        with Case(command, scratch).prepared() as case:
            struck = 0
            while struck < wanted:
                try:
                    struck += fault(case, chance)
                except AssertionError as error:
                    print(f"HARM  {fault.__name__}, {command}: {error}")
                    struck, harmful = struck + 1, harmful + 1
        print(f"{wanted:5} {fault.__name__}: {command}", flush=True)
    during = f", {MID_WRITE.total()} left a write unfinished" if fault is kill else ""
    print(f"{fault.__name__}: {times} times{during}, {harmful} did harm", flush=True)
    return harmful


def on_a_small_disk(disk, *arguments):
    script = 'mount -t tmpfs -o size=8m none "$0" && exec "$@" --disk "$0"'
    again = [sys.executable, "-m", "benchmarks.faults", *map(str, arguments)]
    namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, disk]
    return subprocess.run([*namespace, *again], cwd=ROOT).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--kills", "--full-disks", "--restores", "--seed"):
        parser.add_argument(name, type=int, default=0)
    parser.add_argument("--only", default="", help="commands that start with this")
    parser.add_argument("--disk", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    for name in ("DELTAKNN_DB", "DELTAKNN_MODEL", "DELTAKNN_EMBEDDER"):
        os.environ.pop(name, None)
    model_sources.load_engine = lambda *_: ScriptedEngine()
    model_sources.load_embedder = lambda *_: BagOfWords()
    Transcriber._recogniser = ScriptedRecogniser()
    commands = [command for command in CASES if command.startswith(given.only)]
    if given.disk:
        return inflict(fill_disk, given.full_disks, commands, given.disk, given.seed)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        harm = inflict(restore_after_kill, given.restores, ["build-matrix"], scratch, given.seed)
        if given.full_disks:
            words = ("--full-disks", given.full_disks, "--seed", given.seed, "--only", given.only)
            harm += on_a_small_disk(scratch, *words)
        harm += inflict(kill, given.kills, commands, scratch, given.seed)
    return harm


if __name__ == "__main__":
    sys.exit(1 if main() else 0)
