"""How often is a word of a fluency task counted as someone else counted it?

    python -m benchmarks.fluency LISTS.json

The file lists texts, each with its `id`, `task`, `text`, and `words` as [word, how it counts].
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from deltaknn_cli import api
from deltaknn_cli.methods.language.lexicon import tokenize


def counted(text, folder):
    """Ours for each word, through a file, as a lab's would come. A word left out is a filler."""
    (path := Path(folder, f"{text['id']}.txt")).write_text(text["text"], encoding="utf-8")
    [document] = api.open_store(Path(folder, "none.db")).measure(path, task=text["task"])[
        "documents"
    ]
    ours = [
        (word, item["counted"]) for item in document["counted"] for word in tokenize(item["text"])
    ]
    for word in filter(tokenize, text["text"].split()):
        parts = tokenize(word)
        is_next = [said for said, _ in ours[: len(parts)]] == parts
        yield ours[0][1] if is_next else "filler"
        ours = ours[len(parts) * is_next :]


def disagreements(texts, folder):
    return [
        (text["id"], word, theirs, ours)
        for text in texts
        for (word, theirs), ours in zip(text["words"], counted(text, folder), strict=True)
        # Neither kind is scored.
        if ours != theirs and {ours, theirs} != {"filler", "aside"}
    ]


if __name__ == "__main__":
    lists = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    with TemporaryDirectory() as scratch:
        different = disagreements(lists, scratch)
    for line in different:
        print("{}: {} is {}, and not {}".format(*line))
    words = sum(len(text["words"]) for text in lists)
    print(f"{1 - len(different) / words:.1%} of {words} words agree.")
