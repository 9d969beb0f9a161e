"""Which texts get no verdict. Those here are model-written."""

from pathlib import Path

import pytest

from deltaknn_cli.core.transcripts import labelled, transcripts_of
from deltaknn_cli.methods.explaining.norms import TrainingNorms
from deltaknn_cli.methods.explaining.scope import cautions, reasons_to_withhold
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.reading import read_documents
from tests.methods.doubles import TASK, corpus, example

SAMPLES = Path(__file__).parents[2] / "sample_data"
OTHER_KINDS = {
    "Cookie Theft": [
        "dog cat horse cow um pig sheep goat lion tiger uh zebra monkey rabbit",
        "We flew to Spain last summer and rented a villa by the beach. The hotel next door had a "
        "lovely restaurant, and we went swimming every morning before breakfast.",
        "I've had this cold since Tuesday. My nose is blocked, my throat is sore, and the cough "
        "keeps me awake. The doctor gave me some tablets and told me to rest.",
        "A cat is stuck in a tree and the firemen are coming with a ladder. A dog is barking at "
        "the trunk, and a bird sings on a branch above a bicycle.",
    ],
    "another language": [
        "o menino está com um cachorro que não é dele e ela foi para casa",
        "男孩站在凳子上拿饼干 妈妈在洗盘子 水都流到地上了",
    ],
    "far too short": ["Yes.", "The boy fell."],
}
IMPAIRED = [
    "Well he's, um, he's up there. And it's going to go. She's got that thing. I don't know.",
    "boy um boy up uh fall water uh water lady",
    "I used to know all this. It's what he's standing on. I can't say it. Isn't that stupid.",
    "The chair. The chair's going. Oh dear oh dear oh dear oh dear oh dear. That's the chair.",
]


@pytest.fixture(scope="module")
def norms():
    reading = read_documents([SAMPLES / "train"], TASK, ReadOptions())
    return TrainingNorms.of(labelled(reading.documents), TASK)


def reasons(norms, *texts):
    return reasons_to_withhold([example(text, "").transcript for text in texts], norms, TASK)


@pytest.mark.parametrize(
    ("reason", "text"), [(reason, text) for reason, texts in OTHER_KINDS.items() for text in texts]
)
def test_a_text_of_another_kind_is_withheld(norms, reason, text):
    assert reason in reasons(norms, text)[0]


@pytest.mark.parametrize("text", IMPAIRED)
def test_a_very_impaired_description_is_not(norms, text):
    assert reasons(norms, text) == [None]


@pytest.mark.parametrize("people", [10, 40, 200])
def test_ordinary_texts_are_not(people):
    ordinary = transcripts_of(corpus(200, draw=99))
    assert (
        sum(map(bool, reasons_to_withhold(ordinary, TrainingNorms.of(corpus(people), TASK), TASK)))
        <= 4
    )


def test_a_handful_of_training_texts_sets_no_norm():
    assert reasons(TrainingNorms.of(corpus(4), TASK), *OTHER_KINDS["Cookie Theft"]) == [None] * 4


def test_texts_typed_without_fillers_are_withheld_once_there_are_enough_to_tell():
    hesitant = [example(f"um {each.transcript.text}", each.label) for each in corpus(40)]
    norms = TrainingNorms.of(hesitant, TASK)
    tidied = [
        " ".join(word for word in each.transcript.text.split() if word not in ("uh", "um"))
        for each in corpus(10, draw=1)
    ]
    *without, whole = reasons(norms, *tidied, hesitant[0].transcript.text)
    assert all("no fillers" in reason for reason in without) and whole is None
    assert reasons(norms, tidied[0]) == [None]
    assert "no fillers" in cautions(example(tidied[0], "").transcript, norms)[0]
