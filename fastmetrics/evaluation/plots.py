"""Pictures of a classifier, drawn from its states."""

from typing import Any

import numpy as np

from fastmetrics._ordering.scores import SortedScores
from fastmetrics._runtime.types import Array
from fastmetrics.evaluation import charts
from fastmetrics.metrics.areas import precision_areas, roc_areas
from fastmetrics.metrics.calibration import CalibrationTable

# A thinned curve is within one part in this many of the whole one, in both rates.
_RESOLUTION = 2000
_MAX_NAMED_LABELS, _MAX_WRITTEN_LABELS = 40, 12


def _thinned(order: SortedScores) -> tuple[Array, Array]:
    """False and true positives, from the highest score down."""
    if not order.negatives[0] or not order.positives[0]:
        raise ValueError("The curve needs rows of both classes.")
    table = order.thresholds((order.negatives[0] / _RESOLUTION, order.positives[0] / _RESOLUTION))
    return table.false_positives[::-1], table.true_positives[::-1]


def _square(ax: Any, x_title: str, y_title: str, legend_place: str) -> Any:
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel=x_title, ylabel=y_title, aspect="equal")
    ax.grid(alpha=0.3)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=legend_place, frameon=False)
    return ax


def _named(label: Any, figure: str = "") -> str:
    # matplotlib hides a label that starts with an underscore.
    return figure if label is None else f" {charts.text(label)}" + (f", {figure}" if figure else "")


def draw_roc(order: SortedScores, label: Any, ax: Any, *, with_area: bool = True) -> Any:
    false, true = (np.append(0, counts / counts[-1]) for counts in _thinned(order))
    ax = charts.axes(ax, 4.4, 4.4)
    ax.plot([0, 1], [0, 1], ":", color="0.5")
    ax.plot(false, true, label=_named(label, f"AUC {roc_areas(order, None)[0]:.4f}" if with_area else ""))
    return _square(ax, "false positive rate", "true positive rate", "lower right")


def draw_precision_recall(order: SortedScores, label: Any, ax: Any, *, with_area: bool = True) -> Any:
    false, true = _thinned(order)
    precision, ax = true / (true + false), charts.axes(ax, 4.4, 4.4)
    ax.axhline(precision[-1], linestyle=":", color="0.5")
    name = _named(label, f"AP {precision_areas(order)[0]:.4f}" if with_area else "")
    ax.plot(
        np.append(0, true / true[-1]), np.append(precision[0], precision), drawstyle="steps-pre", label=name
    )
    return _square(ax, "recall", "precision", "lower left" if precision[-1] > 0.15 else "upper right")


def draw_calibration(table: CalibrationTable, label: Any, ax: Any) -> Any:
    filled, ax = table.weight > 0, charts.axes(ax, 4.4, 4.4)
    predicted, observed = table.mean_predicted[filled], table.fraction_positive[filled]
    ax.plot([0, 1], [0, 1], ":", color="0.5")
    ax.plot(predicted, observed, "o-", markersize=4, label=_named(label), clip_on=False)
    _square(ax, "mean predicted probability", "share that came true", "upper left")
    # Rare events would otherwise sit in one corner.
    largest = max(line.get_xydata().max() for line in ax.lines if line.get_marker() == "o")
    if 0 < largest < 0.25:
        ax.set(xlim=(0, 1.1 * largest), ylim=(0, 1.1 * largest))
    return ax


def draw_residuals(true: Array, pred: Array, ax: Any) -> Any:
    ax = charts.axes(ax)
    cells = ax.hexbin(
        pred, true - pred, gridsize=50, bins="log", cmap="Blues", mincnt=1, vmin=0.3, linewidths=0
    )
    ax.figure.colorbar(cells, ax=ax, shrink=0.8, label="rows")
    ax.axhline(0, linestyle=":", color="0.3")
    ax.set(xlabel="predicted", ylabel="true − predicted")
    return ax


def draw_histogram(values: Array, title: str, unit: str, ax: Any) -> Any:
    ax = charts.axes(ax)
    ax.hist(values[~np.isnan(values)], bins=25)
    ax.set(xlabel=charts.text(title), ylabel=unit)
    return ax


def draw_confusion(matrix: Array, labels: Array, ax: Any) -> Any:
    size = len(labels)
    ax = charts.axes(ax, *((5.2, 4.4) if size <= 6 else (7.6, 6.6)))
    image = ax.imshow(matrix, cmap="Blues", vmin=0)
    ax.figure.colorbar(image, ax=ax, shrink=0.8)
    named = np.arange(size)[:: -(-size // _MAX_NAMED_LABELS)]
    names = [charts.text(label) for label in labels[named].tolist()]
    ax.set_xticks(named, names, rotation=90 if sum(map(len, names)) > 36 else 0)
    ax.set_yticks(named, names)
    ax.set(xlabel="predicted", ylabel="true")
    for (row, column), count in np.ndenumerate(matrix if size <= _MAX_WRITTEN_LABELS else np.zeros((0, 0))):
        shown = f"{count:,.0f}" if count >= 100 or count % 1 == 0 else f"{count:.2f}"
        colour = "white" if count > matrix.max() / 2 else "black"
        ax.text(column, row, shown, ha="center", va="center", color=colour, size=10 if size <= 4 else 7)
    return ax
