from pathlib import Path

from deltaknn_cli.core.task import load_task
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.reading import read_documents

CASES = Path(__file__).with_name("cases")


def read(path, **options):
    reading = read_documents([CASES / path], load_task(), ReadOptions(**options))
    return {d.transcript.id: (d.label, d.transcript.metadata) for d in reading.documents}


def test_adress_tables_are_found_above_the_transcripts():
    assert read("adress/ADReSS-IS2020-data/test/transcription") == {
        "S903": ("H", {"age": 61, "sex": "female", "mmse": 30}),
        "S904": ("P", {"age": 77, "sex": "male", "mmse": 15}),
    }
    assert read("adress/ADReSS-IS2020-data/train/transcription/cc") == {
        "S901": ("H", {"age": 64, "sex": "male"})
    }


def test_adress_codes_mean_nothing_in_another_table(lab):
    assert "--map" in lab.refusal({"S001.txt": "a boy", "key.csv": "ID;Label\nS001;1\n"})


def test_pitt_keeps_the_mmse_in_the_education_field():
    facts = {"age": 78, "sex": "male", "mmse": 16, "visit": "1"}
    assert read("Pitt")["902-1"] == ("P", facts)
    assert read("Pitt", gem="fluency") == {"902-1": ("P", facts)}


def test_elsewhere_the_education_field_is_education(lab):
    chat = "@ID:\teng|Invented|PAR|||||Participant|12||\n*PAR:\ta boy ."
    assert lab.read({"101-1.cha": chat}).documents[0].transcript.metadata["education"] == 12


def test_adresso_scores_are_joined():
    assert read("ADReSSo21/diagnosis/train/asr")["adrso901"] == ("P", {"mmse": 18})


def test_taukadial(lab):
    files = {f"train/taukdial-{id_}.txt": "a boy" for id_ in ("002-1", "002-2", "003-1")}
    files["train/groundtruth.csv"] = (
        "tkdname,age,sex,mmse,dx\ntaukdial-002-1.wav,72,F,29,NC\n"
        "taukdial-002-2.wav,72,F,29,NC\ntaukdial-003-1.wav,80,M,23,MCI\n"
    )
    documents = lab.read(files, mapping={"MCI": "P"}).documents
    assert [(document.transcript.participant, document.label) for document in documents] == [
        ("taukdial-002", "H"),
        ("taukdial-002", "H"),
        ("taukdial-003", "P"),
    ]
    assert documents[2].transcript.metadata == {"age": 80, "sex": "male", "mmse": 23}
