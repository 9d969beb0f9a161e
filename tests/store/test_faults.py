import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.faults import CASES
from tests.cohort import cohort, write_csv
from tests.conftest import ROOT
from tests.released.observe import commands
from tests.store.test_store import FIRST_FORMAT


def test_kills_and_full_disks_lose_nothing(unshare):
    ran = subprocess.run(
        [sys.executable, "-m", "benchmarks.faults", "--kills=30", "--full-disks=4", "--restores=2"],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0 and ran.stdout.count(" 0 did harm") == 3, ran.stdout + ran.stderr


def test_every_command_that_writes_is_killed():
    only_reading = {"list", "show", "prompt", "changes", "doctor", "models list", "tasks"}
    downloading = {"models pull", "demo"}
    spared = {name for name in commands() if not any(case.startswith(name) for case in CASES)}
    assert spared <= {"deltaknn", *only_reading, *downloading}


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


def test_a_read_only_store_of_the_first_format_is_read_and_left(cli, engine, unshare):
    shutil.copy(FIRST_FORMAT, "deltaknn.db")
    Path("new.txt").write_text("The um boy is uh on the stool.")
    ran = confined(
        unshare,
        "mkdir locked && mount --bind . locked && mount -o remount,ro,bind locked\n"
        "deltaknn classify new.txt --json --db locked/deltaknn.db",
    )
    assert Path("deltaknn.db").read_bytes() == FIRST_FORMAT.read_bytes()
    assert json.loads(ran.stdout) == cli.json("classify", "new.txt")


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
