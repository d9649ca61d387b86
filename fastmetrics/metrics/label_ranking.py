"""How well each row's scores rank its true labels above the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import as_sortable
from fastmetrics._kernels.rows import coverage
from fastmetrics._ordering.scores import SortedScores
from fastmetrics._runtime.types import Array, ArrayLike
from fastmetrics._states.scores import one_hot
from fastmetrics._states.sums import RowSummary, RowValues, Sums
from fastmetrics.metrics.areas import PerRowOrder, at_next_threshold, precision_areas, segment_sums
from fastmetrics.metrics.base import Options, define


def _multilabel(batch: Batch, _: Options) -> None:
    if not batch.multilabel:
        raise ValueError(
            f"{batch.names.true} must be a multilabel matrix, but its shape is {batch.true.shape}."
        )


@dataclass(frozen=True)
class _Coverage(RowSummary):
    def values(self, batch: Batch) -> RowValues:
        flags, scores = one_hot(batch), as_sortable(batch.scores)

        def compute(rows: slice) -> Array:
            out = np.empty((rows.stop - rows.start, 1))
            coverage(scores[rows], flags[rows], out)
            return out

        return RowValues(compute, 1, batch.scores.shape[1])


@define("coverage_error", (_Coverage(),), greater_is_better=False, response="score", check=_multilabel)
def _coverage(depths: Sums) -> Array:
    return depths.means[:, 0]


@_coverage.public
def coverage_error(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """How far down the ranking one must go, on average, to cover all of a row's true labels.

    `y_true` is a multilabel matrix and `y_score` has its shape. Tied labels all count.
    """
    return _coverage.score(Batch(y_true, None, y_score, sample_weight))


@define(
    "label_ranking_average_precision", (PerRowOrder(precision_areas),), response="score", check=_multilabel
)
def _ranking_precision(areas: Sums) -> Array:
    return areas.means.sum(axis=1)


@_ranking_precision.public
def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike = None
) -> float:
    """The mean of each multilabel row's average precision. A row with no true label counts as 1."""
    batch = Batch(y_true, None, y_score, sample_weight)
    if batch.true.shape[1:] == (1,) and batch.score is not None and batch.true_labels.pair():
        # A lone label is ranked perfectly, as it still is beside a copy of itself.
        batch = batch.replace(true=batch.true.repeat(2, axis=1), score=np.repeat(batch.score, 2, axis=-1))
    return _ranking_precision.score(batch)


def _misordered(order: SortedScores, _: Any) -> Array:
    table = order.thresholds()
    tied_positives = table.true_positives - at_next_threshold(table.true_positives, table)
    return segment_sums(tied_positives * table.false_positives, table.offsets) / (
        order.positives * order.negatives
    )


@define(
    "label_ranking_loss",
    (PerRowOrder(_misordered),),
    greater_is_better=False,
    response="score",
    check=_multilabel,
)
def _ranking_loss(shares: Sums) -> Array:
    return shares.means[:, 0]


@_ranking_loss.public
def label_ranking_loss(y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike = None) -> float:
    """The mean share of a row's (true, false) label pairs in which the true one does not score higher."""
    return _ranking_loss.score(Batch(y_true, None, y_score, sample_weight))
