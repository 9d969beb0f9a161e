import csv
import io
import json

import pytest

ROWS = [
    ["Participant ID", "Diagnosis", "Age", "Transcript"],
    ["007", "AD", "74,5", 'He\'s, um, pinching éclairs; "hush",\nshe says.'],
    ["012", "Control", "68", "A naïve lookout, a tap, a plate."],
]


def delimited(rows, **dialect):
    csv.writer(buffer := io.StringIO(), **dialect).writerows(rows)
    return buffer.getvalue()


RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAVED = {
    "plain.csv": delimited(ROWS),
    "quoted.csv": delimited(ROWS, quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "european.csv": ("sep=;\n" + delimited(ROWS, delimiter=";")).encode("cp1252"),
    "padded.csv": delimited(ROWS) + "\0",
    "pipes.csv": delimited(ROWS, delimiter="|"),
    "tabs.tsv": delimited(ROWS, delimiter="\t"),
    "unicode.txt": delimited(ROWS, delimiter="\t").encode("utf-16"),
    "titled.csv": delimited(
        [["Transcripts"], ["Date", "May"], [], *ROWS, ["", ""], ["Made by hand"]]
    ),
    "shouted.csv": delimited([[f" {name.upper()} " for name in ROWS[0]], *ROWS[1:]]),
    "repeated.csv": delimited([*ROWS[:2], [], ROWS[0], ROWS[2]]),
    "indexed.csv": delimited([[index or "", *reversed(row)] for index, row in enumerate(ROWS)]),
    "records.json": json.dumps({"data": RECORDS}, indent=1),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "array.jsonl": json.dumps(RECORDS, indent=1),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_a_table_gives_the_same_documents(lab, name):
    documents = lab.read({name: SAVED[name]}).documents
    assert [
        (d.transcript.id, d.label, d.transcript.metadata, d.transcript.text) for d in documents
    ] == [
        ("007", "P", {"age": 74.5}, 'He\'s, um, pinching éclairs; "hush", she says.'),
        ("012", "H", {"age": 68}, "A naïve lookout, a tap, a plate."),
    ]


def test_columns_can_be_named(lab):
    table = "Nr;Wer;Befund;Antwort;text\n1;a;AD;ein Junge;x\n2;a;HC;ein Hocker;y\n"
    first, second = lab.read(
        {"t.csv": table},
        id_column="nr",
        text_column="Antwort",
        label_column="Befund",
        participant_column="Wer",
    ).documents
    assert (first.transcript.id, first.transcript.text, first.label) == ("1", "ein Junge", "P")
    assert (second.transcript.participant, second.label) == ("a", "H")


def test_a_misnamed_column_is_refused_with_the_choices(lab):
    message = lab.refusal({"t.csv": "id,dx,text\na,AD,a boy\n"}, label_column="diagnosis")
    assert "'diagnosis'" in message and "id, dx, text" in message


def test_columns_with_unknown_names_are_guessed_by_their_values(lab):
    reading = lab.read({"t.csv": "id,q1,q2\na,AD,a boy on a stool\nb,HC,a tap left on\n"})
    assert [document.label for document in reading.documents] == ["P", "H"]
    assert {guess.subject: guess.choice for guess in reading.guesses} == {
        "table t.csv": "text = q2, id = id, label = q1",
        "speaker": "none is marked, so every word is kept",
        "label source": "column q1 of t.csv",
    }


def test_the_tasks_gem_chooses_among_text_columns(lab):
    table = "id,cat_transcript,cookie_transcript\na,a cat up a tree,a boy on a stool\n"
    assert lab.texts({"t.csv": table}) == {"a": "a boy on a stool"}
    assert "--text-column" in lab.refusal(gem="")


@pytest.mark.parametrize(
    ("header", "rows", "participants", "labels"),
    [
        ("label,group", ["AD,x", "HC,x", "AD,y", "HC,y"], "xxyy", "PHPH"),
        ("site,group", ["x,AD", "x,HC", "y,AD", "y,HC"], "0123", "PHPH"),
        ("label,group", ["AD,x", "HC,x", "AD,x", "HC,y", "HC,y"], "01234", "PHPHH"),
    ],
)
def test_group_is_judged_by_its_values(lab, header, rows, participants, labels):
    table = f"id,text,{header}\n" + "".join(f"{n},a boy,{row}\n" for n, row in enumerate(rows))
    documents = lab.read({"t.csv": table}).documents
    assert "".join(document.transcript.participant for document in documents) == participants
    assert "".join(document.label for document in documents) == labels


def test_repeated_participants_are_told_apart_by_visit(lab):
    reading = lab.read({"t.csv": "subject,visit,text\n7.0,1,a boy\n7.0,2,a girl\n"})
    assert [(d.transcript.id, d.transcript.participant) for d in reading.documents] == [
        ("7_1", "7"),
        ("7_2", "7"),
    ]


def test_turns_of_several_recordings_in_one_table(lab):
    table = "file,speaker,text\na.wav,INV,go on now\na.wav,PAR,a boy\n,PAR,falls\nb.wav,PAR,a tap\n"
    assert lab.texts({"t.csv": table}) == {"a": "a boy falls", "b": "a tap"}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("id,file,speaker,text\n1,a.wav,INV,go\n2,a.wav,PAR,x\n3,b.wav,PAR,y", "a a x, b b y"),
        ("id,subject,speaker,text\n1,a,INV,go\n2,a,PAR,x\n3,a,PAR,y", "a a x y"),
        ("file,speaker,dx,text\na,SPEAKER_0,AD,go\na,SPEAKER_1,AD,x y", "a a x y"),
        ("id,speaker,text\na,Al,x\nb,Al,y\nc,Bo,z", "a Al x, b Al y, c Bo z"),
        ("id,role,text\na,patient,x\nb,control,y\nc,patient,z", "a a x, b b y, c c z"),
        ("id,task,speaker,text\na,Cookie,PAR,x\n,,PAR,y\na,Cat,PAR,z", "a a x y"),
    ],
)
def test_rows_are_told_to_be_turns_or_documents(lab, table, expected):
    transcripts = (document.transcript for document in lab.read({"t.csv": table}).documents)
    assert ", ".join(f"{t.id} {t.participant} {t.text}" for t in transcripts) == expected


@pytest.mark.parametrize(
    "table",
    [
        "id,age_at_onset,age,MMSE Total Score,text\na,62,74,22,a boy",
        "id,speaker,age,mmse,text\na,INV,34,,go on\na,PAR,74,22,a boy",
        "record_id,redcap_repeat_instance,age,mmse,text\na,,74,22,\na,1,,,a boy",
    ],
)
def test_the_facts_are_the_participants_at_the_time(lab, table):
    [document] = lab.read({"t.csv": table}).documents
    assert document.transcript.metadata == {"age": 74, "mmse": 22}


def test_codebooks_and_medical_histories_are_not_transcripts(lab):
    files = {
        "a.txt": "a boy",
        "codebook.csv": "Variable,Description\nID,given at first visit\nDx,as the team agreed",
        "people.csv": "id,dx,medical_history\na,AD,a hip replaced in the spring",
    }
    assert lab.labels(files) == {"a": "P"}


def test_a_column_of_chat_is_read_alike_in_its_fluent_rows(lab):
    table = "id,text\na,the &-uh boy [/] boy .\nb,she (i)s dryin(g) a tea_cup .\n"
    assert lab.texts({"t.csv": table}) == {"a": "the uh boy boy.", "b": "she is drying a tea cup."}


@pytest.mark.parametrize(
    ("column", "second", "participants"),
    [
        ("subject", "You have won", ["t-1", "t-2", "t-3"]),
        *((column, "y", list("xyx")) for column in ("subject", "user_id", "speaker")),
    ],
)
def test_writing_may_repeat_its_authors_and_subjects(lab, column, second, participants):
    lab.use_written_task()
    table = f"{column},label,text\nx,ham,see you\n{second},spam,win now\nx,ham,at six\n"
    transcripts = [document.transcript for document in lab.read({"t.csv": table}).documents]
    assert [transcript.id for transcript in transcripts] == ["t-1", "t-2", "t-3"]
    assert [transcript.participant for transcript in transcripts] == participants


def test_a_task_column_is_filtered_by_the_gem(lab):
    table = "id,task,text\na,Cookie Theft,a boy\na,Cat,a tree\nb,Cat,a ladder\n"
    assert lab.texts({"t.csv": table}) == {"a": "a boy"}


def test_rows_without_an_id_column_are_numbered(lab):
    table = "Timestamp,text\n2024-05-01 10:00,a boy\n2024-05-01 11:00,a tap\n"
    assert lab.texts({"t.csv": table}) == {"t-1": "a boy", "t-2": "a tap"}


def test_a_score_that_is_not_understood_is_left_out_with_a_warning(lab):
    reading = lab.read({"t.csv": "id,mmse,moca,text\na,999,27/30,a boy\n"})
    assert reading.documents[0].transcript.metadata == {"moca": 27}
    assert "mmse" in reading.warnings[0]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,text\na,a boy, a secret\n", "row 2"),
        ('id,text\na,a boy\nb,"a secret\nc,a tap\n', "row 3"),
        ('id\ttext\na\t"a secret\nthat runs on\nc\ta tap\n', "row 2"),
        ("id,text\na,a boy\nwith a secret plan\nb,a tap\n", "row 3"),
        ("id,text\na,a boy\nhis secret\nb,a tap\n", "row 3"),
        ("id,text\na,a tap\nb,A boy.\nA secret.\n", "row 4"),
        ("id,task,text\na,Cat,a secret\nb,Fluency,a cow\n", "only Cat, Fluency"),
        ("id,text,,\na,a boy, a secret,,\n", "row 2"),
        ("id,text\n,a secret\n", "no id in row 2"),
        ("id,text\na,a boy\na,a secret\n", "Two different texts"),
        ("a,AD,a boy with a secret\nb,HC,a tap left running\n", "header"),
    ],
)
def test_a_broken_table_is_refused(lab, table, cause):
    message = lab.refusal({"t.csv": table})
    assert cause in message and "secret" not in message
