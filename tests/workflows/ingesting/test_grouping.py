"""Several files by one person are grouped, or the ingest stops and asks."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deltaknn_cli.cli import terminal
from deltaknn_cli.core.transcripts import Document, Transcript
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.readers.people.grouping import SIGNS, ParticipantGrouping
from deltaknn_cli.readers.people.near_copies import near_copies
from deltaknn_cli.readers.people.visits import is_same_visit
from tests.cohort import cohort
from tests.workflows.ingesting.test_people import stored, visit, write

WORDS = [f"{first}{second}o" for first in "bdfgklmnprst" for second in "aeiouy"]


def noise(seed, words=60):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def retyped(text, every=8):
    return " ".join("Er," if n % every == 3 else word for n, word in enumerate(text.split()))


def files(names, folder="AD"):
    write({f"{folder}/{name}.txt": noise(name) for name in names})


def people(cli, **where):
    return {id_: person for id_, (person,) in stored(cli, "participant", **where).items()}


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        ("7_immediately_Wallet", "7_delayed_Wallet", "7"),
        ("P01-v1", "P01-V2", "P01"),
        ("P01v1", "P01v2", "P01"),
        ("T01_v1", "T01_v2", "T01"),
        ("pre_w4", "post_w4", "w4"),
        ("T1_05", "T2_05", "05"),
        ("pre_07", "post_07", "07"),
        ("p7", "p7_retest", "p7"),
        ("p7 visit 1", "p7 visit 2", "p7"),
        ("01-007_T1", "01-007_T2", "01-007"),
        ("site1_baseline_007", "site1_6months_007", "site1_007"),
        ("S01_2023-03-14", "S01_20240331", "S01"),
        ("anna_pre", "anna_post", "anna"),
        ("S001", "S001 - Copy", "S001"),
        ("S001", "Copy of S001 (2)", "S001"),
        ("S001 - Kopie", "S001_corrected", "S001"),
    ],
)
def test_names_that_are_plainly_one_persons_are_grouped_in_any_order(cli, first, second, code):
    files([first, second, "other99"])
    assert not cli.json("ingest", "AD")["warnings"]
    assert people(cli) == {first: code, second: code, "other99": "other99"}
    for name in (second, "other99", first):
        cli("ingest", f"AD/{name}.txt", "--dataset", "apart")
    assert stored(cli, "participant", "visit", "date", dataset="apart") == stored(
        cli, "participant", "visit", "date"
    )


@pytest.mark.parametrize(
    ("sign", "names", "count"),
    [
        ("names", ["S12a", "S12b", "S13a"], 2),
        ("names", ["S01_1", "S01_2", "S02_1"], 2),
        ("names", ["V01_1", "V01_2", "V02_1"], 2),
        ("names", ["7_spring", "7_autumn", "8_spring"], 2),
        ("names", ["S01_rec1", "S01_rec2", "S02_rec1"], 2),
        ("names", ["01_v1_north", "01_v1_south"], 1),
        ("names", ["home_S01", "ward_S01", "home_S02"], 2),
        (
            "names",
            [f"{'AD' if n % 2 else 'HC'}/{task}_{n}" for n in range(6) for task in ("aa", "bb")],
            6,
        ),
        ("names", ["HC_07_v1", "AD_07_v2"], 1),
        (
            "names",
            [f"0{site}-{n:03}{take}" for site in (1, 2) for n in range(7) for take in "ab"],
            14,
        ),
        ("names", [f"{name}_{n}" for name in ("ann", "bo", "cy", "di", "ed") for n in (1, 2)], 5),
        ("folders", ["p07/REC0012", "p07/REC0013", "p08/REC0020"], 2),
        ("folders", ["p07/v1/REC0012", "p07/v2/REC0013", "p08/v1/REC0020"], 2),
        ("folders", [f"{name}/R{n}{k}" for n, name in enumerate("uvwxy") for k in (1, 2)], 5),
        ("spellings", ["007", "7", "8"], 2),
        ("spellings", ["S-01", "s1", "s2"], 2),
    ],
)
def test_what_may_be_one_person_stops_the_ingest_until_it_is_answered(cli, sign, names, count):
    files(names, "study")
    message = cli.fails("ingest", "study")
    assert f"--same-person {sign}" in message and f"--different-people {sign}" in message
    for flag, expected in (("--same-person", count), ("--different-people", len(names))):
        cli("ingest", "study", flag, sign)
        assert cli.json("ingest", "study")["unchanged"] == len(names)
        assert len(set(people(cli).values())) == expected


@pytest.mark.parametrize("names", [["S12a", "S12b", "S13a"], ["p7/R1", "p7/R2", "p8/R3"]])
def test_the_suggested_pattern_is_an_answer_too(cli, names):
    files(names)
    [pattern] = re.findall(r"--name-pattern '(.*)'", cli.fails("ingest", "AD"))
    cli("ingest", "AD", "--name-pattern", pattern)
    assert len(set(people(cli).values())) == 2


def test_a_table_says_which_of_several_alike_names_are_one_person(cli):
    files(["S12a", "S12b", "S13a", "S13b"])
    write({"key.csv": "id,participant\nS12a,S12\nS12b,S12\nS13a,S13a\nS13b,S13b"})
    cli("ingest", "AD", "--labels", "key.csv")
    cli("ingest", "AD")
    assert list(people(cli).values()) == ["S12", "S12", "S13a", "S13b"]


def test_at_a_terminal_the_doubt_is_a_question(cli, monkeypatch):
    monkeypatch.setattr(terminal, "at_a_terminal", lambda: True)
    files(["S12a", "S12b", "S13a"])
    cli("ingest", "AD", input="1\n")
    assert stored(cli, "participant", "visit")["S12b"] == ("S12", "b")


def test_an_answer_about_one_sign_settles_no_other(cli):
    files(["01-001", "01-002", "02-001"])
    cli("ingest", "AD", "--different-people", "names")
    files(["01-001_v2", "2-1"])
    assert "spellings" in cli.fails("ingest", "AD")
    cli("ingest", "AD", "--different-people", "spellings")
    assert people(cli)["01-001_v2"] == "01-001"
    assert "names, folders" in cli.fails("ingest", "AD", "--same-person", "name", status=2)


@pytest.mark.parametrize(
    "names",
    [
        ["AD_01", "HC_01"],
        ["01_AD", "01_HC"],
        ["01_v1_AD", "01_v1_HC"],
        ["north_01", "north_02", "south_01", "south_02"],
        ["AD/north_S1", "HC/south_S1", "AD/north_S2", "AD/south_S2"],
        ["site1_01", "site1_02", "site_2_01", "site_2_02"],
        ["2024_01", "2024_02", "2025_01"],
        ["ADNI3_001", "ADNI3_002", "ADNI3_003"],
        ["s1", "s2", "s10"],
        ["rec1", "rec2", "t1", "t2"],
        ["transcript (1)", "transcript (2)"],
        ["interview_2024-03-01", "interview_2024-03-02"],
        ["2024-03-01_S01", "2024-03-01_S02", "2024-03-02_S03"],
        ["S01_v1", "S02_v1", "S03_v1"],
        ["anna smith", "bob smith", "anna jones"],
        ["3f2a9c", "3f2b7d", "3e1a9c"],
        [f"0{site}-{n:03}" for site, size in ((1, 15), (2, 3)) for n in range(size)],
        [f"ward{n % 2}/S{n}" for n in range(30)],
        ["London/1", "London/2", "Paris/3", "Paris/4"],
    ],
    ids=lambda names: names[0],
)
def test_ordinary_names_need_no_flag(cli, names):
    files(names, "study")
    cli("ingest", "study")
    assert len(set(people(cli).values())) == len(names)


def test_groups_that_number_their_own_people_are_kept_apart(cli):
    files(["AD_01_v1", "HC_01_v1"], "study")
    cli("ingest", "study", "--name-pattern", "{label}_{participant}_{visit}")
    files(["AD_01_v2"], "later")
    cli("ingest", "later")
    assert list(people(cli).values()) == ["AD_01", "AD_01", "HC_01"]
    assert cli.json("forget", "AD_01", "--yes")["documents"] == 2


def test_folders_that_number_their_own_people_are_not_taken_for_visits(cli):
    files(["AD/1", "AD/2", "HC/1"], "study")
    [pattern] = re.findall(r"--name-pattern '(.*)'", cli.fails("ingest", "study"))
    cli("ingest", "study", "--name-pattern", pattern)
    files(["HC/2"], "study")
    cli("ingest", "study/HC")
    assert stored(cli, "participant", "label") == {
        f"{group}_{n}": (f"{group}_{n}", label)
        for group, label in (("AD", "P"), ("HC", "H"))
        for n in (1, 2)
    }


def test_a_name_that_does_not_fit_the_pattern_but_has_a_known_code_is_asked_about(cli):
    files(["x_7", "x_8"])
    cli("ingest", "AD", "--name-pattern", "*_{participant}")
    files(["again-7"])
    assert "again-7, x_7" in cli.fails("ingest", "AD")


@pytest.mark.parametrize(
    ("in_names", "column", "in_rows"),
    [
        (("v1", "v2"), "visit", ("1", "02")),
        (("baseline", "6 months"), "visit", ("Baseline.", "month 6")),
        (("baseline", "6months"), "redcap_event_name", ("baseline_arm_1", "month_6_arm_1")),
        (("20230315", "20240331"), "date", ("45000", "31/03/2024")),
    ],
)
def test_a_file_takes_the_row_of_the_visit_in_its_name(cli, in_names, column, in_rows):
    names = [f"p7_{in_names[0]}", f"p7_{in_names[1]}", f"p8_{in_names[1]}"]
    files(names, "study")
    rows = "p7,{0},HC\np7,{1},AD\np8,{0},HC".format(*in_rows)
    write({"study/key.csv": f"participant,{column},dx\n{rows}"})
    cli("ingest", "study")
    assert stored(cli, "label") == dict(zip(names, [("H",), ("P",), (None,)], strict=True))


@pytest.mark.parametrize(
    ("names", "flags"),
    [
        (["S01 baseline", "S01 12 months"], []),
        (["pre_S01", "post_S01"], []),
        (["S01a", "S01b"], []),
        (["S01_1", "S01_2"], ["--same-person", "names"]),
    ],
)
def test_a_table_of_people_labels_all_their_files(cli, names, flags):
    files([*names, "S02"], "study")
    write({"study/key.csv": "id,dx\nS01,AD\nS02,HC"})
    cli("ingest", "study", *flags)
    rows = stored(cli, "participant", "label", "visit")
    assert [rows[name][:2] for name in names] == [("S01", "P")] * 2
    assert len({rows[name][2] for name in names}) == 2


def test_a_code_that_lost_its_zeros_joins_its_person(cli):
    cli.ingest([visit("007", 1)])
    cli.ingest([visit("7", 2)], "--same-person", "spellings")
    cli.ingest([visit("7", 2), visit("7", 3)])
    assert set(people(cli).values()) == {"007"}
    assert cli.json("forget", "007", "--yes")["documents"] == 3


def test_a_mere_copy_of_a_file_is_not_stored_twice(cli):
    write({"AD/S001.txt": "A lad slips.", "AD/S001 - Copy.txt": "A lad slips."})
    assert len(cli.json("ingest", "AD")["skipped"]) == 1 and list(people(cli)) == ["S001"]


def test_a_near_copy_under_another_name_is_grouped_until_its_text_is_put_right(cli):
    files(["a1", "b22", "c33"])
    cli("ingest", "AD")
    write({"AD/d44.txt": retyped(noise("b22"))})
    cli("ingest", "AD/d44.txt")
    assert list(people(cli).values()) == ["a1", "b22", "c33", "b22"]
    files(["d44"])
    cli("ingest", "AD", "--replace")
    assert people(cli)["d44"] == "d44"


@pytest.mark.parametrize("name", ["S002", "S001 - Copy"])
def test_a_copy_with_the_other_label_stops_the_ingest(cli, name):
    write({"study/AD/S001.txt": noise(1), f"study/HC/{name}.txt": retyped(noise(1))})
    assert f"S001, {name}" in cli.fails("ingest", "study")


def test_two_participants_who_share_a_text_are_tested_together_but_forgotten_apart(cli):
    rows = [visit(person, n) | {"text": noise(f"{person}{n}")} for person in "AB" for n in (1, 2)]
    rows[2]["text"] = retyped(rows[0]["text"])
    cli.ingest(rows)
    assert set(people(cli).values()) == {"A"}
    cli("forget", "A", "--yes")
    cli.ingest(rows)
    assert people(cli) == {"B_1": "B", "B_2": "B"}


@pytest.mark.parametrize("name", ["s00_retest", "s00b", "renamed"])
def test_classify_sets_aside_a_stored_person_whom_the_name_or_text_shows(cli, built, name):
    text = built[0]["text"] + " And that is all." if name == "renamed" else "The um thing."
    write({f"{name}.txt": text})
    [result] = cli.json("classify", f"{name}.txt", "--no-rationale")["results"]
    assert "s00" not in {
        document["id"] for document in result["neighbours"] + result["demonstrations"]
    }


PIECES = [*"_- .()\u00b2\u0663\u00dfSTa017", "v1", "pre", "AD", "Copy", "2024-03-01", "6 months"]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)


@given(st.lists(NAMES, min_size=2, max_size=6, unique=True), st.sampled_from([(), tuple(SIGNS)]))
def test_any_names_give_the_same_people_in_any_order(names, same_person):
    documents = [
        Document(Transcript(name, f"A lad {n}.", name), None, f"{name}.txt", file=f"/s/{name}.txt")
        for n, name in enumerate(names)
    ]
    groupings = []
    for order in (documents, documents[::-1]):
        grouping = ParticipantGrouping(order, ReadOptions(same_person=same_person), "AD".__eq__)
        asked = [doubt.choices for doubt in grouping.doubts]
        groupings.append(
            (asked, {d.transcript.id: d.transcript.participant for d in grouping.read})
        )
    assert groupings[0] == groupings[1] and all(groupings[0][1].values())
    assert all(is_same_visit(name, name.upper()) for name in names)


def test_near_copies_are_found_among_many_and_nothing_else_is():
    texts = [noise(seed) for seed in range(400)]
    unspaced = "".join(chr(0x4E00 + n) for n in random.Random(0).choices(range(300), k=80))
    texts += [retyped(texts[5]), texts[9][:150], texts[20].upper(), unspaced, unspaced[10:]]
    assert sorted(near_copies(texts)) == [(5, 400), (9, 401), (20, 402), (403, 404)]
    assert not near_copies([row["text"] for row in cohort(500)])


def test_what_everyone_says_pairs_nobody():
    passage = noise(0).split()
    read_aloud = [" ".join([*passage[:n], "um", *passage[n:]]) for n in range(30)]
    assert not near_copies([*read_aloud, "I do not know.", "I do not know."])
