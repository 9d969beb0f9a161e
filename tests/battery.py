"""Model-written batteries of any size, in which patients say less and are vaguer in every task."""

import random
from pathlib import Path

from tests.cohort import cohort, write_csv

ANIMALS = [
    "dog",
    "cat",
    "horse",
    "cow",
    "pig",
    "sheep",
    "lion",
    "tiger",
    "zebra",
    "whale",
    "shark",
    "eagle",
    "robin",
    "fox",
    "wolf",
    "deer",
]
WORDS = [
    "fish",
    "fork",
    "fence",
    "farm",
    "fog",
    "field",
    "flower",
    "feather",
    "fabric",
    "fire",
    "finger",
    "forest",
    "film",
    "frog",
]
TOLD = [
    "princess",
    "ball",
    "slipper",
    "midnight",
    "prince",
    "coach",
    "pumpkin",
    "sisters",
    "palace",
    "dress",
]
VAGUE = ["um", "uh", "she", "then", "went", "there", "it"]
CODES = {"cookie": "CTD", "letters": "PFT", "animals": "SFT"}


def battery(size, seed=0, prefix="s", signal=True):
    """A row for each person, with a text under each task's name."""
    draw, rows = random.Random(seed), cohort(size, seed, prefix, words=20)
    texts = [row.pop("text") for row in rows]
    for n, row in enumerate(rows):
        style = n if signal else draw.randrange(size)
        count = draw.randint(4, 7) if style % 2 == 0 else draw.randint(9, 14)
        told = draw.choices(TOLD + VAGUE * (3 if style % 2 == 0 else 1), k=25)
        said = texts[style].split()
        row |= {
            "cookie": texts[n] if signal else " ".join(draw.sample(said[:-1], len(said) - 1)) + ".",
            "story": f"Once the {' '.join(told)}.",
            "animals": f"Um, {', '.join(draw.sample(ANIMALS, count))}.",
            "letters": f"{', '.join(draw.sample(WORDS, count))}.",
        }
    return rows


def long_table(rows, tasks):
    return [
        {"id": f"{row['id']}_{task}", "participant": row["id"], "task": task}
        | {"label": row["label"], "text": row[task]}
        for row in rows
        for task in tasks
        if row.get(task)
    ]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def as_process(folder, rows, start=0):
    """In the layout of the PROCESS challenge: a folder for each person, and one table."""
    people = [(f"Process-rec-{n:03}", row) for n, row in enumerate(rows, start)]
    for name, row in people:
        for task, code in CODES.items():
            write(f"{folder}/{name}/{name}__{code}.txt", f"Oth: Please begin.\nPat: {row[task]}\n")
    labels = {"P": "Dementia", "H": "HC"}
    table = [{"Record-ID": name, "Class": labels[row["label"]], "Age": 70} for name, row in people]
    write_csv(f"{folder}/dem-info.csv", table)
