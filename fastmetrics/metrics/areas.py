"""Areas under the ROC and precision-recall curves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.binary import greater_label, named_label
from fastmetrics._inputs.numbers import as_floats, as_sortable
from fastmetrics._inputs.options import LABEL, NONE, USUAL, number, one_of
from fastmetrics._kernels.rows import first_unnormalised
from fastmetrics._ordering.scores import SortedScores, Thresholds
from fastmetrics._runtime.problems import report, undefined
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.base import Summary
from fastmetrics._states.scores import Curves, ScoreOrder, is_binary, one_hot, sort_scores
from fastmetrics._states.sums import RowSummary, RowValues, Sums
from fastmetrics.metrics.base import Options, Trials, define, partial_successes

_AVERAGE = one_of("micro", "macro", "samples", "weighted", None)
_ONE_CLASS = "ROC AUC is undefined where y_true has only one class."
_NO_POSITIVE = "Average precision is undefined where y_true has no positive."


def segment_sums(values: Array, offsets: Array, reduce: np.ufunc = np.add, empty: float = 0) -> Array:
    """Reduce the values within each segment."""
    filled = offsets[1:] > offsets[:-1]
    out = np.full(len(filled), float(empty))
    out[filled] = reduce.reduceat(values, offsets[:-1][filled]) if len(values) else empty
    return out


def at_next_threshold(counts: Array, table: Thresholds) -> Array:
    """Each count at the next higher threshold of its segment, which for the highest is 0."""
    shifted = np.append(counts[1:], 0.0)
    shifted[table.offsets[1:] - 1] = 0
    return shifted[: len(counts)]


def per_threshold(values: Array, table: Thresholds) -> Array:
    """A value per segment, for each of its thresholds."""
    return values if len(values) == 1 else values.repeat(np.diff(table.offsets))


def roc_areas(order: SortedScores, max_fpr: float | None) -> Array:
    """Each segment's AUC; NaN where it has one class. A partial area is rescaled as McClish did."""
    pairs = order.positives * order.negatives
    if max_fpr is None or max_fpr == 1:
        return order.wins / pairs
    table = order.thresholds()
    left, low = (at_next_threshold(counts, table) for counts in (table.false_positives, table.true_positives))
    limit = per_threshold(max_fpr * order.negatives, table)
    width, run = np.maximum(np.minimum(table.false_positives, limit) - left, 0), table.false_positives - left
    rise = (table.true_positives - low) * width / np.where(run == 0, 1, run)
    area = segment_sums(width * (low + rise / 2), table.offsets) / pairs
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def precision_areas(order: SortedScores, _: Any = None) -> Array:
    """Each segment's average precision; NaN where it has no positive."""
    return np.maximum(order.precision_sums() / order.positives, 0)


@dataclass(frozen=True)
class PerRowOrder(RowSummary):
    """Sorts each row of a score matrix, and sums `area(order, parameter)` and whether that is NaN."""

    area: Callable[[SortedScores, Any], Array]
    parameter: Any = None

    def values(self, batch: Batch) -> RowValues:
        labels, scores = one_hot(batch), as_sortable(batch.scores)
        width = batch.scores.shape[1]

        def compute(rows: slice) -> Array:
            offsets = np.arange(rows.stop - rows.start + 1) * width
            order = sort_scores(batch, scores[rows].reshape(-1), labels[rows].reshape(-1), None, offsets)
            out = np.empty((len(offsets) - 1, 2))
            with np.errstate(all="ignore"):
                out[:, 0] = self.area(order, self.parameter)
            out[:, 1] = missing = np.isnan(out[:, 0])
            out[missing, 0] = 0
            return out

        return RowValues(compute, 2, width)


def _summary(options: Options, area: Callable[[SortedScores, Any], Array]) -> tuple[Summary]:
    if options["average"] == "samples":
        return (PerRowOrder(area, options.get("max_fpr")),)
    reads = "precisions" if area is precision_areas else "wins" if _whole_curve(options) else "thresholds"
    if options["average"] == "micro":
        return (ScoreOrder("pooled", reads),)
    return (ScoreOrder("pairs" if options.get("multi_class") == "ovo" else "columns", reads),)


def _whole_curve(options: Options) -> bool:
    return options["max_fpr"] in (None, 1)


def _average(curves: Curves, areas: Array, average: str | None) -> Array:
    """Combine the areas of each part's curves."""
    if curves.binary or average == "micro":
        return areas
    areas = curves.by_part(areas)
    if average is None:
        return areas
    order = curves.order
    if curves.pairs:
        both = curves.by_part((order.positives != 0) & (order.negatives != 0))
        weights = both * curves.by_part(order.positives + order.negatives) if average == "weighted" else both
    elif average == "weighted":
        weights = curves.by_part(order.positives)
    else:
        return areas.mean(axis=1)
    mean = np.where(weights == 0, 0, areas * weights).sum(axis=1) / weights.sum(axis=1)
    return undefined(
        mean,
        weights.sum(axis=1) == 0,
        "No class has both positives and negatives.",
        alone=np.nan if curves.pairs else 0.0,
    )


def _check_classes(batch: Batch, options: Options) -> None:
    if is_binary(batch):
        if options["average"] == "samples":
            raise ValueError("average='samples' needs multilabel input, a matrix of 0 and 1.")
    elif batch.multilabel:
        batch.refuse_sparse()
    elif "multi_class" in options:
        _check_multiclass_auc(batch, options)


def _check_multiclass_auc(batch: Batch, options: Options) -> None:
    average, scheme = options["average"], options["multi_class"]
    if not _whole_curve(options):
        raise ValueError("max_fpr is for binary and multilabel input, not for several classes.")
    if scheme == "raise":
        raise ValueError(
            "With several classes, choose multi_class='ovr' or 'ovo' (by name: 'roc_auc_ovr', 'roc_auc_ovo')."
        )
    scores = as_floats(batch.scores)

    def check_sums(rows: slice) -> None:
        if (row := first_unnormalised(scores[rows], 1.001e-5)) >= 0:
            batch.refuse_non_finite("score")
            raise ValueError(
                f"Multiclass ROC AUC needs probabilities, but row {rows.start + row} of y_score does not "
                f"sum to one."
            )

    over_blocks(check_sums, batch.n_rows, row_cost=batch.scores.shape[1])
    if average == "samples" or (scheme, average) == ("ovo", "micro"):
        raise ValueError(f"average={average!r} is not available with multi_class={scheme!r}.")
    if (scheme, average) == ("ovo", None):
        raise NotImplementedError("One-vs-one ROC AUC has no value per class; choose an average.")


@define(
    "roc_auc",
    lambda options: _summary(options, roc_areas),
    checks={
        "average": _AVERAGE,
        "max_fpr": number(0, 1, above=True) | NONE,
        "multi_class": one_of("raise", "ovr", "ovo"),
    },
    response="score",
    check=_check_classes,
    test=lambda options: "delong" if _whole_curve(options) else None,
)
def _roc_auc(
    state: Curves | Sums,
    *,
    average: str | None = "macro",
    max_fpr: float | None = None,
    multi_class: str = "raise",
) -> Array:
    if isinstance(state, Sums):
        return undefined(state.means[:, 0], state.totals[:, 1] != 0, _ONE_CLASS)
    areas = roc_areas(state.order, max_fpr)
    if not state.pairs:
        areas = undefined(areas, state.order.positives * state.order.negatives == 0, _ONE_CLASS)
    return _average(state, areas, average)


for _scheme in ("ovr", "ovo"):
    _roc_auc.variant(f"roc_auc_{_scheme}", multi_class=_scheme, response="probability")
    _roc_auc.variant(
        f"roc_auc_{_scheme}_weighted", multi_class=_scheme, average="weighted", response="probability"
    )


def _area_batch(y_true: ArrayLike, y_score: ArrayLike, weight: ArrayLike, **more: Any) -> Batch:
    batch = Batch(y_true, None, y_score, None, **more)
    if weight is not None:
        batch.set_weight(weight, allow_column=True)
    batch.require_input("y_score")
    batch.refuse_two_columns()
    return batch


@_roc_auc.public
def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike = None,
) -> Any:
    """The chance that a positive row outscores a negative one, a tie counting half.

    Args:
        y_true: One label per row, or a multilabel matrix. Of two labels the greater is positive.
        y_score: The positive class's score; a probability per class, in sorted order; or a score
            per label.
        average: How classes or labels combine: `"macro"`, `"weighted"` by support, `"micro"` as
            one pooled curve, `"samples"` as a curve per row, or None for an array.
        sample_weight: A weight per row.
        max_fpr: Stop at this false positive rate, and rescale so that chance is still 0.5.
        multi_class: Compare each class with the rest (`"ovr"`) or with each other (`"ovo"`).
        labels: All the classes, sorted, where `y_true` lacks some.
    """
    if labels is not None:
        USUAL["labels"]("labels", labels)
    batch = _area_batch(y_true, y_score, sample_weight, positive=greater_label, labels=labels)
    if is_binary(batch):
        average = "macro" if average == "samples" else average
    elif multi_class == "ovo" and sample_weight is not None and not batch.multilabel:
        raise ValueError("One-vs-one ROC AUC takes no sample_weight.")
    return _roc_auc.score(batch, average=average, max_fpr=max_fpr, multi_class=multi_class)


def _precision_trials(state: Curves | Sums, **_: Any) -> Trials | None:
    if isinstance(state, Sums) or not state.binary:
        return None
    return partial_successes(precision_areas(state.order) * state.order.positives, state.order.positives)


@define(
    "average_precision",
    lambda options: _summary(options, precision_areas),
    checks={"average": _AVERAGE},
    response="score",
    check=_check_classes,
    trials=_precision_trials,
)
def _average_precision(state: Curves | Sums, *, average: str | None = "macro") -> Array:
    if isinstance(state, Sums):
        if state.totals[:, 1].any():
            report("A row with no positive label counts as 0 in the average precision.", UserWarning)
        return state.means[:, 0]
    areas = undefined(
        precision_areas(state.order),
        state.order.positives == 0,
        _NO_POSITIVE,
        alone=0.0,
        category=UserWarning,
    )
    return _average(state, areas, average)


@_average_precision.public
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike = None,
) -> Any:
    """The mean, over the positive rows, of the precision at each one's score.

    Args:
        y_true: One label per row, or a multilabel matrix.
        y_score: The positive class's score, or a column per class or label.
        average: As for `roc_auc_score`.
        pos_label: The positive class of binary input.
        sample_weight: A weight per row.
    """
    LABEL("pos_label", pos_label)
    batch = _area_batch(y_true, y_score, sample_weight, positive=named_label(pos_label))
    if is_binary(batch):
        average = "macro" if average == "samples" else average
    elif pos_label != 1:
        raise ValueError("pos_label is for binary input; leave it at 1 for several classes or labels.")
    return _average_precision.score(batch, average=average)
