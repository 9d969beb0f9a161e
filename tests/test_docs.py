"""The manual's commands and examples are run, with the scripted model standing in for the LLM."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from deltaknn_cli.cli.main import app
from deltaknn_cli.core.task import load_task
from deltaknn_cli.methods import catalogue, supervised
from tests.cohort import cohort
from tests.conftest import ROOT
from tests.tiny_gguf import tiny_gguf

PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in (ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md")))
]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return [code for named, code in FENCED.findall(text_of(page)) if named == language]


def prose_of(page):
    return FENCED.sub("", text_of(page))


def commands_in(page):
    """The words after `deltaknn` in each of a page's shell lines."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    typed = (shlex.split(line, comments=True) for line in lines)
    return [words[1:] for words in typed if words[:1] == ["deltaknn"]]


@pytest.fixture
def checkout(cli, engine, parser):
    """The sample data, and stand-ins for the models that the manual pulls."""
    shutil.copytree(ROOT / "sample_data", "sample_data")
    Path("home/scripted.gguf").unlink()
    for name in ("llama-3.1-8b", "smollm2-135m"):
        # `doctor` loads the file itself.
        tiny_gguf(Path(f"home/{name}.gguf"))


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_every_command_runs(cli, checkout, page):
    commands = commands_in(page)
    assert {"ingest", "build-matrix", "classify"} <= {words[0] for words in commands if words}
    for words in commands:
        cli(*words)


def test_the_measuring_guides_commands_run(cli, checkout):
    for words in commands_in("docs/how-to/measure.md"):
        cli(*words)
    assert "Fillers per 100 words" in Path("groups.html").read_text()


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)])
def test_commands_on_data_that_is_not_here_have_real_flags(page):
    for words in commands_in(page):
        command = get_command(app)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(command.name, words)


def test_the_python_examples_run(checkout):
    names = {}
    exec("\n".join(blocks("docs/python.md", "python")), names)
    # scikit-learn scores a fold that failed as NaN, which fails any comparison.
    assert [0.5 < score <= 1 for score in names["scores"]] == [True] * 4
    assert 0.5 < names["record"]["auc"] <= 1
    assert [0.5 < figures["auc"] <= 1 for figures in names["metrics"].values()] == [True] * 2
    assert len(names["results"]) == 4


def test_the_example_task_is_valid(tmp_path):
    (tmp_path / "task.toml").write_text(blocks("docs/tasks.md", "toml")[0])
    assert load_task(tmp_path / "task.toml").negative == "ham"


def test_the_recipe_for_a_method_gives_one_that_works_in_every_command(cli, tmp_path, monkeypatch):
    module, entry = blocks("docs/architecture.md", "python")
    (tmp_path / "fillers.py").write_text(module)
    monkeypatch.setattr(supervised, "__path__", [*supervised.__path__, str(tmp_path)])
    [(name, method)] = eval(f"{{{entry}}}", vars(catalogue)).items()
    monkeypatch.setitem(catalogue.METHODS, name, method)
    cli.ingest([row | {"mmse": 29 - row["text"].count(" u")} for row in cohort(40)])
    Path("new.txt").write_text("The um boy is uh on the um thing and uh that is going over.")

    evaluation = cli.json("evaluate", "--folds", 2, "--methods", name)
    assert evaluation["methods"][name]["auc"] > 0.8
    assert "logistic regression on the rate of fillers" in evaluation["methods_paragraph"]
    errors = cli.json("evaluate", "--folds", 2, "--methods", name, "--target", "mmse")["methods"]
    assert errors[name]["rmse"] < errors["mean"]["rmse"]
    assert cli.json("classify", "new.txt", "--method", name)["results"][0]["label"] == "P"
    cli("fit", "--methods", name)
    [verdict] = cli.json("classify", "new.txt")["results"]
    assert (verdict["label"], list(verdict["members"])) == ("P", [name])


def test_the_architecture_names_real_files():
    paths = re.findall(r"`(\w+/[\w./]*)`", prose_of("docs/architecture.md"))
    assert len(paths) > 20
    roots = (ROOT, ROOT / "deltaknn_cli")
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []


def test_the_command_reference_is_up_to_date():
    subprocess.run(
        [sys.executable, "-m", "cogapp", "--check", "docs/commands.md"], cwd=ROOT, check=True
    )


def leaves(command):
    if not hasattr(command, "commands"):
        return [command]
    return [leaf for child in command.commands.values() for leaf in leaves(child)]


def test_every_command_is_in_the_manual_with_an_example_and_takes_json():
    manual = text_of("docs/commands.md")
    for command in leaves(get_command(app)):
        assert f"deltaknn {command.help.partition('Example: deltaknn ')[2].strip()}\n" in manual
        assert any("--json" in option.opts for option in command.params)


def links_in(page):
    """Each as the file that it leads to, and its anchor if it has one."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        yield ((ROOT / page).parent / path).resolve() if path else ROOT / page, anchor


def anchors_in(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links_in(page)
        if not path.exists() or (anchor and anchor not in anchors_in(path))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    listed = {path for path, _ in links_in("docs/README.md")}
    assert set((ROOT / "docs").resolve().rglob("*.md")) - listed == {ROOT / "docs/README.md"}
