"""The commands that look after a store, and the people in it."""

import logging
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from deltaknn_cli.commands.requests import CommandOutput, CommandRequest, Session, command, wrote
from deltaknn_cli.core.errors import DeltaKnnError, some
from deltaknn_cli.core.flags import AnyPath, Flag, Names, Paths, as_names, as_path, as_paths
from deltaknn_cli.reports.blocks import Line
from deltaknn_cli.store.erase import COUNTED
from deltaknn_cli.workflows.upkeep import backup_and_merge as copies
from deltaknn_cli.workflows.upkeep import forget as forgetting

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PeopleRequest(CommandRequest):
    names: Annotated[Names, Flag("As `deltaknn list` shows them.", metavar="PARTICIPANT_OR_ID")]
    _: KW_ONLY
    dataset: Annotated[
        Names, Flag("Whose code is meant, where several datasets use it. Repeatable.")
    ] = ()
    everywhere: Annotated[bool, Flag("The code is one person's in every dataset.")] = False

    @property
    def whom(self) -> forgetting.NamedPeople:
        return forgetting.NamedPeople(as_names(self.names), as_names(self.dataset), self.everywhere)


@dataclass(frozen=True, kw_only=True)
class ForgetRequest(PeopleRequest):
    """Erase a participant, with all that was made from their words, and keep them out.

    Example: deltaknn forget 042
    """

    withdraw: Annotated[bool, Flag("They are kept out with or without it.", hidden=True)] = False


@command("forget", ForgetRequest, asks_first=True)
def forget(request: ForgetRequest, session: Session) -> CommandOutput:
    erasure = session.retry_with_answers(partial(forgetting.plan_erasure, session.db), request.whom)
    found = erasure.data
    for text in found.documents:
        log.info(f"To erase: {text.id} (participant {text.participant}, in {text.dataset})")
    for name in found.screeners:
        log.info(f"To retire: the screener {name}")
    if found.left:
        log.warning(f"Their other texts stay, unless you name the participant: {some(found.left)}")
    if not found:
        log.info("Nothing of theirs is left in this store.")
    elif not session.user.confirms("Erase these for good?"):
        raise DeltaKnnError("Nothing was erased.", "Answer y, or add --yes.")
    result = forgetting.forget(erasure)
    counts = ", ".join(f"{name.replace('_', ' ')} {result[name]:,}" for name in COUNTED)
    lines = (
        f"Erased: {counts if found else 'nothing'}.",
        "They stay out even if their files are read again. `deltaknn readmit` undoes that.",
    )
    return CommandOutput(lambda: result, lambda: map(Line, lines))


@dataclass(frozen=True)
class ReadmitRequest(PeopleRequest):
    """Let someone who was forgotten be ingested again.

    Example: deltaknn readmit 042
    """


@command("readmit", ReadmitRequest)
def readmit(request: ReadmitRequest, session: Session) -> CommandOutput:
    session.retry_with_answers(partial(forgetting.readmit, session.db), request.whom)
    names = request.whom.names
    sentence = f"Readmitted {some(names)}. Ingest their files again to bring their texts back."
    return CommandOutput(lambda: {"readmitted": names}, lambda: [Line(sentence)])


@dataclass(frozen=True)
class BackupRequest(CommandRequest):
    """Make a consistent copy of the store, even during a build.

    Example: deltaknn backup before-upgrade.db
    """

    file: Annotated[AnyPath | None, Flag("The copy. Default: a dated name beside the store.")] = (
        None
    )


@command("backup", BackupRequest)
def backup(request: BackupRequest, session: Session) -> CommandOutput:
    return wrote(copies.back_up(session.db, as_path(request.file)))


@dataclass(frozen=True)
class RestoreRequest(CommandRequest):
    """Go back to a backup. The present store is kept aside, and whoever withdrew stays out.

    Example: deltaknn restore before-upgrade.db
    """

    backup: Annotated[AnyPath, Flag("A copy that `backup` made.", metavar="BACKUP")]


@command("restore", RestoreRequest, asks_first=True)
def restore(request: RestoreRequest, session: Session) -> CommandOutput:
    plan = copies.plan_restoration(session.db, Path(request.backup))
    _announce(plan)
    if session.db.exists() and not session.user.confirms(f"Put it in the place of {session.db}?"):
        raise DeltaKnnError("Nothing was restored.", "Answer y, or add --yes.")
    result = copies.carry_out(plan)
    lines = [f"Restored {session.db} from {request.backup}."]
    if result["kept_aside"]:
        lines.append(f"The store as it was is kept as {result['kept_aside']}")
    return CommandOutput(lambda: result, lambda: map(Line, lines))


def _announce(plan: copies.RestorePlan) -> None:
    withheld = f"; withdrawn, and left out: {plan.withheld:,}" if plan.withheld else ""
    log.info(f"{plan.backup} is sound. Documents to restore: {plan.documents:,}{withheld}.")
    for dataset, changes in plan.corrections_undone.items():
        undone = "".join(
            f"\n  {change.document}: {change.field} {change.old} goes back to "
            f"{change.new or 'none'}"
            for change in changes
        )
        log.warning(
            f"These corrections in {dataset!r} were made after the backup, and will be undone:"
            f"{undone}"
        )
    consequences = {
        "documents are not in the backup, and will go": plan.dropped,
        "participants are not in the store now, and will come back": plan.returning,
        "screeners were fitted after the backup, and will go": plan.screeners_dropped,
        "screeners learnt from someone who withdrew, and will be retired": plan.screeners_retired,
    }
    for consequence, names in consequences.items():
        if names:
            log.warning(f"These {consequence}: {some(names)}")


@dataclass(frozen=True)
class MergeRequest(CommandRequest):
    """Take other stores' replies about the texts that this one holds, with their settings.

    Example: deltaknn merge shard-*.db
    """

    stores: Annotated[Paths, Flag("The shards' stores.", metavar="STORE")]


@command("merge", MergeRequest)
def merge(request: MergeRequest, session: Session) -> CommandOutput:
    added = copies.merge(session.db, as_paths(request.stores))
    return CommandOutput(
        lambda: {"replies_added": added},
        lambda: (Line(f"{count:,} new replies from {path}") for path, count in added.items()),
    )
