"""What `build-matrix` and `import matrix` show."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from deltaknn_cli.reports.blocks import Block, Heading, Line
from deltaknn_cli.reports.formatting import recipe_summary
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.screener_reports import record_blocks, screener_record
from deltaknn_cli.workflows.building.build import BuildResult
from deltaknn_cli.workflows.building.matrix_exchange import ImportedMatrix

if TYPE_CHECKING:
    from deltaknn_cli.studies.screeners.build_and_fit import BuildAndFitResult


def build_record(built: "BuildAndFitResult") -> Record:
    return asdict(built.matrix) | {
        "screener": built.screener and screener_record(built.screener),
        "screener_calls": built.screener_calls,
        "why_no_screener": built.why_no_screener,
    }


def build_blocks(
    built: "BuildAndFitResult", shard: str | None, classify_command: str
) -> Iterator[Block]:
    yield from _matrix_lines(built.matrix, shard)
    if built.why_no_screener:
        tense = "will be" if built.matrix.dry_run else "was"
        yield Line(f"No screener {tense} made. {built.why_no_screener}")
    elif screener := built.screener:
        yield from (Heading(f"The screener {screener.name} is made."), *record_blocks(screener))
        if built.overruled_by:
            yield Line(
                f"`classify` goes on applying {built.overruled_by}, which you fitted. For this "
                f"one, add --screener {screener.name}."
            )
        elif screener.record.beats_chance:
            yield Line(f"Next: {classify_command} FILE")
    elif calls := built.screener_calls:
        yield Line(f"Testing the screener takes about {calls:,} more, unless it is done.")


def _matrix_lines(result: BuildResult, shard: str | None) -> Iterator[Block]:
    if result.dry_run:
        yield Line(
            f"{result.documents:,} texts: {result.calls_to_compute:,} calls to come, on about "
            f"{result.tokens_to_evaluate:,} tokens; {result.calls_reused:,} are stored."
        )
        return
    whole = f"Shard {shard} of the matrix" if shard else "The matrix"
    yield Line(f"{whole} of {result.documents:,} texts is complete.", "strong")
    calls = f"{result.calls_computed:,} calls computed and {result.calls_reused:,} reused"
    work = f"; {result.tokens_evaluated:,} tokens in {result.seconds:,.1f} s on {result.device}"
    yield Line(f"{calls}{work if result.device else ''}.")


def import_blocks(imported: ImportedMatrix) -> Iterator[Block]:
    yield Line(
        f"Imported {imported.cells:,} cells among {imported.documents} texts "
        f"from {imported.origin}."
    )
    yield Line(f"It will be used with: {recipe_summary(imported.settings)}.")
