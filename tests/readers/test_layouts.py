"""Folders and tables as labs keep them: what is a transcript, whose it is, and what is not."""

import json
import re
from pathlib import Path

import openpyxl
import pytest

from tests.readers.interview import OTHERS, SAID

FILES = {"41.txt": SAID, "42.txt": OTHERS}
LABELS = {"key.csv": "id,dx\n41,AD\n42,HC\n"}
BOTH = [("41", "P", SAID), ("42", "H", OTHERS)]


def people(reading):
    return sorted((d.transcript.participant, d.label, d.transcript.text) for d in reading.documents)


SIDE_TABLES = {
    "prose": "id,dx,response\n41,AD,agreed to come back next year\n42,HC,would rather not come",
    "unknown id": "screening_no,group,seen\n41,AD,came with her daughter\n42,HC,came and left",
    "unknown names": "Proband,Befund\n41,AD\n42,HC",
    "no header": "41,AD\n42,HC",
    "ones": "id,AD,MCI,HC\n41,1,0,0\n42,0,0,1",
    "truths": "id,is_control,is_dementia\n41,False,True\n42,True,False",
    "flags": "id,control_flag,isAD\n41,0,1\n42,1,0",
    "spaced": "id,Diagnosis Control,Diagnosis AD\n41,0,1\n42,1,0",
    "paths": "dx,path\nAD,audio/41.wav\nHC,audio/42.wav",
    "crosses": "id,AD,Control\n41,x,\n42,,x",
}


@pytest.mark.parametrize("kind", SIDE_TABLES)
def test_a_table_with_the_files_ids_is_about_them(lab, kind):
    assert people(lab.read(FILES | {"key.csv": SIDE_TABLES[kind]})) == BOTH


@pytest.mark.parametrize(
    "labels",
    [
        {"labels.json": '{"41": "AD", "42": "HC"}'},
        {"labels.json": '{"41": {"dx": "AD"}, "42": {"dx": "HC"}}'},
        {"labels.txt": "41\tAD\n42\tHC"},
    ],
)
def test_labels_may_be_a_bare_list(lab, labels):
    assert people(lab.read(FILES | labels)) == BOTH


def test_a_side_table_may_know_the_files_by_another_code_than_its_own(lab):
    table = "record_id,study_code,story,dx\n1,S41,worked on a farm,AD\n2,S42,taught at a school,HC"
    assert lab.labels({"S41.txt": SAID, "S42.txt": OTHERS, "e.csv": table}) == {
        "S41": "P",
        "S42": "H",
    }


def test_a_side_table_whose_labels_are_not_recognised_is_pointed_out(lab):
    [warning] = lab.read(FILES | {"key.csv": "id,ill\n41,1\n42,0"}).warnings
    assert "--label-column" in warning


@pytest.mark.parametrize(
    "sheets",
    [
        {"AD": [("id", "text"), (41, SAID)], "Controls": [("id", "text"), (42, OTHERS)]},
        {"key": [("id", "dx"), (41, "AD"), (42, "HC")]}
        | {id_: [("speaker", "text"), ("INV", "Go."), ("PAR", text)] for id_, _, text in BOTH},
    ],
)
def test_a_sheet_may_be_named_after_a_group_or_a_recording(lab, sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    lab.folder.mkdir()
    book.save(lab.folder / "t.xlsx")
    assert people(lab.read()) == BOTH


@pytest.mark.parametrize(
    "name", ["p{}/v{}/transcript", "p{}/visit{}", "v{1}/p{0}", "p{0}/rec{0}{1}"]
)
def test_the_pattern_that_is_suggested_for_folders_finds_the_people(lab, name):
    lab.write({f"{name.format(p, v)}.txt": f"A lad {'a' * p} {v}." for p in (1, 2) for v in (1, 2)})
    message = lab.refusal()
    reading = lab.read(name_pattern=re.search("--name-pattern '(.*?)'", message)[1])
    assert sorted(d.transcript.participant for d in reading.documents) == ["p1", "p1", "p2", "p2"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Column,Meaning\nid,The code given at intake\ndx,What the meeting decided on"),
        ("codebook.csv", "name,description\nmmse,The score on the day of the test"),
        ("a.csv", "field_name,field_type,field_label\nage,text,How old the person says they are"),
        ("participants.json", json.dumps({"group": {"Description": "the group that one is in"}})),
        ("submission_format.csv", "uid,diagnosis_control,diagnosis_adrd\n41,1.0,0.0\n42,1.0,0.0"),
        ("options.csv", "dx,Probable disease of the usual kind\nsex,As the person reports it"),
        ("pitch.csv", "uid,from_s,to_s,f0\nzz,0,0.2,1\nzz,0.2,0.4,1"),
        ("notes.txt", "Ring the second site about the missing files."),
        ("41_summary.txt", "The speaker describes a kitchen."),
    ],
)
def test_what_only_describes_the_data_is_skipped(lab, name, content):
    reading = lab.read(FILES | LABELS | {name: content})
    assert people(reading) == BOTH
    assert [Path(skipped.path).name for skipped in reading.skipped] == [name]


@pytest.mark.parametrize(
    "header",
    [
        "id,dx,transcript\nStudy number,Consensus diagnosis,What the person said",
        "Q1,Q2,Q3,ResponseId\nParticipant ID,Diagnosis,Type what was said,Response ID",
        "Participant,Diagnosis,Describe it,Collector ID\n,Response,Open-Ended Response,",
    ],
)
def test_a_header_may_have_two_rows(lab, header):
    ends = ("", "") if header.startswith("id") else (",R_1", ",R_2")
    table = f"{header}\n41,AD,{SAID}{ends[0]}\n42,HC,{OTHERS}{ends[1]}"
    assert people(lab.read({"t.csv": table})) == BOTH


def test_a_column_that_is_chosen_for_its_sentences_alone_is_asked_about(lab):
    lab.write({"t.csv": "id,seen\n41,came with her daughter\n42,came alone and left"})
    assert "--text-column seen" in lab.refusal()
    assert not lab.read(text_column="seen").warnings


def test_a_merged_label_holds_for_each_of_its_rows(lab):
    book = openpyxl.Workbook()
    for row in [
        ("id", "dx", "text"),
        ("a", "AD", SAID),
        ("b", None, OTHERS),
        ("c", None, "A tap."),
    ]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    lab.folder.mkdir()
    book.save(lab.folder / "t.xlsx")
    assert lab.labels() == {"a": "P", "b": "P", "c": None}


def test_spss_codes_are_read_by_their_value_labels(lab):
    reading = lab.read(path=Path(__file__).with_name("cases") / "layouts" / "spss")
    assert [document.label for document in reading.documents] == ["P", "H"]
    # The file declares an MMSE of 99 to be missing.
    assert [document.transcript.metadata for document in reading.documents] == [
        {"mmse": 19, "sex": "male", "date": "2024-03-31"},
        {"sex": "female"},
    ]
    assert reading.documents[0].diagnosis == "Probable AD"


@pytest.mark.parametrize(
    ("name", "other_task"),
    [
        ("p{}/transcript.txt", None),
        ("p{}/audio.txt", None),
        ("p{}/what_was_said.txt", None),
        ("CookieTheft/p{}.txt", "Cinderella/p41.txt"),
        ("p{}-picture.txt", "p41-animals.txt"),
        ("p{}/rec_000{}.txt", None),
        ("p{}_transcript.txt", None),
        ("p{}/cookie.txt", "p41/fluency.txt"),
        ("p{}_CookieTheft.txt", "p41_cinderella.txt"),
        ("p{}/p{}_CTD.txt", "p41/p41_SFT.txt"),
    ],
)
def test_the_person_and_the_task_may_lie_in_the_layout(lab, name, other_task):
    files = {name.format(n, n): text for n, text in ((41, SAID), (42, OTHERS))}
    files |= {other_task: "cat dog hen"} if other_task else {}
    reading = lab.read(files | {"key.csv": "id,dx\np41,AD\np42,HC"})
    assert people(reading) == [(f"p{code}", label, text) for code, label, text in BOTH]
    assert len(reading.skipped) == bool(other_task) and not reading.warnings


def test_another_task_is_read_when_it_is_asked_for(lab):
    files = {"p1_cookie.txt": SAID, "p1_fluency.txt": "cat dog"}
    assert lab.texts(files, gem="fluency") == {"p1_fluency": "cat dog"}


def test_bids(lab):
    files = {
        f"sub-01/ses-b/sub-01_ses-b_task-{task}_beh.txt": SAID for task in ("cookie", "recall")
    }
    reading = lab.read(files | {"participants.tsv": "participant_id\tgroup\nsub-01\tAD"})
    assert people(reading) == [("sub-01", "P", SAID)]
    assert reading.documents[0].transcript.metadata == {"visit": "b"}


def test_a_label_in_the_name_is_suggested_and_not_guessed(lab):
    reading = lab.read({"AD_41.txt": SAID, "HC_41.txt": OTHERS})
    assert [document.label for document in reading.documents] == [None, None]
    assert "--name-pattern '{label}_*'" in reading.warnings[0]
    assert lab.labels(name_pattern="{label}_*") == {"AD_41": "P", "HC_41": "H"}
    people = lab.read(name_pattern="{label}_{participant}").documents
    assert [document.transcript.participant for document in people] == ["AD_41", "HC_41"]


def test_next_years_export_is_read_as_this_years_was(cli):
    Path("a.csv").write_text(f"code,q1,q2,site,dx\n41,{SAID},{OTHERS},north,AD")
    assert "--text-column" in cli.fails("ingest", "a.csv")
    shown = cli("ingest", "a.csv", "--text-column", "q2", "--fact", "site").stdout
    assert "text = q2, id = code, label = dx, site = site; not kept: q1" in " ".join(shown.split())
    Path("b.csv").write_text(f"code,q2,q1,site,dx,extra\n42,A tap is left on.,{SAID},south,HC,1")
    [added] = cli.json("ingest", "b.csv")["documents"]
    assert (added["text"], added["metadata"]) == ("A tap is left on.", {"site": "south"})
