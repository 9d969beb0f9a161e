"""Cuts a table of id, text, label (and perhaps group) into balanced training and test tables.

Rows are taken in the file's order, or shuffled by --seed. No group is on both sides.
`--where topic=room` keeps some rows only, and `--rare spam` makes that label a fifth of training.
"""

import argparse
import csv
import random
from collections import Counter
from pathlib import Path


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def group(row):
    return row.get("group") or row.get("participant") or row["id"]


def take(rows, count, rare=None):
    names = {row["label"] for row in rows}
    wanted = dict.fromkeys(names, count // len(names))
    if rare:
        wanted = dict.fromkeys(names, count - count // 5) | {rare: count // 5}
    taken, labels = [], Counter()
    for row in rows:
        if labels[row["label"]] < wanted[row["label"]]:
            labels[row["label"]] += 1
            taken.append(row)
    return taken


def where(rows, conditions):
    wanted = dict(condition.split("=") for condition in conditions)
    return [row for row in rows if wanted.items() <= row.items()]


def split(rows, train, test, seed=None, rare=None):
    if seed is not None:
        rows = random.Random(seed).sample(rows, len(rows))
    training = take(rows, train, rare)
    used = set(map(group, training))
    return training, take([row for row in rows if group(row) not in used], test)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("train", type=int)
    parser.add_argument("test", type=int)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--where", action="append", default=[], metavar="COLUMN=VALUE")
    parser.add_argument("--rare", metavar="LABEL")
    given = parser.parse_args()
    rows = where(read(given.table), given.where)
    training, test = split(rows, given.train, given.test, given.seed, given.rare)
    write(Path("train.csv"), training)
    write(Path("test.csv"), test)


if __name__ == "__main__":
    main()
