"""Who was left out of a study, and how alike the groups that remain are."""

from collections.abc import Iterator

from deltaknn_cli.core.errors import listed, some
from deltaknn_cli.reports.blocks import Block, Paragraph
from deltaknn_cli.reports.formatting import number
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.workflows.subsets import Subset, people_by_label


def subset_record(subset: Subset) -> Record:
    return {
        "people": _people(subset),
        "left_out": [
            {"id": id_, "reason": reason} for reason, ids in subset.left_out.items() for id_ in ids
        ],
        "matched_on": subset.matched_on,
        "balance": {fact: balance._asdict() for fact, balance in subset.balance.items()},
    }


def subset_blocks(subset: Subset) -> Iterator[Block]:
    for reason, ids in subset.left_out.items():
        yield Paragraph(
            f"Left out, {reason}: {len(ids)} text{'s' * (len(ids) > 1)} ({some(ids, 3)})."
        )
    if not (subset.left_out or subset.matched_on):
        return
    remain = listed(f"{count} {label}" for label, count in _people(subset).items())
    differences = listed(
        f"{number(after)} in {fact}" + f" (from {number(before)})" * bool(subset.matched_on)
        for fact, (before, after) in subset.balance.items()
    )
    balance = f" In standard deviations, the groups differ by {differences}; up to 0.1 is balanced."
    yield Paragraph(f"People who remain: {remain}.{balance * bool(differences)}")


def subset_sentence(subset: Subset) -> Iterator[str]:
    """For a methods paragraph."""
    if subset.left_out:
        counts = listed(f"{len(ids)} ({reason})" for reason, ids in subset.left_out.items())
        yield f"We left out these numbers of transcripts: {counts}."
    if subset.matched_on:
        yield (
            f"People were matched one to one on {listed(subset.matched_on)}, by optimal matching "
            "within 0.5 SD, and the worst pairs were dropped until the means lay within 0.1 SD."
        )


def _people(subset: Subset) -> dict[str, int]:
    labels = [label for label, _ in people_by_label(subset.documents)]
    return {label: labels.count(label) for label in subset.task.labels}
