"""Widening a bootstrap's interval for outcomes that it cannot draw, because it has hardly seen them."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._runtime.problems import collecting
from fastmetrics._runtime.types import Array, frozen
from fastmetrics._states.base import proved
from fastmetrics._states.counting import TALLIES, Counting
from fastmetrics._states.resampled_counts import with_more_rows
from fastmetrics._states.sums import RowValues, sum_rows
from fastmetrics.evaluation.bootstrap import Resampling
from fastmetrics.evaluation.interval_formulas import Interval, critical_value, score_interval, wilson
from fastmetrics.evaluation.plan import Entry
from fastmetrics.metrics.base import Trials

_FEW_OUTCOMES = 5


def is_binary_auc(entry: Entry, states: list[Any]) -> bool:
    return entry.metric.test(entry.options) == "delong" and getattr(states[entry.states[0]], "binary", False)


def trials_of(entry: Entry, states: list[Any] | dict[int, Any]) -> Trials | None:
    count = entry.metric.trials
    return None if count is None else count(*(states[place] for place in entry.states), **entry.options)


def _widened(interval: Interval, sparse: Array, ends: Iterable[Array], method: str) -> Interval:
    low, high = (np.where(sparse, end, np.nan) for end in ends)
    known = ~np.isnan(interval.se)
    low, high = (
        np.where(known, np.fmin(low, interval.low), np.nan),
        np.where(known, np.fmax(high, interval.high), np.nan),
    )
    return interval._replace(low=low, high=high, method=method)


def _mended_share(
    interval: Interval, entry: Entry, trials: Trials, resampling: Resampling, level: float
) -> Interval:
    """Wilson's interval allows for an outcome that was hardly seen."""
    share, size = trials.successes / trials.total, trials.total
    rare, value_of = np.minimum(share, 1 - share), trials.value_of or (lambda share: share)
    are_plain_rows = resampling.plain and entry.metric.unit == "row"
    if not are_plain_rows:
        # The number of plain rows that would give this standard error, if there is one.
        slope = (value_of(share + 1e-6) - value_of(share)) / 1e-6
        varies = np.minimum(rare, interval.se) > 1e-12
        size = np.where(varies, share * (1 - share) * (slope / interval.se) ** 2, 0)
    if not (sparse := size * rare < _FEW_OUTCOMES).any():
        return interval
    if (sparse & (size == 0)).any() and not are_plain_rows:

        def totals_of(batch: Batch) -> Array:
            states = {place: resampling.plan.summaries[place].summarise(batch) for place in entry.states}
            return cast(Trials, trials_of(entry, states)).total

        size = np.where(size == 0, resampling.effective(totals_of), size)
    return _widened(
        interval, sparse, map(value_of, wilson(share * size, size, level)[:2]), "bootstrap-wilson"
    )


def _class_weights(batch: Batch) -> Array:
    nothing = RowValues(lambda rows: np.zeros((rows.stop - rows.start, 1)), slots=batch.positives, n_slots=2)
    return sum_rows(nothing, batch).table[:, :, -2]


def _mended_area(interval: Interval, area: Array, resampling: Resampling, level: float) -> Interval:
    """The like for an AUC, for which few rows of the rarer class are on the wrong side."""
    wrong = np.minimum(area, 1 - area)
    # Such a small standard error takes many rows on the wrong side, in however few clusters.
    sparse = ~(wrong > np.sqrt(6 * _FEW_OUTCOMES) * interval.se)
    if not sparse.any():
        return interval
    sizes = resampling.effective(_class_weights)
    if not (sparse := sparse & (sizes.min(axis=1) * wrong < _FEW_OUTCOMES)).any():
        return interval
    return _widened(interval, sparse, score_interval(area, interval.se**2, sizes, level), "bootstrap-score")


def _mended_counts(
    interval: Interval, entry: Entry, state: Any, resampling: Resampling, level: float
) -> Interval:
    """Reach the values that rare hits, misses or alarms would give at their score intervals' high ends."""
    batch, tallies, z = resampling.batch, state.tallies, critical_value(level)
    rows, each_label = tallies, interval.low.ndim > 1
    if batch.weight is not None:
        rows = proved(TALLIES.partial, batch.replace(weight=frozen((batch.weight != 0).view(np.int8))))
    support = rows.counts[:, :2].sum(axis=1)
    more = np.where(rows.counts < _FEW_OUTCOMES, z * z / 2 + z * np.sqrt(rows.counts + z * z / 4), 0)
    more *= np.where(support > 0, tallies.counts[:, :2].sum(axis=1) / support, 0)[:, None]
    if not more.any():
        return interval
    with collecting():
        values = [
            entry.compute({entry.states[0]: other})
            for other in with_more_rows(state, support, more, each_label=each_label)
        ]
    if each_label:
        # A label's new errors come out of its true negatives, of which there may be too few.
        values = [np.clip(rates, 0, 1) for rates in values]
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    sparse = (low < interval.low) | (high > interval.high)
    return _widened(interval, sparse, (low, high), "bootstrap-score") if sparse.any() else interval


def mended(
    interval: Interval, entry: Entry, states: list[Any], value: Array, resampling: Resampling, level: float
) -> Interval:
    if is_binary_auc(entry, states):
        return _mended_area(interval, value, resampling, level)
    if (trials := trials_of(entry, states)) is not None:
        return _mended_share(interval, entry, trials, resampling, level)
    summary, state = entry.metric.summaries(entry.options)[0], states[entry.states[0]]
    if isinstance(summary, Counting) and value.ndim < 3 and not entry.metric.is_total(entry.options):
        return _mended_counts(interval, entry, state if summary.pairs else state.tallies, resampling, level)
    return interval
