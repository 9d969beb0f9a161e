import json
from pathlib import Path

import pytest

from benchmarks.fluency import disagreements
from deltaknn_cli.readers.unit_lists import read_units
from tests.battery import write
from tests.cohort import cohort, write_csv
from tests.conftest import on_screen

SCORES = ("correct", "repeats", "intrusions")


def scored(cli, text, task="animals", *words, name="list.txt"):
    write(name, text)
    return cli.json("measure", name, "--task", task, *words)["documents"][0]["measures"]


@pytest.mark.parametrize(
    ("task", "text", "scores"),
    [
        ("animals", "Dog, cat, guinea pig, pig, polar bears, sea lion, lion.", (7, 0, 0)),
        ("animals", "dog um cats mice a big horse dogs mouse table cat", (4, 3, 1)),
        (
            "animals",
            "Hippo. Let me see. Hippopotamus. Did I say hippo? Oh dear, that's all.",
            (1, 1, 0),
        ),
        ("animals", "cat, caterpillar, snapping turtle, turtle, cow cow", (5, 1, 0)),
        ("animals", "1. Dog\n2. Cat\n3. Sea horse\n4. Dog\n", (3, 1, 0)),
        ("animals", "I can't think of any.", (0, 0, 0)),
        (
            "letters",
            "fish, for, fire engine, phone, fishes, um, Frank, I don't know, fun",
            (4, 1, 2),
        ),
        ("letters", "fan far fit apple ant arm sun sit sea sun", (9, 1, 0)),
    ],
)
def test_scores(cli, task, text, scores):
    assert tuple(map(scored(cli, text, task).get, SCORES)) == scores


def test_clusters_switches_and_quarters(cli):
    lines = ["*INV:\tgo . \x150_2000\x15"] + [
        f"*PAR:\t{words} . \x15{1000 * start}_{1000 * start + 3000}\x15"
        for words, start in (("cow pig sheep", 3), ("shark whale", 20), ("eagle cow", 50))
    ]
    found = scored(cli, "@Begin\n" + "\n".join(lines) + "\n@End\n", name="list.cha")
    assert (found["clusters"], found["switches"], found["cluster_size"]) == (2, 3, 0.75)
    assert [found[f"correct_{n}_to_{n + 15}"] for n in (0, 15, 30, 45)] == [3, 2, 0, 1]
    shown = on_screen(cli("measure", "list.cha", "--task", "animals"))
    assert "cow, pig, sheep, shark, whale, eagle, cow [repeat]" in shown
    assert scored(cli, "cow, pig")["correct_0_to_15"] is None


def test_it_agrees_with_lists_that_were_labelled_without_sight_of_it(tmp_path):
    """The lists are model-written and model-labelled."""
    lists = json.loads(Path(__file__).with_name("fluency_lists.json").read_text())
    assert len(disagreements(lists, tmp_path)) <= 0.05 * sum(len(t["words"]) for t in lists)


def test_another_category_takes_a_list_or_is_learnt_from_the_cohort(cli):
    write("fruit.txt", "Item\napple\npear\npassion fruit\ncherry\n")
    found = scored(
        cli, "apples, cherries, passion fruit, carrot, apple", "category", "--units", "fruit.txt"
    )
    assert tuple(map(found.get, SCORES)) == (3, 1, 1)
    assert scored(cli, "apples, cherries", "category")["correct"] is None
    named = ["perro", "gato", "caballo", "vaca", "león", "oveja", "conejo", "pájaro"]
    rows = [
        {"id": f"p{n}", "text": ", ".join((named * 2)[n % 8 :][: 3 + n % 4])} for n in range(12)
    ]
    rows[0]["text"] += ", los perros, una mesa"
    [first, *_] = cli.json("measure", write_csv("es.csv", rows), "--task", "animals")["documents"]
    assert (first["language"], *map(first["measures"].get, SCORES)) == ("es", 3, 1, None)
    assert {"text": "mesa", "counted": "unlisted"} in first["counted"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("items.txt", "- dog, puppy\n- bed\n- sleep: nap\n- lamp"),
        ("items.csv", "unit,also\ndog,puppy\nbed,\nsleep,nap\nlamp,\n"),
    ],
)
def test_a_lab_adds_its_picture_from_a_list(cli, name, content):
    write(name, content)
    rows = [row | {"text": f"Two puppies are napping by {row['id']}."} for row in cohort(4)]
    assert cli.ingest(rows, "--task", "picture-mci", "--units", name)["task"] == "picture-mci"
    found = cli.json("measure")["documents"][0]["measures"]
    assert (found["units"], found["unit_dog"], found["unit_bed"]) == (2, 1, 0)
    assert {"picture", "story", "animals", "letters"} <= {
        t["name"] for t in cli.json("tasks")["tasks"]
    }


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("es", "La madre está secando un plato y eh el niño está en el taburete con las galletas."),
        ("pt", "A mãe está secando um prato e hum o menino está no banquinho com os biscoitos."),
        (
            "fr",
            "La mère essuie une assiette et euh le garçon est sur le tabouret avec les biscuits.",
        ),
        (
            "de",
            "Die Mutter trocknet einen Teller und äh der Junge ist auf dem Hocker mit den Keksen.",
        ),
        ("el", "Η μητέρα σκουπίζει ένα πιάτο και εεε το αγόρι είναι στο σκαμνί με τα μπισκότα."),  # noqa: RUF001
        ("zh", "妈妈在擦盘子。嗯那个男孩站在凳子上。他有很多饼干。"),
    ],
)
def test_the_cookie_theft_in_other_languages(cli, language, text):
    result = cli.ingest(
        [row | {"text": f"{text} {n}"} for n, row in enumerate(cohort(2))],
        "--different-people",
        "texts",
    )
    assert result["language"] == cli.json("status")["datasets"][0]["language"] == language
    found = cli.json("measure")["documents"][0]["measures"]
    assert (found["units"], found["fillers"]) == (6, 1)
    assert "model-written list" in on_screen(cli("ingest", "cohort.csv"))


@pytest.mark.parametrize(
    "content",
    [
        "Picnic scene\n\nItem,Other words\ndog,puppy\nkite,\n",
        "sep=;\n# exported\nSynonyms;Notes;Item\npuppy;checked;dog\n;by the lake;kite\n",
        'Item,Other words\ndog,"hound\npuppy"\nkite,\n',
        '"dog, puppy\nkite\n',
        '"dog": "puppy"\n"kite\n',
        "\u201cdog\u201d, puppy\nkite\n",
    ],
)
def test_a_lists_titles_notes_and_quotation_marks_are_no_items(content, tmp_path):
    (path := tmp_path / "items.csv").write_text(content, "utf-8")
    units = read_units(path)
    assert list(units) == ["dog", "kite"] and "puppy" in units["dog"]
    assert "checked" not in units["dog"]
