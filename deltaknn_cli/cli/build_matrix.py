import re
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from deltaknn_cli.cli import options as o
from deltaknn_cli.cli.fit import show_record
from deltaknn_cli.cli.terminal import command_line, print_json, say, tell, warn
from deltaknn_cli.core.errors import UsageError
from deltaknn_cli.core.settings import Runtime
from deltaknn_cli.reports.screener_records import build_record
from deltaknn_cli.workflows import build
from deltaknn_cli.workflows.choices import COST, Choices
from deltaknn_cli.workflows.dataset import OpenDataset
from deltaknn_cli.workflows.plan import Shard

if TYPE_CHECKING:
    from deltaknn_cli.studies.screeners.building import Built


def build_matrix(
    context: Context,
    *,
    resume: Annotated[
        bool, Option("--resume", help="Take the last build's settings, or start the first.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count the calls and tokens to come; compute none.")
    ] = False,
    no_fit: Annotated[
        bool, Option("--no-fit", help="Stop after the matrix, and make no screener.")
    ] = False,
    choices: Choices,
    shard: Annotated[
        str | None,
        Option(
            metavar="I/N", help="Compute part I of N, from 1, to merge later.", rich_help_panel=COST
        ),
    ] = None,
    runtime: Runtime,
    dataset: o.Dataset = "train",
    db: o.Db = o.DEFAULT_DB,
    as_json: o.Json = False,
) -> None:
    """Measure how much each labelled text helps the model, then make a screener and test it.

    The work is stored as it goes, so you can stop at any time and resume.

    Example: deltaknn build-matrix --resume
    """
    from deltaknn_cli.studies.screeners.building import build_and_fit

    part = _shard(shard)
    with o.working_on(db, dataset, runtime) as opened:
        before = opened.last_build
        try:
            built = build_and_fit(opened, choices, resume, part, dry_run, fit=not no_fit)
        except KeyboardInterrupt:
            # Stopped before it was remembered, a build with new settings must be given them again.
            remembered = resume or before is None or opened.last_build != before
            tell(f"Stopped. The work so far is stored. To go on:\n  {_again(context, remembered)}")
            raise
    result = built.matrix
    if result.replies_repaired:
        warn(
            [
                f"{result.replies_repaired:,} of this recipe's replies stated no readable verdict, "
                "and the model was made to give one."
            ]
        )
    if as_json:
        print_json(build_record(built))
    else:
        _show(result, shard)
        _show_screener(built, opened)


def _shard(shard: str | None) -> Shard:
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", "1/1" if shard is None else shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(
            f"--shard {shard} is not a part of a whole.", "Of four parts, give 1/4 to 4/4."
        )
    return Shard(int(match[1]), int(match[2]))


def _again(context: Context, resumable: bool) -> str:
    """The command as it was given, with --resume where that is right."""
    words = ["build-matrix", "--resume"] if resumable else ["build-matrix"]
    for option in context.command.params:
        value = context.params[str(option.name)]
        if option.name == "resume" or value in (None, ()) or str(value) == str(option.default):
            continue
        for each in value if isinstance(value, tuple | list) else [value]:
            words += [option.opts[0]] if each is True else [option.opts[0], str(each)]
    return command_line(*words)


def _show(result: build.BuildResult, shard: str | None) -> None:
    if result.dry_run:
        say(
            f"{result.documents:,} texts: {result.calls_to_compute:,} calls to come, on about "
            f"{result.tokens_to_evaluate:,} tokens; {result.calls_reused:,} are stored."
        )
        return
    whole = f"Shard {shard} of the matrix" if shard else "The matrix"
    say(f"{whole} of {result.documents:,} texts is complete.", "bold")
    calls = f"{result.calls_computed:,} calls computed and {result.calls_reused:,} reused"
    work = f"; {result.tokens_evaluated:,} tokens in {result.seconds:,.1f} s on {result.device}"
    say(f"{calls}{work if result.device else ''}.")


def _show_screener(built: "Built", opened: OpenDataset) -> None:
    if built.why_no_screener:
        tense = "will be" if built.matrix.dry_run else "was"
        say(f"No screener {tense} made. {built.why_no_screener}")
    elif built.screener:
        say(f"\nThe screener {built.screener.name} is made.", "bold")
        show_record(built.screener)
        if built.overruled_by:
            say(
                f"`classify` goes on applying {built.overruled_by}, which you fitted. For this "
                f"one, add --screener {built.screener.name}."
            )
        elif built.screener.record.beats_chance:
            say(f"Next: {opened.command('classify')} FILE")
    elif built.screener_calls:
        say(f"Testing the screener takes about {built.screener_calls:,} more, unless it is done.")


COMMANDS: o.Commands = {"build-matrix": build_matrix}
