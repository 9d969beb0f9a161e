import dataclasses
from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.asking import asking
from deltaknn_cli.cli.documents import described
from deltaknn_cli.cli.progress import Bar
from deltaknn_cli.cli.reading_flags import ReadingFlags
from deltaknn_cli.cli.terminal import print_json, say, warn
from deltaknn_cli.core.errors import UsageError, some
from deltaknn_cli.readers.options import ReadOptions
from deltaknn_cli.reports.document_records import ingest_record
from deltaknn_cli.workflows import ingest as workflow

LABELS = "Labels and facts"
PEOPLE = "People"
SHOWN_CHANGES = 10


def ingest(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", help="Files, or folders of them.", show_default=False),
    ] = None,
    *,
    task: Annotated[
        Path | None,
        Option(
            metavar="NAME|FILE.toml",
            help="cookie-theft (the default), cookie-theft-mci, or a task file.",
        ),
    ] = None,
    from_dataset: Annotated[
        str | None,
        Option(metavar="DATASET", help="Read no files, but label this dataset's texts anew."),
    ] = None,
    replace: Annotated[
        bool,
        Option(
            "--replace",
            help="Overwrite a stored text, label or task. "
            "--label and a table of labels then correct what the files say.",
        ),
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the text that the model will see; store nothing.")
    ] = False,
    label: Annotated[
        str | None, Option(help="The label of every text read.", rich_help_panel=LABELS)
    ] = None,
    labels: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of ids with labels or facts.", rich_help_panel=LABELS),
    ] = None,
    mapping: Annotated[
        list[str] | None,
        Option(
            "--map",
            metavar="OLD=NEW",
            help="Read a label as another. Repeatable.",
            rich_help_panel=LABELS,
        ),
    ] = None,
    label_column: Annotated[
        str | None, Option(help="A table's column of labels.", rich_help_panel=LABELS)
    ] = None,
    facts: Annotated[
        list[str] | None,
        Option(
            "--fact",
            metavar="COLUMN",
            help="Also keep this column. Repeatable.",
            rich_help_panel=LABELS,
        ),
    ] = None,
    same_person: Annotated[
        list[str] | None,
        Option(
            metavar="SIGN",
            help="Transcripts with alike names, folders, spellings or texts are one person's.",
            rich_help_panel=PEOPLE,
        ),
    ] = None,
    different_people: Annotated[
        list[str] | None,
        Option(metavar="SIGN", help="They are different people's.", rich_help_panel=PEOPLE),
    ] = None,
    withdrawn: Annotated[
        list[str] | None,
        Option(
            metavar="CODE",
            help="This participant is the one who was forgotten under a like code.",
            rich_help_panel=PEOPLE,
        ),
    ] = None,
    namesake: Annotated[
        list[str] | None,
        Option(metavar="CODE", help="This participant is someone else.", rich_help_panel=PEOPLE),
    ] = None,
    reading: ReadingFlags,
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Read transcripts and their labels into the store, all or nothing.

    Example: deltaknn ingest Pitt --map MCI=P
    """
    labelled = dataclasses.replace(
        reading.options,
        label=label,
        labels_file=labels,
        mapping=dict(map(_pair, mapping or [])),
        label_column=label_column,
        facts=facts or (),
        withdrawn=withdrawn or (),
        namesake=namesake or (),
        same_person=same_person or (),
        different_people=different_people or (),
    )

    def attempt(read: ReadOptions) -> workflow.IngestResult:
        options = workflow.IngestOptions(dataset, task, read, replace, dry_run, from_dataset)
        with Bar() as bar:
            return workflow.ingest(db, paths or [], dataclasses.replace(options, progress=bar))

    result = asking(attempt, labelled)
    warn(result.reading.warnings)
    if as_json:
        print_json(ingest_record(result))
    else:
        _show(result)


def _pair(mapping: str) -> tuple[str, str]:
    old, _, new = mapping.rpartition("=")
    if not old.strip() or not new.strip():
        raise UsageError(f"--map {mapping} is not of the form OLD=NEW.", "For example: --map MCI=P")
    return old.strip(), new.strip()


def _show(result: workflow.IngestResult) -> None:
    reading = result.reading
    if result.dry_run:
        for document in reading.documents:
            say(f"{document.transcript.id} ({document.label or 'no label'})", "bold")
            say(f"{document.transcript.text}\n")
    counts = Counter(document.label for document in reading.documents)
    balance = [f"{counts[label]} {label}" for label in result.task.labels]
    balance += [f"{counts[None]} without a label"] if counts[None] else []
    say(
        f"Read {len(reading.documents)} for the dataset {result.dataset!r}: {', '.join(balance)}.",
        "bold",
    )
    people = len({document.transcript.participant for document in reading.documents})
    if people < len(reading.documents):
        say(f"  They are by {people} {'person' if people == 1 else 'people'}.")
    for guess in reading.guesses:
        say(f"  {guess.summary}")
    skipped = defaultdict(list)
    for each in reading.skipped:
        skipped[each.reason].append(each.path)
    for reason, paths in skipped.items():
        say(f"  Skipped {len(paths)}, {reason}: {some(paths, 3)}")
    for change in result.changes[:SHOWN_CHANGES]:
        say(f"  {change.document}: {described(change)}")
    if len(result.changes) > SHOWN_CHANGES:
        say(f"  And {len(result.changes) - SHOWN_CHANGES} more changes: see `deltaknn changes`.")
    changes = f"{result.added} new, {result.updated} updated, {result.unchanged} unchanged"
    say(f"Dry run, so nothing was stored: {changes}." if result.dry_run else f"Stored: {changes}.")


COMMANDS: o.Commands = {"ingest": ingest}
