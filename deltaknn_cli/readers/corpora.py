"""All that is known about particular corpora: ADReSS, Pitt, ADReSSo and TAUKADIAL."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.entries import Entry

PITT_TASKS = ("cookie", "fluency", "recall", "sentence")

_PITT_ID = re.compile(r"(?P<participant>\d{3})-(?P<visit>\d)")
_TAUKADIAL_ID = re.compile(r"(?P<participant>tauka?dial-\d+)-\d", re.IGNORECASE)
_ADRESS_ID = re.compile(r"S\d{3}")
_ADRESS_LABELS = {"0": "control", "1": "AD"}
_ADRESS_SEXES = {"0": "male", "1": "female"}
_SIDE_TABLES = (
    (_ADRESS_ID, "*meta_data*.txt"),
    (re.compile(r"adrso\d+"), "adresso-train-mmse-scores.csv"),
    (_TAUKADIAL_ID, "*groundtruth.csv"),
)
_LEVELS_ABOVE_TRANSCRIPTS = 3


def other_task(path: Path, gem: str | None) -> str | None:
    """The Pitt task that a file belongs to, if it is not the wanted one."""
    folder = fold(path.absolute().parent.name)
    return folder if gem and folder in PITT_TASKS and not fold(gem).startswith(folder) else None


def side_tables_above(entries: Iterable[Entry]) -> list[Path]:
    """A corpus's own tables, for a user who points at its transcripts alone."""
    places = {
        (entry.path.absolute().parent, pattern)
        for entry in entries
        for ids, pattern in _SIDE_TABLES
        if not entry.row and ids.fullmatch(entry.id)
    }
    return sorted(
        {
            table
            for folder, pattern in places
            for above in (folder, *folder.parents)[:_LEVELS_ABOVE_TRANSCRIPTS]
            for table in above.glob(pattern)
            if not table.name.startswith(".")
        }
    )


def complete_transcript(entry: Entry) -> None:
    pitt = None if entry.row else _PITT_ID.fullmatch(entry.id)
    if (named := pitt or _TAUKADIAL_ID.fullmatch(entry.id)) and not entry.participant:
        entry.participant = named["participant"]
        entry.guesses["participant"] = f"from the id, as in {'Pitt' if pitt else 'TAUKADIAL'}"
    if pitt:
        entry.facts["visit"] = pitt["visit"]
    as_downloaded = pitt and fold(entry.path.absolute().parent.name) in PITT_TASKS
    is_pitt = as_downloaded or fold(entry.facts.get("corpus", "")) == "pitt"
    if is_pitt and "education" in entry.facts:
        entry.facts["mmse"] = entry.facts.pop("education")


def complete_side_row(entry: Entry) -> None:
    """ADReSS's test table is the one place where bare codes have a known meaning."""
    if not ("meta_data" in entry.path.name.lower() and _ADRESS_ID.fullmatch(entry.id)):
        return
    for index, claim in enumerate(entry.claims):
        if claim.where.lower().startswith("column label ") and claim.value in _ADRESS_LABELS:
            entry.claims[index] = replace(claim, value=_ADRESS_LABELS[claim.value])
    if entry.facts.get("sex") in _ADRESS_SEXES:
        entry.facts["sex"] = _ADRESS_SEXES[entry.facts["sex"]]
