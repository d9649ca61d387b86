"""Choosing a threshold, and metrics of the best threshold."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch, label_list
from fastmetrics._inputs.numbers import flat, from_sortable
from fastmetrics._inputs.options import SHARE, Check
from fastmetrics._inputs.strings import Encoded
from fastmetrics._ordering.scores import Thresholds
from fastmetrics._runtime.problems import collecting, undefined
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.counting import PAIRS, TALLIES
from fastmetrics._states.scores import SCORE_ORDER, Curves, is_binary
from fastmetrics._states.tables import Pairs, Tallies
from fastmetrics.metrics import confusion, rates  # noqa: F401  (they register the count metrics)
from fastmetrics.metrics.areas import per_threshold, segment_sums
from fastmetrics.metrics.base import BY_NOISE, METRIC_OF, REGISTRY, Metric, Options, define, takes_dask
from fastmetrics.metrics.curves import curve_batch, threshold_table

_BOTH_LABELS = np.array([0, 1])
# A figure at some thresholds, from their false and true positives and all negatives and positives.
Criterion = Callable[[Array, Array, Array, Array], Array]


def _at_each(table: Thresholds, negatives: Array, positives: Array, criterion: Criterion) -> Array:
    size = len(table.scores)
    totals = [np.broadcast_to(per_threshold(total, table), size) for total in (negatives, positives)]

    def in_block(rows: slice) -> Array:
        with np.errstate(all="ignore"):
            return criterion(
                table.false_positives[rows], table.true_positives[rows], totals[0][rows], totals[1][rows]
            )

    return np.concatenate(over_blocks(in_block, size, row_cost=8)) if size else np.zeros(0)


def _best(curves: Curves, criterion: Criterion) -> Array:
    table = curves.order.thresholds()
    values = _at_each(table, curves.order.negatives, curves.order.positives, criterion)
    return segment_sums(values, table.offsets, np.fmax, np.nan)


def _binary(batch: Batch, _: Options) -> None:
    if not is_binary(batch):
        raise ValueError("This metric is for two classes, with one score per row.")


_OF_SCORES: dict[str, Any] = {"response": "score", "check": _binary}


def _youden(fp: Array, tp: Array, negatives: Array, positives: Array) -> Array:
    return tp / positives - fp / negatives


@define("ks_statistic", (SCORE_ORDER,), inflation=BY_NOISE, **_OF_SCORES)
def _ks(curves: Curves) -> Array:
    one_class = curves.order.positives * curves.order.negatives == 0
    return undefined(
        _best(curves, lambda *counts: np.abs(_youden(*counts))),
        one_class,
        "The KS statistic needs both classes.",
    )


def _binary_batch(y_true: ArrayLike, y_score: ArrayLike, pos_label: Any, weight: ArrayLike) -> Batch:
    return curve_batch(y_true, y_score, pos_label, weight, must_occur=True, one_vs_rest=False)


@_ks.public
def ks_statistic(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: Any = None, sample_weight: ArrayLike = None
) -> float:
    """The largest gap between the two classes' distributions of scores (Kolmogorov-Smirnov)."""
    return _ks.score(_binary_batch(y_true, y_score, pos_label, sample_weight))


def _reaches(share: Array, level: float) -> Array:
    """Allowing for rounding, so that the order in which weights were summed cannot matter."""
    return share >= level * (1 - 1e-14)


@define("precision_at_recall", (SCORE_ORDER,), checks={"min_recall": SHARE}, **_OF_SCORES)
def _precision_at_recall(curves: Curves, *, min_recall: float) -> Array:
    best = _best(
        curves, lambda fp, tp, _, positives: np.where(_reaches(tp / positives, min_recall), tp / (tp + fp), 0)
    )
    return undefined(best, curves.order.positives == 0, "Recall is undefined where y_true has no positive.")


@_precision_at_recall.public
def precision_at_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    min_recall: float,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The highest precision of any threshold whose recall is at least `min_recall`."""
    return _precision_at_recall.score(
        _binary_batch(y_true, y_score, pos_label, sample_weight), min_recall=min_recall
    )


@define("recall_at_precision", (SCORE_ORDER,), checks={"min_precision": SHARE}, **_OF_SCORES)
def _recall_at_precision(curves: Curves, *, min_precision: float) -> Array:
    best = _best(
        curves,
        lambda fp, tp, _, positives: np.where(_reaches(tp / (tp + fp), min_precision), tp / positives, 0),
    )
    return undefined(best, curves.order.positives == 0, "Recall is undefined where y_true has no positive.")


@_recall_at_precision.public
def recall_at_precision(
    y_true: ArrayLike,
    y_score: ArrayLike,
    min_precision: float,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The highest recall of any threshold whose precision is at least `min_precision`; 0 if none is."""
    return _recall_at_precision.score(
        _binary_batch(y_true, y_score, pos_label, sample_weight), min_precision=min_precision
    )


def _is_count_metric(metric: Metric | None, options: Options) -> bool:
    return metric is not None and metric.summaries({**metric.defaults, **options}) in ((TALLIES,), (PAIRS,))


def _count_criterion(metric: Metric, options: Options, dtype: Any = float) -> Criterion:
    """A count metric's own formula, with each threshold as a part."""
    options = metric.configure(options)

    def criterion(fp: Array, tp: Array, negatives: Array, positives: Array) -> Array:
        tn, fn, size, mass = negatives - fp, positives - tp, len(fp), float(negatives[0] + positives[0])
        state: Pairs | Tallies
        counts: Array
        if metric.summaries(options) == (PAIRS,):
            counts = np.stack([tn, fp, fn, tp], axis=1).reshape(-1).astype(dtype, copy=False)
            keys = counts.nonzero()[0]
            state = Pairs(_BOTH_LABELS, _BOTH_LABELS, size, keys, counts[keys], mass, whole=False)
        else:
            counts = np.stack([tn, fp, fn, tp, fn, fp], axis=1).reshape(-1, 3)
            state = Tallies.from_dense(_BOTH_LABELS, size, counts, None, mass)
        return metric.formula(state, **options)

    return criterion


def _names_a_criterion(name: Any) -> bool:
    if not isinstance(name, str) or name == "youden":
        return isinstance(name, str)
    return (
        name != "confusion_matrix"
        and _is_count_metric(metric := REGISTRY.get(name), {})
        and metric is not None
        and len(metric.defaults) == len(metric.option_names)
    )


@define(
    "best_threshold",
    (SCORE_ORDER,),
    checks={"metric": Check(_names_a_criterion, "'youden' or the name of a count metric, such as 'f1'")},
    unit=None,
    **_OF_SCORES,
)
def _best_threshold(curves: Curves, *, metric: str = "f1") -> Array:
    order, table = curves.order, curves.order.thresholds()
    criterion = _youden if metric == "youden" else _count_criterion(REGISTRY[metric], {})
    sign = 1 if metric == "youden" or REGISTRY[metric].greater_is_better else -1
    with collecting():
        values = sign * _at_each(table, order.negatives, order.positives, criterion)
    best = per_threshold(segment_sums(values, table.offsets, np.fmax, np.nan), table)
    scores = from_sortable(table.scores, curves.dtype)
    found = segment_sums(
        np.where(values >= best - 1e-14 * np.abs(best), scores, np.nan), table.offsets, np.fmax, np.nan
    )
    return undefined(
        found, order.positives * order.negatives == 0, "Choosing a threshold needs both classes."
    )


@_best_threshold.public
def best_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    metric: str = "f1",
    pos_label: Any = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The score `t` for which predicting `y_score >= t` does best; of equally good ones, the highest.

    `metric` is `"youden"` (recall plus specificity) or a count metric's name, such as `"f1"`,
    `"accuracy"` or `"matthews_corrcoef"`.
    """
    return _best_threshold.score(_binary_batch(y_true, y_score, pos_label, sample_weight), metric=metric)


def _call_at_each(batch: Batch, metric_func: Callable[..., Any], options: Options) -> tuple[Array, Array]:
    batch.refuse_non_finite("true", "score")
    rows = np.arange(batch.n_rows) if batch.weight is None else np.flatnonzero(batch.weight)
    rows = rows[::-1][np.argsort(batch.scores[rows[::-1]], kind="stable")][::-1]
    true, scores = label_list(batch.true, "y_true")[rows], batch.scores[rows]
    if batch.weight is not None:
        options = {**options, "sample_weight": batch.weight[rows].astype(float)}
    thresholds = np.unique(scores)[::-1]
    return np.asarray(
        [metric_func(true, (scores >= t).astype(np.int32), **options) for t in thresholds]
    ), thresholds


@takes_dask
def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., Any],
    *,
    sample_weight: ArrayLike = None,
    metric_params: dict[str, Any] | None = None,
) -> tuple[Array, Array]:
    """`metric_func(y_true, y_score >= t, **metric_params)` for each distinct score, from the highest down.

    With one of this package's count metrics and labels 0 and 1, this is a single sweep. Any other
    function is called once for each threshold.

    Returns:
        The values and the thresholds.
    """
    Check(callable, "a function")("metric_func", metric_func)
    Check(lambda params: params is None or isinstance(params, dict), "a dict or None")(
        "metric_params", metric_params
    )
    batch, options = curve_batch(y_true, y_score, 1, sample_weight), metric_params or {}
    metric = next((found for function, found in METRIC_OF.items() if function is metric_func), None)
    truth = flat(batch.true, "y_true")
    if (
        metric is not None
        and _is_count_metric(metric, options)
        and options.keys() <= set(metric.option_names)
        and not isinstance(truth, Encoded)
    ):
        table = threshold_table(batch)
        totals = table.false_positives[:1], table.true_positives[:1]
        if batch.true_labels.pair() == [0, 1] and all(totals):
            criterion = _count_criterion(metric, options, np.int64 if sample_weight is None else float)
            return _at_each(table, *totals, criterion)[::-1], table.scores[::-1]
    return _call_at_each(batch, metric_func, options)
