"""Damaged and oversized files give a result or a clear refusal, in little memory."""

import random
import resource
import zipfile
from pathlib import Path

import docx
import openpyxl
import pytest

from deltaknn_cli.readers import limits
from tests.readers.fuzzing import samples, trial

GIGABYTE = 10**9
OWN_PROCESS = (".sav", ".dta", ".xls")


@pytest.mark.parametrize("suffix", [suffix for suffix in samples() if suffix not in OWN_PROCESS])
def test_a_damaged_file_gives_a_result_or_a_clear_refusal(tmp_path, suffix):
    outcomes = set()
    for seed in range({".docx": 12, ".xlsx": 12, ".odt": 20}.get(suffix, 40)):
        (folder := tmp_path / str(seed)).mkdir()
        outcomes.add(trial(folder, suffix, random.Random(seed)))
    assert outcomes == {"read", "refused"}


def test_an_spss_file_that_crashes_the_library_is_refused(lab):
    data = samples()[".sav"][0]
    assert "not a valid SPSS file" in lab.refusal({"a.sav": data[:180] + b"\xff" + data[181:]})


def with_part(document, path, part, old, new):
    """Saves a library's empty document, with one piece of its XML replaced."""
    document.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in parts[part]
    parts[part] = parts[part].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


def wide_header(path):
    names = ["id", "text", *(f"c{n}" for n in range(20_000))]
    path.write_text("\n".join([",".join(names), *(f"s{n},a lad" for n in range(30_000))]))


def short_rows(path):
    names = ["id", "text", *(f"c{n}" for n in range(16_000))]
    path.write_text("\n".join([",".join(names), *(f"s{n},a lad" for n in range(30_000))]))


def open_gems(path):
    path.write_text("".join(f"@Bg:\tg{n}\n*PAR:\ta .\n" for n in range(30_000)))


def last_column(path):
    rows = "".join(f'<row r="{n}"><c r="XFD{n}"><v>1</v></c></row>' for n in range(1, 40_001))
    sheet = "xl/worksheets/sheet1.xml"
    with_part(openpyxl.Workbook(), path, sheet, "<sheetData>", f"<sheetData>{rows}")


def paragraphs(path):
    body = "<w:body>" + "<w:p><w:r><w:t>a</w:t></w:r></w:p>" * 1_000_000
    with_part(docx.Document(), path, "word/document.xml", "<w:body>", body)


def repeated_words(path):
    path.write_text(f"*PAR:\t{'a' * 900_000} [x 999] {'b' * 900_000} [x 999] .")


HUGE = {
    "a.csv": (wide_header, "limit of 16,384 columns"),
    "b.csv": (short_rows, "limit of 10,000,000 cells"),
    "c.cha": (open_gems, "limit of 100 gems open"),
    "d.xlsx": (last_column, "limit of 10,000,000 cells"),
    "e.docx": (paragraphs, "limit of 50,000 paragraphs"),
    "f.cha": (repeated_words, "repeats more than 10,000 letters"),
}


def test_small_files_that_spell_out_huge_ones_are_refused_within_a_gigabyte(cli):
    for name, (write, _) in HUGE.items():
        write(Path(name))
    process = cli.spawn("ingest", *HUGE, module="deltaknn_cli", COLUMNS="999")
    if hasattr(resource, "prlimit"):
        resource.prlimit(process.pid, resource.RLIMIT_AS, (GIGABYTE, GIGABYTE))
    problems = process.communicate()[1].splitlines()
    for name, (_, cause) in HUGE.items():
        assert any(name in problem and cause in problem for problem in problems), problems


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "boy " * (limits.MAX_WORDS + 1), "50,000 words"),
        ("a.json", "[" * 40 + "]" * 40, "32 levels"),
        ("a.json", "[" * 100_000, "32 levels"),
        ("a.cha", "*PAR:\t<<boy [x 99]> [x 99]> [x 99] .", "repeats more than"),
        ("x/" * 40 + "a.txt", "a boy", "32 folders"),
    ],
    ids=["words", "nesting", "recursion", "repeats", "folders"],
)
def test_limits(lab, name, content, cause):
    assert cause in lab.refusal({name: content})


def test_size_limits(lab, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    lab.folder.mkdir()
    with (lab.folder / "a.txt").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    for name in ("b.docx", "c.xlsx"):
        with zipfile.ZipFile(lab.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("part.xml", " " * 1001)
    message = lab.refusal()
    assert (
        "a.txt is larger" in message and "b.docx unpacks" in message and "c.xlsx unpacks" in message
    )
