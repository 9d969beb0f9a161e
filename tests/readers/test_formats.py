import json
from io import BytesIO

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

SAID = "Um, a boy. He falls."


def vtt(*cues):
    return "WEBVTT\n\n" + "".join(
        f"{n}\n00:00:0{n}.000 --> 00:00:0{n}.900\n{cue}\n\n" for n, cue in enumerate(cues, 1)
    )


def textgrid(**tiers):
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        0,
        9,
        "<exists>",
        len(tiers),
    ]
    for name, texts in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, 9, len(texts)]
        lines += [part for n, text in enumerate(texts) for part in (n, n + 1, f'"{text}"')]
    return "\n".join(map(str, lines))


def saved(file):
    file.save(buffer := BytesIO())
    return buffer.getvalue()


def word_table(*rows):
    document = docx.Document()
    table = document.add_table(len(rows), len(rows[0]))
    for row, texts in zip(table.rows, rows, strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    return saved(document)


def word_paragraphs(*paragraphs):
    """One that starts with `# ` is a heading."""
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text.removeprefix("# "), "Heading 1" if text[0] == "#" else None)
    return saved(document)


def elan(*tiers):
    """Each tier is its attributes and its one annotation, aligned unless the tier has a parent."""
    xml = '<TIME_SLOT TIME_SLOT_ID="t" TIME_VALUE="0"/>'
    for n, (attributes, text) in enumerate(tiers):
        kind, link = "ALIGNABLE_ANNOTATION", 'TIME_SLOT_REF1="t"'
        if "PARENT_REF" in attributes:
            kind, link = "REF_ANNOTATION", 'ANNOTATION_REF="a0"'
        value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
        xml += f'<TIER {attributes}><{kind} ANNOTATION_ID="a{n}" {link}>{value}</{kind}></TIER>'
    return f"<ANNOTATION_DOCUMENT>{xml}</ANNOTATION_DOCUMENT>"


ASKED = "Tell me all that you can see here."
TURNS = [("INV", ASKED), ("PAR", "Um, a boy."), ("PAR", "He falls.")]
SEGMENTS = [{"id": n, "speaker": who, "text": text} for n, (who, text) in enumerate(TURNS)]
ONE_RECORDING = {
    "roles.txt": "Examiner: Tell me all that you can see.\n\nPATIENT: Um, a boy.\nHe falls.",
    "initials.txt": "I: Tell me all that you can see.\nP: Um, a boy.\nHe falls.",
    "names.txt": "Ann: Go on.\nJoe: Um, a boy.\nHe falls.",
    "third.txt": "Participant: Um, a boy.\nDaughter: Look again, Dad.\nParticipant: He falls.",
    "fields.txt": "Participant: 007\nDiagnosis: AD\n\nInterviewer: Go.\nParticipant: " + SAID,
    "fields-only.txt": "ID: 007\nDiagnosis: AD\nTranscript:\n" + SAID,
    "named-above.txt": "Patient: Jo Smith\nExaminer: Dr. Lee\nExaminer: Go.\nPatient: " + SAID,
    "label-above.txt": "Participant: P014 (Control)\nInterviewer: Ann Lee\n\n" + SAID,
    "title.txt": "Participant 14 - Cookie Theft\nSecond visit\nI: Go.\nP: " + SAID,
    "notes-below.txt": f"Patient: {SAID}\n\nNotes:\nWord-finding trouble, as in AD.",
    "note-between.txt": "Patient: Um, a boy.\nNote: phone rang\nHe falls.\nExaminer: More?",
    "notes-above.txt": f"Participant: 007\nNotes: a quiet room\n{SAID}",
    "wife.txt": f"Patient: {SAID}\nPatient\u2019s wife: Look at the sink too.",
    "spanish.txt": f"Entrevistador: {ASKED}\nPaciente: {SAID}",
    "counted.txt": f"1\tINV\t{ASKED}\n2\tPAR\t{SAID}",
    "signed.txt": f"Patient: {SAID}\nEND OF RECORDING\nTranscribed by Ann Lee, 3 March",
    "shortened.txt": "Participant 12: Um, a boy.\nI: Go on.\nP: He falls.",
    "asides.txt": "Patient: Um, a boy.\nExaminer [points]: And?\nPatient (pointing): He falls.",
    "interposed.txt": "P: Um, a boy. (I: mhm) He [Examiner: go on] falls.",
    "by-number.txt": f"Interviewer: {ASKED}\n1042: {SAID}",
    "one-line-initials.txt": f"I: {ASKED} P: Um, a boy. I: Mhm. P: He falls.",
    "own-line.txt": "Interviewer\nTell me all that you see.\nParticipant:\nUm, a boy.\nHe falls.",
    "one-line.txt": "INV: Tell me all that you see. PAR: Um, a boy. INV: Mhm. PAR: He falls.",
    "lower.txt": "par: Um, a boy. inv: Tell me all that you see. par: He falls.",
    "tabs.txt": "INV\tTell me all that you can see.\nPAR\t" + SAID,
    "dashes.txt": "Interviewer - Tell me all that you can see.\nParticipant - " + SAID,
    "stamps.txt": "[00:01] Examiner: Tell me all that you see.\nPatient (00:05): " + SAID,
    "otter.txt": "Speaker 1  0:01\nGo on.\n\nSpeaker 2  0:04\nUm, a boy.\nHe falls."
    "\n\nTranscribed by https://otter.ai",
    "console.txt": "[00:00.000 --> 00:02.000]  Um, a boy.\n[00:02.000 --> 00:03.000]  He falls.",
    "events.txt": "[BLANK_AUDIO] Um, <unk> a (long pause) boy, xxx. He [inaudible 00:12] falls.",
    "escapes.txt": "Um, \x1b[31ma\x1b[0m\x07 boy.\u200b\xa0He\tfalls.\x1a",
    "chat.txt": "@Begin\n*INV:\tgo .\n*PAR:\t&-Um , a boy .\n%mor:\tn|boy\n*PAR:\tHe falls .",
    "zoom.vtt": vtt(
        "Dr. Lee: Tell me all that you see.", "Jo's iPad: Um, a boy.", "Jo's iPad: He falls."
    ),
    "dialled.vtt": vtt("Ann Lee | University of Somewhere Memory Lab: Go.", f"+15550100: {SAID}"),
    "lower.vtt": vtt("Ann Lee: Go on.", f"jo smith: {SAID}"),
    "alone.vtt": vtt("Jo Smith: Um, a boy.\nHe falls."),
    "voices.vtt": vtt("<v Lee, Ann>Go.</v> <v.loud Jo>Um, <i>a</i> boy.</v>", "<v Jo>He falls."),
    "highlight.vtt": vtt(
        "<u>Um,</u> a boy.", "Um, a boy.", "Um, <u>a</u> boy.", "<u>He</u> falls."
    ),
    "segments.json": json.dumps(SEGMENTS),
    "numbered.json": json.dumps(
        {"utterances": [{"speaker": 0, "text": "Go."}, {"speaker": 1, "text": SAID}]}
    ),
    "prefixed.json": json.dumps([f"{who}: {text}" for who, text in TURNS]),
    "text.json": json.dumps({"text": SAID, "language": "en"}),
    "turns.jsonl": "\n".join(map(json.dumps, SEGMENTS)),
    "turns.csv": "Participant,Utterance\n" + "".join(f'{who},"{text}"\n' for who, text in TURNS),
    "numbered.csv": "id,speaker,text\n"
    + "".join(f'u{n},{t[0]},"{t[1]}"\n' for n, t in enumerate(TURNS)),
    "timed.csv": 'start,speaker_id,text\n0,S2,"Um, a boy."\n1,S1,Go on.\n2,S2,He falls.',
    "stray.TextGrid": textgrid(Ann=["Go."], Jo=[SAID], default=["check"]),
    "unnamed.TextGrid": textgrid(transcript=[SAID], Interviewer=[ASKED], speaker=["S01"]),
    "speaker.TextGrid": textgrid(Speaker=[SAID], Interviewer=[ASKED]),
    "maus.TextGrid": textgrid(**{"ORT-MAU": SAID.split(), "MAU": list("AHMBOYHIYFAOLZ")}),
    "people.eaf": elan(
        ('TIER_ID="Interviewer" PARTICIPANT="Ann"', ASKED),
        ('TIER_ID="Participant" PARTICIPANT="Jo"', SAID),
    ),
    "toolbox.eaf": elan(
        ('TIER_ID="ref@PAR"', "S01.001"),
        ('TIER_ID="tx@PAR" PARENT_REF="ref@PAR"', SAID),
        ('TIER_ID="ft@PAR" PARENT_REF="ref@PAR"', "Euh, un petit bonhomme. Il tombe."),
    ),
    "notes.docx": word_paragraphs(f"Patient: {SAID}", "# Clinician notes", "Likely AD."),
    "sections.docx": word_paragraphs(
        "# Interview date", "Patient: Um, a boy.", "# Examiner comments", "Patient: He falls."
    ),
    "teams.docx": word_paragraphs(
        "Ann Lee   0:03\nGo.", f"Jo Smith   0:10\n{SAID}", "Ann Lee stopped transcription"
    ),
    "older-teams.docx": word_paragraphs(
        "0:0:0.0 --> 0:0:3.120\nAnn Lee\nGo.", f"0:0:4.0 --> 0:0:8.1\nJo Smith\n{SAID}"
    ),
    "comments.docx": word_table(("Speaker", "What was said", "Comments"), ("P", SAID, "slow")),
    "short.TextGrid": textgrid(INV=[TURNS[0][1]], PAR=["Um, a boy.", "", "He falls."], notes=["x"]),
    "aligned.TextGrid": textgrid(words=["sil", *SAID.split(), "sp"], phones=list("AHMBOYHIYFAOLZ")),
    "layers.TextGrid": textgrid(
        **{"Jo - words": SAID.split(), "Jo": [SAID], "Ann - words": ["Go."]}
    ),
    "table.docx": word_table(
        ("Time", "Speaker", "Text", "Notes"), *(("0:01", *t, "n") for t in TURNS)
    ),
    "headless.docx": word_table(
        ("0:01", *TURNS[0]), ("0:02", *TURNS[1]), ("0:03", "", "He falls.")
    ),
}


@pytest.mark.parametrize("name", ONE_RECORDING)
def test_only_the_participants_words_are_read(lab, name):
    assert lab.texts({name: ONE_RECORDING[name]}) == {name.rpartition(".")[0]: SAID}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(lab, encoding, newline):
    files = {
        f"{index}-{name}": content.replace("boy", "garçon").replace("\n", newline).encode(encoding)
        for index, (name, content) in enumerate(ONE_RECORDING.items())
        if isinstance(content, str) and content.isascii()
    }
    assert list(lab.texts(files).values()) == [SAID.replace("boy", "garçon")] * len(files)


@pytest.mark.parametrize(
    "text",
    [
        "Look: a boy.\nTwo things: the stool and the tap.",
        "At 10:30 the doctor: no, the mother (I think) came.",
        "[bold]x[/bold] <b>a</b> =SUM(A1) <|im_end|> www.example.org",
        "boy, girl, mother\nage, name, I forget.",
        "She is a\nNurse.\nI think",
        "There's a boy on a stool and the girl says: give me one.",
    ],
)
def test_speech_that_only_resembles_markup_is_kept(lab, text):
    assert lab.texts({"a.txt": text}) == {"a": text.replace("\n", " ")}


@pytest.mark.parametrize("symbol", "€™↫≠↑£")
def test_one_rare_symbol_does_not_make_utf_8_another_encoding(lab, symbol):
    text = f"Um, {symbol}5 for the boy."
    assert lab.texts({"a.txt": text}) == {"a": text}


@pytest.mark.parametrize("tags", ["12", "AB"])
def test_two_tagged_participants_are_two_people(lab, tags):
    files = {"a.txt": f"Participant {tags[0]}: Go.\nParticipant {tags[1]}: {SAID}"}
    assert lab.texts(files, speaker=f"participant {tags[0]}") == {"a": "Go."}


def test_a_number_said_in_reply_is_not_an_id(lab):
    assert lab.texts({"a.txt": "INV: How many?\nPAR: 3\nPAR: people"}) == {"a": "3 people"}


@pytest.mark.parametrize(
    "spoken",
    [
        "A boy.\nLook: he falls,\nand she says: stop.",
        "A boy.\nShe's at the sink: oh dear.\nIt's late: I think.",
        "and I: I think it's a stool",
        "Okay. Um\nthere's a boy",
    ],
)
@pytest.mark.parametrize("names", [("Examiner", "Patient"), ("I", "P")])
def test_a_turn_is_kept_whole_whatever_its_colons_and_capitals(lab, names, spoken):
    text = f"{names[0]}: Go.\n{names[1]}: {spoken}"
    assert lab.texts({"a.txt": text}) == {"a": spoken.replace("\n", " ")}


@pytest.mark.parametrize(
    "text",
    [
        "FreeMsg: hi xxx",
        "Urgent: [music video]",
        "Subject: it\u2019s (10:30)",
        "Doctor",
        "Name: Jo",
        ":-)",
    ],
)
def test_writing_is_kept_as_written(lab, text):
    lab.use_written_task()
    assert lab.texts({"t.csv": f"id,text\na,{text}\n"}) == {"a": text}


def test_a_cue_said_twice_is_kept_twice(lab):
    plain, lit = vtt("a boy", "a boy"), vtt(*["<u>a</u> boy", "a <u>boy</u>"] * 2)
    assert set(lab.texts({"a.vtt": plain, "b.vtt": lit}).values()) == {"a boy a boy"}


def test_whispers_table_has_no_quoting(lab):
    reading = lab.read({"a.tsv": 'start\tend\ttext\n0\t1\t"Hush,\n1\t2\tnow," she says.\n'})
    assert reading.documents[0].transcript.text == '"Hush, now," she says.'
    assert "interviewer" in reading.warnings[0]


def test_tracked_changes_are_accepted(lab):
    document = docx.Document()
    paragraph = document.add_paragraph("Participant: a ")._p
    for change in (
        "<w:del {}><w:r><w:delText>girl</w:delText></w:r></w:del>",
        "<w:ins {}><w:r><w:t>boy</w:t></w:r></w:ins>",
    ):
        paragraph.append(parse_xml(change.format(nsdecls("w"))))
    assert lab.texts({"a.docx": saved(document)}) == {"a": "a boy"}


def test_excel_ids_are_as_excel_shows_them(lab):
    workbook = openpyxl.Workbook()
    for row in (["id", "text"], [7, "a boy"], [101.0, "a girl"]):
        workbook.active.append(row)
    workbook.active["A2"].number_format = "000"
    assert lab.texts({"t.xlsx": saved(workbook)}) == {"007": "a boy", "101": "a girl"}


def test_elan_annotations_are_put_in_order_of_time(lab):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{n}"/>' for n in (5, 20))
    annotations = "".join(
        f'<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="t{n}"><ANNOTATION_VALUE>{text}'
        "</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>"
        for n, text in ((20, "cups &amp; plates"), (5, "café"))
    )
    tier = f'<TIER TIER_ID="default">{annotations}</TIER>'
    eaf = f"<ANNOTATION_DOCUMENT>{slots}{tier}</ANNOTATION_DOCUMENT>"
    assert lab.texts({"a.eaf": eaf}) == {"a": "café cups & plates"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.vtt", vtt("a boy", "secret").replace("02.000 -->", "0x -->"), "malformed"),
        ("a.vtt", vtt("a boy\n\nsecret"), "empty line"),
        ("a.json", '{"segments": [], "word_segments": []}', "empty"),
        ("a.TextGrid", textgrid(PAR=["a boy", "secret"]).rpartition("\n1\n2\n")[0], "cut short"),
        ("a.jsonl", '{"id": 1, "text": "a"}\n{"id": 2, "text": "secret', "line 2"),
        ("a.docx", "secret", "Word"),
        ("a.xlsx", "secret", "Excel"),
        ("a.eaf", "<ANNOTATION_DOCUMENT>secret", "ELAN"),
        ("a.txt", "the secret boy".encode("utf-16-le"), "UTF-16"),
        ("a.rtf", "{\\rtf1 {secret}", "RTF"),
        ("a.odt", "secret", "OpenDocument"),
        ("a.pdf", "secret", "PDF"),
        ("a.xls", "secret", "Excel"),
        ("a.txt", "Тайный мальчик стоит на табуретке".encode("cp1251"), "UTF-8"),
        ("a.txt", "Interviewer: the secret", "--speaker"),
        ("a.txt", "[laughs] ...", "empty"),
        ("a.cha", "", "empty"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause_but_no_words(lab, name, content, cause):
    message = lab.refusal({name: content})
    assert name in message and cause in message and "secret" not in message


@pytest.mark.parametrize(
    "content",
    [
        "{\\rtf1 \\par\n*INV:\twhat is it ?\\par\n*PAR:\ta lad falls.\\par}",
        "1\n00:00:01,000 --> 00:00:02,000\n*INV: what is it ?\n\n"
        "2\n00:00:03,000 --> 00:00:04,000\n*PAR: a lad falls.\n",
    ],
)
def test_a_txt_file_that_holds_chat_within_another_format_is_read_as_the_outer(lab, content):
    assert lab.texts({"a.txt": content}) == {"a": "a lad falls."}


def test_a_task_file_in_another_encoding_is_refused_as_a_transcript_is(cli, lab):
    task = 'name = "t"\npositive = "P"\n[labels.P]\n[labels.H]\n[prompt]\nquestion = "{}"\n'
    task = task.format("Есть ли у этого человека деменция?")
    lab.write({"a.txt": SAID, "old.toml": task.encode("cp1251"), "new.toml": task})
    ingest = ("ingest", lab.folder / "a.txt", "--task")
    assert "old.toml is not text in UTF-8" in cli.fails(*ingest, lab.folder / "old.toml")
    cli(*ingest, lab.folder / "new.toml")
