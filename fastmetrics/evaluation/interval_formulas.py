"""The formula of each kind of confidence interval."""

from typing import Any, NamedTuple

import numpy as np

from fastmetrics._runtime.types import Array
from fastmetrics._states.resampled_scores import delong_terms
from fastmetrics.evaluation.plan import Entry

# With fewer rows of the rarer class on the wrong side than this, an AUC is not yet normal.
_SPARSE_BELOW = 50


class Interval(NamedTuple):
    """Arrays with a leading axis of parts."""

    low: Array
    high: Array
    se: Array
    method: str
    n_undefined: Array


def critical_value(level: float, freedom: Any = np.inf) -> Any:
    """How many standard errors each side of a t interval spans."""
    from scipy.special import stdtrit

    return stdtrit(np.asarray(freedom, float), (1 + level) / 2)


def _closed(low: Array, high: Array, se: Array, method: str) -> Interval:
    return Interval(np.clip(low, 0, 1), np.clip(high, 0, 1), se, method, np.zeros(len(se), np.int64))


def wilson(successes: Array, trials: Array, level: float) -> Interval:
    z, share = critical_value(level), successes / trials
    pull, variance = z * z / trials, share * (1 - share) / trials
    centre, reach = (share + pull / 2) / (1 + pull), z * np.sqrt(variance + pull / (4 * trials)) / (1 + pull)
    return _closed(
        np.minimum(centre - reach, share), np.maximum(centre + reach, share), np.sqrt(variance), "wilson"
    )


def score_interval(area: Array, variance: Array, sizes: Array, level: float) -> list[Array]:
    """The AUCs that a test would accept, as Newcombe (2006) proposed.

    Hanley and McNeil's formula says how the variance changes with the AUC. Its size is DeLong's
    estimate, shrunk towards the formula's where few rows are on the wrong side to tell.
    """

    def modelled(auc: Array) -> Array:
        shape = 1 + (sizes.mean(axis=1) - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        return auc * (1 - auc) * shape / sizes.prod(axis=1)

    evidence = sizes.min(axis=1) * np.minimum(area, 1 - area)
    ratio = (np.where(evidence > 0, evidence * variance / modelled(area), 0) + 1) / (evidence + 1)
    allowed, ends = critical_value(level) ** 2 * ratio, []
    for limit in (0.0, 1.0):
        inside, outside = area, np.full(len(area), limit)
        for _ in range(50):
            middle = (inside + outside) / 2
            accepted = (middle - area) ** 2 <= allowed * modelled(middle)
            inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
        ends.append(np.where(np.isnan(variance), np.nan, inside))
    return ends


def delong(area: Array, order: Any, level: float, *, mend_sparse: bool) -> Interval:
    variance = delong_terms(order).sum(axis=1)
    reach = critical_value(level) * np.sqrt(variance)
    low, high = area - reach, area + reach
    sizes = np.stack([order.negatives, order.positives], axis=1)
    sparse = sizes.min(axis=1) * np.minimum(area, 1 - area) < _SPARSE_BELOW
    if not (mend_sparse and sparse.any()):
        return _closed(low, high, np.sqrt(variance), "delong")
    low[sparse], high[sparse] = score_interval(area[sparse], variance[sparse], sizes[sparse], level)
    return _closed(low, high, np.sqrt(variance), "delong-score")


def spread_of(replicates: Array) -> tuple[Array, Array]:
    """The standard deviation of the defined replicates, and how many there are."""
    defined = np.isfinite(replicates)
    count = defined.sum(axis=0)
    mean = np.where(defined, replicates, 0).sum(axis=0) / count
    squares = (np.where(defined, replicates - mean, 0) ** 2).sum(axis=0)
    return np.where(count > 1, np.sqrt(squares / (count - 1)), np.nan), count


def _percentile_ends(value: Array, replicates: Array, count: Array, reach: Array) -> list[Array]:
    """Efron's bias-corrected percentiles."""
    from scipy.special import ndtr, ndtri

    ordered, rounding = np.sort(replicates, axis=0), 1e-12 * np.abs(value)
    below = ((ordered < value - rounding).sum(axis=0) + (ordered <= value + rounding).sum(axis=0)) / 2
    bias, ends = ndtri((below + 0.5) / (count + 1)), []
    for z in (2 * bias - reach, 2 * bias + reach):
        place = np.nan_to_num(np.clip(ndtr(z) * (count + 1) - 1, 0, count - 1))
        lower, upper = (
            np.take_along_axis(ordered, at(place).astype(int)[None], 0)[0] for at in (np.floor, np.ceil)
        )
        ends.append(lower + (upper - lower) * (place % 1))
    return ends


def bootstrap_interval(
    value: Array, replicates: Array, n_units: Array, level: float, entry: Entry, states: list[Any]
) -> Interval:
    """It is widened for few units, as a t interval is."""
    n_units = n_units.reshape(-1, *[1] * (value.ndim - 1))
    (se, count), replicates = spread_of(replicates), np.where(np.isfinite(replicates), replicates, np.nan)
    reach = critical_value(level, n_units - 1) * np.sqrt(n_units / (n_units - 1))
    if (inflation := entry.metric.inflation) is None:
        low, high = _percentile_ends(value, replicates, count, reach)
    else:
        rise = np.maximum(np.nansum(replicates, axis=0) / count - value, 0)
        bias = inflation.factor * rise
        if inflation.unseen is not None:
            bias = np.maximum(bias, rise + inflation.unseen(*(states[place] for place in entry.states)))
        low = np.maximum(value - bias - reach * se, inflation.floor)
        # The greatest replicate keeps the high end within the metric's range.
        high = np.minimum(value + reach * se, np.fmax.reduce(replicates, axis=0))
    figures = np.minimum(low, value), np.maximum(high, value), se
    low, high, se = (np.where(np.isnan(value + se + reach), np.nan, figure) for figure in figures)
    return Interval(low, high, se, "bootstrap", (len(replicates) - count).reshape(len(value), -1).max(axis=1))
