import io
import json
import os
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.terminal import command_line, print_json, say, tell
from deltaknn_cli.core.bundled import bundled

MODEL = "smollm2-135m"
CLOSING = """\
The sample transcripts are model-written, so this shows the workflow and not the accuracy. For \
real work, use the paper's model:
  deltaknn models pull llama-3.1-8b all-mpnet-base-v2
  deltaknn ingest YOUR_TRANSCRIPTS
  deltaknn build-matrix --resume --model llama-3.1-8b
  deltaknn classify NEW_TRANSCRIPT"""


def demo(
    context: Context,
    db: Annotated[Path, Option("--db", help="The demo's own store.")] = Path("deltaknn-demo.db"),
    as_json: o.Json = False,
) -> None:
    """Run the whole job on sample transcripts, with a tiny model (a 270 MB download).

    Example: deltaknn demo
    """
    samples = bundled("sample_data")
    if samples.is_relative_to(Path.cwd()):
        samples = samples.relative_to(Path.cwd())
    store = ["--db", db]
    # Only where the environment would name another model do the later steps need to be told.
    same = ["--model", MODEL, *store] if "DELTAKNN_MODEL" in os.environ else store
    steps: dict[str, list[object]] = {
        "pull": ["models", "pull", MODEL],
        "ingest": ["ingest", samples / "train", *store],
        "build": ["build-matrix", "--resume", "--model", MODEL, *store],
        "classify": ["classify", samples / "new" / "n2.cha", *same],
    }
    results = {}
    for name, words in steps.items():
        if name == "classify" and not as_json:
            say(f"\n{CLOSING}")
        (tell if as_json else say)(f"\n$ {command_line(*words)}", "bold")
        if as_json:
            with redirect_stdout(io.StringIO()) as printed:
                _run(context, [*words, "--json"])
            results[name] = json.loads(printed.getvalue())
        else:
            _run(context, words)
    if as_json:
        fitted = {"screener": results["build"]["screener"]}
        print_json(results | {"fit": fitted, "note": CLOSING})


def _run(context: Context, words: list[object]) -> None:
    """In this process, so that torch is imported once."""
    root = context.find_root().command
    if status := root.main(list(map(str, words)), "deltaknn", standalone_mode=False):
        raise Exit(status)


COMMANDS: o.Commands = {"demo": demo}
