from pathlib import Path

import pytest

from tests.battery import as_process, battery, long_table, write
from tests.cohort import write_csv

TASKS = ("story", "animals")
ROWS = battery(6)
GROUPS = {"P": "dementia", "H": "control"}


def chat(row, tasks):
    gems = "".join(f"@G:\t{t.title()}\n*INV:\tgo on .\n*PAR:\t{row[t]}\n" for t in tasks)
    return f"@Begin\n@Participants:\tPAR Participant, INV Investigator\n{gems}@End\n"


def files(pattern, spoken="{}"):
    def lay_out(tasks):
        for row in ROWS:
            for task in tasks:
                path = pattern.format(group=GROUPS[row["label"]], id=row["id"], task=task)
                write(f"study/{path}", spoken.format(row[task]))

    return lay_out


def gems(tasks):
    for row in ROWS:
        write(f"study/{GROUPS[row['label']]}/{row['id']}.cha", chat(row, tasks))


def table(make):
    def lay_out(tasks):
        Path("study").mkdir()
        write_csv("study/all.csv", make(tasks))

    return lay_out


LAYOUTS = {
    "gems": gems,
    "folders": files("{group}/{task}/{id}.txt"),
    "names": files("{group}/{id}_{task}.txt", "INV: Go on.\nPAR: {}\n"),
    "a folder each": files("{group}/{id}/{task}.txt"),
    "a column of tasks": table(lambda tasks: long_table(ROWS, tasks)),
    "the same id twice": table(
        lambda tasks: [
            {"id": r["id"], "task": t, "dx": r["label"], "text": r[t]} for r in ROWS for t in tasks
        ]
    ),
    "a column each": table(
        lambda tasks: [{k: r[k] for k in ("id", "label", *tasks)} for r in ROWS]
    ),
}


def read(result):
    return sorted(
        (d["participant"], d["metadata"]["task"].lower(), d["label"], d["text"])
        for d in result["documents"]
    )


def expected(tasks, rows=ROWS):
    return sorted((row["id"], task, row["label"], row[task]) for row in rows for task in tasks)


@pytest.mark.parametrize("flags", [[], ["--battery", "story,animals"]])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_each_persons_tasks(cli, layout, flags):
    LAYOUTS[layout](TASKS)
    assert read(cli.json("ingest", "study", *flags)) == expected(TASKS)
    again = cli.json("ingest", "study")
    assert (again["added"], again["unchanged"]) == (0, 12)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_cookie_theft_study_reads_as_before_and_can_become_a_battery(cli, layout):
    LAYOUTS[layout](("cookie", *TASKS))
    result = cli.json("ingest", "study")
    assert sorted(d["text"] for d in result["documents"]) == sorted(r["cookie"] for r in ROWS)
    assert ({task.lower() for task in result["other_tasks"]}, result["battery"]) == ({*TASKS}, [])
    result = cli.json("ingest", "study", "--battery", "cookie,story")
    assert (result["added"], len(cli.json("list")["documents"])) == (6, 12)
    assert read(result) == expected(("cookie", "story"))


def test_process_and_pitt(cli):
    as_process("process", ROWS)
    for names in ("cookie,letters,animals", "CTD,PFT,SFT"):
        found = read(cli.json("ingest", "process", "--battery", names, "--db", f"{names[1]}.db"))
        assert len({person for person, *_ in found}) == 6
        assert sorted(f[2:] for f in found) == sorted(
            e[2:] for e in expected(("cookie", "letters", "animals"))
        )
    for n, row in enumerate(ROWS):
        for folder, task in {"cookie": "cookie", "fluency": "animals", "recall": "story"}.items():
            write(f"Pitt/{GROUPS[row['label']].title()}/{folder}/00{n}-0.cha", chat(row, [task]))
    result = cli.json("ingest", "Pitt", "--battery", "cookie,fluency")
    assert [f[:2] for f in read(result)[:2]] == [("000", "cookie"), ("000", "fluency")]
    assert {d["metadata"]["visit"] for d in result["documents"]} == {"0"}
    assert len(result["documents"]) == 2 * len(result["skipped"]) == 12


def test_a_later_task_joins_its_visit_and_a_correction_reaches_every_task(cli):
    LAYOUTS["names"](["story"])
    cli("ingest", "study", "--battery", "story")
    write("later/s00.txt", "dog\ncat\npolar bear\nhorse\n")
    assert "Nothing says which" in cli.fails("ingest", "later", "--battery", "animals,letters")
    [list_] = cli.json("ingest", "later", "--battery", "animals")["documents"]
    assert (list_["participant"], list_["label"]) == ("s00", "P")
    assert list_["text"] == "dog, cat, polar bear, horse"
    cli("ingest", "--labels", write_csv("fix.csv", [{"id": "s00", "label": "H"}]), "--replace")
    cli("ingest", "study")
    assert [d["label"] for d in cli.json("list")["documents"] if d["participant"] == "s00"] == [
        "H"
    ] * 2


def test_visits_stay_apart_and_tasks_numbered_as_visits_do_not(cli):
    for visit, rows in (("pre", ROWS), ("post", battery(6, seed=1))):
        for row in rows:
            for task in TASKS:
                write(f"study/{GROUPS[row['label']]}/{row['id']}_{visit}_{task}.txt", row[task])
    documents = cli.json("ingest", "study")["documents"]
    assert len({(d["participant"], d["metadata"]["visit"]) for d in documents}) == 12
    assert len({d["participant"] for d in documents}) == 6
    rows = [
        {
            "id": f"{r['id']}-{when}",
            "participant": r["id"],
            "visit": n,
            "label": r["label"],
            "text": r[task],
        }
        for r in ROWS
        for n, (when, task) in enumerate({"now": "cookie", "delayed": "story"}.items(), 1)
    ]
    documents = cli.ingest(rows, "--battery", "now,delayed", "--db", "other.db")["documents"]
    assert sorted(d["id"] for d in documents) == sorted(row["id"] for row in rows)
    assert not any("visit" in document["metadata"] for document in documents)


def test_one_task_that_is_no_picture_is_not_read_as_the_cookie_theft(cli):
    gems(("cookie", "animals"))
    assert cli.json("ingest", "study", "--gem", "animals")["task"] == "animals"
    [first, *_] = cli.json("measure")["documents"]
    assert (first["measures"]["correct"], "units" in first["measures"]) == (
        ROWS[0]["animals"].count(","),
        False,
    )
