import json
import os
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter

import grimp

from tests.conftest import ROOT


def test_the_demo_runs_from_a_wheel_installed_elsewhere(cli, embedder, tmp_path):
    def python(*words, **environment):
        command = [sys.executable, *map(str, words)]
        ran = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    # The wheel is built from the source archive, so that a file missing from either is noticed.
    python("-m", "build", "--no-isolation", "--outdir", "dist", ROOT)
    [wheel] = (tmp_path / "dist").glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", wheel)
    (tmp_path / "home/scripted.gguf").rename("home/smollm2-135m.gguf")

    demo = json.loads(python(ROOT / "tests/scripted.py", "demo", "--json", PYTHONPATH="site"))
    assert all("site/deltaknn_cli/bundled/" in d["source"] for d in demo["ingest"]["documents"])
    assert demo["build"]["calls_computed"] == 256 and len(demo["classify"]["results"]) == 1
    for shipped in ("py.typed", "reports/page.html"):
        assert (tmp_path / "site/deltaknn_cli" / shipped).exists()
    assert python("site/bin/deltaknn", "--version", PYTHONPATH="site").startswith("deltaknn 0.")


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("deltaknn_cli", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_the_changelog_and_the_citation_are_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (ROOT / "CHANGELOG.md").read_text().startswith(f"# Changelog\n\n## {version}\n")
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
