"""What every study gives: a screen, data, a table, a page and figures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.reports.blocks import Block, Card, Paragraph
from deltaknn_cli.reports.csv_files import write_records
from deltaknn_cli.reports.json_data import Record
from deltaknn_cli.workflows.classifying.classification import DISCLAIMER

if TYPE_CHECKING:
    from deltaknn_cli.reports.charts.canvas import Chart

IMAGES = ("svg", "pdf", "png")
FIGURE_FILES = (
    *("roc", "calibration", "confusion", "decision", "predicted", "study", "history", "forest"),
    *("table-of-metrics", "table-of-cohort"),
)

CsvRows = list[dict[str, Cell]]


class StudyReport(Protocol):
    """Only `page` and `figures` load matplotlib, which takes a second."""

    @property
    def title(self) -> str: ...

    @property
    def warnings(self) -> Sequence[str]: ...

    def record(self) -> Record: ...

    def rows(self) -> CsvRows: ...

    def screen(self) -> Iterable[Block]: ...

    def page(self) -> Iterable[Block]: ...

    def figures(self) -> Mapping[str, "Chart | CsvRows"]: ...


def whole_page(report: StudyReport) -> Iterator[Block]:
    warnings = (Paragraph(warning, "warning") for warning in report.warnings)
    yield Card(report.title, [Paragraph(DISCLAIMER, "quiet"), *warnings, *report.page()])


def write_figures(folder: Path, report: StudyReport) -> None:
    for name, figure in report.figures().items():
        if isinstance(figure, list):
            write_records(folder / f"{name}.csv", figure)
        else:
            figure.write(folder / name, IMAGES)
