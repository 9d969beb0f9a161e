"""What the whole batch settles, what the user is asked, and what the dataset remembers."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from deltaknn_cli.cli import terminal
from tests.cohort import SPECIFIC, VAGUE
from tests.readers.interview import ASKED, FIRST, OTHERS, SAID

UNSURE = f"Ann: {SAID}\nJo: {OTHERS} So it seems to me."
CLOSINGS = {
    "field": ("Impression: probable Alzheimer disease, MMSE {}.", "Impression: normal, MMSE {}."),
    "sentence": ("Findings are consistent with dementia.", "Findings are those of a control."),
    "code": ("Dx AD", "Dx HC"),
}


def noise(number):
    return f"The {' '.join(random.Random(number).choices(SPECIFIC + VAGUE, k=20))}."


@pytest.mark.parametrize("kind", CLOSINGS)
@pytest.mark.parametrize(
    "form", ["{}\n{}", "{} {}", f"INV: {ASKED}\nPAR: {{}}\n\n{{}}", "*PAR:\t{}\n*PAR:\t{}", "table"]
)
def test_a_closing_note_never_reaches_the_text(lab, kind, form):
    texts = {f"s{n}": (noise(n), CLOSINGS[kind][n % 2].format(18 + n)) for n in range(10)}
    if form == "table":
        files = {
            "t.csv": "id,text\n" + "".join(f'{id_},"{a} {b}"\n' for id_, (a, b) in texts.items())
        }
    else:
        files = {f"{id_}.txt": form.format(*parts) for id_, parts in texts.items()}
    is_own_line = "\n" in form and "*" not in form and (kind != "sentence" or "INV" in form)
    if not is_own_line:
        assert "--leave-out diagnoses" in lab.refusal(files)
    read = lab.texts(files, leave_out=() if is_own_line else ("diagnoses", "notes"))
    assert read == {id_: speech for id_, (speech, _) in texts.items()}


def test_a_name_that_is_heard_with_many_people_is_the_examiners(lab):
    files = {
        f"s{n}.txt": f"Ann: {OTHERS} Here we are, then.\n{name}: {noise(n)}\nAnn: {OTHERS}"
        for n, name in enumerate(("Jo", "Al", "Bo"))
    }
    assert "--examiner Ann" in lab.refusal({"s0.txt": files["s0.txt"]})
    assert lab.texts(files) == {f"s{n}": noise(n) for n in range(3)}


def test_a_sentence_that_opens_nearly_every_text_is_asked_about(lab):
    files = {f"s{n}.txt": f"Nézze meg ezt a képet alaposan. {noise(n)}" for n in range(6)}
    assert "Nézze meg" in lab.refusal(files)
    assert lab.texts(leave_out="repeats") == {f"s{n}": noise(n) for n in range(6)}


def test_cells_that_hold_no_transcript_are_not_stored(lab):
    cells = [*map(noise, range(5)), "refused", "-99", "see audio file", "A boy.", "Ring on Monday"]
    lab.write({"t.csv": "id,text\n" + "".join(f"s{n},{cell}\n" for n, cell in enumerate(cells))})
    message = lab.refusal()
    assert "Ring on Monday" in message and "refused" not in message
    reading = lab.read(leave_out="short-texts")
    assert [d.transcript.text for d in reading.documents] == [*cells[:5], "A boy."]
    assert len(reading.skipped) == 4


@pytest.mark.parametrize("end", ["*PAR:\tand the wa", ""])
def test_a_chat_file_that_is_cut_off_is_refused(lab, end):
    chat = f"@Begin\n@Participants:\tPAR Participant\n*PAR:\ta boy .\n{end}"
    assert "@End" in lab.refusal({"a.cha": chat})
    assert lab.texts(keep="cut-off")["a"].startswith("a boy.")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Chłopiec stoi na stołku.", "cp1250"),
        ("Voda přetéká a dítě padá.", "cp1250"),
        ("Anne bulaşık yıkıyor.", "cp1254"),
        ("Le garçon a été là.", "mac_roman"),
        ("Мальчик стоит на табуретке.", "cp1251"),
        ("有个男孩站在凳子上，快要摔倒了。", "gbk"),
        ("男の子が椅子に乗っています。", "cp932"),
        ("남자 아이가 의자 위에 서 있어요.", "cp949"),
    ],
)
def test_text_in_another_encoding_is_not_stored_garbled(lab, text, encoding):
    assert "UTF-8" in lab.refusal({"a.txt": f"PAR: {text}".encode(encoding)})


def test_the_rows_of_other_tasks_are_reported(lab):
    reading = lab.read({"t.csv": "id,task,text\na,Cookie,a boy\na,Cat,a tree\nb,Cat,a ladder\n"})
    assert [skipped.path[-5:] for skipped in reading.skipped] == ["row 3", "row 4"]
    assert "--gem Cat" in reading.skipped[0].reason


def test_two_gems_are_refused(cli):
    Path("a.txt").write_text(SAID)
    assert "2 times" in cli.fails("ingest", "a.txt", "--gem", "a", "--gem", "b", status=2)


def test_one_run_lists_every_doubtful_file_by_cause(lab):
    files = {f"s{n}.txt": f"PAR: A lad (up {'a' * n}) there." for n in range(1, 30)}
    message = lab.refusal(files | {"s30.txt": UNSURE})
    assert message.startswith("2 problems") and all(name in message for name in files)


def texts(cli, *words):
    return [document["text"] for document in cli.json("ingest", *words)["documents"]]


def test_the_dataset_remembers_an_answer(cli):
    for name, text in (("a.txt", SAID), ("b.txt", OTHERS)):
        Path(name).write_text(f"PAR: {text} (scratches head)")
    assert "--leave-out brackets" in cli.fails("ingest", "a.txt")
    assert not Path("deltaknn.db").exists()
    assert texts(cli, "a.txt", "--leave-out", "brackets") == [SAID]
    assert texts(cli, "b.txt") == [OTHERS]
    assert "As given earlier: --leave-out brackets" in cli("ingest", "b.txt").stdout
    assert "--leave-out brackets" in cli.fails("ingest", "b.txt", "--dataset", "other")


def test_a_participants_name_is_remembered_without_being_stored(cli):
    Path("a.txt").write_text(UNSURE.replace("Ann", "Annabel"))
    assert texts(cli, "a.txt", "--speaker", "Annabel") == texts(cli, "a.txt") == [SAID]
    with closing(sqlite3.connect("deltaknn.db")) as store:
        assert "Annabel" not in "".join(store.iterdump())


def test_a_remembered_number_is_not_trusted_against_the_evidence(cli):
    Path("a.txt").write_text(f"SPEAKER_00: {ASKED}\nSPEAKER_01: {SAID}")
    Path("b.txt").write_text(f"SPEAKER_01: {ASKED}\nSPEAKER_00: {OTHERS}")
    cli("ingest", "a.txt", "--speaker", "SPEAKER_01")
    assert "--speaker b=SPEAKER_00" in cli.fails("ingest", "b.txt")


def test_at_a_terminal_the_user_is_asked(cli, monkeypatch):
    monkeypatch.setattr(terminal, "at_a_terminal", lambda: True)
    Path("a.txt").write_text(UNSURE.replace("stool.", "stool (wobbly)."))
    assert FIRST[:15] in cli("ingest", "a.txt", input="0\n", status=1).stderr
    assert not Path("deltaknn.db").exists()
    cli("ingest", "a.txt", input="x\n1\n1\n")
    assert cli.json("show", "a")["text"] == SAID


def test_a_table_of_writing_needs_no_answers_under_a_task_about_speech(lab):
    written = [f"Please tell me what you paid (in full) for item {n}." for n in range(60)]
    table = "id,text\n" + "".join(f"m{n},{text}\n" for n, text in enumerate(written))
    assert list(lab.texts({"t.csv": table}).values()) == written


def test_copies_of_one_recording_do_not_make_a_line_common(lab):
    copies = {f"{folder}/a.txt": f"{FIRST}\nI: Mhm.\nP: A tap." for folder in "xyz"}
    assert "--keep unnamed" in lab.refusal(copies)


def test_a_table_of_another_task_alone_is_refused(lab):
    assert "--gem Fluency" in lab.refusal({"t.csv": "id,task,text\na,Fluency,cat dog hen"})


def test_classify_reads_one_file_by_the_datasets_answers(cli, built):
    Path("b.txt").write_text(f"PAR: {OTHERS} (scratches head)\n\nDx: AD")
    assert "--leave-out brackets" in cli.fails("classify", "b.txt")
    cli("ingest", "cohort.csv", "--leave-out", "brackets")
    [result] = cli.json("classify", "b.txt")["results"]
    assert result["id"] == "b"
