"""How the methods did: ROC, calibration, confusion and decision curves, or predicted and true."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from deltaknn_cli.methods.folds import true_values
from deltaknn_cli.reports.charts.canvas import COLOURS, GUIDE, Chart, legend, lines, panels
from deltaknn_cli.reports.formatting import interval
from deltaknn_cli.studies.evaluation.results import FLOOR, Evaluation
from deltaknn_cli.studies.statistics.clinical import calibration_bins, net_benefit

THRESHOLDS = np.arange(1, 91) / 100
ChartRows = list[dict[str, Any]]


def charts_of(evaluation: Evaluation, prevalence: float | None) -> dict[str, Chart]:
    if evaluation.settings.target:
        return {"predicted": _predicted(evaluation)}
    task, truth = evaluation.task, evaluation.truth
    shown = task.order[:1] if len(task.order) == 2 else task.order
    labels = {name: n for n, name in enumerate(shown) if 0 < np.sum(truth == n) < len(truth)}
    charts = {"confusion": _confusion(evaluation)}
    if labels:
        charts |= {"roc": _roc(evaluation, labels), "calibration": _calibration(evaluation, labels)}
    if task.positive in labels:
        charts["decision"] = _decision(evaluation, labels[task.positive], prevalence)
    return charts


def _roc(evaluation: Evaluation, labels: dict[str, int]) -> Chart:
    rows = [
        {"method": name, "label": label, "false_positive_rate": x, "sensitivity": y}
        for label, n in labels.items()
        for name, result in evaluation.methods.items()
        for x, y in np.transpose(
            roc_curve(evaluation.truth == n, result.ranking[:, n])[:2]
        ).tolist()
    ]
    axes = {"false_positive_rate": "1 - specificity", "sensitivity": "Sensitivity"}
    caption = "Sensitivity against false alarms at every threshold. The diagonal is chance."
    return Chart("ROC curves", caption, rows, _by_label(evaluation, rows, axes))


def _calibration(evaluation: Evaluation, labels: dict[str, int]) -> Chart:
    rows = [
        {"method": name, "label": label, **band._asdict()}
        for label, n in labels.items()
        for name in evaluation.methods
        for band in calibration_bins(evaluation.truth == n, evaluation.in_this_cohort(name)[:, n])
    ]
    axes = {"predicted": "Predicted probability", "observed": "Observed share"}
    caption = (
        "The texts in up to five groups, by their probability given this cohort's mix of labels. "
        "On the diagonal, a probability means what it says."
    )
    return Chart("Calibration", caption, rows, _by_label(evaluation, rows, axes, marker="o"))


def _by_label(
    evaluation: Evaluation, rows: ChartRows, titles: dict[str, str], marker: str = ""
) -> Callable[[Figure], None]:
    """A unit square for each label, with a line for each method."""
    labels = list(dict.fromkeys(row["label"] for row in rows))
    rest = evaluation.task.negative if len(evaluation.task.labels) == 2 else "the rest"

    def draw(figure: Figure) -> None:
        for axes, label in zip(panels(figure, len(labels)), labels, strict=True):
            for name, style in lines(list(evaluation.methods), evaluation.lead).items():
                points = _columns(rows, titles, method=name, label=label)
                axes.plot(*points, marker=marker, markersize=3, **style)
            _square(axes, (-0.02, 1.02), f"{label} against {rest}", *titles.values())
        legend(figure)

    return draw


def _decision(evaluation: Evaluation, positive: int, asked: float | None) -> Chart:
    cases = evaluation.truth == positive
    prevalence = asked or float(cases.mean())
    policies = {
        name: evaluation.in_a_clinic(name, prevalence)[:, positive] for name in evaluation.methods
    }
    policies |= {"refer all": np.ones(len(cases)), "refer none": np.zeros(len(cases))}
    rows = [
        {"method": name, "threshold": at, "net_benefit": net_benefit(cases, risks, at, prevalence)}
        for name, risks in policies.items()
        for at in THRESHOLDS.tolist()
    ]
    styles = lines(list(evaluation.methods), evaluation.lead) | {
        name: GUIDE | {"label": name, "linestyle": dashes, "color": "#707070"}
        for name, dashes in (("refer all", "--"), ("refer none", "-"))
    }

    def draw(figure: Figure) -> None:
        [axes] = panels(figure, 1)
        for name, style in styles.items():
            axes.plot(*_columns(rows, ("threshold", "net_benefit"), method=name), **style)
        axes.set(
            title=f"{evaluation.task.positive}, at a prevalence of {prevalence:.2g}",
            xlabel="Refer from this probability",
            ylabel="Net benefit",
            ylim=(-prevalence / 4, prevalence * 1.05),
        )
        legend(figure)

    caption = (
        "Cases found for each person screened, less the false alarms, weighed by the threshold's "
        "odds. A method helps where it lies above both grey lines."
    )
    return Chart("Decision curves", caption, rows, draw)


def _confusion(evaluation: Evaluation) -> Chart:
    order, methods = evaluation.task.order, evaluation.methods
    tables = {name: evaluation.confusion(name) for name in methods}
    rows: ChartRows = [
        {"method": name, "label": label}
        | {f"called_{given}": count for given, count in tables[name][label].items()}
        | {"sensitivity": found.value, "sensitivity_low": found.low, "sensitivity_high": found.high}
        for name, result in methods.items()
        for label, found in result.of_predictions.sensitivities.items()
    ]

    def draw(figure: Figure) -> None:
        for axes, name in zip(panels(figure, len(methods), legend=False), methods, strict=True):
            counts = np.array([list(row.values()) for row in tables[name].values()])
            shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
            axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
            for (row, column), count in np.ndenumerate(counts):
                ink = "white" if shares[row, column] > 0.6 else "black"
                axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=ink)
            middles, crowded = np.arange(len(order)) + 0.5, sum(map(len, order)) > 24
            axes.set_xticks(middles, order, rotation=90 * crowded)
            axes.set_yticks(middles, order)
            axes.set(title=name, xlabel="Called", ylabel="True label", aspect="equal")
            axes.invert_yaxis()

    return Chart("Confusion matrices", "Texts, shaded by their share of the row.", rows, draw)


def _predicted(evaluation: Evaluation) -> Chart:
    target, truth = evaluation.settings.target, true_values(evaluation.targets)
    methods = [name for name in evaluation.methods if name != FLOOR] or [FLOOR]
    rows: ChartRows = [
        {"method": name, "true": true, "predicted": predicted}
        for name in methods
        for true, predicted in sorted(
            np.transpose([truth, evaluation.methods[name].values]).tolist()
        )
    ]
    every = np.array(_columns(rows, ("true", "predicted")))
    margin = (np.ptp(every) or 1) / 20

    def draw(figure: Figure) -> None:
        for axes, name in zip(panels(figure, len(methods), legend=False), methods, strict=True):
            points, error = (
                _columns(rows, ("true", "predicted"), method=name),
                evaluation.methods[name].metrics["rmse"],
            )
            # Thousands of dots would make a vector file of megabytes.
            axes.plot(
                *points, ".", color=COLOURS[0], alpha=0.6, mew=0, ms=8, rasterized=len(truth) > 1000
            )
            title = f"{name}\nRMSE {error.value:.2f}, {interval(error.low, error.high)}"
            limits = every.min() - margin, every.max() + margin
            _square(axes, limits, title, f"True {target}", f"Predicted {target}")

    caption = "A dot for each held-out text. On the diagonal, the prediction is right."
    return Chart("Predicted against true", caption, rows, draw)


def _columns(rows: ChartRows, names: Iterable[str], **where: str) -> list[list[float]]:
    chosen = [row for row in rows if where.items() <= row.items()]
    return [[row[name] for row in chosen] for name in names]


def _square(axes: Axes, limits: Sequence[float], title: str, x: str, y: str) -> None:
    axes.plot(limits, limits, **GUIDE)
    axes.set(title=title, xlabel=x, ylabel=y, xlim=limits, ylim=limits, aspect="equal")
