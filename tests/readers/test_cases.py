import json
from pathlib import Path

import pytest

from deltaknn_cli.core.task import load_task
from deltaknn_cli.readers.cleaning import words_of
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.reading import read_documents

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
READ = {case["path"]: case["documents"] for case in EXPECTED if "documents" in case}
REFUSED = {case["path"]: case["mentions"] for case in EXPECTED if "refuse" in case}


@pytest.mark.parametrize("path", READ)
def test_classify_reads_the_same_words(path):
    reading = read_documents([CASES / path], load_task(), ReadOptions(with_labels=False))
    assert {d.transcript.id: words_of(d.transcript.text) for d in reading.documents} == {
        each["id"]: each["words"].split() for each in READ[path]
    }
