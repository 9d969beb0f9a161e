"""How many altered copies of a table's texts are found, and how many texts are paired wrongly.

    python -m benchmarks.near_copies TABLE.csv

The table needs a column `text`, and at least 200 rows that are no copies of one another.
"""

import csv
import random
import sys
from pathlib import Path

from deltaknn_cli.readers.people.near_copies import near_copies

COPIES = 200
SHARES = (0.05, 0.1, 0.2, 0.3)


def altered(text: str, share: float, vocabulary: list[str], rng: random.Random) -> str:
    """Each chosen word is dropped, changed, or followed by another."""
    words = []
    for word in text.split():
        other = rng.choice(vocabulary)
        words += rng.choice([[], [other], [word, other]]) if rng.random() < share else [word]
    return " ".join(words)


def main() -> None:
    with Path(sys.argv[1]).open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    vocabulary = " ".join(texts).split()
    print(f"{len(near_copies(texts))} pairs among the table's own {len(texts):,} texts")
    for share in SHARES:
        rng = random.Random(0)
        originals = rng.sample(range(len(texts)), COPIES)
        copies = [altered(texts[place], share, vocabulary, rng) for place in originals]
        found = set(near_copies([*texts, *copies]))
        right = found & {(place, len(texts) + n) for n, place in enumerate(originals)}
        print(
            f"{share:4.0%} of words altered: {len(right)} of {COPIES}, {len(found - right)} wrong"
        )


if __name__ == "__main__":
    main()
