"""Metrics of the true class's lead over the others: the hinge loss and top-k accuracy."""

from dataclasses import dataclass

import numpy as np

from fastmetrics._inputs import names as naming
from fastmetrics._inputs.batch import Batch, Names, label_list
from fastmetrics._inputs.numbers import as_floats, as_sortable
from fastmetrics._inputs.options import integer
from fastmetrics._kernels.rows import rivals
from fastmetrics._runtime.problems import report
from fastmetrics._runtime.types import Array, ArrayLike, Mapped, frozen
from fastmetrics._states.sums import RowSummary, RowValues, Sums, Term
from fastmetrics.metrics.base import define
from fastmetrics.metrics.probability import ScoreLoss, greater_of, sorted_classes


@Term
def _hinge_term(positive: float, margin: float, _: float) -> float:
    shortfall = 1 - (margin if positive else -margin)
    return shortfall if shortfall > 0 else 0.0


@dataclass(frozen=True)
class _Hinge(ScoreLoss):
    def of_matrix(self, batch: Batch, scores: Array, classes: Array) -> Array:
        margin, out = np.empty(len(scores)), np.zeros((len(scores), 2))
        rivals(scores, classes, margin, np.empty(len(scores)))
        out[:, :1] = self.term.apply(frozen(np.ones(len(margin), np.int8)), frozen(margin))
        return out


@define(
    "hinge_loss",
    (_Hinge(_hinge_term),),
    greater_is_better=False,
    response="score",
    check=Batch.require_one_label_per_row,
)
def _hinge(losses: Sums) -> Array:
    return losses.means[:, 0]


@_hinge.public
def hinge_loss(
    y_true: ArrayLike, pred_decision: ArrayLike, *, labels: ArrayLike = None, sample_weight: ArrayLike = None
) -> float:
    """The mean amount by which the true class's margin falls short of 1.

    Args:
        y_true: One label per row.
        pred_decision: The margin of the greater of two labels, or a column per class in sorted order.
        labels: All the classes, where `y_true` lacks some.
        sample_weight: A weight per row.
    """
    classes = sorted_classes(labels, quiet=True)
    positive = greater_of(classes, alone=lambda label: 1)
    batch = Batch(
        y_true,
        None,
        pred_decision,
        sample_weight,
        positive=positive,
        labels=classes,
        names=Names(score="pred_decision"),
    )
    batch.refuse_two_columns()
    return _hinge.score(batch)


@dataclass(frozen=True)
class _TopK(RowSummary):
    """Whether each row is a hit, with the scores read as probabilities and as margins.

    A lone score outside 0 to 1 goes to the second slot, which shows that they are margins.
    """

    k: int

    def values(self, batch: Batch) -> RowValues:
        if batch.scores.ndim == 2:
            scores, classes = as_sortable(batch.scores), batch.classes[1]

            def of_matrix(rows: slice) -> Array:
                ahead = np.empty((rows.stop - rows.start, 1))
                rivals(scores[rows], classes[rows], np.empty(len(ahead)), ahead.reshape(-1))
                return np.minimum(np.maximum(self.k - ahead, 0), 1)

            return RowValues(
                of_matrix, 1, batch.scores.shape[1], Mapped(classes, np.int32), batch.scores.shape[1]
            )
        scores, positives = as_floats(batch.scores), batch.positives

        def of_one_score(rows: slice) -> Array:
            block = scores[rows][:, None]
            hits = ((block > (0.5, 0)) == positives[rows][:, None]) | (self.k > 1)
            return hits + 0.0 * block.astype(np.float64)

        outside = Mapped(scores, np.int8, lambda block: (block < 0) | (block > 1))
        return RowValues(of_one_score, 2, 2, outside, 2)


@define(
    "top_k_accuracy",
    lambda options: (_TopK(options["k"]),),
    checks={"k": integer(1)},
    response="score",
    check=Batch.require_one_label_per_row,
)
def _top_k(hits: Sums, *, k: int = 2, normalize: bool = True) -> Array:
    if k >= hits.table.shape[1]:
        report(f"With k={k} and {hits.table.shape[1]} classes, every row is a hit.")
    values = hits.means if normalize else hits.totals
    return values[:, -1] if hits.table[:, 1, -1].any() else values[:, 0]


@_top_k.public
def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike = None,
    labels: ArrayLike = None,
) -> float:
    """The share of rows whose true class is among the `k` with the highest scores.

    Args:
        y_true: One label per row.
        y_score: A column per class in sorted order; of tied classes the later ranks first. For two
            classes, the greater one's probability or margin.
        k: How many classes count.
        normalize: Give the share; otherwise the number.
        sample_weight: A weight per row.
        labels: All the classes, sorted, where `y_true` lacks some.
    """
    classes = sorted_classes(labels, quiet=True)
    if classes is not None and not naming.same(classes, label_list(labels)):
        raise ValueError("labels must be distinct and sorted, like the columns of y_score.")
    batch = Batch(y_true, None, y_score, sample_weight, positive=greater_of(classes), labels=classes)
    batch.refuse_two_columns()
    return _top_k.score(batch, k=k, normalize=normalize)
