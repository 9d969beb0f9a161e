"""All that is known about particular corpora. To add one, add an item to `CORPORA`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from deltaknn_cli.core.batteries import task_named
from deltaknn_cli.core.codes import is_occasion, is_site_or_year
from deltaknn_cli.core.task import fold
from deltaknn_cli.readers.contents import DocumentEntry

PITT_TASKS = ("cookie", "fluency", "recall", "sentence")
LEVELS_ABOVE_TRANSCRIPTS = 3

# A folder named `1` is as likely a visit or a site.
_CODE = re.compile(r"\D+\d+|\d{3,}")


@dataclass(frozen=True)
class Corpus:
    """A public corpus's way of naming its files and tables."""

    name: str
    ids: str
    """A pattern, which may have the groups `participant`, `visit` and `task`."""
    tables: tuple[str, ...] = ()
    """The names of its own tables, which count only where the first is."""
    tasks: Mapping[str, str] = field(default_factory=dict)
    """The gem for each code of a task."""
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By column or fact, what bare codes mean in its own tables."""


CORPORA = (
    Corpus("Pitt", r"(?P<participant>\d{3})-(?P<visit>\d)"),
    Corpus(
        "ADReSS",
        r"S\d{3}",
        ("*meta_data*.txt",),
        codes={"label": {"0": "control", "1": "AD"}, "sex": {"0": "male", "1": "female"}},
    ),
    Corpus("ADReSSo", r"adrso\d+", ("adresso-train-mmse-scores.csv",)),
    Corpus("TAUKADIAL", r"(?P<participant>(?i:tauka?dial)-\d+)-\d", ("*groundtruth.csv",)),
    Corpus(
        "PROCESS",
        r"(?P<participant>.+)__(?P<task>CTD|PFT|SFT)",
        ("dem-info*.csv",),
        tasks={"CTD": "cookie", "PFT": "phonemic", "SFT": "semantic"},
    ),
    Corpus("PREPARE", r"[a-z]{4}", ("t*_labels*.csv", "metadata*.csv")),
    Corpus(
        "BIDS",
        r"(?P<participant>sub-[^\W_]+)(?:_ses-(?P<visit>[^\W_]+))?_.+",
        ("participants.tsv",),
    ),
)
# PREPARE's example of a submission looks just like its labels.
ABOUT_A_CORPUS = (
    *("submission_format.csv", "train_features.csv", "test_features.csv"),
    *("participants.json", "dataset_description.json"),
)
_IDS = [(corpus, re.compile(corpus.ids)) for corpus in CORPORA]


def other_task(path: Path, gem: str | None) -> str | None:
    """The task that a file's folder or name gives, if it is not the wanted one."""
    if not gem:
        return None
    if (folder := fold(path.absolute().parent.name)) in PITT_TASKS:
        return None if fold(gem).startswith(folder) or names_the_task(folder, gem) else folder
    corpus, parts = _corpus_of(path.stem)
    if corpus is None or not (code := parts.get("task")):
        return None
    is_wanted = fold(gem).startswith((corpus.tasks[code], fold(code))) or names_the_task(code, gem)
    return None if is_wanted else code


def names_the_task(word: str, gem: str | None) -> bool:
    return bool(gem and task_named(word, [gem]))


def may_be_a_person(folder: str) -> bool:
    return bool(_CODE.fullmatch(folder)) and not (is_occasion(folder) or is_site_or_year(folder))


def person_folder(folder: PurePath) -> PurePath:
    """The nearest folder that is named after no visit or task."""
    while is_occasion(folder.name) or folder.name.casefold() in (*PITT_TASKS, "transcripts"):
        folder = folder.parent
    return folder


def of_another_task(task: str, gem: str | None) -> str:
    return f"belongs to the task {task}, not {gem}; --gem {task} reads it"


def not_in_the_battery(task: str) -> str:
    return f"belongs to the task {task}, which --battery does not name"


def side_tables_above(entries: Iterable[DocumentEntry]) -> list[Path]:
    """A corpus's own tables, for a user who points at its transcripts alone."""
    places = {
        (above, corpus.tables)
        for entry in entries
        if not entry.row and (corpus := _corpus_of(entry.full_id or entry.id)[0]) and corpus.tables
        for above in entry.path.absolute().parents[:LEVELS_ABOVE_TRANSCRIPTS]
    }
    tables = {
        table
        for folder, names in places
        if any(folder.glob(names[0]))
        for name in names
        for table in folder.glob(name)
    }
    return sorted(table for table in tables if not table.name.startswith("."))


def complete_transcript(entry: DocumentEntry) -> None:
    corpus, parts = _corpus_of(entry.id)
    is_like_pitt = corpus is CORPORA[0]
    # A table's `101-1` is an id like any other.
    if corpus and parts and not entry.participant and not (is_like_pitt and entry.row):
        entry.participant = parts["participant"]
        entry.guesses["participant"] = f"from the id, as in {corpus.name}"
        entry.facts |= {"visit": visit} if (visit := parts.get("visit")) else {}
    as_downloaded = is_like_pitt and fold(entry.path.absolute().parent.name) in PITT_TASKS
    is_pitt = as_downloaded or fold(entry.facts.get("corpus", "")) == "pitt"
    if is_pitt and not entry.row and "education" in entry.facts:
        entry.facts["mmse"] = entry.facts.pop("education")


def complete_side_row(row: DocumentEntry) -> None:
    corpus, _ = _corpus_of(row.id)
    if (
        corpus
        and corpus.codes
        and Path(row.path.name.lower()).match(f"{Path(corpus.tables[0]).stem}.*")
    ):
        codes = corpus.codes
        row.claims = [
            replace(claim, value=codes.get(fold(claim.column), {}).get(claim.value, claim.value))
            for claim in row.claims
        ]
        row.facts = {name: codes.get(name, {}).get(v, v) for name, v in row.facts.items()}


def _corpus_of(id_: str) -> tuple[Corpus | None, dict[str, str]]:
    matches = ((corpus, ids.fullmatch(id_)) for corpus, ids in _IDS)
    return next(((corpus, match.groupdict()) for corpus, match in matches if match), (None, {}))
