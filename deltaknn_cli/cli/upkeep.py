import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.asking import asking
from deltaknn_cli.cli.terminal import print_json, say, tell, warn
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.spreadsheets import visible
from deltaknn_cli.store.erase import COUNTED
from deltaknn_cli.workflows import forget as forgetting
from deltaknn_cli.workflows import upkeep

Yes = Annotated[bool, Option("--yes", help="Do not ask first.")]
Datasets = Annotated[
    list[str] | None,
    Option("--dataset", help="Whose code is meant, where several datasets use it. Repeatable."),
]
Everywhere = Annotated[
    bool, Option("--everywhere", help="The code is one person's in every dataset.")
]


def forget(
    names: Annotated[
        list[str], Argument(metavar="PARTICIPANT_OR_ID", help="As `deltaknn list` shows them.")
    ],
    datasets: Datasets = None,
    everywhere: Everywhere = False,
    withdraw: Annotated[bool, Option("--withdraw", hidden=True)] = False,
    yes: Yes = False,
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Erase a participant, with all that was made from their words, and keep them out.

    Example: deltaknn forget 042
    """
    whom = forgetting.Whom(names, datasets or (), everywhere)
    erasure = asking(partial(forgetting.plan_erasure, db), whom)
    found = erasure.traces
    for each in found.documents:
        tell(f"To erase: {each.id} (participant {each.participant}, in {each.dataset})")
    for name in found.screeners:
        tell(f"To retire: the screener {name}")
    if found.left:
        warn([f"Their other texts stay, unless you name the participant: {some(found.left)}"])
    if not found:
        tell("Nothing of theirs is left in this store.")
    elif not yes and not _confirmed("Erase these for good?"):
        raise DeltaKnnError("Nothing was erased.", "Answer y, or add --yes.")
    result = forgetting.forget(erasure)
    if as_json:
        print_json(result)
        return
    counts = (f"{name.replace('_', ' ')} {result[name]:,}" for name in COUNTED)
    say(f"Erased: {', '.join(counts) if found else 'nothing'}.")
    say("They stay out even if their files are read again. `deltaknn readmit` undoes that.")


def readmit(
    names: Annotated[
        list[str], Argument(metavar="PARTICIPANT_OR_ID", help="As it was given to `forget`.")
    ],
    datasets: Datasets = None,
    everywhere: Everywhere = False,
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Let someone who was forgotten be ingested again.

    Example: deltaknn readmit 042
    """
    asking(partial(forgetting.readmit, db), forgetting.Whom(names, datasets or (), everywhere))
    if as_json:
        print_json({"readmitted": names})
    else:
        say(f"Readmitted {some(names)}. Ingest their files again to bring their texts back.")


def backup(
    file: Annotated[
        Path | None, Argument(help="The copy. Default: a dated name beside the store.")
    ] = None,
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Make a consistent copy of the store, even during a build.

    Example: deltaknn backup before-upgrade.db
    """
    file = upkeep.back_up(db, file)
    if as_json:
        print_json({"path": file})
    else:
        say(f"Wrote {file}")


def restore(
    file: Annotated[Path, Argument(metavar="BACKUP", help="A copy that `backup` made.")],
    yes: Yes = False,
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Go back to a backup. The present store is kept aside, and whoever withdrew stays out.

    Example: deltaknn restore before-upgrade.db
    """
    plan = upkeep.plan_restoration(db, file)
    _show_plan(plan)
    if db.exists() and not yes and not _confirmed(f"Put it in the place of {db}?"):
        raise DeltaKnnError("Nothing was restored.", "Answer y, or add --yes.")
    result = upkeep.carry_out(plan)
    if as_json:
        print_json(result)
        return
    say(f"Restored {db} from {file}.")
    if result["kept_aside"]:
        say(f"The store as it was is kept as {result['kept_aside']}")


def merge(
    stores: Annotated[list[Path], Argument(metavar="STORE", help="The shards' stores.")],
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Take other stores' replies about the texts that this one holds, with their settings.

    Example: deltaknn merge shard-*.db
    """
    added = upkeep.merge(db, stores)
    if as_json:
        print_json({"replies_added": added})
    else:
        for path, count in added.items():
            say(f"{count:,} new replies from {path}")


def _show_plan(plan: upkeep.Restoration) -> None:
    withheld = f"; withdrawn, and left out: {plan.withheld:,}" if plan.withheld else ""
    tell(f"{plan.backup} is sound. Documents to restore: {plan.documents:,}{withheld}.")
    for dataset, changes in plan.corrections_undone.items():
        warn([f"These corrections in {dataset!r} were made after the backup, and will be undone:"])
        for each in changes:
            tell(f"  {each.document}: {each.field} {each.old} goes back to {each.new or 'none'}")
    consequences = {
        "documents are not in the backup, and will go": plan.dropped,
        "participants are not in the store now, and will come back": plan.returning,
        "screeners were fitted after the backup, and will go": plan.screeners_dropped,
        "screeners learnt from someone who withdrew, and will be retired": plan.screeners_retired,
    }
    warn(f"These {what}: {some(names)}" for what, names in consequences.items() if names)


def _confirmed(question: str) -> bool:
    print(f"{visible(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


COMMANDS: o.Commands = {
    "forget": forget,
    "readmit": readmit,
    "backup": backup,
    "restore": restore,
    "merge": merge,
}
