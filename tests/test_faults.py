import multiprocessing
import os
import random
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.cohort import cohort, write_csv
from tests.conftest import ROOT
from tests.test_store import sql

KILLS = 50


def run_until(cli, words, seconds=None):
    """Whether the command had to be killed. A fork starts at once, so kills land in its work."""
    child = multiprocessing.get_context("fork").Process(target=cli, args=words)
    child.start()
    child.join(seconds)
    child.kill()
    child.join()
    assert child.exitcode in (0, -9)
    return child.exitcode == -9


def test_fifty_kills_at_random_moments_lose_nothing(cli, engine):
    write_csv("cohort.csv", cohort(16))
    stages = [("ingest", "cohort.csv"), ("build-matrix", "--resume"), ("forget", "s03", "--yes")]
    cli(*stages[0], "--db", "warm-up.db")
    durations = []
    for number, words in enumerate(stages):
        started = time.perf_counter()
        run_until(cli, words)
        durations.append(time.perf_counter() - started)
        shutil.copy("deltaknn.db", f"after-{number}.db")
    expected = cli.matrix()

    moments, kills = random.Random(0), 0
    while kills < KILLS:
        number = kills % len(stages)
        for path in Path().glob("deltaknn.db*"):
            path.unlink()
        if number:
            shutil.copy(f"after-{number - 1}.db", "deltaknn.db")
        kills += run_until(cli, stages[number], moments.uniform(0, durations[number]))
        for words in stages[number:2]:
            cli(*words)
        held = len(cli.json("list")["documents"])
        assert sql("SELECT count(*) FROM replies") == [(held * held,)]
        if held == 16:
            cli(*stages[2])
        assert sql("PRAGMA integrity_check") == [("ok",)] and not sql("PRAGMA foreign_key_check")
        assert cli.matrix() == expected


def confined(unshare, script):
    """Runs a shell script with mounts of its own, in which `deltaknn` has the scripted model."""
    command = f'deltaknn() {{ {shlex.quote(sys.executable)} -m tests.scripted "$@"; }}'
    return subprocess.run(
        [*unshare, "--mount", "sh", "-c", f"{command}\n{script}"],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )


def test_a_full_disk_keeps_the_finished_rows(cli, engine, unshare):
    for store in ("deltaknn.db", "whole.db"):
        cli.ingest(cohort(70), "--db", store)
    cli("build-matrix", "--db", "whole.db")
    room = Path("deltaknn.db").stat().st_size + 100_000
    ran = confined(
        unshare,
        f"mkdir disk && mount -t tmpfs -o size={room} none disk && cp deltaknn.db disk\n"
        "deltaknn build-matrix --db disk/deltaknn.db; echo $?; cp disk/* .",
    )
    assert "the disk is full" in ran.stderr and ran.stdout == "1\n"
    assert 0 < cli.json("build-matrix", "--resume")["calls_reused"] < 70 * 70
    assert cli.matrix() == cli.matrix("--db", "whole.db")


def test_a_read_only_store_classifies_and_refuses_to_change(cli, built, unshare):
    write_csv("more.csv", cohort(1, seed=1, prefix="added"))
    ran = confined(
        unshare,
        "mkdir locked && mount --bind . locked && mount -o remount,ro,bind locked\n"
        "export DELTAKNN_DB=locked/deltaknn.db\n"
        "deltaknn classify cohort.csv --no-rationale > /dev/null; echo $?\n"
        "deltaknn build-matrix; echo $?; deltaknn ingest more.csv; echo $?",
    )
    assert ran.stdout.split() == ["0", "1", "1"] and ran.stderr.count("is read-only") == 2


def test_two_builds_share_a_store(cli, built):
    cli.ingest(built, "--db", "both.db")
    with cli.spawn("build-matrix", "--db", "both.db", SCRIPTED_ROW_SECONDS="0.2") as first:
        first.stdout.readline()
        cli("build-matrix", "--db", "both.db")
        assert first.wait() == 0
    assert cli.matrix("--db", "both.db") == cli.matrix()


def test_classify_and_backup_work_during_a_build(cli, built):
    expected = cli.json("classify", "new.txt")
    cli.ingest(cohort(12, seed=1), "--dataset", "other")
    with cli.spawn("build-matrix", "--dataset", "other", SCRIPTED_ROW_SECONDS="30") as build:
        build.stdout.readline()
        assert cli.json("classify", "new.txt") == expected
        assert "unfinished" in cli.fails("classify", "new.txt", "--dataset", "other")
        cli("backup", "copy.db")
        build.kill()
    assert cli.matrix("--db", "copy.db") == cli.matrix()


def test_a_build_cannot_bring_back_a_participant_forgotten_meanwhile(cli, engine):
    cli.ingest(cohort(4))

    def forget_meanwhile():
        engine.before_row = lambda: None
        with cli.spawn("forget", "s00", "--yes") as forget:
            assert forget.wait() == 0

    engine.before_row = forget_meanwhile
    assert "changed by another command" in cli.fails("build-matrix")
    assert cli.json("build-matrix", "--resume")["calls_computed"] == 9
