import json
from pathlib import Path

import pytest

from deltaknn_cli.core.task import load_task
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.reading import read_documents

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))
READ = {case["path"]: case["documents"] for case in EXPECTED if "documents" in case}
REFUSED = {case["path"]: case["mentions"] for case in EXPECTED if "refuse" in case}


@pytest.mark.parametrize("path", READ)
def test_a_case_is_ingested_and_stored(cli, path):
    cli("ingest", CASES / path)
    stored = [cli.json("show", document["id"]) for document in cli.json("list")["documents"]]
    assert {
        document["id"]: (document["label"], document["participant"], document["text"])
        for document in stored
    } == {
        document["id"]: (
            document["label"],
            document.get("participant", document["id"]),
            document["text"],
        )
        for document in READ[path]
    }


@pytest.mark.parametrize("path", REFUSED)
def test_a_case_is_refused_and_nothing_is_stored(cli, path):
    message = cli.fails("ingest", CASES / path).replace(str(CASES / path), "")
    assert all(word.lower() in message.lower() for word in REFUSED[path])
    assert not Path("deltaknn.db").exists()


@pytest.mark.parametrize("path", READ)
def test_reading_without_labels_gives_the_same_text(path):
    reading = read_documents([CASES / path], load_task(), ReadOptions(with_labels=False))
    assert {d.transcript.id: d.transcript.text for d in reading.documents} == {
        document["id"]: document["text"] for document in READ[path]
    }
