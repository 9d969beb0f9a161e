"""A forest plot: each measure's effect size, with its interval."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from matplotlib.figure import Figure

from deltaknn_cli.core.spreadsheets import Cell
from deltaknn_cli.reports.charts.canvas import COLOURS, GUIDE, Chart
from deltaknn_cli.studies.comparison import Comparison

ROW_INCHES = 0.16
CAPTION = (
    "Each group less the controls, in standard deviations, with 95% intervals. A filled point "
    "still differs after correcting for the number of tests."
)


def forest_plot(comparison: Comparison, rows: Sequence[Mapping[str, Cell]]) -> Chart:
    tested = dict.fromkeys(contrast.measure for contrast in comparison.contrasts)
    lines: list[str] = []
    for heading, names in groupby(tested, lambda name: comparison.measures[name].heading):
        lines += [heading, *names]

    def draw(figure: Figure) -> None:
        cases = comparison.cases
        figure.set_size_inches(2.2 + min(len(cases), 2) * 2.6, 0.8 + ROW_INCHES * len(lines))
        panels = figure.subplots(1, len(cases), sharex=True, sharey=True, squeeze=False)[0]
        for axes, label in zip(panels, cases, strict=True):
            axes.axvline(0, **GUIDE)
            for contrast in (c for c in comparison.contrasts if c.label == label):
                row, colour = lines.index(contrast.measure), COLOURS[0]
                axes.plot(contrast.found.interval, [row, row], color=colour, linewidth=1)
                face = colour if contrast.differs else "white"
                axes.plot(contrast.found.effect, row, "o", color=colour, mfc=face, markersize=4.5)
            axes.set(title=f"{label} against {comparison.task.control}", xlabel="Effect size")
            axes.tick_params(axis="y", length=0)
        titles = [comparison.measures[line].title if line in tested else line for line in lines]
        panels[0].set_yticks(range(len(lines)), titles, fontsize=8)
        panels[0].set_ylim(len(lines), -1)
        for line, text in zip(lines, panels[0].get_yticklabels(), strict=True):
            text.set_fontweight("normal" if line in tested else "bold")

    return Chart("What differs between the groups", CAPTION, rows, draw)
