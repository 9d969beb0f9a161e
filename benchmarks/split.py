"""Cuts a table of id, text, label (and perhaps group) into balanced training and test tables.

Rows are taken in the file's order, and no group is on both sides.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path


def take(rows, count):
    taken, labels = [], Counter()
    for row in rows:
        if labels[row["label"]] < count // 2:
            labels[row["label"]] += 1
            taken.append(row)
    return taken


def group(row):
    return row.get("group", row["id"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("train", type=int)
    parser.add_argument("test", type=int)
    arguments = parser.parse_args()
    with arguments.table.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    training = take(rows, arguments.train)
    used = set(map(group, training))
    test = take([row for row in rows if group(row) not in used], arguments.test)
    for name, part in (("train", training), ("test", test)):
        with Path(f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(part)


if __name__ == "__main__":
    main()
