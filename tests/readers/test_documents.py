"""Word processors' files, PDFs and spreadsheets: what a reader of the page would see."""

import json
import zipfile
from io import BytesIO

import docx
import pytest
from odfdo import Document, Table

from tests.readers.interview import ASKED, FIRST, OTHERS, PROMPTED, SAID, SECOND, TURNS, WORDS
from tests.readers.test_formats import saved

ROWS = [(f"0:{int(start):02}", ("Nora", "Edwin")[who], text) for who, text, start, _ in TURNS]
COVER = [("Participant", "P07"), ("Examiner", "N. Vale"), ("Diagnosis", "probable AD, mild")]
SCORES = [
    ("Unit", "Named", "Comment"),
    ("boy", "yes", "Named after a long wait."),
    ("jar", "yes", ""),
]
TYPED = [f"{name}: {text}" for _, name, text in ROWS]


def word(*blocks):
    """A block is a paragraph, a table's rows, or a tuple of runs, each a text and a typeface."""
    document = docx.Document()
    for block in blocks:
        if isinstance(block, list):
            table = document.add_table(len(block), len(block[0]))
            for cell, text in zip(table._cells, (c for row in block for c in row), strict=True):
                cell.text = text
            continue
        paragraph = document.add_paragraph()
        for text, face in [(block, "")] if isinstance(block, str) else block:
            font = paragraph.add_run(text).font
            if face:
                setattr(font, face, True)
    return saved(document)


def odt(body):
    styles = (
        '<style:style style:name="T1" style:family="text">'
        '<style:text-properties style:text-line-through-style="solid"/></style:style>'
    )
    written = BytesIO()
    with (
        zipfile.ZipFile(BytesIO(saved(Document("text")))) as old,
        zipfile.ZipFile(written, "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name)
            if name == "content.xml":
                head = part.decode().partition("<office:scripts")[0]
                part = (
                    f"{head}<office:automatic-styles>{styles}</office:automatic-styles><office:body>"
                    f"<office:text>{body}</office:text></office:body></office:document-content>"
                )
            new.writestr(name, part)
    return written.getvalue()


def pdf(*pages):
    """Each page is its lines, each a height and its cells."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for lines in pages:
        drawn = "".join(
            f"BT /F 10 Tf {60 + 90 * n} {y} Td ({cell}) Tj ET\n"
            for y, *cells in lines
            for n, cell in enumerate(cells)
        )
        objects.append(f"<</Length {len(drawn)}>>stream\n{drawn}endstream")
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents {len(objects)} 0 R"
            "/Resources<</Font<</F 3 0 R>>>>>>"
        )
    kids = " ".join(f"{n} 0 R" for n in range(5, len(objects) + 1, 2))
    objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"
    body = "".join(f"{n} 0 obj\n{body}\nendobj\n" for n, body in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def rtf_table(rows):
    return "".join(
        "\\trowd\\intbl " + "".join(f"{c}\\cell " for c in row) + "\\row\n" for row in rows
    )


DOCUMENTS = {
    "cover and scores.docx": word(COVER, *TYPED, "Scoring", SCORES),
    "three tables.docx": word(COVER, "", [("Idő", "Ki", "Mit"), *ROWS], "", SCORES),
    "numbered.docx": word([("Nr.", "Wer", "Was"), *((str(n), *r[1:]) for n, r in enumerate(ROWS))]),
    "form.docx": word(
        [*COVER, ("Beszéd", SAID), ("Comments", "Slow to start, and needed a rest.")]
    ),
    "monologue.docx": word(COVER, SAID, SCORES),
    "one cell.docx": word([("\n".join(TYPED),)]),
    "question and answer.docx": word([("Prompt", "Response"), (ASKED, FIRST), (PROMPTED, SECOND)]),
    "bold names.docx": word(*(((name, "bold"), (f" {text}", "")) for _, name, text in ROWS)),
    "bold questions.docx": word(((ASKED, "bold"),), FIRST, ((PROMPTED, "bold"),), SECOND),
    "unseen.docx": word(
        ((f"PAR: {FIRST}", ""), ("1", "superscript"), (" check this", "hidden")),
        ((f"PAR: {SECOND}", ""), (" sink", "double_strike")),
    ),
    "unseen.odt": odt(
        f'<text:h>V1</text:h><text:p>PAR:<text:tab/>{FIRST}<text:span text:style-name="T1"> sink'
        "</text:span><office:annotation><text:p>check this</text:p></office:annotation></text:p>"
        f"<text:list><text:list-item><text:p>PAR: {SECOND}</text:p></text:list-item></text:list>"
    ),
    "unseen.rtf": "{\\rtf1{\\header Eastgate\\par}{\\b PAR:} "
    f"{FIRST}{{\\strike  sink}}\\v  check\\v0 \\\n\\b PAR\\b0  {SECOND}{{\\footnote slow}}\\par}}",
    "tables.rtf": f"{{\\rtf1 {rtf_table(COVER)}\\par {rtf_table((*r, 'slow') for r in ROWS)}}}",
    "saved as text.txt": f"{{\\rtf1 PAR: {SAID}}}",
    "pages.pdf": pdf(
        [(810, "Eastgate study"), (700, TYPED[0]), (688, "Edwin: Um the lad is"), (30, "1")],
        [
            (810, "Eastgate study"),
            (700, "up on a stool."),
            *zip((688, 676), TYPED[2:], strict=True),
            (30, "2"),
        ],
    ),
    "columns.pdf": pdf([(700 - 14 * n, *row) for n, row in enumerate(ROWS)]),
    "words.json": json.dumps(
        {
            "text": " ".join(turn[1] for turn in TURNS),
            "words": [{"word": w, "speaker_id": f"spk{who}"} for who, w, _, _ in WORDS],
        }
    ),
    "by column.csv": f"Examiner,Participant\n{ASKED},{FIRST}\n{PROMPTED},{SECOND}",
    "form.csv": f"ID,P07\nDiagnosis,AD\nTranscript,{SAID}\nNotes,Slow to start and tired.",
    "utterances.csv": f"No,Utterance\n1,{FIRST}\n2,{SECOND}",
    "italic event.docx": word(
        ((f"PAR: {FIRST} ", ""), ("points at the jar", "italic"), (SECOND, ""))
    ),
    "counted.csv": f"Speaker,Utterance,Words\nClient,{FIRST},8\nClient,{SECOND},7\n,Total,15",
    "unknown names.csv": "n,ki,text\n"
    + "".join(f"{n},{r[1]},{r[2]}\n" for n, r in enumerate(ROWS)),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_only_the_participants_words_are_read(lab, name):
    [text] = lab.texts({name: DOCUMENTS[name]}).values()
    assert text == SAID


def test_rich_text_keeps_its_accents(lab):
    text = "{\\rtf1\\ansi PAR: Un gar\\'e7on {\\i \\u347?pi} bien.}"
    assert lab.texts({"a.rtf": text}) == {"a": "Un garçon śpi bien."}


def test_labels_may_be_in_an_opendocument_sheet(lab):
    book, table = Document("spreadsheet"), Table("key")
    table.set_values([["id", "dx", "age"], [41, "AD", 74], [42, "HC", 70.5]])
    book.body.clear()
    book.body.append(table)
    documents = lab.read({"41.txt": SAID, "42.txt": OTHERS, "key.ods": saved(book)}).documents
    assert [(d.label, d.transcript.metadata["age"]) for d in documents] == [("P", 74), ("H", 70.5)]


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("s2.doc", b"\xd0\xcf\x11\xe0", "save it as .docx"),
        ("s2.pdf", pdf([]), "OCR"),
        (
            "s2.pdf",
            pdf([(700, "Speaker", "Text", "Notes"), (688, "PAR", "A boy.", "slow")]),
            "columns",
        ),
        ("s2.xyz", b"A boy.", "not a known format"),
    ],
)
def test_what_may_be_a_transcript_is_not_passed_over(lab, name, content, remedy):
    message = lab.refusal({"s1.txt": SAID, name: content})
    assert name in message and remedy in message and "--leave-out unread-files" in message
    assert lab.texts(leave_out="unread-files") == {"s1": SAID}


def test_a_converted_file_settles_its_original(lab):
    assert lab.texts({"s1.txt": SAID, "s1.doc": b"\xd0", "s1.pdf": pdf([])}) == {"s1": SAID}


@pytest.mark.parametrize("suffix", [".mts", ".3gp", ".ds2"])
def test_a_rarer_recording_is_known_as_one(lab, suffix):
    [skipped] = lab.read({"s1.txt": SAID, f"s2{suffix}": b"\0"}).skipped
    assert "audio or video" in skipped.reason


def test_a_paper_in_the_folder_is_no_transcript(lab):
    paper = pdf([(700, "Language changes early in the course of the illness.")])
    assert "--leave-out strays" in lab.refusal({"s1.txt": SAID, "smith2020.pdf": paper})
    assert lab.texts(leave_out="strays") == {"s1": SAID}
