"""What `study` gives: each method's result at each value of the thing that was varied."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from deltaknn_cli.reports.blocks import Block, Heading, Paragraph, Plot, Table
from deltaknn_cli.reports.formatting import number
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.reports.studies import evaluation_data, evaluation_tables
from deltaknn_cli.reports.studies.evaluation_tables import signed, with_interval
from deltaknn_cli.reports.studies.study_report import CsvRows
from deltaknn_cli.studies.statistics.metrics import TITLES
from deltaknn_cli.studies.sweeps.sweep import Sweep

if TYPE_CHECKING:
    from deltaknn_cli.reports.charts.canvas import Chart

BAR_WIDTH = 12


@dataclass(frozen=True)
class SweepReport:
    study: Sweep

    @property
    def title(self) -> str:
        return f"Study: {self.study.name}"

    @property
    def warnings(self) -> Sequence[str]:
        return self.study.warnings

    def record(self) -> Record:
        return evaluation_data.study_record(self.study)

    def rows(self) -> CsvRows:
        return evaluation_data.study_rows(self.study)

    def screen(self) -> Iterator[Block]:
        study, first = self.study, self.study.first
        metric = study.summarised if study.ablation.in_paper else first.outcome.metric
        table = _table(study, metric)
        values = [e.methods[first.lead].metrics[metric].value for e in study.evaluations.values()]
        bars = ("█" * round(BAR_WIDTH * v / max(1, *values)) if v > 0 else "" for v in values)
        rows = [[*row, next(bars, "")] for row in table.rows]
        yield replace(table, headers=[*table.headers, ""], rows=rows)
        yield from _growth(study)
        yield from self._skipped()

    def page(self) -> Iterator[Block]:
        study = self.study
        if study.ablation.in_paper:
            yield Paragraph(f"As in the paper's {study.ablation.in_paper}.", "quiet")
        yield Plot(self.figures()["study"])
        yield from _growth(study)
        for metric in dict.fromkeys([study.summarised, *study.first.outcome.headline]):
            yield _table(study, metric)
        yield from self._skipped()
        yield Heading("The settings of the first row")
        yield from evaluation_tables.provenance(study.first)

    def figures(self) -> dict[str, "Chart"]:
        from deltaknn_cli.reports.charts.series import study_chart

        return {"study": study_chart(self.study)}

    def _skipped(self) -> Iterator[Block]:
        for value, reason in self.study.skipped.items():
            yield Paragraph(f"Skipped {value}: {reason}", "quiet")


def _table(study: Sweep, metric: str) -> Table:
    first = study.first
    rows: evaluation_tables.TableRows = [
        [value, *(with_interval(result.metrics[metric]) for result in evaluation.methods.values())]
        for value, evaluation in study.evaluations.items()
    ]
    if metric == study.summarised and study.ablation.in_paper:
        spreads = [study.spread(name) for name in first.methods]
        rows += [[what, *(number(spread[what]) for spread in spreads)] for what in spreads[0]]
    title = f"{TITLES[metric]} on {len(first.targets)} texts, {first.split.description}"
    return Table(f"{title}; 95% intervals", [study.ablation.axis, *first.methods], rows)


def _growth(study: Sweep) -> Iterator[Table]:
    metrics = study.first.outcome.headline
    if found := study.growth:
        yield Table(
            f"The change from {found.people_before} to {found.people_after} people",
            ["Method", *(TITLES[metric] for metric in metrics)],
            [[name, *(signed(gain[m]) for m in metrics)] for name, gain in found.gains.items()],
            "Only * is beyond the noise. As many people again usually bring less than this.",
        )
