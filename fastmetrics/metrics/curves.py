"""Tables with a row for each distinct score: the ROC, precision-recall and DET curves."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from fastmetrics._inputs.batch import Batch, Names
from fastmetrics._inputs.binary import named_label
from fastmetrics._inputs.numbers import as_floats, flat, from_sortable, numeric
from fastmetrics._inputs.options import BOOLEAN, USUAL
from fastmetrics._kernels.sums import trapezoids
from fastmetrics._ordering.scores import Thresholds
from fastmetrics._runtime.problems import report, warn
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.base import proved
from fastmetrics._states.scores import SCORE_ORDER
from fastmetrics.metrics.base import Function, takes_dask


def curve_batch(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any,
    weight: ArrayLike,
    *,
    must_occur: bool = False,
    one_vs_rest: bool = True,
) -> Batch:
    USUAL["pos_label"]("pos_label", pos_label)
    batch = Batch(
        y_true, None, y_score, positive=named_label(pos_label, must_occur=must_occur, one_vs_rest=one_vs_rest)
    )
    if weight is not None:
        batch.set_weight(weight, allow_column=True)
    batch.require_rows()
    batch.require_input("y_score")
    flat(batch.true, "y_true")
    flat(batch.scores, "y_score")
    return batch


def threshold_table(batch: Batch) -> Thresholds:
    """The distinct scores upwards, in the caller's dtype, with the weight at or above each."""
    table = proved(SCORE_ORDER.summarise, batch).order.thresholds()
    return table._replace(scores=from_sortable(table.scores, batch.scores.dtype))


def _corners(size: int, bends: Callable[[slice, slice, slice], Array]) -> Array | None:
    """The first and last row, and those for which `bends(before, here, after)`."""
    if size <= 2:
        return None

    def in_block(rows: slice) -> Array:
        return bends(*(slice(rows.start + i, rows.stop + i) for i in range(3))).nonzero()[0] + (
            rows.start + 1
        )

    return np.concatenate([[0], *over_blocks(in_block, size - 2), [size - 1]])


def _changes_of_recall(table: Thresholds) -> Array | None:
    hits = table.true_positives
    return _corners(
        len(hits), lambda before, here, after: (hits[before] != hits[here]) | (hits[here] != hits[after])
    )


def _fill(
    table: Thresholds,
    kept: Array | None,
    width: int,
    compute: Callable[..., tuple[Array, ...]],
    last: tuple[float, ...],
) -> list[Array]:
    """Columns of `compute(scores, false positives, true positives)`, closed by the row `last`."""
    size = len(table.scores if kept is None else kept)
    columns = [np.empty(size + 1) for _ in range(width)]

    def in_block(rows: slice) -> None:
        chosen = rows if kept is None else kept[rows]
        with np.errstate(all="ignore"):
            computed = compute(
                table.scores[chosen], table.false_positives[chosen], table.true_positives[chosen]
            )
        for column, values in zip(columns, computed, strict=True):
            column[rows] = values

    over_blocks(in_block, size)
    for column, value in zip(columns, last, strict=True):
        column[-1] = value
    return columns


@takes_dask
def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """The false and true positive rates of `y_score >= threshold`, for falling thresholds.

    Args:
        y_true: One label per row.
        y_score: The positive class's score.
        pos_label: The positive class; needed unless the labels are 0/1, -1/1 or bools.
        sample_weight: A weight per row. A score with no weight is no threshold.
        drop_intermediate: Leave out points that lie midway between their neighbours.

    Returns:
        The false positive rates, the true positive rates, and the thresholds, from infinity down.
    """
    BOOLEAN("drop_intermediate", drop_intermediate)
    table = threshold_table(curve_batch(y_true, y_score, pos_label, sample_weight))
    alarms, hits = table.false_positives, table.true_positives

    def bends(before: slice, here: slice, after: slice) -> Array:
        return (alarms[before] - alarms[here] != alarms[here] - alarms[after]) | (
            hits[before] - hits[here] != hits[here] - hits[after]
        )

    negatives, positives = (total if total > 0 else np.nan for total in (alarms[0], hits[0]))
    for total, name, rate in ((negatives, "negative", "false"), (positives, "positive", "true")):
        if not total > 0:
            report(f"y_true has no {name}, so the {rate} positive rate is undefined.")
    kept = _corners(len(hits), bends) if drop_intermediate else None
    fpr, tpr, thresholds = _fill(
        table,
        kept,
        3,
        lambda scores, fp, tp: (fp / negatives, tp / positives, scores),
        (0 / negatives, 0 / positives, np.inf),
    )
    return fpr[::-1], tpr[::-1], thresholds[::-1]


@takes_dask
def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """The precision and recall of `y_score >= threshold`, for rising thresholds.

    The arguments are those of `roc_curve`; `drop_intermediate` leaves out the inner points of each
    stretch of equal recall.

    Returns:
        The precisions and recalls, which end with an extra point (1, 0), and the thresholds.
    """
    BOOLEAN("drop_intermediate", drop_intermediate)
    table = threshold_table(curve_batch(y_true, y_score, pos_label, sample_weight))
    positives = table.true_positives[0]
    if positives == 0:
        warn("y_true has no positive, so the recall counts as 1 at every threshold.")

    def compute(_: Array, fp: Array, tp: Array) -> tuple[Array, Array]:
        predicted = tp + fp
        precision = tp / predicted
        precision[predicted == 0] = 0
        return precision, tp / positives if positives else np.ones(len(tp))

    kept = _changes_of_recall(table) if drop_intermediate else None
    precision, recall = _fill(table, kept, 2, compute, (1, 0))
    return precision, recall, table.scores if kept is None else table.scores[kept]


@takes_dask
def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """The false positive and false negative rates for rising thresholds, where they trade off.

    The arguments are those of `precision_recall_curve`.
    """
    BOOLEAN("drop_intermediate", drop_intermediate)
    batch = curve_batch(y_true, y_score, pos_label, sample_weight)
    table = threshold_table(batch)
    if len(batch.true_labels.pair() or ()) != 2:
        raise ValueError("The DET curve needs exactly two classes in y_true.")
    negatives, positives = table.false_positives[0], table.true_positives[0]
    alarms, misses, thresholds = _fill(
        table, None, 3, lambda scores, fp, tp: (fp, positives - tp, scores), (0, positives, np.inf)
    )
    kept = _changes_of_recall(table._replace(true_positives=misses)) if drop_intermediate else None
    if kept is not None:
        alarms, misses, thresholds = alarms[kept], misses[kept], thresholds[kept]
    # From the highest threshold that misses nothing to the lowest that raises no false alarm.
    start = max(int(misses.searchsorted(misses[0], "right")) - 1, 0)
    stop = len(alarms) - int(np.count_nonzero(alarms == 0)) + 1
    with np.errstate(all="ignore"):
        for counts, total in ((alarms, negatives), (misses, positives)):
            counts[start:stop] /= total
    return alarms[start:stop], misses[start:stop], thresholds[start:stop]


def _also_by_position(function: Function) -> Function:
    """Accept the keyword-only arguments by position too, as scikit-learn does until 1.11."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not 2 < len(args) <= 4:
            return function(*args, **kwargs)
        warn("Pass pos_label and sample_weight by name; scikit-learn 1.11 requires it.", FutureWarning)
        return function(
            *args[:2], **dict(zip(("pos_label", "sample_weight"), args[2:], strict=False)), **kwargs
        )

    return cast(Function, call)


@takes_dask
@_also_by_position
def confusion_matrix_at_thresholds(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None, sample_weight: ArrayLike = None
) -> tuple[Array, Array, Array, Array, Array]:
    """The counts of `y_score >= threshold`, for each distinct score from the highest down.

    The arguments are those of `roc_curve`.

    Returns:
        The true negatives, false positives, false negatives, true positives, and the thresholds.
        Unweighted counts have the scores' float dtype if that holds them exactly, else float64.
    """
    batch = curve_batch(y_true, y_score, pos_label, sample_weight)
    table = threshold_table(batch)
    negatives, positives = table.false_positives[0], table.true_positives[0]
    tn, fn = _fill(table, None, 2, lambda _, fp, tp: (negatives - fp, positives - tp), (0, 0))
    counts = [tn[-2::-1], table.false_positives[::-1], fn[-2::-1], table.true_positives[::-1]]
    dtype = table.scores.dtype
    if (
        sample_weight is None
        and dtype.kind == "f"
        and dtype.itemsize < 8
        and batch.n_rows <= 2 << np.finfo(dtype).nmant
    ):
        counts = [column.astype(dtype) for column in counts]
    return counts[0], counts[1], counts[2], counts[3], table.scores[::-1]


@takes_dask
def auc(x: ArrayLike, y: ArrayLike) -> float:
    """The area under the line through the points `(x, y)`. `x` must only rise or only fall."""
    points = Batch(x, y, names=Names("x", "y"))
    points.require_input("y_pred")
    xs, ys = flat(numeric(points.true, "x"), "x"), flat(numeric(points.pred, "y"), "y")
    if len(xs) < 2:
        raise ValueError(f"An area needs two or more points, but x has {len(xs)}.")
    xs, ys = as_floats(xs), as_floats(ys)

    def in_block(rows: slice) -> tuple[float, bool, bool]:
        with_next = slice(rows.start, rows.stop + 1)
        return trapezoids(xs[with_next], ys[with_next])

    area, rises, falls = map(sum, zip(*over_blocks(in_block, len(xs) - 1), strict=True))
    if rises and falls:
        raise ValueError("x must only rise or only fall, but it does both.")
    return -area if falls else area
