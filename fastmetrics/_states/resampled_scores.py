"""Replicates and DeLong's variance of sorted scores, all from one sort."""

import numpy as np

from fastmetrics._kernels.resampling import sweep_replicates
from fastmetrics._ordering.scores import SortedScores
from fastmetrics._runtime.types import Array
from fastmetrics._states.score_ranges import AreaTotals


def swept_replicates(
    marks: Array, units: Array, weight: Array | None, offsets: Array, counts: Array, precisions: bool
) -> AreaTotals:
    """The totals of a segment for each original one and replicate."""
    out = np.zeros((len(offsets) - 1, 4, counts.shape[1]))
    sweep_replicates(marks, units, weight, offsets, counts, precisions, np.zeros((2, counts.shape[1])), out)
    negatives, positives, losses, sums = (out[:, i].reshape(-1) for i in range(4))
    return AreaTotals(negatives, positives, negatives * positives - losses, sums)


def delong_terms(order: SortedScores, held: Array | None = None) -> Array:
    """(segments, 2): what the negatives and the positives add to the variance of each AUC.

    For the variance of a difference, call it for both models with one array `held` of zeros. Each
    order must then carry its row numbers.
    """
    sizes = np.stack([order.negatives, order.positives], axis=1)
    with np.errstate(all="ignore"):
        return order.placement_squares(held) / (sizes * (sizes - 1))
