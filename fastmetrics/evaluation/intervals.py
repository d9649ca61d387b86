"""Confidence intervals: which method serves each metric."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple, Self, cast

import numpy as np

from fastmetrics._inputs.batch import Batch
from fastmetrics._inputs.containers import Column
from fastmetrics._inputs.options import integer, number, one_of
from fastmetrics._runtime.problems import undefined_metric_warning, warn
from fastmetrics._runtime.types import Array
from fastmetrics._states.sums import RowValues, sum_rows
from fastmetrics.evaluation.bootstrap import MAX_REPLICATE_VALUES, Resampling, require_resamplable
from fastmetrics.evaluation.interval_formulas import (
    Interval,
    bootstrap_interval,
    delong,
    score_interval,
    wilson,
)
from fastmetrics.evaluation.plan import Entry, Plan
from fastmetrics.metrics.base import Trials

LEVEL, N_RESAMPLES = number(0, 1, above=True, below=True), integer(2)
_FEW_OUTCOMES = 5


class IntervalRequest(NamedTuple):
    level: float
    method: str
    n_resamples: int
    random_state: Any

    @classmethod
    def checked(
        cls, plan: Plan, level: float | None, method: str, n_resamples: int, random_state: Any, cluster: Any
    ) -> Self | None:
        if level is None:
            if cluster is not None or method != "auto":
                raise ValueError("cluster= and ci_method= are for intervals; ask for those with ci=0.95.")
            return None
        LEVEL("ci", level)
        one_of("auto", "bootstrap", "delong", "wilson")("ci_method", method)
        N_RESAMPLES("n_resamples", n_resamples)
        for entry in plan.entries:
            require_resamplable(entry)
        return cls(float(level), method, int(n_resamples), random_state)


def _is_binary_auc(entry: Entry, states: list[Any]) -> bool:
    return entry.metric.test(entry.options) == "delong" and getattr(states[entry.states[0]], "binary", False)


def _closed_form(entry: Entry, states: list[Any], value: Array, wanted: IntervalRequest) -> Interval | None:
    if wanted.method != "wilson" and _is_binary_auc(entry, states):
        return delong(value, states[entry.states[0]].order, wanted.level, mend_sparse=wanted.method == "auto")
    trials = None if wanted.method == "delong" else _trials(entry, states)
    return None if trials is None or trials.value_of else wilson(*trials[:2], wanted.level)


def _trials(entry: Entry, states: list[Any] | dict[int, Any]) -> Trials | None:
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
    """A bootstrap cannot draw an outcome that it has hardly seen; Wilson's interval allows for one."""
    share, size = trials.successes / trials.total, trials.total
    rare, value_of = np.minimum(share, 1 - share), trials.value_of or (lambda share: share)
    if not resampling.plain:
        # The number of plain rows that would give this standard error, if there is one.
        slope = (value_of(share + 1e-6) - value_of(share)) / 1e-6
        size = np.where(rare > 1e-12, share * (1 - share) * (slope / interval.se) ** 2, 0)
    if not (sparse := size * rare < _FEW_OUTCOMES).any():
        return interval
    if (sparse & (size == 0)).any() and not resampling.plain:

        def totals_of(batch: Batch) -> Array:
            states = {place: resampling.plan.summaries[place].summarise(batch) for place in entry.states}
            return cast(Trials, _trials(entry, states)).total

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


def _mended(
    interval: Interval, entry: Entry, states: list[Any], value: Array, resampling: Resampling, level: float
) -> Interval:
    if _is_binary_auc(entry, states):
        return _mended_area(interval, value, resampling, level)
    trials = _trials(entry, states)
    return interval if trials is None else _mended_share(interval, entry, trials, resampling, level)


def intervals(
    plan: Plan,
    batch: Batch,
    states: list[Any],
    values: dict[str, Array],
    cluster: Column,
    wanted: IntervalRequest,
) -> dict[str, Interval]:
    """Each metric's interval about its `values`, which `states` gave."""
    resampling = Resampling(plan, batch, cluster, wanted.n_resamples, wanted.random_state)
    closed_only = wanted.method in ("delong", "wilson")
    if closed_only and not resampling.plain:
        raise ValueError(
            f"ci_method={wanted.method!r} cannot account for weights or clusters; use 'bootstrap'."
        )
    found: dict[str, Any] = dict.fromkeys(plan.specs)
    alike = defaultdict(list)
    with np.errstate(all="ignore"):
        for entry in plan.entries:
            if resampling.plain and wanted.method != "bootstrap":
                found[entry.key] = _closed_form(entry, states, values[entry.key], wanted)
            if found[entry.key] is not None:
                continue
            if closed_only:
                serves = (
                    "binary ROC AUC"
                    if wanted.method == "delong"
                    else "shares of rows, such as accuracy and recall"
                )
                raise ValueError(f"ci_method={wanted.method!r} is for {serves}, not for {entry.key}.")
            if values[entry.key].size * wanted.n_resamples > MAX_REPLICATE_VALUES:
                raise ValueError(
                    f"{entry.key} has {values[entry.key].size:,} values, and with {wanted.n_resamples:,} "
                    f"replicates of each they pass the limit of {MAX_REPLICATE_VALUES:,}. Lower n_resamples."
                )
            alike[entry.metric.summaries(entry.options)].append(entry)
        for entries in alike.values():
            replicates, n_units = resampling.replicates(entries, states)
            for entry, its_own in zip(entries, replicates, strict=True):
                value = values[entry.key]
                interval = bootstrap_interval(value, its_own, n_units, wanted.level, entry, states)
                if wanted.method == "auto":
                    interval = _mended(interval, entry, states, value, resampling, wanted.level)
                found[entry.key] = interval
    _warn_of_undefined(found, values, wanted.n_resamples)
    return found


def _warn_of_undefined(found: dict[str, Interval], values: dict[str, Array], n_resamples: int) -> None:
    lines = []
    for key, interval in found.items():
        has_value = ~np.isnan(values[key]).reshape(len(values[key]), -1).all(axis=1)
        if most := interval.n_undefined[has_value].max(initial=0):
            count = f"{most:,}" if len(has_value) == 1 else f"up to {most:,}"
            lines.append(
                f"{key} is undefined in {count} of {n_resamples:,} replicates; its interval leaves them out."
            )
        if (np.isnan(interval.low) & ~np.isnan(values[key])).any():
            lines.append(f"The interval of {key} is NaN where there are too few rows, queries or clusters.")
    if lines:
        warn("\n".join(lines), undefined_metric_warning())
