"""People and their visits, corrections and withdrawals, over several ingests."""

import random
import shutil
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

import pytest

from deltaknn_cli.api import open_store
from tests.cohort import write_csv
from tests.conftest import ROOT

ORDERS = 3
PATTERN = ("--name-pattern", "{participant}_{visit}_*")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def stored(cli, *keys, dataset="train"):
    documents = cli.json("list", "--dataset", dataset)["documents"]
    rows = {document["id"]: document | document["metadata"] for document in documents}
    return {id_: tuple(map(row.get, keys)) for id_, row in rows.items()}


def visit(person, number, label="AD"):
    text = f"The lad of person {person} slips at visit {number}."
    return {"participant": person, "visit": str(number), "text": text, "label": label}


# One person's diagnosis changes, and one missed the first visit.
VISITS = [visit("1", 1, "HC"), visit("1", 2), visit("1", 3), visit("2", 1), visit("2", 2)]
VISITS += [visit("10", 2, "HC")]


def as_table(folder, rows):
    return [write_csv(folder / "export.csv", rows)]


def as_dated_table(folder, rows):
    dated = [{"date": f"202{row['visit']}-03-01"} | row for row in rows]
    return as_table(folder, [{k: v for k, v in row.items() if k != "visit"} for row in dated])


def as_redcap(folder, rows):
    renamed = {"participant": "record_id", "visit": "redcap_event_name"}
    return as_table(folder, [{renamed.get(k, k): v for k, v in row.items()} for row in rows])


def as_files(folder, rows):
    write({folder / "{label}/{participant}_{visit}_x.txt".format(**r): r["text"] for r in rows})
    return [folder, *PATTERN]


def as_folders(folder, rows):
    write({folder / "{label}/{visit}/{participant}.txt".format(**r): r["text"] for r in rows})
    return [folder, "--name-pattern", "{visit}/{participant}"]


def dataset_after(cli, form, batches, dataset):
    for number, batch in enumerate(batches):
        (folder := Path(dataset, f"batch{number}")).mkdir(parents=True)
        cli("ingest", *form(folder, batch), "--dataset", dataset)
    lab = open_store("deltaknn.db")
    assert not lab.changes(dataset=dataset)["changes"]
    ids = [document["id"] for document in lab.documents(dataset=dataset)["documents"]]
    # Where only dates tell visits apart, the one that came first keeps the bare id.
    aside = {"source": ""} | ({"id": ""} if form is as_dated_table else {})
    return sorted((lab.show(id_, dataset=dataset) | aside for id_ in ids), key=itemgetter("text"))


def batches_of(visits, rng):
    order = rng.sample(visits, len(visits))
    cuts = sorted(rng.sample(range(1, len(order)), rng.randint(1, 3)))
    # An export may hold only what is new, or all that there is so far.
    return [order[rng.choice([start, 0]) : end] for start, end in pairwise([0, *cuts, None])]


@pytest.mark.parametrize("form", [as_table, as_dated_table, as_redcap, as_files, as_folders])
def test_any_order_and_grouping_of_visits_gives_the_same_store(cli, form):
    at_once = dataset_after(cli, form, [VISITS], "at-once")
    assert sorted((d["participant"], d["text"], d["diagnosis"]) for d in at_once) == sorted(
        (row["participant"], row["text"], row["label"]) for row in VISITS
    )
    for seed in range(ORDERS):
        batches = batches_of(VISITS, random.Random(seed))
        assert dataset_after(cli, form, batches, f"seed{seed}") == at_once


def test_a_visit_keeps_the_id_that_it_was_stored_under(cli):
    first = visit("1", 1)
    cli.ingest([{k: v for k, v in first.items() if k != "visit"}])
    assert cli.ingest([visit("1", 2)])["added"] == 1
    assert cli.ingest([first, visit("1", 2)])["added"] == 0
    assert stored(cli, "participant", "visit") == {"1": ("1", "1"), "1_2": ("1", "2")}


def test_a_visit_is_known_again_in_another_file_and_spelling(cli):
    cli.ingest([row := visit("7", "02")])
    write({"AD/7_2_x.txt": row["text"]})
    assert cli.json("ingest", "AD", *PATTERN)["added"] == 0


def test_dated_exports_may_lie_in_one_folder(cli):
    for year in (2023, 2024):
        write({f"s/{year}.csv": f"participant,date,text\n7,{year}-01-05,A lad of {year} slips."})
    cli("ingest", "s/2024.csv")
    assert cli.json("ingest", "s")["added"] == 1
    assert set(stored(cli, "participant", "date").values()) == {
        ("7", "2023-01-05"),
        ("7", "2024-01-05"),
    }


def test_a_dataset_remembers_what_was_mapped(cli):
    rows = [visit("1", 1, "MCI"), visit("2", 1, "PossibleAD"), visit("3", 1, "MCI")]
    cli.ingest(rows[:2], "--map", "MCI=P", "--map", "PossibleAD=none")
    cli.ingest(rows)
    assert stored(cli, "label") == {"1_1": ("P",), "2_1": (None,), "3_1": ("P",)}
    cli.ingest(rows, "--map", "MCI=none", "--map", "PossibleAD=P", "--replace")
    assert stored(cli, "label") == {"1_1": (None,), "2_1": ("P",), "3_1": (None,)}


def test_a_follow_up_takes_no_diagnosis_from_the_folder_that_was_corrected(cli):
    write({"HC/7_1_x.txt": "A lad slips."})
    cli("ingest", "HC", *PATTERN, "--label", "AD", "--replace")
    write({"HC/7_2_x.txt": "A tap runs."})
    assert "7_1_x beside it was corrected to AD" in cli.fails("ingest", "HC")
    cli("ingest", "HC/7_2_x.txt", "--label", "AD", "--replace")
    assert cli.json("ingest", "HC")["unchanged"] == 2


def test_a_file_keeps_the_id_that_it_was_stored_under(cli):
    write({"study/p7/transcript.txt": "A lad slips."})
    cli("ingest", "study/p7/transcript.txt")
    assert cli.json("ingest", "study")["added"] == 0
    assert list(stored(cli)) == ["transcript"]


def test_another_text_with_no_visit_is_refused_with_the_way_to_name_one(cli):
    write({"first/7.txt": "A lad slips.", "second/7.txt": "A tap runs."})
    cli("ingest", "first")
    assert "--name-pattern" in cli.fails("ingest", "second")
    cli("ingest", "first", "second", "--name-pattern", "{visit}/{participant}")
    assert stored(cli, "participant", "visit") == {"7": ("7", "first"), "7_second": ("7", "second")}


def test_a_dataset_remembers_its_pattern(cli):
    write({"AD/7_1_x.txt": "A lad slips."})
    cli("ingest", "AD", *PATTERN)
    write({"AD/7_2_x.txt": "A tap runs.", "AD/odd.txt": "A jar tips."})
    assert "does not fit" in cli.json("ingest", "AD")["warnings"][0]
    assert stored(cli, "participant") == {"7_1_x": ("7",), "7_2_x": ("7",), "odd": ("odd",)}
    write({"AD/8_3_x.txt": "A girl waits."})
    cli("ingest", "AD", "--name-pattern", "")
    assert stored(cli, "participant")["8_3_x"] == ("8_3_x",)


@pytest.mark.parametrize(
    ("pattern", "status", "cause"),
    [
        ("{person}_*", 2, "{person}"),
        ("{participant", 2, "names no field"),
        ("{participant}_{visit}_{date}", 1, "7_a.txt does not fit"),
    ],
)
def test_a_wrong_pattern_is_refused(cli, pattern, status, cause):
    write({"7_a.txt": "A lad slips."})
    assert cause in cli.fails("ingest", "7_a.txt", "--name-pattern", pattern, status=status)


def test_classify_sets_aside_the_person_whom_the_name_gives(cli, built):
    def shown(*flags):
        [result] = cli.json("classify", "xs00.txt", "--no-rationale", *flags)["results"]
        return {document["id"] for document in result["neighbours"] + result["demonstrations"]}

    write({"xs00.txt": " ".join(reversed(built[0]["text"].split()))})
    assert "s00" in shown()
    assert "s00" not in shown("--name-pattern", "x{participant}")


def test_folders_that_are_no_labels_are_named(cli):
    write({"study/ADs/1.txt": "A lad slips.", "study/MCIs/2.txt": "A tap runs."})
    warnings = " ".join(cli.json("ingest", "study")["warnings"])
    assert "--map ADs=" in warnings and "--map MCIs=" in warnings
    cli("ingest", "study", "--map", "ADs=P", "--map", "MCIs=H")
    assert stored(cli, "label", "diagnosis") == {"1": ("P", "ADs"), "2": ("H", "MCIs")}


@pytest.mark.parametrize("folder", ["ADs", "MCI", "AD+", "batch"])
def test_label_says_what_a_folder_of_an_unknown_name_holds(cli, folder):
    write({f"study/{folder}/1.txt": "A lad slips.", f"study/{folder}/2.txt": "A tap runs."})
    first = cli.json("ingest", f"study/{folder}", "--label", "P")
    assert (first["changes"], first["warnings"]) == ([], [])
    assert cli.json("ingest", "study")["unchanged"] == 2
    diagnosis = folder if folder in ("MCI", "AD+") else "P"
    assert stored(cli, "label", "diagnosis") == dict.fromkeys("12", ("P", diagnosis))


def test_label_does_not_reach_another_diagnosis_further_down(cli):
    write({"study/ADs/1.txt": "A lad slips.", "study/MCI/2.txt": "A tap runs."})
    result = cli.json("ingest", "study", "--label", "P")
    assert stored(cli, "label", "diagnosis") == {"1": ("P", "P"), "2": (None, "MCI")}
    assert not result["changes"] and "--map MCI=" in result["warnings"][0]


def test_a_table_that_labels_a_folder_of_an_unknown_name_corrects_nothing(cli):
    write({"ADs/1.txt": "A lad slips.", "key.csv": "id,dx\n1,AD"})
    assert not cli.json("ingest", "ADs", "--labels", "key.csv")["changes"]
    cli("ingest", "ADs")
    assert stored(cli, "label", "diagnosis") == {"1": ("P", "AD")}


@pytest.mark.parametrize(
    "correction",
    [
        ["study/control/1.txt", "--label", "AD"],
        ["study", "--labels", "revised.csv"],
        ["--labels", "revised.csv"],
        ["revised.csv"],
    ],
)
def test_a_correction_is_logged_and_outlasts_the_next_ingest(cli, correction):
    write({"study/control/1.txt": "A lad slips.", "study/control/2.txt": "A tap runs."})
    write({"revised.csv": "id,dx\n1,AD"})
    cli("ingest", "study")
    assert "--replace" in cli.fails("ingest", *correction)
    cli("ingest", *correction, "--replace")
    for again in ([], ["--replace"]):
        assert cli.json("ingest", "study", *again)["unchanged"] == 2
    assert stored(cli, "label", "diagnosis") == {"1": ("P", "AD"), "2": ("H", "control")}
    log = cli.json("changes", "1")["changes"]
    assert [(change["old"], change["new"]) for change in log] == [("control", "AD"), ("H", "P")]
    assert log[0]["changed"].startswith("20") and log[0]["changed"][:10] in cli("changes").stdout
    cli("forget", "1", "--yes")
    assert not cli.json("changes")["changes"]


def test_a_correction_can_be_corrected(cli):
    write({"control/1.txt": "A lad slips."})
    cli("ingest", "control")
    cli("ingest", "control", "--label", "AD", "--replace")
    cli("ingest", "control", "--label", "HC", "--replace")
    cli("ingest", "control")
    assert stored(cli, "label", "diagnosis") == {"1": ("H", "HC")}


@pytest.mark.parametrize("given_as", [["AD", "--labels"], ["AD"], ["--labels"], []])
def test_a_table_of_scores_alone_is_a_side_table(cli, given_as):
    write({"AD/1.txt": "A lad slips.", "scores.csv": "id,MMSE\n1,21"})
    cli("ingest", "AD")
    assert not cli.json("ingest", *given_as, "scores.csv")["skipped"]
    assert stored(cli, "label", "mmse") == {"1": ("P", 21)}


def test_each_visit_takes_its_own_row(cli):
    write({"s/7_1_x.txt": "A lad slips.", "s/7_2_x.txt": "A tap runs."})
    write({"s/key.csv": "participant,visit,date,dx,site\n7,2,3 Mar 2024,AD,b\n7,1,2023-01-31,HC,a"})
    cli("ingest", "s", *PATTERN, "--fact", "site")
    assert stored(cli, "label", "date", "site") == {
        "7_1_x": ("H", "2023-01-31", "a"),
        "7_2_x": ("P", "2024-03-03", "b"),
    }
    assert "participant, visit" in cli.fails("ingest", "s", "--fact", "ward")


def test_a_date_that_can_be_read_in_two_ways_is_not_guessed(cli):
    rows = [visit("1", 1) | {"date": "01/02/2024"}]
    assert "--date-order" in cli.ingest(rows)["warnings"][0]
    cli.ingest(rows, "--date-order", "mdy")
    assert stored(cli, "date") == {"1_1": ("2024-01-02",)}
    cli.ingest([*rows, visit("1", 2) | {"date": "13/02/2024"}])
    assert stored(cli, "date") == {"1_1": ("2024-02-01",), "1_2": ("2024-02-13",)}


def test_who_has_withdrawn_stays_out_until_readmitted(cli):
    write({"AD/7_1_x.txt": "A lad slips.", "AD/8_1_x.txt": "A tap runs."})
    cli("ingest", "AD", *PATTERN)
    cli("forget", "7", "--withdraw", "--yes")
    write({"AD/7_2_x.txt": "A girl waits.", "HC/9_1_x.txt": "A lad slips."})
    for flags in ([], ["--replace"], PATTERN):
        again = cli.json("ingest", "AD", "HC", *flags)
        assert ([document["id"] for document in again["documents"]], len(again["skipped"])) == (
            ["8_1_x"],
            3,
        )
        assert not again["warnings"]
    assert b"A lad slips" not in Path("deltaknn.db").read_bytes()
    cli("readmit", "7")
    assert cli.json("ingest", "AD")["added"] == 2


DIAGNOSES = {"Control": "H", "MCI": "MCI", "ProbableAD": "P", "PossibleAD": "P", "Vascular": None}


def write_pitt():
    for number, diagnosis in enumerate(DIAGNOSES):
        folder = "Control" if diagnosis == "Control" else "Dementia"
        header = f"@ID:\teng|Pitt|PAR|70;|male|{diagnosis}||Participant|20||"
        write({f"Pitt/{folder}/cookie/00{number}-0.cha": f"{header}\n*PAR:\tlad {'a' * number} ."})


def test_three_labels_are_read_from_pitts_diagnoses(cli):
    write_pitt()
    cli("ingest", "Pitt", "--task", "cookie-theft-mci")
    assert dict(stored(cli, "diagnosis", "label").values()) == DIAGNOSES


def test_one_store_serves_two_contrasts(cli):
    write_pitt()
    cli("ingest", "Pitt")
    shutil.rmtree("Pitt")
    again = ["ingest", "--from-dataset", "train", "--dataset"]
    cli(*again, "impaired", "--map", "MCI=P")
    cli(*again, "three", "--task", "cookie-theft-mci")
    for dataset, label in {"train": None, "impaired": "P", "three": "MCI"}.items():
        labels = dict(stored(cli, "diagnosis", "label", dataset=dataset).values())
        assert labels == DIAGNOSES | {"MCI": label}
    assert stored(cli, "visit", "mmse", dataset="three") == stored(cli, "visit", "mmse")


def test_the_first_formats_store_takes_its_files_again_unchanged(cli):
    shutil.copy(ROOT / "tests" / "stores" / "format-0001.sqlite", "deltaknn.db")
    before = stored(cli, "label", "participant")
    rows = [cli.json("show", id_) for id_ in before]
    again = cli.ingest(
        [{k: row[k] for k in ("id", "text", "label", "participant")} for row in rows]
    )
    assert (again["added"], again["changes"]) == (0, [])
    assert stored(cli, "label", "participant") == before


def test_a_fact_is_a_number_only_where_it_can_be_but_one(cli):
    written = {"\u22123": -3, "1,234.5": 1234.5, "1.234,5": 1234.5, "0,5": 0.5, "1,234": "1,234"}
    rows = [visit("1", n) | {"score": score} for n, score in enumerate(written)]
    [warning] = cli.ingest(rows, "--fact", "score")["warnings"]
    assert list(stored(cli, "score").values()) == [(value,) for value in written.values()]
    assert "kept as text for 1_4" in warning
