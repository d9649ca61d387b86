"""Whether predicted probabilities come true as often as they say."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.binary import named_label
from fastmetrics._inputs.numbers import as_floats
from fastmetrics._inputs.options import USUAL, Check, integer, one_of
from fastmetrics._kernels.rows import bin_numbers
from fastmetrics._runtime.types import Array, ArrayLike, Mapped
from fastmetrics._states.base import proved
from fastmetrics._states.sums import RowSummary, RowValues, Sums, per_weight
from fastmetrics.metrics.base import BY_NOISE, define, takes_dask
from fastmetrics.metrics.curves import curve_batch, threshold_table
from fastmetrics.metrics.probability import PROBA_NAMES

_N_BINS = Check(lambda n: integer(1).passes(n) and n <= 10**6, "an integer from 1 to 1,000,000")


@dataclass(frozen=True)
class _Bins(RowSummary):
    """A slot per bin, with the outcome and its probability. Of several classes, the likeliest's."""

    edges: tuple[float, ...]

    def values(self, batch: Batch) -> RowValues:
        scores, inner_edges, binary = (
            as_floats(batch.scores),
            np.array(self.edges[1:-1]),
            batch.scores.ndim == 1,
        )
        truth = batch.positives if binary else batch.classes[1]

        def confidence(block: Array) -> Array:
            return block if binary else block.max(axis=1)

        def compute(rows: slice) -> Array:
            block, out = scores[rows], np.empty((rows.stop - rows.start, 2))
            out[:, 0], out[:, 1] = (
                truth[rows] if binary else block.argmax(axis=1) == truth[rows],
                confidence(block),
            )
            if not 0 <= block.min() <= block.max() <= 1:
                out[~((block >= 0) & (block <= 1)).reshape(len(block), -1).all(axis=1)] = np.nan
            return out

        def bins(block: Array) -> Array:
            out = np.empty(len(block), np.int32)
            bin_numbers(confidence(block), inner_edges, out)
            return out

        def refuse(row: int) -> None:
            raise ValueError(
                f"Probabilities must be from 0 to 1. At row {row}, {batch.names.score} is "
                f"{batch.scores[row]}."
            )

        return RowValues(
            compute,
            2,
            batch.scores.size // batch.n_rows,
            Mapped(scores, np.int32, bins),
            len(self.edges) - 1,
            refuse,
        )


def _even_bins(n_bins: int) -> _Bins:
    return _Bins(tuple(edge / n_bins for edge in range(n_bins + 1)))


def _batch(
    y_true: ArrayLike, y_proba: ArrayLike, pos_label: Any, labels: ArrayLike, weight: ArrayLike
) -> Batch:
    USUAL["pos_label"]("pos_label", pos_label)
    return Batch(
        y_true, None, y_proba, weight, positive=named_label(pos_label), labels=labels, names=PROBA_NAMES
    )


@define(
    "expected_calibration_error",
    lambda options: (_even_bins(options["n_bins"]),),
    checks={"n_bins": _N_BINS},
    greater_is_better=False,
    response="probability",
    inflation=BY_NOISE,
)
def _ece(bins: Sums, *, n_bins: int = 10) -> Array:
    return per_weight(np.abs(bins.table[:, :, 0] - bins.table[:, :, 1]).sum(axis=1), bins.weight)


@_ece.public
def expected_calibration_error(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    n_bins: int = 10,
    pos_label: Any = None,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
) -> float:
    """The mean gap between a bin's mean probability and its share of positives, weighted by size.

    The bins are even, and each includes its upper edge. Given a column per class, it bins the
    likeliest class's probability, against how often that class is right.
    """
    return _ece.score(_batch(y_true, y_proba, pos_label, labels, sample_weight), n_bins=n_bins)


class CalibrationTable(NamedTuple):
    """An entry per bin. The means are NaN where a bin has no weight."""

    lower: Array
    upper: Array
    n_rows: Array
    weight: Array
    mean_predicted: Array
    fraction_positive: Array


@takes_dask
def calibration_table(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    n_bins: int = 10,
    strategy: str = "uniform",
    pos_label: Any = None,
    labels: ArrayLike = None,
    sample_weight: ArrayLike = None,
) -> CalibrationTable:
    """The weighted mean probability and share of positives in each bin.

    `strategy="quantile"` gives the bins equal weight rather than equal width; ties may leave fewer.
    The other arguments are those of `expected_calibration_error`.
    """
    _N_BINS("n_bins", n_bins)
    one_of("uniform", "quantile")("strategy", strategy)
    batch = _batch(y_true, y_proba, pos_label, labels, sample_weight)
    (sums,), bins = _ece.states(batch, {"n_bins": n_bins}), _even_bins(n_bins)
    if strategy == "quantile":
        confidence = batch.scores if batch.scores.ndim == 1 else batch.scores.max(axis=1)
        table = threshold_table(curve_batch(np.ones(batch.n_rows, np.int8), confidence, 1, batch.weight))
        at_or_below = table.true_positives[0] - np.append(table.true_positives[1:], 0)
        cuts = table.scores[
            at_or_below.searchsorted(np.array(bins.edges[1:-1]) * at_or_below[-1] * (1 - 1e-14))
        ]
        bins = _Bins((0.0, *np.unique(cuts[cuts < table.scores[-1]]).tolist(), 1.0))
        sums = proved(bins.summarise, batch)
    outcomes, predicted, weight, rows = sums.table[0].T
    with np.errstate(all="ignore"):
        return CalibrationTable(
            np.array(bins.edges[:-1]),
            np.array(bins.edges[1:]),
            rows.astype(np.int64),
            weight,
            predicted / weight,
            outcomes / weight,
        )
