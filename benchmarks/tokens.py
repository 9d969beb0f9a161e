"""Counts the tokens that commands give the model, in any checkout, without waiting for a real one.

    python -m benchmarks.tokens MODEL.gguf CHECKOUT "ingest /data/train.csv" "build-matrix --resume"

They run the real engine on a tiny random model that has MODEL's vocabulary and chat template.
"""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf

from tests.tiny_gguf import tiny_gguf

COUNTING = """
import atexit, sys, llama_cpp
from deltaknn_cli.cli.main import app
decode, sizes = llama_cpp.llama_decode, []
llama_cpp.llama_decode = lambda cache, batch: sizes.append(batch.n_tokens) or decode(cache, batch)
atexit.register(lambda: print(sum(sizes)))
app()
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("commands", nargs="+")
    given = parser.parse_args()
    fields = gguf.GGUFReader(given.model).fields

    def add_vocabulary(writer):
        for name in filter(lambda name: name.startswith("tokenizer."), fields):
            writer.add_key_value(name, fields[name].contents(), *fields[name].types)
        return len(fields["tokenizer.ggml.tokens"].data)

    with TemporaryDirectory() as scratch:
        tiny_gguf(Path(scratch, "tiny.gguf"), None, context=8192, add_vocabulary=add_vocabulary)
        changed = {"DELTAKNN_HOME": scratch, "PYTHONPATH": str(given.checkout.resolve())}
        for command in given.commands:
            words = [sys.executable, "-c", COUNTING, *shlex.split(command)]
            printed = subprocess.check_output(words, cwd=scratch, env=os.environ | changed)
            print(f"{int(printed.split()[-1]):>12,} {command}", flush=True)


if __name__ == "__main__":
    main()
