"""The delta matrix as a heat map."""

from itertools import groupby

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from deltaknn_cli.core.matrix import DeltaMatrix, ReadableDeltaMatrix
from deltaknn_cli.methods.selection.completion import completed
from deltaknn_cli.reports.charts.canvas import Chart

MOST_DRAWN = 300


def heat_map(matrix: DeltaMatrix) -> Chart:
    """Ordered by label. Under a budget, the measured cells stand beside the completed matrix."""
    panels: dict[str, ReadableDeltaMatrix] = {"Measured cells": matrix}
    if not matrix.is_full:
        panels["With the rest estimated"] = completed(matrix)
    # A page has no room for more, so of a large matrix every nth text is drawn.
    order = matrix.order_by(lambda example: example.label)[
        :: -(-len(matrix.examples) // MOST_DRAWN)
    ]
    limit = max(float(np.percentile(np.abs(matrix.values), 98)), 1e-3)
    colours = matplotlib.colormaps["RdBu"].with_extremes(bad="#bbbbbb")

    def draw(figure: Figure) -> None:
        figure.set_size_inches(1 + 4 * len(panels), 4)
        all_axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, (title, panel) in zip(all_axes, panels.items(), strict=True):
            cells = panel.at(order[:, None], order)
            image = axes.imshow(cells, cmap=colours, vmin=-limit, vmax=limit, interpolation="none")
            _label_blocks(axes, [matrix.examples[i].label for i in order])
            axes.set(title=title, xlabel="Target", ylabel="Demonstration")
        figure.colorbar(image, ax=all_axes, label="Delta", shrink=0.8)

    caption = (
        "How much each demonstration raises (blue) or lowers (red) the probability of each "
        "target's true label, ordered by label. Grey cells have no value."
    )
    return Chart("The delta matrix", caption, [], draw)


def _label_blocks(axes: Axes, labels: list[str]) -> None:
    blocks = {label: len(list(run)) for label, run in groupby(labels)}
    ends = np.cumsum(list(blocks.values())) - 0.5
    middles = ends - np.array(list(blocks.values())) / 2
    axes.set_xticks(middles, list(blocks))
    axes.set_yticks(middles, list(blocks), rotation=90, va="center")
    for end in ends[:-1]:
        axes.axhline(end, color="black", linewidth=0.8)
        axes.axvline(end, color="black", linewidth=0.8)
