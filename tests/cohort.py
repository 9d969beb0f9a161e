"""Invented cohorts of any size, in which patients use more fillers and vaguer words."""

import csv
import random
from pathlib import Path

SPECIFIC = ["boy", "stool", "cookie", "mother", "sink", "water", "window", "plate", "curtain"]
VAGUE = ["thing", "there", "that", "going", "something", "it", "over", "one"]


def cohort(size, seed=0, prefix="s", words=14):
    """Rows of id, text, label and participant. Each text holds a word that no other does."""
    generator = random.Random(seed)
    rows = []
    for index in range(size):
        patient = index % 2 == 0
        pool = SPECIFIC + VAGUE * 3 + ["um", "uh"] * 3 if patient else SPECIFIC * 3 + VAGUE + ["um"]
        rare = "".join(generator.choices("bcdfghjklmnpqrstvwxz", k=12))
        said = [*generator.choices(pool, k=words + generator.randrange(6)), rare]
        name = f"{prefix}{index:02}"
        rows.append(
            {
                "id": name,
                "text": f"The {' '.join(said)}.",
                "label": "P" if patient else "H",
                "participant": name,
            }
        )
    return rows


def write_csv(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))
