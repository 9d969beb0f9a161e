"""One thing after another: a study's settings, or a person's visits."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deltaknn_cli.reports.charts.canvas import COLOURS, GUIDE, Chart, legend, lines
from deltaknn_cli.reports.studies.evaluation_data import study_rows
from deltaknn_cli.reports.studies.study_report import CsvRows
from deltaknn_cli.studies.history import ParticipantHistory
from deltaknn_cli.studies.review.cohort import FACT_TITLES
from deltaknn_cli.studies.statistics.metrics import TITLES
from deltaknn_cli.studies.sweeps.sweep import Sweep

IN_ORDER = ("k", "shots", "size")


def study_chart(study: Sweep) -> Chart:
    first, values = study.first, list(study.evaluations)
    to_scale = study.name == "size"
    places = np.array(list(map(int, values)) if to_scale else range(len(values)), float)
    order, step = np.argsort(places), (np.ptp(places) or 1) / 100

    def draw(figure: Figure) -> None:
        figure.set_size_inches(8, 5.5)
        for axes, metric in zip(
            figure.subplots(2, 1, sharex=True), first.outcome.headline, strict=True
        ):
            for n, (name, style) in enumerate(lines(list(first.methods), first.lead).items()):
                found = [study.evaluations[values[i]].methods[name].metrics[metric] for i in order]
                x = places[order] + step * (n - (len(first.methods) - 1) / 2)
                style |= {} if study.name in IN_ORDER else {"linestyle": "none"}
                axes.plot(
                    x, [estimate.value for estimate in found], marker="o", markersize=4, **style
                )
                lows, highs = (
                    [estimate.low for estimate in found],
                    [estimate.high for estimate in found],
                )
                axes.vlines(x, lows, highs, color=style["color"], alpha=0.3)
            axes.set(ylabel=TITLES[metric], ylim=(0, None if first.settings.target else 1.02))
            if metric == "auc":
                axes.axhline(0.5, **GUIDE)
        _name_ticks(axes, places.tolist(), [value.rpartition("/")[2] for value in values])
        axes.set_xlabel(study.ablation.axis)
        legend(figure)

    title = "The learning curve" if to_scale else "Each setting"
    return Chart(title, "Bars are 95% intervals.", study_rows(study), draw)


def history_chart(history: ParticipantHistory, rows: CsvRows, names: list[str]) -> Chart:
    places, target = list(range(len(rows))), history.outcome.target
    others = {name: FACT_TITLES[name] for name in ("mmse", "moca")} | history.measure_titles
    shown = {name: title for name, title in others.items() if any(name in row for row in rows)}

    def plot(axes: Axes, column: str, title: str) -> None:
        found = [row.get(column, math.nan) for row in rows]
        axes.plot(places, np.array(found, float), marker="o", color=COLOURS[0], clip_on=False)
        axes.set(title=title, xlim=(-0.4, len(rows) - 0.6))

    def draw(figure: Figure) -> None:
        down = -(-len(shown) // 3)
        figure.set_size_inches(8, 3.2 + 1.7 * down)
        grid = figure.add_gridspec(1 + down, 3, height_ratios=[2.2] + [1] * down)
        top, positive = figure.add_subplot(grid[0, :]), history.outcome.task.positive
        plot(top, "score", f"Predicted {target}" if target else f"Probability of {positive}")
        top.set(xlabel="Visit", ylim=None if target else (0, 1))
        if band := history.band:
            top.axhspan(*band, color="#e4e4e4", zorder=0)
        diagnoses = [row["diagnosis"] or row["label"] or "" for row in rows]
        _name_ticks(top, places, [f"{a}\n{b}" for a, b in zip(names, diagnoses, strict=True)], 80)
        for n, (column, title) in enumerate(shown.items()):
            plot(axes := figure.add_subplot(grid[1 + n // 3, n % 3]), column, title)
            axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
            _name_ticks(axes, places, names, 24)

    caption = "The grey band is how far a stable person's score strays from their first visit's."
    return Chart("Visit by visit", caption if history.band else "", rows, draw)


def _name_ticks(axes: Axes, places: Sequence[float], names: list[str], room: int = 70) -> None:
    widest = max(len(line) for name in names for line in name.splitlines())
    crowded = widest * len(names) > room
    axes.set_xticks(places, names, rotation=40 * crowded, ha="right" if crowded else "center")
