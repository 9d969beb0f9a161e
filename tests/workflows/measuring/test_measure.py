import json
import re
import shutil
from pathlib import Path

import openpyxl
import pylangacq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli import api
from deltaknn_cli.core.task import load_task
from deltaknn_cli.core.transcripts import Transcript
from deltaknn_cli.methods.profiling import measures
from deltaknn_cli.methods.profiling.profiles import profiles_of
from tests.cohort import cohort, read_csv, write_csv
from tests.conftest import ROOT, on_screen

SAMPLES = ROOT / "sample_data"
HEAD = "@UTF8\n@Begin\n@Participants:\tPAR Participant, INV Investigator\n"
KINDS = ("fillers", "fragments", "repetitions", "revisions", "repairs")


def measured(cli, text, *words, name="one.txt"):
    Path(name).write_text(text, encoding="utf-8")
    return cli.json("measure", name, *words)["documents"][0]["measures"]


def chat(*lines):
    return (
        HEAD + "".join(f"{n if n[0] == '*' else '*PAR:' + chr(9) + n}\n" for n in lines) + "@End\n"
    )


def values(text):
    return profiles_of([Transcript("a", text, "a")], load_task(), None, None)[0].values


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        ("The boy is on the stool and the girl is on the floor.", (0, 0, 0, 0, 0)),
        ("She is very very busy in the kitchen in the morning.", (0, 0, 0, 0, 0)),
        ("Uumm the boy, er, is mm-hm on it. Mr. Urn came.", (3, 0, 0, 0, 0)),
        ("The the boy is uh the boy is up there.", (1, 0, 2, 0, 1)),
        ("She she she dries it.", (0, 0, 2, 0, 1)),
        ("He she is are washing washed a the plate.", (0, 0, 0, 4, 4)),
        ("The mother is very uh the mother is drying it.", (1, 0, 0, 1, 1)),
        ("He takes a c-cookie from the cup- shelf by the cur curtain.", (0, 3, 0, 0, 0)),
        ("O menino pegou um biscoito e éé a a mãe não viu a água.", (1, 0, 1, 0, 1)),
        ("Er nimmt äh einen Keks und die Mutter sieht es nicht.", (1, 0, 0, 0, 0)),
        ("妈妈在洗碗。嗯那个男孩男孩在拿饼干。", (1, 0, 1, 0, 1)),
    ],
)
def test_disfluencies_in_plain_text(text, counts):
    assert tuple(map(values(text).get, KINDS)) == counts


def test_chats_own_marks_are_trusted_and_outlast_the_store(cli):
    text = chat(
        "&-like <the girl> [//] a boy is &-uh on the &+la stool .",
        "*INV:\tand ?",
        "that that is wet (.) wet [/] wet . ",
        "no [x 3] .",
    )
    found = measured(cli, text, name="p1.cha")
    assert tuple(map(found.get, KINDS)) == (2, 1, 3, 1, 3)
    assert (found["words"], found["utterance_length"]) == (20, 4)
    cli("ingest", "p1.cha", "--label", "P", "--pauses")
    cli("backup", "copy.db")
    assert cli.json("measure", "--db", "copy.db")["documents"][0]["measures"] == found


def test_length_and_diversity_are_pylangacqs(cli):
    for path in sorted(SAMPLES.rglob("*.cha")):
        ours = cli.json("measure", path)["documents"][0]["measures"]
        utterances = (
            pylangacq.read_chat(str(path)).filter(participants="PAR").words(by_utterance=True)
        )
        # Unlike pylangacq, we leave out what was unintelligible, and part CHAT's compounds.
        spoken = [re.findall(r"(?!xxx)\b[\w']+", " ".join(u).lower()) for u in utterances]
        words = [word for utterance in spoken for word in utterance]
        assert ours["utterance_length"] == pytest.approx(
            len(words) / sum(map(bool, spoken)), abs=1e-5
        )
        assert ours["type_token_ratio"] == pytest.approx(len(set(words)) / len(words), abs=1e-5)


def test_syntax_is_of_the_text_less_its_fillers_and_repairs(cli, parser):
    fluent = measured(cli, "The little boy falls because the stool is wobbly. She sees it.")
    halting = "The the little uh boy falls because the um stool is is wobbly. She she sees it."
    halting = measured(cli, halting)
    syntax = [n for n, measure in measures.MEASURES.items() if measure.heading == "Syntax"]
    assert [halting[name] for name in syntax] == [fluent[name] for name in syntax]
    assert (fluent["clauses_per_utterance"], fluent["pronoun_noun_ratio"]) == (1.5, 0.5)
    # little, boy, the clause with is, stool and she.
    assert fluent["idea_density"] == pytest.approx(5 / 12)
    assert fluent["subordinate_share"] == pytest.approx(1 / 3)


def test_times_give_the_rate_of_content_and_the_first_mention(cli):
    text = chat(
        "*INV:\ttell me . \x150_1000\x15",
        "well I see a boy . \x153000_8000\x15",
        "a sink too . \x158000_11000\x15",
    )
    found = measured(cli, text, name="p1.cha")
    assert (found["words_to_first_unit"], found["seconds_to_first_unit"]) == (4, 6)
    assert (found["speech_rate"], found["units_per_minute"]) == (60, 15)


def test_coherence():
    found = values(
        "The boy takes cookies. The cookies fall. My uncle sailed. The boy took a cookie."
    )
    assert (found["global_coherence"], found["redundant_share"]) == (0.75, 0.25)
    assert found["local_coherence"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("text", "missing", "present"),
    [
        ("The boy is on the stool.", ("idea_density", "speech_rate", "pause_count"), "fillers"),
        (
            "a boy is up on the stool and then his sister laughs at him " * 5,
            ("utterance_length", "local_coherence"),
            "words",
        ),
        (
            "Pojken står på en pall och tar kakor när mamma inte ser det.",
            ("fillers", "units"),
            "word_frequency",
        ),
        (
            "Mae'r bachgen yn sefyll ar y stôl ac yn dwyn bisgedi o'r cwpwrdd uchel.",
            ("word_frequency", "units", "fillers"),
            "words",
        ),
    ],
)
def test_what_cannot_be_measured_is_missing_and_not_zero(cli, text, missing, present):
    found = measured(cli, text)
    assert [found[name] for name in missing] == [None] * len(missing)
    assert found[present] is not None


@given(
    st.lists(st.sampled_from(["the", "boy", "uh", "b-", ".", ",", "(.)", "嗯", "3.5", "he's", "-"]))
)
def test_any_text_gives_finite_measures_that_add_up(words):
    found = values(" ".join(words))
    assert all(0 <= value < float("inf") for value in found.values())
    assert found["repairs"] <= found["repetitions"] + found["revisions"] <= found["words"]


def test_one_text_is_a_profile_that_fits_the_screen_and_needs_no_store(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = on_screen(cli("measure", SAMPLES / "new/n2.cha", "--report", "page.html"))
    assert "2 of 18 picture items" in shown
    assert "models pull en_core_web_sm" in shown
    assert "never mentions: boy" in Path("page.html").read_text()
    assert not Path("deltaknn.db").exists()
    cli("ingest", SAMPLES / "train")
    lines = cli("measure", SAMPLES / "new/n2.cha", "--norms", "train").stdout.splitlines()
    assert all(re.search(r"\d.*━", line) for line in lines if "━" in line)


@pytest.fixture
def awkward(cli):
    rows = [row | {"words": 3, "2nd site": "=1+1", "not": "x", "visit": 2} for row in cohort(4)]
    cli.ingest(rows, "--fact", "words", "--fact", "2nd site", "--fact", "not")
    return cli.json("measure")


def test_csv_excel_and_spss_hold_the_same_table_with_a_codebook(cli, awkward):
    for kind in ("csv", "xlsx", "sav"):
        cli("measure", "--output", f"out.{kind}")
    header, *rows = read_csv("out.csv")
    assert all(re.fullmatch(r"[A-Za-z]\w*", name) for name in header)
    assert {"id", "participant", "visit", "words", "words_2", "x_not", "unit_sink"} <= set(header)
    words = [document["measures"]["words"] for document in awkward["documents"]]
    assert [int(row[header.index("words")]) for row in rows] == words
    assert [row[0] for row in read_csv("out-codebook.csv")[1:]] == header
    book = openpyxl.load_workbook("out.xlsx")
    assert [cell.value for cell in book["measures"][1]] == header
    site = book["measures"][2][header.index("x_2nd_site")]
    assert (site.value, site.data_type, book["codebook"].max_row) == ("=1+1", "s", len(header) + 1)
    frame, about = pyreadstat.read_sav("out.sav")
    assert (list(frame["words"]), frame["speech_rate"].isna().all()) == (words, True)
    assert about.column_names_to_labels["units"] == "Information units"
    cli("export", "features", "again.csv")
    assert read_csv("again.csv") == read_csv("out.csv")
    assert api.open_store().measure() == awkward


@pytest.mark.parametrize("kind", ["csv", "xlsx", "sav"])
def test_its_tables_are_never_read_as_input_nor_written_over_one(cli, kind):
    shutil.copytree(SAMPLES / "train", "study")
    first = cli.json("measure", "study", "--output", f"out.{kind}")
    assert {document["label"] for document in first["documents"]} == {"H", "P"}
    cli("measure", "study", "--output", f"out.{kind}")
    for written in Path().glob("out*"):
        shutil.copy(written, "study")
    assert cli.json("measure", "study") == first
    assert "also being read" in cli.fails("measure", "study", "--output", f"study/out.{kind}")


def test_other_pictures_are_not_scored_by_the_cookie_thefts_items(cli):
    rows = [
        {"id": f"p{n}", "text": f"A dog lies by bed number {n} and a cat sleeps."} for n in range(6)
    ]
    result = cli("measure", write_csv("room.csv", rows), "--json")
    assert {d["measures"]["units"] for d in json.loads(result.stdout)["documents"]} == {None}
    assert "do not look like Cookie Theft" in result.stderr


def test_the_parser_travels_in_a_bundle(cli, parser, tmp_path, monkeypatch):
    cli("models", "bundle", "models.tar", "en_core_web_sm")
    monkeypatch.setenv("DELTAKNN_HOME", str(tmp_path / "offline"))
    assert measured(cli, "The boy falls.")["noun_share"] is None
    assert [m["name"] for m in cli.json("models", "install", "models.tar")["models"]] == [
        "en_core_web_sm"
    ]
    assert measured(cli, "The boy is falling.")["noun_share"] == 0.25
