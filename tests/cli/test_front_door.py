"""What a new user meets first: `deltaknn` alone, `--help`, and the next command to run."""

import inspect
import shlex
import subprocess
import sys
from itertools import chain
from pathlib import Path

import pytest
from typer import rich_utils
from typer.main import get_command

from deltaknn_cli.api import Lab
from deltaknn_cli.cli.main import app
from deltaknn_cli.commands import CONTENTS
from deltaknn_cli.commands.requests import every_command
from tests.cohort import cohort, write_csv
from tests.conftest import ROOT

EVERY_COMMAND = every_command()


@pytest.fixture(autouse=True)
def eighty_columns(monkeypatch):
    monkeypatch.setattr(rich_utils, "MAX_WIDTH", 80)


@pytest.mark.parametrize("name", ["ingest", "build-matrix", "classify"])
def test_help_fits_a_screen_and_has_an_example(cli, name):
    shown = cli(name, "--help").stdout
    assert len(shown.splitlines()) <= 50 and max(map(len, shown.splitlines())) == 80
    assert f"Example: deltaknn {name}" in shown and "--help-all" in shown


@pytest.mark.parametrize("name", ["ingest", "build-matrix", "classify", "evaluate"])
def test_help_all_has_every_option(cli, monkeypatch, name):
    monkeypatch.setattr(rich_utils, "MAX_WIDTH", 200)
    monkeypatch.setenv("COLUMNS", "200")
    brief, whole = (cli(name, flag).stdout.split() for flag in ("--help", "--help-all"))
    parameters = get_command(app).commands[name].params
    options = {p.opts[0] for p in parameters if p.param_type_name == "option" and not p.hidden}
    assert options <= set(whole) and len(options & set(brief)) < len(options) / 2


def test_help_lists_every_command_and_loads_none():
    assert {command.name.split()[0] for command in EVERY_COMMAND} == set(chain(*CONTENTS.values()))
    words = [sys.executable, "-X", "importtime", "-m", "deltaknn_cli", "--help"]
    shown = subprocess.run(words, capture_output=True, text=True, check=True, cwd=ROOT)
    assert "build-matrix" in shown.stdout and "typer" in shown.stderr
    assert "numpy" not in shown.stderr and "sqlalchemy" not in shown.stderr


def next_step(cli):
    alone, status = (cli(*words).stdout.splitlines()[-1].strip() for words in ([], ["status"]))
    assert alone == status
    return alone


def test_following_the_next_step_leads_to_a_verdict(cli, engine):
    assert "deltaknn ingest" in cli().stdout and not Path("deltaknn.db").exists()
    cli.ingest(cohort(24))
    assert next_step(cli) == "deltaknn build-matrix --resume"
    cli("build-matrix", "--shard", "1/2")
    cli(*shlex.split(next_step(cli))[1:])
    assert next_step(cli) == "deltaknn classify FILE"


def test_texts_with_no_labels_are_not_sent_to_a_build(cli):
    cli("ingest", write_csv("a.csv", [{"id": r["id"], "text": r["text"]} for r in cohort(6)]))
    assert "--labels" in next_step(cli)


def test_a_notice_appears_once(cli, engine):
    cli.ingest(cohort(24))
    for words in (["build-matrix"], ["classify", "cohort.csv"], ["evaluate", "--folds", 2]):
        notices = [line for line in cli(*words).stderr.splitlines() if "calls/s" not in line]
        assert len(notices) == len(set(notices))


def test_every_command_is_a_method_of_lab_with_the_same_keywords():
    methods = {method.__doc__: method for _, method in inspect.getmembers(Lab, inspect.isfunction)}
    for command in EVERY_COMMAND:
        _, *keywords = inspect.signature(methods[command.request.__doc__]).parameters
        assert keywords == list(inspect.signature(command.request).parameters)
