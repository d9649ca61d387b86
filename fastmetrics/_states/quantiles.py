"""Order statistics, and losses against a constant that only all the rows together can fix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.numbers import FLOAT64, as_dtype
from fastmetrics._kernels.quantiles import bracket, pick_quantiles
from fastmetrics._ordering.ranges import sample_rows
from fastmetrics._ordering.scores import NotFiniteError, SortedScores
from fastmetrics._runtime.threads import over_blocks
from fastmetrics._runtime.types import Array, Blockwise, Mapped, frozen
from fastmetrics._states.kept import KeepsRows
from fastmetrics._states.moments import SPREAD
from fastmetrics._states.sums import Sums, TermSum, sum_rows

_NARROW_FROM = 1 << 15


def _sorted_quantiles(
    values: Blockwise,
    weight: Blockwise | None,
    share: float,
    parts: Blockwise | None = None,
    n_parts: int = 1,
) -> Array:
    all_positive = Mapped(range(len(values)), np.int8, lambda rows: np.ones(len(rows), np.int8))
    order = SortedScores.of_parts(values, all_positive, weight, parts, n_parts)
    if not np.isfinite(order.positives).all():
        raise NotFiniteError
    if weight is None and share == 0.5 and order.positives.all():
        starts, sizes = order.offsets[:-1], np.diff(order.offsets)
        return (order.scores_at(starts + (sizes - 1) // 2) + order.scores_at(starts + sizes // 2)) / 2
    table, out = order.thresholds(), np.empty(n_parts)
    pick_quantiles(table.scores, table.true_positives, table.offsets, share, out)
    return out


def _narrowed_quantile(values: Any, weight: Any, share: float) -> float | None:
    """Sort only the values that a sample puts near the quantile. None if the sample misled."""
    rows = sample_rows(len(values), min(len(values) // 16, 1 << 14))
    margin = 3 / np.sqrt(len(rows))
    sample = values[rows], None if weight is None else weight[rows]
    low, high = (
        _sorted_quantiles(*sample, near)[0] if 0 < near < 1 else far
        for near, far in ((share - margin, -np.inf), (share + margin, np.inf))
    )

    def in_block(rows: slice) -> tuple[Array, Array, float, float]:
        inside, inside_weight = np.empty((2, rows.stop - rows.start))
        count, *outside = bracket(
            values[rows], None if weight is None else weight[rows], low, high, inside, inside_weight
        )
        return inside[:count].copy(), inside_weight[:count].copy(), *outside

    inside, inside_weight, below, above = zip(*over_blocks(in_block, len(values)), strict=True)
    # The rest become one row on each side, so far out that an answer which uses them shows it.
    far = np.finfo(float).max / 2
    kept = (
        frozen(np.concatenate([*inside, [-far, far]])),
        frozen(np.concatenate([*inside_weight, [sum(below), sum(above)]])),
    )
    found = _sorted_quantiles(*kept, share)[0]
    return found if low <= found <= high and abs(found) < far / 4 else None


def _quantiles(batch: Batch, values: Blockwise, share: float) -> Array:
    if batch.parts is None and batch.n_rows > _NARROW_FROM:
        found = _narrowed_quantile(values, batch.weights, share)
        if found is not None:
            return np.array([found])
    return _sorted_quantiles(values, batch.weights, share, batch.parts, batch.n_parts)


class _Errors:
    """The absolute errors of one output, block by block."""

    dtype = FLOAT64

    def __init__(self, true: Array, pred: Array) -> None:
        self.true, self.pred = true, pred

    def __len__(self) -> int:
        return len(self.true)

    def __getitem__(self, rows: slice) -> Array:
        with np.errstate(all="ignore"):
            errors = np.subtract(self.true[rows], self.pred[rows], dtype=np.float64)
        np.abs(errors, out=errors)
        if not np.isfinite(errors.max(initial=0)):
            raise NotFiniteError
        return frozen(errors)


def output_quantiles(batch: Batch, share: float, *, of_errors: bool) -> Array:
    """(parts, outputs): a quantile of the absolute errors, or of the target."""
    true, pred = (np.asarray(column).reshape(batch.n_rows, -1).T for column in batch.targets)
    columns = map(_Errors, true, pred) if of_errors else (as_dtype(column, FLOAT64) for column in true)
    try:
        return np.array([_quantiles(batch, column, share) for column in columns]).T
    except NotFiniteError:
        batch.refuse_non_finite("true", "pred")
        raise ValueError("The errors or weights are too large for a 64-bit float.") from None


class KeepsTargets(KeepsRows):
    def keep(self, batch: Batch) -> dict[str, Any]:
        batch.refuse_non_finite("true", "pred")
        return dict(
            zip(("y_true", "y_pred"), (as_dtype(column, FLOAT64) for column in batch.targets), strict=True)
        )


@dataclass(frozen=True)
class MedianError(KeepsTargets):
    def summarise(self, batch: Batch) -> Array:
        return output_quantiles(batch, 0.5, of_errors=True)


@dataclass(frozen=True)
class BestConstantLoss(KeepsTargets):
    """The loss of predicting each part's mean target, or that quantile of it."""

    loss: TermSum
    quantile: float | None = None

    def summarise(self, batch: Batch) -> Sums:
        true = batch.targets[0]
        if self.quantile is None:
            moments = SPREAD.summarise(batch)
            constant = (moments.centre + moments.offset)[:, 0]
        else:
            constant = np.nan_to_num(output_quantiles(batch, self.quantile, of_errors=False))
        constant = constant.reshape(batch.n_parts, *true.shape[1:])
        pred = np.broadcast_to(constant, true.shape) if batch.parts is None else constant[batch.parts[:]]
        against_constant = batch.replace(pred=frozen(pred))
        if self.quantile is None and (constant <= 0).any():
            # Such a mean can be outside the loss's domain, which makes its part NaN and is no error.
            return sum_rows(self.loss.values(against_constant)._replace(refuse=None), against_constant)
        return self.loss.summarise(against_constant)
