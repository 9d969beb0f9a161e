"""Seeded damage to files of every format. `benchmarks/fuzz.py` does the same at length."""

import io
import json
import re
import zipfile
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from deltaknn_cli.core.errors import DeltaKnnError
from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import Example, Transcript
from deltaknn_cli.readers.formats import FORMATS
from deltaknn_cli.readers.matrix_file import MatrixFile
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.reading import read_documents
from deltaknn_cli.reports.json_data import plain
from tests.readers.interview import OTHERS, SAID
from tests.readers.test_dialects import DIALECTS
from tests.readers.test_layouts import SIDE_TABLES

CASES = Path(__file__).with_name("cases")
TASK = load_task()
MATRIX = ".matrix"
EXAMPLES = [Example(Transcript(id_, id_, id_), label) for id_, label in ("aP", "bH")]

JUNK = [
    *"[]<>{}()\"'\t\n\r,;:*@%$+-=/\\|&#!?._ \0\x15\x1b\u2028\u0663\xb2\u0130\u0301\u60a3",
    *("nan", "inf", "-1", "0", "1e999", "9" * 30, "1.2.3", "99:99:99", "31/02/2024", "\n\n"),
    *("[x 999]", "(1.5)", "(:)", "-->", "PAR:", "*INV:", "@Bg:\ta\n", "<v a>", "//a:", "<a>", "&-"),
]
VALUES = [None, True, 0, -1, 1e308, "", " ", "a b", "PAR", [], [[]], [None], {}, {"text": {}}]
PATTERNS = [
    "{participant}_{visit}_*|{participant}",
    "{label}/*",
    "*/{participant}{visit}",
    "{date}",
]
_TOKEN = re.compile(r"\w+|.", re.DOTALL)


@cache
def samples():
    """By extension, the bytes of files that are read rightly."""
    by_suffix = defaultdict(list)
    for path in sorted(CASES.glob("*/**/*")):
        if path.suffix.lower() in FORMATS:
            by_suffix[path.suffix.lower()].append(path.read_bytes())
    for name, text in DIALECTS.items():
        by_suffix[Path(name).suffix.lower()].append(text.encode())
    by_suffix[".csv"] += map(str.encode, SIDE_TABLES.values())
    by_suffix[".csv"].append(
        f"pid,visit,date,age,text\n41,1,3 May 2024,70,{SAID}\n41,2,,,a".encode()
    )
    by_suffix[".jsonl"].append(
        b'{"id": 1, "text": "a lad", "dx": "AD"}\n{"id": 2, "text": "a tap"}'
    )
    by_suffix[MATRIX].append(b"demonstration,label,a,b\na,P,,0.25\nb,H,~0.1,")
    return dict(by_suffix)


def damaged_text(text, rng, most_repeats):
    tokens = _TOKEN.findall(text)
    for _ in range(rng.choice((1, 1, 2, 5))):
        start = rng.randrange(len(tokens) + 1)
        end = start + rng.choice((0, 1, 1, 2, 3, 8, 40))
        part, elsewhere = tokens[start:end], rng.randrange(len(tokens) + 1)
        junk = rng.choices(JUNK, k=rng.randrange(1, 4))
        # A long run of one thing is what makes a careless pattern take quadratic time.
        run = "".join(rng.choice((part, junk)))[:200] * rng.randrange(most_repeats)
        tokens[start:end] = rng.choice(([], junk, part[::-1], tokens[elsewhere:][:9], [run]))
    return "".join(tokens[: rng.randrange(len(tokens) + 1)] if rng.random() < 0.1 else tokens)


def damaged_value(value, rng):
    """Well-formed JSON gets past the library, and reaches our own code."""
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.15:
        return rng.choice(VALUES + JUNK[-22:])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damaged_value(value[key], rng)
    return value


def damaged_archive(data, rng, most_repeats):
    written = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(written, "w") as new:
        chosen = rng.choice(
            [n for n in old.namelist() if re.search(r"(document|content|\d|ngs)\.xml$", n)]
        )
        for name in old.namelist():
            part = old.read(name)
            is_chosen = name == chosen
            new.writestr(
                name, damaged_text(part.decode(), rng, most_repeats) if is_chosen else part
            )
    return written.getvalue()


def damaged_file(suffix, rng, most_repeats=20):
    data = rng.choice(samples()[suffix])
    if suffix in (".sav", ".dta", ".xls", ".pdf") or rng.random() < 0.05:
        at = rng.randrange(len(data))
        return data[:at] + rng.randbytes(size := rng.choice((1, 4))) + data[at + size :]
    if suffix in (".docx", ".xlsx", ".odt"):
        return damaged_archive(data, rng, most_repeats)
    if suffix == ".json" and rng.random() < 0.7:
        with suppress(ValueError):
            return json.dumps(damaged_value(json.loads(data), rng)).encode()
    return damaged_text(data.decode(errors="replace"), rng, most_repeats).encode()


def trial(folder, suffix, rng, most_repeats=20):
    """Reads one damaged file in an empty folder. Says whether it gave a result or a refusal."""
    stem = re.sub(r"[/\0]", "", damaged_text("s41_2_cookie", rng, 3))[:50]
    (path := folder / f"a{stem}{suffix}").write_bytes(damaged_file(suffix, rng, most_repeats))
    if rng.random() < 0.3:
        (folder / "41.txt").write_text(OTHERS)
    pattern = damaged_text(rng.choice(PATTERNS), rng, 9) if rng.random() < 0.1 else None
    options = ReadOptions(gem=rng.choice((None, None, "")), name_pattern=pattern)
    try:
        if suffix == MATRIX:
            assert not (abs(MatrixFile(path, TASK, EXAMPLES).matrix().values) > 1).any()
            return "read"
        reading = read_documents([folder], TASK, options)
    except DeltaKnnError as refusal:
        for error in getattr(refusal, "errors", [refusal]):
            assert error.fix, error
        return "refused"
    for document in reading.documents:
        transcript = document.transcript
        assert transcript.id and transcript.text and "\x1b" not in transcript.text
        assert transcript.text == " ".join(transcript.text.split())
        json.dumps(plain(transcript), allow_nan=False, ensure_ascii=False).encode()
    return "read"
